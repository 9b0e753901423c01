"""The command that judges a codebook on held-out users."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.channel.options import ChannelOptions
from beamsmith.cli.common import AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.codebook.options import BeamFileOptions

app = typer.Typer()


@app.command()
@with_option_groups
def evaluate(
    codebook: Annotated[Path, typer.Argument(help="The codebook to judge (JSON).")],
    channels: Annotated[Path, typer.Argument(help="The site's channels. Only the held-out users count.")],
    layout: ChannelOptions,
    beam_file: BeamFileOptions,
    against: Annotated[
        Path | None, typer.Option(help="The installed codebook, in any format, to compare with.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report, with every baseline.")] = None,
    map_picture: Annotated[
        Path | None, typer.Option("--map", help="Save the users by serving beam as .png, .svg or .pdf.")
    ] = None,
    baselines: Annotated[bool, typer.Option("--baselines", help="Also fit the baselines to the other users.")] = False,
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
        layout=layout,
        beam_file=beam_file,
        seed=seed,
    )
    show(result.to_json(), result.text(), as_json)
