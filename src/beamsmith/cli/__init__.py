"""The `beamsmith` command: parse, call a workflow, print.

Each module adds a few commands. They import their workflow only when they run, so that `--help` loads no NumPy.
`main` turns the errors that a user can act on into one line.
"""

import atexit
import gc
import io
import logging
import re
import sys
from typing import Annotated

import typer

from beamsmith.cli import (
    codebooks,
    coverage,
    evaluate,
    exchange,
    field,
    network,
    reproduce,
    research,
    sites,
    train,
    upkeep,
)
from beamsmith.cli.flags import with_flags
from beamsmith.cli.help import GroupedCommand, GroupedCommands
from beamsmith.cli.table_options import with_table_options
from beamsmith.core.errors import BeamsmithError
from beamsmith.core.guard import guarding_inputs

app = typer.Typer(
    cls=GroupedCommands,
    help="Shape a millimetre-wave base station's beams to its site, and plan which sectors can sleep.",
    epilog="To begin, run `beamsmith demo`. `beamsmith COMMAND --help` lists a command's options.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (codebooks, evaluate, sites, exchange, field, upkeep, coverage, network, train, reproduce, research):
    for command in group.app.registered_commands:
        command.callback = command.callback and with_table_options(command.callback)
        command.cls = GroupedCommand
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"beamsmith {version('beamsmith')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


class _FlagFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "warning: " * (record.levelno >= logging.WARNING) + with_flags(record.getMessage())


def main() -> None:
    """Run the command, and turn errors that the user can act on into one line."""
    atexit.register(gc.freeze)  # Python would otherwise spend 0.1 s on freeing memory that the system takes back anyway
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr, for encodings that lack a character
    log = logging.getLogger("beamsmith")
    handler = logging.StreamHandler()
    handler.setFormatter(_FlagFormatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with guarding_inputs(re.sub("^(--[a-z-]+=|-o)", "", word) for word in sys.argv[1:]):
            app(prog_name="beamsmith")
    except BeamsmithError as error:
        sys.exit("error: " + " ".join(with_flags(str(error)).splitlines()))
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory; try fewer users, beams or elements")
