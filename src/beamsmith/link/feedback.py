"""How a user tells the base station its effective channel in a few bits."""

import numpy as np

from beamsmith.core.arrays import Complexes, complex_normal
from beamsmith.core.errors import check_range
from beamsmith.link.precoding import unit_rows

FEEDBACK_BITS = 8


def dominant_direction(effective: Complexes) -> Complexes:
    """Reduce wideband channels (..., beams, subcarriers) to the vector (..., beams) that holds the most power."""
    if effective.shape[-1] == 1:
        return effective[..., 0]
    powers, shapes = np.linalg.eigh(effective @ effective.conj().mT / effective.shape[-1])
    return np.asarray(shapes[..., -1] * np.sqrt(powers[..., -1:].clip(0)))


def quantise_coefficients(channels: Complexes, bits: int | None = FEEDBACK_BITS) -> Complexes:
    """Quantise vectors (..., beams) relative to their strongest entry, with `bits` for each other one; None is exact.

    Half of the bits, rounded up, give the phase. The rest give the amplitude in equal steps in dB down to −30 dB, or
    zero. NR's type II report has this form (TS 38.214 clause 5.2.2.2.3). The strongest entry comes back real.
    """
    if bits is None:
        return channels
    check_range("the feedback bits per coefficient", bits, 2, 32)
    phases, amplitudes = 1 << (bits + 1) // 2, 1 << bits // 2
    strongest = np.take_along_axis(channels, np.abs(channels).argmax(axis=-1, keepdims=True), axis=-1)
    relative = channels / np.where(strongest == 0, 1, strongest)
    step_db = 30 / (amplitudes - 1)
    steps = np.rint(-20 * np.log10(np.abs(relative).clip(1e-9)) / step_db)
    amplitude = np.where(steps < amplitudes - 1, 10 ** (-steps * step_db / 20), 0)
    phase = np.rint(np.angle(relative) * phases / (2 * np.pi)) * 2 * np.pi / phases
    return np.asarray(np.abs(strongest) * amplitude * np.exp(1j * phase))


def quantise_vector(channels: Complexes, bits: int, rng: np.random.Generator) -> Complexes:
    """Replace each vector's direction (..., M) by the closest of 2^bits random unit vectors, and keep its norm.

    No codebook is stored. The closest word's error sin²θ is the least of 2^bits Beta(M − 1, 1) variables, and its
    direction is uniform (Jindal, IEEE Trans. Inf. Theory 52(11), 2006), so both are drawn directly.
    """
    check_range("the bits of a random vector quantiser", bits, 1, 100)
    if channels.shape[-1] == 1:
        return channels
    least = -np.expm1(-rng.exponential(size=(*channels.shape[:-1], 1)) / 2.0**bits)
    error = least ** (1 / (channels.shape[-1] - 1))
    direction, across = unit_rows(channels), complex_normal(rng, channels.shape)
    across = unit_rows(across - np.vecdot(direction, across)[..., None] * direction)
    word = np.sqrt(1 - error) * direction + np.sqrt(error) * across
    return np.asarray(word * np.linalg.norm(channels, axis=-1, keepdims=True))
