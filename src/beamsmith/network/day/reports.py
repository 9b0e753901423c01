"""What a network knows of its users' links, and the rates and the service that it expects from them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel
from beamsmith.link.mcs import efficiencies, needed_sinr_db
from beamsmith.network.day.air import LEVEL_DB
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import Sweep

TAIL_WEIGHT = 2.0
_FULL = 0.9
_DELIVERED_SHARE = 0.93  # after lost blocks and part-filled slots; with it the engine's loads are met to about 0.04
_LOWEST_DB, _STEPS_PER_DB = -10.0, 4


class Reports(NamedTuple):
    """The links of some places, as (places, links) with the strongest SSB first. The first `heard` (places,) are heard.

    `link` is the column in the network's table. `snr_db` is that of the serving beam, and `leak` is a busy sector's
    mean interference over the noise.
    """

    link: Ints
    sectors: Ints
    heard: Ints
    ssb_db: Floats
    snr_db: Floats
    leak: Floats

    @property
    def is_heard(self) -> Bools:
        return np.arange(self.link.shape[1]) < self.heard[:, None]


def reports_at(network: Network, sweep: Sweep, places: Ints) -> Reports:
    link = np.argsort(-sweep.snr_db[places], axis=1, kind="stable")
    at = places[:, None], link
    sectors, ssb_db = network.links.sectors[at].astype(np.int64), sweep.snr_db[at].astype(float)
    heard = (ssb_db >= network.scenario.sleep.ssb_snr_db).sum(axis=1)
    return Reports(link, sectors, heard, ssb_db, LEVEL_DB[sweep.levels[*at, 0, sweep.beam[at]]], sweep.leak[at])


@cache
def delivered_bits(mcs_table: int) -> Floats:
    """Return the bits that a resource element delivers, by step of SINR."""
    sinr_db = np.arange(_LOWEST_DB, 30, 1 / _STEPS_PER_DB)
    return np.asarray(_DELIVERED_SHARE * np.interp(sinr_db, needed_sinr_db(mcs_table), efficiencies(mcs_table)))


@inner_kernel
def bits_at(bits: Floats, snr_db: float, noise: float) -> float:
    """Look up `delivered_bits`. `noise` holds the interference too, over the noise alone."""
    step = int((snr_db - 10 * np.log10(np.float32(noise)) - _LOWEST_DB) * _STEPS_PER_DB)
    return float(bits[min(max(step, 0), len(bits) - 1)])


@inner_kernel
def worth_of(traffic: float, load: float, rates: float, log_rates: float) -> float:
    """Return Σ traffic × (x + w ln x) over a sector's users, whose throughput x is a share of the peak rate.

    The arguments are Σ traffic × (1, 1 / rate, rate / peak, ln(rate / peak)). In a processor-sharing queue of load ρ,
    a file gets its user's rate times 1 − ρ. The logarithm speaks for the slowest users, and falls on past full load.
    """
    free = 1 - min(load, _FULL)
    log_free = np.log(free) - max(load - _FULL, 0.0) / (1 - _FULL)
    return float(rates * free + TAIL_WEIGHT * (log_rates + traffic * log_free))


@kernel
def worths(sums: Floats) -> Floats:
    """Return `worth_of` each row of `sums` (sectors, 4)."""
    found = np.empty(len(sums))
    for row in range(len(sums)):
        found[row] = worth_of(sums[row, 0], sums[row, 1], sums[row, 2], sums[row, 3])
    return found
