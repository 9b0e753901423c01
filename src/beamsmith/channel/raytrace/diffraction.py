"""Routes that bend at one edge, with at most one wall reflection, and ground bounces as the depth allows.

Most such routes are far too weak to keep, so they are found in two steps. `find_bends` pairs the edges that the mast
lights with those that a user may see, finds Keller's point on each, and bounds the power that could come that way.
`bent_routes` then solves and checks only the bends that the caller chooses by their bounds.
"""

from typing import Any

import numpy as np

from beamsmith.channel.raytrace import bounds
from beamsmith.channel.raytrace.beams import BEAM, clearance, open_beam, sides, start_beam
from beamsmith.channel.raytrace.lit_edges import LitEdges
from beamsmith.channel.raytrace.mirrors import GLIMPSE, HAIR_M, glimpse, lowest_bit
from beamsmith.channel.raytrace.routes import is_open, set_stop, unfold
from beamsmith.channel.raytrace.scene import TOUCH_M, Scene
from beamsmith.channel.raytrace.skyline import BIN, BINS, TREE_DEPTH, look_around
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel

# A light bends `place` metres along its edge toward a user: by way of `wall`, unless that is −1, and of the ground if
# `bounces` is 1. The ray's power gain, between isotropic antennas, is at most `bound`.
BEND = record("place bound", "user light wall bounces")
# An edge that a user may see in one of its beams: on that beam's own wall, or `mirrored` in it.
SIGHTING = record("", "edge beam mirrored")
_WINDOW_SLACK = 1e-4  # of a wall's width, so that rounding does not hide a corner at its very end


@inner_kernel
def _sight_edges(
    scene: Scene,
    lit: LitEdges,
    seen: Records,
    user_z: float,
    depth: int,
    met: Ints,
    user: int,
    glimpsed: Records,
    sightings: Records,
) -> int:
    """Write the lit edges that the beams seen[1:] may show, and return their number, which may be too many to hold.

    `met` is each edge's latest user. A corner belongs to two walls, and must count once. `glimpsed` is scratch space.
    """
    count, glimpses, last = 0, 0, len(sightings) - 1
    for view in range(1, len(seen)):
        beam = seen[view]
        wall = scene.walls[beam.wall]
        normals = sides(beam, wall)
        for own in range(wall.first_edge, wall.last_edge):
            number = scene.wall_edges[own]
            edge, sighting = scene.edges[number], sightings[min(count, last)]
            sighting.edge, sighting.beam, sighting.mirrored = number, view, 0
            shown = (edge.ez == 0) | (clearance(beam, normals, edge.x, edge.y) >= -HAIR_M)
            shown &= (lit.starts[number] < lit.starts[number + 1]) & (met[number] != user)
            met[number] = user if shown else met[number]
            count += shown
        if beam.reflects and depth > 1:
            glimpses = glimpse(lit.direct, beam, view, wall, normals, user_z, glimpsed, glimpses)
    if glimpses > last:
        return glimpses
    for index in range(glimpses):
        entry = glimpsed[index]
        lanes = entry.lanes
        while lanes:
            sighting = sightings[min(count, last)]
            sighting.edge = lit.direct.numbers[entry.cluster, lowest_bit(lanes)]
            sighting.beam, sighting.mirrored = entry.beam, 1
            count, lanes = count + 1, lanes & (lanes - 1)
    return count


@inner_kernel
def _bend_at(
    scene: Scene,
    lit: LitEdges,
    seen: Records,
    user_z: float,
    depth: int,
    sightings: Records,
    bends: Records,
    table: Any,
) -> int:
    """Write a bend and a column of `table` for each light whose Keller point the user may see. Return their number."""
    count, last = 0, len(bends) - 1
    for index in range(len(sightings)):
        number, mirrored, beam = sightings[index].edge, sightings[index].mirrored, seen[sightings[index].beam]
        edge, wall, spare = scene.edges[number], scene.walls[beam.wall], depth - 1 - mirrored
        listener, per_width = beam if mirrored else seen[0], mirrored / np.sqrt(wall.dx**2 + wall.dy**2)
        x, y = listener.x - edge.x, listener.y - edge.y
        for bounces in range(min(spare, 1) + 1):
            z = (-user_z if bounces else user_z) - edge.z
            over_a, over_b = x * edge.ax + y * edge.ay, x * edge.bx + y * edge.by + z * edge.bz
            if max(over_a, over_b) < TOUCH_M:  # inside the wedge
                continue
            along = x * edge.ex + y * edge.ey + z * edge.ez
            beside_a = (x * edge.ay - y * edge.ax) * edge.ez + z * (edge.ax * edge.ey - edge.ay * edge.ex)
            off = np.sqrt(over_a**2 + beside_a**2)
            for lighting in range(lit.starts[number], lit.starts[number + 1]):
                light = lit.lights[lighting]
                if light.walls & mirrored:
                    break
                # Keller's law: the two legs make equal angles with the edge.
                apart, place = light.off + off, light.along * off + along * light.off
                allowed = light.walls + light.bounces + bounces <= spare
                if not (allowed & (light.first * apart < place) & (place <= light.last * apart)):
                    continue
                place /= apart
                at_x, at_y, at_z = edge.x + place * edge.ex, edge.y + place * edge.ey, edge.z + place * edge.ez
                length = np.sqrt(apart**2 + (along - light.along) ** 2)
                spread, column = light.off * off * length, min(count, last)
                per_before, per_after = off * (apart / spread), light.off * (apart / spread)
                out_x, out_y = at_x - beam.x, at_y - beam.y
                on_wall = ((at_x - light.x) * light.nx + (at_y - light.y) * light.ny) * per_before
                table[bounds.ON_WALL, column] = on_wall + (out_x * wall.dy - out_y * wall.dx) * per_width * per_after
                table[bounds.INCOMING, column], table[bounds.WEDGE, column] = light.angle, edge.wedge
                table[bounds.IN_A, column], table[bounds.OUT_A, column] = light.over_a * per_before, over_a * per_after
                table[bounds.IN_B, column], table[bounds.OUT_B, column] = light.over_b * per_before, over_b * per_after
                table[bounds.BESIDE_A, column], table[bounds.SPREAD, column] = beside_a * per_after, spread
                bend = bends[column]
                bend.place, bend.light, bend.wall, bend.bounces = (
                    place,
                    lighting,
                    beam.wall if mirrored else -1,
                    bounces,
                )
                # Seen from above, the ray must pass the beam's window, and seen from the side, its horizon.
                across = out_x * wall.dy - out_y * wall.dx
                through = out_y * (wall.x - beam.x) - out_x * (wall.y - beam.y)
                slack = _WINDOW_SLACK * across
                shown = (through + slack >= beam.start * across) & (through - slack <= beam.end * across)
                count += shown & (at_z + HAIR_M >= user_z + beam.horizon * np.sqrt(out_x**2 + out_y**2))
    return count


@kernel
def find_bends(
    scene: Scene, lit: LitEdges, users: Floats, floors: Floats, depth: int, medium: Any, room: int, bends: Records
) -> int:
    """Write the bends whose power may reach the `floors` (users,) of `users` (users, 3), and return their number.

    `bends` holds `room` for each user. If one user needs more, the result is minus that need.
    """
    seen, bins, waiting = np.empty(len(scene.walls) + 1, BEAM), np.empty(BINS, BIN), np.empty(TREE_DEPTH, np.int64)
    sightings, table = np.empty(room, SIGHTING), np.empty((bounds.ROWS, room), np.float32)
    glimpsed, met, count = np.empty(room, GLIMPSE), np.empty(len(scene.edges), np.int64), 0
    for edge in range(len(met)):
        met[edge] = -1
    for user in range(len(users)):
        user_z, found = users[user, 2], bends[count : count + room]
        start_beam(seen[0], users[user, 0], users[user, 1])
        views = seen[: look_around(scene, user_z, seen, bins, waiting)]
        needed = _sight_edges(scene, lit, views, user_z, depth, met, user, glimpsed, sightings)
        if needed < room:
            needed = _bend_at(scene, lit, views, user_z, depth, sightings[:needed], found, table)
        if needed >= room:
            return -needed
        bounds.bound_powers(table, needed, medium.wavenumber, medium.walls)
        for index in range(needed):
            bend, kept = found[index], bends[count]
            kept.place, kept.light, kept.wall, kept.bounces = bend.place, bend.light, bend.wall, bend.bounces
            kept.user, kept.bound = user, table[bounds.SPREAD, index]
            count += kept.bound >= floors[user]
    return count


@kernel
def bent_routes(scene: Scene, lit: LitEdges, users: Floats, bends: Records, routes: Records) -> int:
    """Write to `routes` (bends, depth + 2) those of the bends that are real and clear, and return their number."""
    user_beams, count = np.empty(2, BEAM), 0
    for index in range(len(bends)):
        bend = bends[index]
        light, user_z = lit.lights[bend.light], users[bend.user, 2]
        start_beam(user_beams[0], users[bend.user, 0], users[bend.user, 1])
        if bend.wall >= 0:
            open_beam(user_beams[1], user_beams[0], 0, scene.walls[bend.wall], bend.wall)
        # The user's half is unfolded from the edge, as if the user were the source, and then turned around.
        edge = scene.edges[light.edge]
        x, y, z = edge.x + bend.place * edge.ex, edge.y + bend.place * edge.ey, edge.z + bend.place * edge.ez
        set_stop(routes[count, 0], x, y, z, light.edge)
        to_user = -user_z if bend.bounces else user_z, float(bend.bounces), 0.0, 0.0
        at_edge = unfold(scene.walls, user_beams, int(bend.wall >= 0), to_user, routes, count, 0)
        if at_edge < 0:
            continue
        routes[count, at_edge].kind = bend.user
        for stop in range((at_edge + 1) // 2):
            first, second = routes[count, stop], routes[count, at_edge - stop]
            x, y, z, kind = first.x, first.y, first.z, first.kind
            set_stop(first, second.x, second.y, second.z, second.kind)
            set_stop(second, x, y, z, kind)
        to_mast = light.z, float(light.bounces), 0.0, 0.0
        last = unfold(scene.walls, lit.beams, light.beam, to_mast, routes, count, at_edge)
        if last > 0 and is_open(scene, routes, count, last):
            count += 1
    return count
