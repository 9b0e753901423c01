"""Each user's exact reflected routes, by the method of images."""

from typing import Any

import numpy as np

from beamsmith.channel.raytrace.beams import reach, sides
from beamsmith.channel.raytrace.scene import TOUCH_M, Scene, is_clear
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import kernel

# A route is a row of stops from the user to the mast. `kind` is an edge's number or one of the constants below,
# except at the first stop, where it is the user's number.
STOP = record("x y z", "kind")
AT_WALL, AT_GROUND, AT_MAST = -1, -2, -3


@kernel
def set_stop(stop: Any, x: float, y: float, z: float, kind: int) -> None:
    stop.x, stop.y, stop.z, stop.kind = x, y, z, kind


@kernel
def unfold(walls: Records, beams: Records, index: int, source_z: float, routes: Records, row: int, last: int) -> int:
    """Extend a route from its stop `last` back through a beam's walls to the source. Return its new last stop.

    A negative `source_z` is the source's image in the ground, which adds the ground bounce where it falls.
    The result is −1 if a reflection misses its wall.
    """
    x, y, z = routes[row, last].x, routes[row, last].y, routes[row, last].z
    while index >= 0:
        beam = beams[index]
        next_x, next_y, next_z, kind = beam.x, beam.y, source_z, AT_MAST
        if beam.wall >= 0:
            wall = walls[beam.wall]
            behind = (wall.x - beam.x) * wall.dy - (wall.y - beam.y) * wall.dx
            ahead = (x - wall.x) * wall.dy - (y - wall.y) * wall.dx
            share = behind / (behind + ahead)
            next_x, next_y = beam.x + share * (x - beam.x), beam.y + share * (y - beam.y)
            next_z, kind = source_z + share * (z - source_z), AT_WALL
            place = (next_x - wall.x) * wall.dx + (next_y - wall.y) * wall.dy
            # Half open, so that a point on the joint of two walls in line belongs to just one.
            on_wall = 0 <= place + 1e-9 < wall.dx**2 + wall.dy**2 and wall.bottom <= abs(next_z) < wall.top
            if ahead < TOUCH_M or not on_wall:
                return -1
        if next_z < 0 < z:
            share = z / (z - next_z)
            last += 1
            set_stop(routes[row, last], x + share * (next_x - x), y + share * (next_y - y), 0.0, AT_GROUND)
        last += 1
        set_stop(routes[row, last], next_x, next_y, abs(next_z), kind)
        x, y, z, index = next_x, next_y, next_z, beam.parent
    return last


@kernel
def is_open(scene: Scene, routes: Records, row: int, last: int) -> bool:
    """Return whether every leg of a route is clear."""
    stop = 0
    while stop < last and is_clear(scene, routes[row, stop], routes[row, stop + 1]):
        stop += 1
    return stop == last


@kernel
def reflected_routes(
    scene: Scene, beams: Records, mast_z: float, users: Floats, depth: int, routes: Records, count: int
) -> int:
    """Add to routes[:count] those of up to `depth` reflections to `users` (users, 3), and return the new count.

    That may be more than `routes` holds. Users that stand close together are solved fastest.
    """
    west, east, south, north, highest = np.inf, -np.inf, np.inf, -np.inf, 0.0
    for user in range(len(users)):
        west, east = min(west, users[user, 0]), max(east, users[user, 0])
        south, north = min(south, users[user, 1]), max(north, users[user, 1])
        highest = max(highest, users[user, 2])
    radius = np.sqrt((east - west) ** 2 + (north - south) ** 2) / 2
    for index in range(len(beams)):
        beam = beams[index]
        if not beam.reflects:
            continue
        right_x = right_y = left_x = left_y = 0.0
        if beam.wall >= 0:
            right_x, right_y, left_x, left_y = sides(beam, scene.walls[beam.wall])
        x, y = (west + east) / 2 - beam.x, (south + north) / 2 - beam.y
        outside = min(x * right_x + y * right_y, x * left_x + y * left_y) < -radius
        if outside or x * x + y * y > (reach(beam, mast_z, highest) + radius) ** 2:
            continue
        for user in range(len(users)):
            x, y = users[user, 0] - beam.x, users[user, 1] - beam.y
            if min(x * right_x + y * right_y, x * left_x + y * left_y) < 0:
                continue
            for bounces in range(2 if beam.depth < depth else 1):
                row = min(count, len(routes) - 1)
                set_stop(routes[row, 0], users[user, 0], users[user, 1], users[user, 2], user)
                last = unfold(scene.walls, beams, index, -mast_z if bounces else mast_z, routes, row, np.int64(0))
                if last > 0 and is_open(scene, routes, row, last):
                    count += 1
    return count
