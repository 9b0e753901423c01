"""The coverage floor: a least gain in the directions where no user has been yet."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, from_cosines, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, from_db, squared_magnitude
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import check_range
from beamsmith.core.phasors import phasors

COVERED_SHARE = 0.95
_SMALL_PANEL = 128


def users_toward(array: AntennaArray, directions: Floats, hardware: Hardware = AS_DRAWN) -> Covariances:
    """Return a user at the ports for each direction (count, 3). The power it receives is the gain over one element."""
    responses = phasors(directions @ array.positions_wavelengths.T)
    if hardware.is_drawn:
        return Covariances(responses, np.arange(len(responses) + 1), np.full(len(responses), float(array.elements)))
    polarisations = 1 if hardware.second_factors is None else 2
    at_ports = np.stack([hardware.at_ports(responses, index) for index in range(polarisations)], axis=1)
    return Covariances.from_components(at_ports / polarisations**0.5)


def gains_toward(array: AntennaArray, directions: Floats, driven: Complexes, hardware: Hardware = AS_DRAWN) -> Floats:
    """Return the gain over one element (count, beams) of weights at the ports, toward directions (count, 3).

    On a large panel, each column of elements is summed just once for all the directions of one elevation.
    """
    heights, height_of = np.unique(directions[:, 2].round(9), return_inverse=True)
    shape = array.grid_shape if array.elements > _SMALL_PANEL and 8 * len(heights) < len(directions) else None
    if shape is None or hardware.second_factors is not None:
        parts = chunks(len(directions), 2048)
        return np.concatenate([users_toward(array, directions[part], hardware).power(driven) for part in parts])
    positions = array.positions_wavelengths.reshape(*shape, 3)
    radiated = replace(hardware, state_errors=None).radiated(driven).astype(np.complex64).T.reshape(shape[0], -1)
    columns = phasors(np.outer(heights, positions[:, 0, 2])) @ radiated
    across = phasors(np.outer(directions[:, 1], positions[0, :, 1]))
    gains = np.empty((len(directions), len(driven)), np.float32)
    for height, sums in enumerate(columns):
        level = np.flatnonzero(height_of == height)
        gains[level] = squared_magnitude(across[level] @ sums.reshape(shape[1], -1))
    return gains


@dataclass(frozen=True, eq=False)
class CoverageFloor:
    """At each elevation of the sector, 95 % of the azimuths get at least `gain_db` over one element from some beam.

    It holds on `hardware`. If that leaves the directions in doubt, it holds wherever the sector may lie.
    """

    gain_db: float = 0.0
    sector: Sector = field(default_factory=Sector)
    hardware: Hardware = AS_DRAWN
    least_share: float = COVERED_SHARE

    def __post_init__(self) -> None:
        check_range("the coverage floor in dB", self.gain_db, -30, 40)

    def on(self, hardware: Hardware) -> Self:
        return replace(self, hardware=hardware)

    def users(self, array: AntennaArray) -> Covariances:
        """Return the guarded directions as users, one elevation after another."""
        return _guarded(array, self.sector, self.hardware)[0]

    def margins(self, array: AntennaArray, weights: Complexes) -> Floats:
        """Return the best beam's gain over the floor, as a ratio for each of `users`."""
        driven = self.hardware.driven(weights)
        if weights.shape[1] == array.elements:
            gains = self.users(array).power(driven)
        else:
            first, second = (self.on(self.hardware.of_polarisation(index)).users(array) for index in (0, 1))
            gains = first.power(driven[:, : array.elements]) + second.power(driven[:, array.elements :])
        return np.asarray(gains.max(axis=1) / from_db(self.gain_db))

    def share(self, array: AntennaArray, weights: Complexes) -> float:
        """Return the share of azimuths that reach the floor, at the worst elevation."""
        return self.share_of(array, self.margins(array, weights) >= 1 - 1e-5)

    def record(self, array: AntennaArray, weights: Complexes) -> dict[str, Any]:
        """Return what a codebook's provenance says of the floor. If the patterns are unknown, none of it is met."""
        share = 0.0 if self.hardware.source == "unknown" else self.share(array, weights)
        found = {"share": share, "met": share >= self.least_share, "directions_known": self.hardware.directions_known}
        return {"gain_db": self.gain_db, **vars(self.sector), **found}

    def share_of(self, array: AntennaArray, covered: Bools) -> float:
        """Return `share`, given which of `users` are covered."""
        _, elevations, windows = _guarded(array, self.sector, self.hardware)
        return float(covered.reshape(elevations, -1)[:, windows].mean(axis=-1).min())


@lru_cache(maxsize=4)
def _guarded(array: AntennaArray, sector: Sector, hardware: Hardware) -> tuple[Covariances, int, Ints]:
    """Return the directions, their number of rows, and the columns (readings, azimuths) that the sector may cover."""
    directions = sector.directions(array)
    windows = np.arange(directions.shape[1])[None]
    if any(hardware.ramp_doubt):
        across, up = resolvable_beams(array)
        # The fit covers the grid and no more. At 4 × 3 points a beamwidth, it left a quarter of an elevation bare.
        steps = 2 / (across * (12 if up == 1 else 8 if across <= 8 else 4)), 2 / (up * (8 if up <= 4 else 6))
        along_y, along_z = (
            _doubted(array, axis, directions[..., axis], hardware.ramp_doubt[axis - 1], steps[axis - 1])
            for axis in (1, 2)
        )
        shifts = np.arange(-hardware.ramp_doubt[0], hardware.ramp_doubt[0] + 1e-9, steps[0])
        windows = np.rint((directions[0, :, 1] + shifts[:, None] - along_y[0]) / steps[0]).astype(int) % len(along_y)
        directions = from_cosines(along_y, along_z[:, None])
    return users_toward(array, directions.reshape(-1, 3), hardware), len(directions), windows


def _doubted(array: AntennaArray, axis: int, cosines: Floats, doubt: float, step: float) -> Floats:
    """Return the direction cosines along an axis that `cosines` may turn out to be."""
    half_waves = 2 * (array.positions_wavelengths[:, axis] - array.positions_wavelengths[0, axis])
    if resolvable_beams(array)[axis - 1] == 1:
        return np.zeros(1)
    count = int(np.ceil((np.ptp(cosines) + 2 * doubt) / step)) + 1
    if np.allclose(half_waves, half_waves.round()):  # the pattern then repeats every 2
        count = min(count, round(2 / step))
    return np.asarray(cosines.min() - doubt + step * np.arange(count))
