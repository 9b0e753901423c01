"""Energy over a day. Users arrive one by one, so a drop at the peak load passes through every lighter load."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.intervals import Interval, mean_interval
from beamsmith.network.power.models import PowerModel, power_model
from beamsmith.network.scenario.daily import HOURS, Profile
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.kpis import Results, non_negative, paired_ratio, plus_minus
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.runs import run_drops

_MAX_STOPS = 201
_PILOT_DROPS = 10
_FACTORS = (0.5, 2)
_VARIED = {
    "amplifier_efficiency": "amplifier efficiency {:g}",
    "element_w": "{:g} W an element",
    "chain_w": "{:g} W an RF chain",
    "awake_w": "{:g} W awake",
    "asleep_w": "{:g} W asleep",
}
_COLUMNS = {
    "kwh_per_day": ("kWh a day", 1, ""),
    "saving_against_always_on": ("Saving on always-on", 100, " %"),
    "saving_against_first_feasible": ("On first-feasible", 100, " %"),
    "blocking_probability": ("Blocking", 100, " %"),
    "stranded_probability": ("Stranded by sleep", 100, " %"),
    "awake_sectors": ("Sectors awake", 1, ""),
}


@lru_cache(maxsize=4)
def at_peak(scenario: Scenario, seed: int) -> Scenario:
    """Give a scenario that runs to an outage a fixed load: the median that `first-feasible` is offered in training."""
    if scenario.traffic.offered_users is not None:
        return scenario
    (results,) = run_drops(scenario, [FirstFeasible()], _PILOT_DROPS, seed, workers=1, training=True).values()
    return scenario.changed({"traffic.offered_users": max(int(np.median(results.count("offered"))), 1)})


def stops_up_to(users: int) -> Ints:
    """Return the numbers of arrivals after which a drop is recorded: all of them, or 201 evenly spaced."""
    return np.linspace(0, users, min(users + 1, _MAX_STOPS)).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class Day:
    """One policy under a traffic profile. Means are over the day, with one value for each drop."""

    results: Results
    profile: Profile
    scenario_users: int
    stops: Ints

    @cached_property
    def _weights(self) -> Floats:
        return self.profile.weights(self.scenario_users, self.stops)

    def mean(self, count: str) -> Floats:
        return np.asarray(self.results.count(count) @ self._weights)

    @property
    def blocked(self) -> Floats:
        return self.mean("offered") - self.mean("served")

    def share_of_offered(self, users: Floats) -> Floats:
        """A day with no traffic blocks nobody."""
        return users / (self.mean("offered").mean() or 1.0)

    def mean_power(self, model: PowerModel) -> Floats:
        return np.asarray(model.consumed(self.results.usage) @ self._weights)

    def kwh(self, model: PowerModel) -> Floats:
        return self.mean_power(model) * HOURS / 1000

    def power_by_step(self, model: PowerModel) -> Floats:
        """Return the mean power over the drops at each step of the profile."""
        by_stop = model.consumed(self.results.usage).mean(axis=0)
        return np.asarray(np.interp(self.profile.users(self.scenario_users), self.stops, by_stop))


def other_models(scenario: Scenario) -> dict[str, PowerModel]:
    """Return the component model, that model with each constant halved and doubled, and TR 38.864, by label.

    A measured idle power is halved and doubled too, while it stays below full load. Only their ratio moves a saving.
    """

    def model(**changes: object) -> PowerModel:
        return power_model(scenario.model_copy(update={"power": scenario.power.model_copy(update=changes)}))

    models = {"component": model(model="component")}
    for constant, label in _VARIED.items():
        for value in (getattr(scenario.power, constant) * factor for factor in _FACTORS):
            value = min(value, 1.0) if constant == "amplifier_efficiency" else value
            models[label.format(value)] = model(model="component", **{constant: value})
    for depth in ("light", "deep"):
        models[f"TR 38.864, {depth} sleep"] = model(model="tr38864", sleep_depth=depth)
    if (idle_w := scenario.power.idle_w) and (full_w := scenario.power.full_load_w):
        for value in (idle_w * factor for factor in _FACTORS if idle_w * factor < full_w):
            models[f"TR 38.864, {value:g} W idle"] = model(model="tr38864", idle_w=value)
    return models


def saving(day: Day, reference: Day, model: PowerModel) -> Interval | None:
    """Return the share of the reference's energy that is saved, paired drop by drop."""
    theirs = reference.mean_power(model)
    return paired_ratio(theirs - day.mean_power(model), theirs)


def day_intervals(name: str, days: Mapping[str, Day]) -> dict[str, Interval | None]:
    """Return a policy's daily figures. A power model that is not in watts gives savings only."""
    day = days[name]
    model = power_model(day.results.scenario)
    blocking, stranded = day.share_of_offered(day.blocked), day.share_of_offered(day.mean("stranded"))
    figures: dict[str, Interval | None] = {
        "kwh_per_day": mean_interval(day.kwh(model)) if model.in_watts else None,
        "saving_against_always_on": saving(day, days["always-on"], model),
        "blocking_probability": non_negative(mean_interval(blocking)),
        "stranded_probability": non_negative(mean_interval(stranded)),
        "awake_sectors": mean_interval(day.mean("awake")),
        "active_elements": mean_interval(day.mean("elements")),
        "active_chains": mean_interval(day.mean("chains")),
        "radiated_w": non_negative(mean_interval(day.mean("radiated_w"))),
    }
    if baseline := days.get("first-feasible"):
        figures["saving_against_first_feasible"] = saving(day, baseline, model)
        figures["blocking_above_first_feasible"] = mean_interval(day.share_of_offered(day.blocked - baseline.blocked))
    return figures


def day_summary(name: str, days: Mapping[str, Day]) -> dict[str, Any]:
    """Return `day_intervals` for JSON."""
    return {figure: interval and vars(interval) for figure, interval in day_intervals(name, days).items()}


def savings_by_model(days: Mapping[str, Day], against: str = "always-on") -> dict[str, dict[str, Any]]:
    """Return, for JSON, each policy's saving when the same decisions are priced by each of `other_models`."""
    return {
        label: {
            name: (s := saving(day, days[against], model)) and vars(s) for name, day in days.items() if name != against
        }
        for label, model in other_models(days[against].results.scenario).items()
    }


def powers_by_step(days: Mapping[str, Day]) -> dict[str, Floats]:
    """Return each policy's power through the profile: in watts, or else as a share of `always-on`'s highest."""
    model = power_model(days["always-on"].results.scenario)
    powers = {name: day.power_by_step(model) for name, day in days.items()}
    return powers if model.in_watts else {name: power / powers["always-on"].max() for name, power in powers.items()}


def day_heading(days: Mapping[str, Day]) -> str:
    """Say what was simulated, and which power model prices it."""
    day = days["always-on"]
    power, drops = day.results.scenario.power, len(day.results.counts)
    if power.model == "component":
        model = "the component model"
    elif power.idle_w is None:
        model = "TR 38.864, which gives kWh only with power.idle_w and power.full_load_w"
    else:
        model = f"TR 38.864, with {power.idle_w:g} W a sector idle and {power.full_load_w:g} W at full load"
    users = f"{day.mean('offered').mean():,.1f} users on average"
    return f"A day with {users}, over {drops:,} drop{'s' * (drops > 1)}. Power follows {model}."


def energy_table(days: Mapping[str, Day]) -> list[list[str]]:
    """Return a header, and then a row of text for each policy."""
    figures = {name: day_intervals(name, days) for name in days}
    shown = {key: column for key, column in _COLUMNS.items() if figures["always-on"].get(key)}
    if not any(day.mean("asleep").any() for day in days.values()):
        del shown["stranded_probability"]
    rows = [
        [name, *(plus_minus(row[key], *column[1:]) for key, column in shown.items())] for name, row in figures.items()
    ]
    return [["Policy", *(column[0] for column in shown.values())], *rows]


def savings_table(days: Mapping[str, Day], against: str = "always-on") -> list[list[str]]:
    """Return a header, and then a row of text for each of `other_models`."""
    rows = [
        [label, *(f"{100 * value['mean']:.1f} %" if value else "–" for value in savings.values())]
        for label, savings in savings_by_model(days, against).items()
    ]
    return [["Power model", *(name for name in days if name != against)], *rows]
