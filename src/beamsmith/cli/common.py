"""Options and printing that several commands share."""

from typing import Annotated

import typer

from beamsmith.cli.flags import with_flags
from beamsmith.cli.help import Heading

Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of every random choice.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
ActiveUsers = Annotated[
    int, Heading.PREDICTION.option(help="Users whose follow-ups take air time, when a prediction is sized.")
]
Workers = Annotated[
    int | None, Heading.WORKERS.option(help="Processes that share the sectors or drops. [default: one a core]")
]
Scheduler = Annotated[
    str | None, Heading.WORKERS.option(metavar="ADDRESS", help="Share them out on this Dask cluster instead.")
]


def show(content: object, text: str, as_json: bool) -> None:
    """Print a result on standard output."""
    from beamsmith.core.files import to_json

    typer.echo(to_json(content) if as_json else with_flags(text))
