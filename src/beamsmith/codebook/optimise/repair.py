"""Refit only those beams of a codebook that no longer suit its users."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.optimise.objectives import Demand, Objective, utilities
from beamsmith.core.arrays import Bools, Complexes, from_db

# What keeping old beams may cost in all. A fresh fit to 800 users flatters itself by about this much.
KEEPING_TOLERANCE_DB = 0.25


def repair(
    codebook: Codebook,
    fresh: Codebook,
    users: Covariances,
    rng: np.random.Generator,
    objective: Objective = "mean-loss",
    floor: CoverageFloor | None = None,
) -> Complexes:
    """Return the weights of `fresh`, a fit to `users`, with as many of `codebook`'s as possible back at their indices.

    Old beams are put back, cheapest first, and the rest are fitted again to the users whom they serve.
    Bisection finds how many can go back within the tolerance and the floor.
    """
    array, bits, users = fresh.array, cast(int, fresh.bits), users.subset(users.bound > 0)
    demand = Demand.of(users, objective)
    demand = demand.stressing_tail(fresh.weights) if objective == "coverage" else demand
    score, ratio = demand.score(fresh.weights), float(from_db(-KEEPING_TOLERANCE_DB))
    least_score = score * ratio if objective == "linear-gain" else score + np.log(ratio)
    least_share = 0.0 if floor is None else min(floor.least_share, floor.share(array, fresh.weights))

    def refitted(weights: Complexes, kept: Bools) -> Complexes:
        others = users.subset(~kept[users.power(weights).argmax(axis=1)])
        if 0 < (~kept).sum() <= others.users:
            rest = Codebook(weights[~kept], array, bits)
            weights[~kept] = fit_beams(
                others, array, len(rest), bits, rng, objective, floor, rest, kept=weights[kept]
            ).weights
        return weights

    mixes = list(_mixes(demand, codebook.weights, fresh.weights))
    best, low, high = fresh.weights, 0, len(mixes)
    while low < high:
        count = (low + high + 1) // 2
        weights = refitted(*mixes[count - 1])
        if demand.score(weights) >= least_score and (floor is None or floor.share(array, weights) >= least_share):
            best, low = weights, count
        else:
            high = count - 1
    return best


def _mixes(demand: Demand, old: Complexes, new: Complexes) -> Iterator[tuple[Complexes, Bools]]:
    """Swap old beams in for new ones, cheapest first. After each, yield the beams and a mask of those that are old."""
    old_values, values = (utilities(demand.gains(beams), demand.terms) for beams in (old, new))
    kept, replaced = np.zeros(len(old), bool), np.zeros(len(old), bool)
    for _ in old:
        scores = np.full((len(old), len(old)), -np.inf)
        for slot in np.flatnonzero(~replaced):
            rivals = np.delete(values, slot, axis=0).max(axis=0, initial=-np.inf)
            scores[slot, ~kept] = np.maximum(old_values[~kept], rivals).sum(axis=1, dtype=float)
        slot, beam = np.unravel_index(scores.argmax(), scores.shape)
        values[slot], replaced[slot], kept[beam] = old_values[beam], True, True
        weights = old.copy()
        weights[~kept] = new[~replaced]
        yield weights, kept.copy()
