"""Which sector serves each user, from the SSBs that it reports."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.core.compiled import kernel
from beamsmith.link.mcs import efficiencies, needed_sinr_db
from beamsmith.network.scenario.energy_settings import DaySettings

CALL_BELOW_DB = 0.0  # a user with no better SSB would keep its sector busy for a seventh of the time or more
CALL_GAIN_DB = 6.0
# A serving beam is some 6 dB above a short sweep's best, and a third of a neighbour's SSB power comes through as
# interference. On the reference city's earlier days, no other values tried saved more at the same throughput.
_SERVING_GAIN, _LEAKING_SHARE, _LOAD_WEIGHT, _BALANCING_MARGIN = 4.0, 0.3, 2.0, 0.3
_FULL, _ROUNDS = 0.8, 3


def strongest_links(sectors: Ints, snr_db: Floats, links: Ints, day: DaySettings) -> Ints:
    """Return each user's strongest link, unless its own is nearly as strong (TS 38.331, event A3).

    `sectors` and `snr_db` are (users, links), with −inf where no awake sector is heard. A user with no link has −1.
    """
    return _best_responses(sectors, snr_db, np.zeros(snr_db.shape), links, day.handover_margin_db)


def balanced_links(sectors: Ints, snr_db: Floats, links: Ints, day: DaySettings, mbps_per_bit: Floats) -> Ints:
    """Like `strongest_links`, for the most ln(rate) + 2 ln(1 − load) that each user can expect."""
    snr = from_db(snr_db)
    sinr_db = to_db(_SERVING_GAIN * snr / (1 + _LEAKING_SHARE * (snr.sum(axis=1, keepdims=True) - snr)))
    mbps = mbps_per_bit[sectors] * np.interp(sinr_db, needed_sinr_db(day.mcs_table), efficiencies(day.mcs_table))
    return _best_responses(
        sectors, np.where(snr > 0, np.log(mbps), -np.inf), day.user_mbps / mbps, links, _BALANCING_MARGIN
    )


def called_links(awake_db: Floats, standby_db: Floats) -> tuple[Ints, Ints]:
    """Return the users who call a sector from standby, and the link on which each does.

    Both are SNRs (users, links) of the SSBs that are heard, or −inf.
    """
    best_db = awake_db.max(axis=1)
    callers = np.flatnonzero((best_db < CALL_BELOW_DB) & (standby_db.max(axis=1) > best_db + CALL_GAIN_DB))
    return callers, standby_db[callers].argmax(axis=1)


@kernel
def _best_responses(sectors: Ints, score: Floats, added_load: Floats, links: Ints, margin: float) -> Ints:
    """Let each user in turn take the link of most score + weight × ln(1 − load), with the margin for the one it had."""
    chosen, load = np.full(len(links), -1), np.zeros(sectors.max() + 1 if len(links) else 0)
    for _ in range(_ROUNDS):
        for user in range(len(links)):
            if chosen[user] >= 0:
                load[sectors[user, chosen[user]]] -= added_load[user, chosen[user]]
            best = -np.inf
            for link in range(sectors.shape[1]):
                value = score[user, link] + margin * (link == links[user])
                if value > best:
                    busy = load[sectors[user, link]] + added_load[user, link]
                    value += _LOAD_WEIGHT * (np.log(1 - min(busy, _FULL)) - max(busy - _FULL, 0) / (1 - _FULL))
                    if value > best:
                        best, chosen[user] = value, link
            if chosen[user] >= 0:
                load[sectors[user, chosen[user]]] += added_load[user, chosen[user]]
    return chosen
