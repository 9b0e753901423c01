"""The walls that one user may see, from a skyline of a few hundred bins of azimuth.

`beams` turns from corner to corner, which suits one mast and is too slow for every user. Here walls are taken
nearest first, and each bin remembers the wall that hides the most of it. Whatever lies farther and lower than that
wall is hidden. A bin counts as covered only if walls fill it from side to side, so no visible wall is ever lost.
"""

from typing import Any

import numpy as np

from beamsmith.channel.raytrace.beams import open_beam
from beamsmith.channel.raytrace.scene import TOUCH_M, Scene
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Ints
from beamsmith.core.compiled import inner_kernel

BINS = 256  # on three city maps, twice as many hid little more and took as long
TREE_DEPTH = 32  # room for the boxes that wait, one for each level of `Scene.boxes`
# Nearness is 1 / distance on the ground, and slopes are rise × nearness. A bin hides whatever has both less `nearness`
# and less slope than `horizon`. The part_ fields describe walls that so far cover it only from one turn to another.
BIN = record("horizon nearness part_from part_to part_horizon part_nearness")
# Within a bin a wall is nearer than at both sides by at most 1 / cos(8 / BINS radians), which is 1.0005.
_SLACK = 1.001
_JOINT_TURNS = 1e-7


def _bin_sides() -> tuple[Any, Any]:
    """Return the unit vector (x, y) at which each bin starts: the inverse of `_turn`."""
    quarters = 4 * np.arange(BINS) / BINS
    y = 1 - np.abs(quarters - 2)
    x = np.where(quarters < 2, 1, -1) * (1 - np.abs(y))
    return x / np.hypot(x, y), y / np.hypot(x, y)


_SIDE_X, _SIDE_Y = _bin_sides()


@inner_kernel
def _turn(x: float, y: float) -> float:
    """Return a cheap stand-in for azimuth, which rises anticlockwise from 0, due south, to BINS."""
    share = y / (abs(x) + abs(y))
    return (BINS / 4) * (1 + share if x >= 0 else 3 - share)


@inner_kernel
def _is_hidden(box: Any, user: Any, user_z: float, bins: Records) -> bool:
    """Return whether the skyline hides all the walls in a box."""
    west, east, south, north = box.west - user.x, box.east - user.x, box.south - user.y, box.north - user.y
    x, y = min(max(west, 0.0), east), min(max(south, 0.0), north)
    if abs(x) + abs(y) < 1e-3:
        return False
    # The outline of a box, seen from outside, runs between two of its corners.
    right = _turn(east if y > 0 else west if y < 0 else x, south if x > 0 else north if x < 0 else y)
    left = _turn(west if y > 0 else east if y < 0 else x, north if x > 0 else south if x < 0 else y)
    nearness = _SLACK / np.sqrt(x * x + y * y)
    slope = max(box.top - user_z, 0.0) * nearness
    for turn in range(int(right), int(left) + 1 + (BINS if left < right else 0)):
        if nearness >= bins[turn & (BINS - 1)].nearness or slope >= bins[turn & (BINS - 1)].horizon:
            return False
    return True


@inner_kernel
def _look_at(wall: Any, user: Any, user_z: float, bins: Records) -> tuple[float, float, float]:
    """Add a wall to the skyline. Return the fractions of it between which it may show, and the least slope there."""
    x, y, dx, dy = wall.x - user.x, wall.y - user.y, wall.dx, wall.dy
    area = x * dy - y * dx  # negative if the wall faces the user
    # From behind, a wall matters only for its roof edge, seen from above, or its underside edge, seen from below.
    if abs(area) < TOUCH_M**2 or (area > 0 and wall.base <= user_z <= wall.top):
        return 1.0, 0.0, np.inf
    right_x, right_y, left_x, left_y = (x, y, x + dx, y + dy) if area > 0 else (x + dx, y + dy, x, y)
    right, left = _turn(right_x, right_y), _turn(left_x, left_y)
    left = max(left + BINS if left < right - BINS / 4 else left, right)
    rise, lift, per_x, per_y = wall.top - user_z, wall.bottom - user_z, dy / area, -dx / area
    first, last, first_seen, last_seen, lowest = int(right), int(left), -1, -1, np.inf
    at_right, at_end = 1 / np.sqrt(right_x**2 + right_y**2), 1 / np.sqrt(left_x**2 + left_y**2)
    for turn in range(first, last + 1):
        here, side = bins[turn & (BINS - 1)], (turn + 1) & (BINS - 1)
        at_left = at_end if turn == last else per_x * _SIDE_X[side] + per_y * _SIDE_Y[side]
        near, far = max(at_right, at_left) * _SLACK, min(at_right, at_left) / _SLACK
        at_right = at_left
        horizon = here.horizon if near < here.nearness else -np.inf
        if max(rise * near, rise * far) < horizon:
            continue
        first_seen, last_seen = turn if first_seen < 0 else first_seen, turn
        lowest = min(lowest, max(horizon, min(lift * near, lift * far)))
        if wall.base > 0:
            continue
        horizon, start, end = min(rise * near, rise * far), max(right - turn, 0.0), min(left - turn, 1.0)
        if end - start < 1:
            if start <= here.part_to + _JOINT_TURNS and end >= here.part_from - _JOINT_TURNS:
                start, end = min(start, here.part_from), max(end, here.part_to)
                horizon, far = min(horizon, here.part_horizon), min(far, here.part_nearness)
            here.part_from, here.part_to, here.part_horizon, here.part_nearness = start, end, horizon, far
        if end - start >= 1:
            here.part_to = -1.0
            if horizon > here.horizon:
                here.horizon, here.nearness = horizon, far
    if first_seen < 0:
        return 1.0, 0.0, np.inf
    if first_seen > first:
        right_x, right_y = _SIDE_X[first_seen & (BINS - 1)], _SIDE_Y[first_seen & (BINS - 1)]
    if last_seen < last:
        left_x, left_y = _SIDE_X[(last_seen + 1) & (BINS - 1)], _SIDE_Y[(last_seen + 1) & (BINS - 1)]
    right = (right_x * y - right_y * x) / (right_y * dx - right_x * dy)
    left = (left_x * y - left_y * x) / (left_y * dx - left_x * dy)
    return max(min(right, left), 0.0), min(max(right, left), 1.0), lowest


@inner_kernel
def look_around(scene: Scene, user_z: float, seen: Records, bins: Records, waiting: Ints) -> int:
    """Write to seen[1:] a beam for each wall that the source seen[0] may light, and return where they end.

    `seen` needs room for every wall. `bins` (BINS,) and `waiting` (TREE_DEPTH,) are scratch space.
    """
    user, boxes, count = seen[0], scene.boxes, 1
    for turn in range(BINS):
        bins[turn].horizon, bins[turn].nearness, bins[turn].part_to = -np.inf, 0.0, -1.0
    waiting[0], pending = 1, 1
    while pending:
        pending -= 1
        index = waiting[pending]
        box = boxes[index]
        if _is_hidden(box, user, user_z, bins):
            continue
        if 2 * index < len(boxes):
            second_is_nearer = (user.y if box.cuts_y else user.x) > box.cut
            waiting[pending], waiting[pending + 1] = 2 * index + 1 - second_is_nearer, 2 * index + second_is_nearer
            pending += 2
            continue
        for member in range(box.first, box.last):
            number = scene.members[member]
            start, end, horizon = _look_at(scene.walls[number], user, user_z, bins)
            if start <= end:
                beam = seen[count]
                open_beam(beam, user, 0, scene.walls[number], number)
                beam.start, beam.end, beam.horizon = start, end, horizon
                count += 1
    return count
