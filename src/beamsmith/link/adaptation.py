"""Link adaptation, for kernels. An inner loop maps SINR to an MCS, and an outer loop learns how far to trust it."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.compiled import kernel
from beamsmith.link.mcs import TARGET_BLER, efficiencies, highest_mcs, needed_sinr_db

_LOWEST_DB, _STEP_DB, _STEPS = -20.0, 0.1, 500
_BACK_OFF_DB = 0.5  # after each lost block
_FURTHEST_DB = 15.0
_RUNG = np.dtype([("bits", np.float32), ("even_odds_db", np.float32), ("lowest", np.bool_), ("highest", np.bool_)])


@cache
def mcs_ladder(table: int) -> NDArray[np.void]:
    """Return, for each step of SINR, the chosen MCS's bits in a resource element and the SINR that loses half."""
    mcs = highest_mcs(_LOWEST_DB + _STEP_DB * np.arange(_STEPS), table).clip(0)
    ladder = np.empty(_STEPS, _RUNG)
    ladder["bits"], ladder["even_odds_db"] = efficiencies(table)[mcs], needed_sinr_db(table, 0.5)[mcs]
    ladder["lowest"], ladder["highest"] = mcs == 0, mcs == mcs[-1]
    return ladder


@kernel
def rung_at(sinr_db: float) -> int:
    """Return the row of `mcs_ladder` for an expected SINR."""
    return min(max(int((sinr_db - _LOWEST_DB) / _STEP_DB), 0), _STEPS - 1)


@kernel
def next_back_off_db(back_off_db: float, received: bool, lowest: bool, highest: bool) -> float:
    """Return what to take off the next measured SINR. The two steps balance at the target error rate.

    It stops moving at either end of the table, where a further step would change nothing and take long to undo.
    At the top it still returns to zero, or rare losses would ratchet it up until they hid all the signal to spare.
    """
    if received:
        step_db = 0.0 if highest and back_off_db <= 0 else -_BACK_OFF_DB * TARGET_BLER / (1 - TARGET_BLER)
    else:
        step_db = 0.0 if lowest else _BACK_OFF_DB
    return min(max(back_off_db + step_db, -_FURTHEST_DB), _FURTHEST_DB)
