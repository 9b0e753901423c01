"""From users' channels, estimated or exact, to the codebook that was asked for."""

from dataclasses import replace
from typing import Any

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, direction_grid, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import nearest_indices, weights_of
from beamsmith.antenna.settings import Settings
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import gains_toward
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.optimise.ceilings import Ceilings
from beamsmith.codebook.optimise.fitting import MAX_FITTED_USERS, check_support, search
from beamsmith.codebook.optimise.hedging import hedged, smoothed, strangers
from beamsmith.codebook.optimise.objectives import Demand, Objective
from beamsmith.codebook.optimise.promises import floor_promise, keep_promises, no_harm_promise
from beamsmith.codebook.rivals import aimed_widened
from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import Complexes
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.learn.probing.conditions import check_limits, conditions_record
from beamsmith.learn.probing.goal import Goal
from beamsmith.link.sum_rate import refine_for_sum_rate


@one_blas_thread()
def shape(
    users: Covariances,
    array: AntennaArray,
    goal: Goal,
    rng: np.random.Generator,
    hardware: Hardware = AS_DRAWN,
    candidates: Complexes | None = None,
    quick: bool = False,
) -> Codebook:
    """Fit the beams, make them keep to the goal, and note what that cost and where no user has been.

    `users` are seen from the ports of `hardware`. A limit or a promise of no harm that cannot be kept is an error.
    `quick` searches less widely, for a trial fit.
    """
    users = users.subset(np.sort(rng.permutation(np.flatnonzero(users.bound > 0))[:MAX_FITTED_USERS]))
    check_support(goal.beams, users.users)
    if hardware.source == "unknown" and goal.limits.are_set:
        raise InputError("the array does not behave as its element positions say, so no limit by direction can be kept")
    kept, bits, floor = goal.kept_weights(), goal.phase_bits, goal.floor and goal.floor.on(hardware)
    count = goal.beams - len(goal.keep)
    ceilings = Ceilings(goal.limits, array, hardware, count) if goal.limits.are_set else None
    if ceilings is not None and kept is not None:
        check_limits(ceilings, kept, "installed beam {} cannot be kept: its", goal.keep)

    crowd = smoothed(users, array, goal.smoothing_beamwidths, rng, hardware)
    objective: Objective = "mean-loss" if goal.objective == "sum-rate" else goal.objective
    demand = Demand.of(crowd, objective, hardware).beside(kept)
    widened = aimed_widened(users, array, goal.beams, bits, goal.served, hardware).weights
    seeds = [_best_of(widened, count, demand)]
    if goal.no_harm and goal.installed and len(rest := np.delete(goal.installed.weights, list(goal.keep), 0)) >= count:
        seeds.append(_best_of(weights_of(nearest_indices(rest, bits), bits), count, demand))
    demand, free = search(demand, array, count, bits, rng, objective, seeds, candidates, quick)

    guards_tail = floor is not None and objective == "mean-loss"
    others = None
    if goal.smoothing_beamwidths != 0 and (guards_tail or goal.no_harm):
        others = Demand.of(strangers(demand, array, rng), "mean-loss", hardware).beside(kept)
    promises = [] if floor is None else [floor_promise(floor, array, kept)]
    if goal.no_harm and goal.installed:
        promises.append(no_harm_promise(goal.no_harm, demand + others if others else demand, goal.installed.weights))
    demand = hedged(demand, others, free, widened) if guards_tail else demand
    shaped = keep_promises(demand, [free, *seeds], bits, promises, rng, ceilings, guards_tail or ceilings is not None)

    settings = Settings.nearest(_with_kept(shaped, kept, goal), bits, goal.gain_step_db)
    codebook = replace(Codebook.from_settings(settings, array, objective=objective), hardware=hardware)
    losses_db, free_db = (loss_db(users, hardware.driven(w)) for w in (codebook.weights, _with_kept(free, kept, goal)))
    cost_db = float(np.mean(losses_db - free_db))
    if goal.objective == "sum-rate":
        codebook = refine_for_sum_rate(
            users, codebook, rng, floor, goal.together, goal.snr_db, goal.smoothing_beamwidths
        )

    notes: dict[str, Any] = {"coverage_floor": None, "unvisited_azimuths_deg": None}
    if floor is not None:
        notes["coverage_floor"] = floor.record(array, codebook.weights) | {"cost_db": cost_db}
    if hardware.directions_known and resolvable_beams(array)[0] > 1 and not quick:
        notes["unvisited_azimuths_deg"] = unvisited_azimuths_deg(users, array, goal.served, hardware)
    if goal.has_conditions:
        notes["conditions"] = conditions_record(codebook, users, goal, ceilings, strict=not quick) | {
            "cost_db": cost_db
        }
    return replace(codebook, purpose=goal.purpose).noting(**notes)


def _best_of(weights: Complexes, count: int, demand: Demand) -> Complexes:
    if len(weights) == count:
        return weights
    return weights[best_subset(np.maximum(demand.gains(weights), demand.held).T, count)]


def _with_kept(fitted: Complexes, kept: Complexes | None, goal: Goal) -> Complexes:
    if kept is None:
        return fitted
    others = np.setdiff1d(np.arange(goal.beams), goal.kept_numbers)
    return np.concatenate([kept, fitted])[np.argsort([*goal.kept_numbers, *others])]


def unvisited_azimuths_deg(
    users: Covariances, array: AntennaArray, sector: Sector, hardware: Hardware
) -> list[tuple[float, float]]:
    """Return the spans of the sector that lie over half a beamwidth from the strongest direction of every user.

    Up to one user in 500 may lie in a span, because that many are misplaced by noise.
    """
    directions = direction_grid(array, 4 if array.elements <= 256 else 2)
    strongest = users.vectors[users.starts[:-1][:: -(-users.users // (4000 if array.elements <= 256 else 1000))]]
    seen = directions[gains_toward(array, directions, strongest.conj(), hardware).argmax(axis=0)]
    sines = np.sort(np.sin(np.arctan2(seen[:, 1], seen[:, 0])))
    azimuths = sector.cuts_deg(array)[0]
    reach = 1 / resolvable_beams(array)[0]
    low, high = np.searchsorted(sines, np.sin(np.radians(azimuths)) + np.array([[-reach], [reach]]))
    edges = np.flatnonzero(np.diff(high - low <= len(sines) // 500, prepend=False, append=False)).reshape(-1, 2)
    spans = [(round(float(azimuths[first]), 1), round(float(azimuths[last - 1]), 1)) for first, last in edges]
    return [(first, last) for first, last in spans if last - first >= 1]
