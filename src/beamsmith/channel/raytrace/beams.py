"""Every sequence of walls that a source can light, found once, with no sampling.

Seen from above, the rays that have met the same walls form a beam: a wedge from the source's mirror image through
a window on the last wall. A beam is swept by turning a ray from one wall corner to the next, so even the thinnest
gap is found. Heights enter as bounds on the rays' slope. The bounds only ever keep too much, because `routes`
checks each user's path exactly.
"""

from typing import Any, TypeAlias

import numpy as np

from beamsmith.channel.raytrace.scene import TOUCH_M, Scene, cell_along
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import chunks, inner_kernel, kernel, map_threads
from beamsmith.core.errors import InputError

MAX_BEAMS = 8_000_000
_WIDEST_STEP = 0.1  # a tangent; the bounds on slopes within a step loosen by its square, 1 %
_NUDGE_RAD = 1e-9  # past a corner, and far above the rounding of an angle
_BEAMS_PER_CHUNK = 256
_SPARE_BEAMS = 4096

# The apex (x, y) lies behind `wall`, and the window spans the fractions `start` to `end` of it. The source itself has
# wall −1. Slopes are rise over unfolded ground distance from the source: nothing below `horizon` is lit, and no ray
# climbs faster than `steepest`. A wall seen from behind does not reflect, but its edges may diffract.
BEAM = record("x y start end horizon steepest", "wall parent depth reflects")
Sides: TypeAlias = tuple[float, float, float, float]
_Ray: TypeAlias = tuple[float, float, float, float]  # its origin and its unit direction
_Window: TypeAlias = tuple[float, float, float]  # the wall's outward normal, and its distance from the apex


def find_beams(scene: Scene, source_m: Floats, highest_target_m: float, depth: int) -> Records:
    """Return the source and the beams of up to `depth` walls that can reach a point no higher than the target."""
    steepest = 0.0 if highest_target_m <= source_m[2] else np.inf
    beams = np.array([(source_m[0], source_m[1], 0, 0, -np.inf, steepest, -1, -1, 0, 1)], BEAM)
    for level in range(depth):
        beams = _deepened(scene, beams, level, float(source_m[2]), highest_target_m)
    return beams


def _deepened(scene: Scene, beams: Records, level: int, source_z: float, target_z: float) -> Records:
    parents = np.flatnonzero((beams["depth"] == level) & (beams["reflects"] == 1))
    total = len(beams)

    def children(part: slice) -> Records:
        nonlocal total
        slots, waiting, kept = np.full(len(scene.walls), -1, np.int32), parents[part], []
        found = np.empty(len(scene.walls) + _SPARE_BEAMS, BEAM)
        while len(waiting):
            swept, count = _sweep_many(scene, beams, waiting, source_z, target_z, slots, found)
            waiting, total = waiting[swept:], total + count
            kept.append(found[:count].copy())
            if total > MAX_BEAMS:
                raise InputError(f"this site has over {MAX_BEAMS:,} sequences of {level + 1} walls; lower the depth")
        return np.concatenate(kept, dtype=BEAM)

    return np.concatenate([beams, *map_threads(children, chunks(len(parents), _BEAMS_PER_CHUNK))], dtype=BEAM)


@inner_kernel
def start_beam(beam: Any, x: float, y: float) -> None:
    """Make `beam` a source that shines all around."""
    beam.x, beam.y, beam.horizon, beam.steepest = x, y, -np.inf, np.inf
    beam.wall, beam.parent, beam.depth, beam.reflects = -1, -1, 0, 1


@inner_kernel
def reach(beam: Any, source_z: float, target_z: float) -> float:
    """Return how far from its apex a beam can go before even its ground bounce passes over every target."""
    return float((source_z + target_z) / -beam.steepest if beam.steepest < 0 else np.inf)


@kernel
def _sweep_many(
    scene: Scene, beams: Records, parents: Ints, source_z: float, target_z: float, slots: Ints, found: Records
) -> tuple[int, int]:
    """Sweep the parents while `found` has room for every wall. Return how many were swept, and the beams found."""
    swept, count = 0, 0
    while swept < len(parents) and count + len(scene.walls) <= len(found):
        count = _sweep(scene, beams, parents[swept], source_z, target_z, slots, found, count)
        swept += 1
    return swept, count


@inner_kernel
def _sweep(
    scene: Scene, beams: Records, index: int, source_z: float, target_z: float, slots: Ints, found: Records, first: int
) -> int:
    """Write one beam to found[first:] for each wall that beams[index] lights, and return where they end.

    `slots` is scratch space, one −1 for each wall. `found` needs room for every wall.
    """
    beam, grid, count = beams[index], scene.grid, first
    angle, last_angle, window = 0.0, 2 * np.pi, (0.0, 0.0, -1.0)
    if beam.wall >= 0:
        angle, last_angle, window = _opening(beam, scene.walls[beam.wall])
    across = max(beam.x - grid.west, grid.west + grid.columns * grid.size - beam.x)
    along = max(beam.y - grid.south, grid.south + grid.rows * grid.size - beam.y)
    farthest = min(np.sqrt(across**2 + along**2), reach(beam, source_z, target_z))
    ceiling = max(source_z, target_z)

    angle += _NUDGE_RAD
    while angle < last_angle:
        # This ray stands for all up to `spread` (a tangent) to its left, which shrinks to the nearest corner there.
        ray = beam.x, beam.y, np.cos(angle), np.sin(angle)
        spread = min(1.01 * (last_angle - angle), _WIDEST_STEP)
        t, entry = _entry(ray, window, spread) if beam.wall >= 0 else (0.0, 0.0)
        # Distances are measured along the ray, which makes a falling horizon a little steeper beside it.
        shade = horizon = min(beam.horizon, beam.horizon * (1 + spread * spread))
        limit, settled, awaited, passed = farthest, 0.0, 0.0, -1
        while t < max(limit, awaited):
            if t >= settled:  # until then, a slanting wall that raised the horizon may still have others before it
                shade = horizon
            place, leaves = cell_along(grid, ray[0], ray[1], ray[2], ray[3], t)
            lowest_lit = source_z + min(shade * (t + TOUCH_M), shade * leaves) if t >= awaited else 0.0
            if place < 0 or scene.cells[place].top < lowest_lit:
                t = leaves
                continue

            # Take the cell's walls nearest first. Stacked walls tie, and go in the order of their numbers.
            cell, nearest, hit = scene.cells[place], -1, leaves
            for member in range(cell.first_near, cell.last_near):
                number = scene.members[member]
                wall = scene.walls[number]
                right, right_ahead, left, left_ahead = _ends_from(ray, wall)
                if left <= 0 or (right > spread * right_ahead and left > spread * left_ahead and right > 0):
                    continue
                lowest_lit = source_z + min(shade * right_ahead, shade * left_ahead)
                if (min(right_ahead, left_ahead) > 0 and wall.top < lowest_lit) or _is_behind(window, ray, wall):
                    continue
                if left < spread * left_ahead:
                    spread = left / left_ahead
                if right > 0:
                    spread = right / right_ahead if right < spread * right_ahead else spread
                    continue
                distance = right_ahead + (left_ahead - right_ahead) * right / (right - left)
                if (distance > t or (distance == t and number > passed)) and entry - TOUCH_M < distance < hit:
                    nearest, hit = number, distance
                if distance > leaves and (distance - leaves) * left < spread * leaves * (distance - left_ahead):
                    awaited = max(awaited, distance + TOUCH_M)  # it meets the ray far off, but the rays beside it here
            t, passed = hit, nearest
            if nearest < 0:
                continue

            wall = scene.walls[nearest]
            here, there, near, far = _stretch(ray, spread, wall)
            rise, lift = wall.top - source_z, wall.bottom - source_z
            lowest_top, highest_top = min(rise / near, rise / far), max(rise / near, rise / far)
            if highest_top >= horizon and wall.bottom <= ceiling:
                if slots[nearest] < 0:
                    slots[nearest] = count
                    open_beam(found[count], beam, index, wall, nearest)
                    count += 1
                child = found[slots[nearest]]
                child.start, child.end = min(child.start, here, there), max(child.end, here, there)
                child.horizon = min(child.horizon, max(horizon, min(lift / near, lift / far)))
                child.steepest = max(child.steepest, min(beam.steepest, highest_top))
            if wall.base == 0:
                horizon, settled = max(horizon, lowest_top), max(settled, far)
                if wall.top > target_z and lowest_top > beam.steepest:
                    limit = min(limit, far)
                elif horizon > 0:
                    limit = min(limit, max((ceiling - source_z) / horizon, far))
        # Corners are seen only within the grid's margin of the ray.
        angle += np.arctan(min(spread, grid.margin / limit)) + _NUDGE_RAD
    for child_index in range(first, count):
        slots[found[child_index].wall] = -1
    return count


@inner_kernel
def _opening(beam: Any, wall: Any) -> tuple[float, float, _Window]:
    """Return the angles of a beam's right and left side, and its window."""
    ax, ay = wall.x + beam.start * wall.dx - beam.x, wall.y + beam.start * wall.dy - beam.y
    bx, by = wall.x + beam.end * wall.dx - beam.x, wall.y + beam.end * wall.dy - beam.y
    right, width = np.arctan2(ay, ax), np.sqrt(wall.dx**2 + wall.dy**2)
    window = wall.dy / width, -wall.dx / width, (ax * wall.dy - ay * wall.dx) / width
    return right, right + np.arctan2(ax * by - ay * bx, ax * bx + ay * by), window


@inner_kernel
def _entry(ray: _Ray, window: _Window, spread: float) -> tuple[float, float]:
    """Return the distance at which the first ray within the spread passes the window, and that at which this does."""
    facing = ray[2] * window[0] + ray[3] * window[1]
    beside = facing + spread * (ray[2] * window[1] - ray[3] * window[0])
    return max(window[2] / max(facing, beside) - 1e-3, 0.0), window[2] / facing


@inner_kernel
def _is_behind(window: _Window, ray: _Ray, wall: Any) -> bool:
    start = (wall.x - ray[0]) * window[0] + (wall.y - ray[1]) * window[1]
    return bool(start + max(wall.dx * window[0] + wall.dy * window[1], 0.0) < window[2] + TOUCH_M)


@inner_kernel
def _ends_from(ray: _Ray, wall: Any) -> tuple[float, float, float, float]:
    """Return how far to the left of a ray, and how far along it, lie a wall's rightmost end and then its leftmost."""
    x, y, dx, dy = wall.x - ray[0], wall.y - ray[1], ray[2], ray[3]
    aside, ahead = dx * y - dy * x, dx * x + dy * y
    end_aside, end_ahead = aside + dx * wall.dy - dy * wall.dx, ahead + dx * wall.dx + dy * wall.dy
    return (aside, ahead, end_aside, end_ahead) if aside < end_aside else (end_aside, end_ahead, aside, ahead)


@inner_kernel
def _stretch(ray: _Ray, spread: float, wall: Any) -> tuple[float, float, float, float]:
    """Return the fractions of a wall at which a ray and its spread cross it, and bounds on the distance there."""
    x, y, dx, dy = wall.x - ray[0], wall.y - ray[1], ray[2], ray[3]
    aside, ahead = dx * y - dy * x, dx * x + dy * y
    sideways, onward = dx * wall.dy - dy * wall.dx, dx * wall.dx + dy * wall.dy
    here = -aside / sideways
    there = min(max((spread * ahead - aside) / (sideways - spread * onward), 0.0), 1.0)
    first, second = ahead + here * onward, ahead + there * onward
    return here, there, max(min(first, second), TOUCH_M), max(first, second) * (1 + spread * spread)


@inner_kernel
def open_beam(child: Any, parent: Any, parent_index: int, wall: Any, number: int) -> None:
    """Start a beam with an empty window, whose apex is the parent's mirrored in the wall if that faces it."""
    ahead = ((parent.x - wall.x) * wall.dy - (parent.y - wall.y) * wall.dx) / (wall.dx**2 + wall.dy**2)
    child.x, child.y = parent.x - 2 * max(ahead, 0.0) * wall.dy, parent.y + 2 * max(ahead, 0.0) * wall.dx
    child.start, child.end, child.horizon, child.steepest = 1.0, 0.0, np.inf, -np.inf
    child.wall, child.parent, child.depth, child.reflects = number, parent_index, parent.depth + 1, ahead > 0


@inner_kernel
def sides(beam: Any, wall: Any) -> Sides:
    """Return the inward unit normals of a beam's right and left side. The window is widened by a hair."""
    start, end = beam.start - 1e-5, beam.end + 1e-5
    ax, ay = wall.x + start * wall.dx - beam.x, wall.y + start * wall.dy - beam.y
    bx, by = wall.x + end * wall.dx - beam.x, wall.y + end * wall.dy - beam.y
    a, b = np.sqrt(ax * ax + ay * ay), np.sqrt(bx * bx + by * by)
    return -ay / a, ax / a, by / b, -bx / b


@inner_kernel
def clearance(beam: Any, normals: Sides, x: float, y: float) -> float:
    """Return how far a point is inside a beam's `sides`. A disc around it misses the beam if this is below −radius."""
    x, y = x - beam.x, y - beam.y
    return float(min(x * normals[0] + y * normals[1], x * normals[2] + y * normals[3]))
