"""Fit a codebook to users whose covariances are known, or have been estimated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import matched_indices, nearest_indices, weights_of
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.ascent import settle
from beamsmith.codebook.optimise.objectives import Demand, Objective, utilities
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.codebook.optimise.promises import floor_promise, keep_promises
from beamsmith.codebook.optimise.relaxation import is_large, relax
from beamsmith.codebook.selection import best_rows, improve_by_swaps
from beamsmith.codebook.steering import steer, useful_directions
from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range

MAX_FITTED_BEAMS = 256
MAX_FITTED_USERS = 20_000  # a random sample of this many fixes the mean loss to about 0.02 dB
_MAX_CANDIDATES = 512
_MATCHED_CANDIDATES = 128
_BEAMS_PER_SEARCH = 48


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
    kept: Complexes | None = None,
) -> Codebook:
    """Return the beams that serve these users best, when they are swept beside any `kept` weights.

    With no floor, the result scores at least as well on these users as `start`. See `search` for the method.
    """
    check_range("the number of beams", beams, 1, MAX_FITTED_BEAMS)
    if users.users > MAX_FITTED_USERS:
        users = users.subset(rng.choice(users.users, MAX_FITTED_USERS, replace=False))
    demand = Demand.of(users, objective, hardware).beside(kept)
    check_support(beams, demand.users.users)
    if start is not None and len(start) != beams:
        raise InputError(f"the starting codebook has {len(start)} beams, not {beams}")
    seeds = [] if start is None else [weights_of(nearest_indices(start.weights, bits), bits)]
    demand, weights = search(demand, array, beams, bits, rng, objective, seeds, candidates)
    if floor is not None:
        weights = keep_promises(demand, [weights], bits, [floor_promise(floor, array, kept)], rng)
    return Codebook(weights, array, bits, {"objective": objective})


def search(
    demand: Demand,
    array: AntennaArray,
    beams: int,
    bits: int,
    rng: np.random.Generator,
    objective: Objective,
    seeds: Sequence[Complexes] = (),
    candidates: Complexes | None = None,
    quick: bool = False,
) -> tuple[Demand, Complexes]:
    """Return the demand, as it stands once the coverage objective has found its tail, and quantised beams for it.

    Swap search picks from steering beams, beams matched to single users, and `candidates` (count, elements).
    Gradient ascent reshapes that choice, random variations of it, and the `seeds`, which are quantised codebooks.
    Their best beams are pooled, and coordinate ascent settles the discrete phases.
    """
    pool = _candidate_pool(demand, array, beams, bits, candidates, rng)
    weights = _explore(demand, pool, beams, bits, seeds, quick, rng)
    for _ in range(3 if objective == "coverage" else 0):
        demand = demand.stressing_tail(weights)
        weights = _explore(demand, pool, beams, bits, [weights, *seeds], quick, rng)
    return demand, weights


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
    promises = [floor_promise(floor, codebook.array)]
    return replace(codebook, weights=keep_promises(demand, [codebook.weights], codebook.bits, promises, rng))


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


def _explore(
    demand: Demand,
    pool: Complexes,
    beams: int,
    bits: int,
    seeds: Sequence[Complexes],
    quick: bool,
    rng: np.random.Generator,
) -> Complexes:
    values = utilities(demand.gains(pool), demand.terms)
    starts = np.array([pool[best_rows(values, beams)], *seeds])
    large = is_large(starts[0])

    def climb(job: tuple[int, np.random.Generator]) -> Floats:
        part, rng = job
        if large:
            return relax(demand, np.angle(starts[part::2]), 40, 0.2, rng)
        count = max(_BEAMS_PER_SEARCH // beams, 2) // (2 if quick else 1)
        few = (rng.permutation(len(pool))[: max(len(pool) // 4, beams)] for _ in range(count - 1))
        picks = np.array([starts[0], *(pool[rows[improve_by_swaps(values[rows], np.full(beams, -1))]] for rows in few)])
        shaken = np.angle(picks) + np.linspace(0.1, 1.2, count)[:, None, None] * rng.standard_normal(picks.shape)
        return relax(demand, np.concatenate([shaken, np.angle(starts[1 + part :: 2])]), 120 if quick else 200, 0.3, rng)

    parts = min(len(starts), 2) if large else 2
    explored = unit_weights(np.concatenate(map_threads(climb, enumerate(rng.spawn(parts)))))
    mixed = np.angle(_best_mix(demand, explored))[None]
    relaxed = unit_weights(relax(demand, mixed, 20 if large else 80, 0.05, rng))[0]
    # Rounding changes the ranking when there are few bits, so the rounded beams compete too.
    rivals = starts if large else weights_of(nearest_indices(np.concatenate([starts, explored]), bits), bits)
    jobs = [(relaxed, 1 if large else 4), (max(rivals, key=demand.score) if large else _best_mix(demand, rivals), 1)]
    finalists = map_threads(lambda job: settle(demand, job[0], bits, job[1], 1 if quick or large else 2), jobs)
    return demand.best_loaded(finalists)


def _best_mix(demand: Demand, codebooks: Complexes) -> Complexes:
    """Take the best of several codebooks, and swap in any beam of the others that helps."""
    count, beams, elements = codebooks.shape
    pooled = codebooks.reshape(-1, elements)
    values = utilities(demand.gains(pooled), demand.terms)
    leader = values.reshape(count, beams, -1).max(axis=1).sum(axis=1, dtype=float).argmax()
    return np.asarray(pooled[best_rows(values, beams, leader * beams + np.arange(beams))])
