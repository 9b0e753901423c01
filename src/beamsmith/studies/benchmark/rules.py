"""What every entrant is held to: the size of its answer, its phase shifters, and its budget."""

from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.settings import Settings
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.prediction.design import Predicting
from beamsmith.learn.probing.goal import Goal
from beamsmith.radio.protocol import Budget, Radio
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports

MOST_SERVING_BEAMS = 128  # or one for each element, if that is more


@dataclass(frozen=True)
class Rules:
    """A learner returns `beams` beams. A predictor sweeps as many, hears of `reported`, and asks for `refine` more."""

    beams: int
    bits: int
    refine: int
    reported: int | None
    snr_db: float

    def __post_init__(self) -> None:
        check_range("the SNR in dB", self.snr_db, -50, 200)
        _ = self.goal, self.predicting

    @property
    def goal(self) -> Goal:
        """Ours keeps no coverage floor here, because the other entrants keep none."""
        return Goal(self.beams, self.bits, floor=None)

    @property
    def predicting(self) -> Predicting:
        return Predicting(self.refine, self.reported)

    @property
    def receiver(self) -> Receiver:
        return Receiver(self.snr_db)


def loadable(weights: Complexes, bits: int, elements: int) -> Complexes:
    """Return the weights (beams, elements), or refuse those that phase shifters of these bits cannot make."""
    weights = np.asarray(weights)
    if weights.ndim != 2 or weights.shape[1] != elements:
        raise InputError(f"beams must have shape (beams, {elements}), not {weights.shape}")
    if not (np.isfinite(weights).all() and np.allclose(Settings.nearest(weights, bits).weights, weights, atol=1e-4)):
        raise InputError(
            f"its beams are not those of {bits}-bit phase shifters; Codebook(weights, radio.array, bits) rounds them"
        )
    return weights


class EntrantsRadio(Radio):
    """Passes on beams that the hardware can make. The account is kept by the radio behind it, so nothing is free."""

    def __init__(self, radio: Radio, bits: int, users: int) -> None:
        super().__init__(radio.array, Budget(max_transmissions=radio.budget.max_transmissions))
        self.users, self.reported = users, radio.reported
        self._measure, self._bits = radio.measure, bits

    def sweep(self, weights: Complexes, users: Ints | None) -> Reports:
        return self._measure(loadable(weights, self._bits, self.array.elements), users)
