"""From `Spectra` to a codebook for every sector."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from beamsmith.antenna.phases import nearest_indices
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.fitting import keep_floor
from beamsmith.codebook.optimise.optimiser import Optimiser, falling
from beamsmith.codebook.rivals import aimed_widened
from beamsmith.core.arrays import Complexes, Floats, from_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress
from beamsmith.learn.joint.ordering import best_orders
from beamsmith.learn.joint.sinr import SinrScorer, Strongest
from beamsmith.learn.joint.spectra import Spectra
from beamsmith.learn.prediction.design import Predicting, predictor_for, serving_for
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.shaping import shape
from beamsmith.link.air_time import MAX_SSB_BEAMS

_STEPS, _RATE_RAD = 600, 0.25
_ROUNDED_STEPS, _ROUNDED_RATE_RAD = 30, 0.04
_FLOOR_ROUNDS = 5
_HANDOVER_DB = 6.0  # a sector may also be asked to serve the users who hear it this far below their best
_FEWEST_USERS = 32


class NetworkLearner:
    """Learns beams for `goals`, one for each sector, which must agree on the number of beams and their bits."""

    def __init__(self, spectra: Spectra, goals: Sequence[Goal], noise_dbm: float, rng: np.random.Generator) -> None:
        check_range("the number of swept beams", goals[0].beams, 1, MAX_SSB_BEAMS)
        if any(goal.has_conditions or goal.objective != "mean-loss" for goal in goals):
            raise InputError("a joint fit raises the SINR, and cannot follow another objective, limits or kept beams")
        self.spectra, self._goals, self._rng = spectra, goals, rng
        self._noise_mw = float(from_db(noise_dbm))

    def widened(self) -> list[Codebook]:
        """Return beams that tile each sector, in the same order in all."""
        array, books = self.spectra.array, []
        for sector, (goal, hardware) in enumerate(zip(self._goals, self.spectra.hardware, strict=True)):
            # They are aimed by the users only where the hardware leaves directions in doubt.
            users = self.spectra.covariances(self.spectra.links_of[sector][: 400 * any(hardware.ramp_doubt)], 1.0)
            books.append(aimed_widened(users, array, goal.beams, goal.phase_bits, goal.served, hardware))
        return books

    def separate(self) -> list[Codebook]:
        """Return what `fit` gives each sector for its own users, with no thought for the others."""
        books, levels = self.widened(), self.spectra.snr.sum(axis=1)

        def learn(sector: int, rng: np.random.Generator) -> Codebook:
            users, goal = self._users(sector, levels, best, 0.0), self._goals[sector]
            if users.users < 2 * goal.beams:
                return books[sector]
            return shape(users, self.spectra.array, goal, rng, self.spectra.hardware[sector])

        best = self._users_best(levels)
        return self._for_each_sector("Learning sector by sector", learn)

    def ordered(self, books: Sequence[Codebook]) -> list[Codebook]:
        """Return the same beams, in the order that interferes least."""
        orders = best_orders(self.spectra, _stacked(books))
        return [replace(book, weights=book.weights[order]) for book, order in zip(books, orders, strict=True)]

    @one_blas_thread()
    def together(self) -> list[Codebook]:
        """Order the widened beams, and then climb all sectors' phases at once. Each sector keeps its floor."""
        start, bits = _stacked(self.ordered(self.widened())), self._goals[0].phase_bits
        scorer = SinrScorer(self.spectra, start, self._floors(), self._rng)
        optimiser = Optimiser(np.angle(start).astype(np.float32))
        with progress("Shaping all sectors' beams", _STEPS) as advance:
            for rate_rad in falling(_RATE_RAD, _STEPS):
                optimiser.climb(scorer, [rate_rad])
                advance(1)
            optimiser.climb(scorer, falling(_ROUNDED_RATE_RAD, _ROUNDED_STEPS), bits)
            for _ in range(_FLOOR_ROUNDS):
                weights = optimiser.weights(bits)
                if not (short := [sector for sector, beams in enumerate(weights) if self._misses_floor(sector, beams)]):
                    break
                scorer.stress_floors(short)
                optimiser.climb(scorer, falling(_ROUNDED_RATE_RAD * 2, _ROUNDED_STEPS), bits)
        weights = optimiser.weights(bits)
        levels = self.spectra.link_snr(weights).max(axis=1)
        best = self._users_best(levels)

        def finish(sector: int, rng: np.random.Generator) -> Codebook:
            goal, hardware = self._goals[sector], self.spectra.hardware[sector]
            book = Codebook.from_indices(nearest_indices(weights[sector], bits), bits, self.spectra.array)
            floor = goal.floor and goal.floor.on(hardware)
            if floor and self._misses_floor(sector, book.weights):  # the last resort, which thinks of no other sector
                book = keep_floor(book, self._padded(sector, self._users(sector, levels, best, 0.0)), floor, rng)
            record = floor and floor.record(book.array, book.weights)
            purpose = Purpose("network-sinr", floor.gain_db if floor else None, goal.served)
            return replace(book, hardware=hardware, purpose=purpose).noting(method="joint", coverage_floor=record)

        return self._for_each_sector("Checking the coverage floors", finish)

    def with_predictors(self, books: Sequence[Codebook], predicting: Predicting) -> list[Codebook]:
        """Give each sector narrow beams for the users that these sweeps send it, and a predictor that names them."""
        array, levels = self.spectra.array, self.spectra.link_snr(_stacked(books)).max(axis=1)
        best = self._users_best(levels)

        def design(sector: int, rng: np.random.Generator) -> Codebook:
            book, hardware = books[sector], self.spectra.hardware[sector]
            users = self._padded(sector, self._users(sector, levels, best, _HANDOVER_DB))
            serving = serving_for(users, array, self._goals[sector], rng, predicting, hardware).weights
            predictor = predictor_for(book.weights, serving, users, array, rng, predicting, hardware, self._noise_mw)
            return book.predicting(serving, predictor)

        return self._for_each_sector("Making predictors", design)

    def _misses_floor(self, sector: int, weights: Complexes) -> bool:
        if (floor := self._goals[sector].floor) is None:
            return False
        return floor.on(self.spectra.hardware[sector]).share(self.spectra.array, weights) < floor.least_share

    def _floors(self) -> Floats:
        """Return each sector's floor (sectors, directions) at the directions nearest to those that it guards."""
        spectra, known = self.spectra, {}
        floors = np.zeros((spectra.sectors, len(spectra.responses)))
        for gains, goal, hardware in zip(floors, self._goals, spectra.hardware, strict=True):
            if goal.floor is not None:
                if (key := (goal.served, hardware)) not in known:
                    guarded = goal.floor.on(hardware).users(spectra.array).vectors
                    known[key] = np.abs(guarded.conj() @ hardware.at_ports(spectra.responses).T).argmax(axis=1)
                gains[known[key]] = from_db(goal.floor.gain_db)
        return floors

    def _users_best(self, levels: Floats) -> Floats:
        """Return, for each link, the level of its user's best."""
        first = self.spectra.first_link
        return np.maximum.reduceat(levels, first[:-1]).repeat(np.diff(first))

    def _users(self, sector: int, levels: Floats, best: Floats, margin_db: float) -> Covariances:
        links = self.spectra.links_of[sector]
        return self.spectra.covariances(links[levels[links] * from_db(margin_db) >= best[links]], self._noise_mw)

    def _padded(self, sector: int, users: Covariances) -> Covariances:
        """Add users all over the sector to one that has too few, at 10 dB over the noise from one element."""
        if users.users >= _FEWEST_USERS:
            return users
        floor = CoverageFloor(sector=self._goals[sector].served, hardware=self.spectra.hardware[sector])
        spread = floor.users(self.spectra.array)
        spread = spread.subset(np.linspace(0, spread.users - 1, 4 * _FEWEST_USERS).astype(int))
        return Covariances.concatenate([users, spread.scaled(10 * self._noise_mw)])

    def _for_each_sector(self, title: str, work: Callable[[int, np.random.Generator], Codebook]) -> list[Codebook]:
        def counted(task: tuple[int, np.random.Generator]) -> Codebook:
            book = work(*task)
            advance(1)
            return book

        with progress(title, self.spectra.sectors) as advance:
            return map_threads(counted, enumerate(self._rng.spawn(self.spectra.sectors)))


def estimated_sinr(spectra: Spectra, books: Sequence[Codebook]) -> Strongest:
    """Return what these sweeps would give the users, if their spectra are right."""
    return Strongest.of(spectra, spectra.link_snr(_stacked(books)))


def _stacked(books: Sequence[Codebook]) -> Complexes:
    return np.array([book.weights for book in books], np.complex64)
