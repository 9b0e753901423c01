"""Commands that work on measured sweeps of deployed beams."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.cli.common import AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.radio.log_options import LogOptions

app = typer.Typer()
VERDICT_STATUS = {"better": 0, "worse": 3, "inconclusive": 4}  # 1 and 2 are errors


@app.command()
@with_option_groups
def select(
    reports: Annotated[Path, typer.Argument(help="A log of sweeps over the installed beams (CSV or Excel).")],
    log: LogOptions,
    beams: Annotated[int, typer.Option(help="How many beams to keep.")] = 8,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the chosen beams (.csv or .json).")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Choose the best subset of installed beams, whose weights need not be known."""
    from beamsmith.workflows.select import select

    result = select(reports, beams, output, log=log, seed=seed)
    show(result.to_json(), result.text(), as_json)


@app.command()
@with_option_groups
def compare(
    installed: Annotated[Path, typer.Argument(help="The log taken with the installed codebook.")],
    new: Annotated[Path, typer.Argument(help="The log taken with the new codebook, on the same route.")],
    log: LogOptions,
    match: Annotated[
        str | None, typer.Option(help="Pair places by position, user or order. [default: what the logs allow]")
    ] = None,
    place_size: Annotated[
        float | None, typer.Option(metavar="METRES", help="The size of a place, when pairing by position.")
    ] = None,
    absent: Annotated[
        str | None, typer.Option(help="Places in only one log: skip them, or count them as no-signal in the other.")
    ] = None,
    blocks: Annotated[int, typer.Option(help="Stretches of the route that the bootstrap resamples.")] = 16,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say whether a new codebook measures better than the installed one.

    The exit status is the verdict: 0 better, 3 worse, 4 inconclusive.
    """
    from beamsmith.workflows.compare import compare

    result = compare(
        installed, new, log=log, match=match, place_size_m=place_size, absent=absent, blocks=blocks, seed=seed
    )
    show(result.to_json(), result.text(), as_json)
    raise typer.Exit(VERDICT_STATUS[result.outcome])
