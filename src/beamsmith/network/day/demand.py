"""Each sector's traffic on the day that is judged, and on the earlier days that a plan may see."""

import logging
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import check_range
from beamsmith.io.columns import some
from beamsmith.network.day.days import simulate_steps
from beamsmith.network.day.estimate import Estimate
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_USERS
from beamsmith.network.scenario.traffic import scenario_traffic
from beamsmith.network.scenario.traffic_series import TrafficTable

HOURS = 24
# A trough of 10 % before dawn, a peak in the evening, and a mean of 50 %
_HOURLY_PERCENT = (40, 28, 18, 12, 10, 12, 18, 28, 38, 45, 50, 54, 57, 58, 58, 60, 64, 70, 78, 88, 100, 92, 70, 52)
BUILT_IN_TRAFFIC = TrafficTable(np.arange(24.0), np.ones(HOURS), np.array(_HOURLY_PERCENT)[:, None] / 100, "load")
# How much ln(load) differs from day to day, for a site's whole day and for each hour, at 558 stations of the ITU's data
_DAILY_SPREAD, _HOURLY_SPREAD, _BUILT_IN_DAYS = 0.12, 0.25, 4
_FINEST_STEPS = 4  # in an hour
_MOST_EARLIER_DAYS = 14
_SATURDAY = 5
_PRB_ROUNDS = (range(2), range(2, 6))  # the drops of each
_PRB_STEP, _SLIGHT_LOAD = 0.8, 0.005  # load grows faster than traffic, and a slight one is measured poorly

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class Demand:
    """Mbit/s from midnight on: `judged` (steps, sectors), in equal steps, and `earlier` (days, hours, sectors).

    Unless `held_out`, there was no earlier day, and `earlier` is the judged day itself. That ends on `last_day`.
    """

    judged: Floats
    earlier: Floats
    held_out: bool
    last_day: date | None = None

    @property
    def forecast(self) -> Floats:
        """(hours, sectors)."""
        return np.asarray(self.earlier.mean(axis=0))


def traffic_table_of(scenario: Scenario) -> TrafficTable:
    """Return the scenario's table, or else the built-in day."""
    return scenario_traffic(scenario) or BUILT_IN_TRAFFIC


def demand_of(network: Network, table: TrafficTable) -> Demand:
    """Judge the table's last 24 hours. A plan sees up to 14 days before them, of the same kind if there are any."""
    scenario, per_hour = network.scenario, 1 if table.duration_h.min() > 0.99 else _FINEST_STEPS
    days = _whole_days(table, per_hour)
    end_h = table.start_h[-1] + table.duration_h[-1]
    last_day = table.first_day and table.first_day + timedelta(hours=end_h - HOURS / 2)
    kept = ~np.isnan(days[:-1]).all(axis=(1, 2))
    if last_day is not None:
        weekend = (last_day.weekday() - np.arange(len(days))[::-1]) % 7 >= _SATURDAY
        alike = kept & (weekend[:-1] == weekend[-1])
        kept = alike if _spans_a_day(days[:-1][alike]) else kept
    held_out, usual = _spans_a_day(days[:-1][kept]), _whole_days(table.mean_day(), per_hour)[-1]
    earlier = days[:-1][kept][-_MOST_EARLIER_DAYS:] if held_out else days[-1:]
    if held_out and _spans_a_day(earlier):
        usual = np.nanmean(earlier, axis=0)
    earlier, judged = (np.where(np.isnan(values), usual, values) for values in (earlier, days[-1]))
    earlier = earlier.reshape(len(earlier), HOURS, per_hour, -1).mean(axis=2)

    rows = np.concatenate([judged, earlier.reshape(-1, judged.shape[1])])
    mbps = scenario.day.traffic_scale * _sector_mbps(network, table, rows)
    check_range("the number of users at the peak", round(mbps.sum(axis=1).max() / scenario.day.user_mbps), 0, MAX_USERS)
    if table is BUILT_IN_TRAFFIC:
        days = mbps[:HOURS] * _day_to_day(layout_of(scenario).cell)
        return Demand(days[-1], days[:-1], True)
    return Demand(mbps[: len(judged)], mbps[len(judged) :].reshape(len(earlier), HOURS, -1), held_out, last_day)


def _day_to_day(cell: Ints) -> Floats:
    """Return factors (days, hours, sectors) of mean one, by which each site strays from the built-in day."""
    rng, cells = np.random.default_rng(0), cell.max() + 1
    logs = rng.normal(0, _DAILY_SPREAD, (_BUILT_IN_DAYS, 1, cells))
    logs = logs + rng.normal(0, _HOURLY_SPREAD, (_BUILT_IN_DAYS, HOURS, cells))
    return np.asarray(np.exp(logs - (_DAILY_SPREAD**2 + _HOURLY_SPREAD**2) / 2)[..., cell])


def _spans_a_day(days: Floats) -> bool:
    return bool((~np.isnan(days)).any(axis=0).all())


def _whole_days(table: TrafficTable, per_hour: int) -> Floats:
    """Return means (days, steps from midnight, ids), in spans of 24 hours back from the end, with NaN in the gaps."""
    ends_h, steps = table.start_h + table.duration_h, HOURS * per_hour
    last = round(ends_h[-1] * per_hour)
    days = min(-(-round(last - table.start_h[0] * per_hour) // steps), 7 * _MOST_EARLIER_DAYS)
    edges_h = np.arange(last - days * steps, last + 1) / per_hour
    row = (np.searchsorted(table.start_h, edges_h, side="right") - 1).clip(0)
    amounts = np.column_stack([np.ones(len(ends_h)), table.values])
    before = np.cumsum(amounts * table.duration_h[:, None], axis=0) - amounts * table.duration_h[:, None]
    sums = np.diff(
        before[row] + amounts[row] * (edges_h - table.start_h[row]).clip(0, table.duration_h[row])[:, None], axis=0
    )
    means = np.divide(sums[:, 1:], sums[:, :1], out=np.full(sums[:, 1:].shape, np.nan), where=sums[:, :1] > 1e-6)
    return np.asarray(np.roll(means.reshape(days, steps, -1).clip(0), last % steps, axis=1))


def busy_hour_mbps(scenario: Scenario) -> float:
    """Return the traffic that a load of one stands for. With no number of users either, it fills half of the PRBs."""
    users = scenario.traffic.offered_users or scenario.max_arrivals / 10
    return scenario.day.busy_hour_mbps or users * scenario.rate_bps / 1e6


def _sector_mbps(network: Network, table: TrafficTable, values: Floats) -> Floats:
    """Turn the table's `values` (rows, ids) into Mbit/s (rows, sectors). Sectors share a site's by their areas."""
    scenario, layout = network.scenario, layout_of(network.scenario)
    room = np.minimum(network.known.room(network.sectors), network.unseen.room(network.sectors))
    shares = np.array([site.traffic_share for site in layout.sites])
    owner: Ints = np.zeros(network.sectors, np.int64)
    if table.ids:
        columns = replace(table, values=np.arange(len(table.ids))[None] * 1.0, unit="prb").per_site(layout.sites)
        owner = columns[0, layout.site_row].astype(np.int64)
    if table.unit == "prb":
        return _carried_mbps(network, values[:, owner] * (room > 0))
    if not table.ids:
        owner, by_cell = layout.cell, np.bincount(layout.site_cell, shares) * (scenario.traffic.cell_shares or 1.0)
        by_cell *= np.bincount(owner, room) > 0
        values = values * by_cell / (by_cell.sum() or 1)
    if table.unit != "mbps":
        values = values * (scenario.rate_bps / 1e6 if table.unit == "users" else busy_hour_mbps(scenario))
    weight = room * shares[layout.site_row].clip(1e-9)
    total = np.bincount(owner, weight)[owner]
    if (homeless := (total == 0) & values[:, owner].any(axis=0)).any():
        return _with_neighbours(network, values, owner, weight, homeless)
    return np.asarray(values[:, owner] * weight / np.where(total > 0, total, 1))


def _with_neighbours(network: Network, values: Floats, owner: Ints, weight: Floats, homeless: Bools) -> Floats:
    """Give the traffic of a sector that is nowhere the strongest to the nearest that is."""
    layout = layout_of(network.scenario)
    names = some([layout.names[sector] for sector in np.flatnonzero(homeless)], 6)
    _log.warning("%s: nowhere the strongest on the map, so the nearest other sector carries that traffic", names)
    weight = np.where(homeless, 1.0, weight)
    mbps = values[:, owner] * weight / np.bincount(owner, weight)[owner].clip(1e-30)
    masts_m, housed = layout.masts_m[layout.mast], np.flatnonzero(~homeless & (weight > 0))
    for sector in np.flatnonzero(homeless):
        nearest = housed[np.linalg.norm(masts_m[housed] - masts_m[sector], axis=1).argmin()]
        mbps[:, nearest], mbps[:, sector] = mbps[:, nearest] + mbps[:, sector], 0
    return np.asarray(mbps)


def _carried_mbps(network: Network, prb_share: Floats) -> Floats:
    """Return the traffic (rows, sectors) that fills these shares of today's network, given their interference.

    The estimate gives its shape. The engine then runs the last 24 rows, and each sector is scaled to meet its share.
    """
    estimate, awake = Estimate(network, network.full_sweep), np.ones(network.sectors, bool)
    mbps, one_each = np.empty(prb_share.shape), estimate.spread(np.ones(network.sectors))
    for row, share in enumerate(prb_share):
        load_per_mbps = estimate.service(one_each, awake, share, 1).load
        mbps[row] = share / np.where(load_per_mbps > 0, load_per_mbps, np.inf)
    standard, wanted = [DayPolicy.standard(network.full_sweep, HOURS)], prb_share[-HOURS:]
    busy = wanted.sum(axis=1) ** 2 / ((wanted.sum(axis=1) ** 2).sum() or 1)  # the busy hours matter most
    for drops in _PRB_ROUNDS:
        runs = [simulate_steps(network, standard, mbps[-HOURS:], slice(None), 0, drop, True) for drop in drops]
        found = np.array(runs)["load"].mean(axis=(0, 1))
        mbps *= ((busy @ wanted + _SLIGHT_LOAD) / (busy @ found + _SLIGHT_LOAD)) ** _PRB_STEP
    return mbps
