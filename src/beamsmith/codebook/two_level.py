"""Wide SSB beams, each with narrow CSI-RS children. A user sweeps the wide beams, then its best one's children."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from beamsmith.antenna.phases import nearest_indices
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.fitting import keep_floor
from beamsmith.codebook.optimise.objectives import Demand
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, falling
from beamsmith.codebook.rivals import aimed_widened
from beamsmith.codebook.selection import improve_by_swaps
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude, to_db
from beamsmith.core.errors import check_range

MAX_WIDE_BEAMS = 64  # the most SSB beams that NR allows in FR2
_MAX_USERS, _BATCH_USERS, _MOST_DIRECTIONS = 3000, 256, 1000
_SOFTNESS_DB = 1.5  # wide beams this close may swap places, through noise or for a user who stands elsewhere
_WIDE_GAIN_WORTH = 0.2  # what a dB on the wide beam is worth, in dB on the final beam
_SECTOR_SHARE = 0.1  # the weight of the sector's directions, beside the users' weight of one
_FAINTEST_GAIN = np.float32(1e-3)
_FLOOR_MARGIN_DB = 1.0
_ROUNDS, _STEPS_PER_ROUND, _RATE_RAD = 12, 25, 0.5


@dataclass(frozen=True, eq=False)
class TwoLevelCodebook:
    """Row p of `children` (wide beams, children) indexes `narrow`. A narrow beam may have several parents."""

    wide: Codebook
    narrow: Codebook
    children: Ints

    @property
    def sweep(self) -> int:
        """The number of beams that one user measures."""
        return len(self.wide) + int(self.children.shape[1])

    def choose(self, wide_db: Floats, narrow_db: Floats) -> Ints:
        """Return the narrow beam that each user ends on, given the levels (users, beams) that it would measure."""
        offered = self.children[wide_db.argmax(axis=1)]
        return np.asarray(offered[np.arange(len(offered)), np.take_along_axis(narrow_db, offered, 1).argmax(axis=1)])


def sweep_split(narrow: int, wide: int | None, children: int | None) -> tuple[int, int]:
    """Fill in the numbers of wide beams and of children, so that the sweep is a third of the narrow beams if it can be.

    >>> sweep_split(64, None, None)
    (8, 13)
    """
    check_range("the number of narrow beams", narrow, 4, np.inf)
    for name, count, most in (("wide beams", wide, MAX_WIDE_BEAMS), ("children of a wide beam", children, narrow)):
        check_range(f"the number of {name}", 1 if count is None else count, 1, most)
    sweep = narrow // 3
    if wide is None:
        enough = round(narrow**0.5) if children is None else max(sweep - children, -(-narrow // children))
        wide = min(enough, MAX_WIDE_BEAMS)
    return wide, max(sweep - wide, -(-narrow // wide)) if children is None else children


@dataclass(frozen=True, eq=False)
class Audience:
    """Users scaled to a bound of one, with their `shares` and their levels (users, narrow beams) below their best.

    Some are directions of the sector, which need the level `floors_db` from some wide beam; for users it is −∞.
    """

    users: Covariances
    shares: Floats
    narrow_db: Floats
    floors_db: Floats

    @classmethod
    def of(cls, users: Covariances, narrow: Codebook, floor: CoverageFloor | None) -> Self:
        shares = np.full(users.users, 1 / users.users)
        floors_db: Floats = np.full(users.users, -np.inf)
        if floor is not None:
            sector = floor.users(narrow.array)
            sector = sector.subset(np.random.default_rng(0).permutation(sector.users)[:_MOST_DIRECTIONS])
            floors_db = np.concatenate([floors_db, floor.gain_db + _FLOOR_MARGIN_DB - to_db(sector.bound)])
            shares = np.concatenate([shares, np.full(sector.users, _SECTOR_SHARE / sector.users)])
            users = Covariances.concatenate([users, sector])
        users = Demand.of(users, "mean-loss").users
        levels_db = to_db(users.power(narrow.weights) + _FAINTEST_GAIN)
        return cls(users, shares, levels_db - levels_db.max(axis=1, keepdims=True), floors_db)

    def subset(self, users: Ints) -> Self:
        return type(self)(self.users.subset(users), self.shares[users], self.narrow_db[users], self.floors_db[users])

    def listen(self, weights: Complexes) -> tuple[Complexes, Floats, Floats]:
        """Return the samples (rows, wide), the gains (users, wide), and the chance that a user picks each wide beam."""
        samples = self.users.vectors @ weights.T.astype(np.complex64)
        gains = self.users.sum_rows(squared_magnitude(samples)) + _FAINTEST_GAIN
        odds = (gains / gains.max(axis=1, keepdims=True)) ** np.float32(10 / np.log(10) / _SOFTNESS_DB)
        return samples, gains, odds / odds.sum(axis=1, keepdims=True)

    def best_children(self, weights: Complexes, start: Ints) -> Ints:
        """Give each wide beam the narrow beams that best serve the users who may pick it."""
        stakes = self.listen(weights)[2] * self.shares[:, None]
        chosen = []
        for stake, held in zip(stakes.T, start, strict=True):
            near = stake >= 0.01 * stake.max()
            values = np.ascontiguousarray((self.narrow_db[near] * stake[near, None]).T, np.float32)
            chosen.append(improve_by_swaps(values, held))
        return np.sort(chosen, axis=1)

    def score(self, weights: Complexes, children: Ints, floor_price: float) -> Score:
        """Return the mean worth and its gradient, for wide beams with these `children`."""
        samples, gains, chances = self.listen(weights)
        level_db = to_db(gains)
        worth = self.narrow_db[:, children].max(axis=2) + _WIDE_GAIN_WORTH * level_db
        advantage = worth - (chances * worth).sum(axis=1, keepdims=True)
        slopes = advantage / _SOFTNESS_DB + _WIDE_GAIN_WORTH
        slopes += floor_price * (level_db.max(axis=1) < self.floors_db)[:, None]
        slopes = (slopes * chances * self.shares[:, None] / gains).astype(np.float32)
        pulls = samples.conj() * slopes.repeat(np.diff(self.users.starts), axis=0)
        return Score(float(self.shares @ (chances * worth).sum(axis=1)), pulls.T @ self.users.vectors)


def fit_two_level(
    users: Covariances,
    narrow: Codebook,
    bits: int,
    rng: np.random.Generator,
    wide: int | None = None,
    children: int | None = None,
    floor: CoverageFloor | None = None,
) -> TwoLevelCodebook:
    """Shape wide beams, and choose their children among `narrow`, so that users end near their best narrow beam.

    A user picks wide beam p with a chance s_p ∝ exp(g_p / 1.5 dB), where g_p is that beam's level, and then gets the
    level v_p of p's best child. The mean of Σ_p s_p (v_p + 0.2 g_p) is raised by turns over the phases, by gradient
    ascent through the rounding, and over the children, by swaps. With a `floor`, the wide beams keep it, and the
    sector's directions count as a tenth as many users.
    """
    wide, children = sweep_split(len(narrow), wide, children)
    users = users.subset(rng.permutation(np.flatnonzero(users.bound > 0))[:_MAX_USERS])
    audience = Audience.of(users, narrow, floor)
    batches = np.array_split(rng.permutation(len(audience.shares)), -(-len(audience.shares) // _BATCH_USERS))
    parts = [audience.subset(batch) for batch in batches]
    start = aimed_widened(
        users, narrow.array, wide, bits, floor.sector if floor else None, floor.hardware if floor else narrow.hardware
    )
    phases = np.angle(start.weights).astype(np.float32)
    family = np.full((wide, children), -1)
    optimiser, rates_rad, floor_price = Optimiser(phases), falling(_RATE_RAD, _ROUNDS * _STEPS_PER_ROUND), 0.5
    for turn in range(_ROUNDS):
        rounding = bits if turn >= _ROUNDS // 2 else None
        weights = optimiser.weights(rounding)
        family = audience.best_children(weights, family)
        if floor is not None and turn and floor.share(narrow.array, weights) < floor.least_share + 0.02:
            floor_price *= 2
        scorer = partial(_score_batch, parts, family, floor_price)
        optimiser.climb(scorer, rates_rad[optimiser.step :][:_STEPS_PER_ROUND], rounding)
    beams = Codebook.from_indices(nearest_indices(optimiser.weights(), bits), bits, narrow.array)
    if floor is not None:
        beams = keep_floor(beams, users, floor, rng)
    return TwoLevelCodebook(beams, narrow, audience.best_children(beams.weights, family))


def _score_batch(parts: list[Audience], children: Ints, price: float, weights: Complexes, step: int | None) -> Score:
    return parts[(step or 0) % len(parts)].score(weights, children, price)
