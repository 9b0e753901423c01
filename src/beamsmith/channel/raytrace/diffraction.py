"""Routes that bend at one edge, with at most one wall reflection, and ground bounces as the depth allows.

The edges that the mast lights, directly or off one wall, are found once. Each user is then swept for the walls
and edges that it sees, and Keller's law gives the point on each edge that both can reach.
"""

from typing import Any, NamedTuple

import numpy as np

from beamsmith.channel.raytrace.beams import BEAM, Sides, clearance, find_beams, sides, start_beam, sweep
from beamsmith.channel.raytrace.inner import as_index, inner_kernel
from beamsmith.channel.raytrace.routes import is_open, set_stop, unfold
from beamsmith.channel.raytrace.scene import TOUCH_M, Scene, neighbourhoods
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats, Ints, starts_of, take_runs
from beamsmith.core.compiled import kernel

# A disc on the ground that holds the edges LitEdges.direct[first:last].
CLUSTER = record("x y radius", "first last")
_EDGES_PER_CLUSTER = 24


class LitEdges(NamedTuple):
    """Edge e is lit by beams[lit_by[starts[e]:starts[e + 1]]]. `direct` lists the edges that the mast itself sees."""

    beams: Records
    starts: Ints
    lit_by: Ints
    direct: Ints
    clusters: Records
    highest_m: float


def find_lit_edges(scene: Scene, mast_m: Floats, depth: int) -> LitEdges:
    """Return the edges that the mast may light, directly or, if the depth allows, off one wall."""
    beams = find_beams(scene, mast_m, float(scene.walls["top"].max(initial=0)), min(depth, 2))
    edge_starts = np.append(scene.walls["first_edge"], len(scene.wall_edges))
    runs, rows = take_runs(edge_starts, beams["wall"][1:])
    pairs = scene.wall_edges[rows].astype(np.int64) * len(beams) + np.repeat(beams["parent"][1:], np.diff(runs))
    edge, lit_by = np.divmod(np.unique(pairs), len(beams))
    edges = scene.edges[edge]
    highest_m = float((edges["z"] + edges["ez"] * edges["length"]).max(initial=0))
    starts = starts_of(np.bincount(edge, minlength=len(scene.edges)))
    return LitEdges(beams, starts, lit_by, *_clustered(scene.edges, edge[lit_by == 0]), highest_m)


def _clustered(edges: Records, chosen: Ints) -> tuple[Ints, Records]:
    """Sort the chosen edges into clusters, so that a thin beam can pass by most of them at a glance."""
    half = np.column_stack([edges["ex"], edges["ey"]])[chosen] * edges["length"][chosen, None] / 2
    middles = np.column_stack([edges["x"], edges["y"]])[chosen] + half
    groups = neighbourhoods(middles, _EDGES_PER_CLUSTER)
    clusters = np.zeros(len(groups), CLUSTER)
    for index, (group, first) in enumerate(zip(groups, starts_of(list(map(len, groups))), strict=False)):
        if len(group):
            centre = middles[group].mean(axis=0)
            radius = np.max(np.hypot(*(middles[group] - centre).T) + np.hypot(*half[group].T))
            clusters[index] = *centre, radius, first, first + len(group)
    return chosen[np.concatenate(groups)], clusters


@kernel
def _about_edge(edge: Any, x: float, y: float, z: float) -> tuple[float, float]:
    """Return a point's place along an edge and its distance from it, which is negative inside the wedge."""
    x, y, z = x - edge.x, y - edge.y, z - edge.z
    along = x * edge.ex + y * edge.ey + z * edge.ez
    if max(x * edge.ax + y * edge.ay + z * edge.az, x * edge.bx + y * edge.by + z * edge.bz) < TOUCH_M:
        return along, -1.0
    return along, np.sqrt(x * x + y * y + z * z - along * along)


@kernel
def _is_shaded(beam: Any, source_z: float, x: float, y: float, z: float) -> bool:
    return bool(z + TOUCH_M < source_z + beam.horizon * np.sqrt((x - beam.x) ** 2 + (y - beam.y) ** 2))


@inner_kernel
def _add_routes(
    scene: Scene,
    number: int,
    mast: tuple[Records, int, float],
    user: tuple[Records, int, float],
    user_number: int,
    depth: int,
    routes: Records,
    count: int,
) -> int:
    """Add the routes over edge `number` between two ends, each given as (beams, the beam's index, height)."""
    (mast_beams, mast_index, mast_z), (user_beams, user_index, user_z) = mast, user
    edge, mast_beam, user_beam = scene.edges[number], mast_beams[mast_index], user_beams[user_index]
    spare = depth - 1 - mast_beam.depth - user_beam.depth
    for bounces in range(4):
        before, after = bounces // 2, bounces % 2
        if before + after > spare:
            continue
        source_z, target_z = -mast_z if before else mast_z, -user_z if after else user_z
        source_along, source_off = _about_edge(edge, mast_beam.x, mast_beam.y, source_z)
        target_along, target_off = _about_edge(edge, user_beam.x, user_beam.y, target_z)
        along = (source_along * target_off + target_along * source_off) / (source_off + target_off)
        if min(source_off, target_off) <= 0 or not 0 < along <= edge.length:
            continue
        x, y, z = edge.x + along * edge.ex, edge.y + along * edge.ey, edge.z + along * edge.ez
        if _is_shaded(mast_beam, mast_z, x, y, z) or _is_shaded(user_beam, user_z, x, y, z):
            continue
        row = min(count, len(routes) - 1)
        set_stop(routes[row, 0], x, y, z, number)
        bend = unfold(scene.walls, user_beams, user_index, (target_z, float(after), 0.0, 0.0), routes, row, as_index(0))
        if bend < 0:
            continue
        routes[row, bend].kind = user_number
        for stop in range((bend + 1) // 2):
            first, second = routes[row, stop], routes[row, bend - stop]
            x, y, z, kind = first.x, first.y, first.z, first.kind
            set_stop(first, second.x, second.y, second.z, as_index(second.kind))
            set_stop(second, x, y, z, as_index(kind))
        last = unfold(scene.walls, mast_beams, mast_index, (source_z, float(before), 0.0, 0.0), routes, row, bend)
        if last > 0 and is_open(scene, routes, row, last):
            count += 1
    return count


@kernel
def _meets(edge: Any, beam: Any, normals: Sides) -> bool:
    """Return whether, seen from above, some of an edge may lie between a beam's sides."""
    x, y = edge.x - beam.x, edge.y - beam.y
    dx, dy = edge.ex * edge.length, edge.ey * edge.length
    right = x * normals[0] + y * normals[1] + max(dx * normals[0] + dy * normals[1], 0.0)
    left = x * normals[2] + y * normals[3] + max(dx * normals[2] + dy * normals[3], 0.0)
    return bool(min(right, left) >= 0)


@kernel
def diffracted_routes(
    scene: Scene, lit: LitEdges, mast_z: float, users: Floats, depth: int, routes: Records, count: int
) -> int:
    """Add the diffracted routes to `users` (users, 3), as `reflected_routes` adds its own."""
    seen = np.empty(len(scene.walls) + 1, BEAM)
    slots = np.full(len(scene.walls), -1, np.int32)
    last_user = np.full(len(scene.edges), -1, np.int32)
    source = as_index(0)
    for user in range(len(users)):
        user_z = users[user, 2]
        start_beam(seen[0], users[user, 0], users[user, 1], user_z, lit.highest_m)
        for index in range(1, sweep(scene, seen, source, user_z, lit.highest_m, slots, seen, source + 1)):
            beam = seen[index]
            wall = scene.walls[beam.wall]
            normals = sides(beam, wall)
            for own in range(wall.first_edge, wall.last_edge):
                edge = as_index(scene.wall_edges[own])
                if last_user[edge] != user and _meets(scene.edges[edge], beam, normals):
                    last_user[edge] = user
                    for entry in range(lit.starts[edge], lit.starts[edge + 1]):
                        mast = lit.beams, lit.lit_by[entry], mast_z
                        count = _add_routes(scene, edge, mast, (seen, source, user_z), user, depth, routes, count)
            for cluster in lit.clusters:
                if not beam.reflects or depth < 2 or clearance(beam, normals, cluster.x, cluster.y) < -cluster.radius:
                    continue
                for entry in range(cluster.first, cluster.last):
                    edge = lit.direct[entry]
                    if _meets(scene.edges[edge], beam, normals):
                        mast = lit.beams, source, mast_z
                        count = _add_routes(scene, edge, mast, (seen, index, user_z), user, depth, routes, count)
    return count
