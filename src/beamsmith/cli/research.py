"""The commands that score a researcher's own methods, and export data to train them on."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from beamsmith.cli.common import AsJson, Scheduler, Seed, show
from beamsmith.cli.help import Heading
from beamsmith.cli.sites import parse_site
from beamsmith.core.errors import InputError

app = typer.Typer()

ENTRANT_FAILED = 3
Beams = Annotated[int, Option(help="Beams that are swept.")]
Bits = Annotated[int, Option(help="Phase bits.")]
Reported = Annotated[int, Option(help="The strongest swept beams that a user reports for prediction; 0 for all.")]
Snr = Annotated[float, Option(help="The median user's SNR from one element, in dB.")]


@app.command()
def benchmark(
    output: Annotated[Path, Option("--output", "-o", help="The folder for the tables, the figures and the page.")],
    learner: Annotated[
        list[str] | None,
        Option(metavar="[LABEL=]FILE.py:NAME", help="A codebook learner; MODULE:NAME and built-in names work too."),
    ] = None,
    predictor: Annotated[
        list[str] | None, Option(metavar="[LABEL=]FILE.py:NAME", help="A beam predictor; MODULE:NAME works too.")
    ] = None,
    site: Annotated[
        list[str] | None,
        Option(help="A frozen site, such as district-v1, or a channels file. [default: every frozen site]"),
    ] = None,
    budget: Annotated[list[int] | None, Option(help="Beam transmissions for training. [default: 64]")] = None,
    seeds: Annotated[int, Option(help="How many seeds to run.")] = 5,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The first seed.")] = 0,
    beams: Beams = 8,
    bits: Bits = 3,
    refine: Annotated[int, Option(help="Follow-ups that a predictor may ask of each user.")] = 4,
    reported: Reported = 4,
    snr: Snr = 20.0,
    workers: Annotated[
        int | None, Heading.WORKERS.option(help="Processes that share the runs. [default: one a core]")
    ] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Score your own learner or predictor against ours and the fair rivals.

    Repeat --learner, --predictor, --site or --budget for more. The exit status is 3 if an entrant failed.
    """
    from beamsmith.workflows.benchmark import run_benchmark

    result = run_benchmark(
        output,
        learners=learner or (),
        predictors=predictor or (),
        sites=site or (),
        budgets=budget or (64,),
        seeds=seeds,
        seed=seed,
        beams=beams,
        bits=bits,
        refine=refine,
        reported=reported or None,
        snr_db=snr,
        workers=workers,
        scheduler=scheduler,
    )
    show(result.to_json(), result.text(), as_json)
    raise typer.Exit(ENTRANT_FAILED if result.failures else 0)


@app.command()
def dataset(
    source: Annotated[str, Argument(help="A frozen site, such as district-v1; a channels file; or for tracks a map.")],
    output: Annotated[Path, Option("--output", "-o", help="The .npz file to write.")],
    beams: Beams = 8,
    bits: Bits = 3,
    oversampling: Annotated[float, Option(help="Serving beams to a beamwidth; 1 gives the DFT beams.")] = 1.0,
    codebook: Annotated[
        Path | None, Option(help="Sweep these beams in place of widened ones, and use its serving beams if it has any.")
    ] = None,
    reported: Reported = 4,
    snr: Snr = 20.0,
    tracks: Annotated[
        int | None, Heading.USERS.option(help="Trace this many users who move along the streets.")
    ] = None,
    steps: Annotated[int | None, Heading.USERS.option(help="Samples in a track. [default: 16]")] = None,
    interval: Annotated[float | None, Heading.USERS.option(help="Milliseconds between them. [default: 40]")] = None,
    speed: Annotated[
        float | None, Heading.USERS.option(help="In m/s. [default: 1.4 on footways, 8.3 on roads]")
    ] = None,
    site: Annotated[str | None, Heading.SITE.option(metavar="LAT,LON", help="The mast on a map.")] = None,
    height: Annotated[float | None, Heading.SITE.option(help="That mast's height in metres. [default: 10]")] = None,
    bearing: Annotated[
        float | None, Heading.SITE.option(help="Where it faces, in degrees clockwise from north.")
    ] = None,
    array: Annotated[str | None, Heading.SITE.option(metavar="ROWSxCOLS", help="Its array. [default: 1x32]")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Export a labelled data set for beam prediction, with its split."""
    if tracks is None and (steps, interval, speed) != (None, None, None):
        raise InputError("--steps, --interval and --speed describe tracks, so they need --tracks")
    site_deg = None if site is None else parse_site(site)

    from beamsmith.channel.raytrace.mast import Mast
    from beamsmith.channel.raytrace.tracks import Tracks
    from beamsmith.workflows.dataset import make_dataset

    steps, interval = Tracks.steps if steps is None else steps, Tracks.interval_ms if interval is None else interval
    mast = Mast(Mast.height_m if height is None else height, bearing)
    result = make_dataset(
        source,
        output,
        beams=beams,
        bits=bits,
        oversampling=oversampling,
        codebook=codebook,
        reported=reported or None,
        snr_db=snr,
        tracks=None if tracks is None else Tracks(tracks, steps, interval, speed),
        site_deg=site_deg,
        mast=None if (height, bearing) == (None, None) else mast,
        array=array,
        seed=seed,
    )
    show(result.to_json(), f"{result.text()}\nWrote {output}.", as_json)
