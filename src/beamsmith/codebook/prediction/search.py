"""One user at a time, for use inside a scheduler."""

from collections.abc import Mapping
from math import isfinite
from typing import NamedTuple

import numpy as np

from beamsmith.codebook.prediction.inference import infer
from beamsmith.codebook.prediction.predictor import USUAL_PRICE_DB, Predictor
from beamsmith.core.errors import InputError, check_range


class Decision(NamedTuple):
    """Serve on `beam`, which is the best with this `probability`. Measure the beams in `measure` first, if any."""

    beam: int
    probability: float
    expected_loss_db: float
    novelty: float
    measure: list[int]


class BeamSearch:
    """Decides, from all that a user has reported, what to serve it on and whether to measure more.

    It asks for up to `at_once` follow-ups, and only for those that are expected to gain `price_db` each. A user gets
    `budget` of them in all (by default what the predictor was designed for, or four), and four times as many if it
    looks like nobody in the log or expects to lose over 3 dB. An instance reuses its buffers: give each thread its own.
    """

    def __init__(
        self,
        predictor: Predictor,
        price_db: float = USUAL_PRICE_DB,
        budget: int | None = None,
        at_once: int = 4,
        missing_are_weak: bool = True,
    ) -> None:
        check_range("the price of a follow-up in dB", price_db, 0, np.inf)
        check_range("the follow-ups for each user", min(budget or 0, at_once), 0, np.inf)
        ranks = 1 + min(at_once, predictor.beams - len(predictor.swept))
        self.predictor, self._numbers = predictor, predictor.numbers.tolist()
        self._columns = {number: column for column, number in enumerate(self._numbers)}
        self._levels_db, shares = np.zeros((2, 1, predictor.beams), np.float32)
        self._beams, self._scores = np.empty((1, ranks), np.int64), np.empty((1, ranks, 2), np.float32)
        self._fit, settings = np.empty((1, 3), np.float32), predictor.settings(missing_are_weak, price_db, budget)
        self._arguments = self._levels_db, predictor.tables, settings, self._beams, self._scores, self._fit, shares
        infer(*self._arguments)  # loads the machine code now, and not in the first slot

    def decide(self, rsrp_dbm: Mapping[int, float]) -> Decision:
        """Take the level of each swept or serving beam that the user has reported, by its number."""
        if not rsrp_dbm:
            raise InputError("the user has no report")
        levels_db, reference_dbm = self._levels_db[0], self.predictor.reference_dbm
        levels_db.fill(np.nan)
        for beam, level_dbm in rsrp_dbm.items():
            if beam not in self._columns:
                raise InputError(f"beam {beam!r} is not one of the predictor's {self.predictor.describe_numbers()}")
            if not isfinite(level_dbm):
                raise InputError(
                    f"beam {beam}: the level must be finite, not {level_dbm}; leave out what was not heard"
                )
            levels_db[self._columns[beam]] = level_dbm - reference_dbm
        infer(*self._arguments)
        served, *ranked = self._beams[0].tolist()
        (probability, loss_db), (novelty, _, wanted) = self._scores[0, 0].tolist(), self._fit[0].tolist()
        measure = [self._numbers[column] for column in ranked[: int(wanted)]]
        return Decision(self._numbers[served], probability, loss_db, novelty, measure)
