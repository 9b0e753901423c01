"""`beamsmith energy`: kWh a day and blocking for each policy, on the same offered traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

from beamsmith.core.checkpoints import parts_folder
from beamsmith.core.errors import check_range
from beamsmith.core.executors import check_scheduler
from beamsmith.core.files import PathLike, to_json, write_text
from beamsmith.io.tables import write_csv
from beamsmith.network.power.models import power_model
from beamsmith.network.scenario.daily import BUILT_IN_PROFILE, Profile, read_profile
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_USERS
from beamsmith.network.snapshot.energy import (
    Day,
    at_peak,
    day_heading,
    day_summary,
    energy_table,
    powers_by_step,
    savings_by_model,
    savings_table,
    stops_up_to,
)
from beamsmith.network.snapshot.registry import PolicyLike, resolve_policies
from beamsmith.network.snapshot.runs import open_checkpoint, run_drops
from beamsmith.workflows.network import prepare
from beamsmith.workflows.printing import aligned

FORMAT = "beamsmith-energy-results"
VERSION = 1
DEFAULT_POLICIES = ("first-feasible", "adaptive", "learned-beams-sleep")


@dataclass(frozen=True, eq=False)
class EnergyRun:
    """Each policy's day. `always-on` comes first."""

    scenario: Scenario
    seed: int
    drops: int
    policies: dict[str, Day]

    def to_json(self) -> dict[str, Any]:
        day = self.policies["always-on"]
        return {
            "drops": self.drops,
            "seed": self.seed,
            "peak_users": float(day.profile.users(day.scenario_users).max()),
            "mean_users": float(day.mean("offered").mean()),
            "policies": {name: day_summary(name, self.policies) for name in self.policies},
            "saving_by_power_model": savings_by_model(self.policies),
            "scenario": self.scenario.to_json(),
        }

    def text(self) -> str:
        return (
            f"{day_heading(self.policies)}\nMeans, ± half the 95 % interval:\n"
            f"{aligned(energy_table(self.policies))}\n\n"
            "Saving against always-on under other constants, with the policies' decisions unchanged:\n"
            f"{aligned(savings_table(self.policies))}"
        )


def daily_energy(
    scenario: Scenario | PathLike,
    policies: Sequence[PolicyLike] = DEFAULT_POLICIES,
    traffic: Profile | PathLike | None = None,
    drops: int = 100,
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
    """Run the policies, and `always-on`, through a traffic profile: a file, or the built-in day.

    `output` and `autosave` are as for `simulate_network`. The folder receives `results.json` and `power.csv`.
    """
    loaded = prepare(scenario, all_los, changes, drops, workers, report, [scenario, traffic, *policies])
    profile = (
        BUILT_IN_PROFILE
        if traffic is None
        else traffic
        if isinstance(traffic, Profile)
        else read_profile(traffic, loaded.rate_bps)
    )
    check_scheduler(scheduler)
    scenario_users = at_peak(loaded, seed).max_arrivals
    peak_users = ceil(profile.users(scenario_users).max())
    check_range("the number of users at the traffic profile's peak", peak_users, 0, MAX_USERS)
    peak = loaded.changed({"traffic.offered_users": max(peak_users, 1)})
    stops = stops_up_to(peak.max_arrivals)
    with parts_folder(output, autosave, [peak.to_json(), seed, drops, stops, list(map(str, policies))]) as parts:
        open_checkpoint(parts, peak, seed, stops)
        resolved = resolve_policies(
            ["always-on", *([policies] if isinstance(policies, str) else policies)], loaded, seed
        )
        results = run_drops(
            peak, resolved, drops, seed, workers=workers, scheduler=scheduler, folder=parts, stops=stops
        )
        days = {name: Day(result, profile, scenario_users, stops) for name, result in results.items()}
        run = EnergyRun(loaded, seed, drops, days)
        if output is not None:
            _write_results(run, Path(output))
        if report is not None:
            from beamsmith.report.energy_page import energy_page
            from beamsmith.report.page import write_page

            write_page(energy_page(days, seed), report)
    return run


def _write_results(run: EnergyRun, folder: Path) -> None:
    write_text(folder / "results.json", to_json({"format": FORMAT, "version": VERSION} | run.to_json(), 1) + "\n")
    day = run.policies["always-on"]
    unit = "w" if power_model(run.scenario).in_watts else "share"
    columns = {"hour": day.profile.start_h, "users": day.profile.users(day.scenario_users)}
    columns |= {f"{name}_{unit}": powers for name, powers in powers_by_step(run.policies).items()}
    write_csv(folder / "power.csv", list(columns), zip(*columns.values(), strict=True))
