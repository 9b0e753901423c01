"""Commands that bring other tools' files in and send codebooks out."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.antenna.options import ArrayOptions
from beamsmith.channel.options import ChannelOptions, SourceOptions
from beamsmith.cli.common import AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions

app = typer.Typer()
OVER_THE_LIMIT = 3


@app.command()
@with_option_groups
def channels(
    source: Annotated[
        str,
        typer.Argument(
            help="A DeepMIMO folder; Sionna's arrays or a matrix (.npz, .npy, .mat); Wireless InSite paths; "
            "a table of rays; or tr38901-uma or tr38901-umi."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The channel file to write (.npz).")],
    layout: ChannelOptions,
    options: SourceOptions,
    device: DeviceOptions,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Make a channel file from DeepMIMO, Sionna, rays, a matrix or TR 38.901."""
    from beamsmith.workflows.channels import import_channels

    result = import_channels(source, output, layout=layout, options=options, device=device, seed=seed)
    show(result.to_json(), f"Wrote {output}. {result.text()}", as_json)


@app.command()
@with_option_groups
def export(
    codebook: Annotated[Path, typer.Argument(help="The codebook or probes: JSON, CSV, Excel, NumPy, MATLAB or ns-3.")],
    array: ArrayOptions,
    device: DeviceOptions,
    beam_file: BeamFileOptions,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")] = None,
    format: Annotated[
        str | None, typer.Option(help="csv, npy, mat, ns3, oai, tmytek or json. [default: from the name]")
    ] = None,
    values: Annotated[str | None, typer.Option(help="indices, degrees or complex. [default: indices]")] = None,
    bits: Annotated[int | None, typer.Option(help="Round the phases to this many bits first.")] = None,
    power: Annotated[float | None, typer.Option(metavar="DBM", help="Power fed to the whole array, for EIRP.")] = None,
    eirp_limit: Annotated[float | None, typer.Option(metavar="DBM", help="The highest EIRP allowed.")] = None,
    max_gain: Annotated[float | None, typer.Option(metavar="DB", help="A TMYTEK channel's highest gain.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a codebook for a device or another tool, and report each beam's gain and sidelobe.

    The exit status is 3 if a beam exceeds the EIRP limit.
    """
    from beamsmith.workflows.export import export

    result = export(
        codebook,
        output,
        format=format,
        values=values,
        bits=bits,
        power_dbm=power,
        eirp_limit_dbm=eirp_limit,
        max_gain_db=max_gain,
        array=array,
        device=device,
        beam_file=beam_file,
    )
    show(result.to_json(), f"Wrote {output}: {result.text()}" if output else result.text(), as_json)
    raise typer.Exit(OVER_THE_LIMIT if result.beams_over_limit else 0)
