"""How a codebook fitted to a log will do, judged without true channels on users who were held back."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.channel.split import hold_out_blocks, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.verdict import Verdict, block_interval, compare_levels, counted
from beamsmith.core.arrays import Floats, Ints
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.shaping import Goal, shape
from beamsmith.radio.reports import Reports

_FEWEST_USERS_PER_BEAM = 10
_LEAST_EXPLAINED = 0.3
_MOST_OPTIMISM_DB = 1.0
_MAX_USERS = 10_000  # on each side of the split


@dataclass(frozen=True, eq=False)
class Forecast:
    """The held-back users' estimated losses under beams fitted without them, and under a rival.

    `doubts` say why the log is too thin to trust. The rest is empty if nobody could be held back, or if the estimates
    predict the reports too poorly to judge any beams.
    """

    doubts: tuple[str, ...]
    loss_db: Floats
    rival_loss_db: Floats
    blocks: Ints
    verdict: Verdict | None = None


def forecast(
    reports: Reports, estimate: Estimate, probes: Codebook, rival: Codebook, goal: Goal, rng: np.random.Generator
) -> Forecast:
    """Fit beams to 70 % of the log's blocks of neighbours, and compare them with `rival` on the rest."""
    heard = np.flatnonzero(estimate.users.bound > 0)
    doubts = _doubts(estimate, probes, len(heard), goal)
    blocks = neighbour_blocks(len(heard), None if reports.positions_m is None else reports.positions_m[heard])
    held_back = hold_out_blocks(blocks)
    kept, tested = (rng.permutation(np.flatnonzero(side))[:_MAX_USERS] for side in (~held_back, held_back))
    if not estimate.trusted or _predicts_little(estimate) or len(kept) < goal.beams:
        return Forecast(tuple(doubts), np.empty(0), np.empty(0), np.empty(0, int))

    fitted, unseen = estimate.users.subset(heard[kept]), estimate.users.subset(heard[tested])
    trial = shape(fitted, probes.array, goal, rng, estimate.hardware, probes.weights)
    result = Forecast((), loss_db(unseen, trial.weights), loss_db(unseen, rival.weights), blocks[tested])
    verdict = compare_levels(-result.loss_db, -result.rival_loss_db, result.blocks, rng)
    held_db = block_interval(result.loss_db, result.blocks, rng)
    fitted_db = block_interval(loss_db(fitted, trial.weights), blocks[kept], rng)
    optimism_db = held_db.mean - fitted_db.mean
    if held_db.ci95 is None:
        doubts.append(f"Only {counted(verdict.blocks, 'separate place')} could be held back.")
    # Places differ by chance, so a gap counts only if the two intervals do not overlap.
    elif optimism_db > _MOST_OPTIMISM_DB and (fitted_db.ci95 is None or held_db.ci95[0] > fitted_db.ci95[1]):
        doubts.append(f"Held-back users lose {optimism_db:.1f} dB more than those the beams were fitted to.")
    return replace(result, doubts=tuple(doubts), verdict=verdict)


def _predicts_little(estimate: Estimate) -> bool:
    return estimate.explained is not None and estimate.explained < _LEAST_EXPLAINED


def _doubts(estimate: Estimate, probes: Codebook, users: int, goal: Goal) -> list[str]:
    doubts = []
    if not estimate.trusted:
        doubts.append(
            "The reports fit no model of this array, or are too few to confirm one, so the beams are the best of those "
            "that were measured, and keep no coverage floor. Check the array, the element order and the beam numbers. "
            f"An uncalibrated array needs every report of about {2 * probes.array.elements} beams from "
            "`beamsmith probes`."
        )
    elif estimate.explained is None:
        doubts.append("Users report too few beams to test the estimates, so the array was taken to be calibrated.")
    elif _predicts_little(estimate):
        doubts.append(
            f"The estimates predict only {100 * max(estimate.explained, 0):.0f} % of the variation in reports that "
            f"were hidden from them. Check that the array switched beams, or log more than {len(probes)} probes."
        )
    if probes.bits == 1 and goal.phase_bits > 1:
        doubts.append("Probes of 1 bit cannot tell a direction from its mirror image; log probes of 2 bits or more.")
    if users < (wanted := _FEWEST_USERS_PER_BEAM * goal.beams):
        doubts.append(f"It has {counted(users, 'user')} with a signal, and {wanted} are wanted for these beams.")
    return doubts
