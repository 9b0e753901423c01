"""The command that reruns the papers' experiments."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from beamsmith.cli.common import AsJson, show
from beamsmith.cli.help import Heading
from beamsmith.cli.sites import parse_site
from beamsmith.studies.registry import STUDIES

app = typer.Typer()

_WIDTH = max(map(len, STUDIES)) + 2
_LIST = "\b\nStudies:\n" + "\n".join(f"  {name:{_WIDTH}}{study.summary}" for name, study in STUDIES.items())


@app.command(epilog=_LIST)
def reproduce(
    study: Annotated[str, Argument(help="One of the studies below.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the data, the figures and the page.")],
    quick: Annotated[bool, Option("--quick", help="Run a small form, in under two minutes.")] = False,
    map_file: Annotated[
        Path | None, Heading.SITE.option("--map", help="A map to trace. [default: the generated district]")
    ] = None,
    site: Annotated[
        str | None,
        Heading.SITE.option(metavar="LAT,LON", help="The mast on that map. [default: the paper's, at Canary Wharf]"),
    ] = None,
    bearing: Annotated[
        float | None, Heading.SITE.option(help="Where the mast faces, in degrees clockwise from north.")
    ] = None,
    height: Annotated[float | None, Heading.SITE.option(help="The mast's height in metres. [default: 10]")] = None,
    channels: Annotated[Path | None, Heading.SITE.option(help="A channels file, in place of a map.")] = None,
    users: Annotated[int | None, Heading.SITE.option(help="Users for each of LOS and NLOS. [default: 1500]")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, help="The first seed. [default: 0]")] = None,
    seeds: Annotated[int | None, Option(help="How many seeds to run.")] = None,
    budget: Annotated[int | None, Option(help="Beam transmissions for every learner. [default: 200000]")] = None,
    beams: Annotated[int | None, Option(help="Beams in a codebook.")] = None,
    bits: Annotated[int | None, Option(help="Phase bits. [default: 3]")] = None,
    learner: Annotated[list[str] | None, Option(help="A learner to compare; repeat it for more.")] = None,
    hardware: Annotated[
        Literal["calibrated", "uncalibrated", "both"] | None, Option(help="For `measurements`. [default: both]")
    ] = None,
    scenario: Annotated[
        str | None, Heading.NETWORK_STUDIES.option(help="For the network studies: a TOML file or a built-in name.")
    ] = None,
    drops: Annotated[
        int | None, Heading.NETWORK_STUDIES.option(help="For the network studies: how many drops.")
    ] = None,
    scheduler: Annotated[
        str | None, Heading.NETWORK_STUDIES.option(help="For the network studies: a Dask scheduler's address.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rerun an experiment from one of the two papers."""
    site_deg = None if site is None else parse_site(site)

    from beamsmith.workflows.reproduce import reproduce

    result = reproduce(
        study,
        output,
        quick=quick,
        map_file=map_file,
        site_deg=site_deg,
        bearing_deg=bearing,
        height_m=height,
        channels=channels,
        users=users,
        seed=seed,
        seeds=seeds,
        budget=budget,
        beams=beams,
        bits=bits,
        learners=learner or None,
        hardware=hardware,
        scenario=scenario,
        drops=drops,
        scheduler=scheduler,
    )
    show(result.to_json(), result.text(), as_json)
