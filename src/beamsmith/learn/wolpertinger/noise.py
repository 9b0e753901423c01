"""Exploration noise."""

import numpy as np

from beamsmith.core.arrays import Floats


def ornstein_uhlenbeck(previous: Floats, reversion: float, rng: np.random.Generator) -> Floats:
    """Return x′ = (1 − θ) x + √(1 − (1 − θ)²) n, for reversion θ and standard normal n.

    The variance stays at one, and successive values have correlation 1 − θ (Uhlenbeck and Ornstein, 1930).
    """
    kept = 1 - reversion
    return np.asarray(kept * previous + (1 - kept**2) ** 0.5 * rng.standard_normal(previous.shape, np.float32))
