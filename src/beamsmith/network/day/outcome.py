"""A finished comparison of policies over a day, in words, tables and JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from beamsmith.core.intervals import Interval
from beamsmith.network.day import tally
from beamsmith.network.day.days import run_days
from beamsmith.network.day.demand import HOURS, Demand
from beamsmith.network.day.explanation import by_boldness, measure_by_measure
from beamsmith.network.day.network import Network
from beamsmith.network.day.planning import Plan, Planner
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.day.results import Day
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.snapshot.kpis import plus_minus

SCHEDULE_COLUMNS = (
    "policy",
    "sector",
    "site",
    "time",
    "state",
    "covered_by",
    "wake_at_load",
    "guards",
    "load",
    "awake_share",
    "on_demand",
)
_EXPLAINING_DROPS = 4
_NOTICED_LOSS = 0.003
_ROWS = {
    "saving": ("Saving (%)", 100),
    "kwh_per_day": ("kWh a day", 1),
    "mean_user_mbps": ("User throughput, mean (Mbit/s)", 1),
    "p5_user_mbps": ("User throughput, 5th percentile (Mbit/s)", 1),
    "latency_ms": ("Latency of small packets (ms)", 1),
    "served_share": ("Traffic served (%)", 100),
    "covered_share": ("Area covered in the worst hour (%)", 100),
    "awake_sectors": ("Sectors awake", 1),
    "handovers_per_user_hour": ("Handovers of a user in an hour", 1),
    "kwh_saved_per_year": ("kWh saved a year", 1),
    "cost_saved_per_year": ("Money saved a year{currency}", 1),
    "co2_kg_saved_per_year": ("CO₂ saved a year (kg)", 1),
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each policy's plan and day. The first is the reference, and the last that is tuned is `featured`.

    `measures` adds the featured policy's measures one at a time, and `curves` has bolder and more careful versions of
    each tuned policy. Both may be empty.
    """

    network: Network
    demand: Demand
    seed: int
    plans: dict[str, Plan]
    days: dict[str, Day]
    measures: dict[str, Day] = field(default_factory=dict)
    curves: dict[str, list[Day]] = field(default_factory=dict)

    @property
    def reference(self) -> str:
        return next(iter(self.days))

    @property
    def featured(self) -> str:
        return _featured(self.plans)

    @property
    def drops(self) -> int:
        return len(self.days[self.reference].tallies)

    @cached_property
    def figures(self) -> dict[str, dict[str, Interval | None]]:
        return {name: self.against_reference(day) for name, day in self.days.items()}

    def against_reference(self, day: Day) -> dict[str, Interval | None]:
        return day.figures(self.days[self.reference])

    @property
    def times(self) -> list[str]:
        """The start of each step."""
        minutes = np.arange(len(self.demand.judged)) * HOURS * 60 // len(self.demand.judged)
        return [f"{minute // 60:02d}:{minute % 60:02d}" for minute in minutes]

    def sentences(self) -> list[str]:
        """Return the answer, and then what it rests on."""
        own, demand = self.figures[self.featured], self.demand
        saving, mean, edge = (own[name] for name in ("saving", "mean_throughput_share", "p5_throughput_share"))
        answer = []
        if saving is not None and self.featured != self.reference:
            direction = "less" if saving.mean >= 0 else "more"
            answer = [
                f"{self.featured} uses {abs(100 * saving.mean):.1f} % {direction} electricity than {self.reference}."
            ]
        if answer and mean is not None:
            tail = f", and {100 * edge.mean:.0f} % of its 5th percentile" if edge else ""
            answer[0] += f" Users get {100 * mean.mean:.0f} % of {self.reference}'s mean throughput{tail}."
        if answer and (kwh := own.get("kwh_saved_per_year")) and kwh.mean > 0:
            cost, currency = own.get("cost_saved_per_year"), self.network.scenario.tariff.currency
            money = f", which cost {cost.mean:,.0f} {currency}".rstrip() if cost else ""
            answer[0] += f" In a year it saves {kwh.mean:,.0f} kWh{money}."
        if answer and any(shift.standby.any() for shift in self.days[self.featured].policy.shifts):
            answer.append("Besides following the schedule, sectors go on standby and wake as their users come and go.")
        days = f"{len(demand.earlier)} earlier day{'s' * (len(demand.earlier) > 1)}"
        planned = (
            f"Plans saw only {days}." if demand.held_out else "With no earlier day, plans knew its hourly traffic."
        )
        day = f"{demand.last_day:%d %B %Y}".lstrip("0") if demand.last_day else "The day"
        traffic = (
            f"{day} has {demand.judged.sum(axis=1).mean():,.0f} Mbit/s on {self.network.sectors} sectors on average."
        )
        return [*answer, f"{traffic} {planned} {self._radio()}"]

    def _radio(self) -> str:
        power, asleep = self.network.scenario.power, self.network.power.off.power
        if power.model == "component":
            return f"The radio is the assumed component model, of {power.awake_w:g} W at rest; give your own watts."
        if power.idle_w is None:
            model = f"TR 38.864's category {power.category}, switched off into {power.sleep_depth} sleep"
            return f"The radio is {model}. For kWh, give power.idle_w and power.full_load_w."
        watts = f"{power.idle_w:.0f} W idle, {power.full_load_w:.0f} W at full load and {asleep:.0f} W asleep"
        return f"A sector draws {watts}{' (assumed)' * (power.asleep_w is None)}."

    def warnings(self) -> list[str]:
        """Name the limits that a tuned policy missed on the judged day, and traffic that the reference lost."""
        plan, found = self.network.scenario.plan, []
        limits = {"mean": plan.mean_throughput_loss, "p5": plan.edge_throughput_loss}
        for name in self.plans if "standard" in self.days else ():
            figures = self.days[name].figures(self.days["standard"])
            for kind, loss in limits.items():
                share = figures[f"{kind}_throughput_share"]
                if self.plans[name].tuned and share and share.mean < 1 - loss:
                    what = "mean throughput" if kind == "mean" else "5th percentile of throughput"
                    kept = f"{100 * share.mean:.1f} % of standard's {what}"
                    found.append(f"On this day {name} kept {kept}, not {100 - 100 * loss:g} %.")
            own, theirs = figures["served_share"], self.figures["standard"]["served_share"]
            if self.plans[name].tuned and own and theirs and own.mean < theirs.mean - _NOTICED_LOSS:
                shares = f"{100 * own.mean:.1f} % of the traffic, and standard {100 * theirs.mean:.1f} %"
                found.append(f"On this day {name} served {shares}.")
        if (served := self.figures[self.reference]["served_share"]) and served.mean < 0.99:
            found.append(
                f"The network is overloaded: {self.reference} serves {100 * served.mean:.1f} % of the traffic."
            )
        return found

    def table(self) -> list[list[str]]:
        """Return a header, and then a row of text for each figure."""
        currency = self.network.scenario.tariff.currency
        rows = [["", *self.figures]]
        for key, (label, scale) in _ROWS.items():
            if key in self.figures[self.reference]:
                cells = (plus_minus(figures[key], scale) for figures in self.figures.values())
                rows.append([label.format(currency=f" ({currency})" * bool(currency)), *cells])
        return rows

    def by_measure(self) -> Iterator[tuple[str, float, list[Interval | None]]]:
        """Yield each measure, the points that it adds, and in per cent the saving and both throughputs so far."""
        before = 0.0
        for measure, day in list(self.measures.items())[1:]:
            figures = day.figures(self.measures["standard"])
            keys = "saving", "mean_throughput_share", "p5_throughput_share"
            totals = [found.scaled(100) if (found := figures[key]) else None for key in keys]
            saving = totals[0].mean if totals[0] else 0.0
            yield measure, saving - before, totals
            before = saving

    def measures_table(self) -> list[list[str]]:
        """Return a header, and then `by_measure` as text."""
        header = ["Measure", "Adds (points)", "Saving (%)", "Mean throughput (%)", "5th percentile (%)"]
        return [header, *([name, f"{adds:+.1f}", *map(plus_minus, totals)] for name, adds, totals in self.by_measure())]

    def schedule(self) -> Iterator[list[Any]]:
        """Yield rows of `SCHEDULE_COLUMNS`, for each policy under which a sector ever sleeps."""
        layout = layout_of(self.network.scenario)
        for name, day in self.days.items():
            if all(shift.awake.all() and not shift.standby.any() for shift in day.policy.shifts):
                continue
            for sector, names in enumerate(zip(layout.names, layout.site_names, strict=True)):
                for time, shift, step in zip(self.times, day.policy.shifts, day.by_step, strict=True):
                    state = "awake" if shift.awake[sector] else "standby" if shift.standby[sector] else "asleep"
                    guards = [guard for guard in shift.guards if guard.sleeper == sector]
                    first = [layout.names[guards[0].neighbour], guards[0].wake_load] if guards else [None, None]
                    listed = "; ".join(f"{layout.names[guard.neighbour]} at {guard.wake_load:.2f}" for guard in guards)
                    seen = (round(float(step[key][sector]), 3) for key in ("load", "awake"))
                    yield [name, *names, time, state, *first, listed, *seen, "yes" if shift.standby[sector] else "no"]

    def powers(self) -> dict[str, Any]:
        """Return each policy's power by step: in watts, or else as a share of the reference's highest."""
        powers = {name: tally.mean_power(day.by_step) for name, day in self.days.items()}
        unit = 1 if self.network.power.in_watts else powers[self.reference].max()
        return {name: power / unit for name, power in powers.items()}

    def to_json(self) -> dict[str, Any]:
        def listed(figures: dict[str, Interval | None]) -> dict[str, Any]:
            return {key: interval and vars(interval) for key, interval in figures.items()}

        return {
            "drops": self.drops,
            "seed": self.seed,
            "reference": self.reference,
            "judged_day": self.demand.last_day and self.demand.last_day.isoformat(),
            "earlier_days": len(self.demand.earlier) * self.demand.held_out,
            "mean_traffic_mbps": float(self.demand.judged.sum(axis=1).mean()),
            "policies": {name: listed(figures) for name, figures in self.figures.items()},
            "tuned": {name: plan.settings() for name, plan in self.plans.items() if plan.tuned},
            "measures": {name: listed(day.figures(self.measures["standard"])) for name, day in self.measures.items()},
            "curves": {
                name: [listed(self.against_reference(day)) for day in days] for name, days in self.curves.items()
            },
            "warnings": self.warnings(),
            "scenario": self.network.scenario.to_json(),
        }


def _featured(plans: dict[str, Plan]) -> str:
    return max(reversed(plans), key=lambda name: (plans[name].recipe.sleeps, plans[name].tuned is not None))


def judge(planner: Planner, plans: dict[str, Plan], drops: int, explain: bool) -> Outcome:
    """Run the plans on the judged day. To `explain` them takes a few drops more of each variant."""
    learning, network, traffic = planner.learning, planner.learning.network, planner.demand.judged

    def run(policies: dict[str, DayPolicy], count: int) -> dict[str, Day]:
        found = run_days(
            network, policies, traffic, count, learning.seed, planner.checkpoint, learning.workers, learning.scheduler
        )
        return {name: Day(network, policy, found[name]) for name, policy in policies.items()}

    days = run({name: plan.policy for name, plan in plans.items()}, drops)
    if not explain:
        return Outcome(network, planner.demand, learning.seed, plans, days)
    measures = measure_by_measure(network, plans[_featured(plans)].policy)
    curves = {name: by_boldness(plan, traffic) for name, plan in plans.items() if plan.tuned}
    known = {day.policy.key: day for day in days.values()}
    variants = {policy.key: policy for policy in [*measures.values(), *(p for curve in curves.values() for p in curve)]}
    few = min(drops, _EXPLAINING_DROPS)
    found = run({key: policy for key, policy in variants.items() if key not in known}, few)
    found |= {key: Day(network, day.policy, day.tallies[:few]) for key, day in known.items()}
    by_measure = {measure: found[policy.key] for measure, policy in measures.items()}
    by_policy = {name: [found[policy.key] for policy in curve] for name, curve in curves.items()}
    return Outcome(network, planner.demand, learning.seed, plans, days, by_measure, by_policy)
