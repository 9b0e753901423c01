"""The layouts of a log: a row for each level, a column for each beam, or ranked pairs of columns."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.codebook.codebook import MAX_BEAMS
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.columns import NO_VALUE, Table, first_appearance, name_key
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs.levels import levels_dbm
from beamsmith.radio.logs.names import BEAM, CELL, LEVEL, NUMBERED_BEAM, NUMBERED_LEVEL, chosen_column

_ROWS_FOR_A_PATTERN = 10


@dataclass(frozen=True, eq=False)
class Measurements:
    """One entry per logged level: its `row` in the table, the log's own `beam` number, and the level.

    `unheard` are beams that the log lists with no level. Where a row holds several `cells`, `cell` says whose it is.
    """

    row: Ints
    beam: Ints
    level_dbm: Floats
    unit: str
    row_is_sweep: bool
    unheard: tuple[int, ...] = ()
    cell: Ints | None = None
    cells: tuple[str, ...] = ()

    def subset(self, kept: Bools | Ints) -> Self:
        cell = None if self.cell is None else self.cell[kept]
        return replace(self, row=self.row[kept], beam=self.beam[kept], level_dbm=self.level_dbm[kept], cell=cell)


def ranked_cells(table: Table) -> dict[int, int]:
    return _numbered(table, rf"{CELL}_\d+")


def measurements_of(table: Table, options: LogOptions) -> Measurements:
    """Read a long table (beam, level), a wide one (a column per beam), or ranked pairs (beam_1, rsrp_1, ...)."""
    marks = [] if options.missing is None else [options.missing, *options.missing.split(",")]
    beam = chosen_column(table, options.beam_column, BEAM)
    level = chosen_column(table, options.level_column, LEVEL)
    named_beams, named_levels = (_numbered(table, pattern) for pattern in (NUMBERED_BEAM, NUMBERED_LEVEL))
    columns = named_beams | named_levels
    is_ranked = bool(named_beams) and named_beams.keys() == named_levels.keys()
    plain = [] if beam is None or level is None else [(beam, level)]
    # A wide table may add the best beam and its level; a long one may add a few levels, one per receiver.
    adds_best = beam is not None and len(named_beams) > 1 and {*table.peek(beam)[0]} <= {"", *map(str, named_beams)}
    is_named = options.beam_column or beam in table.account.named_by_option
    if plain and (is_named or (len(columns) <= 4 and not is_ranked and not adds_best)):
        return _paired(table, plain, ["", *marks], options.unit)
    if is_ranked:
        pairs = [(named_beams[rank], named_levels[rank]) for rank in named_beams]
        missing = [*([""] if len(pairs + plain) == 1 else NO_VALUE), *marks]
        if not (cells := ranked_cells(table)):
            return _paired(table, pairs + plain, missing, options.unit)
        if absent := named_beams.keys() - cells.keys():
            raise InputError(
                f"names the cell of some ranked beams, but not of `{table.names[named_beams[min(absent)]]}`"
            )
        whose = [cells[rank] for rank in named_beams] + table.matching(CELL)[: len(plain)]
        return _paired(table, (pairs + plain)[: len(whose)], missing, options.unit, whose)
    if len(columns) < 2 or (named_levels and (named_beams or beam is not None)):
        what = "columns `beam` and `rsrp_dbm`, nor one per beam such as `beam_0`"
        raise table.lacks(what, "`beam_column=` and `level_column=`")
    if beam is not None and level is None and len(table.labels(beam)[1]) == len(table) > 1:
        raise InputError(f"has a row for each beam in `{table.names[beam]}`; transpose it, so that a row is a sweep")
    levels, unit = levels_dbm(table, list(columns.values()), [*NO_VALUE, *marks], options.unit)
    if named_levels and _always_falling(levels):
        raise InputError(
            f"lists each row's levels from the strongest down, so `{table.names[next(iter(columns.values()))]}` may "
            "be a rank; name the columns that go with them `beam_1`, `beam_2`, ..., or if they are beams, call them so"
        )
    rows, at = np.nonzero(heard := ~np.isnan(levels))
    numbers = np.array(list(columns), np.int32)
    return Measurements(rows.astype(np.int32), numbers[at], levels[heard], unit, True, (*numbers[~heard.any(axis=0)],))


def _paired(
    table: Table, pairs: list[tuple[int, int]], missing: list[str], unit: str | None, whose: list[int] | None = None
) -> Measurements:
    """Read (beam, level) pairs of columns: one in a long table, or one for each rank, maybe with `whose` it is."""
    levels, unit = levels_dbm(table, [level for _, level in pairs], missing, unit)
    heard = ~np.isnan(levels.T)
    parts = list(map(table.subset, heard))
    beams = np.concatenate([part.integers(beam) for part, (beam, _) in zip(parts, pairs, strict=True)])
    rows = np.tile(np.arange(len(table), dtype=np.int32), len(pairs))
    kept = slice(None) if heard.all() else heard.ravel()
    found = Measurements(rows[kept], beams, levels.T.ravel()[kept], unit, len(pairs) > 1)
    if len(pairs) == 1 and not whose:
        silent = [] if heard.all() else table.subset(~heard[0]).peek(pairs[0][0])[0]
        return replace(found, unheard=tuple(int(text) for text in silent if re.fullmatch(r"[0-9]{1,7}", text)))
    keys = first_appearance(found.row.astype(np.int64) << 32 | beams.astype(np.uint32))[0]
    if whose:
        ids: dict[str, int] = {}
        labelled = [part.labels(column) for part, column in zip(parts, whose, strict=True)]
        cell = np.concatenate(
            [np.array([ids.setdefault(n, len(ids)) for n in names], int)[at] for at, names in labelled]
        )
        found, keys = replace(found, cell=cell, cells=tuple(ids)), keys.astype(np.int64) << 32 | cell
    return found.subset(first_appearance(keys)[1])  # the serving beam may also be among the ranked ones


def _always_falling(levels: Floats) -> bool:
    steps = np.diff(levels, axis=1)
    return bool((steps < 0).any(axis=1).sum() >= _ROWS_FOR_A_PATTERN and not (steps > 0).any())


def _numbered(table: Table, pattern: str) -> dict[int, int]:
    """Return {number: column} for columns such as beam_0, beam_1, ..."""
    columns: dict[int, int] = {}
    for column in table.matching(pattern):
        number = int(re.findall(r"\d+", re.sub("^(nr)?5g|l[13]rsrp", "", name_key(table.names[column])) + "x0")[0][:12])
        check_range(f"the number in column `{table.names[column][:40]}`", number, 0, 1_000_000 + MAX_BEAMS)
        if columns.setdefault(number, column) != column:
            raise InputError(f"columns `{table.names[columns[number]]}` and `{table.names[column]}` name one beam")
    return columns
