"""The command that judges a codebook on held-out users."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.cli.common import AsJson, Seed, show

app = typer.Typer()


@app.command()
def evaluate(
    codebook: Annotated[Path, typer.Argument(help="The codebook to judge (JSON).")],
    channels: Annotated[Path, typer.Argument(help="The site's channels. Only the held-out users count.")],
    against: Annotated[Path | None, typer.Option(help="The installed codebook (JSON) to compare with.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report, with every baseline.")] = None,
    map_picture: Annotated[
        Path | None, typer.Option("--map", help="Save the users by serving beam as .png, .svg or .pdf.")
    ] = None,
    baselines: Annotated[bool, typer.Option("--baselines", help="Also fit the baselines to the other users.")] = False,
    array: Annotated[str | None, typer.Option(help="The array, such as 1x32, in place of the channel file's.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Judge a codebook on held-out users."""
    from beamsmith.workflows.evaluate import evaluate

    result = evaluate(
        codebook,
        channels,
        against=against,
        report=report,
        map_picture=map_picture,
        baselines=baselines,
        array=array,
        seed=seed,
    )
    show(result.to_json(), result.text(), as_json)
