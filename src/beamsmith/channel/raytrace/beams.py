"""Every sequence of walls that a source can light, found once, with no sampling.

Seen from above, the rays that have met the same walls form a beam: a wedge from the source's mirror image through
a window on the last wall. A beam is swept by turning a ray from one wall corner to the next, so even the thinnest
gap is found. Heights enter as bounds on the rays' slope. The bounds only ever keep too much, because `routes`
checks each user's path exactly.
"""

from typing import Any

import numpy as np

from beamsmith.channel.raytrace.scene import TOUCH_M, Scene, cell_along
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import chunks, kernel, map_threads
from beamsmith.core.errors import InputError

MAX_BEAMS = 8_000_000
_WIDEST_STEP = 0.1
_NUDGE_RAD = 1e-9
_BEAMS_PER_CHUNK = 256

# The apex (x, y) lies behind `wall`, and the window spans the fractions `start` to `end` of it. The source itself has
# wall −1. Slopes are rise over unfolded ground distance from the source: nothing below `horizon` is lit, and no ray
# climbs faster than `steepest`. A wall seen from behind does not reflect, but its edges may diffract.
BEAM = record("x y start end horizon steepest", "wall parent depth reflects")


def find_beams(scene: Scene, source_m: Floats, highest_target_m: float, depth: int) -> Records:
    """Return the source and the beams of up to `depth` walls that can reach a point no higher than the target."""
    beams = np.zeros(1, BEAM)
    start_beam(beams[0], source_m[0], source_m[1], source_m[2], highest_target_m)
    for level in range(depth):
        beams = _deepened(scene, beams, level, float(source_m[2]), highest_target_m)
    return beams


def _deepened(scene: Scene, beams: Records, level: int, source_z: float, target_z: float) -> Records:
    parents = np.flatnonzero((beams["depth"] == level) & (beams["reflects"] == 1))
    total = len(beams)

    def children(part: slice) -> Records:
        nonlocal total
        slots = np.full(len(scene.walls), -1, np.int32)
        found = np.empty(len(scene.walls), BEAM)
        kept = [found[: sweep(scene, beams, i, source_z, target_z, slots, found, 0)].tobytes() for i in parents[part]]
        result = np.frombuffer(b"".join(kept), BEAM)
        total += len(result)
        if total > MAX_BEAMS:
            raise InputError(f"this site has over {MAX_BEAMS:,} sequences of {level + 1} walls; lower the depth")
        return result

    return np.concatenate([beams, *map_threads(children, chunks(len(parents), _BEAMS_PER_CHUNK))], dtype=BEAM)


@kernel
def start_beam(beam: Any, x: float, y: float, z: float, target_z: float) -> None:
    """Make `beam` a source that shines all around."""
    beam.x, beam.y, beam.horizon, beam.steepest = x, y, -np.inf, 0.0 if target_z <= z else np.inf
    beam.wall, beam.parent, beam.depth, beam.reflects = -1, -1, 0, 1


@kernel
def reach(beam: Any, source_z: float, target_z: float) -> float:
    """Return how far from its apex a beam can go before even its ground bounce passes over every target."""
    return float((source_z + target_z) / -beam.steepest if beam.steepest < 0 else np.inf)


@kernel
def sweep(
    scene: Scene, beams: Records, index: int, source_z: float, target_z: float, slots: Ints, found: Records, first: int
) -> int:
    """Write one beam to found[first:] for each wall that beams[index] lights, and return where they end.

    `slots` is scratch space, one −1 for each wall. `found` needs room for every wall.
    """
    beam, grid, count = beams[index], scene.grid, first
    ceiling = max(source_z, target_z)
    angle, last_angle = 0.0, 2 * np.pi
    normal_x = normal_y = 0.0
    offset = -1.0  # with the normal, the distance of a point past the window: for the source, always 1
    if beam.wall >= 0:
        window = scene.walls[beam.wall]
        ax, ay = window.x + beam.start * window.dx - beam.x, window.y + beam.start * window.dy - beam.y
        bx, by = window.x + beam.end * window.dx - beam.x, window.y + beam.end * window.dy - beam.y
        angle = np.arctan2(ay, ax)
        last_angle = angle + np.arctan2(ax * by - ay * bx, ax * bx + ay * by)
        width = np.sqrt(window.dx**2 + window.dy**2)
        normal_x, normal_y = window.dy / width, -window.dx / width
        offset = ax * normal_x + ay * normal_y
    across = max(beam.x - grid.west, grid.west + grid.columns * grid.size - beam.x)
    along = max(beam.y - grid.south, grid.south + grid.rows * grid.size - beam.y)
    farthest = min(np.sqrt(across**2 + along**2), reach(beam, source_z, target_z))

    angle += _NUDGE_RAD
    while angle < last_angle:
        # This ray stands for all up to `spread` (a tangent) to its left, which shrinks to the nearest corner there.
        dx, dy = np.cos(angle), np.sin(angle)
        spread = min(1.01 * (last_angle - angle), _WIDEST_STEP)
        t = entry = 0.0
        if beam.wall >= 0:
            facing = dx * normal_x + dy * normal_y
            entry = offset / facing
            t = max(offset / max(facing, facing + spread * (dx * normal_y - dy * normal_x)) - 1e-3, 0.0)
        horizon, limit, passed = beam.horizon, farthest, -1
        while t < limit:
            place, leaves = cell_along(grid, beam.x, beam.y, dx, dy, t)
            if place < 0 or scene.cells[place].top < source_z + min(horizon * (t + TOUCH_M), horizon * leaves):
                t = leaves
                continue
            # Take the cell's walls nearest first. Stacked walls tie, and go in the order of their numbers.
            cell, nearest, hit = scene.cells[place], -1, leaves
            for member in range(cell.first_near, cell.last_near):
                number = scene.members[member]
                wall = scene.walls[number]
                ax, ay = wall.x - beam.x, wall.y - beam.y
                bx, by = ax + wall.dx, ay + wall.dy
                a_left, b_left = dx * ay - dy * ax, dx * by - dy * bx
                if a_left <= 0 and b_left <= 0:
                    continue
                a_ahead, b_ahead = dx * ax + dy * ay, dx * bx + dy * by
                if max(ax * normal_x + ay * normal_y, bx * normal_x + by * normal_y) - offset < TOUCH_M:
                    continue
                if min(a_ahead, b_ahead) > 0 and wall.top < source_z + min(horizon * a_ahead, horizon * b_ahead):
                    continue
                if a_left > 0 and a_ahead < leaves and a_left < spread * a_ahead:
                    spread = a_left / a_ahead
                if b_left > 0 and b_ahead < leaves and b_left < spread * b_ahead:
                    spread = b_left / b_ahead
                if a_left <= 0 or b_left <= 0:
                    distance = a_ahead + (b_ahead - a_ahead) * a_left / (a_left - b_left)
                    is_next = distance > t or (distance == t and number > passed)
                    if is_next and entry - TOUCH_M < distance < hit:
                        nearest, hit = number, distance
            t, passed = hit, nearest
            if nearest < 0:
                continue

            wall = scene.walls[nearest]
            ax, ay = wall.x - beam.x, wall.y - beam.y
            a_left, a_ahead = dx * ay - dy * ax, dx * ax + dy * ay
            left_change, ahead_change = dx * wall.dy - dy * wall.dx, dx * wall.dx + dy * wall.dy
            tip = 1.0 if left_change > 0 else 0.0
            tip_left, tip_ahead = a_left + tip * left_change, a_ahead + tip * ahead_change
            if tip_left < spread * tip_ahead:
                spread = max(tip_left / tip_ahead, 0.0)
            here = -a_left / left_change
            there = min(max((spread * a_ahead - a_left) / (left_change - spread * ahead_change), 0.0), 1.0)
            near = max(min(hit, a_ahead + there * ahead_change), TOUCH_M)
            far = max(hit, a_ahead + there * ahead_change) * (1 + spread * spread)
            rise, lift = wall.top - source_z, wall.bottom - source_z
            lowest_top, highest_top = min(rise / near, rise / far), max(rise / near, rise / far)
            if highest_top >= horizon and wall.bottom <= ceiling:
                if slots[nearest] < 0:
                    slots[nearest] = count
                    _open(found[count], beam, index, wall, nearest)
                    count += 1
                child = found[slots[nearest]]
                child.start, child.end = min(child.start, here, there), max(child.end, here, there)
                child.horizon = min(child.horizon, max(horizon, min(lift / near, lift / far)))
                child.steepest = max(child.steepest, min(beam.steepest, highest_top))
            if wall.base == 0:
                horizon = max(horizon, lowest_top)
                if wall.top > target_z and lowest_top > beam.steepest:
                    limit = min(limit, far)
                elif horizon > 0:
                    limit = min(limit, max((ceiling - source_z) / horizon, far))
        # Corners are seen only within the grid's margin of the ray.
        angle += np.arctan(min(spread, grid.margin / limit)) + _NUDGE_RAD
    for child_index in range(first, count):
        slots[found[child_index].wall] = -1
    return count


@kernel
def _open(child: Any, parent: Any, parent_index: int, wall: Any, number: int) -> None:
    """Start a beam with an empty window, whose apex is the parent's mirrored in the wall if that faces it."""
    ahead = ((parent.x - wall.x) * wall.dy - (parent.y - wall.y) * wall.dx) / (wall.dx**2 + wall.dy**2)
    child.x, child.y = parent.x - 2 * max(ahead, 0.0) * wall.dy, parent.y + 2 * max(ahead, 0.0) * wall.dx
    child.start, child.end, child.horizon, child.steepest = 1.0, 0.0, np.inf, -np.inf
    child.wall, child.parent, child.depth, child.reflects = number, parent_index, parent.depth + 1, ahead > 0


@kernel
def sides(beam: Any, wall: Any) -> tuple[float, float, float, float]:
    """Return the inward unit normals of a beam's right and left side. The window is widened by a hair."""
    start, end = beam.start - 1e-5, beam.end + 1e-5
    ax, ay = wall.x + start * wall.dx - beam.x, wall.y + start * wall.dy - beam.y
    bx, by = wall.x + end * wall.dx - beam.x, wall.y + end * wall.dy - beam.y
    a, b = np.sqrt(ax * ax + ay * ay), np.sqrt(bx * bx + by * by)
    return -ay / a, ax / a, by / b, -bx / b
