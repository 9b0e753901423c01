"""Which beams go into service: those that the users' reports favour, one for one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.radio.reports import with_unreported

# A takeover costs an agent what it has learned, so the users' total gain must exceed the noise of their reports:
# this many dB, times the root of the number of users who pick the old beam or the new one.
_TAKEOVER_MARGIN_DB = 3.0
_HARMLESS_LEAKAGE = 0.1  # all other beams together, against the user's own


def pick_beams(rsrp_dbm: Floats) -> Ints:
    """Return each user's beam from a sweep (users, beams), or −1 if it reported none.

    A user takes its strongest beam. But where there are beams enough for one each, they are shared out for the
    highest total in dB: two users on one beam could never be served together.
    """
    heard, picked = ~np.isnan(rsrp_dbm).all(axis=1), np.full(len(rsrp_dbm), -1)
    levels_dbm = with_unreported(rsrp_dbm[heard])
    few = len(levels_dbm) <= levels_dbm.shape[1]
    picked[heard] = linear_sum_assignment(levels_dbm, maximize=True)[1] if few else levels_dbm.argmax(axis=1)
    return picked


def choose_service(rsrp_dbm: Floats, agents: int, takeovers: bool, leakage_weight: float) -> Ints:
    """Return the column of `rsrp_dbm` (users, beams) that each agent puts into service.

    Column c belongs to agent c mod `agents`, and the first `agents` columns are in service now. The choice raises the
    sum over users of S − `leakage_weight` × (I / S + 0.1), each term in dB, where S is the user's best beam and I is
    the sum of the others. Where every user has a beam to itself, each agent takes what is strongest for its user.
    """
    rsrp_dbm = with_unreported(rsrp_dbm[~np.isnan(rsrp_dbm).all(axis=1)])
    chosen = np.arange(agents)
    if len(rsrp_dbm) <= agents:
        for levels_dbm, agent in zip(rsrp_dbm, pick_beams(rsrp_dbm[:, :agents]), strict=True):
            chosen[agent] += agents * levels_dbm[agent::agents].argmax()
        return chosen
    power = from_db(rsrp_dbm)
    power = (power / power.max(axis=1, keepdims=True)).clip(1e-12).astype(np.float32)

    def offers(agent: int, columns: Ints) -> tuple[Floats, Floats]:
        """Return the users' total gain in dB if the agent changed to each column, and the margin that it needs."""
        others = power[:, np.delete(chosen, agent)]
        own = power[:, [chosen[agent], *columns]]
        best = np.maximum(own, others.max(axis=1, keepdims=True, initial=0))
        leakage = (own + others.sum(axis=1, keepdims=True)) / best - 1
        worth_db = (to_db(best) - leakage_weight * to_db(leakage + _HARMLESS_LEAKAGE)).sum(axis=0, dtype=float)
        picked = own >= best
        return worth_db[1:] - worth_db[0], _TAKEOVER_MARGIN_DB * (picked[:, 1:] | picked[:, :1]).sum(axis=0) ** 0.5

    everything = np.arange(power.shape[1])
    for agent in range(agents):
        own = everything[agent::agents]
        chosen[agent] = own[offers(agent, own)[0].argmax()]
    if takeovers:
        sure = np.array([np.subtract(*offers(agent, everything)) for agent in range(agents)])
        agent, column = map(int, np.unravel_index(sure.argmax(), sure.shape))
        if sure[agent, column] > 0:
            chosen[agent] = column
    return chosen
