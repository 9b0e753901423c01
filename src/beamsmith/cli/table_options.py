"""The options that any command which reads a table takes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

from beamsmith.cli.file_options import with_option_groups
from beamsmith.cli.help import Heading
from beamsmith.io.options import table_options

_READ_NO_TABLE = ("demo", "reproduce")


@dataclass(frozen=True)
class TableBlock:
    column: Annotated[
        list[str] | None,
        Heading.TABLES.option(
            metavar="NAME=HEADER",
            help="Read a table's column or a map's property HEADER as NAME, such as latitude=GPS_N or floors=NSTOR. "
            "Repeatable.",
        ),
    ] = None
    dates: Annotated[
        str | None, Heading.TABLES.option(metavar="day-first|month-first", help="How to read 01/02/2027.")
    ] = None
    decimal: Annotated[
        str | None, Heading.TABLES.option(metavar="point|comma", help="The decimal mark, where 1.200 is unclear.")
    ] = None
    sheet: Annotated[
        str | None, Heading.TABLES.option(metavar="NAME", help="The sheet of a workbook that has several.")
    ] = None


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, and apply them to every table that it opens."""
    if command.__name__ in _READ_NO_TABLE:
        return command

    @wraps(command)
    def run(tables: TableBlock, **given: Any) -> None:
        with table_options(tables.column, dates=tables.dates, decimal=tables.decimal, sheet=tables.sheet):
            command(**given)

    own = [part.replace(kind=part.KEYWORD_ONLY) for part in inspect.signature(command).parameters.values()]
    tables = inspect.Parameter("tables", inspect.Parameter.KEYWORD_ONLY, annotation=TableBlock)
    vars(run)["__signature__"] = inspect.Signature([*own, tables])
    return with_option_groups(run)
