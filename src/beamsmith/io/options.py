"""What a table cannot say about itself. This module loads no NumPy."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from beamsmith.core.errors import InputError

_CHOICES = {"dates": ("day-first", "month-first"), "decimal": ("point", "comma")}


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `table_options`, and the names in `columns` that some table has had."""

    columns: Mapping[str, str] = field(default_factory=dict)
    dates: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    found: set[str] = field(default_factory=set)


_current: ContextVar[TableOptions | None] = ContextVar("table_options", default=None)


def current_options() -> TableOptions:
    return _current.get() or TableOptions()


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
    if not isinstance(columns, Mapping):
        pairs = [text.partition("=") for text in ([columns] if isinstance(columns, str) else columns or ())]
        if not all(name and own for name, _, own in pairs):
            raise InputError("`columns=` takes NAME=HEADER, such as latitude=GPS_N")
        columns = {name: own for name, _, own in pairs}
    outer = current_options()
    choices = dates or outer.dates, decimal or outer.decimal, sheet or outer.sheet
    token = _current.set(TableOptions({**outer.columns, **columns}, *choices, outer.found))
    try:
        yield
    finally:
        _current.reset(token)
    for name in columns.keys() - outer.found:
        logging.getLogger("beamsmith").warning("no table has a column %r to read as %s", columns[name], name)
