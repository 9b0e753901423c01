"""Which beams go into service: those that the users' reports favour, one for one."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints

# A takeover costs an agent what it has learned, so the users' total gain must exceed the noise of their reports:
# this many dB, times the root of the number of users whom it affects.
_TAKEOVER_MARGIN_DB = 3.0


def choose_service(rsrp_dbm: Floats, agents: int, takeovers: bool) -> Ints:
    """Return the column that each agent puts into service, to raise the mean over users of the best RSRP in dB.

    `rsrp_dbm` is (users, beams). Column c belongs to agent c mod `agents`, and the first `agents` columns are in
    service now. A beam that a user did not report counts as that user's weakest report.
    """
    rsrp_dbm = rsrp_dbm[~np.isnan(rsrp_dbm).all(axis=1)]
    chosen = np.arange(agents)
    if not len(rsrp_dbm):
        return chosen
    weakest = np.nanmin(rsrp_dbm, axis=1, keepdims=True)
    levels = np.where(np.isnan(rsrp_dbm), weakest, rsrp_dbm)

    def gains_db(agent: int, columns: Ints) -> Floats:
        """Each user's gain (users, columns) if the agent changed to that beam."""
        others = np.hstack([levels[:, np.delete(chosen, agent)], weakest]).max(axis=1, keepdims=True)
        return np.asarray(np.maximum(levels[:, columns], others) - np.maximum(levels[:, chosen[agent], None], others))

    everything = np.arange(levels.shape[1])
    for agent in range(agents):
        own = everything[agent::agents]
        chosen[agent] = own[gains_db(agent, own).sum(axis=0).argmax()]
    if takeovers:
        offers = [gains_db(agent, everything) for agent in range(agents)]
        sure = np.array([gain.sum(axis=0) - _TAKEOVER_MARGIN_DB * (gain != 0).sum(axis=0) ** 0.5 for gain in offers])
        agent, column = map(int, np.unravel_index(sure.argmax(), sure.shape))
        if sure[agent, column] > 0:
            chosen[agent] = column
    return chosen
