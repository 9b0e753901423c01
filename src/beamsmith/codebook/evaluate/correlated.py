"""The interval of a mean along a route, where fading stays correlated over an unknown length."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints

# A drift that is slower than the route, and hidden under fast fading, moves the mean and leaves almost no other trace.
# So no share is zero, and lengths go past the route's: `benchmarks/field_logs.py` tries such drifts.
_LENGTHS, _LONGEST_IN_ROUTES = 12, 3.0
_CORRELATED_SHARES = np.array([0.05, 0.15, 0.3, 0.7, 0.9, 0.99])


def correlated_error(values: Floats, stretches: Ints, where: Floats) -> tuple[float, float]:
    """Return half the 95 % interval of the mean of `values` (places,), and the independent stretches they are worth.

    `stretches` labels short, compact runs of the places at `where` (places, axes). Their means are modelled as
    μ + e, with cov(eᵢ, eⱼ) = σ² (s exp(−dᵢⱼ / ℓ) + (1 − s) δᵢⱼ). Any one estimate of the length ℓ is too short when
    the route holds only a few of them, and its interval too narrow. So every (s, ℓ) gives a Student's t for the error
    of the mean, and these are mixed by their restricted likelihood (Handcock and Stein, Technometrics 35(4), 1993).
    """
    from scipy.optimize import brentq
    from scipy.special import stdtr

    mean, sizes = float(values.mean()), np.bincount(stretches)
    count, deviations = len(sizes), np.bincount(stretches, values - mean) / sizes
    if not deviations.std() > 1e-9:
        return 0.0, float(count)
    centres = np.stack([np.bincount(stretches, axis) / sizes for axis in where.T], axis=1)
    distances = np.linalg.norm(centres[:, None] - centres, axis=-1) + 1e-9
    step = np.median(np.sort(distances)[:, 1])
    lengths = np.geomspace(step / 4, _LONGEST_IN_ROUTES * distances.max(), _LENGTHS)
    spans = step / lengths[:, None, None]  # a stretch, in units of ℓ
    # The means over two stretches are more alike than their centres are.
    likeness = np.exp(-spans * np.maximum(distances / step, 1)) * (np.cosh(spans) - 1) / (spans + np.expm1(-spans))
    likeness = np.where(np.eye(count, dtype=bool), 1, likeness)
    (spectra, axes), seen = np.linalg.eigh(likeness), 1 - likeness.mean(axis=(1, 2))  # s is a share of what is seen
    ones, data, weights = (vector @ axes for vector in (np.ones(count), deviations, sizes / sizes.sum()))
    shares = _CORRELATED_SHARES[:, None, None]
    variances = shares * (spectra.clip(0) / seen[:, None] - 1) + 1  # (shares, lengths, count)
    information = (ones**2 / variances).sum(axis=-1)
    residual = (data**2 / variances).sum(axis=-1) - (ones * data / variances).sum(axis=-1) ** 2 / information
    evidence = -(np.log(variances).sum(axis=-1) + np.log(information) + (count - 1) * np.log(residual)) / 2
    chances = np.exp(evidence - evidence.max()) / np.exp(evidence - evidence.max()).sum()
    kept = (weights**2 * variances).sum(axis=-1)  # the mean's variance, as a share of one stretch's
    errors = np.sqrt(kept * residual / (count - 1))
    half = brentq(lambda t: (chances * stdtr(count - 1, t / errors)).sum() - 0.975, 0, 20 * errors.max())
    return float(half), float(1 / (chances * kept).sum())
