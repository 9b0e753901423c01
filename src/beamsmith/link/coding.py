"""The CRC, the rate-1/3 convolutional code, its soft Viterbi decoder and the interleaver.

Bits are uint8, blocks lie along the last axis, and a log-likelihood ratio (LLR) is ln P(0) / P(1).
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import chunks, kernel, map_threads
from beamsmith.core.errors import InputError

POLYNOMIALS = (0o133, 0o171, 0o165)  # TS 36.212 clause 5.1.3.1; the highest bit taps the newest input
TAIL_BITS = 6
CRC_BITS = 16
_CRC_POLYNOMIAL = 0x1021  # D¹² + D⁵ + 1, below the leading D¹⁶
_STATES = 1 << TAIL_BITS
_BUTTERFLIES = _STATES // 2
_BITS_PER_THREAD = 1 << 18
_INTERLEAVER_SEED = 133  # both ends must hold the same permutation

# The three output bits for each content of the register, whose lowest bit is the newest input.
_OUTPUTS = np.array(
    [[(int(f"{register:07b}"[::-1], 2) & taps).bit_count() % 2 for taps in POLYNOMIALS] for register in range(128)],
    np.uint8,
)
# (outputs, butterflies): +1 where the branch from state i to 2i sends a zero, else −1.
_SIGNS = np.ascontiguousarray(1 - 2 * _OUTPUTS[:_STATES:2].T.astype(np.float32))


def attach_crc(bits: Ints) -> Ints:
    """Append the remainder by D¹⁶ + D¹² + D⁵ + 1 (TS 38.212 clause 5.1)."""
    return np.concatenate([bits.astype(np.uint8), _per_block(_crc, bits, np.uint8, CRC_BITS)], axis=-1)


def crc_passes(bits: Ints) -> Bools:
    """Say of each block that ends in its CRC whether it is intact."""
    return np.asarray(~_per_block(_crc, bits, np.uint8, CRC_BITS).any(axis=-1))


def encode(bits: Ints) -> Ints:
    """Return 3 (n + 6) coded bits for n bits. Six zeros bring the encoder back to its first state.

    >>> encode(np.array([1]))[:9]
    array([1, 1, 1, 0, 1, 1, 1, 1, 1], dtype=uint8)
    """
    return _per_block(_encode, bits, np.uint8, 3 * (bits.shape[-1] + TAIL_BITS))


def decode(llrs: Floats) -> Ints:
    """Return the n most likely bits, given the LLRs of 3 (n + 6) coded bits."""
    steps, extra = divmod(llrs.shape[-1], 3)
    if extra or steps < TAIL_BITS:
        raise InputError(f"a code block has 3 × (bits + {TAIL_BITS}) values, not {llrs.shape[-1]}")
    return _per_block(_viterbi, llrs, np.float32, steps - TAIL_BITS)


def interleave(values: Ints) -> Ints:
    """Shuffle each block by a fixed pseudo-random permutation."""
    return np.take(values, _permutations(values.shape[-1])[0], axis=-1)


def deinterleave(values: Floats) -> Floats:
    """Undo `interleave`."""
    return np.take(values, _permutations(values.shape[-1])[1], axis=-1)


@cache
def _permutations(length: int) -> tuple[Ints, Ints]:
    forward = np.random.default_rng(_INTERLEAVER_SEED).permutation(length)
    return forward, np.argsort(forward)


def _per_block(work: Callable[[Any, Ints], None], values: Floats | Ints, dtype: type[np.generic], length: int) -> Ints:
    """Run a kernel that turns each block of `values` into `length` bits."""
    blocks = np.ascontiguousarray(values, dtype).reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    bits = np.empty((len(blocks), length), np.uint8)
    if blocks.size <= 4 * _BITS_PER_THREAD:
        work(blocks, bits)
    else:
        parts = chunks(len(blocks), _BITS_PER_THREAD // blocks.shape[1])
        map_threads(lambda part: work(blocks[part], bits[part]), parts)
    return bits.reshape(*values.shape[:-1], length)


@kernel
def _crc(blocks: Ints, remainders: Ints) -> None:
    """Fill `remainders` (blocks, 16) from `blocks` (blocks, n)."""
    for block in range(len(blocks)):
        register = 0
        for index in range(blocks.shape[1]):
            carry = (register >> (CRC_BITS - 1) ^ blocks[block, index]) & 1
            register = register << 1 ^ -carry & _CRC_POLYNOMIAL
        for index in range(CRC_BITS):
            remainders[block, index] = register >> (CRC_BITS - 1 - index) & 1


@kernel
def _encode(blocks: Ints, coded: Ints) -> None:
    """Fill `coded` (blocks, 3 (n + 6)) from `blocks` (blocks, n)."""
    length = blocks.shape[1]
    for block in range(len(blocks)):
        register = 0
        for step in range(length + TAIL_BITS):
            register = (register << 1 | (blocks[block, step] & 1 if step < length else 0)) & 127
            for output in range(3):
                coded[block, 3 * step + output] = _OUTPUTS[register, output]


@kernel
def _viterbi(llrs: Floats, bits: Ints) -> None:
    """Fill `bits` (blocks, n) from `llrs` (blocks, 3 (n + 6)).

    States i and i + 32 lead to 2i and 2i + 1. Every polynomial taps both ends of the register, so the four branches of
    such a butterfly have metrics ±m, and the 32 butterflies of a step are one loop that vectorises.
    """
    steps = llrs.shape[1] // 3
    metrics, next_metrics = np.empty(_STATES, np.float32), np.empty(_STATES, np.float32)
    came_from_high = np.empty((steps, 2, _BUTTERFLIES), np.uint8)
    for block in range(len(llrs)):
        metrics[:] = -1e30
        metrics[0] = 0
        for step in range(steps):
            a, b, c = llrs[block, 3 * step], llrs[block, 3 * step + 1], llrs[block, 3 * step + 2]
            for i in range(_BUTTERFLIES):
                metric = a * _SIGNS[0, i] + b * _SIGNS[1, i] + c * _SIGNS[2, i]
                low, high = metrics[i], metrics[i + _BUTTERFLIES]
                even_low, even_high, odd_low, odd_high = low + metric, high - metric, low - metric, high + metric
                next_metrics[2 * i] = even_high if even_high > even_low else even_low
                next_metrics[2 * i + 1] = odd_high if odd_high > odd_low else odd_low
                came_from_high[step, 0, i] = even_high > even_low
                came_from_high[step, 1, i] = odd_high > odd_low
            # Only differences matter, and small metrics keep their precision.
            reference = next_metrics[0]
            for state in range(_STATES):
                metrics[state] = next_metrics[state] - reference
        state = 0
        for step in range(steps - 1, -1, -1):
            if step < bits.shape[1]:
                bits[block, step] = state & 1
            butterfly = state >> 1 & _BUTTERFLIES - 1
            state = butterfly | came_from_high[step, state & 1, butterfly] << TAIL_BITS - 1
