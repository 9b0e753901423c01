"""Moving users (TR 38.843's BM-Case2): from a user's earlier reports to its beam a little later."""

import numpy as np

from beamsmith.codebook.prediction.inference import follow_up
from beamsmith.codebook.prediction.predictor import Choices, Predictor
from beamsmith.codebook.prediction.tables import LOSS_STEP_DB
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range

MAX_AHEAD_S = 0.5
_MEMORY_S, _MOST_REPORTS = 0.4, 16
_RATES = 0.5 * np.sinh(np.linspace(-5, 5, 61))  # beamwidths a second: up to 37, and closest together near rest
_TYPICAL_RATE = 6.0
_STEP = 0.05  # of the grid of directions, in beamwidths
_BLUR = 0.25  # beamwidths by which a report strays from a straight course
_PATHS_LAST_S = 0.15  # how long a user's mix of paths keeps its very best beam
_JUMPS = 0.7  # the weight left for a report from another path
_MOST_EVIDENCE = 4  # reports that follow closely share their errors, so together they count as this many at most
_HINDSIGHT = (
    0.3  # a doubtful report stays doubtful when repeated, so earlier ones say less of the beam than of the rate
)
_LEAST_CHANCE = 2e-3


class Tracker:
    """Fits a straight course through a user's recent reports, and follows it ahead.

    A hypothesis is a best beam s now, which points at x_s, and a rate of turn r. Its weight is
    P(s | latest report) p(r) Π_k (0.7 + e_k(x_s − r Δt_k)), where e_k(x) is how much likelier report k makes the
    direction x than the log does. The hypothesis then moves to the beams near x_s + r × ahead.
    """

    def __init__(self, predictor: Predictor, missing_are_weak: bool = True) -> None:
        from scipy.sparse import csr_array

        self.predictor, self._missing_are_weak = predictor, missing_are_weak
        tables, beams = predictor.tables, predictor.beams
        members = csr_array((np.ones(len(tables.best), np.float32), (tables.best, np.arange(len(tables.best)))))
        counts = np.bincount(tables.best)
        losses = np.rint(members @ tables.losses / counts[:, None]).astype(np.uint8)
        self._tables = tables._replace(losses=losses, best=np.arange(beams, dtype=np.uint32))
        self._across, up = predictor.pointing.T
        self._grid = np.arange(self._across.min() - 1, self._across.max() + 1, _STEP)
        blur = np.exp(-0.5 * ((self._grid - self._across[:, None]) / _BLUR) ** 2)
        usual = counts / counts.sum() @ blur
        self._evidence = blur / (usual + 0.1 * usual.mean())
        landing = np.exp(-0.5 * ((self._grid[:, None] - self._across) / _BLUR) ** 2) * (counts - 0.99) + 1e-30
        self._landing = landing / landing.sum(axis=1, keepdims=True)
        self._level = np.exp(-0.5 * ((up[:, None] - up) / _BLUR) ** 2)

    def rank(self, rsrp_dbm: Floats, time_s: Floats, users: Ints, ahead_s: float, top: int = 1) -> Choices:
        """Rank the beams of each user, as `Predictor.rank` does, for `ahead_s` after its latest report.

        `rsrp_dbm` has a row for each report, which `users` (reports,), numbered from 0, sent at `time_s`.
        """
        check_range("the time ahead in ms", 1e3 * ahead_s, 0, 1e3 * MAX_AHEAD_S)
        if not (len(rsrp_dbm) == len(time_s) == len(users) and np.isfinite(time_s).all()):
            raise InputError("every report needs its user and its time")
        order = np.lexsort((time_s, users))
        rows = [own[-_MOST_REPORTS:] for own in np.split(order, np.flatnonzero(np.diff(users[order])) + 1)]
        rows = [own[time_s[own] >= time_s[own[-1]] - _MEMORY_S] for own in rows]
        latest = self.predictor.rank(rsrp_dbm[[own[-1] for own in rows]], top, self._missing_are_weak)
        beams, scores = np.empty((len(rows), top + 1), np.int64), np.empty((len(rows), top + 1, 2), np.float32)
        for user, own in enumerate(rows):
            chances = self.predictor.chances(rsrp_dbm[own], self._missing_are_weak)
            future = self._future(chances, time_s[own[-1]] - time_s[own], ahead_s)
            states = np.flatnonzero(future > 1e-3 * future.max()).astype(np.uint32)
            weights = (future[states] / future.sum()).astype(np.float32)
            expected_db = (weights @ self._tables.losses[states] * LOSS_STEP_DB).astype(np.float32)
            beams[user, 1], scores[user, 1, 1] = expected_db.argmin(), expected_db.min()
            if top > 1:
                known = np.isin(np.arange(len(future)), self.predictor.swept).astype(np.float32)
                follow_up(self._tables, states, weights, known, expected_db, beams[user], scores[user])
            scores[user, 1:, 0] = future[beams[user, 1:]]
        ranked, wanted = self.predictor.numbers[beams[:, 1:]], np.full(len(rows), top * (top > 1))
        return Choices(ranked, scores[:, 1:, 0], scores[:, 1:, 1], latest.novelty, latest.misfit, wanted)

    def _future(self, chances: Floats, ages_s: Floats, ahead_s: float) -> Floats:
        """Return each beam's chance to be the best ahead, from its `chances` (reports, beams), the latest last."""
        states = np.flatnonzero(chances[-1] >= min(_LEAST_CHANCE, chances[-1].max()))
        weights = chances[-1, states, None] / (1 + (_RATES / _TYPICAL_RATE) ** 2)
        for evidence, age_s in zip(chances[:-1] @ self._evidence, ages_s[:-1], strict=True):
            then = np.interp(self._across[states, None] - _RATES * age_s, self._grid, evidence)
            weights = weights * (_JUMPS + then) ** min(_MOST_EVIDENCE / (len(ages_s) - 1), 1)
        support = weights.sum(axis=1, keepdims=True) / chances[-1, states, None]
        weights /= support ** (1 - _HINDSIGHT)
        weights *= chances[-1, states].sum() / weights.sum()
        staying = weights * np.exp(-((_RATES * ahead_s / _BLUR) ** 2) - ahead_s / _PATHS_LAST_S)
        cells = np.rint((self._across[states, None] + _RATES * ahead_s - self._grid[0]) / _STEP).astype(int)
        future = np.zeros(chances.shape[1])
        for state, leaving, own in zip(states, weights - staying, cells.clip(0, len(self._grid) - 1), strict=True):
            landed = leaving @ self._landing[own] * self._level[state]
            future += landed * (leaving.sum() / (landed.sum() + 1e-300))
        future[states] += staying.sum(axis=1)
        return future
