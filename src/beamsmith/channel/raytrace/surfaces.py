"""The outer surface of a city's buildings: walls, flat faces and the edges between them.

Mapped buildings touch and overlap. A wall that two of them share would reflect twice, and a corner buried in a
neighbour would diffract, so the solids are merged first: their outlines cut the ground into plots, each plot holds
a stack of solid spans, and a wall stands wherever a plot is solid and its neighbour is not.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from beamsmith.channel.maps.city import Building
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import check_range

Records: TypeAlias = NDArray[Any]
_Spans: TypeAlias = tuple[tuple[float, float], ...]

MAX_CORNERS = 1_000_000
_SNAP_M = 1e-3
# Straighter corners than this are treated as flat.
_SMALLEST_TURN_RAD = np.radians(1.0)


def record(floats: str, integers: str = "") -> np.dtype[np.void]:
    """Return a record type that kernels can read by field name."""
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()], align=True)


# A wall runs from (x, y) to (x + dx, y + dy), with the solid on its left. That solid spans `base` to `roof`,
# of which `bottom` to `top` is bare. The wall's edges are wall_edges[first_edge:last_edge].
WALL = record("x y dx dy bottom top base roof", "first_edge last_edge")
# A triangle of a roof or an underside, anticlockwise.
FACE = record("z ax ay bx by cx cy", "is_roof")
# An edge runs from (x, y, z) along the unit vector e. Its two faces have the outward normals a and b,
# and turning about e from the first to the second sweeps `wedge` × π of air.
EDGE = record("x y z ex ey ez length ax ay az bx by bz wedge")


class Surfaces(NamedTuple):
    walls: Records
    faces: Records
    edges: Records
    wall_edges: Ints


def records_of(table: Floats, kind: np.dtype[np.void]) -> Records:
    """Return records whose leading fields are the table's columns."""
    records = np.zeros(len(table), kind)
    for name, column in zip(kind.names or (), table.T, strict=False):
        records[name] = column
    return records


def outer_surfaces(buildings: Sequence[Building]) -> Surfaces:
    """Return the surface of the union of the buildings. Corners are rounded to a millimetre."""
    outlines = np.array([building.outline for building in buildings], dtype=object)
    check_range("the number of building corners", int(shapely.get_num_coordinates(outlines).sum()), 0, MAX_CORNERS)
    lines = shapely.get_parts(shapely.union_all(shapely.boundary(outlines), grid_size=_SNAP_M))
    plots = shapely.orient_polygons(shapely.get_parts(shapely.polygonize(lines)))
    covering: list[list[Building]] = [[] for _ in plots]
    for plot, building in shapely.STRtree(outlines).query(shapely.point_on_surface(plots), "within").T.tolist():
        covering[plot].append(buildings[building])
    stacks = [_merged(cover) for cover in covering if cover]
    plots = plots[[bool(cover) for cover in covering]]

    ends, walls = _walls(plots, stacks)
    edges, edge_walls = _edges(ends, walls)
    owners = edge_walls.ravel()
    owned = np.flatnonzero(owners >= 0)
    owned = owned[np.argsort(owners[owned], kind="stable")]
    walls["first_edge"] = np.searchsorted(owners[owned], np.arange(len(walls)), "left")
    walls["last_edge"] = np.searchsorted(owners[owned], np.arange(len(walls)), "right")
    return Surfaces(walls, _faces(plots, stacks), edges, (owned // 2).astype(np.int32))


def _merged(buildings: list[Building]) -> _Spans:
    spans: list[tuple[float, float]] = []
    for base, roof in sorted((building.base_m, building.height_m) for building in buildings):
        if spans and base <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], roof)
        else:
            spans.append((base, roof))
    return tuple(spans)


def _walls(plots: shapely.Geometry, stacks: list[_Spans]) -> tuple[Floats, Records]:
    """Return the walls' exact ends (walls, 4), and the walls."""
    rings, plot_of_ring = shapely.get_rings(plots, return_index=True)
    points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring_of_point[1:] == ring_of_point[:-1])
    sides = map(tuple, np.hstack([points[starts], points[starts + 1]]).tolist())
    stack_left_of = dict(zip(sides, (stacks[plot] for plot in plot_of_ring[ring_of_point[starts]]), strict=True))
    rows = []
    for side, stack in stack_left_of.items():
        neighbour = stack_left_of.get(side[2:] + side[:2], ())
        for base, roof in stack:
            bottom = base
            for covered_from, covered_to in (*neighbour, (roof, roof)):
                if bottom < min(covered_from, roof):
                    rows.append((*side, bottom, min(covered_from, roof), base, roof))
                bottom = max(bottom, covered_to)
    table = np.array(rows, dtype=float).reshape(-1, 8)
    ends = table[:, :4].copy()
    table[:, 2:4] -= table[:, :2]
    return ends, records_of(table, WALL)


def _faces(plots: shapely.Geometry, stacks: list[_Spans]) -> Records:
    triangles, plot_of = shapely.get_parts(shapely.constrained_delaunay_triangles(plots), return_index=True)
    corners = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 8)[:, :6]
    levels = [
        (z, z == span[1], index) for index, plot in enumerate(plot_of) for span in stacks[plot] for z in span if z
    ]
    heights, is_roof, triangle = np.array(levels).reshape(-1, 3).T
    return records_of(np.column_stack([heights, corners[triangle.astype(int)], is_roof]), FACE)


def _edges(ends: Floats, walls: Records) -> tuple[Records, Ints]:
    """Return the convex edges, and the one or two walls (edges, 2) that each lies on; −1 stands for none."""
    count = len(walls)
    length = np.hypot(walls["dx"], walls["dy"])
    along = np.column_stack([walls["dx"], walls["dy"], np.zeros(count)]) / length[:, None]
    up = np.tile([0.0, 0.0, 1.0], (count, 1))
    outward = np.cross(along, up)
    right_angle = np.full(count, 1.5)
    alone = np.column_stack([np.arange(count), np.full(count, -1)])
    eaves = np.column_stack([ends[:, 2:], walls["top"], -along, length, outward, up, right_angle, alone])
    soffits = np.column_stack([ends[:, :2], walls["bottom"], along, length, outward, -up, right_angle, alone])

    leaving = defaultdict(list)
    for wall, (x, y, _, _) in enumerate(ends.tolist()):
        leaving[x, y].append(wall)
    pairs = [(wall, other) for wall, (_, _, x, y) in enumerate(ends.tolist()) for other in leaving[x, y]]
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    bottom = np.maximum(walls["bottom"][first], walls["bottom"][second])
    height = np.minimum(walls["top"][first], walls["top"][second]) - bottom
    turn = np.arctan2(np.cross(along[first], along[second])[:, 2], np.vecdot(along[first], along[second]))
    corners = np.column_stack(
        [ends[first, 2:], bottom, up[first], height, outward[first], outward[second], 1 + turn / np.pi, first, second]
    )
    table = np.vstack(
        [
            corners[(height > 0) & (turn > _SMALLEST_TURN_RAD) & (turn < np.pi - _SMALLEST_TURN_RAD)],
            eaves[walls["top"] == walls["roof"]],
            soffits[(walls["bottom"] == walls["base"]) & (walls["base"] > 0)],
        ]
    )
    return records_of(table, EDGE), table[:, -2:].astype(int)
