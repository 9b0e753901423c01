"""How well an estimate predicts the measured levels of probes that were hidden from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.core.arrays import Floats, Ints, to_db
from beamsmith.learn.recovery.observations import Observations

_PARTNERS = 7
_FEWEST_PAIRS = 20


@dataclass(frozen=True, eq=False)
class Evidence:
    """`measured_dbm` and `predicted_dbm` (values,) are the reported levels of the hidden probes.

    `ordered_share` of the pairs of hidden probes were predicted in their measured order; chance gives a half.
    `shared_error` is the share of a user's power that the model gets wrong in the same way for its neighbours.
    Noise and a user's own weak paths average out over a beam's users, but this error does not.
    """

    measured_dbm: Floats
    predicted_dbm: Floats
    ordered_share: float
    shared_error: float

    @classmethod
    def of(cls, unseen: Observations, predicted: Floats, mean_power: Floats, directions: Ints) -> Self | None:
        """Compare amplitudes (users, hidden probes). Return None if too few can be compared.

        `mean_power` (users,) is each user's over all probes, and equal `directions` (users,) mark neighbours.
        """
        ordered_share = _ordered_share(unseen, predicted)
        if ordered_share is None:
            return None
        measured, expected = (
            to_db((values * unseen.scale[:, None])[unseen.exact] ** 2) for values in (unseen.low, predicted)
        )
        misses = (unseen.nearest(predicted) - predicted) / np.sqrt(mean_power)[:, None]
        return cls(measured, expected, ordered_share, _shared_error(misses, unseen, directions))


def _ordered_share(unseen: Observations, predicted: Floats) -> float | None:
    """Pair each value with the next few. Bounds settle the order of many pairs, so unreported beams count too."""
    low, high, predicted = (values[~unseen.missing] for values in (unseen.low, unseen.high, predicted))
    right = wrong = 0
    for step in range(1, _PARTNERS + 1):
        measured = (low[step:] > high[:-step]).astype(int) - (low[:-step] > high[step:])
        agreement = measured * np.sign(predicted[step:] - predicted[:-step])
        right, wrong = right + (agreement > 0).sum(), wrong + (agreement < 0).sum()
    return float(right / (right + wrong)) if right + wrong >= _FEWEST_PAIRS else None


def _shared_error(misses: Floats, unseen: Observations, directions: Ints) -> float:
    """Return twice the mean product of a miss with the mean miss of the user's neighbours on the same probe.

    An error of power ε in a field moves its amplitude with a variance of ε / 2.
    """
    cells = np.unique(directions, return_inverse=True)[1]
    members = (cells == np.arange(cells.max() + 1)[:, None]).astype(np.float32)
    present = ~unseen.missing
    others = (members @ present)[cells] - present
    products = misses * ((members @ misses)[cells] - misses) / others.clip(1)
    binding = (unseen.exact | (misses != 0)) & (others > 0)
    if binding.sum() < _FEWEST_PAIRS:  # with no neighbours to compare, all of the error may be shared
        products, binding = misses**2, unseen.exact | (misses != 0)
    return float(np.clip(2 * products.sum() / binding.sum(), 0, 1))
