"""Quality against the measurements spent, for every learner. The paper has no such study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from beamsmith.antenna.impairments import UNCALIBRATED, SimulatedFaults
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.faults import with_faults
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.registry import Learner, mean_loss_db
from beamsmith.link.cell import Cell
from beamsmith.radio.receiver import Receiver
from beamsmith.report.style import COLOURS, MUTED, new_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import Place, Population
from beamsmith.studies.scores import WIDENED
from beamsmith.studies.trials import Curve, Effort, Trials, chosen_learners, trials_in

USUAL_LEARNERS = ("probe", "steering-sweep", "direction-matching", "aco", "marl", "drl", "local-search-sampled")
GOAL_DB = 1.0
_HARDWARE = {"calibrated": (True,), "uncalibrated": (False,), "both": (True, False)}
_QUICK_BUDGETS = 3
_GROUPS = 1000


@dataclass(frozen=True, eq=False)
class _Outcome:
    """One run: its `gap_db` (points,) above the exact-channel fit, and its last beams' rates with and without ZF.

    `blind_gap_db` is the gap of widened beams, which need no measurement.
    """

    curve: Curve
    reference_db: float
    blind_gap_db: float
    gap_db: Floats
    sum_rate: float
    plain_sum_rate: float


_Results = dict[str, dict[str, list[_Outcome]]]  # condition, learner, seed


def measurements(
    *,
    quick: bool = False,
    place: Place | None = None,
    learners: Sequence[Learner | str] = USUAL_LEARNERS,
    hardware: str = "both",
    beams: int = 8,
    bits: int = 3,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Compare `learners`, which are names or your own, with the fit to exact channels. None keeps a coverage floor."""
    if hardware not in _HARDWARE:
        raise InputError(f"the hardware must be {', '.join(_HARDWARE)}, not {hardware!r}")
    effort, entrants = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=5), chosen_learners(learners)
    if quick:
        entrants = [replace(each, budgets=each.budgets[::-_QUICK_BUDGETS][::-1]) for each in entrants]
    populations, origin = (place or Place()).populations(quick)
    results: _Results = {}
    with trials_in(folder, effort.budget) as trials:
        for calibrated, population, each_seed in product(_HARDWARE[hardware], populations, effort.seeds):
            condition = results.setdefault(f"{population.name}, {'calibrated' if calibrated else 'uncalibrated'}", {})
            faults = None if calibrated else SimulatedFaults(UNCALIBRATED, each_seed)
            seen = Population(
                population.name, *(with_faults(c, faults) for c in (population.training, population.held_out))
            )
            for label, outcome in _compete(trials, entrants, seen, beams, bits, each_seed).items():
                condition.setdefault(label, []).append(outcome)
    notes = [
        f"{origin} Codebooks have {beams} beams of {bits} bits. {effort}",
        "The gap is a codebook's mean loss on the held-out users, less that of beams fitted to the other users' exact "
        "channels: "
        + "; ".join(
            f"{condition} {mean_interval([run.reference_db for run in next(iter(runs.values()))]):.2f} dB"
            for condition, runs in results.items()
        )
        + ". An uncalibrated array has a random phase offset on every element.",
    ]
    blind_db = {name: [run.blind_gap_db for run in next(iter(runs.values()))] for name, runs in results.items()}
    notes.append(
        "Widened beams, made with no measurement, leave these gaps: "
        + "; ".join(f"{condition} {mean_interval(gaps):.2f} dB" for condition, gaps in blind_db.items())
        + f". Where that is within {GOAL_DB:g} dB, no learner is needed, and reaching the goal shows nothing."
    )
    tables = [
        ResultTable(
            "final", "The last codebook of each learner. Sum rates are for four users, in bit/s/Hz.", _final(results)
        ),
        ResultTable(
            "needed",
            f"What it took to come within {GOAL_DB:g} dB and stay there. A dash means never.",
            _needed(results),
        ),
        ResultTable("curves", "Every point of every run.", _points(results, effort), shown=False),
    ]
    if leads := _against_marl(results):
        tables.insert(1, ResultTable("marl-lead", "MARL's lead over each other learner, seed by seed.", leads))
    plots = [
        Plot(
            cost, f"The gap against {name}. Each line is a learner's median over the seeds.", _plot(results, cost, name)
        )
        for cost, name in (("transmissions", "beam transmissions"), ("reports", "user reports"))
    ]
    return Findings("Quality against the measurements spent", notes, tables, plots)


def _compete(
    trials: Trials, entrants: list[Learner], population: Population, beams: int, bits: int, seed: int
) -> dict[str, _Outcome]:
    rng, cell = np.random.default_rng(seed), Cell(population.held_out)
    exact = fit_beams(covariances_of(population.training), population.training.array, beams, bits, rng)
    reference_db, groups = mean_loss_db(population.judges, exact.weights), cell.draw_groups(_GROUPS, rng)
    blind = widened_codebook(population.training.array, beams, bits)
    blind_gap_db, outcomes = mean_loss_db(population.judges, blind.weights) - reference_db, {}
    for learner in entrants:
        curve = trials.curve(learner, population.training, beams, bits, seed, whole=True)
        gap_db = np.array([mean_loss_db(population.judges, weights) for weights in curve.weights]) - reference_db
        choices = cell.sweep(curve.weights[-1])
        rates = [float(cell.serve(choices, groups, Receiver.snr_db, forced).sum_rate[0]) for forced in (True, False)]
        outcomes[learner.label] = _Outcome(curve, reference_db, blind_gap_db, gap_db, *rates)
    return outcomes


def _each(results: _Results) -> list[tuple[dict[str, Any], list[_Outcome]]]:
    return [
        ({"users": condition, "learner": label}, runs)
        for condition, learners in results.items()
        for label, runs in learners.items()
    ]


def _final(results: _Results) -> list[dict[str, Any]]:
    return [
        names
        | {
            "gap_db": mean_interval([run.gap_db[-1] for run in runs]),
            "sum_rate": mean_interval([run.sum_rate for run in runs]),
            "without_zero_forcing": mean_interval([run.plain_sum_rate for run in runs]),
            "transmissions": max(int(run.curve.transmissions[-1]) for run in runs),
            "reports": max(int(run.curve.reports[-1]) for run in runs),
            "cpu_s": round(float(np.median([run.curve.cpu_s for run in runs])), 1),
        }
        for names, runs in _each(results)
    ]


def _against_marl(results: _Results) -> list[dict[str, Any]]:
    """A rival's gap at equal reports is that of its first codebook that cost MARL's reports or more, or its last."""
    rows = []
    for names, runs in _each(results):
        if names["learner"] == "MARL" or "MARL" not in results[names["users"]]:
            continue
        leads = [
            (
                run.gap_db[-1] - marl.gap_db[-1],
                run.gap_db[np.searchsorted(run.curve.reports[:-1], marl.curve.reports[-1])] - marl.gap_db[-1],
                marl.sum_rate - run.sum_rate,
            )
            for marl, run in zip(results[names["users"]]["MARL"], runs, strict=True)
        ]
        columns = ("at_the_end_db", "at_equal_reports_db", "in_sum_rate")
        rows.append(names | dict(zip(columns, map(mean_interval, np.transpose(leads)), strict=True)))
    return rows


def cost_to_reach(spent: Floats, gap_db: Floats) -> float:
    """Return what was spent at the first point from which the gap stays within the goal, or infinity.

    >>> cost_to_reach(np.array([1, 2, 3, 4]), np.array([3, 0.9, 1.1, 0.5]))
    4.0
    """
    settled = np.maximum.accumulate(gap_db[::-1])[::-1] <= GOAL_DB
    return float(spent[settled.argmax()]) if settled.any() else np.inf


def _blind_gap_db(runs: list[_Outcome]) -> float:
    return float(np.median([run.blind_gap_db for run in runs]))


def _needed(results: _Results) -> list[dict[str, Any]]:
    rows = []
    for names, runs in _each(results):
        row = dict(names)
        for cost in ("transmissions", "reports"):
            needed = sorted(cost_to_reach(getattr(run.curve, cost), run.gap_db) for run in runs)
            median = needed[len(needed) // 2]
            row[f"median_{cost}"] = int(median) if np.isfinite(median) else None
        row["seeds_within"] = int(np.isfinite(needed).sum())
        rows.append(row | {"blind_beams_suffice": "yes" if _blind_gap_db(runs) <= GOAL_DB else "no"})
    return rows


def _points(results: _Results, effort: Effort) -> list[dict[str, Any]]:
    return [
        names
        | {"seed": seed, "transmissions": sent, "reports": heard, "gap_db": gap, "loss_db": gap + run.reference_db}
        for names, runs in _each(results)
        for seed, run in zip(effort.seeds, runs, strict=True)
        for sent, heard, gap in zip(run.curve.transmissions, run.curve.reports, run.gap_db, strict=True)
    ]


def _plot(results: _Results, cost: str, name: str) -> Figure:
    columns = min(len(results), 2)
    rows = -(-len(results) // columns)
    with new_figure(rows, columns, (8.0, 1.0 + 2.8 * rows), sharex=True, sharey=True) as (figure, panels):
        for axes, (condition, learners) in zip(panels, results.items(), strict=False):
            for index, (label, runs) in enumerate(learners.items()):
                spent = getattr(runs[0].curve, cost)
                spent = spent[spent > 0] if spent.any() else np.ones(1)  # a log axis has no zero
                gaps = [np.interp(spent, getattr(run.curve, cost), run.gap_db) for run in runs]
                marker = "o" if len(spent) < 15 else None
                axes.plot(
                    spent, np.median(gaps, axis=0), marker=marker, label=label, color=COLOURS[index % len(COLOURS)]
                )
            axes.axhline(_blind_gap_db(runs), color=MUTED, linestyle="--", linewidth=1, label=WIDENED)
            axes.axhline(GOAL_DB, color=MUTED, linestyle=":", linewidth=1, label="The goal")
            axes.set(title=condition, xscale="log", xlabel=name.capitalize(), ylabel="Gap to the exact fit (dB)")
            axes.set_ylim(-1, 8)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.label_outer()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
