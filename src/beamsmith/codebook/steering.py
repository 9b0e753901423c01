"""Codebooks that point each beam in one direction. Given `hardware`, they make up for its offsets."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, direction_grid, from_cosines, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import matched_indices
from beamsmith.antenna.settings import Settings
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.codebook.coverage import gains_toward
from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import check_range

_MAX_SUBSET_USERS = 4000
_MAX_CANDIDATE_WEIGHTS = 1 << 19  # a larger grid is thinned to the directions that suit some user


def steer(array: AntennaArray, directions: Floats, bits: int | None, hardware: Hardware = AS_DRAWN) -> Codebook:
    """Return the beam of greatest gain toward each direction (beams, 3). With no `bits`, phases are continuous."""
    responses, notes = hardware.at_ports(array.response(directions)), {"method": "steering"}
    if bits is None:
        weights = np.exp(-1j * np.angle(responses)) / np.sqrt(array.elements)
        return Codebook(weights, array, None, notes, hardware=hardware)
    settings = Settings(matched_indices(responses, bits), bits)
    return Codebook(settings.weights, array, bits, notes, settings=settings, hardware=hardware)


def steering_codebook(
    array: AntennaArray, beams: int, bits: int | None, sector: Sector | None = None, hardware: Hardware = AS_DRAWN
) -> Codebook:
    """Return beams evenly spaced in direction cosine across the sector.

    A planar array gets further rows of beams once one row holds more than it can resolve.
    """
    check_range("the number of beams", beams, 1, MAX_BEAMS)
    sector = sector or Sector()
    across, up = resolvable_beams(array)
    rows = min(-(-beams // across), up)
    heights: Floats = _spread(sector.elevation_deg, rows) if up > 1 else np.zeros(1)
    in_rows = zip(np.array_split(np.arange(beams), rows), heights, strict=True)
    directions = [from_cosines(_spread(sector.azimuth_deg, len(row)), height) for row, height in in_rows]
    return steer(array, np.concatenate(directions), bits, hardware)


def _spread(ends_deg: tuple[float, float], count: int) -> Floats:
    low, high = np.sin(np.radians(np.clip(ends_deg, -90, 90)))
    return np.linspace(float(low), float(high), 2 * count + 1)[1::2]


def _grid(array: AntennaArray, oversampling: float) -> Floats:
    while len(directions := direction_grid(array, oversampling)) > MAX_BEAMS:
        oversampling *= 0.9
    return directions


def grid_size(array: AntennaArray) -> int:
    """Return the number of beams that `best_steering_subset` can choose from."""
    return len(_grid(array, 4))


def steering_grid(
    array: AntennaArray, bits: int | None, oversampling: float = 4, hardware: Hardware = AS_DRAWN
) -> Codebook:
    """Return steering beams over all directions, `oversampling` to a beamwidth where the size limit allows."""
    return steer(array, _grid(array, oversampling), bits, hardware)


def useful_directions(users: Covariances, array: AntennaArray, count: int, hardware: Hardware = AS_DRAWN) -> Floats:
    """Return at most `count` directions of `steering_grid`: those that are nearly the best for the most users."""
    directions = _grid(array, 4)
    if len(directions) <= count:
        return directions
    gains = gains_toward(
        array, directions, users.vectors[users.starts[:-1]][:: -(-users.users // 600)].conj(), hardware
    )
    closeness = np.square(np.square(gains / (gains.max(axis=0) + 1e-30) + 1e-3))
    return np.asarray(directions[np.sort(np.argsort(-closeness.sum(axis=1))[:count])])


def best_steering_subset(
    users: Covariances, array: AntennaArray, beams: int, bits: int | None, hardware: Hardware = AS_DRAWN
) -> Codebook:
    """Return the beams of `steering_grid` that give these users, or 4000 spread among them, the least mean loss."""
    sample = users.subset(slice(None, None, -(-users.users // _MAX_SUBSET_USERS)))
    directions = useful_directions(sample, array, max(_MAX_CANDIDATE_WEIGHTS // array.elements, 8 * beams), hardware)
    grid = steer(array, directions, bits, hardware).weights
    chosen = grid[best_subset(sample.power(hardware.driven(grid)), beams)]
    return Codebook(chosen, array, bits, {"method": "best-steering"}, hardware=hardware)


def dft_codebook(array: AntennaArray, bits: int | None, hardware: Hardware = AS_DRAWN) -> Codebook:
    """Return the orthogonal beams of a half-wavelength grid: one for each element."""
    return steering_grid(array, bits, 1, hardware)
