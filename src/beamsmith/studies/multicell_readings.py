"""Every faithful reading of the multicell paper, and the one that comes closest to its published means."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.network.snapshot.training import policy_named
from beamsmith.network.snapshot.training.samples import PAPER_LABELS, PAPER_SAMPLES, TEACHERS
from beamsmith.studies.findings import Findings, ResultTable
from beamsmith.studies.multicell import (
    FIGURES,
    PAPER_POLICIES,
    PAPER_SCENARIOS,
    PUBLISHED,
    beside_the_paper,
    stored_run,
    study_run,
)

_DROPS, _QUICK_DROPS, _QUICK_SAMPLES = 200, 2, 100
_SHORTFALL_DROPS, _SHORT_DB = 10, 1.0
_BLOCKING, _EFFICIENCY = "blocking_with_last_user", "radiated_mbps_per_w"

Kpis = Mapping[str, Mapping[str, Floats]]  # by policy, then by KPI, for each drop


class Reading(NamedTuple):
    """The choices that the paper leaves open, or states in more than one way."""

    all_los: bool
    admission: str
    labels: str
    present_first: bool


STATED = Reading(all_los=False, admission="newcomer", labels=PAPER_LABELS, present_first=False)


def distance(kpis: Mapping[int, Kpis]) -> float:
    """Return exp(mean |ln(ours / theirs)|) over the paper's means. Efficiencies count as ratios to the baseline's."""
    errors: list[float] = []
    for (prbs, run), (number, kpi) in product(kpis.items(), FIGURES.items()):
        logs = np.log([run[name][kpi].mean() for name in PAPER_POLICIES]) - np.log(PUBLISHED[prbs][number])
        errors.extend(logs[1:] - logs[0] if kpi == _EFFICIENCY else logs)
    return float(np.exp(np.abs(errors).mean()))


def network_readings(
    *, quick: bool = False, drops: int | None = None, seed: int = 0, scheduler: str | None = None, folder: Path
) -> Findings:
    """Run the paper's three policies under each channel, admission rule, kind of label and order of tries."""
    drops, samples = drops or (_QUICK_DROPS if quick else _DROPS), _QUICK_SAMPLES if quick else PAPER_SAMPLES
    kpis: dict[Reading, dict[int, Kpis]] = {}
    rules = []
    for admission, all_los, prbs in product(("newcomer", "everyone"), (False, True), PAPER_SCENARIOS):
        scenario = load_scenario(PAPER_SCENARIOS[prbs], {"channel.all_los": all_los, "radio.admission": admission})
        for labels, present_first, run in _runs(scenario, drops, samples, seed, folder, scheduler):
            kpis.setdefault(Reading(all_los, admission, labels, present_first), {})[prbs] = run
        rules.append(
            {"admission": admission, "all_los": all_los, "prbs": prbs}
            | {"blocking_percent": 100 * run[FirstFeasible.name][_BLOCKING].mean()}
            | {"short_percent": 100 * _share_short(scenario, min(drops, _SHORTFALL_DROPS), seed)}
        )
    ranked = sorted(kpis, key=lambda reading: distance(kpis[reading]))
    notes = [
        f"{drops:,} unseen drops and one training seed for each of {len(ranked)} readings. A reading's distance is the "
        "geometric mean of the factors by which it misses the paper's means, with efficiencies as ratios to "
        "first-feasible's. The closest is chosen after seeing them all, so it is the paper's best case, not a test.",
        f"The stated reading is at {distance(kpis[STATED]):.2f}, and the closest at {distance(kpis[ranked[0]]):.2f}.",
    ]
    short = f"first-feasible, and the served users who end more than {_SHORT_DB:g} dB below their target SINR."
    tables = [
        ResultTable("readings", "Every reading, the closest first.", [_row(r, kpis[r]) for r in ranked]),
        ResultTable("stated", "As stated: UMa, and Algorithm 1 to the letter.", beside_the_paper(kpis[STATED])),
        ResultTable("closest", "The closest reading.", beside_the_paper(kpis[ranked[0]])),
        ResultTable("admission", f"Each admission rule under {short}", rules),
    ]
    return Findings("Readings of the multicell paper", notes, tables)


def _runs(
    scenario: Scenario, drops: int, samples: int, seed: int, folder: Path, scheduler: str | None
) -> Iterator[tuple[str, bool, Kpis]]:
    """Run all of a scenario's networks together, because they then share each drop's channels."""
    run, (baseline, *networks) = study_run(scenario, seed, folder), PAPER_POLICIES
    variants = list(product(TEACHERS, (False, True)))
    policies: dict[str, Controller] = {baseline: FirstFeasible()}
    for (labels, first), name in product(variants, networks):
        options = {"samples": samples, "labels": labels, "present_first": first}
        policies[f"{name} {labels} {first}"] = policy_named(name, scenario, seed, run, **options)
    results = stored_run(scenario, policies, drops, seed, folder, scheduler)
    for labels, first in variants:
        own = {name: results[f"{name} {labels} {first}"].kpis for name in networks}
        yield labels, first, {baseline: results[baseline].kpis} | own


def _share_short(scenario: Scenario, drops: int, seed: int) -> float:
    shortfalls_db = [simulate(Drop(scenario, seed, index), FirstFeasible()).shortfall_db() for index in range(drops)]
    return float(np.mean(np.concatenate(shortfalls_db) > _SHORT_DB))


def _row(reading: Reading, kpis: Mapping[int, Kpis]) -> dict[str, Any]:
    row = reading._asdict() | {"distance": distance(kpis)}
    for prbs, run in kpis.items():
        baseline, rounded = run[FirstFeasible.name], run["nn-round"]
        row[f"nn_round_efficiency_{prbs}prb"] = rounded[_EFFICIENCY].mean() / baseline[_EFFICIENCY].mean()
        row[f"nn_round_blocking_percent_{prbs}prb"] = 100 * rounded[_BLOCKING].mean()
    return row
