"""The prediction task: held-out users report a sweep and some follow-ups, and a predictor names their beams."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.calibration.options import Landmarks
from beamsmith.learn.prediction.learner import predict_from_reports
from beamsmith.learn.prediction.trial import as_reported
from beamsmith.learn.probing.learner import trusted_estimate
from beamsmith.learn.probing.probes import design_probes
from beamsmith.radio.protocol import Radio
from beamsmith.studies.benchmark.rules import MOST_SERVING_BEAMS, Rules, loadable

_TABLES = "swept", "serving"


class BeamChooser(Protocol):
    """What a predictor in the benchmark offers. Beams are numbered through `swept`, and then on through `serving`.

    `rsrp_dbm` is (users, swept + serving beams), with NaN where there is no report. It may also have the method
    `follow_ups(rsrp_dbm, count)`, which returns up to `count` beams (users, count) for each user to measure next.
    """

    @property
    def swept(self) -> Codebook: ...

    @property
    def serving(self) -> Codebook: ...

    def choose(self, rsrp_dbm: Floats) -> Ints:
        """Return the beam (users,) on which each user is to be served."""


@dataclass(frozen=True, eq=False)
class CodebookChooser:
    """A codebook with a predictor, as a `BeamChooser`."""

    swept: Codebook
    serving: Codebook

    @classmethod
    def of(cls, codebook: Codebook) -> Self:
        return cls(codebook, codebook.serving)

    def follow_ups(self, rsrp_dbm: Floats, count: int) -> Ints:
        return self.swept.predictor.choose(rsrp_dbm, count)[1].beams

    def choose(self, rsrp_dbm: Floats) -> Ints:
        return self.swept.predictor.rank(rsrp_dbm).beams[:, 0]


def our_predictor(radio: Radio, rules: Rules, budget: int, rng: np.random.Generator) -> Codebook:
    """Spend the budget on one sweep of probes, and design from its reports alone, with no positions."""
    probes = design_probes(radio.array, rules.bits, budget, rng)
    reports = radio.measure(probes.weights)
    estimate = trusted_estimate(reports, probes, rules.goal, rng, None, Landmarks())
    return predict_from_reports(reports, probes, estimate, rules.goal, rules.predicting, rng).codebook


def beams_of(chooser: BeamChooser, rules: Rules, elements: int) -> Complexes:
    """Return the swept and then the serving weights, or refuse a chooser that breaks the rules."""
    if not (hasattr(chooser, "choose") and all(isinstance(getattr(chooser, name, None), Codebook) for name in _TABLES)):
        raise InputError("a predictor needs the codebooks `swept` and `serving`, and the method `choose`")
    check_range("the number of swept beams", len(chooser.swept), 1, rules.beams)
    check_range("the number of serving beams", len(chooser.serving), 1, max(MOST_SERVING_BEAMS, elements))
    return np.concatenate([loadable(getattr(chooser, name).weights, rules.bits, elements) for name in _TABLES])


def search(chooser: BeamChooser, levels_dbm: Floats, swept: int, rules: Rules) -> tuple[Ints, int]:
    """Return the beam that each user ends on, and how many it measured of `levels_dbm` (users, beams)."""
    users, beams = levels_dbm.shape
    known, rows, measured = np.full((users, beams), np.nan), np.arange(users)[:, None], swept
    known[:, :swept] = as_reported(levels_dbm[:, :swept], rules.reported)
    if rules.refine and hasattr(chooser, "follow_ups"):
        asked = _beam_numbers(chooser.follow_ups(known.copy(), rules.refine), "follow_ups", 2, users, beams)
        check_range("the number of follow-ups", asked.shape[1], 1, rules.refine)
        known[rows, asked] = np.fmax(as_reported(levels_dbm[rows, asked], rules.reported), known[rows, asked])
        measured += asked.shape[1]
    return _beam_numbers(chooser.choose(known), "choose", 1, users, beams), measured


def _beam_numbers(answer: Any, method: str, dimensions: int, users: int, beams: int) -> Ints:
    numbers = np.asarray(answer)
    if numbers.dtype.kind not in "iu" or numbers.ndim != dimensions or len(numbers) != users:
        shape = f"({users},)" if dimensions == 1 else f"({users}, count)"
        raise InputError(f"`{method}` must return integers of shape {shape}, not {numbers.dtype} {numbers.shape}")
    if ((numbers < 0) | (numbers >= beams)).any():
        raise InputError(f"`{method}` named a beam outside 0 to {beams - 1}")
    return numbers
