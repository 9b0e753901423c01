"""Where a table starts, below any titles."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from beamsmith.io.columns import name_key
from beamsmith.io.numbers import is_number

MAX_TITLE_ROWS = 100


def header_row(rows: Sequence[Sequence[str]], known: Sequence[str]) -> tuple[int, int]:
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


def table_start(rows: Sequence[Sequence[str]], known: Sequence[str], header_optional: bool) -> tuple[int, bool]:
    """Return where the table starts, and whether with a header: if no name is known, the words above the numbers."""
    index, names = header_row(rows, known)
    if names or header_optional or not rows:
        return index, bool(names)
    index = max(index - 1, 0)
    return index, any(cell.strip() and not is_number(cell) for cell in rows[index])
