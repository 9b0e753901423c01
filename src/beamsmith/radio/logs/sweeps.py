"""Which rows of a log make one sweep at one place.

A user id that reports a beam twice is either one place measured again, or one phone on a journey. The first is
averaged. Averaging the second would describe a place that does not exist, so it is split or refused.
"""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.io.columns import Table, first_appearance
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs.layouts import Measurements
from beamsmith.radio.logs.names import DATE, SWEEP, TIME, USER, chosen_column
from beamsmith.radio.logs.stamps import Stamps

_log = logging.getLogger("beamsmith")
_ONE_PLACE_M = 10.0  # GPS jitter, or a car's travel during one sweep
_ONE_BURST_M = 50.0  # a new GPS fix may arrive in mid-burst, a second's drive from the last
_ONE_PLACE_SPREAD_DB = 3.0  # rms; eight samples of pure noise spread by 1.6 dB
_ONE_PLACE_REPEATS = 10
_BURST_S = 0.005  # an SS burst lies within half a frame (TS 38.213 §4.1)
_PAUSE_RATIO = 2.0  # the shortest pause between bursts, over the longest within one
_STRAY_REPEATS = 0.02  # of the levels; so few repeats at one time are a logger's doubles
_SCAN_SHARE = 0.8  # of steps from row to row in which the beam rises, where sweeps are listed in order


def sweep_of_rows(
    table: Table, found: Measurements, stamps: Stamps, options: LogOptions
) -> tuple[Ints, NDArray[Any] | None]:
    """Number each row's sweep in order of first appearance. Also return the sweeps' names, if they are user ids."""
    positions_m, passes = stamps.positions_m, stamps.passes
    user, sweep = chosen_column(table, options.user_column, USER), table.find(*SWEEP)
    if user is None and sweep is None:
        sweep = next(iter(table.matching("id")), None)
    if sweep is not None and _counts_rows(table, sweep, user, found):
        sweep = None
    columns = [column for column in (user, sweep) if column is not None]
    for column in columns:
        table.refuse(table.is_empty(column), column, "does not say whose report this is")
    if not columns:
        everyone = np.zeros(len(table), np.int32) if passes is None else passes
        sweeps = _split(table, found, everyone, stamps, by_order=options.repeats == "split")
        # A column that was not understood may be the one that parts the sweeps.
        unread = any(name and at not in table.account.read for at, name in enumerate(table.names))
        if sweeps is None or (unread and not sweeps.any() and stamps.time_s is None and not options.repeats):
            raise table.lacks(
                "column `user` to say which rows make one sweep", "`user_column=`, or give `repeats='split'`"
            )
        return sweeps, None

    ids, names = table.labels(columns[0])
    users = ids if len(columns) == 1 else _combine(ids, table.labels(columns[1])[0])
    users = users if passes is None else _combine(users, passes)
    repeated = _repeats(users, found)
    journey = None
    if options.repeats is None:
        journey = _moved(users, positions_m) or (_disagreeing(users, found, positions_m) if repeated else None)
    if journey is None and options.repeats != "split":
        if repeated:
            _log.warning("%s repeated measurements were averaged in linear power", f"{repeated:,}")
        firsts = first_appearance(users)[1]
        parts = [np.array(labels, "T")[numbers[firsts]] for numbers, labels in map(table.labels, columns[1:])]
        own = np.array(names, "T")[ids[firsts]]
        return users, own + "/" + parts[0] if parts else own

    sweeps = _split(table, found, users, stamps, by_order=options.repeats == "split")
    if sweeps is not None:
        _log.warning("%s user ids were split into %s sweeps", f"{len(names):,}", f"{sweeps.max() + 1:,}")
        return sweeps, None
    if journey is None:
        raise InputError("nothing shows where one sweep ends and the next starts; add a `sweep` or `time` column")
    row = int((users == journey[0]).argmax())
    raise InputError(
        f"user {names[ids[row]][:40]!r}, from row {table.row_numbers[row]}, {journey[1]}, so it may be a whole drive; "
        "give `repeats='split'` to make each sweep a user, or `repeats='average'` if it stayed in one place"
    )


def _counts_rows(table: Table, column: int, user: int | None, found: Measurements) -> bool:
    """Say whether a column such as `sample` or `id` numbers a long table's rows, and not its sweeps.

    In a log of each sweep's best beam alone it does both. There the beams do not rise, and users repeat them.
    """
    if found.row_is_sweep or len(table.labels(column)[1]) < len(table):
        return False
    if (time := table.find(*TIME)) is not None and 2 * len(table.labels(time)[1]) <= len(table):
        return not _repeats(_combine(table.labels(time)[0], table.labels(time if user is None else user)[0]), found)
    is_scan = (np.diff(found.beam) > 0).sum() >= _SCAN_SHARE * (len(found.beam) - 1)
    return bool(is_scan or (user is not None and not _repeats(table.labels(user)[0], found)))


def _combine(first: Ints, second: Ints) -> Ints:
    return first_appearance(first.astype(np.int64) << 32 | second)[0]


def _cells(sweeps: Ints, found: Measurements) -> Ints:
    cells = sweeps[found.row].astype(np.int64)
    cells <<= 32
    cells |= found.beam
    return cells


def _repeats(sweeps: Ints, found: Measurements) -> int:
    cells = _cells(sweeps, found)
    if (cells[1:] > cells[:-1]).all():
        return 0
    cells.sort()
    return int((cells[1:] == cells[:-1]).sum())


def _moved(users: Ints, positions_m: Floats | None, limit_m: float = _ONE_PLACE_M) -> tuple[int, str] | None:
    if positions_m is None:
        return None
    spans = np.zeros(users.max() + 1)
    for values in positions_m.T:
        low, high = np.full((2, len(spans)), np.nan)
        np.fmin.at(low, users, values)
        np.fmax.at(high, users, values)
        spans = np.hypot(spans, np.nan_to_num(high - low))
    return (int(spans.argmax()), f"moves {spans.max():,.0f} m") if spans.max() > limit_m else None


def _disagreeing(users: Ints, found: Measurements, positions_m: Floats | None) -> tuple[int, str] | None:
    """Return a user whose repeats are too many, or too unlike each other, to come from one place."""
    cells, inverse, counts = np.unique(_cells(users, found), return_inverse=True, return_counts=True)
    owners = cells >> 32
    deviations = found.level_dbm - (np.bincount(inverse, found.level_dbm) / counts)[inverse]
    squares, freedoms = np.bincount(users[found.row], deviations**2), np.bincount(owners, counts - 1)
    # Each user's limit is three standard errors above the common one, as the spread of a few repeats is itself noisy.
    limits = _ONE_PLACE_SPREAD_DB * (1 + 3 / np.sqrt(2 * freedoms.clip(1)))
    spreads = np.sqrt(squares / freedoms.clip(1))
    if (spreads > limits).any() or squares.sum() > _ONE_PLACE_SPREAD_DB**2 * freedoms.sum():
        user = int((spreads / limits).argmax())
        return user, f"repeats beams at levels that differ by {spreads[user]:.1f} dB rms"
    if positions_m is None and (counts.max() > _ONE_PLACE_REPEATS or users.max() == 0):
        return int(owners[counts.argmax()]), f"reports one beam {counts.max():,} times"
    return None


def _bursts(table: Table, found: Measurements, users: Ints, time_s: Floats | None) -> Ints:
    """Join each user's rows that lie close in time, up to a clear pause, so long as hardly any beam comes twice."""
    if (time := table.find(*TIME)) is None or time_s is None:
        return users
    moments, firsts = first_appearance(users.astype(np.int64) << 32 | table.labels(time)[0])
    if table.find(DATE) is not None:
        moments, firsts = first_appearance(moments.astype(np.int64) << 32 | table.labels(DATE)[0])
    order = np.lexsort((time_s[firsts], users[firsts]))
    gaps_s = np.where(np.diff(users[firsts][order]) == 0, np.diff(time_s[firsts][order]).round(6), np.nan)
    lengths_s = np.unique(np.append(gaps_s[np.isfinite(gaps_s)], 0))
    longest_within_s = lengths_s[:-1][lengths_s[1:] > _PAUSE_RATIO * lengths_s[:-1]]
    doubles, best = _repeats(moments, found) + _STRAY_REPEATS * len(found.row), moments
    for limit_s in sorted({_BURST_S, *longest_within_s[longest_within_s > 0]}):
        bursts = np.append(0, np.cumsum(~(gaps_s <= limit_s)))[np.argsort(order)][moments]
        if _repeats(bursts, found) > doubles:
            break
        best = bursts
    return first_appearance(best)[0]


def _split(table: Table, found: Measurements, users: Ints, stamps: Stamps, by_order: bool) -> Ints | None:
    """Cut each user's rows into sweeps: by row in a wide table, else by time and place, else by the beams' order."""
    if found.row_is_sweep:
        return np.arange(len(table))
    sweeps, positions_m = _bursts(table, found, users, stamps.time_s), stamps.positions_m
    is_timed = sweeps is not users
    allowed = _STRAY_REPEATS * len(found.row) * is_timed
    if positions_m is not None and (
        _repeats(sweeps, found) > allowed
        or (not by_order and _moved(sweeps, positions_m, _ONE_BURST_M if is_timed else _ONE_PLACE_M))
    ):
        for values in positions_m.T:
            sweeps = _combine(sweeps, first_appearance(np.nan_to_num(values))[0])
    if _repeats(sweeps, found) <= allowed and np.median(np.bincount(sweeps[found.row])) > 1:
        return sweeps
    order = np.argsort(users[found.row], kind="stable")
    owners, rising = users[found.row][order], np.diff(found.beam[order]) > 0
    same_user = np.diff(owners) == 0
    # With a few beams a sweep, a fall in the beam number misses too many boundaries.
    if not by_order or rising.sum() < _SCAN_SHARE * same_user.sum():
        return None
    sweeps = np.zeros(len(table), np.int64)
    sweeps[found.row[order[1:]]] = np.cumsum(~(rising & same_user))
    return first_appearance(sweeps)[0]
