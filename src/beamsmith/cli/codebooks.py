"""Commands that learn codebooks."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import beamsmith
from beamsmith.antenna.options import ArrayOptions
from beamsmith.channel.options import ChannelOptions
from beamsmith.cli.blocks import GoalBlock, LandmarkBlock, SweepBlock
from beamsmith.cli.common import AsJson, Scheduler, Seed, Workers, show
from beamsmith.cli.conditions import ConditionsBlock
from beamsmith.cli.file_options import with_option_groups
from beamsmith.cli.flags import with_flags
from beamsmith.cli.help import Heading
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions
from beamsmith.core.errors import InputError
from beamsmith.radio.log_options import LogOptions

app = typer.Typer()

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The file to write, or a folder for several sectors. [default: codebook.json]"),
]
Bits = Annotated[int, typer.Option(help="Bits of the phase shifters, 1 to 8.")]
Reported = Annotated[int | None, typer.Option(help="Users report only this many strongest beams.")]


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path("beamsmith-demo"),
    users: Annotated[int, typer.Option(help="Users in the district.")] = 2000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Trace a small district, learn a codebook and write its report."""
    from beamsmith.workflows.demo import run_demo

    result = run_demo(output, users=users, seed=seed)
    report = output / "report.html"
    show(result.to_json() | {"report": report}, f"{result.text()}\n\nOpen {report} in a browser.", as_json)


@app.command()
@with_option_groups
def learn(
    channels: Annotated[list[Path], typer.Argument(help="A file of channels for each sector.")],
    sweep: SweepBlock,
    goal: GoalBlock,
    conditions: ConditionsBlock,
    layout: ChannelOptions,
    beam_file: BeamFileOptions,
    output: Output = None,
    bits: Bits = 3,
    probes: Annotated[int, typer.Option(help="Probe beams to sweep.")] = 64,
    against: Annotated[Path | None, typer.Option(help="The installed codebook, for --keep and --no-harm.")] = None,
    method: Annotated[
        str,
        typer.Option(help="probe, marl, drl, aco, direction-matching, full-channel, widened or best-steering."),
    ] = "probe",
    reported: Reported = None,
    uncalibrated: Annotated[
        bool, Heading.SIMULATED_RADIO.option("--uncalibrated", help="Simulate a random phase per element.")
    ] = False,
    phase_error: Annotated[
        float, Heading.SIMULATED_RADIO.option(help="Simulate phase offsets within ± this many degrees.")
    ] = 0.0,
    gain_error: Annotated[
        float, Heading.SIMULATED_RADIO.option(help="Simulate gain offsets of this deviation in dB.")
    ] = 0.0,
    position_error: Annotated[
        float, Heading.SIMULATED_RADIO.option(help="Simulate position errors of this many wavelengths.")
    ] = 0.0,
    dead_share: Annotated[float, Heading.SIMULATED_RADIO.option(help="Simulate this share of dead elements.")] = 0.0,
    budget: Annotated[
        int | None, Heading.TRIAL_AND_ERROR.option(help="Beam transmissions for marl, drl or aco.")
    ] = None,
    preset: Annotated[
        Literal["tuned", "published"] | None, Heading.TRIAL_AND_ERROR.option(help="MARL's settings.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Heading.TRIAL_AND_ERROR.option(help="Save marl or drl here, and resume from it.")
    ] = None,
    curve: Annotated[
        Path | None, Heading.TRIAL_AND_ERROR.option(help="Write the learning curve as .csv, .svg, .pdf or .png.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn a codebook on a simulated radio, from a file of channels."""
    from beamsmith.antenna.impairments import Impairments
    from beamsmith.learn.registry import SHAPING_METHODS
    from beamsmith.radio.receiver import Receiver
    from beamsmith.workflows.learn import Training

    if method not in SHAPING_METHODS and goal.coverage_floor is not None and goal.floor() is not None:
        raise InputError(f"only the methods {' and '.join(SHAPING_METHODS)} keep a coverage floor, not {method}")
    options: dict[str, Any] = {
        "goal": conditions.added_to(goal.goal(sweep.count(), bits)),
        "predict": sweep.designing(reported),
        "method": method,
        "against": against,
        "beam_file": beam_file,
        "probes": probes,
        "receiver": Receiver(snr_db=goal.snr, reported=reported),
        "impairments": Impairments(180 if uncalibrated else phase_error, gain_error, position_error, dead_share),
        "training": Training(budget, preset, checkpoint, curve),
        "layout": layout,
        "seed": seed,
    }
    _make_codebooks("learn", channels, options, output, workers, scheduler, as_json)


@app.command()
@with_option_groups
def probes(
    array: ArrayOptions,
    device: DeviceOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write (JSON).")] = Path("probes.json"),
    bits: Bits = 3,
    count: Annotated[int, typer.Option(help="Probe beams. An uncalibrated array wants two per element.")] = 64,
    reported: Reported = None,
    groups: Annotated[int, typer.Option(help="Send the probes as this many equal runs, each with its own report.")] = 1,
    separate_polarisations: Annotated[
        bool, typer.Option("--separate-polarisations", help="Let fit give each polarisation its own weights.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Design the beams to sweep while logging received power."""
    from beamsmith.workflows.fit import make_probes

    made = make_probes(
        array,
        bits=bits,
        count=count,
        reported=reported,
        groups=groups,
        separate_polarisations=separate_polarisations,
        device=device,
        seed=seed,
        output=output,
    )
    runs = f"Send them in order, and ask for a report after every {count // groups}. " * (groups > 1)
    runs += "Each lists the first polarisation's settings, then the second's. " * separate_polarisations
    text = (
        f"Wrote {output}: {count} probes of {bits} bits for a {made.array} array.\n"
        f"{runs}Log them in the columns user, beam and rsrp_dbm, with beams numbered from 0. "
        f"Then run: beamsmith fit LOG --probes {output}"
    )
    show({"probes": count, "bits": bits, **made.provenance}, text, as_json)


@app.command()
@with_option_groups
def fit(
    reports: Annotated[list[Path], typer.Argument(help="A log of received power (CSV or Excel) for each sector.")],
    probes: Annotated[Path, typer.Option(help="The beams that were logged: probes, or any installed codebook.")],
    sweep: SweepBlock,
    goal: GoalBlock,
    conditions: ConditionsBlock,
    log: LogOptions,
    array: ArrayOptions,
    device: DeviceOptions,
    beam_file: BeamFileOptions,
    landmarks: LandmarkBlock,
    output: Output = None,
    bits: Annotated[int | None, typer.Option(help="Bits of the phase shifters. [default: the probes']")] = None,
    against: Annotated[Path | None, typer.Option(help="The installed codebook, to estimate the gain over.")] = None,
    reported: Annotated[
        int | None,
        Heading.PREDICTION.option(
            help="With --predict, the strongest swept beams that users will report. [default: 4]"
        ),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fit a codebook to a log of received power."""
    if reported is not None and not sweep.predict:
        raise InputError("--reported goes with --predict; a log shows for itself how many beams its users report")
    options: dict[str, Any] = {
        "probes": probes,
        "goal": conditions.added_to(goal.goal(sweep.count(), bits)),
        "predict": sweep.designing(reported),
        "against": against,
        "landmarks": landmarks.parsed(),
        "log": log,
        "array": array,
        "device": device,
        "beam_file": beam_file,
        "seed": seed,
        "report": report,
    }
    _make_codebooks("fit", reports, options, output, workers, scheduler, as_json)


def _make_codebooks(
    verb: Literal["learn", "fit"],
    files: list[Path],
    options: dict[str, Any],
    output: Path | None,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Write one sector's codebook to a file, or several sectors' to a folder."""
    if len(files) == 1:
        if workers is not None or scheduler is not None:
            raise InputError("--workers and --scheduler share out several sectors, but only one file was given")
        output = output or Path("codebook.json")
        one = beamsmith.learn_codebook if verb == "learn" else beamsmith.fit_codebook
        result = one(files[0], output=output, **options)
        show(result.to_json(), f"Wrote {output}: {result.text()}", as_json)
        return
    output = output or Path("codebooks")
    several = beamsmith.learn_sectors if verb == "learn" else beamsmith.fit_sectors
    network = several(files, workers=workers, scheduler=scheduler, output=output, **options)
    summary = f"Wrote {len(network.sectors)} of {len(files)} codebooks to {output}."
    show(network.to_json(), f"{network.text()}\n{summary}".lstrip(), as_json)
    for name, cause in network.failures.items():
        typer.echo(f"error: nothing was written for {name}: {with_flags(cause)}", err=True)
    if network.failures:
        raise typer.Exit(1)
