"""From a CSV file or a workbook to a header and cells. Arrow splits text, and Calamine reads workbooks."""

import csv
import io
import re
import warnings
from collections import Counter, deque
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from beamsmith.core.arrays import Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.columns import Cells, Table, name_key
from beamsmith.io.numbers import is_number
from beamsmith.io.options import current_options

MAX_CELLS = 400_000_000
_MAX_WORKBOOK_CELLS = 50_000_000
_MAX_TITLE_ROWS = 100
_SEPARATORS = "\t;|,"
_LITERAL = r'"[^"]*"|\\.'  # in a number format, text that is only shown
_BLOCK = 1 << 22  # bytes; no row may be longer
_TEXT = pa.dictionary(pa.int32(), pa.string())  # so that a repeated value is parsed only once


def _first_row(rows: Sequence[Sequence[str]], known: Sequence[str]) -> tuple[int, int]:
    """Return the index of the row with most known names, and their number; with none, that of the first numbers."""
    filled = {at: cells for at, row in enumerate(rows) if (cells := [cell for cell in row if cell.strip()])}

    patterns = [name.replace("_", "") for name in known]

    @cache
    def kind_of(cell: str) -> str:
        if is_number(cell):
            return "number"
        key = name_key(cell)
        return "name" if not key.isdecimal() and any(re.fullmatch(name, key) for name in patterns) else "word"

    def rate(index: int, below: Sequence[str]) -> tuple[int, int, int, int]:
        cells = filled[index]
        kinds = Counter(map(kind_of, cells))
        names = kinds["name"]
        # This is how pandas heads a bare matrix.
        if list(rows[index][:4]) == ["", "0", "1", "2"] and any(re.fullmatch(name, "0") for name in patterns):
            names = len(cells)
        if not names:
            return 0, len(cells) > 1 and 2 * kinds["number"] > len(cells), -index, 0
        return names + any(map(is_number, below)), len(cells), -index, names  # a title has words below it

    _, _, index, names = max(map(rate, filled, [*list(filled.values())[1:], []]), default=(0, 0, 0, 0))
    return -index, names


def _start(rows: Sequence[Sequence[str]], known: Sequence[str], header_optional: bool) -> tuple[int, bool]:
    """Return where the table starts, and whether with a header: if no name is known, the words above the numbers."""
    index, names = _first_row(rows, known)
    if names or header_optional or not rows:
        return index, bool(names)
    index = max(index - 1, 0)
    return index, any(cell.strip() and not is_number(cell) for cell in rows[index])


def read_csv(text: str, known: Sequence[str], header_optional: bool) -> Table:
    head = list(islice(io.StringIO(text[:_BLOCK], newline=""), _MAX_TITLE_ROWS))

    def cells(line: str) -> list[str]:
        parts = re.split(f"[{_SEPARATORS}]", line.strip("\r\n"))
        return parts if parts[1:] or line.startswith("#") else line.split()

    index, has_header = _start([cells(line[:100_000]) for line in head], known, header_optional)
    sample = [line.strip("\r\n ") for line in head[index : index + 10] if line.strip()]
    # A table with one column needs a separator too, which no text holds.
    options = [mark for mark in _SEPARATORS if mark in "".join(sample[:1])]
    options = options or [" " if " " in "".join(sample[1:2]) else "\x1f"]
    sniffer = csv.Sniffer()
    sniffer.preferred = options
    separator = sniffer.sniff("\n".join(sample), "".join(options)).delimiter if options[1:] else options[0]

    body = text[sum(map(len, head[:index])) :]
    if separator == " ":
        while "  " in body:
            body = body.replace("    ", " ").replace("  ", " ")
        body = body.strip(" ").replace("\n ", "\n").replace("\r ", "\r").replace(" \n", "\n").replace(" \r", "\r")
    elif '"' in body:
        body = body.replace(f'{separator} "', f'{separator}"')
    top, size = _top_row(body[:_BLOCK], separator)
    if _top_row(body[size:_BLOCK], separator)[0][len(top) :] == [""]:  # every row but the header ends in a separator
        body = body[:size] + body[size:].replace(f"{separator}\n", "\n").replace(f"{separator}\r", "\r")
    names = [name.strip() for name in top] if has_header else [""] * len(top)
    columns, numbers = _split(body, size * has_header, separator, len(top), index + 1 + has_header)
    return _table(names, columns, numbers, "," if separator == ";" else ".")


def _top_row(text: str, separator: str) -> tuple[list[str], int]:
    stream = io.StringIO(text, newline="")
    return next(csv.reader(iter(stream.readline, ""), delimiter=separator), None) or [""], stream.tell()


def _split(body: str, start: int, separator: str, width: int, first_row: int) -> tuple[pa.Table, Ints]:
    """Return the cells from character `start` on, and the rows' numbers.

    Arrow hands back rows of another width, which are padded.
    """
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names, quoted = list(map(str, range(width))), '"' in body
    columns = arrow_csv.read_csv(
        pa.py_buffer(memoryview(body.encode())[len(body[:start].encode()) :] or b"\n"),
        arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, _TEXT)),
    )
    count = len(columns) + len(uneven)
    check_range("the number of cells", count * width, 0, MAX_CELLS)
    if quoted and (count < max(body.count("\n", start), body.count("\r", start)) or body.count('"') % 2):
        # A quotation mark that is never closed would swallow the rows below it.
        reader = csv.reader(io.StringIO(body[start:], newline=""), delimiter=separator, strict=True)
        try:
            deque(reader, 0)
        except csv.Error as error:
            raise InputError(f"line {reader.line_num + first_row - 1}: a quotation mark is out of place") from error
    numbers = np.arange(first_row, first_row + count, dtype=np.int32)
    if uneven:
        rows = list(csv.reader(uneven.values(), delimiter=separator))
        for number, row in zip(uneven, rows, strict=True):
            if "".join(row[width:]).strip() and row[0].startswith("#"):
                row.clear()
            elif "".join(row[width:]).strip():
                raise InputError(f"row {numbers[number]} has {len(row)} cells, but the table has {width} columns")
        places = np.concatenate([np.delete(np.arange(count), list(uneven)), list(uneven)])
        columns = pa.concat_tables([columns, _gathered(rows, width)]).take(np.argsort(places, kind="stable"))
    return columns, numbers


def _gathered(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    columns = ([row[at] if at < len(row) else "" for row in rows] for at in range(width))
    return pa.table({str(at): pa.array(column, _TEXT) for at, column in enumerate(columns)})


def _table(names: Sequence[str], columns: pa.Table, row_numbers: Ints, usual_mark: str = ".") -> Table:
    def source(at: int) -> Cells:
        column = columns.column(at).combine_chunks()
        return [text.strip(" \t\r\n\0\xa0") for text in column.dictionary.to_pylist()], column.indices.to_numpy()

    return Table(tuple(names), source, row_numbers, usual_mark)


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
    heads = {name: [list(map(_text, row)) for row in rows[:_MAX_TITLE_ROWS]] for name, rows in sheets.items()}
    numeric = {name: any(is_number(cell) for row in head for cell in row) for name, head in heads.items()}
    rates = {name: (min(_first_row(head, known)[1], 2), numeric[name]) for name, head in heads.items()}
    name, *others = (name for name, rate in rates.items() if rate == max(rates.values()))
    if others and numeric[name]:
        raise InputError(f"sheets {name!r} and {others[0]!r} both hold such a table; keep one, or give `sheet=`")
    index, has_header = _start(heads[name], known, header_optional)
    top, start = heads[name][index], index + has_header
    shown = _percent_columns(file, name, sheets[name], start)
    rows = [[_text(cell, at in shown) for at, cell in enumerate(row)] for row in sheets[name][start:]]
    header = [cell.strip() * has_header for cell in top]
    return _table(header, _gathered(rows, len(top)), np.arange(len(rows), dtype=np.int32) + start + 1)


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
        head = load_workbook(stream, read_only=True)[sheet].iter_rows(start + 1, start + _MAX_TITLE_ROWS)
        return {
            at for row in head for at, cell in enumerate(row) if "%" in re.sub(_LITERAL, "", cell.number_format or "")
        }
