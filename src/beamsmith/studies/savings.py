"""What `adaptive`, users' own beams and sleep achieve."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beamsmith.core.intervals import mean_interval
from beamsmith.network.power.models import power_model
from beamsmith.network.scenario.built_in import BUILT_IN, HEXAGONAL
from beamsmith.network.scenario.daily import BUILT_IN_PROFILE
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.energy import Day, at_peak, day_intervals, saving, savings_table, stops_up_to
from beamsmith.network.snapshot.kpis import Results, paired_ratio, plus_minus
from beamsmith.network.snapshot.registry import resolve_policies
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.report.energy_page import day_figure, parts_figure
from beamsmith.report.network_figures import distribution_figure, drop_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.multicell import stored_run

# Each is tested with the policy that was trained on dense-urban as it stands.
SHIFTS: dict[str, dict[str, Any]] = {
    "other hot spots, with 2/3 of users": {"traffic.hot_spot_seed": 1, "traffic.hot_spot_share": 2 / 3},
    "80 users": {"traffic.offered_users": 80},
    "400 users": {"traffic.offered_users": 400},
    "100 m cells": {"layout.cell_radius_m": 100},
    "300 m cells": {"layout.cell_radius_m": 300},
}
PARTS = (
    "always-on",
    "first-feasible",
    "adaptive",
    "adaptive-sleep",
    "steered-beams",
    "learned-beams",
    "steered-beams-sleep",
    "learned-beams-sleep",
)
_COMPARED = ("first-feasible", "exhaustive", "adaptive")
_DROPS, _QUICK_DROPS = 200, 4
_QUICK_CHANGES = {
    "layout.tiers": 1,
    "traffic.offered_users": 74,
    "sleep.planning_drops": 2,
    "sleep.checked_users": 4000,
}
_QUICK_CHANGES |= {"beams.users_per_sector": 60}


def adaptive_policy(
    *, quick: bool = False, drops: int | None = None, seed: int = 0, scheduler: str | None = None, folder: Path
) -> Findings:
    """`adaptive` against `exhaustive` and `first-feasible`, where it was trained and where it was not."""
    drops, runs = drops or (_QUICK_DROPS if quick else _DROPS), {}
    for name in HEXAGONAL:
        scenario = load_scenario(name)
        runs[name] = stored_run(scenario, resolve_policies(_COMPARED, scenario, seed), drops, seed, folder, scheduler)
    trained_on = load_scenario("dense-urban")
    policies = resolve_policies(_COMPARED, trained_on, seed)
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
        "efficiency": plus_minus(paired_ratio(ours[efficiency], reference[efficiency]), 100, " %"),
        "first_feasible_efficiency": plus_minus(paired_ratio(baseline[efficiency], reference[efficiency]), 100, " %"),
        "blocking": plus_minus(mean_interval(ours[blocking]), 100, " %"),
        "points_above_first_feasible": plus_minus(mean_interval(ours[blocking] - baseline[blocking]), 100),
        "tries": plus_minus(mean_interval(ours["configurations_tried"])),
    }


def energy_parts(
    *,
    quick: bool = False,
    scenario: str = "dense-urban",
    drops: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    folder: Path,
) -> Findings:
    """What the choice of sub-array, users' own beams, learning and sleep each add to the day's saving."""
    loaded = load_scenario(scenario, _QUICK_CHANGES if quick and scenario in BUILT_IN else None)
    drops, peak = drops or (_QUICK_DROPS if quick else _DROPS), at_peak(loaded, seed)
    policies, stops = resolve_policies(PARTS, loaded, seed), stops_up_to(peak.max_arrivals)
    results = stored_run(peak, policies, drops, seed, folder, scheduler, stops=stops)
    days = {name: Day(result, BUILT_IN_PROFILE, peak.max_arrivals, stops) for name, result in results.items()}
    rows = []
    for name, day in days.items():
        figures = day_intervals(name, days)
        rows.append(
            {
                "policy": name,
                "kwh_a_day": plus_minus(figures["kwh_per_day"]),
                "saving": plus_minus(figures["saving_against_first_feasible"], 100, " %"),
                "blocking": plus_minus(figures["blocking_probability"], 100, " %"),
                "points_above_first_feasible": plus_minus(figures["blocking_above_first_feasible"], 100),
                "blocked_at_peak": int((day.results.count("offered") - day.results.count("served"))[:, -1].sum()),
                "stranded": int(day.results.count("stranded")[:, -1].sum()),
                "sectors_awake": day.mean("awake").mean(),
            }
        )
    header, *by_model = savings_table(days, "first-feasible")
    learning = saving(days["learned-beams-sleep"], days["steered-beams-sleep"], power_model(loaded))
    notes = [
        f"{drops:,} drops of up to {peak.max_arrivals} users in {loaded.layout.cells} cells, through the built-in day. "
        "Values are paired means ± half the 95 % interval, and savings are against first-feasible.",
        f"With sleep, learning the beams saves {plus_minus(learning, 100, ' %')} against steering them evenly.",
    ]
    tables = [
        ResultTable("parts", "Each policy's day. Blocked and stranded users are totals over the drops.", rows),
        ResultTable(
            "power-models", "Savings under other constants.", [dict(zip(header, row, strict=True)) for row in by_model]
        ),
    ]
    drop = Drop(peak, seed, 0)
    plots = [
        Plot("parts", "Where the power goes.", parts_figure(days)),
        Plot("day", "Through the day.", day_figure(days)),
        Plot("sleep", "One drop at the peak, with sleep.", drop_figure(drop, simulate(drop, policies[PARTS[-1]]))),
    ]
    return Findings("Where the energy is saved", notes, tables, plots)
