"""The surfaces in a square grid on the ground, and the test of whether a straight leg is clear."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beamsmith.channel.maps.city import Building
from beamsmith.channel.raytrace.surfaces import Records, outer_surfaces, record
from beamsmith.core.arrays import Bools, Floats, Ints, starts_of
from beamsmith.core.compiled import inner_kernel

# A leg that starts or ends on a surface ignores this much of itself, so that the surface does not block it.
TOUCH_M = 1e-6
# These set only the speed, never the paths. A cell is from about a street's width to a block's.
_CELL_SIZES_M = (12.0, 40.0)
_CELLS_PER_WALL = 1.0
_MARGIN_IN_CELLS = 0.4
_WALLS_PER_BOX = 12

# Three runs of `Scene.members`: the walls that cross the cell, the walls within `Grid.margin` of it, and the faces
# over it. Nothing in them is higher than `top`, and no face is below `lowest_face`.
CELL = record("top lowest_face", "first_wall last_wall first_near last_near first_face last_face")
# A tree of boxes around the walls. Box 1 holds them all. Box b is halved into boxes 2b and 2b + 1, roughly where x,
# or y if it `cuts_y`, equals `cut`. The leaves are the second half of the tree, and each holds a run of `members`.
BOX = record("west south east north top cut", "cuts_y first last")


class Grid(NamedTuple):
    """Cell row × columns + column has its south-west corner at (west, south) + (column, row) × size."""

    west: float
    south: float
    size: float
    margin: float
    columns: int
    rows: int


class Scene(NamedTuple):
    """A city as the kernels read it. The records are described in `surfaces`."""

    walls: Records
    faces: Records
    edges: Records
    wall_edges: Ints
    cells: Records
    boxes: Records
    members: Ints
    grid: Grid


def build_scene(buildings: Sequence[Building]) -> Scene:
    """Merge the buildings and index their surfaces. No buildings give bare ground."""
    walls, faces, edges, wall_edges = outer_surfaces(buildings)
    starts = np.column_stack([walls["x"], walls["y"]])
    segments = np.stack([starts, starts + np.column_stack([walls["dx"], walls["dy"]])], axis=1)
    triangles = np.column_stack([faces[name] for name in ("ax", "ay", "bx", "by", "cx", "cy")]).reshape(-1, 3, 2)
    low, high = (starts.min(axis=0), starts.max(axis=0)) if len(walls) else (np.zeros(2), np.zeros(2))
    size = float(np.sqrt(np.prod(high - low) / (_CELLS_PER_WALL * len(walls) + 1)).clip(*_CELL_SIZES_M))
    columns, rows = ((high - low) // size + 3).astype(int).tolist()
    grid = Grid(float(low[0] - size), float(low[1] - size), size, _MARGIN_IN_CELLS * size, columns, rows)

    cells = np.zeros(columns * rows, CELL)
    members: list[Ints] = []
    for run, shapes, tops, margin in (
        ("wall", segments, walls["top"], 1e-3),
        ("near", segments, walls["top"], grid.margin),
        ("face", triangles, faces["z"], 1e-3),
    ):
        cell, shape = _overlaps(grid, shapes, margin)
        bounds = starts_of(np.bincount(cell, minlength=len(cells))) + sum(map(len, members))
        cells[f"first_{run}"], cells[f"last_{run}"] = bounds[:-1], bounds[1:]
        members.append(shape[np.argsort(cell, kind="stable")])
        np.maximum.at(cells["top"], cell, tops[shape])
    cells["lowest_face"] = np.inf
    np.minimum.at(cells["lowest_face"], cell, faces["z"][shape])
    boxes, boxed = _boxes(segments, walls["top"], sum(map(len, members)))
    return Scene(walls, faces, edges, wall_edges, cells, boxes, np.concatenate([*members, boxed], dtype=np.int32), grid)


def _overlaps(grid: Grid, shapes: Floats, margin_m: float) -> tuple[Ints, Ints]:
    """Return the pairs of cell and convex anticlockwise shape (shapes, corners, 2) that come within the margin."""
    corners = (shapes - (grid.west, grid.south)) / grid.size
    margin = margin_m / grid.size
    low = (corners.min(axis=1) - margin).astype(int)
    span = (corners.max(axis=1) + margin).astype(int) - low + 1
    counts = span.prod(axis=1)
    shape = np.repeat(np.arange(len(shapes)), counts)
    row, column = np.divmod(np.arange(len(shape)) - starts_of(counts)[shape], span[shape, 0])
    place = low[shape] + np.column_stack([column, row])
    kept: Bools = np.ones(len(shape), bool)
    for start, end in zip(corners.swapaxes(0, 1), np.roll(corners, -1, axis=1).swapaxes(0, 1), strict=True):
        (dx, dy), (x, y) = (end - start)[shape].T, (place + 0.5 - start[shape]).T
        kept &= dy * x - dx * y <= (0.5 + margin) * (np.abs(dx) + np.abs(dy))
    return (place[:, 1] * grid.columns + place[:, 0])[kept], shape[kept]


def _boxes(segments: Floats, tops_m: Floats, first_member: int) -> tuple[Records, Ints]:
    """Return the tree of boxes around walls (walls, 2 ends, 2), and the walls in the order of its leaves."""
    order, starts = neighbourhoods(segments.mean(axis=1), _WALLS_PER_BOX)
    leaves = len(starts) - 1
    boxes = np.zeros(2 * leaves, BOX)
    boxes["first"][leaves:], boxes["last"][leaves:] = starts[:-1] + first_member, starts[1:] + first_member
    if not len(order):
        return boxes, order
    # Each row is −west, −south, east, north and top, so that a parent's is the larger of its children's.
    limits = np.column_stack([-segments.min(axis=1), segments.max(axis=1), tops_m])
    levels = [np.maximum.reduceat(limits[order], starts[:-1])]
    while len(levels[0]) > 1:
        levels.insert(0, np.maximum(levels[0][::2], levels[0][1::2]))
    limits = np.vstack([levels[0], *levels]) * (-1, -1, 1, 1, 1)
    for name, column in zip(("west", "south", "east", "north", "top"), limits.T, strict=True):
        boxes[name] = column
    halves = (limits[:, :2] + limits[:, 2:4]).reshape(leaves, 2, 2) / 2
    cuts_y = (halves[:, 1] - halves[:, 0]).argmax(axis=1)
    boxes["cuts_y"][:leaves], boxes["cut"][:leaves] = cuts_y, halves.mean(axis=1)[np.arange(leaves), cuts_y]
    return boxes, order


def neighbourhoods(ground_m: Floats, size: int) -> tuple[Ints, Ints]:
    """Halve points (points, 2) across their longer side, and every half again, until no group has more than `size`.

    Group g is order[starts[g]:starts[g + 1]], in rising order. Return `order` and `starts`.
    """
    order, starts = np.arange(len(ground_m)), np.array([0, len(ground_m)])
    group = np.zeros(len(order), np.int64)
    while len(order) > size * (len(starts) - 1):
        points = ground_m[order]
        longer = (np.maximum.reduceat(points, starts[:-1]) - np.minimum.reduceat(points, starts[:-1])).argmax(axis=1)
        order = order[np.lexsort((points[np.arange(len(order)), longer[group]], group))]
        starts = np.arange(2 * len(starts) - 1) * len(order) // (2 * len(starts) - 2)
        group = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return order[np.lexsort((order, group))], starts


@inner_kernel
def cell_along(grid: Grid, x: float, y: float, dx: float, dy: float, t: float) -> tuple[int, float]:
    """Return the cell that the line (x, y) + t (dx, dy) is in just after t, and the t at which it leaves.

    Outside the grid the cell is −1, until the line next crosses the line of a border. (dx, dy) is at most 1 long.
    """
    column = np.floor((x + (t + TOUCH_M) * dx - grid.west) / grid.size)
    row = np.floor((y + (t + TOUCH_M) * dy - grid.south) / grid.size)
    to_side = (grid.west + (column + (dx > 0)) * grid.size - x) / dx if dx != 0 else np.inf
    to_end = (grid.south + (row + (dy > 0)) * grid.size - y) / dy if dy != 0 else np.inf
    leaves = max(min(to_side, to_end), t + TOUCH_M)
    if 0 <= column < grid.columns and 0 <= row < grid.rows:
        return int(row * grid.columns + column), leaves
    gone_across = (column < 0 and dx <= 0) or (column >= grid.columns and dx >= 0)
    gone_along = (row < 0 and dy <= 0) or (row >= grid.rows and dy >= 0)
    return -1, np.inf if gone_across or gone_along else leaves


@inner_kernel
def is_clear(scene: Scene, start: Any, end: Any) -> bool:
    """Return whether nothing stands between two records with fields x, y and z."""
    dx, dy, dz = end.x - start.x, end.y - start.y, end.z - start.z
    length = np.sqrt(dx * dx + dy * dy + dz * dz)
    if length < TOUCH_M:  # a ray into the very corner of two surfaces has no direction between them
        return False
    dx, dy, dz = dx / length, dy / length, dz / length
    length -= TOUCH_M
    grid, t = scene.grid, 0.0
    # Walk the cells under the leg (Amanatides and Woo, 1987). Those off the grid are empty.
    column, row = int(np.floor((start.x - grid.west) / grid.size)), int(np.floor((start.y - grid.south) / grid.size))
    to_side = (grid.west + (column + (dx > 0)) * grid.size - start.x) / dx if dx != 0 else np.inf
    to_end = (grid.south + (row + (dy > 0)) * grid.size - start.y) / dy if dy != 0 else np.inf
    per_column, per_row, east, north = grid.size / abs(dx), grid.size / abs(dy), 2 * (dx > 0) - 1, 2 * (dy > 0) - 1
    while t < length:
        index, inside = row * grid.columns + column, (0 <= column < grid.columns) & (0 <= row < grid.rows)
        low, sideways = start.z + dz * t, to_side < to_end
        t = to_side if sideways else to_end
        column, to_side = column + (east if sideways else 0), to_side + (per_column if sideways else 0.0)
        row, to_end = row + (0 if sideways else north), to_end + (0.0 if sideways else per_row)
        high = start.z + dz * min(t, length)
        low, high = min(low, high) - TOUCH_M, max(low, high) + TOUCH_M
        if not inside or scene.cells[index].top < low:
            continue
        cell = scene.cells[index]
        for member in range(cell.first_wall, cell.last_wall):
            wall = scene.walls[scene.members[member]]
            x, y = wall.x - start.x, wall.y - start.y
            start_side, sweep = dx * y - dy * x, dx * wall.dy - dy * wall.dx
            # The slack keeps a leg from slipping through the joint of two walls.
            if start_side * (start_side + sweep) <= 1e-12 * sweep * sweep:
                hit = (x * wall.dy - y * wall.dx) / sweep
                if TOUCH_M < hit < length and wall.bottom <= start.z + dz * hit <= wall.top:
                    return False
        for member in range(cell.first_face, cell.last_face if high >= cell.lowest_face else 0):
            face = scene.faces[scene.members[member]]
            if low <= face.z <= high:
                hit = (face.z - start.z) / dz
                x, y = start.x + hit * dx, start.y + hit * dy
                if TOUCH_M < hit < length and _covers(face, x, y):
                    return False
    return True


@inner_kernel
def is_on_face(scene: Scene, point: Any) -> bool:
    """Return whether a record with fields x, y and z lies on a roof or an underside."""
    index = cell_along(scene.grid, point.x, point.y, 1.0, 0.0, 0.0)[0]
    if index >= 0:
        for member in range(scene.cells[index].first_face, scene.cells[index].last_face):
            face = scene.faces[scene.members[member]]
            if face.z == point.z and _covers(face, point.x, point.y):
                return True
    return False


@inner_kernel
def _covers(face: Any, x: float, y: float) -> bool:
    """Return whether the triangle lies over or under a point on the ground."""
    ax, ay, bx, by, cx, cy = face.ax - x, face.ay - y, face.bx - x, face.by - y, face.cx - x, face.cy - y
    return bool(min(ax * by - ay * bx, bx * cy - by * cx, cx * ay - cy * ax) >= -1e-9)
