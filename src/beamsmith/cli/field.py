"""Commands that work on measured sweeps of deployed beams."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from beamsmith.cli.blocks import PredictBlock
from beamsmith.cli.common import AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.core.errors import InputError
from beamsmith.radio.log_options import LogOptions

app = typer.Typer()
VERDICT_STATUS = {"better": 0, "worse": 3, "inconclusive": 4}  # 1 and 2 are errors


@app.command()
@with_option_groups
def select(
    reports: Annotated[Path, typer.Argument(help="A log of sweeps over the installed beams (CSV or Excel).")],
    log: LogOptions,
    search: PredictBlock,
    beams: Annotated[int, typer.Option(help="How many beams to keep.")] = 8,
    reported: Annotated[
        int | None,
        typer.Option(help="With --predict, the strongest swept beams that users will report. [default: all]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the chosen beams (.csv or .json).")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Choose the best subset of installed beams, whose weights need not be known."""
    from beamsmith.workflows.select import select

    if reported is not None and not search.predict:
        raise InputError("--reported goes with --predict")
    result = select(reports, beams, output, predict=search.predicting(refine=0, reported=reported), log=log, seed=seed)
    show(result.to_json(), result.text(), as_json)


@app.command()
@with_option_groups
def predict(
    beams: Annotated[Path, typer.Argument(help="What fit, learn or select wrote with --predict.")],
    reports: Annotated[Path, typer.Argument(help="Users' reports on swept and serving beams (CSV or Excel).")],
    log: LogOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The choices to write (CSV).")] = Path("choices.csv"),
    top: Annotated[int, typer.Option(help="1 for the beam to serve on, or more for those to measure next.")] = 1,
    ahead: Annotated[
        float | None, typer.Option(metavar="MS", help="Follow each user's timed reports, and predict this far ahead.")
    ] = None,
    unreported: Annotated[
        Literal["weaker", "unknown"], typer.Option(help="What it means that a swept beam is missing from a report.")
    ] = "weaker",
    unfamiliar: Annotated[
        Literal["refuse", "accept"], typer.Option(help="What to do if most users look like nobody in the log.")
    ] = "refuse",
    as_json: AsJson = False,
) -> None:
    """Name each user's narrow beam from a few reports."""
    from beamsmith.workflows.predict import predict

    result = predict(
        beams, reports, output, top=top, ahead_ms=ahead, unreported=unreported, unfamiliar=unfamiliar, log=log
    )
    show(result.to_json(), f"Wrote {output}: {result.text()}", as_json)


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
    blocks: Annotated[
        int | None,
        typer.Option(help="Resample this many stretches of the route. [default: from the fading in the logs]"),
    ] = None,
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
