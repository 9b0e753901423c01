"""Directions, and the rotation between the site's frame and an array's own (TR 38.901 §7.1)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.core.arrays import Floats


def unit_vectors(zenith_rad: ArrayLike, azimuth_rad: ArrayLike) -> Floats:
    """Return (sin θ cos φ, sin θ sin φ, cos θ), shape (..., 3)."""
    zenith, azimuth = np.broadcast_arrays(zenith_rad, azimuth_rad)
    return np.stack([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)], axis=-1)


def angles_rad(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the zenith and azimuth of vectors (..., 3) of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)


def polarisation_basis(zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
    """Return the unit vectors θ̂ and φ̂, shape (..., 2, 3) (TR 38.901 eq. 7.1-13 and 7.1-14)."""
    theta = unit_vectors(zenith_rad + np.pi / 2, azimuth_rad)
    phi = unit_vectors(np.full_like(zenith_rad, np.pi / 2), azimuth_rad + np.pi / 2)
    return np.stack([theta, phi], axis=-2)


@dataclass(frozen=True)
class Orientation:
    """Where an array faces: azimuth from east toward north, and mechanical tilt below the horizon."""

    azimuth_deg: float = 0.0
    downtilt_deg: float = 0.0

    @classmethod
    def from_bearing(cls, bearing_deg: float, downtilt_deg: float = 0.0) -> Self:
        """Face a map bearing, clockwise from north."""
        return cls(90.0 - bearing_deg, downtilt_deg)

    @property
    def rotation(self) -> Floats:
        """R = Rz(azimuth) Ry(downtilt), whose columns are the array's axes in the site's frame (eq. 7.1-4)."""
        zenith, azimuth = np.radians([90 + self.downtilt_deg, self.azimuth_deg])
        down, left = polarisation_basis(np.asarray(zenith), np.asarray(azimuth))
        return np.stack([unit_vectors(zenith, azimuth), left, -down], axis=1)
