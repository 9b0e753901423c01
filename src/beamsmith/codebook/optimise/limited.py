"""One round of the search for beams that stay under their ceilings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamsmith.antenna.settings import Settings
from beamsmith.codebook.optimise.ascent import settle
from beamsmith.codebook.optimise.ceilings import Ceilings
from beamsmith.codebook.optimise.objectives import TARGET, Demand
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, falling
from beamsmith.codebook.optimise.relaxation import batch_scorer, soft_gradient
from beamsmith.core.arrays import Complexes
from beamsmith.core.compiled import map_threads

_STEPS = 200
_STEPS_PER_LOOK = 10  # at the patterns, to see which directions are near their ceilings
_MENDING_PRICES = (1, 3, 10, 30, 100, 1000)
_MENDING_TRIALS = 12


def under_ceilings(
    demand: Demand, ceilings: Ceilings, starts: Sequence[Complexes], bits: int, first: bool, rng: np.random.Generator
) -> Complexes:
    """Climb from each start with the penalties, and return the best beams, quantised.

    A ceiling concerns one beam alone. So a beam that ends over one is mended by itself, and pays more next time.
    """

    def climb(job: tuple[Complexes, np.random.Generator]) -> tuple[float, Complexes]:
        weights = _climbed(demand, ceilings, bits, first, *job)
        return demand.loaded_score(weights) - ceilings.excess_db(weights).sum() / len(weights) / 4, weights

    weights = max(map_threads(climb, zip(starts, rng.spawn(len(starts)), strict=True)), key=lambda found: found[0])[1]
    excess_db = ceilings.excess_db(weights).sum(axis=1)
    ceilings.tighten(excess_db > 0)
    for beam in np.flatnonzero(excess_db).tolist():
        options = [_mended(demand.beside(np.delete(weights, beam, axis=0)), ceilings, weights[beam], beam, bits, rng)]
        options += [] if first else [starts[0][beam]]
        weights[beam] = options[ceilings.excess_db(np.array(options)).sum(axis=1).argmin()]
    return weights


def _climbed(
    demand: Demand, ceilings: Ceilings, bits: int, first: bool, start: Complexes, rng: np.random.Generator
) -> Complexes:
    for_users, step_db = batch_scorer(demand, 1, rng), ceilings.limits.gain_step_db or 0.0
    penalties: list[Demand] = []

    def scorer(weights: Complexes, step: int | None) -> Score:
        step = step or 0
        if not step % _STEPS_PER_LOOK:
            penalties[:] = ceilings.penalties(weights)
        own = [soft_gradient(penalty, beam[None], 0) for penalty, beam in zip(penalties, weights, strict=True)]
        # At full price from the start, a wide beam would collapse into a pencil before it could be tapered.
        eased = min((step + 1) / _STEPS, 1) ** 2 if first else 1
        return Score(np.nan, for_users(weights, step).gradient + eased * np.concatenate(own))

    optimiser = Optimiser.with_gains(start, step_db, ceilings.limits.gain_range_db)
    optimiser.climb(scorer, falling(0.15 if first else 0.1, _STEPS))
    optimiser.round_gradually(scorer, bits)
    weights = Settings.nearest(optimiser.weights(), bits, step_db).weights
    return settle(demand, weights, bits, 1, rounds=1, penalties=ceilings.penalties(demand.hardware.driven(weights)))


def _mended(
    demand: Demand, ceilings: Ceilings, weights: Complexes, beam: int, bits: int, rng: np.random.Generator
) -> Complexes:
    """Kick a few phases of one beam (elements,) and settle them again, at a rising price, until it is under."""
    best, least_db = weights[None], ceilings.excess_db(weights[None]).sum()
    for price in _MENDING_PRICES:
        (penalty,) = ceilings.penalties(demand.hardware.driven(best), [beam])
        dearer = replace(penalty, terms=penalty.terms.copy())
        dearer.terms[:, :TARGET] *= price
        trial = settle(demand, best, bits, _MENDING_TRIALS, rounds=1, penalties=[dearer], kicks=rng)
        if (excess_db := ceilings.excess_db(trial).sum()) < least_db:
            best, least_db = trial, excess_db
        if not least_db:
            break
    return np.asarray(best[0])
