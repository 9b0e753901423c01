"""Means and percentiles with 95 % confidence intervals."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.core.arrays import Floats, Ints

_RESAMPLES, _PERCENTILE_RESAMPLES = 2000, 500  # each of the latter is a pass over all the values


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


@lru_cache
def t_975(freedom: float) -> float:
    """Return the 97.5th percentile of Student's t, to six digits. Importing SciPy's would cost a command 0.1 s.

    With t = √ν tan θ, the density of θ is proportional to cos^(ν − 1) θ, and is nil beyond θ = 10 / √ν.

    >>> [round(t_975(freedom), 4) for freedom in (1, 2, 10, 1e6)]
    [12.7062, 4.3027, 2.2281, 1.96]
    """
    angles = np.linspace(0, min(np.pi / 2, 10 / np.sqrt(freedom)), 40_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, angles[1:])))


def mean_interval(samples: ArrayLike) -> Interval:
    """Return mean ± t(0.975, n − 1) s / √n, for independent samples such as seeds or drops.

    >>> f"{mean_interval([1, 2, 3]):.2f}"
    '2.00 (-0.48 to 4.48)'
    """
    values = np.asarray(samples, dtype=float)
    mean = float(values.mean())
    if values.size < 2:
        return Interval(mean, None)
    half = float(t_975(values.size - 1) * values.std(ddof=1) / np.sqrt(values.size))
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


def p5_interval(values: Floats, blocks: Ints, less: Floats | None = None) -> Interval:
    """Return the 5th percentile of `values`, less that of `less`, with a 95 % interval from resampling whole blocks."""
    labels = np.unique(blocks, return_inverse=True)[1]
    count = int(labels.max()) + 1
    copies = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _PERCENTILE_RESAMPLES)

    def resampled(sample: Floats) -> Floats:
        order = np.argsort(sample)
        ranked_labels = labels[order]
        shares = (np.cumsum(draw[ranked_labels]) for draw in copies)
        return np.asarray(sample[order][[np.searchsorted(share, share[-1] * 5 / 100) for share in shares]])

    middle, draws = float(np.percentile(values, 5)), resampled(values)
    if less is not None:
        middle, draws = middle - float(np.percentile(less, 5)), draws - resampled(less)
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return Interval(middle, (low, high) if count > 1 else None)
