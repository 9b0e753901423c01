"""Commands for a whole network's maps and beams."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from beamsmith.cli.blocks import FloorBlock, ScenarioBlock
from beamsmith.cli.common import AsJson, Scheduler, Workers, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.cli.help import Heading
from beamsmith.core.errors import InputError
from beamsmith.radio.log_options import LogOptions

app = typer.Typer()

_NOISE_DBM = -113.2
_BEAMS = "standard (a full sweep), widened, separate, joint, a codebook, a folder of them, or a policy"
Step = Annotated[
    float | None, Option(metavar="METRES", help="The grid's step. [default: 5 on a map, else a tenth of a cell radius]")
]
Sectors = Annotated[list[str] | None, Option(metavar="NAMES", help="Sectors or whole sites that sleep, with commas.")]


@app.command()
@with_option_groups
def coverage(
    scenario: Annotated[str, Argument(help="A TOML file, or a built-in scenario such as city.")],
    setting: ScenarioBlock,
    log: LogOptions,
    output: Annotated[Path | None, Option("--output", "-o", help="A folder for the page, GeoTIFF and GeoJSON.")] = None,
    step: Step = None,
    beams: Annotated[str, Option("--beams", "--policy", metavar="NAME|PATH", help=f"{_BEAMS}.")] = "standard",
    beam_count: Annotated[int, Option(help="The number of widened, separate or joint beams.")] = 8,
    asleep: Sectors = None,
    hour: Annotated[float | None, Option(help="With --beams FOLDER from `energy`: follow its schedule then.")] = None,
    against: Annotated[str | None, Option(metavar="NAME|PATH", help="Also map the change from these beams.")] = None,
    against_asleep: Sectors = None,
    load: Annotated[float, Option(help="The share of the time for which other sectors send data.")] = 0.3,
    drive_test: Annotated[
        Path | None, Heading.DRIVE_TEST.option(help="A log with positions, which corrects the model.")
    ] = None,
    driven_beams: Annotated[
        str, Heading.DRIVE_TEST.option(metavar="NAME|PATH", help="The beams on air during it.")
    ] = "standard",
    cell_names: Annotated[
        Path | None, Heading.DRIVE_TEST.option(help="A table of its cells and their sectors.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Map a network's best server, RSRP, SINR and throughput."""
    from beamsmith.workflows.coverage import map_coverage

    result = map_coverage(
        scenario,
        output,
        step_m=step,
        beams=beams,
        beam_count=beam_count,
        asleep=_names(asleep),
        hour=hour,
        against=against,
        against_asleep=_names(against_asleep),
        load=load,
        drive_test=drive_test,
        driven_beams=driven_beams,
        cell_names=cell_names,
        log=log,
        workers=workers,
        scheduler=scheduler,
        **setting.arguments(),
    )
    where = f"Open {output / 'coverage.html'}." if output else "Give -o FOLDER to keep the maps."
    show(result.to_json(), f"{result.text()}\n{where}", as_json)


@app.command()
@with_option_groups
def joint(
    source: Annotated[str, Argument(help="A scenario, or with --probes a log of several cells.")],
    output: Annotated[Path, Option("--output", "-o", help="A folder for each sector's codebook.")],
    setting: ScenarioBlock,
    floor: FloorBlock,
    log: LogOptions,
    beams: Annotated[int, Option(help="Swept beams in each sector.")] = 8,
    compare: Annotated[bool, Option(help="Also learn without some blocks of ground, and judge in them.")] = True,
    block: Annotated[float, Option(metavar="METRES", help="The side of those blocks.")] = 20.0,
    probes: Annotated[Path | None, Option(help="The log's probes: one file, or a folder with each cell's.")] = None,
    bits: Annotated[int | None, Option(help="With a log: the phase shifters' bits. [default: the probes']")] = None,
    noise: Annotated[float, Option(metavar="DBM", help="With a log: the noise in one subcarrier.")] = _NOISE_DBM,
    calibrated: Annotated[bool, Option("--calibrated", help="With a log: do not estimate element offsets.")] = False,
    step: Step = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Learn every sector's swept beams together, with a predictor for each."""
    from beamsmith.learn.probing.goal import Goal
    from beamsmith.workflows.joint import fit_network, learn_network

    shared: dict[str, Any] = {"compare": compare, "block_m": block}
    no_log_options = FloorBlock(), LogOptions(sheet=log.sheet), None, _NOISE_DBM, False  # sites may have a sheet too
    if probes is not None:
        if setting.changes or setting.all_los or step is not None:
            raise InputError("--set, --all-los and --step are for a scenario, not for a log")
        goal = Goal(beams, bits, floor=floor.floor(), sector=floor.served())
        options: dict[str, Any] = {"seed": setting.seed, "noise_dbm": noise, "calibrated": calibrated, "log": log}
        result = fit_network(source, probes, goal, output, **options, **shared)
    elif Path(source).suffix not in ("", ".toml") or (floor, log, bits, noise, calibrated) != no_log_options:
        raise InputError("a log and its options need --probes; a scenario takes its bits and sectors from its settings")
    else:
        running: dict[str, Any] = {"step_m": step, "workers": workers, "scheduler": scheduler}
        result = learn_network(source, beams, output, **running, **shared, **setting.arguments())
    show(result.to_json(), f"{result.text()}\nThe codebooks are in {output / 'beams'}.", as_json)


def _names(given: list[str] | None) -> list[str]:
    return [name for names in given or () for name in names.split(",") if name.strip()]
