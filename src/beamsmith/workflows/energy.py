"""`beamsmith energy`: a sleep schedule, the electricity that it saves, and what users pay for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from beamsmith.codebook.formats.folders import BEAMS_FOLDER, sector_file, write_sector_codebooks
from beamsmith.core.checkpoints import Checkpoint, fingerprint, parts_folder
from beamsmith.core.errors import check_range
from beamsmith.core.executors import check_workers
from beamsmith.core.files import PathLike, check_writable, write_json, write_text
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.tables import write_csv
from beamsmith.network.day.choosing import RecipeLike, resolve_recipes
from beamsmith.network.day.demand import HOURS, demand_of, traffic_table_of
from beamsmith.network.day.outcome import SCHEDULE_COLUMNS, Outcome, judge
from beamsmith.network.day.planning import Planner, surveyed
from beamsmith.network.day.recipes import DEFAULT_POLICIES
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.traffic_series import TrafficTable
from beamsmith.network.scenario.traffic_table import read_traffic
from beamsmith.workflows.network import changed_scenario
from beamsmith.workflows.printing import aligned

FORMAT = "beamsmith-energy-results"
VERSION = 2
DEFAULT_DROPS, MAX_DROPS = 12, 1000
_FILES = ("results.json", "power.csv", "schedule.csv", "energy.html")


@dataclass(frozen=True, eq=False)
class EnergyRun:
    """Each policy's judged day. The first policy is the reference of the savings."""

    outcome: Outcome

    def to_json(self) -> dict[str, Any]:
        return {"featured": self.outcome.featured} | self.outcome.to_json()

    def text(self) -> str:
        outcome, drops = self.outcome, self.outcome.drops
        parts = ["\n".join([*outcome.sentences(), *outcome.warnings()])]
        parts.append(
            f"Means over {drops:,} drop{'s' * (drops > 1)}, ± half the 95 % interval:\n{aligned(outcome.table())}"
        )
        if len(outcome.measures) > 2:
            parts.append(
                f"The measures of {outcome.featured}, added one at a time:\n{aligned(outcome.measures_table())}"
            )
        return "\n\n".join(parts)


@guarding_inputs()
def daily_energy(
    scenario: Scenario | PathLike,
    policies: Sequence[RecipeLike] = DEFAULT_POLICIES,
    traffic: TrafficTable | PathLike | None = None,
    drops: int = DEFAULT_DROPS,
    seed: int = 0,
    *,
    all_los: bool = False,
    changes: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    autosave: bool = False,
) -> EnergyRun:
    """Plan each policy on the earlier days of the `traffic`, and judge it on the last, with `drops` draws of users.

    The traffic is the scenario's table unless given, or else a built-in day. `output` and `autosave` are as for
    `simulate_network`. The folder receives `results.json`, `schedule.csv`, `power.csv`, `energy.html` and the beams.
    """
    check_range("the number of drops", drops, 1, MAX_DROPS)
    check_range("the seed", seed, 0, 2**63 - 1)
    check_writable(report)
    loaded = changed_scenario(scenario, all_los, changes)
    recipes, table = resolve_recipes(policies, loaded), _traffic_table(traffic, loaded)
    if table.ids:
        table.per_site(layout_of(loaded).sites)  # refuses ids that do not match, before any tracing
    for name in _FILES if output is not None else ():
        check_writable(Path(output or "", name))
    check_workers(workers, scheduler)
    settings = loaded.to_json() | {"tariff": None, "beamsmith": version("beamsmith"), "seed": seed}
    settings["traffic table"] = fingerprint([table.start_h, table.values, table.unit, table.ids, str(table.first_day)])
    with parts_folder(output, autosave, [settings, drops, [recipe.key for recipe in recipes]]) as parts:
        checkpoint = Checkpoint(parts, settings)
        learning = surveyed(loaded, seed, workers, scheduler)
        planner = Planner(learning, demand_of(learning.network, table), checkpoint)
        outcome = judge(planner, planner.plans(recipes), drops, explain=output is not None or report is not None)
        if output is not None:
            _write_results(outcome, Path(output))
        if pages := [path for path in (report, output and Path(output, "energy.html")) if path]:
            from beamsmith.report.energy_page import energy_page

            html = energy_page(outcome).html()
            for path in pages:
                write_text(path, html)
    return EnergyRun(outcome)


def _traffic_table(traffic: TrafficTable | PathLike | None, scenario: Scenario) -> TrafficTable:
    if isinstance(traffic, TrafficTable):
        return traffic
    return traffic_table_of(scenario) if traffic is None else read_traffic(traffic)


def _write_results(outcome: Outcome, folder: Path) -> None:
    """The featured policy's beams go in `beams`, and other policies' own in folders named after them."""
    write_json(folder / "results.json", FORMAT, VERSION, EnergyRun(outcome).to_json())
    write_csv(folder / "schedule.csv", SCHEDULE_COLUMNS, outcome.schedule())
    unit, steps = "w" if outcome.network.power.in_watts else "share", outcome.days[outcome.reference].by_step
    columns = {"hour": [step * HOURS / len(steps) for step in range(len(steps))], "users": steps["users"].round(1)}
    columns |= {f"{name}_{unit}": powers.round(4) for name, powers in outcome.powers().items()}
    write_csv(folder / "power.csv", list(columns), zip(*columns.values(), strict=True))
    names = layout_of(outcome.network.scenario).names
    for name, plan in outcome.plans.items():
        if name == outcome.featured or plan.recipe.beams_key != "full":
            own = BEAMS_FOLDER if name == outcome.featured else sector_file("", f"{BEAMS_FOLDER}-{name}").stem
            write_sector_codebooks(dict(zip(names, plan.codebooks, strict=True)), folder / own)
