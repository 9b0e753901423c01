"""The integers that a radio loads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.phases import nearest_indices, phase_levels, weights_of
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import InputError, check_range

_MAX_GAIN_STEPS = 255


@dataclass(frozen=True, eq=False)
class Settings:
    """Each beam's `phase_indices` (beams, elements), for phase shifters of so many `bits`.

    With gain control, `gain_indices` (beams, elements) count attenuator steps of `gain_step_db` below full power.
    """

    phase_indices: Ints
    bits: int
    gain_indices: Ints | None = None
    gain_step_db: float = 0.0

    def __post_init__(self) -> None:
        _check_indices("phase", self.phase_indices, len(phase_levels(self.bits)) - 1, f" for {self.bits} bits")
        if self.gain_indices is not None:
            _check_indices("gain", self.gain_indices, _MAX_GAIN_STEPS, "")
            check_range("the gain step in dB", self.gain_step_db, 0.01, 100)
            if self.gain_indices.shape != self.phase_indices.shape:
                raise InputError("`gain_indices` must have the shape of `phase_indices`")

    @classmethod
    def nearest(cls, weights: Complexes, bits: int, gain_step_db: float = 0.0) -> Self:
        """Return the settings whose weights are nearest to these. A step of zero means no gain control."""
        if not gain_step_db:
            return cls(nearest_indices(weights, bits), bits)
        below_db = -20 * np.log10(np.abs(weights) * np.sqrt(weights.shape[-1]) + 1e-300)
        steps = np.rint(below_db / gain_step_db).clip(0, _MAX_GAIN_STEPS).astype(np.int64)
        return cls(nearest_indices(weights, bits), bits, steps, gain_step_db)

    @property
    def weights(self) -> Complexes:
        """10^(−g × step / 20) exp(+j2πk / 2^bits) / √N, for gain index g and phase index k."""
        weights = weights_of(np.ascontiguousarray(self.phase_indices), self.bits)  # BLAS rounds by memory order
        return weights if self.gain_indices is None else weights * 10 ** (-self.gain_indices * self.gain_step_db / 20)

    def rewired(self, order: Ints, phase_sign: int) -> Self:
        """Return the settings of the elements in `order`, with every phase negated if `phase_sign` is −1."""
        phases = phase_sign * self.phase_indices.take(order, axis=1).astype(np.int64) % 2**self.bits
        gains = None if self.gain_indices is None else self.gain_indices.take(order, axis=1)
        return replace(self, phase_indices=phases, gain_indices=gains)


def _check_indices(kind: str, indices: Ints, largest: int, reason: str) -> None:
    if indices.ndim != 2 or indices.dtype.kind not in "iu":
        raise InputError(f"`{kind}_indices` must be a table of whole numbers, one row per beam")
    outside = np.argwhere((indices < 0) | (indices > largest))
    if len(outside):
        beam, element = outside[0]
        raise InputError(
            f"beam {beam}, element {element}: {kind} index {indices[beam, element]} is outside 0 to {largest}{reason}"
        )
