"""Beams that tile a sector with no measurement: the rival that a good engineer would install."""

from functools import lru_cache

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.codebook.coverage import users_toward
from beamsmith.codebook.optimise.ascent import settle
from beamsmith.codebook.optimise.objectives import SHORTFALL, TARGET, Demand
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.codebook.optimise.relaxation import relax
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import Floats
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import check_range

_MAX_DIRECTIONS = 2048
_MAX_WIDENED_BEAMS = 256
_DIPS = 0.3  # this worst share of the directions counts twice, which buys 0.3 dB in the tail for 0.05 dB in the mean


def widened_codebook(
    array: AntennaArray, beams: int, bits: int | None, sector: Sector | None = None, hardware: Hardware = AS_DRAWN
) -> Codebook:
    """Return beams that share the sector's directions evenly, each as flat and strong over its tile as it can be.

    Each starts as the quadratic phase −2π (u y + Δu y² / 2L), which spreads an aperture L over the direction cosines
    u ± Δu / 2. Their ripple is then climbed away, for users spread evenly in angle, and the phases are rounded.
    The same arguments always give the same beams.
    """
    check_range("the number of beams", beams, 1, MAX_BEAMS)
    if beams > _MAX_WIDENED_BEAMS:
        return steering_codebook(array, beams, bits, sector, hardware).noting(method="widened")
    return _widened(array, beams, bits, sector or Sector(), hardware).noting(method="widened")


@lru_cache(maxsize=16)
@one_blas_thread()
def _widened(array: AntennaArray, beams: int, bits: int | None, sector: Sector, hardware: Hardware) -> Codebook:
    rng = np.random.default_rng(0)
    directions = sector.directions(array).reshape(-1, 3)
    sample = directions[np.sort(rng.permutation(len(directions))[:_MAX_DIRECTIONS])]
    demand = Demand.of(users_toward(array, sample, hardware), "mean-loss", hardware)
    if bits == 1:  # real weights mirror every beam, so half of the sector is enough
        directions[:, 1] = np.abs(directions[:, 1])
    most_rows = int(min(np.ceil(np.ptp(directions[:, 2]) * resolvable_beams(array)[1] / 2) + 1, beams))
    tilings = np.array([_chirps(array, directions, beams, rows) for rows in range(1, most_rows + 1)])
    tilings = -np.angle(hardware.at_ports(np.exp(-1j * tilings)))
    best = np.argsort([-demand.score(weights) for weights in unit_weights(tilings)])[: 3 if beams <= 16 else 1]
    weights = max(
        unit_weights(relax(demand, tilings[best], 150 if array.elements <= 256 else 50, 0.2, rng)), key=demand.score
    )
    demand.terms[:, SHORTFALL] = 1 / len(sample)
    demand.terms[:, TARGET] = np.log(np.quantile(demand.gains(weights).max(axis=0), _DIPS))
    weights = unit_weights(relax(demand, np.angle(weights)[None], 40, 0.08, rng))[0]
    if bits is None:
        return Codebook(weights.astype(complex), array, hardware=hardware)
    pencils = steering_codebook(array, beams, bits, sector, hardware).weights
    weights = max(settle(demand, weights, bits, 8 // min(bits, 4)), pencils, key=demand.loaded_score)
    return Codebook(weights, array, bits, hardware=hardware)


def _chirps(array: AntennaArray, directions: Floats, beams: int, rows: int) -> Floats:
    """Return the phases (beams, elements) of tiles in `rows` rows, over the direction cosines that are spanned."""
    positions = (array.positions_wavelengths - array.positions_wavelengths.mean(axis=0))[:, 1:]
    apertures = np.ptp(positions, axis=0) + 0.5
    lowest, span = directions[:, 1:].min(axis=0), np.ptp(directions[:, 1:], axis=0)
    phases = []
    for row, tiles in enumerate(np.array_split(np.arange(beams), rows)):
        widths = span / (len(tiles), rows)
        centres = lowest + widths * np.column_stack([np.arange(len(tiles)) + 0.5, np.full(len(tiles), row + 0.5)])
        phases.append(-2 * np.pi * (centres @ positions.T + positions**2 @ (widths / (2 * apertures))))
    return np.concatenate(phases)
