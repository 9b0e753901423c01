"""A quick estimate of loads and rates under any set of awake sectors.

It ranks the choices of a plan, and turns PRB use into traffic. What a plan achieves is always measured by the engine.
"""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.link.mcs import efficiencies, needed_sinr_db
from beamsmith.network.day.air import LEVEL_DB, LEVEL_SNR
from beamsmith.network.day.handover import CALL_BELOW_DB, CALL_GAIN_DB
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import Sweep

_SETTLING_ROUNDS = 4
_DELIVERED_SHARE = 0.93  # after lost blocks and part-filled slots; with it the engine's loads are met to about 0.04
_LOWEST_DB, _STEPS_PER_DB = -10.0, 4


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
        places, links, table = network.known.places[self._peopled], network.links, network.scenario.day.mcs_table
        at = places[:, None], np.argsort(-sweep.snr_db[places], axis=1, kind="stable")
        self.sectors, beam, levels = links.sectors[at].astype(np.int64), sweep.beam[at], sweep.levels[:, :, 0][at]
        least_db = np.full(len(places), network.scenario.sleep.ssb_snr_db)
        self.caller = np.full(len(places), network.sectors)
        if standby is not None:
            standby_db = np.where(standby[self.sectors], sweep.snr_db[at], -np.inf)
            self.caller = self.sectors[np.arange(len(places)), standby_db.argmax(axis=1)]
            least_db = np.maximum(least_db, np.minimum(standby_db.max(axis=1) - CALL_GAIN_DB, CALL_BELOW_DB))
        self._heard = (sweep.snr_db[at] >= least_db[:, None]).sum(axis=1)
        self._snr_db = LEVEL_DB[np.take_along_axis(levels, beam[..., None], axis=2)[..., 0]]

        use = np.full((network.sectors, levels.shape[2]), 1e-3)
        np.add.at(use, (self.sectors[:, 0], beam[:, 0]), network.known.weight[self._peopled])
        use /= use.sum(axis=1, keepdims=True)
        by_link = [np.vecdot(LEVEL_SNR[levels[:, link]], use[own]) for link, own in enumerate(self.sectors.T)]
        self._leak = np.column_stack(by_link)
        self._mbps_per_bit = np.pad(network.idling(sweep).mbps_per_bit, (0, 1), "maximum") * _DELIVERED_SHARE
        self._bits = np.interp(np.arange(_LOWEST_DB, 30, 1 / _STEPS_PER_DB), needed_sinr_db(table), efficiencies(table))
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
                step = int((snr_db[place, own] - 10 * np.log10(np.float32(noise)) - _LOWEST_DB) * _STEPS_PER_DB)
                chosen[order, place] = sector
                rate_mbps[order, place] = mbps_per_bit[sector] * bits[min(max(step, 0), len(bits) - 1)]
                if order == 0:
                    rank[place] = link
                    load[sector] += mbps[place] / rate_mbps[0, place]
                link += 1
