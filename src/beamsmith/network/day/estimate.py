"""A quick estimate of loads and rates under any set of awake sectors.

It ranks the choices of a plan, and turns PRB use into traffic. What a plan achieves is always measured by the engine.
"""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import Sweep
from beamsmith.network.day.reports import bits_at, delivered_bits, reports_at

_SETTLING_ROUNDS = 4
# Where a sector on standby is expected to wake: with no better SSB, a user would fill a seventh of its sector or more.
_CALL_BELOW_DB, _CALL_GAIN_DB = 0.0, 6.0


class Service(NamedTuple):
    """Each place's traffic, its two strongest awake sectors (2, places), and a lone user's rate from each.

    Where there is no such sector, its number is that of the sectors. `rank` is the first one's position among the
    place's links. `load` is (sectors,).
    """

    mbps: Floats
    sector: Ints
    rate_mbps: Floats
    rank: Ints
    load: Floats


class Estimate:
    """A sector's load is ρ = Σ traffic / rate, and it interferes with ρ times the mean power of the beams that it uses.

    With `standby` sectors, a place that no awake sector serves well calls the best of them, its `caller`, and is then
    served on its best link.
    """

    def __init__(self, network: Network, sweep: Sweep, standby: Bools | None = None) -> None:
        self.network, self.sweep, self._peopled = network, sweep, network.known.weight > 0
        reports = reports_at(network, sweep, network.known.places[self._peopled])
        self.sectors, self._heard, self._snr_db, self._leak = (
            reports.sectors,
            reports.heard,
            reports.snr_db,
            reports.leak,
        )
        self.caller = np.full(len(self._heard), network.sectors)
        if standby is not None:
            standby_db = np.where(standby[self.sectors], reports.ssb_db, -np.inf)
            self.caller = self.sectors[np.arange(len(self._heard)), standby_db.argmax(axis=1)]
            least_db = np.minimum(standby_db.max(axis=1) - _CALL_GAIN_DB, _CALL_BELOW_DB)
            self._heard = np.minimum(self._heard, (reports.ssb_db >= least_db[:, None]).sum(axis=1))
        self._mbps_per_bit = np.pad(network.idling(sweep).mbps_per_bit, (0, 1), "maximum")
        self._bits = delivered_bits(network.scenario.day.mcs_table)
        self.peak_mbps = float(self._mbps_per_bit[-1] * self._bits[-1])

    def spread(self, demand_mbps: Floats) -> Floats:
        """Return the traffic of each of the estimate's places, from that of each sector."""
        return self.network.known.mbps(demand_mbps)[self._peopled]

    def service(
        self, mbps: Floats, awake: Bools, load: Floats | None = None, rounds: int = _SETTLING_ROUNDS
    ) -> Service:
        """Serve traffic from `spread`. Loads and interference settle together, starting from `load`."""
        load = np.zeros(len(awake) + 1) if load is None else np.append(load, 0)
        sector, rate_mbps, rank = (
            np.empty((2, len(mbps)), np.int64),
            np.empty((2, len(mbps))),
            np.empty_like(self._heard),
        )
        links = self.sectors, self._heard, self._snr_db, self._leak
        _settle(*links, self._bits, self._mbps_per_bit, mbps, awake, rounds, load, sector, rate_mbps, rank)
        return Service(mbps, sector, rate_mbps, rank, load[:-1])

    def relief(self, service: Service) -> Floats:
        """Return the load (sleepers, neighbours) that each sleeping sector would take off each awake one by waking."""
        count = len(service.load)
        place, link = np.nonzero(np.arange(self.sectors.shape[1]) < np.minimum(service.rank, self._heard)[:, None])
        pairs = self.sectors[place, link] * (count + 1) + service.sector[0, place]
        relief = np.bincount(pairs, (service.mbps / service.rate_mbps[0])[place], count * (count + 1))
        return relief.astype(float).reshape(count, -1)[:, :-1]


@kernel
def _settle(
    sectors: Ints,  # (places, links), strongest first
    heard: Ints,  # (places,): how many of those are
    snr_db: Floats,  # (places, links), on the serving beam
    leak: Floats,  # (places, links): a busy sector's mean interference over the noise
    bits: Floats,  # by step of SINR
    mbps_per_bit: Floats,  # (sectors + 1,)
    mbps: Floats,
    awake: Bools,
    rounds: int,
    load: Floats,  # (sectors + 1,)
    chosen: Ints,
    rate_mbps: Floats,
    rank: Ints,
) -> None:
    """Fill the last four as `Service` has them. The second sector's rate is for when the first sleeps."""
    places, links = sectors.shape
    on_air = np.empty(len(awake))
    for left in range(rounds - 1, -1, -1):
        for sector in range(len(awake)):
            on_air[sector], load[sector] = min(load[sector], 1.0) * awake[sector], 0.0
        for place in range(places):
            noise, link = 1.0, 0
            for other in range(links):
                noise += on_air[sectors[place, other]] * leak[place, other]
            for order in range(1 if left else 2):
                while link < heard[place] and not awake[sectors[place, link]]:
                    link += 1
                found = link < heard[place]
                sector, own = (sectors[place, link], link) if found else (len(awake), 0)
                if found:
                    noise = max(noise - on_air[sector] * leak[place, link], 1.0)
                chosen[order, place] = sector
                rate_mbps[order, place] = mbps_per_bit[sector] * bits_at(bits, snr_db[place, own], noise)
                if order == 0:
                    rank[place] = link
                    load[sector] += mbps[place] / rate_mbps[0, place]
                link += 1
