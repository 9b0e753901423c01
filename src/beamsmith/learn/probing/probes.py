"""The beams to send while learning."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid, from_cosines, resolvable_beams
from beamsmith.antenna.phases import matched_indices, nearest_indices
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook, Probing
from beamsmith.core.arrays import Complexes, complex_normal
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import check_range

_FEW_REPORTS_SHARE = 0.25
_FEWEST_ARMS = 3  # single beams are shifted copies of each other, and cannot calibrate an array
_PROJECTIONS = 20


@one_blas_thread()
def design_probes(
    array: AntennaArray,
    bits: int,
    count: int,
    rng: np.random.Generator,
    reported: int | None = None,
    calibration: Complexes | None = None,
) -> Codebook:
    """Return `count` probe beams, for users who report all of them or only the `reported` strongest.

    Beams with several arms in random directions tell paths apart, and to an uncalibrated array they are
    pseudo-random beams, from which it can be calibrated. When most reports are never sent, beams with one arm
    say more. `calibration` (elements,) holds the elements' measured offsets, if there are any.
    """
    check_range("the number of probes", count, 1, MAX_BEAMS)
    if reported is not None:
        check_range("the number of reported beams", reported, 1, count)
    directional = reported is not None and reported < _FEW_REPORTS_SHARE * count
    factors = 1 if calibration is None else np.sign(calibration)
    indices = (
        matched_indices(_directional(array, count) * factors, bits)
        if directional
        else nearest_indices(_multi_armed(array, count, rng) * np.conj(factors), bits)
    )
    # In order, neighbouring probes are shifted copies, and a log that numbers them from 1 would fit as well as from 0.
    indices = rng.permutation(indices) if directional else indices
    kind = "directional" if directional else "multi-armed"
    probes = Codebook.from_indices(indices, bits, array, method="probes", kind=kind, reported=reported)
    return replace(probes, probing=Probing(reported))


def _multi_armed(array: AntennaArray, count: int, rng: np.random.Generator) -> Complexes:
    """Deal the resolvable directions at random among a round of probes, shift the grid, and deal again.

    Each path lights up one probe per round, and two paths rarely share it twice: the hashing of Hassanieh et al.,
    "Fast Millimeter Wave Beam Alignment", SIGCOMM 2018. Alternating projections give the arms unit-modulus weights.
    """
    grid = direction_grid(array, 1)
    per_round = int(np.clip(np.sqrt(2 * count), 1, max(min(len(grid), array.elements) / _FEWEST_ARMS, 1)))
    rounds = []
    for size in map(len, np.array_split(np.arange(count), -(-count // per_round))):
        shift = rng.uniform(-1, 1, 2) / resolvable_beams(array)
        responses = array.response(from_cosines(*(grid[:, 1:] + shift).T)).astype(np.complex64)
        arms = rng.permutation(len(grid)) % size == np.arange(size)[:, None]
        pattern = complex_normal(rng, arms.shape).astype(np.complex64)
        for _ in range(_PROJECTIONS):
            weights = np.sign((arms * np.sign(pattern)) @ responses.conj())
            pattern = weights @ responses.T
        rounds.append(weights)
    return np.concatenate(rounds)


def _directional(array: AntennaArray, count: int) -> Complexes:
    """Tile the direction cosines with staggered beams, widened by a quadratic phase if there are too few to tile."""
    resolvable = resolvable_beams(array)
    axes = resolvable > 1
    density = (count / resolvable.prod()) ** (1 / max(axes.sum(), 1))
    rows = int(np.clip(round(resolvable[1] * density), 1, count)) if axes[1] else 1
    # A rank-one lattice: each beam is one step along y and one row up from the last, so no two share a cosine.
    step = np.arange(count)
    along_y = (2 * step + 1) / count - 1
    along_z = (2 * (step % rows) + 1) / rows - 1 if axes[1] else np.zeros(count)
    responses = array.response(from_cosines(along_y, along_z))
    offsets = (array.positions_wavelengths - array.positions_wavelengths.mean(axis=0))[:, 1:]
    missing_width = (2 / np.array([count / rows, rows])) * (np.array([count / rows, rows]) < 0.9 * resolvable)
    chirp = np.exp(2j * np.pi * offsets**2 @ (missing_width / resolvable))
    return np.asarray(responses * chirp)
