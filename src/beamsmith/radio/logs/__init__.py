"""RSRP logs, as people save them."""

import logging

import numpy as np

from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import Table, first_appearance
from beamsmith.io.tables import open_table, write_csv
from beamsmith.radio.log_options import LogOptions as LogOptions
from beamsmith.radio.logs.layouts import (
    PASS,
    TIME,
    Measurements,
    chosen_column,
    known_columns,
    measurements_of,
    one_cell,
    positions_of,
    without_summaries,
)
from beamsmith.radio.logs.numbering import check_counts_from_zero
from beamsmith.radio.logs.sweeps import sweep_of_rows
from beamsmith.radio.reports import MAX_REPORT_CELLS, Reports

_log = logging.getLogger("beamsmith")


def read_reports(path: PathLike, beams: int | Codebook | None = None, options: LogOptions | None = None) -> Reports:
    """Read a CSV or Excel log. Users keep their order of first appearance; one with no report is a row of NaN.

    `beams` is the number of beams that were swept, or better the probes themselves, whose shapes can show
    where the numbers start. With None, column k holds the beam that the log calls k + `first_beam`.
    """
    options = options or LogOptions()
    with open_table(path, "a log", known_columns(options), options.sheet) as whole:
        table = one_cell(without_summaries(whole), options.cell)
        found = measurements_of(table, options)
        if not len(found.row):
            raise InputError("holds no measured level")
        count = _checked_beam_count(table, found, len(beams) if isinstance(beams, Codebook) else beams, options)
        positions_m, origin_deg = positions_of(table)
        column = chosen_column(table, options.pass_column, PASS)
        passes = None if column is None else table.labels(column)[0]
        sweeps, names = sweep_of_rows(table, found, positions_m, passes, options)
        levels = _level_table(sweeps, found, count, options.first_beam or 0)
        if beams is not None and options.first_beam is None:
            check_counts_from_zero(levels, beams if isinstance(beams, Codebook) else None, found.lists_zero)
        time_s = _mean_by_sweep(sweeps, _times_s(table), "time")
        positions_m = _mean_by_sweep(sweeps, positions_m, "position")
    if silent := int(np.isnan(levels).all(axis=1).sum()):
        _log.warning("%s: %s of %s users report no level at all", path, f"{silent:,}", f"{len(levels):,}")
    return Reports(
        levels,
        positions_m,
        None if time_s is None else time_s[:, 0],
        names,
        None if passes is None else passes[first_appearance(sweeps)[1]],
        None if positions_m is None else origin_deg,
    )


def write_reports(reports: Reports, path: PathLike) -> None:
    """Write a long CSV log: `user`, `beam`, `rsrp_dbm`, and the pass, time and position if there are any."""
    listed = reports.reported
    listed[~listed.any(axis=1), 0] = True  # an empty level keeps a silent user in the log
    listed[:1, 0] |= ~listed[:, 0].any()  # and shows that the beams count from 0
    users, beams = np.nonzero(listed)
    columns = {"user": users if reports.names is None else reports.names[users], "beam": beams}
    columns["rsrp_dbm"] = reports.rsrp_dbm[listed]
    if reports.passes is not None:
        columns["pass"] = reports.passes[users]
    if reports.time_s is not None:
        columns["time_s"] = reports.time_s[users]
    if reports.positions_m is not None:
        columns |= dict(zip(("x_m", "y_m", "z_m"), reports.positions_m[users].T, strict=True))
    write_csv(path, list(columns), zip(*(values.tolist() for values in columns.values()), strict=True))


def _checked_beam_count(table: Table, found: Measurements, beams: int | None, options: LogOptions) -> int:
    first = options.first_beam or 0
    last = first + (beams or MAX_BEAMS) - 1
    unknown = (found.beam < first) | (found.beam > last)
    if unknown.any():
        at = unknown.argmax()
        from_one = options.first_beam is None and found.beam.min() >= 1 and found.beam.max() == last + 1
        advice = "; if the log numbers its beams from 1, give --first-beam 1" if from_one else ""
        raise InputError(
            f"row {table.row_numbers[found.row[at]]}: beam {found.beam[at]} is unknown, "
            f"as the beams run from {first} to {last}{advice}"
        )
    return beams or int(found.beam.max()) - first + 1


def _level_table(sweeps: Ints, found: Measurements, beams: int, first_beam: int) -> Floats:
    """Return the levels (sweeps, beams), with repeats averaged in linear power."""
    size = (int(sweeps.max()) + 1) * beams
    check_range("users × beams", size, 1, MAX_REPORT_CELLS)
    cells = sweeps[found.row].astype(np.int64) * beams + (found.beam - first_beam)
    levels = np.full(size, np.nan)
    levels[cells] = found.level_dbm
    if (levels[cells] != found.level_dbm).any():
        # Relative to one of the repeats, so that equal repeats give back exactly their own value.
        ratios = np.bincount(cells, from_db(found.level_dbm - levels[cells]), size)
        levels += to_db(ratios / np.bincount(cells, minlength=size).clip(1))
    return levels.reshape(-1, beams)


def _times_s(table: Table) -> Floats | None:
    column = table.find(*TIME)
    if column is None:
        return None
    times = table.times_s(column)
    in_milliseconds = column in table.matching("time.*ms") or (times > 1e11).all()  # 1e11 s after 1970 is year 5138
    return times[:, None] / (1000 if in_milliseconds else 1)


def _mean_by_sweep(sweeps: Ints, values: Floats | None, name: str) -> Floats | None:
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
