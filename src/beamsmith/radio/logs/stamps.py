"""When and where each row of a log was measured."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.io.columns import NO_VALUE, Table
from beamsmith.io.dates import DAY_S, SERIAL_DAYS, times_s
from beamsmith.io.numbers import parse_number
from beamsmith.io.places import LATITUDE, LONGITUDE, X, Y, ground_m, lengths_m
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs.names import DATE, HEIGHT, PASS, TIME, chosen_column

_SHORTEST_PERIOD_S = 0.004  # sweeps come at least 5 ms apart, so times that nearly all step by less count days
_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class Stamps:
    """Each row's `time_s` and `positions_m` (rows, 3), NaN where unknown, and its pass; None with no such column."""

    time_s: Floats | None
    positions_m: Floats | None
    origin_deg: tuple[float, float] | None
    passes: Ints | None

    @classmethod
    def of(cls, table: Table, options: LogOptions) -> Self:
        positions_m, origin_deg = None, None
        if any(None not in (table.find(*east), table.find(*north)) for east, north in ((X, Y), (LONGITUDE, LATITUDE))):
            ground, origin_deg = ground_m(table, optional=True)
            up = None if origin_deg else table.find(HEIGHT)
            height_m = np.zeros(len(table)) if up is None else lengths_m(table, up, NO_VALUE, (-1e8, 1e8))
            positions_m = np.column_stack([ground, np.nan_to_num(height_m)])
        column = chosen_column(table, options.pass_column, PASS)
        return cls(_times_s(table), positions_m, origin_deg, None if column is None else table.labels(column)[0])


def _times_s(table: Table) -> Floats | None:
    if (column := table.find(*TIME, DATE)) is None:
        return None
    seconds = _clock_s(table, column)
    if (date := table.find(DATE)) not in (None, column) and not (seconds > DAY_S).any():
        days = np.fmax(_clock_s(table, date or 0), 0) // DAY_S
        return np.asarray(seconds + DAY_S * days)
    return seconds


def _clock_s(table: Table, column: int) -> Floats:
    """Read dates and times of day, or numbers: seconds, parts of a second since 1970, or a spreadsheet's days."""
    texts, rows = table.cells(column)
    is_date = column in table.matching(DATE)
    numbers = np.fromiter(map(parse_number, texts[:100]), float)
    if 2 * np.isfinite(numbers).sum() <= len(numbers) or (is_date and np.nanmin(numbers) > 1e7):
        return times_s(table, column)
    numbers = np.fromiter(map(parse_number, texts), float)
    numbers[~np.isfinite(numbers)] = np.nan
    known = np.unique(numbers[~np.isnan(numbers)])
    is_serial = SERIAL_DAYS[0] < known[0] <= known[-1] < SERIAL_DAYS[1]
    is_slow = len(known) > 2 and np.quantile(np.diff(known), 0.99, method="lower") < _SHORTEST_PERIOD_S
    if column in table.matching(".*ms"):
        return np.asarray(numbers[rows] / 1e3)
    if is_date or (is_slow and (is_serial or 0 < known[0] <= known[-1] < 1) and column not in table.matching(".*s")):
        return np.asarray(((numbers - SERIAL_DAYS[0] * is_serial) * DAY_S).round(3)[rows])
    # 1e11 s after 1970 is the year 5138, so larger numbers are milliseconds, or finer.
    return np.asarray((numbers / next((scale for scale in (1e9, 1e6, 1e3) if known[0] > 1e8 * scale), 1))[rows])


def mean_by_sweep(sweeps: Ints, values: Floats | None, name: str) -> Floats | None:
    """Average per-row values (rows, k). A sweep with none takes them from its neighbours in the log."""
    if values is None:
        return None
    known = ~np.isnan(values).any(axis=1)
    counts = np.bincount(sweeps, known)
    have = np.flatnonzero(counts)
    if len(have) < len(counts) / 2:
        _log.warning("the log's %s is not used, as most sweeps have none that can be read", name)
        return None
    if len(have) < len(counts):
        _log.warning("%d sweeps have no %s, and take it from their neighbours", len(counts) - len(have), name)
    sums = [np.bincount(sweeps, np.where(known, column, 0)) for column in values.T]
    return np.stack([np.interp(np.arange(len(counts)), have, total[have] / counts[have]) for total in sums], axis=1)
