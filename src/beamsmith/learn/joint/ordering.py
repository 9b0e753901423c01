"""The order in which each sector sends its beams."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from beamsmith.core.arrays import Complexes, Ints, to_db
from beamsmith.learn.joint.sinr import TAIL_PERCENT, Strongest, utility
from beamsmith.learn.joint.spectra import Spectra

_MOST_ROUNDS = 6


def best_orders(spectra: Spectra, weights: Complexes) -> Ints:
    """Return the beam (sectors, slots) to send in each slot, so that neighbours do not light one street at once.

    A user's strongest beam does not depend on the order. So with the other sectors fixed, its utility depends on one
    pair of a beam and a slot of this sector, and the best order solves a linear assignment. Sectors take turns.
    """
    sectors, slots = weights.shape[:2]
    orders, snr = np.tile(np.arange(slots), (sectors, 1)), spectra.link_snr(weights)
    strongest, row_of = Strongest.of(spectra, snr), np.unique(spectra.user, return_inverse=True)[1]
    slot, total = strongest.slot, strongest.total
    for _ in range(_MOST_ROUNDS):
        before, tail_db = orders.copy(), float(np.percentile(strongest.sinr_db, TAIL_PERCENT))
        for sector, links in enumerate(spectra.links_of):
            users = row_of[links]
            own, signal = strongest.link[users] == links, strongest.snr[users, None] + 1e-9
            rest = 1 + (total[users] - snr[links]).clip(0)
            worth = np.zeros((slots, slots))  # (slot, beam)
            np.add.at(worth.T, slot[users[own]], utility(to_db(signal[own] / rest[own]), tail_db))
            heard_in = slot[users[~own]]
            beside = (rest[~own, heard_in, None] - signal[~own]).clip(1) + snr[links[~own]]
            np.add.at(worth, heard_in, utility(to_db(signal[~own] / beside), tail_db))
            order = linear_sum_assignment(worth + 1e-9 * np.eye(slots), maximize=True)[1]
            total[users] += snr[links][:, order] - snr[links]
            snr[links], orders[sector] = snr[links][:, order], orders[sector, order]
            slot[users[own]] = np.argsort(order)[slot[users[own]]]
        if np.array_equal(before, orders):
            break
    return orders
