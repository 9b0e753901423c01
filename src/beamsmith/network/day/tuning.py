"""Finding the boldest member of a family that keeps the service, by running the engine on the earlier days.

Every family is tuned this way, on the same drops and to the same limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.network.day.air import Records
from beamsmith.network.day.days import simulate_steps
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.day.tally import averaged, edge_mbps, mean_mbps, mean_power, served_share, weighted_sum

_HALVINGS = 6
_PLAIN = np.array([0.03, 0.15, 0.01])  # slacks that two drops already settle
_STANDARD_ERRORS = 1.645  # a one-sided 95 % bound
# The lighter a day, the faster `standard` is and the more of that sleep gives up. One day in twenty is this light.
_LIGHTER = 0.8


class Family(Protocol):
    """Policies from the most careful, of boldness 0, to the one that saves most, of boldness 1.

    `wake_loads` are the values to try for the load at which a guard wakes a sleeper.
    """

    @property
    def wake_loads(self) -> tuple[float, ...]: ...

    @property
    def unserved_share(self) -> float:
        """The share of the traffic that it may lose, on top of what `standard` does."""

    def policy(self, boldness: float, wake_load: float, traffic: Floats) -> DayPolicy:
        """Return the policy for a day whose `traffic` (steps, sectors) it may measure, but not foresee."""


class Tuned(NamedTuple):
    """The settings that were found, and their mean power on the earlier days."""

    boldness: float
    wake_load: float
    power: float


def _is_lighter(drop: int) -> bool:
    return drop % 4 in (0, 3)


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The `earlier` days (days, hours, sectors), which take turns from drop to drop. Half the drops are lighter."""

    network: Network
    earlier: Floats
    seed: int
    _known: dict[object, Records] = field(default_factory=dict)

    def traffic(self, drop: int) -> Floats:
        return np.asarray(self.earlier[-1 - drop % len(self.earlier)] * (_LIGHTER if _is_lighter(drop) else 1))

    def run(self, policy: DayPolicy, drop: int) -> Records:
        """Return the mean tally of one drop's day. Hours whose orders are as in an earlier trial are not run again."""
        steps = []
        for hour, shift in enumerate(policy.shifts):
            key = drop, hour, policy.thrift, policy.power_weight, shift.awake.tobytes(), shift.guards
            if key not in self._known:
                at = slice(hour, hour + 1)
                self._known[key] = simulate_steps(self.network, [policy], self.traffic(drop), at, self.seed, drop, True)
            steps.append(self._known[key][0, 0])
        return averaged(np.array(steps))

    def tune(self, standard: Records, task: tuple[Family, float]) -> Tuned:
        """Bisect a family's boldness at one wake load. `standard` (drops,) is the reference's service."""
        (family, wake_load), best, highest = task, Tuned(0.0, task[1], np.inf), 1.0
        self._known.clear()
        for _ in range(_HALVINGS):
            boldness = (best.boldness + highest) / 2
            if (power := self._power_if_kept(standard, family, boldness, wake_load)) is None:
                highest = boldness
            else:
                best = Tuned(boldness, wake_load, power)
        return best

    def _power_if_kept(self, standard: Records, family: Family, boldness: float, wake_load: float) -> float | None:
        """Return the power as a share of the reference's, if the limits hold on all drops and on the lighter ones."""
        own = np.empty_like(standard)

        def slack(drops: Sequence[int]) -> Floats:
            return self._slack(own[list(drops)], standard[list(drops)], family)

        def power() -> float:  # on the drops that every trial runs, so that trials can be compared
            return float(mean_power(own[:2]).sum() / mean_power(standard[:2]).sum())

        def beyond_doubt(drops: Sequence[int]) -> bool:  # by a jackknife
            without_one = np.array([slack([other for other in drops if other != drop] or drops) for drop in drops])
            error = without_one.std(axis=0) * np.sqrt(len(drops) - 1) * [1, 1, 0]
            return bool((slack(drops) >= _STANDARD_ERRORS * error).all())

        drops = range(len(standard))
        for drop in drops:
            own[drop] = self.run(family.policy(boldness, wake_load, self.traffic(drop)), drop)
            if drop == 0 and (slack([0]) < -_PLAIN * [1, 2, 2]).any():
                return None
            if drop == 1:
                if (slack([0, 1]) < -_PLAIN).any():
                    return None
                if (np.minimum(slack([0]), slack([0, 1])) >= _PLAIN * [1, 1, 0]).all():
                    return power()
        return power() if beyond_doubt(drops) and beyond_doubt([*filter(_is_lighter, drops)]) else None

    def _slack(self, own: Records, standard: Records, family: Family) -> Floats:
        """Return how far the mean throughput, its 5th percentile and the served share are above their limits."""
        plan = self.network.scenario.plan
        ours, theirs = (weighted_sum(tallies, np.ones(len(own))) for tallies in (own, standard))
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.array([kpi(ours) / kpi(theirs) for kpi in (mean_mbps, edge_mbps)])
        throughput = (
            np.nan_to_num(shares, nan=1).clip(max=2) - 1 + [plan.mean_throughput_loss, plan.edge_throughput_loss]
        )
        one_user = 1 / max(float(theirs["users"]) * self.earlier.shape[1], 1)  # its share of all that were drawn
        tolerated = max(family.unserved_share, 2 * one_user)
        return np.append(throughput, served_share(ours) - served_share(theirs) + tolerated)
