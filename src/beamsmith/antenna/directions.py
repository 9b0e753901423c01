"""Grids of directions that suit an array, and the sector that it serves."""

from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import check_range

_MAX_GRID_VALUES = 1 << 23  # directions × elements


def resolvable_beams(array: AntennaArray) -> Ints:
    """Return how many orthogonal beams span the direction cosines −1 to 1, along y and along z.

    That is twice the aperture in wavelengths: the columns and rows of a half-wavelength grid.
    """
    depth, width, height = np.ptp(array.positions_wavelengths, axis=0)
    return np.asarray(np.rint(2 * np.array([max(width, depth), height])).astype(np.int64) + 1)


def from_cosines(along_y: Floats, along_z: Floats) -> Floats:
    """Return the forward directions (..., 3) with these y and z components."""
    along_y, along_z = np.broadcast_arrays(along_y, along_z)
    return np.stack([np.sqrt((1 - along_y**2 - along_z**2).clip(0)), along_y, along_z], axis=-1)


def direction_grid(array: AntennaArray, oversampling: float) -> Floats:
    """Return directions (count, 3), evenly spaced in both direction cosines, `oversampling` to a beamwidth.

    The square's corners lie outside the unit circle. They stay, because a phase ramp across uncalibrated
    elements can move a real direction there. Only an array with depth can tell front from back, and gets both.
    """
    beams = resolvable_beams(array)
    room = (_MAX_GRID_VALUES / array.elements / beams.prod()) ** (1 / max((beams > 1).sum(), 1))
    counts = np.where(beams > 1, np.ceil(beams * min(oversampling, room)), 1).astype(int)
    along_y, along_z = ((np.arange(count) - count // 2) * 2 / count for count in counts)
    front = from_cosines(along_y, along_z[:, None]).reshape(-1, 3)
    return np.concatenate([front, front * (-1, 1, 1)]) if np.ptp(array.positions_wavelengths[:, 0]) > 0.1 else front


@dataclass(frozen=True)
class Sector:
    """The directions that an array should serve, in its own frame. Elevation is positive upward."""

    azimuth_deg: tuple[float, float] = (-60.0, 60.0)
    elevation_deg: tuple[float, float] = (-15.0, 0.0)

    def __post_init__(self) -> None:
        for name, (low, high), limit in ("azimuth", self.azimuth_deg, 180), ("elevation", self.elevation_deg, 90):
            check_range(f"the sector's lowest {name}", low, -limit, limit)
            check_range(f"the sector's highest {name}", high, low, limit)

    def cuts_deg(self, array: AntennaArray) -> tuple[Floats, Floats]:
        """Return azimuths and elevations that sample the sector finely. A single row needs one elevation."""
        across, up = resolvable_beams(array)
        elevations = 1 if up == 1 else int(np.ceil(np.radians(np.ptp(self.elevation_deg)) * up)) + 1
        azimuths = int(np.clip(np.radians(np.ptp(self.azimuth_deg)) * 6 * across, 121, 4001))
        return np.linspace(*self.azimuth_deg, azimuths), np.linspace(*self.elevation_deg[::-1], min(elevations, 16))

    def directions(self, array: AntennaArray) -> Floats:
        """Return the unit vectors (elevations, azimuths, 3) of `cuts_deg`."""
        azimuths, elevations = self.cuts_deg(array)
        return unit_vectors(np.radians(90 - elevations[:, None]), np.radians(azimuths))
