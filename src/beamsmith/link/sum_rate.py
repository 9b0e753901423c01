"""The sum-rate objective: reshape beams so that those on air together disturb each other less."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.phases import weights_of
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.hedging import smoothed
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, falling, polish
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db, squared_magnitude
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress
from beamsmith.link.group_rate import Heard, mean_sum_rate
from beamsmith.link.scheduling import draw_groups
from beamsmith.link.served_gain import best_served, fading, group_count

MAX_TOGETHER = 16  # the cost grows with its cube
_MAX_USERS = 8000
_BATCH_USERS = 256
_FEWEST_JUDGES = 16
# Each search's first step in radians, and the weight of the rate with zero-forcing; the rest is on the rate without.
_SEARCHES = ((0.1, 1.0), (0.3, 1.0), (0.8, 1.0), (0.5, 0.85))
_FREE_STEPS = 900
_TIE_WIDTH = 0.2  # about 1 dB, which is how well reports tell two beams apart
_FLOOR_MARGIN = 1.25
_SPARE_SHARE = 0.01  # so that the floor also holds between the sampled directions


def refine_for_sum_rate(
    users: Covariances,
    start: Codebook,
    rng: np.random.Generator,
    floor: CoverageFloor | None = None,
    together: int = 4,
    snr_db: float = 20.0,
    smoothing_beamwidths: float | None = 0.0,
) -> Codebook:
    """Return beams like `start`, with a higher sum rate when `together` of these users want data at once.

    `snr_db` is the median user's from one element. It climbs `group_rate.mean_sum_rate` on continuous phases. The
    phases are then rounded a few at a time, nearest first, while the others make up for it, and single steps polish the
    result. It keeps the `floor`, or as much of it as `start` had.

    That rate is a smooth model, and the users are a sample. So a quarter of them are set aside, unless they are few,
    and `start` is returned unless other beams clearly carry more for those. Both parts are `smoothed`.
    """
    check_range("the number of simultaneous users", together, 1, MAX_TOGETHER)
    check_range("the SNR in dB", snr_db, -50, 100)
    bits = start.bits
    if bits is None:
        raise InputError("only quantised beams can be reshaped")
    if users.elements != start.array.elements:
        raise InputError(f"the beams have {start.array.elements} elements, but the users see {users.elements}")
    users = users.subset(rng.permutation(np.flatnonzero(users.bound > 0))[:_MAX_USERS])
    if not users.users:
        raise InputError("no user has any signal")
    aside = users.users // 4 if users.users // 4 >= max(together, _FEWEST_JUDGES) else 0
    fitted, judges = (
        smoothed(users.subset(part), start.array, smoothing_beamwidths, rng, start.hardware)
        for part in (slice(aside, None), slice(aside or None))
    )
    problem = _Problem.of(fitted, start, floor, together, snr_db, rng)
    wanted = min(floor.least_share + _SPARE_SHARE, floor.share(start.array, start.weights)) if floor else 0.0

    def search(job: tuple[tuple[float, float], np.random.Generator]) -> Complexes:
        (first_step_rad, forced_share), rng = job
        weighted = replace(problem, forced_share=forced_share)
        indices, price = _climb(weighted, np.angle(start.weights), bits, wanted, first_step_rad, rng)
        advance(1)
        for _ in range(6):
            indices = _polish(weighted, indices, bits, price)
            if floor is None or floor.share(start.array, weights_of(indices, bits)) >= wanted:
                return weights_of(indices, bits)
            price *= 3
        return start.weights

    with progress("Shaping beams for the sum rate", len(_SEARCHES)) as advance:
        found = map_threads(search, zip(_SEARCHES, rng.spawn(len(_SEARCHES)), strict=True))
    best, gain = best_served(judges, aside, start, found, min(together, judges.users), snr_db, rng)
    record = {"users": together, "snr_db": snr_db, "gain_bps_hz": gain}
    return replace(start, weights=best).noting(objective="sum-rate", sum_rate=record)


@dataclass(frozen=True, eq=False)
class _Problem:
    """Users scaled to the median's power, groups of them, and the sector's responses scaled to the floor."""

    users: Covariances
    fading: Complexes
    groups: Ints
    noise_power: float
    sector: Complexes
    forced_share: float = 1.0

    @classmethod
    def of(
        cls,
        users: Covariances,
        start: Codebook,
        floor: CoverageFloor | None,
        together: int,
        snr_db: float,
        rng: np.random.Generator,
    ) -> Self:
        vectors = (users.vectors / np.sqrt(np.median(users.element_power))).astype(np.complex64)
        count = group_count(users.users, together)
        groups = np.ascontiguousarray(draw_groups(users.users, min(together, users.users), count, rng))
        sector = np.zeros((0, users.elements), np.complex64)
        if floor is not None:
            toward = floor.users(start.array)
            sector = toward.vectors[toward.starts[:-1]] / np.float32(np.sqrt(from_db(floor.gain_db)))
        return cls(replace(users, vectors=vectors), fading(users, rng), groups, float(from_db(-snr_db)), sector)

    def evaluate(self, weights: Complexes, price: float, tie_width: float) -> tuple[float, Complexes, Floats, float]:
        """Return the score, two of its slopes, and the share of the sector that is above the floor.

        The score is the sum rate less `price` times the sector's mean shortfall in ln(gain). Adding δ to one weight
        changes it by about 2 Re(δ g) + |δ|² d: the slopes are g (beams, elements), and those per row of power,
        which give d.
        """
        weights = weights.astype(np.complex64, copy=False)
        received = self.users.vectors @ weights.T
        power = self.users.sum_rows(squared_magnitude(received))
        heard = Heard(power, self.users.sum_rows(self.fading * received), weights.conj() @ weights.T)
        found = Heard(np.zeros_like(power), np.zeros_like(heard.samples), np.zeros_like(heard.overlaps))
        score = mean_sum_rate(heard, self.groups, self.noise_power, self.forced_share, tie_width, found)
        rows = np.diff(self.users.starts)
        slopes, sample_slopes = found.power.repeat(rows, axis=0), found.samples.repeat(rows, axis=0)
        pulls = slopes * received.conj() + sample_slopes * self.fading
        gradient = pulls.T @ self.users.vectors + found.overlaps.T @ weights.conj()
        if not len(self.sector):
            return score, gradient, slopes, 1.0
        received = self.sector @ weights.T
        gains = squared_magnitude(received)
        best = gains.max(axis=1, keepdims=True) + 1e-3
        pull = (gains + 1e-3 >= best) * ((best < _FLOOR_MARGIN) * price / (best * len(best)))
        gradient += (pull.astype(np.float32) * received.conj()).T @ self.sector
        shortfall = float(np.log(_FLOOR_MARGIN / best).clip(0).mean())
        return score - price * shortfall, gradient, slopes, float((best >= 1).mean())


def _climb(
    problem: _Problem, phases: Floats, bits: int, wanted_share: float, first_step_rad: float, rng: np.random.Generator
) -> tuple[Ints, float]:
    """Return phase indices, and the price of the floor, which rises whenever too little of the sector is covered."""
    everyone, members = problem.users, problem.groups.shape[1]
    order = rng.permutation(everyone.users)
    batches = [everyone.subset(part) for part in np.array_split(order, -(-everyone.users // _BATCH_USERS))]
    price = 1.0

    def scorer(weights: Complexes, step: int | None) -> Score:
        nonlocal price
        batch, groups = batches[(step or 0) % len(batches)], problem.groups
        if len(groups) > 1:
            groups = np.ascontiguousarray(draw_groups(batch.users, members, _BATCH_USERS // members, rng))
        drawn = replace(problem, users=batch, fading=fading(batch, rng), groups=groups)
        value, gradient, _, share = drawn.evaluate(weights, price, _TIE_WIDTH)
        price = min(max(price * (1.03 if share < wanted_share + _SPARE_SHARE else 0.98), 0.01), 1e3)
        return Score(value, gradient)

    optimiser = Optimiser(phases.astype(np.float32))
    optimiser.climb(scorer, (0.02 + rate for rate in falling(first_step_rad, _FREE_STEPS)))
    return optimiser.round_gradually(scorer, bits), price


def _polish(problem: _Problem, indices: Ints, bits: int, price: float) -> Ints:
    element_power = squared_magnitude(problem.users.vectors)

    def scorer(weights: Complexes, _: int | None) -> Score:
        value, gradient, slopes, _share = problem.evaluate(weights, price, 0.0)
        return Score(value, gradient, slopes.T @ element_power)

    return polish(scorer, indices, bits)
