"""Fit a codebook to users whose covariances are known, or have been estimated."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import matched_indices, nearest_indices, weights_of
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.ascent import ascend
from beamsmith.codebook.optimise.objectives import SHORTFALL, TARGET, Demand, Objective, utilities
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.codebook.optimise.relaxation import relax
from beamsmith.codebook.selection import best_rows, improve_by_swaps
from beamsmith.codebook.steering import steer, useful_directions
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db, squared_magnitude
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range

MAX_FITTED_BEAMS = 256
MAX_FITTED_USERS = 20_000  # a random sample of this many fixes the mean loss to about 0.02 dB
_MAX_CANDIDATES = 512
_MATCHED_CANDIDATES = 128
_BEAMS_PER_SEARCH = 48
_FLOOR_ROUNDS = 14
_SPARE_SHARE = 0.01  # so that the floor also holds between the sampled directions


@one_blas_thread()
def fit_beams(
    users: Covariances,
    array: AntennaArray,
    beams: int,
    bits: int,
    rng: np.random.Generator,
    objective: Objective = "mean-loss",
    floor: CoverageFloor | None = None,
    start: Codebook | None = None,
    candidates: Complexes | None = None,
    hardware: Hardware = AS_DRAWN,
) -> Codebook:
    """Return the beams that serve these users best.

    Swap search picks from steering beams, beams matched to single users, and `candidates` (count, elements).
    Gradient ascent reshapes that choice and random variations of it, their best beams are pooled, and
    coordinate ascent settles the discrete phases. With no floor, the result scores at least as well on these
    users as the swap search's choice, and as `start`.
    """
    check_range("the number of beams", beams, 1, MAX_FITTED_BEAMS)
    if users.users > MAX_FITTED_USERS:
        users = users.subset(rng.choice(users.users, MAX_FITTED_USERS, replace=False))
    demand = Demand.of(users, objective, hardware)
    check_support(beams, demand.users.users)
    if start is not None and len(start) != beams:
        raise InputError(f"the starting codebook has {len(start)} beams, not {beams}")

    pool = _candidate_pool(demand, array, beams, bits, candidates, rng)
    indices = _search(demand, pool, beams, bits, None if start is None else start.weights, rng)
    if objective == "coverage":
        for _ in range(3):
            demand = demand.stressing_tail(weights_of(indices, bits))
            indices = _search(demand, pool, beams, bits, weights_of(indices, bits), rng)
    codebook = Codebook.from_indices(indices, bits, array, objective=objective)
    return codebook if floor is None else _raise_to_floor(codebook, bits, demand, floor, rng)


def check_support(beams: int, users: int) -> None:
    """Refuse more beams than there are users with a signal."""
    if beams > users:
        raise InputError(f"{beams} beams are more than the data supports: only {users} users have a signal")


def keep_floor(
    codebook: Codebook,
    users: Covariances,
    floor: CoverageFloor,
    rng: np.random.Generator,
    objective: Objective = "mean-loss",
) -> Codebook:
    """Reshape quantised beams as little as is needed to reach the floor."""
    if codebook.bits is None:
        raise InputError("only quantised beams can be reshaped")
    demand = Demand.of(users, objective, floor.hardware)
    demand = demand.stressing_tail(codebook.weights) if objective == "coverage" else demand
    return _raise_to_floor(codebook, codebook.bits, demand, floor, rng)


def _candidate_pool(
    demand: Demand, array: AntennaArray, beams: int, bits: int, extra: Complexes | None, rng: np.random.Generator
) -> Complexes:
    sample = demand.subset(rng.permutation(demand.users.users)[:1000])
    strongest = sample.users.vectors[sample.users.starts[:-1]]
    given = steer(
        array, useful_directions(sample.users, array, _MAX_CANDIDATES, demand.hardware), bits, demand.hardware
    ).weights
    if extra is not None:
        given = np.concatenate([given, weights_of(nearest_indices(extra, bits), bits)])
    if len(given) > _MAX_CANDIDATES:
        gains = squared_magnitude(given.astype(np.complex64) @ strongest.T)
        usefulness = ((gains / (gains.max(axis=0) + 1e-12)) ** 4).sum(axis=1)
        given = given[np.sort(np.argsort(-usefulness)[:_MAX_CANDIDATES])]
    return np.concatenate(
        [given, weights_of(matched_indices(strongest[: max(_MATCHED_CANDIDATES, beams)], bits), bits)]
    )


def _search(
    demand: Demand, pool: Complexes, beams: int, bits: int, start: Complexes | None, rng: np.random.Generator
) -> Ints:
    values = utilities(demand.gains(pool), demand.terms)
    chosen = pool[best_rows(values, beams)]
    if start is not None:
        chosen = max(chosen, weights_of(nearest_indices(start, bits), bits), key=demand.score)

    def explore(rng: np.random.Generator) -> Floats:
        count = max(_BEAMS_PER_SEARCH // beams, 2)
        few = (rng.permutation(len(pool))[: max(len(pool) // 4, beams)] for _ in range(count - 1))
        seeds = np.array([chosen, *(pool[rows[improve_by_swaps(values[rows], np.full(beams, -1))]] for rows in few)])
        shaken = np.angle(seeds) + np.linspace(0.1, 1.2, count)[:, None, None] * rng.standard_normal(seeds.shape)
        return relax(demand, shaken, steps=200, rate=0.3, rng=rng)

    explored = unit_weights(np.concatenate(map_threads(explore, rng.spawn(2))))
    relaxed = unit_weights(relax(demand, np.angle(_best_mix(demand, explored))[None], 80, 0.05, rng))[0]
    # Rounding changes the ranking when there are few bits, so the rounded beams compete too.
    rounded = _best_mix(demand, weights_of(nearest_indices(np.concatenate([[chosen], explored]), bits), bits))
    finalists = map_threads(lambda job: ascend(demand, job[0], bits, job[1]), [(relaxed, 4), (rounded, 1)])
    return max(finalists, key=lambda indices: demand.score(demand.driven(indices, bits)))


def _best_mix(demand: Demand, codebooks: Complexes) -> Complexes:
    """Take the best of several codebooks, and swap in any beam of the others that helps."""
    count, beams, elements = codebooks.shape
    pooled = codebooks.reshape(-1, elements)
    values = utilities(demand.gains(pooled), demand.terms)
    leader = values.reshape(count, beams, -1).max(axis=1).sum(axis=1, dtype=float).argmax()
    return np.asarray(pooled[best_rows(values, beams, leader * beams + np.arange(beams))])


def _raise_to_floor(
    codebook: Codebook, bits: int, demand: Demand, floor: CoverageFloor, rng: np.random.Generator
) -> Codebook:
    """Add the sector's directions as users who only care about their shortfall, and raise its price until it is met.

    If no price is enough, return the beams that came closest.
    """
    array, best = codebook.array, codebook
    wanted = floor.least_share + _SPARE_SHARE
    best_share = floor.share(array, codebook.weights)
    directions = floor.users(array)
    sector = Demand.of(directions, "mean-loss")
    sector.terms[:] = 0
    sector.terms[:, TARGET] = np.log(1.2 * from_db(floor.gain_db) / directions.bound)
    sector.terms[:, SHORTFALL] = 0.3 / directions.users
    weights = codebook.weights
    for attempt in range(_FLOOR_ROUNDS):
        if best_share >= wanted:
            break
        joint = demand + sector
        if attempt % 3 == 0:
            shaken = np.angle(weights) + rng.standard_normal((4, *weights.shape)) * np.linspace(0, 1, 4)[:, None, None]
            weights = max(unit_weights(relax(joint, shaken, 120, 0.2, rng)), key=joint.score)
        indices = ascend(joint, weights, bits, roundings=1, rounds=1)
        weights = weights_of(indices, bits)
        if (share := floor.share(array, weights)) > best_share:
            best, best_share = Codebook.from_indices(indices, bits, array, **codebook.provenance), share
        sector.terms[:, SHORTFALL] *= np.where(floor.margins(array, weights) < 1, 2.0, 1.2)
    return best
