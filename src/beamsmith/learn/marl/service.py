"""Which beams go into service: those that the users' reports favour, one for one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from beamsmith.core.arrays import Floats, Ints
from beamsmith.radio.reports import with_unreported


def pick_beams(rsrp_dbm: Floats) -> Ints:
    """Return each user's beam from a sweep (users, beams), or −1 if it reported none.

    A user takes its strongest beam. But where there are beams enough for one each, they are shared out for the
    highest total in dB: two users on one beam could never be served together.
    """
    heard, picked = ~np.isnan(rsrp_dbm).all(axis=1), np.full(len(rsrp_dbm), -1)
    picked[heard] = _picks(with_unreported(rsrp_dbm[heard]))
    return picked


def _picks(levels_dbm: Floats) -> Ints:
    few = len(levels_dbm) <= levels_dbm.shape[1]
    return np.asarray(linear_sum_assignment(levels_dbm, maximize=True)[1] if few else levels_dbm.argmax(axis=1))


def choose_service(rsrp_dbm: Floats, agents: int) -> Ints:
    """Return the column of `rsrp_dbm` (users, beams) that each agent puts into service.

    Each run of `agents` columns is a team, and the first is in service now. The team that gives the users the highest
    total in dB is taken. Then each agent in turn may change to its beam in another team, if that raises the total.
    """
    levels_dbm = with_unreported(rsrp_dbm[~np.isnan(rsrp_dbm).all(axis=1)])

    def total_db(columns: Ints) -> float:
        offered_dbm = levels_dbm[:, columns]
        return float(offered_dbm[np.arange(len(offered_dbm)), _picks(offered_dbm)].sum())

    teams = np.arange(levels_dbm.shape[1]).reshape(-1, agents)
    chosen: Ints = max(teams, key=total_db)
    for agent in range(agents):
        chosen = max([chosen, *np.where(np.arange(agents) == agent, teams, chosen)], key=total_db)
    return chosen
