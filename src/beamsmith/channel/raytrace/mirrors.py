"""Which of the edges that the mast sees could send a user a ray by way of one wall.

Every user asks this of every wall in its view, so it is the tracer's busiest loop. It works in single precision on
whole clusters of edges, without branches, and only ever keeps too much.
"""

from typing import Any, NamedTuple

import numpy as np

from beamsmith.channel.raytrace.beams import Sides
from beamsmith.channel.raytrace.inner import inner_kernel
from beamsmith.channel.raytrace.scene import neighbourhoods
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats, Ints

HAIR_M = 0.02  # ten times the rounding of single precision at `tracer.MAX_DISTANCE_M`
LANES = 32
# A disc on the ground that holds its edges, which lie between the heights `bottom` and `top`.
CLUSTER = record("x y radius bottom top")
# The rows of `DirectEdges.lanes`. An edge's lit part has its middle at (X, Y, Z), with X and Y counted from its
# cluster. It reaches HALF_Z up and down, or HALF_LENGTH each way along (EX, EY). A and B are its faces' normals. The
# mast lies PAST_FIRST beyond one end and BEFORE_LAST short of the other, as signed squares. Its squared distance from
# the edge's line is NEAREST, and that of its image in the ground FARTHEST.
X, Y, Z, HALF_Z, HALF_LENGTH, EX, EY, AX, AY, BX, BY, BZ, PAST_FIRST, BEFORE_LAST, NEAREST, FARTHEST = range(16)


class DirectEdges(NamedTuple):
    """`numbers` is (clusters, LANES), and `lanes` is (clusters, 16, LANES), float32. Unused lanes are NaN."""

    clusters: Records
    numbers: Ints
    lanes: Floats


class Mirror(NamedTuple):
    """A user's image (x, y, z), `distance` behind a wall of unit normal (nx, ny), and what the wall shows it.

    Rays stay between the `sides` and above the slope `horizon`. One that bounces off the ground, and so is the last to
    pass over the wall, rises at most `steepest` for each metre along the normal.
    """

    x: float
    y: float
    z: float
    nx: float
    ny: float
    distance: float
    sides: Sides
    horizon: float
    steepest: float


def direct_edges(edges: Records, numbers: Ints, first_m: Floats, last_m: Floats, mast_m: Floats) -> DirectEdges:
    """Cluster the edges with these `numbers`, which the mast lights from `first_m` to `last_m` along them."""
    edge, centre, half = edges[numbers], (first_m + last_m) / 2, (last_m - first_m) / 2
    x, y, z = (edge[axis] + centre * edge[f"e{axis}"] for axis in "xyz")
    half_z, half_length = half * edge["ez"] + HAIR_M, half * (1 - edge["ez"]) + HAIR_M
    along = (mast_m[0] - x) * edge["ex"] + (mast_m[1] - y) * edge["ey"]
    beside = (mast_m[0] - x) * edge["ey"] - (mast_m[1] - y) * edge["ex"]
    rows = [x, y, z, half_z, half_length, *(edge[name] for name in ("ex", "ey", "ax", "ay", "bx", "by", "bz"))]
    rows += [room * np.abs(room) for room in (half_length + along, half_length - along)]
    rows += [beside**2 + (z - mast_z) ** 2 for mast_z in (mast_m[2], -mast_m[2])]

    order, starts = neighbourhoods(np.column_stack([x, y]), LANES)
    starts = np.unique(starts)
    places = starts[:-1, None] + np.arange(LANES)
    members = order[np.minimum(places, starts[1:, None] - 1)]
    lanes = np.array(rows)[:, members]
    clusters = np.zeros(len(members), CLUSTER)
    for name, row in ("x", X), ("y", Y):
        clusters[name] = (lanes[row].min(axis=1) + lanes[row].max(axis=1)) / 2
        lanes[row] -= clusters[name][:, None]
    clusters["radius"] = (np.hypot(lanes[X], lanes[Y]) + lanes[HALF_LENGTH]).max(axis=1)
    clusters["bottom"], clusters["top"] = (lanes[Z] - lanes[HALF_Z]).min(axis=1), (lanes[Z] + lanes[HALF_Z]).max(axis=1)
    lanes[:, places >= starts[1:, None]] = np.nan
    return DirectEdges(clusters, numbers[members], np.ascontiguousarray(lanes.swapaxes(0, 1), np.float32))


@inner_kernel
def may_show(mirror: Mirror, cluster: Any) -> bool:
    """Return whether any of a cluster may be in the mirror."""
    x, y, (right_x, right_y, left_x, left_y) = cluster.x - mirror.x, cluster.y - mirror.y, mirror.sides
    inside = min(x * right_x + y * right_y, x * left_x + y * left_y) >= -cluster.radius
    ahead = x * mirror.nx + y * mirror.ny + cluster.radius
    nearest = max(x * right_y - y * right_x - cluster.radius, 0.0)
    above = (mirror.horizon <= 0) | (cluster.top >= mirror.z + mirror.horizon * nearest)
    return bool(inside & (ahead >= mirror.distance) & above & (cluster.bottom + mirror.z <= mirror.steepest * ahead))


@inner_kernel
def shown_lanes(mirror: Mirror, cluster: Any, lanes: Floats, index: int) -> int:
    """Return one bit for each edge of cluster `index`, which is set if a ray may bend there and come by the mirror.

    Keller's point lies past an end if (mast past it) × (user off the edge) + (user past it) × (mast off) ≥ 0. Signed
    squares keep that sign without a root, and the larger term stands for the rays with and without ground bounces.
    """
    single, (right_x, right_y, left_x, left_y) = np.float32, mirror.sides
    right_x, right_y, left_x, left_y = single(right_x), single(right_y), single(left_x), single(left_y)
    east, north, user_z = single(cluster.x - mirror.x), single(cluster.y - mirror.y), single(mirror.z)
    nx, ny, distance, steepest = single(mirror.nx), single(mirror.ny), single(mirror.distance), single(mirror.steepest)
    horizon, floor = single(max(mirror.horizon, 0.0)), single(mirror.z if mirror.horizon > 0 else 0.0)
    hair, zero, shown = single(HAIR_M), single(0), np.uint32(0)
    for lane in range(lanes.shape[2]):
        x, y, z = lanes[index, X, lane] + east, lanes[index, Y, lane] + north, lanes[index, Z, lane]
        ex, ey, half = lanes[index, EX, lane], lanes[index, EY, lane], lanes[index, HALF_LENGTH, lane]
        ahead = x * nx + y * ny + half * abs(ex * nx + ey * ny) + hair
        nearest = x * right_y - y * right_x - half  # along the right side, which is no more than the distance
        kept = x * right_x + y * right_y + half * abs(ex * right_x + ey * right_y) >= -hair
        kept &= x * left_x + y * left_y + half * abs(ex * left_x + ey * left_y) >= -hair
        kept &= (ahead >= distance) & (z + lanes[index, HALF_Z, lane] >= floor + horizon * nearest)
        kept &= z - lanes[index, HALF_Z, lane] + user_z <= steepest * ahead
        under_b = x * lanes[index, BX, lane] + y * lanes[index, BY, lane] + z * lanes[index, BZ, lane]
        outside_a = x * lanes[index, AX, lane] + y * lanes[index, AY, lane] < hair
        kept &= outside_a | (under_b < hair + user_z * abs(lanes[index, BZ, lane]))

        along, beside = -x * ex - y * ey, x * ey - y * ex
        near, far = beside * beside + (z - user_z) * (z - user_z), beside * beside + (z + user_z) * (z + user_z)
        mast_near, mast_far = lanes[index, NEAREST, lane], lanes[index, FARTHEST, lane]
        mast, user = lanes[index, PAST_FIRST, lane], (half + along) * abs(half + along)
        kept &= mast * (far if mast > zero else near) + user * (mast_far if user > zero else mast_near) >= zero
        mast, user = lanes[index, BEFORE_LAST, lane], (half - along) * abs(half - along)
        kept &= mast * (far if mast > zero else near) + user * (mast_far if user > zero else mast_near) >= zero
        shown = np.uint32(shown | np.uint32(np.uint32(kept) << np.uint32(lane & 31)))
    return int(shown)
