"""Baseband precoding behind analog beams, and the rates that follow (the codebook paper's eq. 2 to 6)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.core.arrays import Complexes, Floats, from_db, squared_magnitude
from beamsmith.link.abstraction import signal_and_interference

_RIDGE = 1e-10


def unit_rows(vectors: Complexes) -> Complexes:
    """Scale each vector along the last axis to unit norm. A zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(norms > 0, norms, 1))


def zero_forcing(effective: Complexes, analog: Complexes) -> Complexes:
    """Return the baseband precoder (..., beams, users) for channels (..., users, beams) and beams (..., beams, N).

    F = Aᴴ (A Aᴴ + εI)⁻¹, and each column is scaled so that its stream leaves the antennas with unit power, which gives
    ‖F_RF F_BB‖² = users. The tiny ε matters only when A is singular: users who cannot be told apart then disturb each
    other, and a user with no channel gets no power.
    """
    rows = unit_rows(effective.astype(complex))
    baseband = np.linalg.solve(rows @ rows.conj().mT + _RIDGE * np.eye(rows.shape[-2]), rows).conj().mT
    overlaps = analog.conj().astype(complex) @ analog.mT
    power = (baseband.conj() * (overlaps @ baseband)).real.sum(axis=-2, keepdims=True)
    # Beams that cancel each other on the array would need unbounded drive, so that stream stays off.
    usable = power > 1e-12 * squared_magnitude(baseband).sum(axis=-2, keepdims=True)
    return np.asarray(baseband * usable / np.sqrt(np.where(usable, power, 1)))


def spectral_efficiency(signal: Floats, interference: Floats, noise_power: float) -> Floats:
    """Return log₂(1 + S / (I + σ²)) in bit/s/Hz, averaged over the last axis, the subcarriers."""
    return np.asarray(np.log2(1 + signal / (interference + noise_power)).mean(axis=-1, dtype=float))


class Precoding(NamedTuple):
    """`analog` is (..., chains, N), `baseband` (..., chains, users) and `combiners` (..., users, user antennas)."""

    analog: Complexes
    baseband: Complexes
    combiners: Complexes

    def rates(self, channels: Complexes, snr_db: ArrayLike) -> Floats:
        """Return rates (SNRs, ..., users) on narrowband `channels` (..., users, user antennas, N), at SNRs P / σ²."""
        effective = combine(channels, self.combiners) @ self.analog.mT @ self.baseband
        powers = signal_and_interference(effective[..., None] / channels.shape[-3] ** 0.5)
        return np.array([spectral_efficiency(*powers, 1 / snr) for snr in np.atleast_1d(from_db(snr_db))])


def combine(channels: Complexes, combiners: Complexes) -> Complexes:
    """Return the channels (..., users, N) after each user's combiner."""
    return np.asarray((combiners[..., None, :] @ channels)[..., 0, :])
