"""Quantised phase shifters."""

import numpy as np

from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import check_range

MAX_BITS = 8


def phase_levels(bits: int) -> Complexes:
    """Return exp(+j2πk / 2^bits) for every phase index k."""
    check_range("the number of phase bits", bits, 1, MAX_BITS)
    return np.asarray(np.exp(2j * np.pi * np.arange(2**bits) / 2**bits))


def weights_of(phase_indices: Ints, bits: int) -> Complexes:
    """Return the weights exp(+j2πk / 2^bits) / √N of phase indices (..., N)."""
    return np.asarray(phase_levels(bits)[phase_indices] / np.sqrt(phase_indices.shape[-1]))


def nearest_indices(weights: Complexes, bits: int) -> Ints:
    """Return the index of the allowed phase that is nearest to each weight's.

    >>> nearest_indices(np.array([1, 0.1 + 1j, -1, -1j]), bits=2)
    array([0, 1, 2, 3])
    """
    levels = len(phase_levels(bits))
    return np.asarray(np.rint(np.angle(weights) / (2 * np.pi) * levels).astype(np.int64) % levels)


def matched_indices(channels: Complexes, bits: int) -> Ints:
    """Return the phase indices that maximise |channel @ weights|, for channels (..., N).

    The best beam is the rounded conjugate channel after some common rotation. Turning through one phase step moves
    each element up by one level, in the order of its rounding error, so N cumulative sums try every case
    (Mackenthun, IEEE Trans. Commun. 42(9), 1994).
    """
    levels = phase_levels(bits)
    indices = nearest_indices(channels.conj(), bits)
    terms = channels * levels[indices]
    order = np.argsort(np.angle(terms), axis=-1)
    moved = np.cumsum(np.take_along_axis(terms, order, axis=-1), axis=-1)
    last = np.abs(moved[..., -1:] + (levels[1] - 1) * moved).argmax(axis=-1, keepdims=True)
    return np.asarray((indices + (np.argsort(order, axis=-1) <= last)) % len(levels))
