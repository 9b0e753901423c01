"""Promises to a share of some users, and the search that raises their price until they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.limits import NoHarm
from beamsmith.codebook.optimise.ascent import only_rounds, settle
from beamsmith.codebook.optimise.ceilings import Ceilings
from beamsmith.codebook.optimise.limited import under_ceilings
from beamsmith.codebook.optimise.objectives import HELD, SHORTFALL, TARGET, Demand
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.codebook.optimise.relaxation import is_large, relax
from beamsmith.core.arrays import Bools, Complexes, Floats, from_db
from beamsmith.core.compiled import map_threads
from beamsmith.core.progress import progress

_ROUNDS, _SLOW_ROUNDS = 14, 6
_FIRST_PRICE = 0.3  # of a neper's shortfall for all, beside a neper of the users' mean level
_URGENCY, _NEARLY_KEPT = 6.0, 0.03  # prices rise faster, and whole beams move, while a large share is missing
_MARGIN = 1.2
_FEW_WEIGHTS = 128  # so small a codebook has many local optima, and more starts cost little
_SPARE_SHARE = 0.01  # so that the floor also holds between the sampled directions
_HARM_ALLOWED = 0.5  # of the share that was asked for: the rest is left for users whom the fit did not see


@dataclass(frozen=True, eq=False)
class Promise:
    """Users of `demand` who should get their `least` gain. `missing` says by what share too few of them do."""

    demand: Demand
    least: Floats
    missing: Callable[[Bools], float]

    @classmethod
    def of(cls, demand: Demand, least: Floats, missing: Callable[[Bools], float]) -> "Promise":
        terms = np.zeros_like(demand.terms)
        terms[:, SHORTFALL], terms[:, TARGET] = _FIRST_PRICE / len(terms), np.log(_MARGIN * least + 1e-30)
        terms[:, HELD] = demand.held
        return cls(Demand(demand.users, terms, demand.hardware), least, missing)

    def served(self, driven: Complexes) -> Bools:
        return np.asarray(self.demand.best_gains(driven) >= self.least * (1 - 1e-5))


def floor_promise(floor: CoverageFloor, array: AntennaArray, kept: Complexes | None = None) -> Promise:
    """Return the floor, for beams that will be swept beside `kept`."""
    directions = floor.users(array)
    demand = Demand.of(directions, "mean-loss", floor.hardware)
    wanted = floor.least_share + _SPARE_SHARE
    least = from_db(floor.gain_db) / directions.bound
    return Promise.of(demand.beside(kept), least, lambda served: wanted - floor.share_of(array, served))


def no_harm_promise(no_harm: NoHarm, demand: Demand, installed: Complexes) -> Promise:
    """Return the promise that few of these users lose much to the `installed` weights."""
    least = demand.gains(demand.hardware.driven(installed)).max(axis=0) * from_db(-no_harm.loss_db)
    return Promise.of(demand, least, lambda served: float(np.mean(~served)) - _HARM_ALLOWED * no_harm.share)


def keep_promises(
    demand: Demand,
    starts: Sequence[Complexes],
    bits: int,
    promises: Sequence[Promise],
    rng: np.random.Generator,
    ceilings: Ceilings | None = None,
    reshape: bool = False,
) -> Complexes:
    """Return the quantised beams that serve `demand` best while they keep the promises and stay under the ceilings.

    `starts` are quantised codebooks. The first is returned if it will do, unless asked to `reshape` it. Whoever is
    let down pays more in each round. If no price is enough, the beams that came closest are returned, ceilings first.
    """

    def faults(weights: Complexes, reprice: bool = False) -> tuple[float, float]:
        driven, missing = demand.hardware.driven(weights), 0.0
        excess_db = 0.0 if ceilings is None else float(ceilings.excess_db(weights).sum())
        for promise in promises:
            served = promise.served(driven)
            missing += (lack := max(promise.missing(served), 0))
            if reprice and lack and not excess_db:
                promise.demand.terms[:, SHORTFALL] *= np.where(served, 1.2, 2.0) ** (1 + is_slow) * (
                    1 + _URGENCY * lack
                )
        return excess_db, missing

    is_slow = ceilings is not None or is_large(starts[0])
    tried = [(faults(start), start) for start in starts]
    if not any(tried[0][0]) and not reshape:
        return starts[0]
    weights, rounds = starts[0], _SLOW_ROUNDS if is_slow else _ROUNDS
    with progress("Keeping to the floor and the limits", rounds) as advance:
        for attempt in range(rounds):
            joint = sum((promise.demand for promise in promises), demand)
            seeds = [weights] if attempt and is_slow else [weights, *starts[1:]]
            if ceilings is not None:
                weights = under_ceilings(joint, ceilings, seeds, bits, not attempt, rng)
            elif attempt % 3 and tried[-1][0][1] < _NEARLY_KEPT and not is_slow:
                weights = settle(joint, weights, bits, roundings=1, rounds=1)
            else:
                weights = _reshaped(joint, seeds, bits, attempt, rng)
            tried.append((faults(weights, reprice=True), weights))
            advance(1)
            if not any(tried[-1][0]):
                break
    least = min(found for found, _ in tried)
    return demand.best_loaded([weights for found, weights in tried if found == least])


def _reshaped(
    joint: Demand, starts: Sequence[Complexes], bits: int, attempt: int, rng: np.random.Generator
) -> Complexes:
    """Climb from the starts, and from shaken copies of the first if it is small or an attempt has failed."""
    large, weights = is_large(starts[0]), starts[0]
    phases = np.angle(starts)
    copies = 0 if large else 8 if weights.size <= _FEW_WEIGHTS else 3 * (attempt > 0 or len(starts) == 1)
    if copies:
        shakes = rng.standard_normal((copies, *weights.shape)) * np.linspace(0.3, 1, copies)[:, None, None]
        phases = np.concatenate([phases, phases[0] + shakes])
    if not (large and attempt):
        weights = max(unit_weights(relax(joint, phases, 40 if large else 120, 0.2, rng)), key=joint.score)
    weights = unit_weights(relax(joint, np.angle(weights)[None], 30 if large else 60, 0.05, rng))[0]
    if only_rounds(weights, bits):
        return joint.best_loaded([settle(joint, weights, bits, 1), *starts])
    # A start that was settled with care may beat the rounding of a better climb.
    jobs = [(weights, 4), (joint.best_loaded(starts), 1)]
    return joint.best_loaded(map_threads(lambda job: settle(joint, job[0], bits, job[1], rounds=1), jobs))
