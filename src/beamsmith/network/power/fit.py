"""A radio's watts, fitted to what a meter measured."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError

_LEAST_LOAD_SPREAD = 0.1  # over a narrower range, the line says nothing about full load
_LEAST_HOURS_ASLEEP = 1.0


class MeasuredWatts(NamedTuple):
    """`asleep_w` is None where the measurements held too little sleep to tell."""

    idle_w: float
    full_load_w: float
    asleep_w: float | None

    def power_w(self, load: Floats, asleep: Floats) -> Floats:
        """Return the mean power at this share of PRBs in use, with this share of the time asleep."""
        resting_w = self.idle_w + asleep * ((self.idle_w if self.asleep_w is None else self.asleep_w) - self.idle_w)
        return np.asarray(resting_w + load * (self.full_load_w - self.idle_w))


def fit_watts(load: Floats, power_w: Floats, asleep: Floats | None = None) -> MeasuredWatts:
    """Fit P = (1 − z) P_idle + z P_asleep + ρ (P_full − P_idle) by least squares, for load ρ and time asleep z.

    TR 38.864's model is this line when symbols are either full or empty.

    >>> fit_watts(np.array([0, 0.2, 0.6]), np.array([300, 350, 450])).full_load_w.__round__()
    550
    """
    if len(load) < 2 or np.ptp(load) < _LEAST_LOAD_SPREAD:
        raise InputError(f"its loads must differ by at least {_LEAST_LOAD_SPREAD:.0%} for a line to be fitted")
    columns = [np.ones(len(load)), load]
    if asleep is not None and asleep.sum() >= _LEAST_HOURS_ASLEEP:
        columns.append(asleep)
    (idle_w, dynamic_w, *sleep_w), _, rank, _ = np.linalg.lstsq(np.column_stack(columns), power_w)
    if rank < len(columns):
        raise InputError("its time asleep follows from its load, so the two cannot be told apart")
    if idle_w <= 0 or dynamic_w <= 0:
        raise InputError(
            f"its power must be positive and rise with load, but fits {idle_w:.3g} + {dynamic_w:.3g} × load"
        )
    asleep_w = float(np.clip(idle_w + sleep_w[0], 0, idle_w)) if sleep_w else None
    return MeasuredWatts(float(idle_w), float(idle_w + dynamic_w), asleep_w)
