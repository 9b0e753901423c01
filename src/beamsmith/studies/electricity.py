"""The saving of a day's plan under other radios and other traffic, and what each of its measures contributes."""

import logging
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.checkpoints import Checkpoint, fingerprint
from beamsmith.core.errors import check_range
from beamsmith.network.day.demand import Demand, demand_of, traffic_table_of
from beamsmith.network.day.outcome import Outcome, judge
from beamsmith.network.day.planning import Planner, surveyed
from beamsmith.network.day.recipes import DEFAULT_POLICIES, RECIPES
from beamsmith.network.day.results import Day
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.report.energy_page import curve_figure, day_figure, parts_figure, schedule_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable

CASES: dict[str, dict[str, Any]] = {
    "category 2": {"power.category": 2},
    "350 W idle, 600 W full, 175 W asleep": {"power.idle_w": 350, "power.full_load_w": 600, "power.asleep_w": 175},
    "no standby": {"plan.standby": False},
    "three times the traffic": {"day.traffic_scale": 3},
}
_DROPS, _QUICK_DROPS = 12, 2
_QUICK_CHANGES = {"layout.step_m": 12, "plan.tuning_drops": 2, "day.traffic_scale": 0.3}
_CROWD_HOURS = 2
_COLUMNS = {
    "saving_percent": ("saving", 100),
    "mean_mbps": ("mean_user_mbps", 1),
    "p5_mbps": ("p5_user_mbps", 1),
    "latency_ms": ("latency_ms", 1),
    "served_percent": ("served_share", 100),
    "covered_percent": ("covered_share", 100),
    "sectors_awake": ("awake_sectors", 1),
}

_log = logging.getLogger("beamsmith")


def energy_parts(
    *,
    quick: bool = False,
    scenario: str = "city",
    drops: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    folder: Path,
) -> Findings:
    """The three policies' table as the scenario stands, in a sudden crowd, and in each of `CASES`, tuned afresh.

    Those are tuned and judged on half as many drops.
    """
    loaded, drops = (
        load_scenario(scenario, _QUICK_CHANGES if quick else None),
        drops or (_QUICK_DROPS if quick else _DROPS),
    )
    check_range("the number of drops", drops, 1, 1000)
    fewer = max(drops // 2, 2)
    table, recipes = traffic_table_of(loaded), [RECIPES[name] for name in DEFAULT_POLICIES]

    def checkpoint(case: Scenario) -> Checkpoint:
        settings = case.to_json() | {"beamsmith": version("beamsmith"), "seed": seed}
        return Checkpoint(folder / "parts" / fingerprint(settings), settings)

    learning = surveyed(loaded, seed, None, scheduler)
    planner = Planner(learning, demand_of(learning.network, table), checkpoint(loaded))
    usual = judge(planner, planner.plans(recipes), drops, explain=True)
    crowded_demand, steps, site = with_a_crowd(loaded, planner.demand)
    crowded = replace(planner, demand=crowded_demand)
    crowd = judge(crowded, crowded.plans(recipes), fewer, explain=False)
    during = {name: Day(day.network, day.policy, day.tallies[:, steps]) for name, day in crowd.days.items()}
    outcomes = {"as given": usual, "a sudden crowd": crowd, "the crowd's two hours": replace(crowd, days=during)}
    for case, changes in CASES.items():
        scaled = {"day.traffic_scale": loaded.day.traffic_scale * changes.get("day.traffic_scale", 1)}
        changed = loaded.changed(changes | scaled | {"plan.tuning_drops": max(loaded.plan.tuning_drops // 2, 2)})
        other = replace(learning, network=learning.network.under(changed))
        own = replace(planner, learning=other, demand=demand_of(other.network, table), checkpoint=checkpoint(changed))
        outcomes[case] = judge(own, own.plans(recipes), fewer, explain=False)
        _log.info("With %s: %s", case, outcomes[case].sentences()[0])

    notes = [
        *usual.sentences(),
        f"Values are means over {drops} drops as given and {fewer} otherwise, ± half the 95 % interval. "
        f"The crowd brings the busiest site's busiest hour to {site}, the quietest site, from {usual.times[steps[0]]}.",
    ]
    tables = [
        ResultTable("cases", "Each policy's day.", [row for case in outcomes.items() for row in _rows(*case)]),
        ResultTable("parts", "The measures of planned, added one at a time.", _measure_rows(usual)),
    ]
    plots = [
        Plot("curve", "Saving against throughput.", curve_figure(usual)),
        Plot("parts", "Where the power goes.", parts_figure(usual)),
        Plot("schedule", "The schedule of planned.", schedule_figure(usual)),
        Plot("day", "Through the day with the crowd.", day_figure(crowd)),
    ]
    return Findings("Where the electricity is saved", notes, tables, plots)


def with_a_crowd(scenario: Scenario, demand: Demand) -> tuple[Demand, list[int], str]:
    """Add a crowd to the judged day's quietest hours. Return the demand, the crowd's steps and its site."""
    layout, judged = layout_of(scenario), demand.judged.copy()
    by_site = judged @ np.eye(layout.cells)[layout.cell]
    length = _CROWD_HOURS * len(judged) // 24
    first = int(np.convolve(by_site.sum(axis=1), np.ones(length), "valid").argmin())
    steps, usual = list(range(first, first + length)), judged.mean(axis=0)
    site = np.where(by_site.any(axis=0), by_site[steps].sum(axis=0), np.inf).argmin()
    share = usual * (layout.cell == site)
    judged[steps] += by_site.max() * share / (share.sum() or 1)
    return replace(demand, judged=judged), steps, layout.site_names[int((layout.cell == site).argmax())]


def _measure_rows(outcome: Outcome) -> list[dict[str, Any]]:
    titles = "measure", "adds_points", "saving_percent", "mean_throughput_percent", "p5_throughput_percent"
    return [dict(zip(titles, (name, adds, *totals), strict=True)) for name, adds, totals in outcome.by_measure()]


def _rows(case: str, outcome: Outcome) -> list[dict[str, Any]]:
    return [
        {"case": case, "policy": name}
        | {title: (found := own[key]) and found.scaled(scale) for title, (key, scale) in _COLUMNS.items()}
        for name, own in outcome.figures.items()
    ]
