"""What a table cannot say about itself. This module loads no NumPy."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from beamsmith.core.errors import InputError

_CHOICES = {"dates": ("day-first", "month-first"), "decimal": ("point", "comma")}


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `table_options`. `columns` pairs a name that beamsmith knows with a table's own."""

    columns: tuple[tuple[str, str], ...] = ()
    dates: str | None = None
    decimal: str | None = None
    sheet: str | None = None


# The options in force, and the names in their `columns` that some table has had
_current: ContextVar[tuple[TableOptions, set[str]]] = ContextVar("table_options")


def _state() -> tuple[TableOptions, set[str]]:
    return _current.get((TableOptions(), set()))


def current_options() -> TableOptions:
    return _state()[0]


def note_found(names: Iterable[str]) -> None:
    """Record that a table had the columns that were given these names."""
    _state()[1].update(names)


@contextmanager
def applied(options: TableOptions) -> Iterator[set[str]]:
    """Read with exactly these options, as a worker or a later reading must. Yield the names that have been found."""
    token = _current.set((options, found := _state()[1]))
    try:
        yield found
    finally:
        _current.reset(token)


@contextmanager
def table_options(
    columns: Mapping[str, str] | Sequence[str] | None = None,
    *,
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Iterator[None]:
    """Say how every table that is opened inside the block is to be read.

    `columns` maps a name that beamsmith knows to a table's own, such as {"latitude": "GPS N"} or "latitude=GPS N".
    `dates` is `day-first` or `month-first`, `decimal` is `point` or `comma`, and `sheet` names a workbook's sheet.
    """
    for name, value in (("dates", dates), ("decimal", decimal)):
        if value not in (None, *_CHOICES[name]):
            raise InputError(f"`{name}=` must be {' or '.join(_CHOICES[name])}, not {value!r}")
    if isinstance(columns, Mapping):
        pairs = [*columns.items()]
    else:
        pairs = [text.partition("=")[::2] for text in ([columns] if isinstance(columns, str) else columns or ())]
    if not all(map(all, pairs)):
        raise InputError("`columns=` takes NAME=HEADER, such as latitude=GPS_N")
    outer = current_options()
    choices = dates or outer.dates, decimal or outer.decimal, sheet or outer.sheet
    with applied(TableOptions((*outer.columns, *pairs), *choices)) as found:
        yield
    for name, own in pairs:
        if name not in found:
            logging.getLogger("beamsmith").warning("no table has a column %r to read as %s", own, name)
