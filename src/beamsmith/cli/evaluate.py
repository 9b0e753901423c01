"""The command that judges a codebook on held-out users."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from beamsmith.channel.options import ChannelOptions
from beamsmith.cli.common import ActiveUsers, AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.cli.help import Heading
from beamsmith.codebook.formats.options import BeamFileOptions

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
    link: Annotated[
        bool | None,
        Heading.LINK.option(
            help="Add sum rate, block errors and leakage. [default: with --report]", show_default=False
        ),
    ] = None,
    together: Annotated[int, Heading.LINK.option(help="Users served at once, for --link.")] = 4,
    rf_chains: Annotated[int | None, Heading.LINK.option(help="RF chains, for --link. [default: one per user]")] = None,
    snr: Annotated[float, typer.Option(help="The median user's SNR from one element in dB.")] = 20.0,
    active_users: ActiveUsers = 10,
    feedback_bits: Annotated[int, Heading.LINK.option(help="Bits of channel feedback, for --link; 0 is exact.")] = 8,
    modulation: Annotated[
        Literal["qpsk", "16qam", "64qam"], Heading.LINK.option(help="For --link's block errors.")
    ] = "16qam",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Judge a codebook on held-out users."""
    from beamsmith.workflows.evaluate import evaluate

    hybrid = None
    if link or report:
        from beamsmith.link.cell import Hybrid
        from beamsmith.link.slot import SlotFormat

        chains = together if rf_chains is None else rf_chains
        hybrid = Hybrid(
            rf_chains=chains, users=together, feedback_bits=feedback_bits or None, slot=SlotFormat(modulation)
        )
    result = evaluate(
        codebook,
        channels,
        against=against,
        report=report,
        map_picture=map_picture,
        baselines=baselines,
        link=link,
        hybrid=hybrid,
        snr_db=snr,
        active_users=active_users,
        layout=layout,
        beam_file=beam_file,
        seed=seed,
    )
    show(result.to_json(), result.text(), as_json)
