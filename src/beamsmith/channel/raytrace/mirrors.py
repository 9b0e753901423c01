"""Which of the edges that the mast sees could send a user a ray by way of one wall.

Every user asks this of every wall in its view, so it is the tracer's busiest loop. It works in single precision on
whole clusters of edges, without branches, and only ever keeps too much.
"""

from typing import Any, NamedTuple

import numpy as np

from beamsmith.channel.raytrace.beams import Sides
from beamsmith.channel.raytrace.scene import neighbourhoods
from beamsmith.channel.raytrace.surfaces import Records, record
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import inner_kernel

HAIR_M = 0.02  # ten times the rounding of single precision at `tracer.MAX_DISTANCE_M`
LANES = 16  # two vectors of eight; 32 was no faster
# The edges of a `cluster` whose bits are set in `lanes` may be mirrored in the wall of one of a user's beams.
GLIMPSE = record("", "beam cluster lanes")
# Where each row of a cluster's lanes starts. An edge's lit part has its middle at (X, Y, Z). It reaches HALF_Z up and
# down, or HALF_LENGTH each way along (EX, EY). A and B are its faces' normals. The mast lies PAST_FIRST beyond one end
# and BEFORE_LAST short of the other, as signed squares. Its squared distance from the edge's line is NEAREST, and that
# of its image in the ground FARTHEST.
_ROWS = range(0, 16 * LANES, LANES)
X, Y, Z, HALF_Z, HALF_LENGTH, EX, EY, AX, AY, BX, BY, BZ, PAST_FIRST, BEFORE_LAST, NEAREST, FARTHEST = _ROWS


class DirectEdges(NamedTuple):
    """`numbers` is (clusters, LANES) and `lanes` is (clusters, 16 × LANES). X and Y count from the mast at `origin_m`.

    `discs` (blocks, 5 × LANES) describes LANES clusters at a time in the first five rows: each fits an upright
    cylinder, whose radius is HALF_LENGTH. Both tables are float32, and unused lanes are NaN.
    """

    origin_m: tuple[float, float]
    numbers: Ints
    lanes: Floats
    discs: Floats


def direct_edges(edges: Records, numbers: Ints, first_m: Floats, last_m: Floats, mast_m: Floats) -> DirectEdges:
    """Cluster the edges with these `numbers`, which the mast lights from `first_m` to `last_m` along them."""
    edge, centre, half = edges.take(numbers), (first_m + last_m) / 2, (last_m - first_m) / 2
    x, y, z = (edge[axis] + centre * edge[f"e{axis}"] for axis in "xyz")
    x, y = x - mast_m[0], y - mast_m[1]
    half_z, half_length = half * edge["ez"] + HAIR_M, half * (1 - edge["ez"]) + HAIR_M
    along, beside = -x * edge["ex"] - y * edge["ey"], x * edge["ey"] - y * edge["ex"]
    rows = [x, y, z, half_z, half_length, *(edge[name] for name in ("ex", "ey", "ax", "ay", "bx", "by", "bz"))]
    rows += [room * np.abs(room) for room in (half_length + along, half_length - along)]
    rows += [beside**2 + (z - mast_z) ** 2 for mast_z in (mast_m[2], -mast_m[2])]

    order, starts = neighbourhoods(np.column_stack([x, y]), LANES)
    starts = np.unique(starts)
    places = starts[:-1, None] + np.arange(LANES)
    members = order[np.minimum(places, starts[1:, None] - 1)]
    lanes = np.array(rows)[:, members]
    low, high = (lanes[:3] - lanes[[4, 4, 3]]).min(axis=2), (lanes[:3] + lanes[[4, 4, 3]]).max(axis=2)
    discs = np.full((5, len(members) + -len(members) % LANES), np.nan)
    middle = (low + high) / 2
    radius = (np.hypot(*(lanes[:2] - middle[:2, :, None])) + lanes[4]).max(axis=1)
    discs[:, : len(members)] = *middle, high[2] - middle[2], radius
    lanes[:, places >= starts[1:, None]] = np.nan
    tables = (np.hstack(list(table), dtype=np.float32) for table in (lanes, discs.reshape(5, -1, LANES)))
    return DirectEdges((float(mast_m[0]), float(mast_m[1])), numbers[members], *map(np.ascontiguousarray, tables))


@inner_kernel
def lowest_bit(lanes: int) -> int:
    """Return the first of 16 lanes whose bit is set."""
    bit = lanes & -lanes
    return 8 * (bit & 0xFF00 != 0) + 4 * (bit & 0xF0F0 != 0) + 2 * (bit & 0xCCCC != 0) + (bit & 0xAAAA != 0)


@inner_kernel
def glimpse(
    direct: DirectEdges, beam: Any, view: int, wall: Any, normals: Sides, height_m: float, found: Records, count: int
) -> int:
    """Add to found[:count] the direct edges whose bend may reach a user in its beam `view`. Return the new count.

    The bend must lie between the beam's sides, before its wall, above its horizon, and so low that a ray which bounces
    off the ground passes under the wall's top. The user's image must be outside the wedge, and meet Keller's law: its
    point lies past an end if (mast past it) × (user off the edge) + (user past it) × (mast off) ≥ 0. Signed squares
    keep that sign without a root, and the larger term stands for the rays with and without ground bounces.
    """
    single, (origin_m, _, lanes, discs), width = np.float32, direct, np.sqrt(wall.dx**2 + wall.dy**2)
    east, north = single(origin_m[0] - beam.x), single(origin_m[1] - beam.y)
    right_x, right_y, left_x, left_y = single(normals[0]), single(normals[1]), single(normals[2]), single(normals[3])
    nx, ny, user_z = single(wall.dy / width), single(-wall.dx / width), single(height_m)
    distance = single(((wall.x - beam.x) * wall.dy - (wall.y - beam.y) * wall.dx) / width)
    horizon, floor = single(max(beam.horizon, 0.0)), single(height_m if beam.horizon > 0 else 0.0)
    steepest, hair, zero = single(wall.top + height_m) / distance, single(HAIR_M), single(0)
    for block in range(len(discs)):
        rows, shown = discs[block], np.uint32(0)
        for lane in range(LANES):
            x, y, z = rows[X + lane] + east, rows[Y + lane] + north, rows[Z + lane]
            half, half_z = rows[HALF_LENGTH + lane], rows[HALF_Z + lane]
            ahead, nearest = x * nx + y * ny + half, x * right_y - y * right_x - half
            kept = (x * right_x + y * right_y >= -half) & (x * left_x + y * left_y >= -half) & (ahead >= distance)
            kept &= (z + half_z >= floor + horizon * nearest) & (z - half_z + user_z <= steepest * ahead)
            shown = np.uint32(shown | np.uint32(np.uint32(kept) << np.uint32(lane & 31)))
        clusters = int(shown)
        while clusters:
            cluster, clusters = LANES * block + lowest_bit(clusters), clusters & (clusters - 1)
            rows, shown = lanes[cluster], np.uint32(0)
            for lane in range(LANES):
                x, y, z = rows[X + lane] + east, rows[Y + lane] + north, rows[Z + lane]
                ex, ey, half, half_z = rows[EX + lane], rows[EY + lane], rows[HALF_LENGTH + lane], rows[HALF_Z + lane]
                ahead = x * nx + y * ny + half * abs(ex * nx + ey * ny) + hair
                nearest = x * right_y - y * right_x - half  # along the right side, which is no more than the distance
                kept = x * right_x + y * right_y + half * abs(ex * right_x + ey * right_y) >= -hair
                kept &= x * left_x + y * left_y + half * abs(ex * left_x + ey * left_y) >= -hair
                kept &= (ahead >= distance) & (z + half_z >= floor + horizon * nearest)
                kept &= z - half_z + user_z <= steepest * ahead
                under_b = (
                    x * rows[BX + lane] + y * rows[BY + lane] + z * rows[BZ + lane] - user_z * abs(rows[BZ + lane])
                )
                kept &= (x * rows[AX + lane] + y * rows[AY + lane] < hair) | (under_b < hair)

                along, beside = -x * ex - y * ey, x * ey - y * ex
                near, far = beside * beside + (z - user_z) * (z - user_z), beside * beside + (z + user_z) * (z + user_z)
                mast_near, mast_far = rows[NEAREST + lane], rows[FARTHEST + lane]
                mast, user = rows[PAST_FIRST + lane], (half + along) * abs(half + along)
                kept &= mast * (far if mast > zero else near) + user * (mast_far if user > zero else mast_near) >= zero
                mast, user = rows[BEFORE_LAST + lane], (half - along) * abs(half - along)
                kept &= mast * (far if mast > zero else near) + user * (mast_far if user > zero else mast_near) >= zero
                shown = np.uint32(shown | np.uint32(np.uint32(kept) << np.uint32(lane & 31)))
            entry = found[min(count, len(found) - 1)]
            entry.beam, entry.cluster, entry.lanes = view, cluster, shown
            count += shown != 0
    return count
