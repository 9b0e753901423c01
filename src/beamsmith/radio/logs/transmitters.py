"""The cells and carriers in a log. Beam 3 of one is not beam 3 of another, so they are never mixed."""

import re
from functools import partial

import numpy as np

from beamsmith.core.arrays import Ints
from beamsmith.core.errors import InputError
from beamsmith.io.columns import NO_VALUE, Table, first_appearance, name_key, some
from beamsmith.io.numbers import parse_number
from beamsmith.radio.logs.names import CARRIER, CELL, CHANNEL_NUMBER, FREQUENCY

# The first NR-ARFCN of each range, its frequency and its step in Hz (TS 38.104 Table 5.4.2.1-1)
_RASTER = ((2_016_667, 24_250.08e6, 60e3), (600_000, 3000e6, 15e3), (0, 0.0, 5e3))
_HZ = {"ghz": 1e9, "mhz": 1e6, "khz": 1e3, "hz": 1.0}


def rows_of_cell(table: Table, wanted: str) -> Table:
    """Return the rows of one cell, named by its id in any of the cell columns, or by several ids joined with commas."""
    if not (columns := table.matching(CELL)):
        raise table.lacks(f"`cell` column in which to find cell {wanted!r}", "`columns='cell=NAME'`")
    for name in wanted.split(","):
        found = [table.where(column, partial(_is_same, name)) for column in columns]
        if not (found := [rows for rows in found if rows.any()]):
            raise InputError(f"has no rows of cell {name!r}; its cells are {some(table.labels(columns[0])[1])}")
        table = table.subset(np.all(found, axis=0))
    return table


def _is_same(one: str, other: str) -> bool:
    return _key(one) == _key(other)


def _key(label: str) -> str:
    return label.strip().casefold().removesuffix(".0")


def cells_of(table: Table) -> tuple[Ints | None, list[str]]:
    """Return each row's cell, or None if there is only one, and the cells' ids."""
    columns = {column: table.labels(column, fold_case=True) for column in table.matching(CELL)}
    varied = {column: labelled for column, labelled in columns.items() if len(labelled[1]) > 1}
    if not varied:
        return None, [labels[0] for _, labels in columns.values()][:1] or [""]
    cells: Ints = np.zeros(len(table), np.int64)
    for column, (numbers, _) in varied.items():
        table.refuse(table.is_empty(column), column, "does not say whose beam this is")
        cells, firsts = first_appearance(cells.astype(np.int64) << 32 | numbers)
    whole = [labelled for labelled in varied.values() if len(labelled[1]) == len(firsts)]
    return cells, [",".join(labels[numbers[row]] for numbers, labels in whole[:1] or varied.values()) for row in firsts]


def one_carrier(table: Table, wanted: str | None) -> tuple[Table, str]:
    """Return the rows of the wanted carrier, or of the only one, and its name."""
    columns = [column for name in CARRIER for column in table.matching(name)]
    if not columns:
        if wanted is not None:
            raise table.lacks("`carrier` column", "`columns='carrier=NAME'`")
        return table, ""
    column = next((at for at in columns if at in table.account.named_by_option), columns[0])
    numbers, labels = table.labels(column)
    names = ["" if label.lower() in NO_VALUE else _carrier_name(table, column, label) for label in labels]
    carriers = list(dict.fromkeys(filter(None, names)))
    if wanted is None and len(carriers) < 2:
        return table, "".join(carriers)
    spellings = {_key(wanted or ""), _in_megahertz(wanted or "", wanted or "").lower()}
    chosen = {name for name, label in zip(names, labels, strict=True) if spellings & {_key(label), name.lower()}} - {""}
    if not chosen:
        cause = "whose beams must not be mixed" if wanted is None else f"but not {wanted!r}"
        raise InputError(
            f"column `{table.names[column]}` holds {len(carriers)} carriers ({some(carriers)}), {cause}; "
            f"choose one with `carrier='{''.join(carriers[:1]).replace(' ', '')}'`"
        )
    return table.subset(np.isin(names, list(chosen))[numbers]), chosen.pop()


def _carrier_name(table: Table, column: int, label: str) -> str:
    key, number = name_key(table.names[column]), parse_number(label)
    if column in table.matching(CHANNEL_NUMBER) and "earfcn" not in key and number >= 0:
        first, start_hz, step_hz = next(part for part in _RASTER if number >= part[0])
        return _in_megahertz(str(start_hz + step_hz * (number - first)), "hz")
    return _in_megahertz(label, key + label) if column in table.matching(FREQUENCY) else label


def _in_megahertz(text: str, unit_text: str) -> str:
    """With no unit, a carrier is taken to lie between 0.3 and 300 GHz. A text that is no frequency stays as it is."""
    number = parse_number(re.sub(r"(?i)\s*[kmg]?hz$", "", text))
    stated = re.search("[kmg]?hz", unit_text.lower())
    scales = [_HZ[stated[0]]] if stated else [scale for scale in _HZ.values() if 3e8 <= number * scale < 3e11]
    return f"{number * scales[0] / 1e6:.0f} MHz" if scales and np.isfinite(number) else text
