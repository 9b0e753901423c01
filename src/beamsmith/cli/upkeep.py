"""Commands that prepare a codebook for service and keep it up to date."""

from pathlib import Path
from typing import Annotated, Any

import typer

from beamsmith.channel.options import ChannelOptions
from beamsmith.cli.blocks import FloorBlock
from beamsmith.cli.common import AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.radio.log_options import LogOptions

app = typer.Typer()


@app.command("two-level")
@with_option_groups
def two_level(
    narrow: Annotated[Path, typer.Argument(help="The codebook of narrow beams.")],
    source: Annotated[Path, typer.Argument(help="The site's channels, or with --probes a log.")],
    floor: FloorBlock,
    layout: ChannelOptions,
    log: LogOptions,
    beam_file: BeamFileOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The wide beams and their children (JSON).")],
    probes: Annotated[Path | None, typer.Option(help="The beams that the log was measured on.")] = None,
    wide: Annotated[int | None, typer.Option(help="Wide beams. [default: the root of the narrow count]")] = None,
    children: Annotated[
        int | None, typer.Option(help="Narrow beams under each. [default: up to a third of the sweep]")
    ] = None,
    bits: Annotated[int | None, typer.Option(help="Phase bits. [default: the narrow beams']")] = None,
    snr: Annotated[float, typer.Option(help="The median user's SNR from one element, in dB.")] = 20.0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fit wide beams to narrow ones, for a search in two levels."""
    from beamsmith.workflows.two_level import two_level

    result = two_level(
        narrow,
        source,
        probes=probes,
        wide=wide,
        children=children,
        bits=bits,
        floor=floor.floor(),
        snr_db=snr,
        layout=layout,
        log=log,
        beam_file=beam_file,
        seed=seed,
        output=output,
    )
    show(result.to_json(), f"Wrote {output}: {result.text()}", as_json)


@app.command()
@with_option_groups
def adapt(
    folder: Annotated[Path, typer.Argument(help="Holds the state, the deployed codebook and the next sweep.")],
    log: LogOptions,
    reports: Annotated[Path | None, typer.Argument(help="The log of the sweep that was last asked for.")] = None,
    codebook: Annotated[Path | None, typer.Option(help="The deployed codebook. Give it the first time only.")] = None,
    probes: Annotated[int | None, typer.Option(help="Probes to send after a change. [default: 32]")] = None,
    probed_users: Annotated[int | None, typer.Option(help="Users to ask for on the probes. [default: 800]")] = None,
    trial_users: Annotated[int | None, typer.Option(help="Users to ask for in a trial. [default: 300]")] = None,
    reported: Annotated[int | None, typer.Option(help="Strongest beams that a user reports. [default: all]")] = None,
    false_alarm_rate: Annotated[float | None, typer.Option(help="False alarms per check. [default: 0.005]")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Seed of every random choice. [default: 0]")] = None,
    as_json: AsJson = False,
) -> None:
    """Monitor a deployed codebook, and repair it when the site changes."""
    from beamsmith.learn.adaptation.monitor import Upkeep
    from beamsmith.workflows.adapt import adapt

    options = {"probes": probes, "probed_users": probed_users, "trial_users": trial_users, "reported": reported}
    given: dict[str, Any] = {**options, "false_alarm_rate": false_alarm_rate, "seed": seed}
    given = {name: value for name, value in given.items() if value is not None}
    result = adapt(folder, reports, codebook=codebook, settings=Upkeep(**given) if given else None, log=log)
    show(result.to_json(), result.text(), as_json)
