"""Antenna arrays."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from beamsmith.antenna.elements import ISOTROPIC, ElementPattern, element_pattern
from beamsmith.antenna.geometry import Orientation
from beamsmith.antenna.kernels import turn_into_frames
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range

MAX_ELEMENTS = 4096
VERTICAL = (0.0,)
CROSSED = (45.0, -45.0)


@dataclass(frozen=True, eq=False)
class AntennaArray:
    """Identical elements at `positions_wavelengths` (elements, 3), in a frame where the array faces +x.

    Each position holds one element per entry of `slants_deg`, the polarisation's angle from vertical.
    """

    positions_wavelengths: Floats
    element: ElementPattern = ISOTROPIC
    slants_deg: tuple[float, ...] = VERTICAL

    def __post_init__(self) -> None:
        positions = np.asarray(self.positions_wavelengths, dtype=float)
        if positions.ndim != 2 or positions.shape[1] != 3 or not np.isfinite(positions).all():
            raise InputError(f"element positions must be finite and shaped (elements, 3), not {positions.shape}")
        check_range("the number of elements", len(positions), 1, MAX_ELEMENTS)
        check_range("the array's size in wavelengths", float(np.ptp(positions, axis=0).max()), 0, MAX_ELEMENTS)
        check_range("the number of polarisations", len(self.slants_deg), 1, 2)
        object.__setattr__(self, "positions_wavelengths", positions)

    @classmethod
    def planar(
        cls,
        rows: int,
        columns: int,
        spacing_wavelengths: float = 0.5,
        element: ElementPattern = ISOTROPIC,
        slants_deg: tuple[float, ...] = VERTICAL,
    ) -> Self:
        """Element row × columns + column lies at (0, column, row) × spacing."""
        check_range("the number of elements", rows * columns, 1, MAX_ELEMENTS)
        check_range("the element spacing in wavelengths", spacing_wavelengths, 0.01, 100)
        row, column = np.divmod(np.arange(rows * columns), columns)
        return cls(spacing_wavelengths * np.stack([0 * row, column, row], axis=1), element, slants_deg)

    @classmethod
    def parse(cls, text: str, spacing_wavelengths: float = 0.5, element: str = "isotropic") -> Self:
        """Read ROWSxCOLS, or ROWSxCOLSx2 for ±45° polarisations.

        >>> AntennaArray.parse("2x16x2").elements
        32
        """
        match = re.fullmatch(r"(\d{1,9})x(\d{1,9})(?:x([12]))?", text.strip().lower().replace("×", "x"))
        if not match:
            raise InputError(f"an array is written ROWSxCOLS or ROWSxCOLSx2, such as 1x32 or 8x8x2, not {text!r}")
        slants = CROSSED if match[3] == "2" else VERTICAL
        return cls.planar(int(match[1]), int(match[2]), spacing_wavelengths, element_pattern(element), slants)

    @property
    def elements(self) -> int:
        """The number of positions, which is the number of weights in a beam."""
        return len(self.positions_wavelengths)

    @property
    def polarisations(self) -> int:
        return len(self.slants_deg)

    @property
    def grid_shape(self) -> tuple[int, int] | None:
        """(rows, columns) if the elements fill a grid in the y-z plane in the usual order."""
        x, y, z = self.positions_wavelengths.round(6).T
        heights, widths = np.unique(z), np.unique(y)
        in_order = np.array_equal(y, np.tile(widths, len(heights))) and np.array_equal(z, heights.repeat(len(widths)))
        return (len(heights), len(widths)) if in_order and np.ptp(x) == 0 else None

    def __str__(self) -> str:
        if self.grid_shape is None:
            return f"{self.elements} elements"
        return "{}x{}".format(*self.grid_shape) + ("x2" if self.polarisations == 2 else "")

    def response(self, directions: Floats) -> Complexes:
        """Return exp(+j2π r·u), shape (..., elements), for unit vectors u (..., 3) in the array's frame."""
        return np.asarray(np.exp(2j * np.pi * (directions @ self.positions_wavelengths.T)))

    def look(
        self,
        zenith_rad: Floats,
        azimuth_rad: Floats,
        rotation: Floats,
        starts: Ints | None = None,
        arctan2: Callable[[Floats, Floats], Floats] = np.arctan2,
    ) -> tuple[Floats, Floats]:
        """Return one element's field (polarisations, 2, ...) and the directions (3, ...) in the array's frame.

        The angles are in the site's frame, and the results keep their precision. `rotation` is (3, 3) or (3, 3, ...).
        With `starts`, it is (3, 3, groups), and group g holds rays starts[g]:starts[g + 1].
        The field is (F_θ, F_φ) = √G (cos(ψ + ζ), sin(ψ + ζ)) for slant ζ (TR 38.901 eq. 7.3-4 and 7.3-5), where ψ
        is the angle from the site's θ̂ to the array's (eq. 7.1-11).
        """
        shape = np.broadcast(zenith_rad, azimuth_rad).shape
        rows = np.empty((6, *shape), np.result_type(zenith_rad, azimuth_rad, np.float32))
        for row, angle_rad in ((0, zenith_rad), (2, azimuth_rad)):
            np.sin(angle_rad, out=rows[row, ...])
            np.cos(angle_rad, out=rows[row + 1, ...])
        rotations = rotation.transpose(*range(2, rotation.ndim), 0, 1)
        if rotation.ndim == 2:
            starts = np.array([0, math.prod(shape)])
        elif starts is None:
            rotations, starts = np.broadcast_to(rotations, (*shape, 3, 3)), np.arange(math.prod(shape) + 1)
        elif len(starts) != len(rotations) + 1 or starts.min() != 0 or starts.max() != math.prod(shape):
            raise InputError("`starts` must run from 0 to the number of rays, with one group for each rotation")
        turn_into_frames(starts, rotations.astype(rows.dtype, order="C").reshape(-1, 3, 3), rows.reshape(6, -1))
        if self.element != ISOTROPIC:
            rows[4:] *= np.sqrt(self.element.gain(arctan2(rows[3], rows[2]), arctan2(rows[1], rows[0])))
        if self.slants_deg == VERTICAL:
            return rows[None, 4:], rows[:3]
        cosine, sine = np.cos(np.radians(self.slants_deg)), np.sin(np.radians(self.slants_deg))
        slanted = np.array([[cosine, -sine], [sine, cosine]], rows.dtype).transpose(2, 0, 1) @ rows[4:].reshape(2, -1)
        return slanted.reshape(self.polarisations, 2, *shape), rows[:3]

    def field(self, zenith_rad: Floats, azimuth_rad: Floats, orientation: Orientation) -> Floats:
        """Return one element's field (F_θ, F_φ) in the site's frame, shape (..., polarisations, 2). See `look`."""
        return np.moveaxis(self.look(zenith_rad, azimuth_rad, orientation.rotation)[0], (0, 1), (-2, -1))

    def to_json(self) -> dict[str, Any]:
        return {
            "name": str(self),
            "element": self.element.to_json(),
            "slants_deg": list(self.slants_deg),
            "positions_wavelengths": self.positions_wavelengths.tolist(),
        }

    @classmethod
    def from_json(cls, content: str | dict[str, Any]) -> Self:
        """Read what `to_json` stored, or a name such as "1x32"."""
        if isinstance(content, str):
            return cls.parse(content)
        slants = tuple(map(float, content.get("slants_deg", VERTICAL)))
        return cls(content["positions_wavelengths"], element_pattern(content.get("element", "isotropic")), slants)


SINGLE_ANTENNA = AntennaArray.planar(1, 1)
