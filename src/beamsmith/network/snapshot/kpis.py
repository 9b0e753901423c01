"""Key performance indicators: one value per drop, and their means with 95 % intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.intervals import Interval, mean_interval
from beamsmith.network.power.models import USAGE, full_load_power, power_model
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.simulation import COUNTS

LABELS = {
    "spectral_efficiency_bps_hz": "Spectral efficiency (bit/s/Hz)",
    "radiated_mbps_per_w": "Radiated efficiency (Mbit/s/W)",
    "consumed_mbps_per_w": "Consumed efficiency (Mbit/s/W)",
    "consumed_share_of_full_load": "Consumption (share of full load)",
    "blocking_probability": "Blocking probability",
    "active_elements": "Active elements",
    "configurations_tried": "Configurations tried per admission",
    "throughput_mbps": "Throughput (Mbit/s)",
    "served_users": "Users served",
    "radiated_w": "Radiated power (W)",
    "consumed_w": "Consumed power (W)",
    "awake_sectors": "Sectors awake",
    "stranded_probability": "Share of users stranded by sleep",
    "blocking_with_last_user": "Blocking, with the user who ends a drop",
}
HEADLINE = tuple(LABELS)[:7]
_PERCENTILES = (5, 50, 95)


@dataclass(frozen=True, eq=False)
class Results:
    """One policy's `COUNTS`, (drops, counts), at the end of each drop."""

    scenario: Scenario
    counts: Floats

    def count(self, name: str) -> Floats:
        """Return one of `COUNTS`, (drops,)."""
        return self.counts[..., COUNTS.index(name)]

    @property
    def kpis(self) -> dict[str, Floats]:
        """Return each KPI at the end of each drop. A power model that is not in watts gives a share of full load.

        Spectral efficiency is the paper's: the whole network's throughput over the bandwidth.
        """
        scenario, model = self.scenario, power_model(self.scenario)
        offered, served, stranded, outages, tried, radiated_w, elements, _, awake, _ = self.counts.T
        throughput_mbps, consumed = served * scenario.rate_bps / 1e6, model.consumed(self.counts[:, -len(USAGE) :])
        values = {
            "spectral_efficiency_bps_hz": throughput_mbps * 1e6 / scenario.radio.bandwidth_hz,
            "radiated_mbps_per_w": _ratio(throughput_mbps, radiated_w),
            "blocking_probability": _ratio(offered - served, offered),
            "active_elements": elements,
            "configurations_tried": _ratio(tried, offered),
            "throughput_mbps": throughput_mbps,
            "served_users": served,
            "radiated_w": radiated_w,
            "awake_sectors": awake,
            "stranded_probability": _ratio(stranded, offered),
            "blocking_with_last_user": _ratio(offered + outages - served, offered + outages),
        }
        if model.in_watts:
            values |= {"consumed_mbps_per_w": throughput_mbps / consumed, "consumed_w": consumed}
        else:
            values["consumed_share_of_full_load"] = consumed / full_load_power(scenario, layout_of(scenario).sectors)
        return {name: values[name] for name in LABELS if name in values}

    def intervals(self) -> dict[str, Interval]:
        """Return each KPI's mean over the drops. No KPI can be negative, so neither can an interval's end."""
        return {name: non_negative(mean_interval(values)) for name, values in self.kpis.items()}

    def to_json(self) -> dict[str, Any]:
        intervals = self.intervals()
        return {
            name: vars(intervals[name]) | {f"p{p}": float(np.percentile(values, p)) for p in _PERCENTILES}
            for name, values in self.kpis.items()
        }


def non_negative(interval: Interval) -> Interval:
    return Interval(interval.mean, interval.ci95 and (max(interval.ci95[0], 0.0), interval.ci95[1]))


def paired_ratio(values: Floats, reference: Floats) -> Interval | None:
    """Return mean(values) / mean(reference) for results on the same drops, or None if the reference is zero.

    The interval is the delta method's, which keeps what the two have in common out of the spread.

    >>> f"{paired_ratio(np.array([2.0, 4.0, 6.0]), np.array([1.0, 2.0, 3.0])):.1f}"
    '2.0 (2.0 to 2.0)'
    """
    if not (scale := reference.mean()):
        return None
    ratio = values.mean() / scale
    return mean_interval(ratio + (values - ratio * reference) / scale)


def compare(results: Results, reference: Results) -> dict[str, Any]:
    """Return each KPI's paired ratio to the reference's, and its paired difference, for JSON."""
    theirs, comparison = reference.kpis, {}
    for name, values in results.kpis.items():
        ratio = paired_ratio(values, theirs[name])
        comparison[name] = {"ratio": ratio and vars(ratio), "difference": vars(mean_interval(values - theirs[name]))}
    return comparison


def plus_minus(interval: Interval | None, scale: float = 1.0, unit: str = "") -> str:
    """Write a mean and half its interval, to the decimals that the interval supports.

    >>> plus_minus(Interval(0.31874, (0.3061, 0.3314)), 100, " %")
    '31.9 ± 1.3 %'
    """
    if interval is None:
        return "–"
    mean, half = scale * interval.mean, scale * (interval.ci95[1] - interval.mean) if interval.ci95 else 0.0
    if half <= 1e-9 * abs(mean):
        return f"{mean:.5g}{unit}"
    decimals = int(np.clip(1 - np.floor(np.log10(half)), 0, 6))
    return f"{mean:.{decimals}f} ± {half:.{decimals}f}{unit}"


def comparison_sentences(policies: Mapping[str, Results]) -> list[str]:
    """Say how efficient each policy is beside the first, by the scenario's objective, and how many users it blocks."""
    (first, reference), *others = policies.items()
    objective = reference.scenario.objective if "consumed_mbps_per_w" in reference.kpis else "radiated"
    kpi, sentences = f"{objective}_mbps_per_w", []

    def blocked(results: Results) -> str:
        return f"{100 * results.kpis['blocking_probability'].mean():.1f} %"

    for name, results in others:
        if ratio := paired_ratio(results.kpis[kpi], reference.kpis[kpi]):
            sentences.append(
                f"For each watt {objective}, {name} carries {plus_minus(ratio, 100, ' %')} as much as {first}. "
                f"It blocks {blocked(results)} of users, against {blocked(reference)}."
            )
    alone = f"{first} carries {reference.kpis[kpi].mean():.3g} Mbit/s for each watt {objective}"
    return sentences or [f"{alone}, and blocks {blocked(reference)} of users."]


def kpi_table(policies: Mapping[str, Results], kpis: Sequence[str] = HEADLINE) -> list[list[str]]:
    """Return a header, and then a row of text for each KPI."""
    columns = [results.intervals() for results in policies.values()]
    rows = [[LABELS[name], *(plus_minus(column[name]) for column in columns)] for name in kpis if name in columns[0]]
    return [["", *policies], *rows]


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """A drop in which nobody is served or offered counts as zero."""
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
