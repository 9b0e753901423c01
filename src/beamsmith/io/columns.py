"""A table's columns as numbers or labels, with errors that name the row and the column."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.io.numbers import DOUBTFUL, decimal_marks, parse_complex, parse_number
from beamsmith.io.options import current_options

Cells: TypeAlias = tuple[list[str], Ints]  # a column's texts, and each row's index into them

NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "nil", "-", "--", "---")
ANY = (-np.inf, np.inf)
_LONGEST_NAME = 200
_ESCAPED = re.compile(r"^'(?=[-=+@])")  # as `write_csv` keeps a text from being a formula
_PERCENT = re.compile(r"%|percent|pct", re.IGNORECASE)


def name_key(name: str) -> str:
    """Return the letters and digits that identify a column's name.

    >>> name_key(" RSRP (dBm)") == name_key("rsrp_dbm")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name[:_LONGEST_NAME]).casefold())


def some(names: Sequence[str], most: int = 12) -> str:
    """List the first few names, for a message."""
    return ", ".join(name[:40] for name in names[:most]) + (", ..." if len(names) > most else "")


def first_appearance(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """Number equal keys 0, 1, ... in order of first appearance. Return the numbers, and where each first appears."""
    runs = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])
    _, first, inverse = np.unique(keys[runs], return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(first)).astype(np.int32)[inverse]
    return np.repeat(numbers, np.diff(runs, append=len(keys))), runs[np.sort(first)]


@dataclass(eq=False)
class Account:
    """How a table was read, for the line that says so. Its subsets share one."""

    summary: str = ""
    read: set[int] = field(default_factory=set)
    named_by_option: set[int] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)  # that must be decimal ones, or a value would be out of range


@dataclass(frozen=True, eq=False)
class Table:
    """`source(c)` gives column c's cells, and `row_numbers` are the rows as a spreadsheet shows them.

    A column is given by its position, or by a name as `find` takes it. `usual_mark` is the decimal mark that goes
    with the file's separator.
    """

    names: tuple[str, ...]
    source: Callable[[int], Cells]
    row_numbers: Ints
    usual_mark: str = "."
    account: Account = field(default_factory=Account)
    _loaded: dict[int, Cells] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def has_header(self) -> bool:
        return any(self.names)

    def describe(self, summary: str) -> None:
        """Say what was read, such as "117 sweeps of 8 beams". It is printed with the columns that were not."""
        self.account.summary = summary

    def subset(self, rows: Bools) -> Self:
        def source(column: int) -> Cells:
            texts, codes = self.peek(column)
            kept, used = codes[rows], np.zeros(len(texts), bool)
            used[kept] = True
            return [texts[at] for at in np.flatnonzero(used).tolist()], (np.cumsum(used, dtype=np.int32) - 1)[kept]

        return self if rows.all() else replace(self, source=source, row_numbers=self.row_numbers[rows])

    def stacked(self, columns: Sequence[int], key: str, heads: Sequence[str]) -> "Table":
        """Put `columns` one below another as a last column, after a column `key` that holds their `heads`."""

        def source(column: int) -> Cells:
            if column < len(self.names):
                return self.peek(column)[0], np.tile(self.peek(column)[1], len(columns))
            if column == len(self.names):
                return list(heads), np.repeat(np.arange(len(columns)), len(self))
            texts, codes = zip(*map(self.cells, columns), strict=True)
            offsets = np.cumsum([0, *map(len, texts)])[:-1, None]
            return [text for part in texts for text in part], (np.array(codes) + offsets).ravel()

        names = ("" if at in columns else name for at, name in enumerate(self.names))
        return Table((*names, key, ""), source, np.tile(self.row_numbers, len(columns)), self.usual_mark, self.account)

    def matching(self, pattern: str) -> list[int]:
        """Return every column whose name matches, ignoring letter case, spaces and punctuation."""
        matches = re.compile(pattern.replace("_", "")).fullmatch
        return [at for at, key in enumerate(self._keys) if matches(key)]

    def find(self, *names: str) -> int | None:
        """Return the column that an option gave one of these names, or else that has the first to be present."""
        found = list(map(self.matching, names))
        for columns in [set().union(*found) & self.account.named_by_option, *found]:
            if len(columns) > 1:
                first, second = (self.names[at] for at in sorted(columns)[:2])
                choice = f"`columns='{names[0] if names[0].isidentifier() else name_key(first)}={name_key(first)}'`"
                raise InputError(f"columns `{first}` and `{second}` could both be the one needed; choose, as {choice}")
            if columns:
                return min(columns)
        return None

    def require(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        if (column := self.find(*names)) is None:
            raise self.lacks(f"column `{names[0]}`", f"`columns='{names[0]}=NAME'`")
        return column

    def lacks(self, what: str, option: str) -> InputError:
        listed = some([name for name in self.names if name], 24)
        return InputError(f"has no {what}; its columns are {listed}; name it with {option}")

    def refuse(self, rows: Bools, column: int | str, cause: str) -> None:
        """If any of `rows` is true, stop at the first with "row 7, column `beam`: 'x' `cause`"."""
        if rows.any():
            row, at = int(rows.argmax()), self._at(column)
            name = f"`{self.names[at][:40]}`" if self.names[at] else at + 1
            text = self.text_at(row, at)
            raise InputError(
                f"row {self.row_numbers[row]}, column {name}: {repr(text[:40]) if text else 'an empty cell'} {cause}"
            )

    def peek(self, column: int) -> Cells:
        """Like `cells`, but the column does not count as read."""
        if column not in self._loaded:
            self._loaded[column] = self.source(column)
        return self._loaded[column]

    def cells(self, column: int | str) -> Cells:
        self.account.read.add(at := self._at(column))
        return self.peek(at)

    def text_at(self, row: int, column: int) -> str:
        texts, codes = self.peek(column)
        return texts[int(codes[row])]

    def where(self, column: int | str, test: Callable[[str], object]) -> Bools:
        """Mark the rows whose cell passes the test."""
        texts, codes = self.peek(self._at(column))
        passed = np.fromiter(map(bool, map(test, texts)), bool, len(texts))
        return passed[codes] if passed.any() else np.zeros(len(self), bool)

    def is_empty(self, column: int | str) -> Bools:
        return self.where(column, "".__eq__)

    def labels(self, column: int | str, fold_case: bool = False) -> tuple[Ints, list[str]]:
        """Return each row's label as a number, and the labels in order of first appearance."""
        texts, codes = self.cells(column)
        first = np.full(len(texts), len(codes), np.int32)
        np.minimum.at(first, codes, np.arange(len(codes), dtype=np.int32))
        order = np.argsort(first)
        labels = [unicodedata.normalize("NFKC", texts[at]) for at in order.tolist()]
        labels = [_ESCAPED.sub("", label) if label[:1] == "'" else label for label in labels]
        keys = list(map(str.casefold, labels)) if fold_case else labels
        numbers: Ints = np.argsort(order).astype(np.int32)
        if len(set(keys)) < len(keys):
            merged, firsts = first_appearance(np.array(keys, object))
            numbers, labels = merged[numbers], [labels[at] for at in firsts]
        return numbers[codes], labels

    def texts(self, column: int | str, fold_case: bool = False) -> list[str]:
        numbers, labels = self.labels(column, fold_case)
        return [labels[number] for number in numbers.tolist()]

    def numbers(self, column: int | str, missing: Sequence[str] = (), within: tuple[float, float] = ANY) -> Floats:
        """Return finite numbers `within` a range. Cells that hold a `missing` text, such as `NO_VALUE`, give NaN."""
        return np.asarray(self.distinct_numbers(column, missing, within)[self.cells(column)[1]])

    def distinct_numbers(
        self, column: int | str, missing: Sequence[str] = (), within: tuple[float, float] = ANY
    ) -> Floats:
        """Like `numbers`, for each of the texts that `cells` returns."""
        values = self._converted(column, missing, parse_number, float, within)
        low, high = within
        self._refuse_texts((values < low) | (values > high), column, f"must be between {low:,g} and {high:,g}")
        return values

    def complexes(self, column: int | str) -> Complexes:
        """Return finite complex numbers, written like 1+2j or 1+2i."""
        return np.asarray(self._converted(column, (), parse_complex, complex, ANY)[self.cells(column)[1]])

    def integers(self, column: int | str) -> Ints:
        values = self.distinct_numbers(column)
        wrong = (values != np.rint(values)) | (np.abs(values) >= 2**31)
        self._refuse_texts(wrong, column, "is not a usable whole number")
        return values.astype(np.int32)[self.cells(column)[1]]

    def in_percent(self, column: int) -> bool:
        return bool(_PERCENT.search(self.names[column])) or any(text.endswith("%") for text in self.peek(column)[0])

    def shares(self, column: int, missing: Sequence[str] = ()) -> Floats:
        """Return numbers that may be percentages, by their own sign or the column's name, as parts of one."""
        values = self.numbers(column, missing, (0, 300 if self.in_percent(column) else np.inf))
        signed = self.where(column, lambda text: text.endswith("%"))
        if _PERCENT.search(self.names[column]):
            return np.where(signed, values, values / 100)
        self.refuse(signed.any() & ~signed & (values > 1), column, "has no % sign, where other rows have one")
        return values

    @cached_property
    def _keys(self) -> list[str]:
        return list(map(name_key, self.names))

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for column in range(len(self.names)) for mark in decimal_marks(self.peek(column)[0])}

    def _unit(self, column: int) -> re.Pattern[str]:
        """Match the unit in a cell such as "12 m": the one that ends the column's name, or one that needs no other."""
        word = "".join(re.findall("[a-z]+", self.names[column].lower())[1:][-1:])
        return re.compile(rf"(?<=\d)\s*({word or 'dbm'}{'|°' * (word != 'rad')})$", re.IGNORECASE)

    def _at(self, column: int | str) -> int:
        return self.require(column) if isinstance(column, str) else column

    def _refuse_texts(self, wrong: Bools, column: int | str, cause: str) -> None:
        if wrong.any():
            self.refuse(wrong[self.cells(column)[1]], column, cause)

    def _converted(
        self,
        column: int | str,
        missing: Sequence[str],
        parse: Callable[[str], Any],
        kind: type,
        within: Sequence[float],
    ) -> NDArray[Any]:
        texts, unit = self.cells(column)[0], self._unit(self._at(column))
        if any(map(unit.search, texts[:10])):
            texts = [unit.sub("", text) for text in texts]
        values: NDArray[Any] = np.fromiter(map(parse, texts), kind, len(texts))
        absent = np.isin(values, [parse_number(text) for text in missing])
        unread = np.flatnonzero(~np.isfinite(values))
        spellings = {text.casefold() for text in missing}
        absent[unread] = [texts[at].casefold() in spellings for at in unread]
        self._refuse_texts(~np.isfinite(values) & ~absent, column, "is not a finite number")
        values[absent] = np.nan
        self._apply_thousands_marks(column, texts, values, within)
        return values

    def _apply_thousands_marks(
        self, column: int | str, texts: list[str], values: NDArray[Any], within: Sequence[float]
    ) -> None:
        """Settle cells like 1.200 by the column's other cells, its range, an option, or the whole file; or refuse."""
        shown, absent = decimal_marks(texts), np.isnan(values)
        for mark in sorted({".", ","} - shown):
            doubtful = np.array([mark in text and bool(DOUBTFUL.fullmatch(text)) for text in texts], bool) & ~absent
            thousands = np.rint(1000 * values.real[doubtful])
            if not len(thousands) or thousands.min() < within[0] or thousands.max() > within[1]:
                self.account.marks.update(mark * bool(len(thousands)))
                continue
            stated = {"point": ".", "comma": ","}.get(current_options().decimal or "", mark)
            if shown or stated != mark:
                values[doubtful] = thousands
            # No program writes 1.200 beside a plain 350, unless the mark groups thousands.
            elif not current_options().decimal and (
                (self._marks | self.account.marks or {self.usual_mark}) != {mark}
                or ((thousands % 10 == 0).any() and any(text.lstrip("-0").isdecimal() for text in texts))
            ):
                advice = "give `decimal='point'` or `decimal='comma'`"
                self._refuse_texts(doubtful, column, f"could have a decimal mark or a thousands mark; {advice}")
