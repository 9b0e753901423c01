"""The beams to send while learning."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid, from_cosines, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import matched_indices, nearest_indices
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook, Probing
from beamsmith.core.arrays import Bools, Complexes, complex_normal
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError, check_range

_FEWEST_REPORTS_FOR_ARMS = 3
_APART_WAVELENGTHS = 0.3
_FEWEST_ARMS = 3  # single beams are shifted copies of each other, and cannot calibrate an array
_FEWEST_ARMS_IF_REPORTED = 4  # with four reports, three arms calibrated worse and five misplaced more users
_PROJECTIONS = 20


@one_blas_thread()
def design_probes(
    array: AntennaArray,
    bits: int,
    count: int,
    rng: np.random.Generator,
    reported: int | None = None,
    hardware: Hardware = AS_DRAWN,
    groups: int = 1,
) -> Codebook:
    """Return `count` probes, for users who report all of them or the `reported` strongest in each of `groups` runs.

    Beams with several arms in random directions tell paths apart. Each arm leaks into the others through the array's
    offsets, so even a few of their levels reveal those. With one or two reports, only beams with one arm can say where
    a user is. `hardware` is what is already known of the array.
    """
    check_range("the number of probes", count, 1, MAX_BEAMS)
    check_range("the number of groups", groups, 1, count)
    if count % groups or (groups > 1 and reported is None):
        raise InputError(f"`groups=` must divide the {count} probes into equal runs, and needs `reported=`")
    if reported is not None:
        check_range("the number of reported beams", reported, 1, count // groups)
    directional = reported is not None and reported * groups < min(_FEWEST_REPORTS_FOR_ARMS, count / 4)
    wiring = np.arange(array.elements) if hardware.wiring is None else hardware.wiring
    corrections = np.exp(-1j * np.angle(hardware.factors))
    if directional:
        # In order, neighbouring probes are shifted copies, and a log that counts from 1 would fit as well as from 0.
        indices = rng.permutation(matched_indices(_directional(array, count)[:, wiring] / corrections, bits))
    else:
        arms = _FEWEST_ARMS if reported is None else _FEWEST_ARMS_IF_REPORTED
        indices = nearest_indices(_multi_armed(array, count, arms, rng)[:, wiring] * corrections, bits)
        crowded = _crowded(array)[wiring]
        indices[:, crowded] = rng.integers(2**bits, size=(count, crowded.sum()))
    kind = "directional" if directional else "multi-armed"
    probes = Codebook.from_indices(indices, bits, array, method="probes", kind=kind, reported=reported, groups=groups)
    return replace(probes, probing=Probing(reported, groups), hardware=hardware)


def with_separate_polarisations(probes: Codebook) -> Codebook:
    """Give the second polarisation other probes' weights in the last quarter of the probes."""
    if probes.array.polarisations != 2:
        raise InputError(f"`separate_polarisations=True` needs an array of ROWSxCOLSx2, not {probes.array}")
    if probes.probing and probes.probing.reported:
        raise InputError(
            "a few reports do not show both polarisations, so `separate_polarisations=True` needs them all"
        )
    check_range("the number of probes for separate polarisations", len(probes), 16, MAX_BEAMS)
    apart = len(probes) // 4
    first = probes.phase_indices
    settings = Settings(np.hstack([first, np.concatenate([first[:-apart], first[:apart]])]), probes.bits or 0)
    return replace(probes, weights=settings.weights, settings=settings)


def _crowded(array: AntennaArray) -> Bools:
    """Mark elements so near another that every beam would give both the same phase, and so never tell them apart."""
    positions, crowded = array.positions_wavelengths, np.zeros(array.elements, bool)
    for element in range(1, array.elements):
        distances = np.linalg.norm(positions[:element][~crowded[:element]] - positions[element], axis=1)
        crowded[element] = distances.min() < _APART_WAVELENGTHS
    return crowded


def _multi_armed(array: AntennaArray, count: int, fewest_arms: float, rng: np.random.Generator) -> Complexes:
    """Deal the resolvable directions at random among a round of probes, shift the grid, and deal again.

    Each path lights up one probe per round, and two paths rarely share it twice: the hashing of Hassanieh et al.,
    "Fast Millimeter Wave Beam Alignment", SIGCOMM 2018. Alternating projections give the arms unit-modulus weights.
    """
    grid = direction_grid(array, 1)
    per_round = int(np.clip(np.sqrt(2 * count), 1, max(min(len(grid), array.elements) / fewest_arms, 1)))
    rounds = []
    for size in map(len, np.array_split(np.arange(count), -(-count // per_round))):
        shift = rng.uniform(-1, 1, 2) / resolvable_beams(array)
        shifted = ResponseGrid.toward(array, from_cosines(*(grid[:, 1:] + shift).T))
        arms = rng.permutation(len(grid)) % size == np.arange(size)[:, None]
        pattern = complex_normal(rng, arms.shape).astype(np.complex64)
        for _ in range(_PROJECTIONS):
            weights = np.sign(shifted.combined(arms * np.sign(pattern).conj())).conj()
            pattern = shifted.fields(weights)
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
