"""The swept beams: shaped so that users who report alike want the same narrow beam."""

from dataclasses import dataclass

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.optimise.fitting import keep_floor
from beamsmith.codebook.optimise.hedging import strangers
from beamsmith.codebook.optimise.objectives import Demand
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, falling
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db, squared_magnitude
from beamsmith.core.compiled import kernel
from beamsmith.learn.prediction.examples import Examples

MOST_WEAKER_DB = 1.0  # than widened beams
_SPARE_DB, _SPARE_SHARE = 0.4, 0.015  # for users and directions between those that were sampled
_ASKERS, _NEIGHBOURS, _DIRECTIONS = 192, 640, 256  # in each step's batch
_LEVEL_USERS = 1000  # on whom the swept beams' mean level is kept
_WIDTHS = 0.12, 0.06  # of the kernel, at the first step and the last
_RISK = 0.2  # the exponent of a gain's worth: 1 would ignore the worst misses, and 0 (dB) chase hopeless ones
_REPORT_ERROR, _UNREPORTED = 0.08, 0.4  # an unreported amplitude counts as this share of the weakest reported
_RATE_RAD, _ROUND_STEPS, _ROUNDED_SHARE, _EXTRA_ROUNDS = 0.4, 10, 0.3, 40


@dataclass(eq=False)
class _Objective:
    """Neighbourhood components analysis (Goldberger and others, 2004), with a neighbour's beam for its label.

    An asker's noisy report f, scaled to unit length, picks neighbour j with a chance ∝ (1 + |f − f_j|² / 8τ²)^−4, and
    is served on that neighbour's best beam. The objective is the mean of ln E[gain^0.2] / 0.2, plus prices on the
    level of the best swept beam and on directions under the floor.
    """

    examples: Examples
    worth: Floats  # (examples, serving beams)
    noise: Floats  # (examples,), relative to the bound
    reported: int
    guarded: Complexes  # (directions, elements), scaled so that the floor is unit power
    steps: int
    rng: np.random.Generator
    crowds: list[Complexes]  # (users, elements): the strongest components of users whose mean level is kept
    level_prices: Floats
    floor_price: float = 0.3

    def __post_init__(self) -> None:
        self.best = self.worth.argmax(axis=1).astype(np.uint32)

    def __call__(self, weights: Complexes, step: int | None) -> Score:
        # Beams come first in every array, because sums and maxima over a short last axis are slow.
        beams = weights.astype(np.complex64)
        batch = self.rng.integers(len(self.examples), size=_ASKERS + _NEIGHBOURS)
        rows = self.examples.channels.take(batch, axis=0).swapaxes(0, 1)  # (components, batch, elements)
        samples = beams @ rows.mT
        power = squared_magnitude(samples).sum(axis=0) + np.float32(1e-3)
        value, slopes = self._sorting(batch, power, min((step or 0) / self.steps, 1))
        gradient = ((samples.conj() * slopes) @ rows).sum(axis=0)
        for crowd, price in zip(self.crowds, self.level_prices, strict=True):
            gradient += price * self._lift(crowd, beams, np.inf, 0.01) if price else 0
        if len(self.guarded):
            gradient += self.floor_price * self._lift(self.guarded, beams, 1.3, 0.05)
        return Score(value, gradient)

    def _lift(self, channels: Complexes, beams: Complexes, enough: float, faint: float) -> Complexes:
        """Return the gradient of the mean of ln(best beam's power + `faint`), where that is under `enough`."""
        rows = channels.take(self.rng.integers(len(channels), size=_DIRECTIONS), axis=0)
        power = squared_magnitude(samples := beams @ rows.T)
        top = power.max(axis=0)
        return np.asarray((samples.conj() * ((power == top) * ((top < enough) / (top + faint)))) @ rows / _DIRECTIONS)

    def _sorting(self, batch: Ints, power: Floats, progress: float) -> tuple[float, Floats]:
        """Return the objective without its prices, and its slopes over `power` (beams, batch)."""
        amplitudes, askers, noise = np.sqrt(power), slice(_ASKERS), self.noise[batch[:_ASKERS]]
        thermal = noise / 16 + noise**2 / (32 * power[:, askers].max(axis=0) + 10 * noise)
        spread = np.sqrt(_REPORT_ERROR**2 * power[:, askers] + thermal)
        heard = amplitudes.copy()
        heard[:, askers] += spread * self.rng.standard_normal(spread.shape[::-1], np.float32).T
        weakest = np.sort(heard, axis=0)[-self.reported]
        shown = heard >= weakest
        heard = np.where(shown, heard, np.float32(_UNREPORTED) * weakest)
        lengths = np.sqrt((heard**2).sum(axis=0))
        reports = heard / lengths
        asked, known = reports[:, askers], reports[:, _ASKERS:]

        widths = (_WIDTHS[0] * (_WIDTHS[1] / _WIDTHS[0]) ** progress) ** 2 + thermal / lengths[askers] ** 2
        pairs, sources = asked.T @ known, self.examples.sources[batch].astype(np.int32)
        value = _pair_slopes(pairs, self.worth[batch[askers]], self.best[batch[_ASKERS:]], widths, sources)
        slopes = np.hstack([known @ pairs.T, asked @ pairs])
        slopes -= reports * (slopes * reports).sum(axis=0)
        return value, slopes * shown / (2 * lengths * amplitudes)


@kernel
def _pair_slopes(pairs: Floats, worth: Floats, best: Ints, widths: Floats, sources: Ints) -> float:
    """Replace the reports' inner products (askers, neighbours) by the objective's slopes, and return its value."""
    askers, neighbours = pairs.shape
    gains, value, one, theirs = np.empty(neighbours, np.float32), 0.0, np.float32(1), sources[askers:]
    for asker in range(askers):
        sharpness, total, expected = np.float32(0.25) / widths[asker], np.float32(1e-30), np.float32(0)
        row, own = pairs[asker], sources[asker]
        for other in range(neighbours):
            gains[other] = worth[asker, best[other]]
        for other in range(neighbours):
            nearness = one / (one + sharpness * max(one - row[other], np.float32(0)))
            # A copy of the same user would reward beams that recognise that one user.
            chance = (nearness * nearness) * (nearness * nearness) if theirs[other] != own else np.float32(0)
            row[other], total, expected = chance * nearness, total + chance, expected + chance * gains[other]
        expected = expected / total + np.float32(1e-6)
        scale = one / (widths[asker] * expected * total * np.float32(_RISK * askers))
        for other in range(neighbours):
            row[other] *= (gains[other] - expected) * scale
        value += np.log(expected)
    return float(value / (_RISK * askers))


def fit_sweep(
    examples: Examples,
    serving_gains: Floats,
    users: Covariances,
    widened: Codebook,
    floor: CoverageFloor | None,
    noise_mw: float,
    reported: int | None,
    steps: int,
    rng: np.random.Generator,
) -> Codebook:
    """Reshape `widened` beams to sort the examples, whose gains on the serving beams are (examples, serving).

    The result keeps the floor, and its mean level on `users` stays within 1 dB of the widened beams'. Each has a price
    in the objective, which rises while it is missed.
    """
    array, hardware, bits = widened.array, widened.hardware, widened.bits or 0
    guarded = np.empty((0, array.elements), np.complex64)
    if floor is not None:
        directions = floor.users(array)
        strongest = directions.vectors[directions.starts[:-1]]
        guarded = (strongest / np.sqrt(from_db(floor.gain_db))).astype(np.complex64)
    worth = (serving_gains / serving_gains.max(axis=1, keepdims=True).clip(1e-20) + np.float32(0.003)) ** _RISK
    noise = np.minimum(noise_mw / examples.bound, 1e4).astype(np.float32)
    sample = users.at_most(_LEVEL_USERS)
    # New users crowd into other directions than the log's, so the level must also hold where they are spread evenly.
    crowds = [sample, strangers(Demand.of(sample, "mean-loss", hardware), array, rng)]
    listeners = [(crowd.strongest(1)[:, 0] / np.sqrt(crowd.bound[:, None])).astype(np.complex64) for crowd in crowds]
    reported = min(reported or len(widened), len(widened))
    objective = _Objective(
        examples, worth, noise, reported, guarded, steps, rng, listeners, np.zeros(len(crowds), "f4")
    )

    def losses_db(weights: Complexes) -> Floats:
        return np.array([loss_db(crowd, hardware.driven(weights)).mean() for crowd in crowds])

    allowed_db = losses_db(widened.weights) + MOST_WEAKER_DB - _SPARE_DB
    optimiser = Optimiser((np.angle(widened.weights) + 0.3 * rng.standard_normal(widened.weights.shape)).astype("f4"))

    rates = falling(_RATE_RAD, steps) + [0.1 * _RATE_RAD] * _EXTRA_ROUNDS * _ROUND_STEPS
    kept, least_miss = widened.weights, np.inf
    for first in range(0, len(rates), _ROUND_STEPS):
        rounding = bits if first >= (1 - _ROUNDED_SHARE) * steps or first + _ROUND_STEPS >= steps else None
        optimiser.climb(objective, rates[first : first + _ROUND_STEPS], rounding)
        weights = optimiser.weights(rounding)
        excess_db = losses_db(weights) - allowed_db
        short = floor.least_share + _SPARE_SHARE - floor.share(array, weights) if floor else 0.0
        objective.level_prices = np.maximum(objective.level_prices + 0.4 * excess_db.clip(-1, 1), 0, dtype=np.float32)
        objective.floor_price = float(np.clip(objective.floor_price * (1.35 if short > 0 else 0.85), 0.02, 100))
        miss = max(excess_db.max() - _SPARE_DB / 3, 0) + 100 * max(short - _SPARE_SHARE / 3, 0)
        if rounding and miss <= least_miss:
            kept, least_miss = weights, miss
        if first + _ROUND_STEPS >= steps and not least_miss:
            break
    swept = Codebook(kept, array, bits, hardware=hardware)
    if floor is not None and floor.share(array, kept) < floor.least_share:
        return keep_floor(swept, sample, floor, rng)
    return swept
