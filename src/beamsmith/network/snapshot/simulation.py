"""One policy on one drop."""

from dataclasses import dataclass
from math import inf

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.network.power.models import USAGE
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.admission import Observer
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.newcomer import add_shortfalls
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.power_control import FEASIBLE, USER_POWER
from beamsmith.network.snapshot.records import by_reference
from beamsmith.network.snapshot.scheduler import Scheduler

# The columns of a drop's history. `outages` counts the user who ends a drop, who is not among those `offered`.
COUNTS = ("offered", "served", "stranded", "outages", "tried", *USAGE)
_SLEEPERS_ASKED = 2


@dataclass(frozen=True, eq=False)
class DropResult:
    """`history[n]` holds `COUNTS` after n arrivals. `sector_of` (users,) is −1 for those who were not served."""

    history: Floats
    sector_of: Ints
    awake: Bools
    scheduler: Scheduler

    def final(self, count: str) -> float:
        """Return one of `COUNTS` at the end of the drop."""
        return float(self.history[-1, COUNTS.index(count)])

    def shortfall_db(self) -> Floats:
        """Return how far each served user ends below the target SINR, as a mean over its PRBs."""
        scheduler, total_db = self.scheduler, np.zeros(len(self.sector_of))
        add_shortfalls(scheduler.channels.record, by_reference(scheduler.grid), total_db)
        return np.asarray(total_db[self.sector_of >= 0] / scheduler.scenario.traffic.prbs_per_user)


def simulate(drop: Drop, policy: Controller, observer: Observer | None = None) -> DropResult:
    """Offer the drop's users one by one, each to its strongest sector, until an outage or the last of them.

    A user whom no sector reaches counts as blocked.
    `observer` sees each of a `Policy`'s decisions just before it takes effect.
    """
    scenario, sectors = drop.scenario, drop.layout.sectors
    channels = drop.channels(policy.codebooks, policy.anchors)
    scheduler = policy.scheduler(channels, observer)
    awake = np.ones(sectors, bool) if policy.anchors is None else policy.anchors.copy()
    powered = awake.astype(float)
    sector_of: list[int] = []
    served = stranded = outages = 0

    def hardware() -> tuple[float, ...]:
        count = int(np.count_nonzero(awake))
        return scheduler.elements.dot(powered), scheduler.chains.dot(powered), count, sectors - count

    usage = hardware()
    history = [(0, 0, 0, 0, 0, 0.0, *usage)]
    arrivals = scenario.max_arrivals
    while len(sector_of) < arrivals and not outages:
        user = len(sector_of)
        sector, verdict = -1, USER_POWER
        candidates = channels.reach(user)
        order = [(strongest, inf) for strongest in candidates[:1]]
        if candidates and policy.anchors is not None:
            order = _neighbours_first(scheduler, user, candidates, awake)
        for sector, ceiling in order:
            if (verdict := scheduler.offer(user, sector, ceiling)) == FEASIBLE:
                served += 1
                awake[sector] = powered[sector] = True
                usage = hardware()
                break
        stranded += bool(candidates) and not order
        if verdict > USER_POWER and scenario.traffic.offered_users is None:
            outages = 1
        else:
            sector_of.append(sector if verdict == FEASIBLE else -1)
        history.append((len(sector_of), served, stranded, outages, scheduler.tried, scheduler.radiated_w, *usage))
    return DropResult(np.array(history), np.array(sector_of, np.int64), awake, scheduler)


def _neighbours_first(scheduler: Scheduler, user: int, candidates: list[int], awake: Bools) -> list[tuple[int, float]]:
    """Return the sectors to ask where some sleep, each with the most that serving the user there may cost.

    The awake sectors whose SSBs the user hears come first, while they cost less than waking another. They then wake
    the strongest sleepers, and at last take the user at any cost. A user who hears none, and whose strongest sector
    sleeps, is stranded.
    """
    scenario, prices = scheduler.scenario, scheduler.objective
    gains = {sector: scheduler.ssb_gain(user, sector) for sector in candidates if awake[sector]}
    heard = [sector for sector, gain in gains.items() if gain >= least_ssb_gain(scenario) or sector == candidates[0]]
    heard.sort(key=gains.__getitem__, reverse=True)
    sleepers = [sector for sector in candidates if not awake[sector]][:_SLEEPERS_ASKED] if heard else []
    waking = scenario.sleep.wake_ratio * (prices.per_awake - prices.per_asleep)
    thrifty = [(sector, waking) for sector in heard if not awake[candidates[0]]]
    last = heard + sleepers if awake[candidates[0]] else sleepers + heard
    return thrifty + [(sector, inf) for sector in last]


def least_ssb_gain(scenario: Scenario) -> float:
    """Return the SNR per watt at which SSBs are found. They have the base station's power, spread over its PRBs."""
    return float(10 ** (scenario.sleep.ssb_snr_db / 10) * scenario.radio.prbs / scenario.radio.max_cell_power_w)
