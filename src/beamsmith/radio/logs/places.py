"""The places that two logs of one route have in common."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.columns import first_appearance
from beamsmith.io.projection import to_degrees, to_metres
from beamsmith.radio.reports import Reports

MATCHES = ("position", "user", "order")
_SMALLEST_PLACE_M = 2.0
_SWEEPS_PER_PLACE = 16


@dataclass(frozen=True, eq=False)
class Places:
    """The best beam's level (2, places) in each log, NaN where a log has no sweep there.

    `top_two_dbm` is likewise the mean level of the two best beams.
    `where` (places, 1 or 2) is each place's position, or failing that its turn along the route.
    """

    level_dbm: Floats
    top_two_dbm: Floats
    where: Floats
    matched_by: str
    size_m: float | None = None


def common_places(first: Reports, second: Reports, match: str | None = None, size_m: float | None = None) -> Places:
    """Pair two logs' sweeps. A sweep that heard no beam counts at the lowest level in either log."""
    if match not in (None, *MATCHES):
        raise InputError(f"`match=` must be one of {', '.join(MATCHES)}, not {match!r}")
    if any(np.isnan(log.rsrp_dbm).all() for log in (first, second)):
        raise InputError("one of the logs holds no measured level")
    levels = [np.nan_to_num(_best_and_top_two(log), nan=lowest_level_dbm(first, second)) for log in (first, second)]
    ground = _ground(first, second)
    ids = None
    if first.names is not None and second.names is not None:
        numbers = first_appearance(np.concatenate([first.names, second.names]))[0]
        ids = [numbers[: first.users], numbers[first.users :]]
    match = match or ("position" if size_m is not None else _natural_match(ids, ground))

    if match == "position":
        if ground is None:
            raise InputError("`match='position'` needs `x_m` and `y_m`, or `latitude` and `longitude`, in both logs")
        return _by_position(levels, ground, size_m)
    if match == "order":
        count = min(first.users, second.users)
        ids = [np.arange(log.users) * count // log.users for log in (first, second)]
    if ids is None:
        raise InputError("`match='user'` needs one user id for each place, in both logs")
    where: Floats = np.arange(max(map(np.max, ids)) + 1, dtype=float)[:, None]
    if ground is not None:
        where = np.stack([_means(np.concatenate(ids), axis, len(where)) for axis in np.concatenate(ground).T], axis=1)
    found = [[_means(own, row, len(where)) for row in rows] for own, rows in zip(ids, levels, strict=True)]
    best, top_two = np.swapaxes(found, 0, 1)
    return Places(best, top_two, where, match)


def _best_and_top_two(log: Reports) -> Floats:
    """Return each sweep's best level and the mean of its two best, (2, sweeps)."""
    strongest = -np.partition(-log.rsrp_dbm, min(1, log.beams - 1), axis=1)[:, :2]
    best = np.fmax.reduce(strongest, axis=1)
    return np.stack([best, (best + np.fmin.reduce(strongest, axis=1)) / 2])


def lowest_level_dbm(first: Reports, second: Reports) -> float:
    """Return the stand-in for no signal. The true level was lower, so the loss there is understated."""
    return float(min(np.nanmin(first.rsrp_dbm), np.nanmin(second.rsrp_dbm)))


def route_blocks(where: Floats, count: int) -> Ints:
    """Cut places into `count` compact blocks of equal size, by halving along the longer side."""
    count = min(count, len(where))
    blocks = np.zeros(len(where), np.int64)
    if count > 1:
        order = np.argsort(where[:, np.ptp(where, axis=0).argmax()], kind="stable")
        lower, upper = np.split(order, [len(where) * (count // 2) // count])
        blocks[lower] = route_blocks(where[lower], count // 2)
        blocks[upper] = route_blocks(where[upper], count - count // 2) + count // 2
    return blocks


def _means(groups: Ints, values: Floats, count: int) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.bincount(groups, values, count) / np.bincount(groups, minlength=count))


def _ground(first: Reports, second: Reports) -> list[Floats] | None:
    """Return both logs' positions on the ground, in one frame."""
    if first.positions_m is None or second.positions_m is None:
        return None
    if first.origin_deg is None and second.origin_deg is None:
        return [first.positions_m[:, :2], second.positions_m[:, :2]]
    if first.origin_deg is None or second.origin_deg is None:
        raise InputError("one log has positions in metres and the other in degrees; give both the same kind")
    degrees = to_degrees(second.positions_m[:, :2], second.origin_deg)
    return [first.positions_m[:, :2], to_metres(degrees, first.origin_deg)]


def _natural_match(ids: list[Ints] | None, ground: list[Floats] | None) -> str:
    if ids is not None:
        shared, *rows = np.intersect1d(ids[0], ids[1], return_indices=True)
        are_shared = len(shared) >= max(len(np.unique(numbers)) for numbers in ids) / 2
        # Two drives both count their sweeps from 1, so where there are positions they must agree.
        apart_m = np.zeros(1) if ground is None else np.hypot(*(ground[0][rows[0]] - ground[1][rows[1]]).T)
        if ground is None and _only_counted(ids):
            raise InputError(
                f"the logs have {len(ids[0]):,} and {len(ids[1]):,} sweeps, whose ids may only count them; give "
                "`match='order'` if both drives went all the way at a like pace, or `match='user'` if an id is a place"
            )
        if are_shared and np.quantile(apart_m, 0.9) < 1:
            return "user"
    if ground is not None:
        return "position"
    raise InputError(
        "the logs share neither positions nor most of their user ids, so their places cannot be paired; "
        "give `match='order'` if both drives went the same way at a like pace, or `match='user'`"
    )


def _only_counted(ids: list[Ints]) -> bool:
    """A slower drive over the same route has the other's ids, at other places, and then some more."""
    short, long = sorted(ids, key=len)
    return len(short) < 0.95 * len(long) and np.array_equal(short, long[: len(short)]) and long[-1] not in short


def _by_position(levels: list[Floats], ground: list[Floats], size_m: float | None) -> Places:
    """Make a place of each square that either log visits, so that a wait at the lights counts once."""
    from scipy.spatial import KDTree

    if size_m is None:
        spots = [np.unique(points, axis=0) for points in ground]
        gaps = [np.median(KDTree(points).query(points, k=[2])[0]) for points in spots if len(points) > 1]
        size_m = float(max([_SMALLEST_PLACE_M, *gaps]))
    else:
        check_range("`place_size_m=`", size_m, 0.01, 10_000)
    points = np.concatenate(ground)
    squares, square_of = np.unique(points // size_m, axis=0, return_inverse=True)
    centres = np.stack([_means(square_of.ravel(), axis, len(squares)) for axis in points.T], axis=1)
    found = []
    for rows, visited in zip(levels, ground, strict=True):
        nearest = KDTree(visited).query(centres, k=_SWEEPS_PER_PLACE, distance_upper_bound=0.75 * size_m)[1]
        near = nearest < len(visited)
        found.append([_means(np.nonzero(near)[0], row[nearest[near]], len(centres)) for row in rows])
    best, top_two = np.swapaxes(found, 0, 1)
    return Places(best, top_two, centres, "position", size_m)
