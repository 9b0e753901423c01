"""Refit only those beams of a codebook that no longer suit its users."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.fitting import fit_beams
from beamsmith.codebook.objectives import Demand, Objective, utilities
from beamsmith.core.arrays import Bools, Complexes, Floats, to_db

KEEPING_TOLERANCE_DB = 0.1  # what keeping old beams may cost in all, against refitting every one


@dataclass(frozen=True, eq=False)
class _RemainingFloor(CoverageFloor):
    """The floor for beams that will be sent beside `kept`."""

    kept: Complexes = field(kw_only=True)

    def margins(self, array: AntennaArray, weights: Complexes) -> Floats:
        return super().margins(array, np.concatenate([self.kept, weights]))


def repair(
    codebook: Codebook,
    fresh: Codebook,
    users: Covariances,
    rng: np.random.Generator,
    objective: Objective = "mean-loss",
    floor: CoverageFloor | None = None,
) -> Codebook:
    """Return `fresh`, a fit to `users`, with as many beams as possible put back from `codebook` at their old indices.

    Old beams are put back while that costs little. The rest are fitted again, to the users whom they serve.
    """
    array, bits, users = fresh.array, cast(int, fresh.bits), users.subset(users.bound > 0)
    weights, kept = _restore_old_beams(Demand.of(users, objective), objective, codebook.weights, fresh.weights)
    if not kept.all():
        others = users.subset(~kept[users.power(weights).argmax(axis=1)])
        rest = Codebook(weights[~kept], array, bits)
        if kept.any() and others.users >= len(rest):
            remaining = floor and _RemainingFloor(**vars(floor), kept=weights[kept])
            weights[~kept] = fit_beams(others, array, len(rest), bits, rng, objective, remaining, start=rest).weights
    if floor is not None and floor.share(array, weights) < min(floor.least_share, floor.share(array, fresh.weights)):
        return fresh
    return replace(fresh, weights=weights)


def _restore_old_beams(demand: Demand, objective: Objective, old: Complexes, new: Complexes) -> tuple[Complexes, Bools]:
    """Swap old beams in for new ones, cheapest first. Return the beams, and a mask of those that are old."""
    if objective == "coverage":
        demand = demand.stressing_tail(new)
    old_values, values = (utilities(demand.gains(beams), demand.terms) for beams in (old, new))

    def in_db(scores: Floats) -> Floats:
        return to_db(scores) if objective == "linear-gain" else np.asarray(10 / np.log(10) * scores)

    least_db = in_db(values.max(axis=0).sum(dtype=float)) - KEEPING_TOLERANCE_DB
    kept, replaced = np.zeros(len(old), bool), np.zeros(len(old), bool)
    for _ in old:
        scores_db = np.full((len(old), len(old)), -np.inf)
        for slot in np.flatnonzero(~replaced):
            rivals = np.delete(values, slot, axis=0).max(axis=0, initial=-np.inf)
            scores_db[slot, ~kept] = in_db(np.maximum(old_values[~kept], rivals).sum(axis=1, dtype=float))
        slot, beam = np.unravel_index(scores_db.argmax(), scores_db.shape)
        if scores_db[slot, beam] < least_db:
            break
        values[slot], replaced[slot], kept[beam] = old_values[beam], True, True
    weights = old.copy()
    weights[~kept] = new[~replaced]
    return weights, kept
