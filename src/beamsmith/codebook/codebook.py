"""A set of beams."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.phases import nearest_indices, phase_levels, weights_of
from beamsmith.codebook.device import Device
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import InputError, check_range

MAX_BEAMS = 8192


@dataclass(frozen=True, eq=False)
class Codebook:
    """Beams `weights` (beams, elements) for `array`. A user receives `channel @ weights[beam]`.

    `bits` is the phase shifters' resolution, or None for beams with tapers or continuous phases.
    `provenance` says how the beams were made, in values that JSON can hold.
    `device` says how the hardware wants the beams written; in memory they always follow the project's conventions.
    `calibration` (elements,) is the factor by which each element is known to differ from `array`, if it does.
    """

    weights: Complexes
    array: AntennaArray
    bits: int | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    device: Device = field(default_factory=Device)
    calibration: Complexes | None = None

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or self.weights.shape[1] != self.array.elements:
            raise InputError(f"the beams must have shape (beams, {self.array.elements}), not {self.weights.shape}")
        check_range("the number of beams", len(self.weights), 1, MAX_BEAMS)
        usable = np.isfinite(self.weights).all(axis=1) & self.weights.any(axis=1)
        if not usable.all():
            raise InputError(f"beam {usable.argmin()} is all zero, or has a weight that is not finite")
        self.device.check(self.array.elements)
        factors = self.calibration
        if factors is not None and not (factors.shape == self.weights.shape[1:] and np.isfinite(factors).all()):
            raise InputError(f"the calibration must be {self.array.elements} finite factors, one per element")

    @classmethod
    def from_indices(cls, phase_indices: Ints, bits: int, array: AntennaArray, **provenance: Any) -> Self:
        """Make beams from integer phase settings (beams, elements)."""
        if phase_indices.ndim != 2 or phase_indices.dtype.kind not in "iu":
            raise InputError("`phase_indices` must be a table of whole numbers, one row per beam")
        outside = np.argwhere((phase_indices < 0) | (phase_indices >= len(phase_levels(bits))))
        if len(outside):
            beam, element = outside[0]
            raise InputError(
                f"beam {beam}, element {element}: phase index {phase_indices[beam, element]} "
                f"is outside 0 to {2**bits - 1} for {bits} bits"
            )
        return cls(weights_of(phase_indices, bits), array, bits, provenance)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def phase_indices(self) -> Ints:
        """The integer phase settings (beams, elements)."""
        if self.bits is None:
            raise InputError("this codebook has complex weights, not phase indices")
        return nearest_indices(self.weights, self.bits)

    @property
    def is_tapered(self) -> bool:
        """Whether the weights differ in size, so that phases alone cannot describe them."""
        sizes = np.abs(self.weights)
        return bool(np.ptp(sizes) > 1e-3 * sizes.max())

    @property
    def radiated_weights(self) -> Complexes:
        """The weights that give the same patterns on an array with no offsets."""
        return self.weights if self.calibration is None else self.weights * self.calibration

    def for_hardware_of(self, other: "Codebook") -> Self:
        """Return the same beams, with the element order, phase sign and calibration of `other`.

        Beams that were fitted to reports on `other` are right only when loaded as it was, so that is then fixed.
        """
        return replace(self, device=other.device, calibration=other.calibration).noting(device_fixed=True)

    def noting(self, **provenance: Any) -> Self:
        """Return the same beams with more said about how they were made."""
        return replace(self, provenance=self.provenance | provenance)
