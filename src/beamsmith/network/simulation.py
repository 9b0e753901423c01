"""One policy on one drop."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints, from_db
from beamsmith.network.admission import Observer
from beamsmith.network.drop import Drop
from beamsmith.network.policies.protocol import Controller
from beamsmith.network.power import USAGE
from beamsmith.network.power_control import FEASIBLE, USER_POWER
from beamsmith.network.scheduler import Scheduler

# The columns of a drop's history. `outages` counts the user who ends a drop, who is not among those `offered`.
COUNTS = ("offered", "served", "stranded", "outages", "tried", *USAGE)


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


def simulate(drop: Drop, policy: Controller, observer: Observer | None = None) -> DropResult:
    """Offer the drop's users one by one, each to its strongest sector, until an outage or the last of them.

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
        count = np.count_nonzero(awake)
        return scheduler.elements.dot(powered), scheduler.chains.dot(powered), count, sectors - count

    usage = hardware()
    history = [(0, 0, 0, 0, 0, 0.0, *usage)]
    while len(sector_of) < scenario.max_arrivals and not outages:
        user = len(sector_of)
        sector, verdict = -1, USER_POWER
        order = _sectors_to_ask(scheduler, user, channels.reach(user), awake)
        for sector in order:
            if (verdict := scheduler.offer(user, sector)) == FEASIBLE:
                served += 1
                awake[sector] = powered[sector] = True
                usage = hardware()
                break
        stranded += not order
        if verdict > USER_POWER and scenario.traffic.offered_users is None:
            outages = 1
        else:
            sector_of.append(sector if verdict == FEASIBLE else -1)
        history.append((len(sector_of), served, stranded, outages, scheduler.tried, scheduler.radiated_w, *usage))
    return DropResult(np.array(history), np.array(sector_of, np.int64), awake, scheduler)


def _sectors_to_ask(scheduler: Scheduler, user: int, candidates: list[int], awake: Bools) -> list[int]:
    """Return the user's strongest sector if it is awake.

    If it sleeps, the neighbours whose SSBs the user hears are asked first, and they wake it if none can serve.
    A user who hears none is stranded.
    """
    strongest = candidates[0]
    if awake[strongest]:
        return [strongest]
    radio = scheduler.scenario.radio
    least_gain = from_db(scheduler.scenario.sleep.ssb_snr_db) * radio.prbs / radio.max_cell_power_w
    heard = [sector for sector in candidates if awake[sector] and scheduler.ssb_gain(user, sector) >= least_gain]
    return [*heard, strongest] if heard else []
