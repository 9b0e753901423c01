"""`beamsmith joint`: learn every sector's swept beams together, for a simulated network or from a multi-cell log."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.channel.split import BLOCK_M
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.folders import BEAMS_FOLDER, read_sector_codebooks, sector_file, write_sector_codebooks
from beamsmith.codebook.formats.storage import read_codebook
from beamsmith.core.checkpoints import held
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_writable, write_json
from beamsmith.core.guard import guarding_inputs
from beamsmith.learn.joint.learner import NetworkLearner
from beamsmith.learn.prediction.design import Predicting
from beamsmith.learn.probing.goal import Goal
from beamsmith.network.coverage.joint import (
    RIVAL,
    Trial,
    logged_spectra,
    logged_trial,
    network_learner,
    simulated_trial,
)
from beamsmith.network.links.survey import survey_of
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS
from beamsmith.radio.logs import LogOptions, read_cells
from beamsmith.radio.reports import Reports
from beamsmith.workflows.printing import aligned

FORMAT, VERSION = "beamsmith-joint-results", 1
USUAL_NOISE_DBM = -113.2  # in a subcarrier of 120 kHz, at a noise figure of 10 dB
_PREDICTING = Predicting(effort=0.1)
_LABELS = {
    "standard": "Full sweep",
    "widened": "Widened",
    "widened-ordered": "Widened, then ordered",
    "separate": "Learned sector by sector",
    "separate-ordered": "The same, then ordered",
    "joint": "Learned together",
}


@dataclass(frozen=True, eq=False)
class NetworkBeams:
    """Each sector's swept beams, in the order that they are sent, with its serving beams and predictor.

    They are learned from all the users. The `trial` repeats the learning with some held out.
    """

    codebooks: dict[str, Codebook]
    trial: Trial | None

    def to_json(self) -> dict[str, Any]:
        floors = [book.provenance["coverage_floor"] for book in self.codebooks.values()]
        return {
            "sectors": len(self.codebooks),
            "beams": len(next(iter(self.codebooks.values()))),
            "floors_missed": [
                name for name, floor in zip(self.codebooks, floors, strict=True) if floor and not floor["met"]
            ],
            "held_out": self.trial and self.trial.to_json(),
        }

    def text(self) -> str:
        result = self.to_json()
        lines = [f"Learned {result['beams']} swept beams and a predictor for each of {result['sectors']} sectors."]
        if missed := result["floors_missed"]:
            lines.append(f"The coverage floor is missed in {', '.join(missed)}.")
        if self.trial is not None:
            held_out, gain_db = result["held_out"], self.trial.p5_db("joint", RIVAL)
            rows = [("Sweep", "Beams", "SINR, 5th percentile (dB)", "Median", "Covered")] + [
                (
                    _LABELS[name],
                    own["beams"],
                    f"{self.trial.p5_db(name):.1f}",
                    f"{own['sinr_median_db']:.1f}",
                    f"{100 * own['covered_share']['mean']:.2f} %",
                )
                for name, own in held_out["sweeps"].items()
            ]
            basis = "Estimated from the reports of" if self.trial.estimated else "At"
            lines += [
                f"Against beams learned sector by sector, the 5th percentile of SINR in the sweep "
                f"changes by {gain_db:+.1f} dB.",
                f"{basis} {held_out['users']:,} users in {held_out['blocks']} held-out blocks, with 95 % intervals:",
                aligned(rows),
            ]
        return "\n".join(lines)


@guarding_inputs()
def learn_network(
    scenario: Scenario | PathLike,
    beams: int = 8,
    output: PathLike | None = None,
    *,
    seed: int = 0,
    step_m: float | None = None,
    compare: bool = True,
    block_m: float = BLOCK_M,
    changes: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> NetworkBeams:
    """Learn a scenario's beams from the RSRP that simulated users report of every sector's full sweep.

    The folder `output` receives `beams/SECTOR.json` and `joint.json`. With `compare`, the learning is also tried
    without some squares of side `block_m`, and judged in them beside its rivals.
    """
    _check(beams, block_m)
    loaded, (trying, learning) = load_scenario(scenario, changes), np.random.default_rng(seed).spawn(2)
    with held(output):
        _check_files(layout_of(loaded).names, output)
        survey = survey_of(loaded, step_m, seed, workers, scheduler)
        trial = simulated_trial(survey, beams, trying, block_m) if compare else None
        learner = network_learner(survey, beams, learning)
        books = learner.with_predictors(learner.together(), _PREDICTING)
        return _written(NetworkBeams(dict(zip(survey.layout.names, books, strict=True)), trial), output)


@guarding_inputs()
def fit_network(
    reports: PathLike | Mapping[str, Reports],
    probes: PathLike | Codebook,
    goal: Goal | None = None,
    output: PathLike | None = None,
    *,
    seed: int = 0,
    noise_dbm: float = USUAL_NOISE_DBM,
    calibrated: bool = False,
    compare: bool = True,
    block_m: float = BLOCK_M,
    log: LogOptions | None = None,
) -> NetworkBeams:
    """Learn the beams of every cell in one log, whose users report the `probes` of their neighbouring cells too.

    `probes` is one codebook for all cells, or a folder with a file for each. `noise_dbm` is the noise in the band of
    one report. The goal gives the beams, their bits, the sector and its floor. The rest is as in `learn_network`.
    """
    goal, (calibrating, trying, learning) = goal or Goal(), np.random.default_rng(seed).spawn(3)
    _check(goal.beams, block_m)
    with held(output):
        cells, sent = _read_log(reports, probes, log)
        _check_files(cells, output)
        goal = goal.for_probes(sent[0])
        spectra = logged_spectra(cells, sent, noise_dbm, calibrating, calibrated)
        trial = logged_trial(spectra, next(iter(cells.values())), goal, noise_dbm, trying, block_m) if compare else None
        learner = NetworkLearner(spectra, [goal] * len(cells), noise_dbm, learning)
        books = [
            replace(book, device=own.device, device_fixed=True)
            for book, own in zip(learner.with_predictors(learner.together(), _PREDICTING), sent, strict=True)
        ]
        return _written(NetworkBeams(dict(zip(cells, books, strict=True)), trial), output)


def _check(beams: int, block_m: float) -> None:
    check_range("the number of swept beams", beams, 2, MAX_SSB_BEAMS)
    check_range("the side of a held-out block in metres", block_m, 1, 10_000)


def _check_files(sectors: Iterable[str], output: PathLike | None) -> None:
    """The probes may be the beams of an earlier run in this folder."""
    if output is not None:
        for name in sectors:
            check_writable(sector_file(Path(output, BEAMS_FOLDER), name))


def _read_log(
    reports: PathLike | Mapping[str, Reports], probes: PathLike | Codebook, options: LogOptions | None
) -> tuple[Mapping[str, Reports], list[Codebook]]:
    def cells_of(beams: Codebook | Mapping[str, int] | None) -> Mapping[str, Reports]:
        return reports if isinstance(reports, Mapping) else read_cells(reports, beams, options)

    if not isinstance(probes, Codebook) and Path(probes).is_dir():
        names = list(cells_of(None))
        sent = dict(zip(names, read_sector_codebooks(probes, names), strict=True))
        cells = cells_of({name: len(own) for name, own in sent.items()})
    else:
        shared = probes if isinstance(probes, Codebook) else read_codebook(probes)
        cells = cells_of(shared.require_shared("a joint fit"))
        sent = dict.fromkeys(cells, shared)
    if len(cells) < 2:
        raise InputError("the log has only one cell, so there is nothing to learn together; `fit` takes such a log")
    for name, own in cells.items():
        if own.rsrp_dbm.shape != (next(iter(cells.values())).users, len(sent[name])):
            raise InputError(f"cell {name[:40]!r} needs a row for every user of the log, and a column for each probe")
    return cells, [sent[name] for name in cells]


def _written(result: NetworkBeams, output: PathLike | None) -> NetworkBeams:
    if output is not None:
        write_sector_codebooks(result.codebooks, Path(output, BEAMS_FOLDER))
        write_json(Path(output, "joint.json"), FORMAT, VERSION, result.to_json())
    return result
