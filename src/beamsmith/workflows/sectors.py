"""`learn` and `fit` for a whole network: one file and one codebook for each sector, on many cores or a cluster."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeAlias

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.core.checkpoints import held
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.executors import run_tasks
from beamsmith.core.files import PathLike, check_writable, reading
from beamsmith.core.guard import guarding_inputs
from beamsmith.core.progress import progress
from beamsmith.io.options import TableOptions, applied, current_options, note_found
from beamsmith.learn.calibration.options import Landmarks
from beamsmith.learn.probing.goal import Goal
from beamsmith.radio.reports import Reports
from beamsmith.workflows.fit import fit_codebook
from beamsmith.workflows.learn import Training, check_request, learn_codebook
from beamsmith.workflows.learned import Learned
from beamsmith.workflows.printing import aligned

_Source: TypeAlias = ChannelSet | Reports | PathLike

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class LearnedSectors:
    """What each sector learned, by name. A sector that could not is in `failures`, with the cause."""

    sectors: dict[str, Learned]
    failures: dict[str, str]

    def to_json(self) -> dict[str, Any]:
        return {"sectors": {name: each.to_json() for name, each in self.sectors.items()}, "failures": self.failures}

    def text(self) -> str:
        """Give each sector one line, with its findings up to the first blank one, after which a table follows."""
        return aligned([(name, " ".join(takewhile(bool, each.findings))) for name, each in self.sectors.items()])


@guarding_inputs()
def learn_sectors(
    channels: Sequence[PathLike] | Mapping[str, ChannelSet | PathLike],
    goal: Goal | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> LearnedSectors:
    """Run `learn_codebook`, with its `options`, for each sector. Files give their names to the sectors.

    The folder `output` receives NAME.json as each sector ends. A cluster's workers must see the files at these paths.
    """
    training = options.get("training") or Training()
    if training.checkpoint is not None or training.curve is not None:
        raise InputError("a checkpoint or a learning curve belongs to one sector, so give only one file of channels")
    check_request(options.get("method", "probe"), goal or Goal(), training)
    options["against"] = _located(options.get("against"))
    return _each_sector(partial(learn_codebook, goal=goal, **options), channels, workers, scheduler, output)


@guarding_inputs()
def fit_sectors(
    reports: Sequence[PathLike] | Mapping[str, Reports | PathLike],
    probes: Codebook | PathLike,
    goal: Goal | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> LearnedSectors:
    """Run `fit_codebook` as `learn_sectors` runs `learn_codebook`. Every sector logged the same `probes`."""
    if options.get("landmarks") not in (None, Landmarks()):
        raise InputError("known directions are for one sector; fit each log by itself")
    if options.get("report") is not None:
        raise InputError("a report belongs to one sector, so give only one log")
    against, beam_file = options.pop("against", None), options.get("beam_file")
    if not isinstance(probes, Codebook):
        probes = read_beams(probes, None, options.get("array"), options.get("device"), beam_file)
    if against is not None and not isinstance(against, Codebook):
        against = read_beams(against, probes, options=beam_file)
    job = partial(fit_codebook, probes=probes, goal=goal, against=against, **options)
    return _each_sector(job, reports, workers, scheduler, output)


def _each_sector(
    job: Callable[[Any], Learned],
    given: Sequence[PathLike] | Mapping[str, _Source],
    workers: int | None,
    scheduler: str | None,
    output: PathLike | None,
) -> LearnedSectors:
    sources = {name: _located(source) for name, source in _named(given).items()}
    if output is not None and Path(output).suffix.lower() == ".json":
        raise InputError(f"{output}: several sectors have a codebook each, so the output must be a folder")
    files = {name: Path(output) / f"{name}.json" for name in sources} if output is not None else {}
    for file in files.values():
        check_writable(file)

    names, outcomes, work = list(sources), {}, partial(_attempt, job, current_options())
    with held(output), progress("Learning sectors", len(names)) as advance:
        for index, (outcome, warnings, found) in run_tasks(work, [*sources.values()], workers, scheduler):
            note_found(found)
            outcomes[name := names[index]] = outcome
            for warning in warnings:
                _log.warning("%s: %s", name, warning)
            if files and isinstance(outcome, Learned):
                write_codebook(outcome.codebook, files[name])
            advance(1)
    return LearnedSectors(
        {name: outcome for name in names if isinstance(outcome := outcomes[name], Learned)},
        {name: outcome for name in names if isinstance(outcome := outcomes[name], str)},
    )


def _named(given: Sequence[PathLike] | Mapping[str, _Source]) -> Mapping[str, _Source]:
    if isinstance(given, str | os.PathLike) or not given:
        raise InputError("give a list of files, one for each sector, or a mapping from the sectors' names")
    pairs: list[tuple[str, _Source]]
    pairs = list(given.items()) if isinstance(given, Mapping) else [(Path(file).stem, file) for file in given]
    taken = set()
    for name, _ in pairs:
        if Path(name).name != name:
            raise InputError(f"the sector {name!r} needs a name that a file can have")
        if name.casefold() in taken:  # some file systems ignore case
            raise InputError(f"two sectors are named {name}, so one codebook would replace the other; rename one")
        taken.add(name.casefold())
    return dict(pairs)


def _located(source: Any) -> Any:
    """Refuse a missing file and guard it, which a worker cannot. A worker may stand in another folder, too."""
    if not isinstance(source, str | os.PathLike):
        return source
    with reading(source, "an input") as file:
        return file.absolute()


def _attempt(
    job: Callable[[Any], Learned], tables: TableOptions, source: _Source
) -> tuple[Learned | str, list[str], set[str]]:
    """Return the result or the cause of failure, with the warnings and found columns that would stay in a worker."""
    warnings, thread = [], threading.get_ident()

    def divert(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return record.thread != thread

    _log.addFilter(divert)
    try:
        with applied(tables) as found:
            return job(source), warnings, found
    except BeamsmithError as error:
        return str(error), warnings, found
    finally:
        _log.removeFilter(divert)
