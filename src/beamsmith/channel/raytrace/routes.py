"""Each user's exact reflected routes, by the method of images.

Walls turn a ray as seen from above, and level surfaces turn it as seen from the side. The two are independent,
so a route is a beam, which gives its walls, and a `Bounces`, which gives the rest.
"""

from typing import Any, TypeAlias

import numpy as np

from beamsmith.channel.raytrace.beams import clearance, find_beams, reach, sides
from beamsmith.channel.raytrace.scene import TOUCH_M, Scene, is_clear, is_on_face
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import inner_kernel, kernel

# A route is a row of stops from the user to the mast. `kind` is an edge's number or one of the constants below,
# except at the first stop, where it is the user's number.
STOP = record("x y z", "kind")
AT_WALL, AT_FACE, AT_GROUND, AT_MAST = -1, -2, -3, -4

# The height of the source's image, the number of bounces, the level of the last, and the level that it alternates with.
Bounces: TypeAlias = tuple[float, float, float, float]

_MOST_WALLS_WITH_UNDERSIDE = 2


def reflection_searches(
    scene: Scene, mast_m: Floats, highest_user_m: float, depth: int
) -> list[tuple[Records, Floats]]:
    """Return pairs of beams and `Bounces` (count, 4) that between them hold every route to look for.

    A route may bounce off the ground, or off one roof, or to and fro between the ground and one level of underside.
    """
    mast_z = float(mast_m[2])
    heights_m, is_roof = scene.faces["z"], scene.faces["is_roof"] == 1
    floors = [0.0, *np.unique(heights_m[is_roof & (heights_m < min(mast_z, highest_user_m))])]
    in_the_open = [(mast_z, 0, 0, 0), *((2 * floor - mast_z, 1, floor, 0) for floor in floors)]
    searches = [(find_beams(scene, mast_m, highest_user_m, depth), np.array(in_the_open, dtype=float))]
    sheltered = []
    for underside in np.unique(heights_m[~is_roof]):
        for level in (0.0, underside) if mast_z < underside else (0.0,):
            image_z = mast_z
            for count in range(1, depth + 1):
                image_z = 2 * level - image_z
                if level or count > 1:
                    sheltered.append((image_z, count, level, underside - level))
                level = underside - level
    if sheltered:
        # These rays may rise and fall, so their beams are bounded by the undersides, and not by the users.
        beams = find_beams(scene, mast_m, float(heights_m[~is_roof].max()), min(depth - 1, _MOST_WALLS_WITH_UNDERSIDE))
        beams["steepest"] = np.inf
        searches.append((beams, np.array(sorted(sheltered, key=lambda bounces: bounces[1]))))
    return searches


@inner_kernel
def set_stop(stop: Any, x: float, y: float, z: float, kind: int) -> None:
    stop.x, stop.y, stop.z, stop.kind = x, y, z, kind


@inner_kernel
def unfold(walls: Records, beams: Records, index: int, bounces: Bounces, routes: Records, row: int, last: int) -> int:
    """Extend a route from its stop `last` back through a beam's walls to the source, and return its new last stop.

    The result is −1 if a reflection misses its wall, or a bounce its level.
    """
    source_z, bounces_left, level, other_level = bounces
    x, y, z = routes[row, last].x, routes[row, last].y, routes[row, last].z
    while index >= 0:
        beam = beams[index]
        share, kind, bottom, top = 0.0, AT_MAST, 0.0, np.inf
        if beam.wall >= 0:
            wall = walls[beam.wall]
            behind = (wall.x - beam.x) * wall.dy - (wall.y - beam.y) * wall.dx
            ahead = (x - wall.x) * wall.dy - (y - wall.y) * wall.dx
            share, kind, bottom, top = behind / (behind + ahead), AT_WALL, wall.bottom, wall.top
            place = (beam.x + share * (x - beam.x) - wall.x) * wall.dx
            place += (beam.y + share * (y - beam.y) - wall.y) * wall.dy
            # Half open, so that a point on the joint of two walls in line belongs to just one.
            if ahead < TOUCH_M or not 0 <= place + 1e-9 < wall.dx**2 + wall.dy**2:
                return -1
        next_x, next_y = beam.x + share * (x - beam.x), beam.y + share * (y - beam.y)
        next_z = source_z + share * (z - source_z)
        while bounces_left > 0 and (z - level) * (next_z - level) < 0:
            share = (z - level) / (z - next_z)
            x, y, z = x + share * (next_x - x), y + share * (next_y - y), level
            last += 1
            set_stop(routes[row, last], x, y, z, AT_FACE if level > 0 else AT_GROUND)
            source_z, next_z = 2 * level - source_z, 2 * level - next_z
            bounces_left, level, other_level = bounces_left - 1, other_level, level
        if not bottom <= next_z < top:
            return -1
        last += 1
        x, y, z, index = next_x, next_y, next_z, beam.parent
        set_stop(routes[row, last], x, y, z, kind)
    return last if bounces_left == 0 else -1


@inner_kernel
def is_open(scene: Scene, routes: Records, row: int, last: int) -> bool:
    """Return whether every bounce meets a surface, and every leg of the route is clear."""
    for stop in range(1, last):
        if routes[row, stop].kind == AT_FACE and not is_on_face(scene, routes[row, stop]):
            return False
    # The searches know most about the legs at both ends, so those in the middle are the likeliest to be blocked.
    for leg in range(last // 2, last // 2 + last):
        stop = leg if leg < last else leg - last
        if not is_clear(scene, routes[row, stop], routes[row, stop + 1]):
            return False
    return True


@kernel
def reflected_routes(
    scene: Scene, beams: Records, bounces: Floats, mast_z: float, users: Floats, depth: int, routes: Records, count: int
) -> int:
    """Add to routes[:count] those of up to `depth` reflections to `users` (users, 3), and return the new count.

    That may be more than `routes` holds. Users that stand close together are solved fastest.
    """
    west, east, south, north, highest = np.inf, -np.inf, np.inf, -np.inf, 0.0
    for user in range(len(users)):
        west, east = min(west, users[user, 0]), max(east, users[user, 0])
        south, north = min(south, users[user, 1]), max(north, users[user, 1])
        highest = max(highest, users[user, 2])
    x, y, radius = (west + east) / 2, (south + north) / 2, np.sqrt((east - west) ** 2 + (north - south) ** 2) / 2
    for index in range(len(beams)):
        beam = beams[index]
        if not beam.reflects:
            continue
        normals = sides(beam, scene.walls[beam.wall]) if beam.wall >= 0 else (0.0, 0.0, 0.0, 0.0)
        too_far = (x - beam.x) ** 2 + (y - beam.y) ** 2 > (reach(beam, mast_z, highest) + radius) ** 2
        if too_far or clearance(beam, normals, x, y) < -radius:
            continue
        for user in range(len(users)):
            if clearance(beam, normals, users[user, 0], users[user, 1]) < 0:
                continue
            for way in range(len(bounces)):
                if beam.depth + bounces[way, 1] > depth:
                    break
                row = min(count, len(routes) - 1)
                set_stop(routes[row, 0], users[user, 0], users[user, 1], users[user, 2], user)
                chosen = bounces[way, 0], bounces[way, 1], bounces[way, 2], bounces[way, 3]
                last = unfold(scene.walls, beams, index, chosen, routes, row, 0)
                if last > 0 and is_open(scene, routes, row, last):
                    count += 1
    return count
