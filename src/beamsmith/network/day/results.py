"""What the policies achieved on the judged day, as figures with intervals over the drops."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.intervals import Interval, mean_interval
from beamsmith.network.day import tally
from beamsmith.network.day.air import Records
from beamsmith.network.day.demand import HOURS
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.snapshot.kpis import paired_ratio

_DAYS_A_YEAR = 365


@dataclass(frozen=True, eq=False)
class Day:
    """One policy's `tallies` (drops, steps). Every policy met the same users and files in a drop."""

    network: Network
    policy: DayPolicy
    tallies: Records

    @cached_property
    def by_drop(self) -> Records:
        return tally.averaged(self.tallies)

    @cached_property
    def by_step(self) -> Records:
        return tally.averaged(self.tallies.T)

    def covered_share(self) -> float:
        """Return the share of the map's places that find a sector, awake or on standby, in the step when fewest do."""
        sweeping = np.unique([shift.awake | shift.standby for shift in self.policy.shifts], axis=0)
        return min(self.network.covered_share(self.policy.sweep, sectors) for sectors in sweeping)

    def yearly(self) -> dict[str, Floats]:
        """Return each drop's kWh in a year of such days, and their cost and carbon where the tariff gives them."""
        if not self.network.power.in_watts:
            return {}
        tariff, drops = self.network.scenario.tariff, len(self.tallies)
        hourly_kwh = tally.mean_power(self.tallies).reshape(drops, HOURS, -1).mean(axis=2) / 1000 * _DAYS_A_YEAR
        rates = {"kwh": 1.0, "cost": tariff.price_per_kwh, "co2_kg": tariff.co2_kg_per_kwh}
        return {name: hourly_kwh @ np.broadcast_to(rate, HOURS) for name, rate in rates.items() if rate is not None}

    def figures(self, reference: "Day") -> dict[str, Interval | None]:
        """Return the policy's figures. Savings and shares of throughput are paired with the reference's, drop by drop.

        A figure that needs a file or a packet is None on a day with none.
        """
        drops = len(self.tallies)
        own, theirs = self.by_drop, reference.by_drop[:drops]
        barest = self.by_step["covered_awake"].argmin()
        figures = {"saving": paired_ratio(tally.mean_power(theirs) - tally.mean_power(own), tally.mean_power(theirs))}
        for name, of in ("mean", tally.mean_mbps), ("p5", tally.edge_mbps):
            mbps, their_mbps = of(own), of(theirs)
            figures[f"{name}_user_mbps"] = _measured(mbps)
            figures[f"{name}_throughput_share"] = paired_ratio(np.nan_to_num(mbps), np.nan_to_num(their_mbps))
        figures |= {
            "latency_ms": _measured(tally.latency_ms(own)),
            "served_share": _share(mean_interval(tally.served_share(own))),
            "covered_share": mean_interval([self.covered_share()] * drops),
            "covered_share_without_standby": mean_interval(self.tallies["covered_awake"][:, barest]),
            "awake_sectors": mean_interval(own["awake"].sum(axis=1)),
            "wakes_per_hour": mean_interval(3600 * own["wakes"]),
            "handovers_per_user_hour": _measured(3600 * tally.ratio(own["handovers"], own["users"])),
        }
        yearly, their_yearly = self.yearly(), reference.yearly()
        if yearly:
            figures["kwh_per_day"] = mean_interval(yearly["kwh"] / _DAYS_A_YEAR)
        for name, amounts in yearly.items():
            figures[f"{name}_per_year"] = mean_interval(amounts)
            figures[f"{name}_saved_per_year"] = mean_interval(their_yearly[name][:drops] - amounts)
        return figures


def _measured(values: Floats) -> Interval | None:
    return mean_interval(values[~np.isnan(values)]) if not np.isnan(values).all() else None


def _share(interval: Interval) -> Interval:
    return Interval(interval.mean, interval.ci95 and (max(interval.ci95[0], 0.0), min(interval.ci95[1], 1.0)))
