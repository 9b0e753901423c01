"""The one reader of CSV and Excel tables, and the one CSV writer."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading, writing
from beamsmith.io.columns import Table, name_key, some
from beamsmith.io.options import current_options, note_found

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_BYTES = 1 << 31
_MAX_WORKBOOK_BYTES = 1 << 28
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SUMMARY = re.compile("(grand|sub)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|count|std(ev|dev)?")
_UNIT = re.compile(r"(db[mi]?|[kmg]?hz|[kcm]?m|ft|deg(rees)?|rad|[mun]?s|h|m?w|[kmgt]b(it)?(s|ps)?)?")
_ROWS_FOR_A_PATTERN = 8
_log = logging.getLogger("beamsmith")


@contextmanager
def open_table(
    path: PathLike, kind: str, columns: Sequence[str], sheet: str | None = None, header_optional: bool = False
) -> Iterator[Table]:
    """Read a CSV or Excel file. Inside the block, every `InputError` is given the file's name.

    `kind` says what the file should be, such as "a traffic profile". `columns` are the names that the caller knows,
    as regular expressions in lower case; letter case, spaces and punctuation in the file do not matter.
    The header is the row that holds most of them, so titles above it are ignored. With `header_optional`, a file that
    names none is read from its first row of numbers. Afterwards one line says what was read, and what was not.
    """
    from beamsmith.io.cells import read_csv
    from beamsmith.io.workbooks import read_workbook

    renamed = {name_key(own): name for name, own in current_options().columns}
    known = [*columns, *renamed]
    with reading(path, kind) as file:
        if file.suffix.lower() in WORKBOOK_SUFFIXES:
            check_range("the size in bytes", file.stat().st_size, 0, _MAX_WORKBOOK_BYTES)
            table = read_workbook(file, known, header_optional, sheet)
        else:
            table = read_csv(text := read_text(file), known, header_optional)
            if not text.endswith(("\n", "\r")):
                _check_last_cell(table)
            del text
        table = _with_names(_data_rows(table), renamed)
        if not (table.has_header or (header_optional and len(table))):
            names = some([name for name in columns if name.isidentifier() and name[-1] != "_"][:6])
            raise InputError(f"has no header row; name its columns, such as {names}")
        if not len(table):
            raise InputError("has a header but no rows of data")
        yield table
    unread = [name for at, name in enumerate(table.names) if name and at not in table.account.read]
    summary = table.account.summary or f"{len(table):,} rows, as {kind}"
    _log.info("%s: %s%s", path, summary, f"; not read: {some(unread)}" if unread else "")


def _check_last_cell(table: Table) -> None:
    """A file that was cut in mid-number ends with no line break, and with fewer digits than the rows above."""
    column = len(table.names) - 1
    last = table.text_at(-1, column) if len(table) > _ROWS_FOR_A_PATTERN else None
    if last is None or not re.fullmatch(r"-?\d*", last) or (is_last := table.where(column, last.__eq__)).sum() > 1:
        return
    wholes = [found[0] for text in table.peek(column)[0] if text != last and (found := re.match(r"-?\d+", text))]
    if wholes and not last:
        _log.warning("the last line, row %d, ends early and may have been cut short", table.row_numbers[-1])
    elif wholes and all(len(whole) > len(last) and abs(int(whole)) > 3 * int(last.strip("-") or 0) for whole in wholes):
        table.refuse(is_last, column, "ends the file and looks cut short; delete or end that line")


def _data_rows(table: Table) -> Table:
    """Leave out empty rows, comments, repeats of the header, and summaries. A row of units joins the header."""
    blank = table.where(0, lambda text: not text or text.startswith(("#", "```")))
    header = table.where(0, table.names[0].__eq__) & table.has_header
    for column in range(1, len(table.names)):
        if not (blank.any() or header.any()):
            break
        blank &= table.is_empty(column)
        header &= table.where(column, table.names[column].__eq__)
    table = table.subset(~(blank | header))
    kept = np.ones(len(table), bool)
    for row in range(len(table) - 1, max(len(table) - 10, 0), -1):
        column = next(at for at in range(len(table.names)) if table.text_at(row, at))
        label = table.text_at(row, column)
        if not _SUMMARY.fullmatch(name_key(label)) or table.where(column, label.__eq__).sum() > 1:  # a user called Max
            break
        _log.warning("row %d, `%s`, was left out as a summary", table.row_numbers[row], label)
        kept[row] = False
    columns = range(len(table.names))
    if len(table) > 1 and table.has_header and all(_UNIT.fullmatch(name_key(table.text_at(0, at))) for at in columns):
        units = [table.text_at(0, at) for at in columns]
        kept[0] = False
        names = (
            n if name_key(n).endswith(name_key(u)) and u != "%" else f"{n} {u}"
            for n, u in zip(table.names, units, strict=True)
        )
        table = replace(table, names=tuple(names))
    return table.subset(kept)


def _with_names(table: Table, renamed: dict[str, str]) -> Table:
    """Give columns the names that an option asks for. One that is to be ignored gets none."""
    names = list(table.names)
    for column, key in enumerate(map(name_key, table.names)):
        if key in renamed:
            note_found([name := renamed[key]])
            names[column] = "" if name == "ignore" else name
            if names[column]:
                table.account.named_by_option.add(column)
    return replace(table, names=tuple(names), source=table.peek)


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
