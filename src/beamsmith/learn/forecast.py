"""How a codebook fitted to a log will do, judged without true channels on users who were held back."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.channel.split import hold_out_blocks, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.metrics import loss_db
from beamsmith.codebook.verdict import MIN_BLOCKS, Verdict, compare_levels
from beamsmith.core.arrays import Floats, Ints
from beamsmith.learn.estimation import Estimate
from beamsmith.learn.shaping import Goal, shape
from beamsmith.radio.reports import Reports

_FEWEST_USERS_PER_BEAM = 10
_LEAST_EXPLAINED = 0.3
_MOST_OPTIMISM_DB = 1.0
_MAX_USERS = 10_000  # on each side of the split


@dataclass(frozen=True, eq=False)
class Forecast:
    """The held-back users' estimated losses under beams fitted without them, and under a rival.

    `doubts` say why the log is too thin to trust. If nobody could be held back, the rest is empty.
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
    doubts = _doubts(reports, estimate, len(heard), goal.beams)
    blocks = neighbour_blocks(len(heard), None if reports.positions_m is None else reports.positions_m[heard])
    held_back = hold_out_blocks(blocks)
    kept, tested = (rng.permutation(np.flatnonzero(side))[:_MAX_USERS] for side in (~held_back, held_back))
    if not estimate.trusted or len(kept) < goal.beams:
        return Forecast(tuple(doubts), np.empty(0), np.empty(0), np.empty(0, int))

    fitted, unseen = estimate.users.subset(heard[kept]), estimate.users.subset(heard[tested])
    trial = shape(fitted, probes.array, goal, rng, estimate.calibration, estimate.directions_known, probes.weights)
    result = Forecast((), loss_db(unseen, trial.weights), loss_db(unseen, rival.weights), blocks[tested])
    verdict = compare_levels(-result.loss_db, -result.rival_loss_db, result.blocks, rng)
    if verdict.blocks < MIN_BLOCKS:
        doubts.append(f"Only {verdict.blocks} separate places could be held back.")
    elif (optimism_db := result.loss_db.mean() - loss_db(fitted, trial.weights).mean()) > _MOST_OPTIMISM_DB:
        doubts.append(f"Held-back users lose {optimism_db:.1f} dB more than those the beams were fitted to.")
    return replace(result, doubts=tuple(doubts), verdict=verdict)


def _doubts(reports: Reports, estimate: Estimate, users: int, beams: int) -> list[str]:
    doubts = []
    if not estimate.trusted:
        doubts.append(
            "The reports fit no model of this array, so the beams are the best of those that were measured, and keep "
            "no coverage floor. Check the array, the element order and the beam numbers. An uncalibrated array needs "
            f"every report of about {2 * estimate.users.elements} beams from `beamsmith probes`."
        )
    elif estimate.explained is None:
        doubts.append("Users report too few beams to test the estimates, so the array was taken to be calibrated.")
    elif estimate.explained < _LEAST_EXPLAINED:
        doubts.append(
            f"The estimates predict only {100 * max(estimate.explained, 0):.0f} % of the variation in reports that "
            f"were hidden from them; log more than {reports.beams} probes."
        )
    if users < _FEWEST_USERS_PER_BEAM * beams:
        doubts.append(f"It has {users} users with a signal, and {beams} beams want {_FEWEST_USERS_PER_BEAM * beams}.")
    return doubts
