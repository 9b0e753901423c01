"""RSRP logs, as people save them."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import Table, first_appearance, some
from beamsmith.io.tables import open_table, write_csv
from beamsmith.radio.log_options import LogOptions as LogOptions
from beamsmith.radio.logs.layouts import Measurements, measurements_of, ranked_cells
from beamsmith.radio.logs.levels import UNIT_NAMES
from beamsmith.radio.logs.names import USER, chosen_column, known_columns
from beamsmith.radio.logs.numbering import check_belongs, check_counts_from_zero
from beamsmith.radio.logs.stamps import Stamps, mean_by_sweep
from beamsmith.radio.logs.sweeps import sweep_of_rows
from beamsmith.radio.logs.transmitters import cells_of, one_carrier, rows_of_cell
from beamsmith.radio.reports import MAX_REPORT_CELLS, Reports

Beams = int | Codebook | None

_MAX_CELLS = 1008  # NR's physical cell ids
_BEAM_BITS = 21
_SSB_BEAMS, _STRAY_SHARE = 64, 0.01
_log = logging.getLogger("beamsmith")


def read_reports(path: PathLike, beams: Beams = None, options: LogOptions | None = None) -> Reports:
    """Read one cell's CSV or Excel log. Users keep their order of first appearance; a silent one is a row of NaN.

    `beams` is the number of beams that were swept, or better the probes themselves, whose shapes can show
    where the numbers start. With None, column k holds the beam that the log calls k + `first_beam`.
    """
    (reports,) = _read(path, beams, options or LogOptions(), one_cell=True).values()
    if silent := int(np.isnan(np.fmax.reduce(reports.rsrp_dbm, axis=1)).sum()):
        _log.warning("%s: %s of %s users report no level at all", path, f"{silent:,}", f"{reports.users:,}")
    return reports


def read_cells(
    path: PathLike, beams: Beams | Mapping[str, Beams] = None, options: LogOptions | None = None
) -> dict[str, Reports]:
    """Read every cell of a log, by its id. All share the same sweeps, times and positions, with NaN where unheard.

    `beams` is as for `read_reports`, for all cells or for each. Cells that a mapping does not name are left out.
    """
    return _read(path, beams, options or LogOptions(), one_cell=False)


def _read(
    path: PathLike, beams: Beams | Mapping[str, Beams], options: LogOptions, one_cell: bool
) -> dict[str, Reports]:
    with open_table(path, "a log", known_columns(options), options.sheet) as whole:
        table, found, carrier = _measured(whole, options)
        if one_cell and len(found.cells) > 1:
            raise InputError(
                f"holds {len(found.cells)} cells ({some(found.cells, 8)}), whose beams must not be mixed; "
                f"choose one with `cell='{found.cells[0]}'`"
            )
        check_range("the number of cells", len(found.cells), 1, _MAX_CELLS)
        stamps = Stamps.of(table, options)
        apart = found if found.cell is None else replace(found, beam=found.cell << _BEAM_BITS | found.beam.clip(0))
        sweeps, names = sweep_of_rows(table, apart, stamps, options)
        levels: dict[str, Floats] = {}
        for number, cell in enumerate(found.cells):
            if not isinstance(beams, Mapping) or cell in beams:
                own = found if found.cell is None else found.subset(found.cell == number)
                room = MAX_REPORT_CELLS - sum(part.size for part in levels.values())
                sent = beams[cell] if isinstance(beams, Mapping) else beams
                levels[cell] = _levels(table, own, sweeps, sent, options, room)
        if not levels:
            raise InputError(f"has none of the cells that are needed; its cells are {some(found.cells)}")
        time_s = mean_by_sweep(sweeps, None if stamps.time_s is None else stamps.time_s[:, None], "time")
        positions_m = mean_by_sweep(sweeps, stamps.positions_m, "position")
        passes = None if stamps.passes is None else stamps.passes[first_appearance(sweeps)[1]]
        phones = None if time_s is None else _phones(table, sweeps, options)
        heard = max(int((~np.isnan(np.fmax.reduce(part, axis=0))).sum()) for part in levels.values())
        cells = f"{len(levels)} cells" if len(levels) > 1 else "".join(f"cell {cell}" for cell in levels if cell)
        count = sweeps.max() + 1
        parts = [
            f"{count:,} sweep{'s' * int(count > 1)} of {heard} beams",
            cells,
            carrier,
            f"in {UNIT_NAMES[found.unit]}",
        ]
        whole.describe(", ".join(filter(None, parts)))
    origin_deg = None if positions_m is None else stamps.origin_deg
    shared = positions_m, None if time_s is None else time_s[:, 0], names, passes, origin_deg, phones
    return {cell: Reports(part, *shared) for cell, part in levels.items()}


def _phones(table: Table, sweeps: Ints, options: LogOptions) -> NDArray[Any] | None:
    if (column := chosen_column(table, options.user_column, USER)) is None:
        return None
    ids, names = table.labels(column)
    return np.array(names, "T")[ids[first_appearance(sweeps)[1]]]


def _measured(table: Table, options: LogOptions) -> tuple[Table, Measurements, str]:
    """Return the rows of the wanted cell and carrier, their levels with each one's cell, and the carrier's name."""
    in_ranks = bool(ranked_cells(table))
    if options.cell is not None and not in_ranks:
        table = rows_of_cell(table, options.cell)
    table, carrier = one_carrier(table, options.carrier)
    found = measurements_of(table, options)
    if not len(found.row):
        raise InputError("holds no measured level")
    if not found.cells:
        of_row, cells = cells_of(table)
        cell = None if of_row is None else of_row[found.row]
        found = replace(found, cell=cell, cells=tuple(cells), row_is_sweep=found.row_is_sweep and cell is None)
    elif options.cell is not None:
        if options.cell not in found.cells:
            raise InputError(f"has no level of cell {options.cell!r}; its cells are {some(found.cells)}")
        found = replace(
            found.subset(np.asarray(found.cell == found.cells.index(options.cell))), cell=None, cells=(options.cell,)
        )
        heard = np.bincount(found.row, minlength=len(table)) > 0
        table, found = table.subset(heard), replace(found, row=(heard.cumsum() - 1)[found.row])
    return table, found, carrier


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


def _levels(table: Table, found: Measurements, sweeps: Ints, beams: Beams, options: LogOptions, room: int) -> Floats:
    """Return one cell's levels (sweeps, beams), with repeats averaged in linear power."""
    first, probes = options.first_beam or 0, beams if isinstance(beams, Codebook) else None
    count = len(beams) if isinstance(beams, Codebook) else beams
    last = first + (count or MAX_BEAMS) - 1
    lowest, highest = int(found.beam.min(initial=last)), int(found.beam.max(initial=first))
    if lowest < first or highest > last:
        at = ((found.beam < first) | (found.beam > last)).argmax()
        from_one = options.first_beam is None and lowest >= 1 and highest == last + 1
        advice = "; if the log numbers its beams from 1, give `first_beam=1`" if from_one else ""
        raise InputError(
            f"row {table.row_numbers[found.row[at]]}: beam {found.beam[at]} is unknown, "
            f"as the beams run from {first} to {last}{advice}"
        )
    if count is None:
        found = _without_strays(table, found, first)
        count = int(found.beam.max(initial=first)) - first + 1
    size = (int(sweeps.max()) + 1) * count
    check_range("users × beams", size, 1, room)
    places = sweeps[found.row].astype(np.int32, copy=False) * np.int32(count) + (found.beam - first)
    levels: Floats = np.full(size, np.nan)
    levels[places] = found.level_dbm
    if size - np.isnan(levels).sum() < len(places):
        # Relative to one of the repeats, so that equal repeats give back exactly their own value.
        ratios = np.bincount(places, from_db(found.level_dbm - levels[places]), size)
        levels += to_db(ratios / np.bincount(places, minlength=size).clip(1))
    levels = levels.reshape(-1, count)
    if beams is not None and options.first_beam is None:
        check_counts_from_zero(levels, probes, 0 in found.unheard)
    if probes is not None:
        check_belongs(levels, probes, max(found.unheard, default=first) - first)
    return levels


def _without_strays(table: Table, found: Measurements, first: int) -> Measurements:
    """Leave out a few beam numbers that lie far above all the rest, such as 255 or 8191 among 0 to 63."""
    if found.beam.max(initial=first) - first < _SSB_BEAMS:
        return found
    counts = np.bincount(found.beam - first)
    numbers, above = np.flatnonzero(counts), len(found.beam) - counts.cumsum()
    is_last = (numbers[1:] > 2 * numbers[:-1] + _SSB_BEAMS) & (
        above[numbers[:-1]] <= max(_STRAY_SHARE * len(found.beam), 1)
    )
    if not is_last.any():
        return found
    strays = found.beam - first > numbers[is_last.argmax()]
    row, beam = table.row_numbers[found.row[strays.argmax()]], found.beam[strays.argmax()]
    _log.warning("row %d: beam %d is far above all others; %d such levels are left out", row, beam, strays.sum())
    return found.subset(~strays)
