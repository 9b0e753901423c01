"""Which sector serves each user, and the loads that the network expects from that."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.day.reports import Reports, bits_at, delivered_bits, worth_of, worths

COMPARED_SECTORS = 3  # with handover by load, a user measures a serving beam of each
_ROUNDS = 3
# Interference comes in bursts, and link adaptation backs off for those, so it costs more than its mean. Users whom
# balancing moves stand where cells overlap most. These factors on it meet the engine's loads above 0.6 on average.
_BURSTS, _BURSTS_WITH_BALANCING = 1.3, 2.7
_UNSERVED_WORTH = -1e9


class Attachment(NamedTuple):
    """Each user's `rank` among its reports, or −1, its rate if alone, and the `sums` (sectors, 4) of `worths`."""

    rank: Ints
    rate_mbps: Floats
    sums: Floats

    @property
    def load(self) -> Floats:
        return self.sums[:, 1]


class Handover:
    """Gives each user its strongest awake sector, or with `balancing` the one that adds most to `value`."""

    def __init__(self, network: Network, policy: DayPolicy) -> None:
        day, mbps_per_bit = network.scenario.day, network.idling(policy.sweep).mbps_per_bit
        bits, compared = delivered_bits(day.mcs_table), COMPARED_SECTORS if policy.balancing else 1
        self._sectors, self._load_cost = network.sectors, policy.power_weight * network.power_per_load
        peak_mbps, bursts = mbps_per_bit.max() * bits[-1], _BURSTS_WITH_BALANCING if policy.balancing else _BURSTS
        self._fixed = bits, mbps_per_bit, peak_mbps, day.user_mbps, self._load_cost, bursts, compared

    def afresh(self, reports: Reports, awake: Bools) -> Attachment:
        users = len(reports.heard)
        nobody = Attachment(np.full(users, -1), np.zeros(users), np.zeros((self._sectors, 4)))
        return self.again(reports, awake, nobody, np.arange(users), _ROUNDS)

    def again(self, reports: Reports, awake: Bools, before: Attachment, users: Ints, rounds: int = 1) -> Attachment:
        """Let these `users` choose again, in turn."""
        after = Attachment(before.rank.copy(), before.rate_mbps.copy(), before.sums.copy())
        _choose(
            reports.sectors, reports.heard, reports.snr_db, reports.leak, *self._fixed, awake, users, rounds, *after
        )
        return after

    def value(self, attachment: Attachment) -> float:
        """Return the worth of the service, less that of the power that its data takes."""
        unserved = _UNSERVED_WORTH * np.count_nonzero(attachment.rank < 0)
        return float((worths(attachment.sums) - self._load_cost * attachment.load).sum() + unserved)


def strongest_ranks(reports: Reports, awake: Bools, links: Ints, margin_db: float) -> Ints:
    """Return each user's strongest awake sector, unless its own link is nearly as strong (TS 38.331, event A3)."""
    usable = awake[reports.sectors] & reports.is_heard
    score_db = np.where(usable, reports.ssb_db + margin_db * (reports.link == links[:, None]), -np.inf)
    return np.where(usable.any(axis=1), score_db.argmax(axis=1), -1)


@kernel
def _choose(
    sectors: Ints,
    heard: Ints,
    snr_db: Floats,
    leak: Floats,
    bits: Floats,
    mbps_per_bit: Floats,  # (sectors,)
    peak_mbps: float,
    user_mbps: float,
    load_cost: float,
    bursts: float,
    compared: int,
    awake: Bools,
    users: Ints,
    rounds: int,
    rank: Ints,
    rate_mbps: Floats,
    sums: Floats,
) -> None:
    """A sector interferes in proportion to its load, so loads and rates settle together over the rounds."""
    for _ in range(rounds):
        for user in users:
            if rank[user] >= 0:
                _add(sums, sectors[user, rank[user]], -user_mbps, rate_mbps[user], peak_mbps)
            leaked = 0.0
            for link in range(sectors.shape[1]):
                leaked += awake[sectors[user, link]] * min(sums[sectors[user, link], 1], 1.0) * leak[user, link]
            best, left, rank[user] = -np.inf, compared, -1
            for link in range(heard[user]):
                sector = sectors[user, link]
                if awake[sector] and left:
                    traffic, load, rates, left = sums[sector, 0], sums[sector, 1], sums[sector, 2], left - 1
                    noise = 1 + bursts * max(leaked - min(load, 1.0) * leak[user, link], 0.0)
                    rate = mbps_per_bit[sector] * bits_at(bits, snr_db[user, link], noise)
                    share, added = rate / peak_mbps, user_mbps / rate
                    gain = worth_of(
                        traffic + user_mbps, load + added, rates + user_mbps * share, user_mbps * np.log(share)
                    )
                    gain -= worth_of(traffic, load, rates, 0.0) + load_cost * added
                    if gain > best:
                        best, rank[user], rate_mbps[user] = gain, link, rate
            if rank[user] >= 0:
                _add(sums, sectors[user, rank[user]], user_mbps, rate_mbps[user], peak_mbps)


@inner_kernel
def _add(sums: Floats, sector: int, mbps: float, rate_mbps: float, peak_mbps: float) -> None:
    sums[sector, 0] += mbps
    sums[sector, 1] += mbps / rate_mbps
    sums[sector, 2] += mbps * rate_mbps / peak_mbps
    sums[sector, 3] += mbps * np.log(rate_mbps / peak_mbps)
