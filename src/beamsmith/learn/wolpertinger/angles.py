"""Phase indices as angles, which is how agents see them."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints


def radians_of(phase_indices: Ints, bits: int) -> Floats:
    """Return the phases in [−π, π)."""
    levels = 1 << bits
    return np.asarray(((phase_indices + levels // 2) % levels - levels // 2) * (2 * np.pi / levels))


def indices_of(phases_rad: Floats, bits: int) -> Ints:
    """Return the nearest allowed phases.

    >>> indices_of(radians_of(np.arange(4), 2) + 0.7, 2)
    array([0, 1, 2, 3])
    """
    levels = 1 << bits
    return np.asarray(np.rint(phases_rad * (levels / (2 * np.pi))).astype(np.int64) % levels)
