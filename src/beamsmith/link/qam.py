"""Gray-mapped square QAM of unit power (TS 38.211 clause 5.1)."""

from functools import cache

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.errors import InputError

_LARGEST_EXPONENT = 60  # keeps exp() clear of subnormal numbers, which are slow


@cache
def _axis(bits_per_symbol: int) -> tuple[Floats, Ints]:
    """Return the levels of one axis, and their labels (levels, bits). Even bits set the real part."""
    if bits_per_symbol not in (2, 4, 6):
        raise InputError(f"a symbol has 2, 4 or 6 bits, not {bits_per_symbol}")
    bits = bits_per_symbol // 2
    labels = np.arange(1 << bits)[:, None] >> np.arange(bits)[::-1] & 1
    levels = np.zeros(1 << bits)
    for depth, signs in enumerate((1 - 2 * labels).T[::-1]):
        levels = signs * (2**depth - levels)
    return (levels / np.sqrt(2 * np.mean(levels**2))).astype(np.float32), labels


def modulate(bits: Ints, bits_per_symbol: int) -> Complexes:
    """Map bits (..., n × bits_per_symbol) to symbols (..., n).

    >>> (modulate(np.array([0, 0, 1, 1, 1, 0, 0, 0]), 4) * 10**0.5).round()
    array([ 3.+3.j, -1.+1.j], dtype=complex64)
    """
    levels, _ = _axis(bits_per_symbol)
    pairs = bits.astype(np.uint8, copy=False).reshape(*bits.shape[:-1], -1, bits_per_symbol // 2, 2)
    labels: Ints = pairs[..., 0, :]
    for bit in range(1, bits_per_symbol // 2):
        labels = labels << 1 | pairs[..., bit, :]
    return np.take(levels, labels).view(np.complex64)[..., 0]


def demodulate(symbols: Complexes, noise_power: Floats | float, bits_per_symbol: int) -> Floats:
    """Return exact LLRs (..., n × bits_per_symbol) for equalised symbols (..., n) in Gaussian noise.

    LLR = ln Σ_{x: bit 0} exp(−|y − x|² / σ²) − ln Σ_{x: bit 1} exp(−|y − x|² / σ²), limited to about ±60.
    """
    levels, labels = _axis(bits_per_symbol)
    received = np.ascontiguousarray(symbols, np.complex64).reshape(-1).view(np.float32)
    precision = np.broadcast_to(1 / np.asarray(noise_power, np.float32), symbols.shape).repeat(2)
    metrics = np.square(received - levels[:, None])
    metrics -= metrics.min(axis=0)
    metrics *= -precision
    likelihoods = np.exp(np.maximum(metrics, -_LARGEST_EXPONENT, out=metrics), out=metrics)
    ones = labels.T.astype(np.float32)
    llrs = np.log(((1 - ones) @ likelihoods) / (ones @ likelihoods))
    # An axis pair is as wide as one complex number, and NumPy transposes those faster.
    return np.ascontiguousarray(llrs.view(np.complex64).T).view(np.float32).reshape(*symbols.shape[:-1], -1)
