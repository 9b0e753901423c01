"""Excel and OpenDocument workbooks, which Calamine reads."""

import re
import warnings
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np

from beamsmith.core.errors import InputError, check_range
from beamsmith.io.cells import gathered, table_of
from beamsmith.io.columns import Table
from beamsmith.io.headers import MAX_TITLE_ROWS, header_row, table_start
from beamsmith.io.numbers import is_number
from beamsmith.io.options import current_options

_MAX_WORKBOOK_CELLS = 50_000_000
_LITERAL = r'"[^"]*"|\\.'  # in a number format, text that is only shown


def read_workbook(file: Path, known: Sequence[str], header_optional: bool, wanted: str | None) -> Table:
    from python_calamine import CalamineWorkbook

    with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"has no sheet {wanted!r}, only {', '.join(map(repr, book.sheet_names))}")
        names = [name for name in book.sheet_names if name == (wanted or current_options().sheet)] or book.sheet_names
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    ends = [np.add(sheet.end or (0, 0), 1) for sheet in loaded.values()]
    check_range("the number of cells", int(np.prod(ends, axis=1).sum()), 0, _MAX_WORKBOOK_CELLS)
    sheets = {name: sheet.to_python(skip_empty_area=False) or [[""]] for name, sheet in loaded.items()}
    heads = {name: [list(map(_text, row)) for row in rows[:MAX_TITLE_ROWS]] for name, rows in sheets.items()}
    numeric = {name: any(is_number(cell) for row in head for cell in row) for name, head in heads.items()}
    rates = {name: (min(header_row(head, known)[1], 2), numeric[name]) for name, head in heads.items()}
    name, *others = (name for name, rate in rates.items() if rate == max(rates.values()))
    if others and numeric[name]:
        raise InputError(f"sheets {name!r} and {others[0]!r} both hold such a table; keep one, or give `sheet=`")
    index, has_header = table_start(heads[name], known, header_optional)
    top, start = heads[name][index], index + has_header
    shown = _percent_columns(file, name, sheets[name], start)
    rows = [[_text(cell, at in shown) for at, cell in enumerate(row)] for row in sheets[name][start:]]
    header = [cell.strip() * has_header for cell in top]
    return table_of(header, gathered(rows, len(top)), np.arange(len(rows), dtype=np.int32) + start + 1)


def _text(cell: object, as_percent: bool = False) -> str:
    if isinstance(cell, float):
        return f"{100 * cell:.14g}%" if as_percent else str(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)


def _percent_columns(file: Path, sheet: str, rows: Sequence[Sequence[object]], start: int) -> set[int]:
    """Return the columns that show 0.1 as 10 %. Calamine gives no formats, so openpyxl looks at the first rows."""
    has_shares = any(isinstance(cell, float) and 0 < cell < 1 for row in rows[start : start + 1000] for cell in row)
    if not has_shares or file.suffix.lower() not in (".xlsx", ".xlsm"):
        return set()
    from openpyxl import load_workbook

    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # about features that it would not save
        head = load_workbook(stream, read_only=True)[sheet].iter_rows(start + 1, start + MAX_TITLE_ROWS)
        return {
            at for row in head for at, cell in enumerate(row) if "%" in re.sub(_LITERAL, "", cell.number_format or "")
        }
