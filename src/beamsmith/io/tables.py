"""The one reader of CSV and Excel tables, and the one CSV writer."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading, writing
from beamsmith.io.columns import Table, is_number, name_key

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_BYTES = 1 << 31
MAX_CELLS = 400_000_000
_MAX_WORKBOOK_BYTES = 1 << 28
_MAX_WORKBOOK_CELLS = 50_000_000
_MAX_TITLE_ROWS = 100
_SEPARATORS = "\t;,| "
_CELLS_PER_BLOCK = 2048  # small blocks stay in the cache, and die before the garbage collector visits them
_MAX_VOCABULARY = 1 << 18
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def open_table(
    path: PathLike, kind: str, columns: Sequence[str], sheet: str | None = None, header_optional: bool = False
) -> Iterator[Table]:
    """Read a CSV or Excel file. Inside the block, every `InputError` is given the file's name.

    `kind` says what the file should be, such as "a traffic profile". `columns` are the names that the caller knows,
    as regular expressions in lower case; letter case, spaces and punctuation in the file do not matter.
    The header is the row that holds most of them, so titles above it and other columns are ignored.
    With `header_optional`, a file that names none is read from its first row of numbers.
    """
    known = re.compile("|".join(columns).replace("_", ""))
    with reading(path, kind) as file:
        is_workbook = file.suffix.lower() in WORKBOOK_SUFFIXES
        check_range("the size in bytes", file.stat().st_size, 0, _MAX_WORKBOOK_BYTES if is_workbook else MAX_BYTES)
        table = _read_workbook(file, known, sheet) if is_workbook else _read_csv(file, known)
        if table is None or not (table.has_header or header_optional):
            names = ", ".join([name for name in columns if name.isidentifier() and name[-1] != "_"][:6])
            raise InputError(f"has no header row; name its columns, such as {names}")
        if not len(table):
            raise InputError("has a header but no rows of data")
        yield table


def read_text(path: Path) -> str:
    """Return a text file's content, whatever its encoding. Call inside `reading`."""
    from charset_normalizer import from_path

    check_range("the size in bytes", path.stat().st_size, 0, MAX_BYTES)
    readings = from_path(path, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"])
    if not readings:
        raise InputError("is not a text file")
    return str(max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset))


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table atomically. None and NaN are left empty; text that a spreadsheet would run gets an apostrophe."""
    if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: is named as a workbook, but tables are written as CSV; end the name in .csv")
    with writing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(map(_safe_cell, row) for row in chain([header], rows))


def _safe_cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    return None if value != value else value


def _start(rows: Sequence[Sequence[str]], known: re.Pattern[str]) -> tuple[int, bool, int]:
    """Rate the likeliest first row of a table: (known names in it, whether it will do, −its index)."""

    def rate(index: int) -> tuple[int, bool, int]:
        cells = [cell for cell in rows[index] if cell.strip()]
        words = [name_key(cell) for cell in cells if not is_number(cell)]
        names = sum(bool(known.fullmatch(word)) for word in words if not word.isdecimal())
        if list(rows[index][:4]) == ["", "0", "1", "2"] and known.fullmatch("0"):  # how pandas heads a bare matrix
            names = len(cells)
        return names, bool(names) or (len(cells) > 1 and 2 * len(words) < len(cells)), -index

    return max(map(rate, range(len(rows))), default=(0, False, 0))


def _read_csv(file: Path, known: re.Pattern[str]) -> Table | None:
    lines = io.TextIOWrapper(io.BytesIO(read_text(file).encode()), encoding="utf-8", newline=None)
    head = list(islice(lines, _MAX_TITLE_ROWS))

    def split(separator: str) -> list[list[str]]:
        # A line of `#` comments is prose, whose words are not column names.
        kept = ("" if separator == " " and line.startswith("#") else line[:100_000] for line in head)
        return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in kept]

    starts = {separator: _start(split(separator), known) for separator in _SEPARATORS if separator in "".join(head)}
    if any(names > 1 for separator, (names, _, _) in starts.items() if separator != " "):
        starts.pop(" ", None)
    separator = max(starts, key=starts.__getitem__, default=",")
    names, found, index = starts.get(separator) or _start(split(separator), known)
    if not found:
        return None
    body: Iterable[str] = chain(head[-index:], lines)
    body = map(str.strip, body) if separator == " " else body
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return _gather(reader, 1 - index, bool(names), separator == ";")
    except csv.Error as error:
        raise InputError(f"line {reader.line_num - index}: a quotation mark is out of place ({error})") from error


def _read_workbook(file: Path, known: re.Pattern[str], wanted: str | None) -> Table | None:
    from python_calamine import CalamineWorkbook

    def as_text(rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
        for row in rows:
            yield [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]

    with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"has no sheet {wanted!r}, only {', '.join(map(repr, book.sheet_names))}")
        names = book.sheet_names if wanted is None else [wanted]
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    ends = [np.add(sheet.end or (0, 0), 1) for sheet in loaded.values()]
    check_range("the number of cells", int(np.prod(ends, axis=1).sum()), 0, _MAX_WORKBOOK_CELLS)
    sheets = {name: sheet.to_python(skip_empty_area=False) for name, sheet in loaded.items()}
    starts = {name: _start(list(as_text(rows[:_MAX_TITLE_ROWS])), known) for name, rows in sheets.items()}
    matches, found, _ = max(starts.values())
    best = [name for name, start in starts.items() if start[1] and min(start[0], 2) == min(matches, 2)]
    if len(best) > 1:
        raise InputError(f"sheets {best[0]!r} and {best[1]!r} both hold such a table; keep one, or give --sheet")
    index = -starts[best[0]][2] if found else 0
    return _gather(as_text(sheets[best[0]][index:]), index + 1, bool(matches), False) if found else None


def _gather(rows: Iterator[list[str]], first_row: int, has_header: bool, semicolons: bool) -> Table:
    """Store each cell as an index into the distinct texts, so that a repeated value is parsed only once."""
    top = next(rows)
    width = len(top)
    rows = rows if has_header else chain([top], rows)
    first_row += has_header
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    texts, blocks, done, offset = [], [np.empty(0, np.int32)], 0, 0
    while block := list(islice(rows, max(_CELLS_PER_BLOCK // width, 1))):
        if set(map(len, block)) != {width}:
            for number, row in enumerate(block, first_row + done):
                if "".join(row[width:]).strip():
                    raise InputError(f"row {number} has {len(row)} cells, but the table has {width} columns")
                row[:] = row[:width] + [""] * (width - len(row))
        done += len(block)
        check_range("the number of cells", done * width, 0, MAX_CELLS)
        cells = map(vocabulary.__getitem__, chain.from_iterable(block))
        blocks.append(np.fromiter(cells, np.int32, len(block) * width))
        if len(vocabulary) > _MAX_VOCABULARY:  # Python's strings take several times the memory of NumPy's
            texts.append(np.array(list(vocabulary), dtype="T"))
            offset += len(vocabulary)
            vocabulary = defaultdict(count(offset).__next__)
    distinct = np.strings.strip(np.concatenate([*texts, np.array(list(vocabulary), dtype="T")]))
    codes = np.concatenate(blocks).reshape(-1, width)
    blocks.clear()
    names = tuple(name.strip() for name in top) if has_header else ("",) * width
    table = Table(names, codes, distinct, np.arange(first_row, first_row + done, dtype=np.int32), semicolons)
    filled = (distinct != "")[codes]
    is_comment = np.strings.startswith(distinct, "#")[codes[:, 0]] & ~filled[:, 1:].any(axis=1)
    return table.subset(filled.any(axis=1) & ~is_comment)
