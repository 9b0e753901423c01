"""The rival that operators run today: switch a sector off while its load is low."""

import numpy as np

from beamsmith.core.arrays import Bools, Floats
from beamsmith.network.day.cover import Cover
from beamsmith.network.day.estimate import Estimate
from beamsmith.network.day.guards import WAKE_LOADS, guards_of
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy, Shift
from beamsmith.network.day.search import handovers

_HIGHEST_THRESHOLD = 0.5
_NOTICED_LOAD = 0.02  # a neighbour that is full already still takes less than this


class Thresholds:
    """Today's beams, and a sector switches off while its load is below a threshold and coverage allows.

    It knows each step's mean loads from the step's start, and may use all of `plan.coverage_loss` with no margin.
    """

    wake_loads = WAKE_LOADS

    def __init__(self, network: Network) -> None:
        loss = network.scenario.plan.coverage_loss
        self.unserved_share = 3 * loss  # the lost ground may be busier than most
        self._estimate = Estimate(network, network.full_sweep)
        self._cover = Cover(network, network.full_sweep.snr_db, 0.0, loss)
        self._states: dict[tuple[float, bytes], list[tuple[float, Bools]]] = {}

    @staticmethod
    def threshold(boldness: float) -> float:
        return boldness * _HIGHEST_THRESHOLD

    def policy(self, boldness: float, wake_load: float, traffic: Floats) -> DayPolicy:
        shifts = []
        for demand_mbps in traffic:
            if (key := (wake_load, demand_mbps.tobytes())) not in self._states:
                self._states[key] = self._below_thresholds(demand_mbps, wake_load)
            awake = [awake for least, awake in self._states[key] if least <= self.threshold(boldness)][-1]
            guards = guards_of(self._estimate, demand_mbps, awake, wake_load)
            shifts.append(Shift(awake, np.zeros_like(awake), guards))
        return DayPolicy(self._estimate.sweep, tuple(shifts))

    def _below_thresholds(self, demand_mbps: Floats, wake_load: float) -> list[tuple[float, Bools]]:
        """Return each set that can be left awake, with the least threshold that leaves it.

        The least loaded sector goes first, where coverage allows and no neighbour would be pushed past the wake load.
        """
        estimate, count, threshold = self._estimate, len(demand_mbps), 0.0
        awake = np.ones(count, bool)
        service, states = estimate.service(estimate.spread(demand_mbps), awake), [(threshold, awake)]
        while True:
            giver, taker, pair = handovers(service)
            moved = np.bincount(pair, service.mbps / service.rate_mbps[1])
            overloads = (np.append(service.load, -np.inf)[taker] + moved > wake_load) & (moved > _NOTICED_LOAD)
            free = self._cover.may_sleep(awake) & (np.bincount(giver, overloads, count + 1)[:-1] == 0)
            if not free.any():
                return states
            sleeper = np.where(free, service.load, np.inf).argmin()
            threshold, awake = max(threshold, service.load[sleeper] + 1e-9), awake & (np.arange(count) != sleeper)
            states.append((threshold, awake))
            service = estimate.service(service.mbps, awake, service.load, 2)
