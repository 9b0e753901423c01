"""Waking the sectors that the present users are worth, or that a full neighbour needs, and letting them sleep again.

What is wanted depends on the present users alone, and what is awake on a bounded past of them. So a short sample
that is preceded by that past is as good as one from an unbroken run.
"""

import numpy as np

from beamsmith.core.arrays import Bools, from_db
from beamsmith.network.day.handover import Handover
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy, Shift
from beamsmith.network.day.reports import Reports

CONTROL_PERIOD_S = 1.0
_PASSES = 3


class Watch:
    """Follows a shift. A sector stays on for as long again as it takes to wake, so that it does not go to and fro."""

    def __init__(self, network: Network, policy: DayPolicy, shift: Shift) -> None:
        self.awake, self.handover = shift.awake, Handover(network, policy)
        self._shift, self._sweep, self._steady = shift, policy.sweep, shift.awake & ~shift.standby
        idling = network.idling(policy.sweep)
        self._waking_cost = policy.power_weight * (idling.resting - idling.standby).clip(0)
        self._periods_to_wake = round(network.power.off.transition_s / CONTROL_PERIOD_S)
        self._unwanted_for, self._on_for = np.full(network.sectors, np.inf), np.zeros(network.sectors)

    @property
    def memory(self) -> int:
        """The number of earlier periods that the state depends on."""
        return 0 if self._steady.all() else 2 * self._periods_to_wake

    def follow(self, reports: Reports) -> int:
        """Act on a period's users, and return the number of sectors that start to wake."""
        if self._steady.all():
            return 0
        wanted = self._guarded(reports, self._worth_their_power(reports))
        self._unwanted_for = np.where(wanted, 0, self._unwanted_for + 1)
        self._on_for = np.where(self._unwanted_for <= self._periods_to_wake, self._on_for + 1, 0)
        self.awake = self._steady | (self._on_for > self._periods_to_wake)
        return int(np.count_nonzero((self._on_for == 1) & ~self._steady))

    def _worth_their_power(self, reports: Reports) -> Bools:
        """From the schedule, wake one sector or put it on standby for as long as that gains more than it costs.

        A sector on standby sends only SSBs, so this goes by those, and by how serving beams usually compare with them.
        """
        shift, handover, awake = self._shift, self.handover, self._shift.awake.copy()
        if not shift.standby.any():
            return awake
        (gain_db, leaking), heard = self._sweep.against_ssb, reports.is_heard
        guessed = reports._replace(snr_db=reports.ssb_db + gain_db, leak=leaking * from_db(reports.ssb_db) * heard)
        users, sectors = np.nonzero(heard)[0], reports.sectors[heard]
        hearing = {sector: users[sectors == sector] for sector in np.flatnonzero(shift.standby)}
        present = handover.afresh(guessed, awake)
        value = handover.value(present)
        for _ in range(_PASSES):
            before = awake.copy()
            for sector, affected in hearing.items():
                awake[sector] ^= True
                tried = handover.again(guessed, awake, present, affected)
                if handover.value(tried) - value > self._waking_cost[sector] * (1 if awake[sector] else -1):
                    present = handover.again(guessed, awake, tried, affected)
                    value = handover.value(present)
                else:
                    awake[sector] ^= True
            if np.array_equal(awake, before):
                break
        return awake

    def _guarded(self, reports: Reports, awake: Bools) -> Bools:
        """While a neighbour would be above its wake load, it wakes the next of its sleepers."""
        while True:
            load = self.handover.afresh(reports, awake).load.tolist()
            alarms = [
                guard
                for guard in self._shift.guards
                if load[guard.neighbour] > guard.wake_load and not awake[guard.sleeper]
            ]
            if not alarms:
                return awake
            awake[alarms[0].sleeper] = True
