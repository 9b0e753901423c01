"""How a user describes a device and another tool's codebook file. This module loads no NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceOptions:
    """The hardware's `element_order` and `phase_sign` (see `Device`), and a file of measured `calibration` offsets."""

    element_order: str | None = None
    phase_sign: int | None = None
    calibration: str | None = None


@dataclass(frozen=True)
class BeamFileOptions:
    """What a bare table or matrix of beams holds.

    `beam_values` is indices (with `beam_bits`), degrees, radians or complex. `beam_axes` is "beam,element" or
    "element,beam", for a square matrix. `beam_variable` picks one of a file's matrices.
    """

    beam_values: str | None = None
    beam_bits: int | None = None
    beam_axes: str | None = None
    beam_variable: str | None = None
