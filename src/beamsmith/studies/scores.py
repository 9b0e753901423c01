"""The two measures of a codebook, and codebooks that are each made for the measure that they are scored by."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.directions import Sector
from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.selection import best_rows
from beamsmith.codebook.steering import best_steering_subset, steering_codebook, steering_grid
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import Complexes
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.registry import LEARNERS, Learner, mean_loss_db
from beamsmith.learn.runs import Run
from beamsmith.radio.protocol import Radio
from beamsmith.studies.place import Population
from beamsmith.studies.trials import Trials

CLASSICAL_BEAMS = 32
EXACT, WIDENED, BEST_STEERING = "Exact channels", "Widened, no measurement", "Best steering subset"
MEASURES = (
    "The paper's measure is the mean linear gain, here as a share of equal-gain combining (EGC). The strongest users "
    "dominate it. Ours is the mean loss in dB, in which every user counts the same. The exact fit, the best steering "
    "beams, probing and DRL are made anew for each measure. MARL always learns in dB."
)


def score(population: Population, for_gain: Complexes, for_loss: Complexes) -> tuple[float, float]:
    """Return one codebook's mean linear gain as a percentage of EGC's, and the other's mean loss in dB."""
    judges = population.judges
    share = judges.power(for_gain).max(axis=1).sum(dtype=float) / judges.bound.sum()
    return float(100 * share), mean_loss_db(judges, for_loss)


def classical_score(population: Population, bits: int) -> tuple[float, float]:
    weights = steering_codebook(population.training.array, CLASSICAL_BEAMS, bits).weights
    return score(population, weights, weights)


def for_linear_gain(learner: Learner) -> Learner:
    """Return the learner's form that maximises the mean linear gain, or itself if it has none."""

    def learn(radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
        goal = Goal(beams, bits, objective="linear-gain", floor=None)
        return learner.learn(radio, beams, bits, rng, run, goal=goal)  # type: ignore[call-arg]

    if learner.follows_goal:
        return replace(learner, label=f"{learner.label}, linear gain", learn=learn)
    return LEARNERS["drl-linear"] if learner is LEARNERS["drl"] else learner


def score_all(
    trials: Trials,
    learners: list[Learner],
    population: Population,
    beams: int,
    bits: int,
    seed: int,
    sector: Sector | None = None,
) -> dict[str, tuple[float, float]]:
    """Score the learners, the fit to exact channels and the fair rivals. The widened beams tile `sector`."""
    training, rng = population.training, np.random.default_rng(seed)
    array, users = training.array, covariances_of(training)
    found = {}
    for learner in learners:
        for_loss, linear = trials.beams(learner, training, beams, bits, seed), for_linear_gain(learner)
        for_gain = for_loss if linear is learner else trials.beams(linear, training, beams, bits, seed)
        found[learner.label] = for_gain, for_loss
    found[EXACT] = (
        fit_beams(users, array, beams, bits, rng, "linear-gain").weights,
        fit_beams(users, array, beams, bits, rng).weights,
    )
    grid = steering_grid(array, bits).weights
    power = np.ascontiguousarray(users.power(grid).T / users.bound.mean(), np.float32)
    found[BEST_STEERING] = grid[best_rows(power, beams)], best_steering_subset(users, array, beams, bits).weights
    widened = widened_codebook(array, beams, bits, sector).weights
    found[WIDENED] = widened, widened
    return {label: score(population, *weights) for label, weights in found.items()}
