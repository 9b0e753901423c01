"""Means with 95 % confidence intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.core.arrays import Floats, Ints

_RESAMPLES = 2000


@dataclass(frozen=True)
class Interval:
    """A mean, and the ends of its 95 % interval. One sample gives no interval."""

    mean: float
    ci95: tuple[float, float] | None

    def scaled(self, factor: float) -> "Interval":
        """Return it in another unit, such as per cent. The factor is positive."""
        return Interval(factor * self.mean, self.ci95 and (factor * self.ci95[0], factor * self.ci95[1]))

    def __format__(self, spec: str) -> str:
        ends = f" ({self.ci95[0]:{spec}} to {self.ci95[1]:{spec}})" if self.ci95 else ""
        return f"{self.mean:{spec}}{ends}"


def mean_interval(samples: ArrayLike) -> Interval:
    """Return mean ± t(0.975, n − 1) s / √n, for independent samples such as seeds or drops.

    >>> f"{mean_interval([1, 2, 3]):.2f}"
    '2.00 (-0.48 to 4.48)'
    """
    from scipy.special import stdtrit

    values = np.asarray(samples, dtype=float)
    mean = float(values.mean())
    if values.size < 2:
        return Interval(mean, None)
    half = float(stdtrit(values.size - 1, 0.975) * values.std(ddof=1) / np.sqrt(values.size))
    return Interval(mean, (mean - half, mean + half))


def block_bootstrap(values: Floats, blocks: Ints, rng: np.random.Generator) -> Interval:
    """Return the mean of correlated values, with a percentile interval from resampling whole blocks (Künsch, 1989)."""
    _, labels = np.unique(blocks, return_inverse=True)
    sums, counts = np.bincount(labels, values), np.bincount(labels)
    if len(sums) < 2:
        return Interval(float(values.mean()), None)
    draws = rng.integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [2.5, 97.5])
    return Interval(float(values.mean()), (float(low), float(high)))
