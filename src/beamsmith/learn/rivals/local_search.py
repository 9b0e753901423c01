"""Random local search: the control that shows what a budget buys with no learning at all."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beamsmith.antenna.phases import weights_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import Floats, Ints
from beamsmith.learn.runs import Run
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import RSRP_RANGE_DBM

_VARIANTS = 15
_LEAST_CHANGED, _MOST_CHANGED = 0.03, 0.3  # shares of the elements


def learn_by_local_search(
    radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run | None = None, listeners: int | None = None
) -> Codebook:
    """Start from steering beams. In turn, send each beam with random variants of it, and keep the best reported one.

    With `listeners`, each round after the first asks a new sample of that many users, which saves reports.
    """
    search = _Search(radio, steering_codebook(radio.array, beams, bits).phase_indices, bits, listeners, rng)
    cost, settings = beams * (_VARIANTS + 2), {"bits": bits} | ({"listeners": listeners} if listeners else {})
    for _ in (run or Run()).rounds("Local search", radio, rng, search, lambda: search.beams, cost, settings):
        search.play_round()
    return Codebook.from_indices(search.beams, bits, radio.array, method="local-search")


class _Search:
    def __init__(self, radio: Radio, beams: Ints, bits: int, listeners: int | None, rng: np.random.Generator) -> None:
        self._radio, self.beams, self._bits, self._rng = radio, beams, bits, rng
        self._listeners, self._population = listeners or np.inf, 0

    def play_round(self) -> None:
        sample = None
        if self._population > self._listeners:
            sample = self._rng.choice(self._population, int(self._listeners), replace=False)
        levels_dbm = self._measure(self.beams, sample)
        users, beams = levels_dbm.shape
        self._population = self._population or users
        for beam in range(beams):
            others_dbm = np.delete(levels_dbm, beam, axis=1).max(axis=1, initial=-np.inf)
            # Ask its own users and as many again, those whom it most nearly serves.
            own = np.count_nonzero(levels_dbm[:, beam] >= others_dbm)
            asked = np.argsort(others_dbm - levels_dbm[:, beam], kind="stable")[: own + -(-users // beams)]
            sent = self._variants(self.beams[beam])
            heard_dbm = self._measure(sent, asked if sample is None else sample[asked])
            best = np.maximum(heard_dbm, others_dbm[asked, None]).sum(axis=0).argmax()
            self.beams[beam], levels_dbm[asked, beam] = sent[best], heard_dbm[:, best]

    def _variants(self, beam: Ints) -> Ints:
        """Return the beam, then copies in which a random share of the elements is turned by up to an eighth."""
        shares = np.exp(self._rng.uniform(np.log(_LEAST_CHANGED), np.log(_MOST_CHANGED), (_VARIANTS, 1)))
        changed = self._rng.random((_VARIANTS, len(beam))) < shares
        sizes = self._rng.integers(max((1 << self._bits) // 8, 1), size=changed.shape) + 1
        turns = changed * sizes * self._rng.choice([-1, 1], changed.shape)
        return np.vstack([beam, (beam + turns) % (1 << self._bits)])

    def _measure(self, phase_indices: Ints, users: Ints | None) -> Floats:
        levels_dbm = self._radio.measure(weights_of(phase_indices, self._bits), users).rsrp_dbm
        return np.nan_to_num(levels_dbm, nan=RSRP_RANGE_DBM[0])

    def state(self) -> dict[str, Any]:
        return {"beams": self.beams, "population": self._population}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.beams, self._population = state["beams"], int(state.get("population", 0))
