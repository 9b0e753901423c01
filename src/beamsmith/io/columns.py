"""A table's columns as numbers, labels or times, with errors that name the row and the column."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.errors import InputError

NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def name_key(name: str) -> str:
    """Return the letters and digits that identify a column's name.

    >>> name_key(" RSRP (dBm)") == name_key("rsrp_dbm")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def parse_number(text: str) -> float:
    """Return the number in `text`, whose decimal mark may be a comma, or NaN."""
    try:
        return float(text.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return np.nan


def _parse_complex(text: str) -> complex:
    if re.fullmatch(r"\([^ij]*\)", text):  # Python would read a spreadsheet's (90) as +90
        return np.nan
    try:
        return complex(text.replace(",", ".").replace("−", "-").replace("i", "j").replace(" ", ""))
    except ValueError:
        return np.nan


def is_number(text: str) -> bool:
    """Say whether `text` is a real or complex number."""
    return any(map(str.isdigit, text)) and not np.isnan(_parse_complex(text))


def _parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(f"1970-01-01 {text}" if text[2:3] == ":" else text)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def first_appearance(keys: Ints) -> tuple[Ints, Ints]:
    """Number equal keys 0, 1, ... in order of first appearance. Return the numbers, and where each first appears."""
    runs = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])
    _, first, inverse = np.unique(keys[runs], return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(first)).astype(np.int32)[inverse]
    return np.repeat(numbers, np.diff(runs, append=len(keys))), runs[np.sort(first)]


@dataclass(frozen=True, eq=False)
class Table:
    """Cell (r, c) holds `distinct[codes[r, c]]`, and `row_numbers` are the rows as a spreadsheet shows them.

    A column is given by its position, or by a name as `find` takes it.
    """

    names: tuple[str, ...]
    codes: Ints
    distinct: NDArray[Any]
    row_numbers: Ints
    semicolons: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def has_header(self) -> bool:
        return any(self.names)

    def subset(self, rows: Bools) -> Self:
        return self if rows.all() else replace(self, codes=self.codes[rows], row_numbers=self.row_numbers[rows])

    def matching(self, pattern: str) -> list[int]:
        """Return every column whose name matches, ignoring letter case, spaces and punctuation."""
        return [at for at, name in enumerate(self.names) if re.fullmatch(pattern.replace("_", ""), name_key(name))]

    def find(self, *names: str) -> int | None:
        """Return the column that has the first of these names to be present."""
        for columns in map(self.matching, names):
            if len(columns) > 1:
                first, second = (self.names[at] for at in columns[:2])
                raise InputError(f"columns `{first}` and `{second}` could both be the one needed; rename one")
            if columns:
                return columns[0]
        return None

    def require(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        column = self.find(*names)
        if column is None:
            found = ", ".join(name[:30] for name in self.names[:12] if name)
            raise InputError(f"has no column `{names[0]}`; its columns are {found}")
        return column

    def refuse(self, rows: Bools, column: int | str, cause: str) -> None:
        """If any of `rows` is true, stop at the first with "row 7, column `beam`: 'x' `cause`"."""
        if rows.any():
            row, at = int(rows.argmax()), self._at(column)
            name = f"`{self.names[at][:40]}`" if self.names[at] else at + 1
            text = self.distinct[self.codes[row, at]]
            shown = repr(text[:40]) if text else "an empty cell"
            raise InputError(f"row {self.row_numbers[row]}, column {name}: {shown} {cause}")

    def is_empty(self, column: int | str) -> Bools:
        texts, inverse = self._texts_of(column)
        return np.asarray((texts == "")[inverse])

    def labels(self, column: int | str) -> tuple[Ints, list[str]]:
        """Return each row's label as a number, and the labels in order of first appearance."""
        texts, inverse = self._texts_of(column)
        order, first = first_appearance(inverse)
        numbers: dict[str, int] = {}
        cleaned = (unicodedata.normalize("NFKC", text) for text in texts[inverse[first]].tolist())
        merged = np.fromiter((numbers.setdefault(text, len(numbers)) for text in cleaned), np.int32)
        return merged[order], [re.sub(r"^'(?=[-=+@])", "", text) for text in numbers]

    def texts(self, column: int | str) -> list[str]:
        numbers, labels = self.labels(column)
        return [labels[number] for number in numbers]

    def numbers(self, column: int | str, missing: Sequence[str] = ()) -> Floats:
        """Return finite numbers. Cells that hold one of the `missing` texts, such as `NO_VALUE`, give NaN."""
        return self._converted(column, missing, parse_number, float)

    def complexes(self, column: int | str) -> Complexes:
        """Return finite complex numbers, written like 1+2j or 1+2i."""
        return self._converted(column, (), _parse_complex, complex)

    def integers(self, column: int | str) -> Ints:
        values = self.numbers(column)
        self.refuse((values != np.rint(values)) | (np.abs(values) >= 2**31), column, "is not a usable whole number")
        return values.astype(np.int32)

    def times_s(self, column: int | str) -> Floats:
        """Return seconds from numbers, ISO 8601 dates (UTC unless they say) or times of day; NaN for anything else."""
        texts, inverse = self._texts_of(column)
        seconds = np.fromiter(map(parse_number, texts), float, len(texts))
        dated = np.isnan(seconds)
        seconds[dated] = list(map(_parse_time, texts[dated]))
        return np.asarray(np.where(np.isfinite(seconds), seconds, np.nan)[inverse])

    def _at(self, column: int | str) -> int:
        return self.require(column) if isinstance(column, str) else column

    def _texts_of(self, column: int | str) -> tuple[NDArray[Any], Ints]:
        codes = self.codes[:, self._at(column)]
        used = np.zeros(len(self.distinct), bool)
        used[codes] = True
        return self.distinct[used], (np.cumsum(used, dtype=np.int32) - 1)[codes]

    def _converted(
        self, column: int | str, missing: Sequence[str], parse: Callable[[str], Any], kind: type
    ) -> NDArray[Any]:
        texts, inverse = self._texts_of(column)
        values: NDArray[Any] = np.fromiter(map(parse, texts), kind, len(texts))
        absent = np.isin(values, [parse_number(text) for text in missing])
        unread = ~np.isfinite(values)
        spellings = {text.casefold() for text in missing}
        absent[unread] = [text.casefold() in spellings for text in texts[unread]]
        if (unread & ~absent).any():
            self.refuse((unread & ~absent)[inverse], column, "is not a finite number")
        doubtful = self._doubtful_marks(texts)
        if doubtful.any():
            self.refuse(doubtful[inverse], column, "could have a decimal mark or a thousands mark; write it plainly")
        values[absent] = np.nan
        return np.asarray(values[inverse])

    def _doubtful_marks(self, texts: NDArray[Any]) -> Bools:
        """Mark numbers like 1,234 or 1.234 where nothing in the file shows that the mark is a decimal one."""
        commas, points = (np.strings.find(texts, mark) >= 0 for mark in ",.")
        if commas.any() and not self.semicolons and all(map(_GROUPED.fullmatch, texts[commas])):
            return np.asarray(commas)
        if points.any() and all(map(_GROUPED.fullmatch, texts[points])):
            with_comma = self.distinct[np.strings.find(self.distinct, ",") >= 0]
            return np.asarray(points & any(map(is_number, with_comma)))
        return np.zeros(len(texts), bool)
