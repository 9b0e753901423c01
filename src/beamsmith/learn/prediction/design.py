"""Design swept beams, serving beams and a predictor together, from users' covariances."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import check_support
from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.codebook.rivals import aimed_widened
from beamsmith.core.arrays import Complexes, Floats, to_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.prediction.examples import Examples, Variety, examples_of
from beamsmith.learn.prediction.serving import fit_serving, pointing_beamwidths, serving_count
from beamsmith.learn.prediction.sweep import fit_sweep
from beamsmith.learn.probing.goal import Goal
from beamsmith.link.air_time import MAX_SSB_BEAMS

MAX_FOLLOW_UPS = 32
_EXAMPLES, _STEPS, _PASSES = 8192, 800, 8  # at an effort of one
_VARIED = Variety()
_CLOSE = Variety(0.1, 0.1, 0.05, 0.4, 0.05)  # the serving beams gain 0.04 dB by staying nearer to the users
_MOST_TABLE_CELLS = 1 << 24
_FAINT, _COARSE_STEP = 0.17, 0.02  # of the best amplitude. Coarse serving levels make the file a third of the size
_NEIGHBOURS, _NEAR = 2000, 0.1  # an example widens once its fourth nearest among so many is further than this


@dataclass(frozen=True)
class Predicting:
    """How users will search: they report the `reported` strongest swept beams (None for all), then `refine` more.

    `effort` scales the work of the design. At 0.1 it takes a sixth of the time, and loses about 0.1 dB more.
    With `auto_beams` the number of swept beams is the one that leaves `active_users` the most throughput.
    """

    refine: int = 4
    reported: int | None = 4
    effort: float = 1.0
    auto_beams: bool = False
    active_users: int = 10

    def __post_init__(self) -> None:
        check_range("the number of follow-ups", self.refine, 0, MAX_FOLLOW_UPS)
        check_range("the number of reported beams", 1 if self.reported is None else self.reported, 1, np.inf)
        check_range("the effort", self.effort, 0.01, 10)
        check_range("the number of active users", self.active_users, 1, 1000)

    @property
    def examples(self) -> int:
        return int(_EXAMPLES * min(self.effort**0.5, 1))


def check_goal(goal: Goal) -> None:
    """Refuse what a prediction's design cannot follow."""
    check_range("the number of swept beams", goal.beams, 2, MAX_SSB_BEAMS)
    if goal.objective != "mean-loss":
        raise InputError(f"`predict=True` lowers the mean loss, and cannot follow the objective {goal.objective}")
    if goal.has_conditions:
        raise InputError("`predict=True` cannot keep installed beams, limits or a promise of no harm")


def aims_of(codebook: Codebook) -> tuple[Goal, Predicting]:
    """Return what a codebook with a predictor was designed for."""
    return Goal.of(codebook), Predicting(codebook.predictor.refine, codebook.predictor.reported)


@one_blas_thread()
def design_prediction(
    users: Covariances,
    array: AntennaArray,
    goal: Goal,
    rng: np.random.Generator,
    predicting: Predicting | None = None,
    hardware: Hardware = AS_DRAWN,
    noise_mw: float = 0.0,
    serving: Codebook | None = None,
) -> Codebook:
    """Return the goal's swept beams, with `.serving` beams and a `.predictor` for these users.

    The users' channels are in √mW, so that their powers are the levels that they will report. `noise_mw` is the
    noise in one sample of a report. Give `serving` to keep quantised beams that are already installed.
    """
    predicting = predicting or Predicting()
    check_goal(goal)
    users = users.with_signal()
    check_support(goal.beams, users.users)
    examples = examples_of(users, array, hardware, predicting.examples, _varied(_VARIED, goal), rng)
    if serving is None:
        serving = serving_for(users, array, goal, rng, predicting, hardware)
    widened = aimed_widened(users, array, goal.beams, goal.phase_bits, goal.served, hardware)
    floor, steps = goal.floor and goal.floor.on(hardware), max(round(_STEPS * predicting.effort), 20)
    gains = examples.gains(hardware.driven(serving.weights))
    swept = fit_sweep(
        examples, gains, users, replace(widened, hardware=hardware), floor, noise_mw, predicting.reported, steps, rng
    )
    predictor = _predictor(examples, swept.weights, serving.weights, array, predicting, hardware, noise_mw)
    return replace(swept, hardware=hardware, purpose=goal.purpose).predicting(serving.weights, predictor)


def serving_for(
    users: Covariances,
    array: AntennaArray,
    goal: Goal,
    rng: np.random.Generator,
    predicting: Predicting,
    hardware: Hardware = AS_DRAWN,
) -> Codebook:
    """Return the table of narrow beams for users who have a signal."""
    count = predicting.examples * (5 if array.elements <= 64 else 3) // 2
    close = examples_of(users, array, hardware, count, _varied(_CLOSE, goal), rng)
    passes = round(2 + (_PASSES - 2) * min(predicting.effort, 2))
    return fit_serving(close, array, serving_count(array), goal.phase_bits, hardware, passes)


@one_blas_thread()
def predictor_for(
    swept: Complexes,
    serving: Complexes,
    users: Covariances,
    array: AntennaArray,
    rng: np.random.Generator,
    predicting: Predicting | None = None,
    hardware: Hardware = AS_DRAWN,
    noise_mw: float = 0.0,
) -> Predictor:
    """Return a predictor for given `swept` and `serving` weights (beams, elements), which it numbers in that order."""
    predicting, users = predicting or Predicting(), users.with_signal()
    check_support(1, users.users)
    examples = examples_of(users, array, hardware, predicting.examples, _VARIED, rng)
    return _predictor(examples, swept, serving, array, predicting, hardware, noise_mw)


def _varied(usual: Variety, goal: Goal) -> Variety:
    return usual if goal.smoothing_beamwidths is None else replace(usual, turn_beamwidths=goal.smoothing_beamwidths)


def _predictor(
    examples: Examples,
    swept: Complexes,
    serving: Complexes,
    array: AntennaArray,
    predicting: Predicting,
    hardware: Hardware,
    noise_mw: float,
) -> Predictor:
    weights = np.concatenate([swept, serving])
    examples = examples.subset(slice(_MOST_TABLE_CELLS // len(weights)))
    gains = examples.gains(hardware.driven(weights)) + 1e-12
    best = gains.argmax(axis=1)
    mostly_turned = 2 * np.bincount(best, examples.turned) > np.bincount(best)
    top = gains.max(axis=1, keepdims=True)
    relative = np.sqrt(gains[:, len(swept) :] / top)
    coarse = np.where(relative < _FAINT, _FAINT / 2, np.floor(relative / _COARSE_STEP + 0.5) * _COARSE_STEP)
    gains[:, len(swept) :] = top * np.where(relative > 0.9, relative, coarse) ** 2
    return Predictor.of(
        gains * examples.bound[:, None],
        np.arange(len(swept)),
        unvisited=examples.turned & mostly_turned[best],
        widths=_widths(gains[:, : len(swept)]),
        pointing=pointing_beamwidths(weights, array, hardware).round(3),
        likelihood=Likelihood(noise_dbm=round(max(float(to_db(noise_mw)), -400), 3)),
        refine=min(predicting.refine, len(serving)),
        reported=predicting.reported,
    )


def _widths(swept_gains: Floats) -> Floats:
    """Let an example with few like it stand for more (Breiman, Meisel and Purcell, Technometrics 19(2), 1977)."""
    reports = np.sqrt(swept_gains / swept_gains.sum(axis=1, keepdims=True))
    others = reports[:_NEIGHBOURS].T
    nearness = [np.partition(reports[part] @ others, -4)[:, -4] for part in chunks(len(reports), 256)]
    return np.asarray(np.sqrt(1 + 2 * (1 - np.concatenate(nearness).clip(max=1)) / _NEAR**2).astype(float).round(1))
