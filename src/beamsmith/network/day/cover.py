"""Which sectors may sleep without leaving ground uncovered."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array, hstack, identity

from beamsmith.core.arrays import Bools, Floats
from beamsmith.network.day.network import Network

_SOLVER_NODES = 200


class Cover:
    """The places that today's network covers, grouped by the sectors that could cover them under a sweep's `snr_db`.

    A sector counts if it is heard as `needed_db` says. `loss` is the share of all places that may go uncovered.
    """

    def __init__(self, network: Network, snr_db: Floats, margin_db: float, loss: float) -> None:
        counts = snr_db >= needed_db(network, margin_db)[:, None]
        covered = network.full_sweep.snr_db.max(axis=1) >= network.scenario.sleep.ssb_snr_db
        sectors = np.sort(np.where(counts, network.links.sectors, -1)[covered], axis=1)
        groups, self._places = np.unique(sectors, axis=0, return_counts=True)
        group, link = np.nonzero(groups >= 0)
        self._covers = csr_array((np.ones(len(group)), (group, groups[group, link])), (len(groups), network.sectors))
        self._allowed = int(loss * len(snr_db))

    def may_sleep(self, awake: Bools) -> Bools:
        """Mark the awake sectors of which any one could sleep."""
        servers = self._covers @ awake
        spare = max(self._allowed - self._places[servers == 0].sum(), 0)
        return np.asarray(awake & ((self._places * (servers == 1)) @ self._covers <= spare))

    def anchors(self, cost: Floats) -> Bools:
        """Return the set of sectors of least `cost` that covers enough by itself: an integer programme."""
        groups, sectors = self._covers.shape
        if not groups:
            return np.zeros(sectors, bool)
        allowed = max(self._allowed, self._places[self._covers.sum(axis=1) == 0].sum())
        solved = milp(
            np.append(cost, np.zeros(groups)),
            constraints=[
                LinearConstraint(hstack([self._covers, identity(groups)]), lb=1),
                LinearConstraint(np.append(np.zeros(sectors), self._places), ub=allowed),
            ],
            integrality=np.append(np.ones(sectors), self._places <= allowed),
            bounds=Bounds(0, np.append(np.ones(sectors), self._places <= allowed)),
            options={"node_limit": _SOLVER_NODES, "mip_rel_gap": 0.01},
        )
        return np.ones(sectors, bool) if solved.x is None else np.asarray(solved.x[:sectors] > 0.5)


def needed_db(network: Network, margin_db: float) -> Floats:
    """Return the SNR (places,) that reaches each place with the margin to spare, or within the margin of today's best.

    The margin is for the ground between the places, where the signal dips.
    """
    least_db = network.scenario.sleep.ssb_snr_db
    return np.asarray((network.full_sweep.snr_db.max(axis=1) - margin_db).clip(least_db, least_db + margin_db))
