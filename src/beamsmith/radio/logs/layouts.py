"""The columns of a log: which hold the beams and levels, the cell, the time and the place."""

import logging
import re
from dataclasses import dataclass

import numpy as np

from beamsmith.codebook.codebook import MAX_BEAMS
from beamsmith.core.arrays import Bools, Floats, Ints, to_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.columns import NO_VALUE, Table, first_appearance, name_key
from beamsmith.radio.log_options import LogOptions

_log = logging.getLogger("beamsmith")
USER = ("user", "user_(id|index|name)", "ue_(id|index)?", "(phone|device|terminal)_(id)?", "imsi", "imei", "c?_rnti")
SWEEP = ("(sweep|sample|point|place)_(id|index|number)?",)
PASS = ("(drive)?_(pass|drive|run|lap|trip)_(id|index|number)?", "seq_index")
TIME = ("time", "time_(s|ms|utc)", "time_stamp_(s|ms|utc)?", "date_time", "epoch")
_BEAM_NAME = "(beam|probe|ssb|csi_rs)_(id|idx|index|number|no)?|ssbri|cri"
_LEVEL_NAME = "((l1|ss|ssb|csi)?_rsrp|rssi?|(rx|received)?_power|pwr|level)"
_UNIT = "(dbm|db|mw|w|lin|linear)?"
_BEAM = ("beam", "probe", _BEAM_NAME)
_LEVEL = ("rsrp_dbm", f"(l1|ss|ssb|csi)?_rsrp_{_UNIT}", f"{_LEVEL_NAME}_{_UNIT}")
_NUMBERED_BEAM = rf"({_BEAM_NAME}|b|p)?_\d+_({_LEVEL_NAME})?_{_UNIT}"
_NUMBERED_LEVEL = rf"{_LEVEL_NAME}_{_UNIT}_({_BEAM_NAME}|b)?_\d+_{_UNIT}"
_CELL = (
    "(serving|serv|nr|5g|physical|phys?|ssb|tx)*"
    "_([sp]?cell|pci|nci|cid|n?cgi|gnb|gnodeb|sector|site|trp|panel|bs|base_station|transmitter|bssid)"
    "_(pci|id|identity|identifier|idx|index|name|number|num|no)?"
)
_METRES = tuple(f"(pos|position)?_{axis}_m?" for axis in "xyz")
_DEGREES = ("lat_(itude)?_(deg)?", "(lon|long|lng|longitude)_(deg)?")
_SUMMARY = "(grand|sub)?total|sum|mean|average|avg|median|min(imum)?|max(imum)?|count|std(ev|dev)?"
_LEVEL_RANGE_DBM = (-300, 100)
_ROWS_FOR_A_PATTERN = 10
_METRES_PER_DEGREE = 111_195.0  # on a sphere of the Earth's mean radius


@dataclass(frozen=True, eq=False)
class Measurements:
    """One entry per logged level: its `row` in the table, the log's own `beam` number, and the level.

    `lists_zero` says that the log has a column or a row for beam 0, which may be empty.
    """

    row: Ints
    beam: Ints
    level_dbm: Floats
    row_is_sweep: bool
    lists_zero: bool


def known_columns(options: LogOptions) -> list[str]:
    """Return the names by which a log's header is recognised."""
    given = [name_key(name) for option, name in vars(options).items() if name and option.endswith("_column")]
    common = [*USER, *_BEAM, *_LEVEL, *SWEEP, *PASS, *TIME, _CELL, *_METRES, *_DEGREES, _NUMBERED_BEAM, _NUMBERED_LEVEL]
    return list(dict.fromkeys(["user", "beam", "rsrp_dbm", *given, *common]))


def chosen_column(table: Table, given: str | None, usual: tuple[str, ...]) -> int | None:
    return table.require(name_key(given)) if given else table.find(*usual)


def without_summaries(table: Table) -> Table:
    """Drop rows such as `Total` or `Average` at the foot, which a spreadsheet's owner adds and which are no user."""
    kept = np.ones(len(table), bool)
    for row in range(len(table) - 1, max(len(table) - 10, 0), -1):
        column, label = next(cell for cell in enumerate(table.distinct[table.codes[row]]) if cell[1])
        # A user called Max has several rows.
        if not re.fullmatch(_SUMMARY, name_key(label)) or table.texts(column).count(label) > 1:
            break
        _log.warning("row %d, `%s`, was left out as a summary", table.row_numbers[row], label)
        kept[row] = False
    return table.subset(kept)


def one_cell(table: Table, wanted: str | None) -> Table:
    """Return the rows of the wanted cell. Beam 3 of one cell is not beam 3 of another, so a mixture is refused."""
    columns = table.matching(_CELL)
    if wanted is not None and not columns:
        raise InputError(f"has no `cell` column in which to find cell {wanted!r}")
    for name in [] if wanted is None else wanted.split(","):
        labelled = [table.labels(column) for column in columns]
        found = [numbers == labels.index(name.strip()) for numbers, labels in labelled if name.strip() in labels]
        if not found:
            raise InputError(f"has no rows of cell {name!r}; its cells are {_some(labelled[0][1])}")
        table = table.subset(np.all(found, axis=0))
    for column in columns:
        if len(labels := table.labels(column)[1]) > 1:
            table.refuse(table.is_empty(column), column, "does not say whose beam this is")
            raise InputError(
                f"column `{table.names[column]}` holds {len(labels)} cells ({_some(labels)}), whose beams must not "
                f"be mixed; choose one with --cell {'' if wanted is None else wanted + ','}{labels[0]}"
            )
    ranked = table.matching(rf"{_CELL}_\d+")
    found_cells = {label for column in ranked for label in table.labels(column)[1] if label.lower() not in NO_VALUE}
    if len(found_cells) > 1:
        raise InputError(
            f"columns such as `{table.names[ranked[0]]}` hold {len(found_cells)} cells ({_some(sorted(found_cells))}), "
            "whose beams must not be mixed; save a row for each beam, with a `cell` column, and give --cell"
        )
    return table


def measurements_of(table: Table, options: LogOptions) -> Measurements:
    """Read a long table (beam, level), a wide one (a column per beam), or ranked pairs (beam_1, rsrp_1, ...)."""
    marks = [] if options.missing is None else [options.missing]
    beam = chosen_column(table, options.beam_column, _BEAM)
    level = chosen_column(table, options.level_column, _LEVEL)
    named_beams, named_levels = (_numbered(table, pattern) for pattern in (_NUMBERED_BEAM, _NUMBERED_LEVEL))
    columns = named_beams | named_levels
    is_ranked = bool(named_beams) and named_beams.keys() == named_levels.keys()
    plain = [] if beam is None or level is None else [(beam, level)]
    # A wide table may add the best beam and its level; a long one may add a few levels, one per receiver.
    adds_best = beam is not None and len(named_beams) > 1 and {*table.labels(beam)[1]} <= {"", *map(str, named_beams)}
    if plain and (options.beam_column or (len(columns) <= 4 and not is_ranked and not adds_best)):
        return _paired(table, plain, ["", *marks], options.unit)
    if is_ranked:
        pairs = [(named_beams[rank], named_levels[rank]) for rank in named_beams]
        is_long = len(pairs + plain) == 1
        return _paired(table, pairs + plain, [*([""] if is_long else NO_VALUE), *marks], options.unit)
    if len(columns) < 2 or (named_levels and (named_beams or beam is not None)):
        raise InputError(
            f"needs the columns `beam` and `rsrp_dbm`, or one per beam such as `beam_0`, but has {_some(table.names)}; "
            "name them with --beam-column and --level-column"
        )
    if beam is not None and level is None and len(table.labels(beam)[1]) == len(table) > 1:
        raise InputError(f"has a row for each beam in `{table.names[beam]}`; transpose it, so that a row is a sweep")
    levels = _levels_dbm(table, list(columns.values()), [*NO_VALUE, *marks], options.unit)
    if named_levels and _always_falling(levels):
        raise InputError(
            f"lists each row's levels from the strongest down, so `{table.names[next(iter(columns.values()))]}` may "
            "be a rank; name the columns that go with them `beam_1`, `beam_2`, ..., or if they are beams, call them so"
        )
    rows, at = np.nonzero(~np.isnan(levels))
    numbers = np.array(list(columns), np.int32)
    return Measurements(rows.astype(np.int32), numbers[at], levels[rows, at], True, 0 in columns)


def _paired(table: Table, pairs: list[tuple[int, int]], missing: list[str], unit: str | None) -> Measurements:
    """Read (beam, level) pairs of columns: one in a long table, or one for each rank."""
    levels = _levels_dbm(table, [level for _, level in pairs], missing, unit)
    heard = ~np.isnan(levels)
    beams = np.concatenate([table.subset(heard[:, at]).integers(beam) for at, (beam, _) in enumerate(pairs)])
    rows = np.concatenate([np.flatnonzero(column).astype(np.int32) for column in heard.T])
    if len(pairs) == 1:
        lists_zero = "0" in table.subset(~heard[:, 0]).labels(pairs[0][0])[1]
        return Measurements(rows, beams, levels[heard], False, lists_zero)
    # The serving beam may also be among the ranked ones.
    kept = first_appearance(rows.astype(np.int64) << 32 | beams.astype(np.uint32))[1]
    return Measurements(rows[kept], beams[kept], levels.T[heard.T][kept], True, False)


def _always_falling(levels: Floats) -> bool:
    steps = np.diff(levels, axis=1)
    return bool((steps < 0).any(axis=1).sum() >= _ROWS_FOR_A_PATTERN and not (steps > 0).any())


def _numbered(table: Table, pattern: str) -> dict[int, int]:
    """Return {number: column} for columns such as beam_0, beam_1, ..."""
    columns: dict[int, int] = {}
    for column in table.matching(pattern):
        number = int(re.findall(r"\d+", name_key(table.names[column]).replace("l1rsrp", ""))[0][:12])
        check_range(f"the number in column `{table.names[column][:40]}`", number, 0, 1_000_000 + MAX_BEAMS)
        if columns.setdefault(number, column) != column:
            raise InputError(f"columns `{table.names[columns[number]]}` and `{table.names[column]}` name one beam")
    return columns


def _levels_dbm(table: Table, columns: list[int], missing: list[str], unit: str | None) -> Floats:
    """Return the levels (rows, columns), with NaN for none."""
    try:
        values = np.stack([table.numbers(column, missing) for column in columns], axis=1)
    except InputError as error:
        raise InputError(f"{error}; if that marks no measurement, give it with --missing") from error

    def refuse(wrong: Bools, cause: str) -> None:
        at = int(wrong.any(axis=0).argmax())
        table.refuse(wrong[:, at], columns[at], cause)

    no_measurement = "if that marks no measurement, give it with --missing"
    if unit in ("mw", "w", "linear"):
        refuse(values < 0, f"is negative, so it is not the linear power that --unit {unit} says")
        values = to_db(np.where(values > 0, values, np.nan)) + (30 if unit == "w" else 0)
    elif unit is None and not (values < 0).any():
        refuse(values >= 0, "does not look like dBm, as no level is negative; give --unit mw, w, linear or dbm")
    elif unit is None and (values < -20).any() and not ((values >= -20) & (values < 0)).any():
        refuse(values >= 0, f"is far above the other levels; {no_measurement}")
    elif unit is None and (values == 0).sum() > _ROWS_FOR_A_PATTERN + 2 * ((values != 0) & (abs(values) <= 2)).sum():
        refuse(values == 0, f"is too common to be a level; {no_measurement}, and if not, give --unit dbm")
    low, high = _LEVEL_RANGE_DBM if unit != "linear" else (-1000, 1000)
    refuse((values < low) | (values > high), f"is not a possible level; {no_measurement}")
    return values


def positions_of(table: Table) -> tuple[Floats | None, tuple[float, float] | None]:
    """Return each row's position in metres (NaN where unknown), and the origin if the log is in degrees."""
    x, y, z = (table.find(name) for name in _METRES)
    if x is not None and y is not None:
        columns = [np.zeros(len(table)) if column is None else table.numbers(column, NO_VALUE) for column in (x, y, z)]
        for column, values in zip((x, y, z), columns, strict=True):
            table.refuse(np.abs(values) > 1e9, column or 0, "is not a position in metres")
        return np.stack([*columns[:2], np.nan_to_num(columns[2])], axis=1), None
    north, east = (table.find(name) for name in _DEGREES)
    if north is None or east is None:
        return None, None
    latitude, longitude = table.numbers(north, NO_VALUE), table.numbers(east, NO_VALUE)
    table.refuse(np.abs(latitude) > 90, north, "is not a latitude in degrees")
    table.refuse(np.abs(longitude) > 360, east, "is not a longitude in degrees")
    has_fix = np.hypot(latitude, longitude) > 0  # receivers write (0, 0) until they have a fix
    if not has_fix.any():
        return None, None
    origin = float(latitude[has_fix.argmax()]), float(longitude[has_fix.argmax()])
    return _metres_from(origin, np.where(has_fix, latitude, np.nan), longitude), origin


def _metres_from(origin_deg: tuple[float, float], latitude_deg: Floats, longitude_deg: Floats) -> Floats:
    """Return (east, north, 0) in metres, on the plane that touches the Earth at `origin_deg`."""
    east = ((longitude_deg - origin_deg[1] + 180) % 360 - 180) * np.cos(np.radians(origin_deg[0]))
    return np.stack([east, latitude_deg - origin_deg[0], np.zeros_like(east)], axis=-1) * _METRES_PER_DEGREE


def moved_origin(positions_m: Floats, old_deg: tuple[float, float], new_deg: tuple[float, float]) -> Floats:
    """Return positions that `positions_of` measured from one origin, measured from another."""
    east, north = positions_m.T[:2] / _METRES_PER_DEGREE
    return _metres_from(new_deg, old_deg[0] + north, old_deg[1] + east / np.cos(np.radians(old_deg[0])))


def _some(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:8]) + (", ..." if len(names) > 8 else "")
