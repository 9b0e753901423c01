"""One step of a day under one policy: users attach and are handed over, the engine serves them, and guards watch."""

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.link.adaptation import mcs_ladder
from beamsmith.network.day.air import FILE, SYMBOLS_PER_SLOT, USER, Air, Records, draw_luck, gears_of
from beamsmith.network.day.engine import serve
from beamsmith.network.day.frame import MEASURING_PERIOD_S, STANDBY_PERIOD_S, SWEEP_PERIOD_S
from beamsmith.network.day.handover import COMPARED_SECTORS, strongest_ranks
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy, Shift
from beamsmith.network.day.reports import reports_at
from beamsmith.network.day.tally import count_files, tally_type, weighted_sum
from beamsmith.network.day.users import Period, Visitors
from beamsmith.network.day.waking import CONTROL_PERIOD_S, Watch
from beamsmith.network.power.radio import Activity

_WARM_UP_S = 0.5  # for link adaptation to settle; with 0.2 s, samples saved 0.2 points more than an unbroken run
_GROWING = 0.2  # a queue is taken to be growing while a file has waited this share of the time so far
_FILLING_PATIENCES = 5  # by then such a queue has begun to give files up
_LUCK_DB = draw_luck(np.random.default_rng(38214))


def simulate_step(
    network: Network, policy: DayPolicy, shift: Shift, visitors: Visitors, duration_s: float, brief: bool = False
) -> Records:
    """Return the step's tally.

    Sectors first wake and sleep for the users of the past. While queues are growing, each second counts once. Then a
    sample of `day.sample_s` seconds stands for the rest of the step. A `brief` run, which is enough to compare
    policies, does not wait for an overloaded sector's queue to fill.
    """
    day, run = network.scenario.day, _Run(network, policy, shift)
    slots, warm_up = round(CONTROL_PERIOD_S / network.frame.slot_s), round(_WARM_UP_S / network.frame.slot_s)
    for places in visitors.past(run.watch.memory, CONTROL_PERIOD_S):
        run.watch.follow(reports_at(network, policy.sweep, places))
    run.advance(visitors.lead_in(0, warm_up), warm_up)
    lead_in, filling_s = list[Records](), 0 if brief else _FILLING_PATIENCES * day.patience_s
    while (elapsed_s := len(lead_in) * CONTROL_PERIOD_S) < filling_s:
        if run.longest_wait_s <= _GROWING * (_WARM_UP_S + elapsed_s):
            break
        lead_in.append(run.advance(visitors.lead_in(len(lead_in) + 1, slots), slots))
    periods = int(min(day.sample_s, duration_s) / CONTROL_PERIOD_S)
    sample = [run.advance(visitors.sample(index, slots), slots) for index in range(periods)]
    each = CONTROL_PERIOD_S / duration_s
    weights = [each] * len(lead_in) + [(1 - each * len(lead_in)) / periods] * periods
    return weighted_sum(np.array(lead_in + sample), np.array(weights))


class _Run:
    """The state that lasts from one control period to the next. `_numbers` names the rows of `_users`, in order."""

    def __init__(self, network: Network, policy: DayPolicy, shift: Shift) -> None:
        scenario, frame, links = network.scenario, network.frame, network.links
        self.watch = Watch(network, policy, shift)
        self._network, self._policy, self._shift = network, policy, shift
        # A user's round holds its follow-ups, and its own beam on each part of the array in use. With balancing, other
        # sectors' beams are measured too, once in a control period.
        own, others = len(links.shares) if policy.thrift else 1, policy.balancing * (COMPARED_SECTORS - 1)
        follow_ups = policy.sweep.follow_ups
        self._measurements = follow_ups + own + others * (follow_ups + 1) * MEASURING_PERIOD_S / CONTROL_PERIOD_S
        self._air = Air(
            policy.sweep.levels,
            links.sectors,
            gears_of(links.shares, policy.thrift),
            frame.downlink,
            len(scenario.day.tdd_pattern),
            12 * scenario.radio.prbs,
            mcs_ladder(scenario.day.mcs_table),
            scenario.day.patience_s / frame.slot_s,
            _LUCK_DB,
        )
        self._idling = network.idling(policy.sweep)
        self._slot = 0
        self._numbers: Ints = np.empty(0, np.int64)
        self._users, self._waiting = np.empty(0, USER), np.empty(0, FILE)

    @property
    def longest_wait_s(self) -> float:
        return float(self._slot - self._waiting["arrived"].min(initial=self._slot)) * self._network.frame.slot_s

    def advance(self, period: Period, slots: int) -> Records:
        """Simulate a period, and return its tally."""
        network, day, slot_s = self._network, self._network.scenario.day, self._network.frame.slot_s
        tally, duration_s = np.zeros((), tally_type(network.sectors)), slots * slot_s
        had_server = self._gather_users(period)
        users, before = self._users, self._users["link"].copy()
        woken, kept_waiting = self._attach()
        moved, attached = had_server & (users["link"] != before), users["link"] >= 0
        held_s = day.handover_s * moved + (STANDBY_PERIOD_S + network.power.off.transition_s) * kept_waiting

        files = period.files.copy()
        files["arrived"] += self._slot
        files = np.concatenate([self._waiting, files])
        files["user"] = np.searchsorted(self._numbers, files["user"])
        files["ready"] = np.maximum(files["arrived"], self._slot + held_s[files["user"]] / slot_s * (self._slot > 0))
        unreached = files[~attached[files["user"]]]
        unreached["ended"] = unreached["arrived"]
        order = np.argsort(files["ready"], kind="stable")
        files = files.take(order[attached[files["user"][order]]])

        servers = network.links.sectors[users["place"], users["link"]]
        members = np.bincount(servers, attached, network.sectors).astype(float)
        signalling = network.frame.signalling(self._policy.sweep.beams, members * self._measurements)
        use = serve(self._air, signalling, users, files, range(self._slot, self._slot + slots))
        self._slot += slots
        self._waiting = files.take(np.flatnonzero(np.isnan(files["ended"])))
        self._waiting["user"] = self._numbers[self._waiting["user"]]

        count_files(tally, np.concatenate([files, unreached]), 8 * day.file_bytes, slot_s, duration_s)
        tally["load"] = use["busy"] / network.frame.grantable(signalling)[0].clip(1) * (SWEEP_PERIOD_S / duration_s)
        tally["power"][:-1] = self._power(use, slots, members)
        tally["users"], tally["awake"] = len(period.present), self.watch.awake
        tally["covered_awake"] = network.covered_share(self._policy.sweep, self.watch.awake)
        tally["handovers"] = (moved & attached).sum() / duration_s
        tally["wakes"] = woken / duration_s
        tally["power"][-1] = tally["wakes"] * network.power.off.transition_energy
        return tally

    def _gather_users(self, period: Period) -> Bools:
        """Keep those who are present, and those who have left but for a file under way. Mark those with a sector."""
        numbers = np.union1d(period.present, self._waiting["user"])
        if not np.array_equal(numbers, self._numbers):
            users = np.zeros(len(numbers), USER)
            users["link"] = users["granted_slot"] = -1
            users[np.isin(numbers, self._numbers)] = self._users[np.isin(self._numbers, numbers)]
            self._numbers, self._users = numbers, users
        users, sectors = self._users, self._network.links.sectors
        serving = np.where(users["link"] >= 0, sectors[users["place"], users["link"]], -1)
        users["place"][np.searchsorted(numbers, period.present)] = period.places
        same = sectors[users["place"]] == serving[:, None]
        users["link"] = np.where(same.any(axis=1), same.argmax(axis=1), -1)
        return np.asarray(serving >= 0)

    def _attach(self) -> tuple[int, Bools]:
        """Give each user a sector and a beam. Return how many sectors start to wake, and who has to wait for one."""
        network, users, sweep, watch = self._network, self._users, self._policy.sweep, self.watch
        reports, was_awake, rows = reports_at(network, sweep, users["place"]), watch.awake, np.arange(len(users))
        woken = watch.follow(reports)
        if self._policy.balancing:
            rank = watch.handover.afresh(reports, watch.awake).rank
        else:
            rank = strongest_ranks(reports, watch.awake, users["link"], network.scenario.day.handover_margin_db)
        kept_waiting = (users["link"] < 0) & (self._shift.standby & ~was_awake)[reports.sectors[rows, rank]]
        users["link"] = np.where(rank >= 0, reports.link[rows, rank], -1)
        users["beam"] = sweep.beam[users["place"], users["link"]]
        return woken, kept_waiting

    def _power(self, use: Records, slots: int, members: Floats) -> Floats:
        """Return the network's mean power: awake and at rest, asleep, for signalling, and for data."""
        power, frame, awake = self._network.power, self._network.frame, self.watch.awake
        signalling = frame.activity(self._policy.sweep.beams, members * self._measurements)
        data = Activity(*(use[name] / (slots * SYMBOLS_PER_SLOT) for name in Activity._fields))
        if self._policy.micro_sleep:
            resting = np.where(members > 0, power.micro_sleep, self._idling.unused)
        else:
            silent = frame.downlink.sum() / frame.symbols - signalling.antennas - data.antennas
            resting = power.micro_sleep + power.antennas * silent
        asleep = np.where(self._shift.standby, self._idling.standby, power.off.power)
        parts = resting * awake, np.where(awake, 0, asleep), power.dynamic(signalling) * awake, power.dynamic(data)
        return np.asarray(np.sum(parts, axis=1))
