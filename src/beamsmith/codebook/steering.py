"""Codebooks that point each beam in one direction."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, direction_grid, from_cosines, resolvable_beams
from beamsmith.antenna.phases import matched_indices
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import check_range

_MAX_SUBSET_USERS = 4000


def steer(array: AntennaArray, directions: Floats, bits: int | None) -> Codebook:
    """Return the beam of greatest gain toward each direction (beams, 3). With no `bits`, phases are continuous."""
    responses = array.response(directions)
    if bits is None:
        return Codebook(responses.conj() / np.sqrt(array.elements), array, None, {"method": "steering"})
    return Codebook.from_indices(matched_indices(responses, bits), bits, array, method="steering")


def steering_codebook(array: AntennaArray, beams: int, bits: int | None, sector: Sector | None = None) -> Codebook:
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
    return steer(array, np.concatenate(directions), bits)


def _spread(ends_deg: tuple[float, float], count: int) -> Floats:
    low, high = np.sin(np.radians(np.clip(ends_deg, -90, 90)))
    return np.linspace(float(low), float(high), 2 * count + 1)[1::2]


def steering_grid(array: AntennaArray, bits: int | None, oversampling: float = 4) -> Codebook:
    """Return steering beams over all directions, `oversampling` to a beamwidth where the size limit allows."""
    while len(directions := direction_grid(array, oversampling)) > MAX_BEAMS:
        oversampling *= 0.9
    return steer(array, directions, bits)


def best_steering_subset(users: Covariances, array: AntennaArray, beams: int, bits: int) -> Codebook:
    """Return the beams of `steering_grid` that give these users, or 4000 spread among them, the least mean loss."""
    grid = steering_grid(array, bits)
    sample = users.subset(slice(None, None, -(-users.users // _MAX_SUBSET_USERS)))
    return Codebook(
        grid.weights[best_subset(sample.power(grid.weights), beams)], array, bits, {"method": "best-steering"}
    )


def dft_codebook(array: AntennaArray, bits: int | None) -> Codebook:
    """Return the orthogonal beams of a half-wavelength grid: one for each element."""
    return steering_grid(array, bits, oversampling=1)
