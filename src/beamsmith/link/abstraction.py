"""Block errors from SINR, without waveforms."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.link.slot import SlotFormat


class Calibration(NamedTuple):
    """The constants of `block_error_probability` for one modulation."""

    scale: float
    shape: float
    interference_weight: float
    offset: float
    slope: float


# Fitted to the full chain by benchmarks/link_abstraction.py.
CALIBRATIONS = {
    "qpsk": Calibration(2.915, 0.9092, 0.6689, 8.393, 18.26),
    "16qam": Calibration(9.122, 0.7045, 0.7373, 10.05, 18.41),
    "64qam": Calibration(47.91, 0.4102, 0.7542, 14.95, 28.73),
}


def signal_and_interference(effective: Complexes) -> tuple[Floats, Floats]:
    """Return two powers (..., users, subcarriers) from channels (..., users, streams, subcarriers).

    Stream k is user k's.
    """
    power = squared_magnitude(effective)
    others = 1 - np.eye(power.shape[-2], dtype=power.dtype)
    return np.einsum("...kks->...ks", power), np.einsum("...kns,kn->...ks", power, others)


def error_probability(signal: Floats, interference: Floats, noise_power: float, constants: Calibration) -> Floats:
    """Return the chance of a block error (...) for powers (..., subcarriers).

    P = 1 − exp(−e^offset B^slope), where B = mean exp(−(γ / scale)^shape) and γ = S / (weight I + σ²).
    B stands for the Bhattacharyya parameter of a coded bit. Behind an interleaver, an error event of distance d has
    probability about B^d, and such events are nearly a Poisson process along the block.
    """
    scale, shape, weight, offset, slope = constants
    sinr = signal / (scale * (weight * interference + max(noise_power, 1e-12)))
    bhattacharyya = np.exp(-np.minimum(sinr**shape, 30)).mean(axis=-1, dtype=float)
    return np.asarray(-np.expm1(-np.exp(offset) * bhattacharyya**slope))


def block_error_probability(effective: Complexes, noise_power: float, slot: SlotFormat) -> Floats:
    """Return each user's chance of a NACK (..., users), for channels (..., users, streams, subcarriers)."""
    return error_probability(*signal_and_interference(effective), noise_power, CALIBRATIONS[slot.modulation])
