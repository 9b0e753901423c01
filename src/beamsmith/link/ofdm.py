"""OFDM waveforms, their passage through a wideband channel, and channel estimation from pilots."""

from functools import cache

import numpy as np
from scipy import fft

from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.link.slot import CYCLIC_PREFIX, FFT_SIZE, USED_SUBCARRIERS

_USED = np.arange(USED_SUBCARRIERS) - USED_SUBCARRIERS // 2
_ESTIMATOR_SNR = 1e3
_PRECURSORS = (FFT_SIZE - CYCLIC_PREFIX) // 3


def to_waveform(grid: Complexes) -> Complexes:
    """Turn symbols (..., OFDM symbols, 192) into samples (..., OFDM symbols × 320), with their cyclic prefixes."""
    bins = np.zeros((*grid.shape[:-1], FFT_SIZE), np.complex64)
    bins[..., _USED[0] :], bins[..., : _USED[-1] + 1] = np.split(grid, 2, axis=-1)
    samples = fft.ifft(bins, norm="ortho", overwrite_x=True)
    return np.concatenate([samples[..., -CYCLIC_PREFIX:], samples], axis=-1).reshape(*grid.shape[:-2], -1)


def to_grid(waveform: Complexes) -> Complexes:
    """Undo `to_waveform`."""
    samples = waveform.reshape(*waveform.shape[:-1], -1, CYCLIC_PREFIX + FFT_SIZE)[..., CYCLIC_PREFIX:]
    return np.take(fft.fft(samples, norm="ortho"), _USED, axis=-1)


def propagate(waveforms: Complexes, effective: Complexes) -> Complexes:
    """Return what each user receives (slots, users, samples) of all the streams' waveforms (slots, streams, samples).

    `effective` is (slots, users, streams, 256), lowest subcarrier first. A filter that falls to zero across the guard
    band turns it into an impulse response. Each user places its cyclic prefix over the most energy of its own stream,
    and any echo outside it disturbs the next symbol. The slot repeats, so its first symbol has a predecessor too.
    """
    outside = (np.abs(np.arange(FFT_SIZE) - FFT_SIZE // 2) - USED_SUBCARRIERS // 2).clip(0)
    taper = np.cos(np.pi * outside / (FFT_SIZE - USED_SUBCARRIERS)).astype(np.float32) ** 2
    impulse = fft.ifft(fft.ifftshift(effective * taper, axes=-1))
    energy = squared_magnitude(np.einsum("tkkd->tkd", impulse))
    running = np.concatenate([energy, energy[..., : CYCLIC_PREFIX + 1]], axis=-1).cumsum(axis=-1, dtype=float)
    start = (running[..., CYCLIC_PREFIX + 1 :] - running[..., :FFT_SIZE]).argmax(axis=-1) + 1
    delays = (start[..., None, None] - _PRECURSORS + np.arange(FFT_SIZE)) % FFT_SIZE
    response = fft.fft(np.take_along_axis(impulse, delays, axis=-1), waveforms.shape[-1])
    response *= fft.fft(waveforms)[:, None]
    received: Complexes = fft.ifft(response.sum(axis=2), overwrite_x=True)
    return np.roll(received, -_PRECURSORS, axis=-1)


def estimate_channels(raw: Complexes) -> tuple[Complexes, Floats]:
    """Smooth least-squares estimates (..., streams, 192). Also return the noise power (...), from what is left over."""
    smoother, left_share = _smoother()
    estimates = (raw.reshape(-1, USED_SUBCARRIERS) @ smoother).reshape(raw.shape)
    return estimates, squared_magnitude(raw - estimates).mean(axis=(-2, -1)) / left_share


@cache
def _smoother() -> tuple[Complexes, float]:
    """The Wiener filter R (R + I / SNR)⁻¹ for delays spread evenly over the cyclic prefix (Edfors et al., 1998)."""
    turns = np.subtract.outer(_USED, _USED) * CYCLIC_PREFIX / FFT_SIZE
    correlation = np.sinc(turns) * np.exp(-1j * np.pi * turns)
    identity = np.eye(USED_SUBCARRIERS)
    smoother = np.linalg.solve(correlation + identity / _ESTIMATOR_SNR, correlation)
    return smoother.T.astype(np.complex64), float(squared_magnitude(identity - smoother).sum() / USED_SUBCARRIERS)
