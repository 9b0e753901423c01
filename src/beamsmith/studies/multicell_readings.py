"""Every faithful reading of the multicell paper, and the one that comes closest to its published means."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.intervals import mean_interval
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import Results
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.registry import RULES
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
_RANKING_DROPS, _SHORT_DB = 10, 1.0
_BLOCKING, _EFFICIENCY = "blocking_with_last_user", "radiated_mbps_per_w"

Kpis = Mapping[str, Mapping[str, Floats]]  # by policy, then by KPI, for each drop


class Reading(NamedTuple):
    """The choices that the paper leaves open, or states in more than one way."""

    all_los: bool
    admission: str
    labels: str
    present_first: bool

    def scenario(self, prbs: int) -> Scenario:
        changes = {"channel.all_los": self.all_los, "radio.admission": self.admission}
        return load_scenario(PAPER_SCENARIOS[prbs], changes)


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
    """Rank every reading on a few drops. Then run the stated one, the closest and each admission rule on others."""
    drops, samples = drops or (_QUICK_DROPS if quick else _DROPS), _QUICK_SAMPLES if quick else PAPER_SAMPLES
    few = _QUICK_DROPS if quick else _RANKING_DROPS

    def run(reading: Reading, prbs: int, variants: Sequence[Reading], first: int, count: int) -> dict[Reading, Kpis]:
        """Run the networks of `variants` in this reading's scenario together, so that they share its channels."""
        scenario, (baseline, *networks) = reading.scenario(prbs), PAPER_POLICIES
        store, policies = study_run(scenario, seed, folder), {baseline: RULES[baseline]}
        for variant, name in product(variants, networks):
            options = {"samples": samples, "labels": variant.labels, "present_first": variant.present_first}
            policies[f"{name} {variant}"] = policy_named(name, scenario, seed, store, **options)
        results = stored_run(scenario, policies, first + count, seed, folder, scheduler)
        kpis = {name: Results(scenario, own.counts[first:]).kpis for name, own in results.items()}
        shared = {baseline: kpis[baseline]}
        return {reading: shared} | {v: shared | {name: kpis[f"{name} {v}"] for name in networks} for v in variants}

    tried: dict[Reading, dict[int, Kpis]] = {}
    rules = []
    for admission, all_los, prbs in product(("newcomer", "everyone"), (False, True), PAPER_SCENARIOS):
        variants = [Reading(all_los, admission, *choice) for choice in product(TEACHERS, (False, True))]
        for reading, kpis in run(variants[0], prbs, variants, 0, few).items():
            tried.setdefault(reading, {})[prbs] = kpis
        baseline = run(variants[0], prbs, [], few, drops)[variants[0]][FirstFeasible.name]
        rules.append(
            {"admission": admission, "all_los": all_los, "prbs": prbs}
            | {"blocking_percent": mean_interval(100 * baseline[_BLOCKING])}
            | {"short_percent": mean_interval(100 * _shares_short(variants[0].scenario(prbs), few, seed))}
        )
    ranked = sorted(tried, key=lambda reading: distance(tried[reading]))
    stated, closest = (
        {prbs: run(reading, prbs, [reading], few, drops)[reading] for prbs in PAPER_SCENARIOS}
        for reading in (STATED, ranked[0])
    )
    notes = [
        f"The stated reading misses the paper's means by a factor of {distance(stated):.2f}, and the closest by "
        f"{distance(closest):.2f}. That distance is a geometric mean, with efficiencies as ratios to first-feasible's.",
        f"The {len(ranked)} readings are ranked on {few} drops, with one training seed each. The other tables are for "
        f"{drops:,} further drops. The closest is chosen after seeing them all, so it is the paper's best case.",
    ]
    short = f"first-feasible, and in {few} drops the served users who end over {_SHORT_DB:g} dB below their SINR."
    tables = [
        ResultTable("readings", "Every reading, the closest first.", [_row(r, tried[r]) for r in ranked]),
        ResultTable("stated", "As stated: UMa, and Algorithm 1 to the letter.", beside_the_paper(stated)),
        ResultTable("closest", "The closest reading.", beside_the_paper(closest)),
        ResultTable("admission", f"Each admission rule under {short}", rules),
    ]
    return Findings("Readings of the multicell paper", notes, tables)


def _shares_short(scenario: Scenario, drops: int, seed: int) -> Floats:
    shortfalls_db = (simulate(Drop(scenario, seed, index), FirstFeasible()).shortfall_db() for index in range(drops))
    return np.array([np.mean(shortfall_db > _SHORT_DB) for shortfall_db in shortfalls_db])


def _row(reading: Reading, kpis: Mapping[int, Kpis]) -> dict[str, Any]:
    row = reading._asdict() | {"distance": distance(kpis)}
    for prbs, run in kpis.items():
        baseline, rounded = run[FirstFeasible.name], run["nn-round"]
        row[f"nn_round_efficiency_{prbs}prb"] = rounded[_EFFICIENCY].mean() / baseline[_EFFICIENCY].mean()
        row[f"nn_round_blocking_percent_{prbs}prb"] = 100 * rounded[_BLOCKING].mean()
    return row
