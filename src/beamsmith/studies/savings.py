"""What `adaptive` achieves in the snapshot engine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beamsmith.core.intervals import mean_interval
from beamsmith.network.scenario.built_in import HEXAGONAL
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.kpis import Results, paired_ratio
from beamsmith.network.snapshot.registry import resolve_policies
from beamsmith.report.network_figures import distribution_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.multicell import stored_run, study_run

# Each is tested with the policy that was trained on dense-urban as it stands.
SHIFTS: dict[str, dict[str, Any]] = {
    "other hot spots, with 2/3 of users": {"traffic.hot_spot_seed": 1, "traffic.hot_spot_share": 2 / 3},
    "80 users": {"traffic.offered_users": 80},
    "400 users": {"traffic.offered_users": 400},
    "100 m cells": {"layout.cell_radius_m": 100},
    "300 m cells": {"layout.cell_radius_m": 300},
}
_COMPARED = ("first-feasible", "exhaustive", "adaptive")
_DROPS, _QUICK_DROPS = 200, 4


def adaptive_policy(
    *, quick: bool = False, drops: int | None = None, seed: int = 0, scheduler: str | None = None, folder: Path
) -> Findings:
    """`adaptive` against `exhaustive` and `first-feasible`, where it was trained and where it was not."""
    drops, runs = drops or (_QUICK_DROPS if quick else _DROPS), {}
    for name in HEXAGONAL:
        scenario = load_scenario(name)
        policies = resolve_policies(_COMPARED, scenario, seed, study_run(scenario, seed, folder))
        runs[name] = stored_run(scenario, policies, drops, seed, folder, scheduler)
    trained_on = load_scenario("dense-urban")
    policies = resolve_policies(_COMPARED, trained_on, seed, study_run(trained_on, seed, folder))
    for shift, changes in SHIFTS.items():
        runs[f"dense-urban, then {shift}"] = stored_run(
            trained_on.changed(changes), policies, drops, seed, folder, scheduler
        )
    panels = [
        (f"Consumed Mbit/s/W, {name}", {policy: own.kpis["consumed_mbps_per_w"] for policy, own in runs[name].items()})
        for name in HEXAGONAL
    ]
    note = f"{drops:,} drops a row, none seen in training. Values are paired means ± half the 95 % interval."
    table = ResultTable(
        "adaptive", "Efficiency is consumed, as a share of exhaustive's.", [_adaptive_row(*r) for r in runs.items()]
    )
    return Findings(
        "The adaptive policy", [note], [table], [Plot("efficiency", "Over the drops.", distribution_figure(panels))]
    )


def _adaptive_row(case: str, run: Mapping[str, Results]) -> dict[str, Any]:
    baseline, reference, ours = (run[name].kpis for name in _COMPARED)
    efficiency, blocking = "consumed_mbps_per_w", "blocking_probability"
    return {
        "case": case,
        "efficiency": paired_ratio(ours[efficiency], reference[efficiency]),
        "first_feasible_efficiency": paired_ratio(baseline[efficiency], reference[efficiency]),
        "blocking_percent": mean_interval(100 * ours[blocking]),
        "points_above_first_feasible": mean_interval(100 * (ours[blocking] - baseline[blocking])),
        "tries": mean_interval(ours["configurations_tried"]),
    }
