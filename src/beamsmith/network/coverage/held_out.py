"""Blocks of ground that learning does not see, and percentiles of SINR on them."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.intervals import Interval

BLOCK_M = 20.0  # twice the distance over which shadowing is correlated in a street (TR 38.901 Table 7.5-6, UMi)
_RESAMPLES = 500
_PERCENT = 5


def square_blocks(ground_m: Floats, side_m: float) -> Ints:
    """Label points (points, 2) with the square that each lies in."""
    column, row = (ground_m // side_m).astype(np.int64).T
    return np.unique((row << 32) + column, return_inverse=True)[1]


def p5_interval(values: Floats, blocks: Ints, less: Floats | None = None) -> Interval:
    """Return the 5th percentile of `values`, less that of `less`, with a 95 % interval from resampling whole blocks."""
    labels = np.unique(blocks, return_inverse=True)[1]
    count = int(labels.max()) + 1
    copies = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)

    def resampled(sample: Floats) -> Floats:
        order = np.argsort(sample)
        ranked_labels = labels[order]
        shares = (np.cumsum(draw[ranked_labels]) for draw in copies)
        return np.asarray(sample[order][[np.searchsorted(share, share[-1] * _PERCENT / 100) for share in shares]])

    middle, draws = float(np.percentile(values, _PERCENT)), resampled(values)
    if less is not None:
        middle, draws = middle - float(np.percentile(less, _PERCENT)), draws - resampled(less)
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return Interval(middle, (low, high) if count > 1 else None)
