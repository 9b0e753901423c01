"""From text to a header and cells. Python's sniffer picks the separator, and Arrow splits the rows."""

import csv
import io
import re
from collections import deque
from collections.abc import Sequence
from itertools import islice, tee
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from beamsmith.core.arrays import Ints
from beamsmith.core.compiled import thread_count
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.columns import Cells, Table
from beamsmith.io.headers import MAX_TITLE_ROWS, table_start

MAX_CELLS = 400_000_000
_SEPARATORS = "\t;|,"
_BLOCK = 1 << 22  # bytes; no row may be longer
_QUICK_BLOCK = 1 << 20  # stays in the processor's cache
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
_TEXT = pa.dictionary(pa.int32(), pa.string())  # so that a repeated value is parsed only once


def read_csv(text: str, known: Sequence[str], header_optional: bool) -> Table:
    head = [line[0] for line in islice(_LINE.finditer(text, 0, _BLOCK), MAX_TITLE_ROWS)]

    def cells(line: str) -> list[str]:
        parts = re.split(f"[{_SEPARATORS}]", line.strip("\r\n"))
        return parts if parts[1:] or line.startswith("#") else line.split()

    index, has_header = table_start([cells(line[:100_000]) for line in head], known, header_optional)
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
    top, size = _row_at(body, 0, separator)
    if _row_at(body, size, separator)[0][len(top) :] == [""]:  # every row but the header ends in a separator
        body = body[:size] + body[size:].replace(f"{separator}\n", "\n").replace(f"{separator}\r", "\r")
    names = [name.strip() for name in top] if has_header else [""] * len(top)
    columns, numbers = _split(body, size * has_header, separator, len(top), index + 1 + has_header)
    return table_of(names, columns, numbers, "," if separator == ";" else ".")


def _row_at(text: str, start: int, separator: str) -> tuple[list[str], int]:
    """Return the cells of the row that begins at character `start`, and its length."""
    lines, again = tee(line[0] for line in _LINE.finditer(text, start, _BLOCK))
    reader = csv.reader(lines, delimiter=separator)
    return next(reader, None) or [""], sum(map(len, islice(again, reader.line_num)))


def _split(body: str, start: int, separator: str, width: int, first_row: int) -> tuple[pa.Table, Ints]:
    """Return the cells from character `start` on, and the rows' numbers.

    Arrow hands back rows of another width, which are padded.
    """
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names, quoted = list(map(str, range(width))), '"' in body
    data = pa.py_buffer(memoryview(body.encode())[len(body[:start].encode()) :] or b"\n")

    def read(threads: bool, block_size: int, handler: Any) -> pa.Table:
        return arrow_csv.read_csv(
            data,
            arrow_csv.ReadOptions(use_threads=threads, block_size=block_size, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False, invalid_row_handler=handler
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, _TEXT)),
        )

    try:
        columns = read(len(data) > _BLOCK and thread_count() > 1, _QUICK_BLOCK, None)
    except pa.ArrowInvalid:  # Arrow numbers the uneven rows only on one thread
        columns = read(False, _BLOCK, set_aside)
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
        columns = pa.concat_tables([columns, gathered(rows, width)]).take(np.argsort(places, kind="stable"))
    return columns, numbers


def gathered(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    columns = ([row[at] if at < len(row) else "" for row in rows] for at in range(width))
    return pa.table({str(at): pa.array(column, _TEXT) for at, column in enumerate(columns)})


def table_of(names: Sequence[str], columns: pa.Table, row_numbers: Ints, usual_mark: str = ".") -> Table:
    def source(at: int) -> Cells:
        column = columns.column(at).combine_chunks()
        return [text.strip(" \t\r\n\0\xa0") for text in column.dictionary.to_pylist()], column.indices.to_numpy()

    return Table(tuple(names), source, row_numbers, usual_mark)
