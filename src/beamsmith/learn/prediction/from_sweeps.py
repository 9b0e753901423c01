"""A predictor for a radio whose weights are unknown: the log's own sweeps are the examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.learn.prediction.calibration import calibrated
from beamsmith.learn.prediction.design import Predicting
from beamsmith.learn.prediction.shortlist import Shortlist
from beamsmith.learn.prediction.trial import gathered_reports

_MAX_EXAMPLES, _MAX_TABLE_CELLS = 8192, 1_400_000  # which keeps the file under 2 MB
_TUNING_SWEEPS, _FOLDS, _SEARCHED_BEAMS, _SWAPS, _TRIED = 2000, 5, 80, 8, 5
_WORST_LOSS_DB = 15.0
_NOISE_SHARE = 0.8  # of the log's lowest levels. Taking it away shows the differences among weak beams
# Each `Shortlist`'s width, and the share of the level that it ignores.
_SEARCHES = (0.08, 0.8), (0.06, 0.5), (0.12, 0.95), (0.12, 0.7), (0.2, 0.5)
_START = Likelihood(report_error=0.05, model_error=0.02, freedom=6.0, level_weight=8.0, samples=1e4, strange_misfit=1e3)
_GRIDS = {
    "report_error": (0.012, 0.025, 0.05, 0.1, 0.2),
    "model_error": (0.002, 0.006, 0.02, 0.05, 0.1),
    "level_weight": (0.0, 2.0, 8.0, 32.0, 128.0, 512.0),
    "freedom": (2.0, 6.0, 16.0),
}


def predictor_from_sweeps(
    levels_dbm: Floats,
    numbers: Ints,
    blocks: Ints,
    count: int,
    predicting: Predicting,
    rng: np.random.Generator,
    among: Ints | None = None,
) -> Predictor:
    """Choose `count` of the beams in `levels_dbm` (sweeps, beams) to sweep, or of the columns `among`, for the rest.

    Several searches each propose a set. Cross-validation over `blocks` of neighbours picks one, swaps its beams
    for better ones, tunes the likelihood, and calibrates the probabilities.
    """
    most = min(_MAX_EXAMPLES, _MAX_TABLE_CELLS // len(numbers))
    kept = np.sort(rng.permutation(len(levels_dbm))[:most])
    levels_dbm, blocks = levels_dbm[kept], np.unique(blocks[kept], return_inverse=True)[1]
    logged = len(levels_dbm)
    levels_dbm, blocks = _with_midpoints(levels_dbm, blocks, most - logged, rng)
    folds = rng.permutation(blocks.max() + 1)[blocks] % _FOLDS
    spare, among = len(numbers) - count, np.arange(len(numbers)) if among is None else among
    noise_mw = _NOISE_SHARE * from_db(np.quantile(levels_dbm, 0.001))
    signal_mw = np.maximum(from_db(levels_dbm) - noise_mw, 0.1 * noise_mw)
    whole = Predictor.of(
        signal_mw,
        np.arange(count),
        numbers=numbers,
        pointing=_pointing(levels_dbm, numbers),
        refine=min(predicting.refine, spare),
        reported=predicting.reported,
        has_serving_table=False,
    )
    tested = np.sort(rng.permutation(logged)[:_TUNING_SWEEPS])
    losses_db = np.minimum(levels_dbm.max(axis=1, keepdims=True) - levels_dbm, _WORST_LOSS_DB)
    shortlists = [Shortlist(to_db(signal_mw), losses_db, blocks, among, *search, rng) for search in _SEARCHES]

    def trial_of(swept: Sequence[int]) -> _Trial:
        return _Trial(replace(whole, swept=np.sort(swept)), levels_dbm, folds, tested)

    starts = max(round(_SEARCHED_BEAMS * predicting.effort / count), 2)
    trials = [trial_of(shortlists[start % len(shortlists)].best(count, rng)) for start in range(starts)]
    trials.append(trial_of(among[(2 * np.arange(count) + 1) * len(among) // (2 * count)].tolist()))
    likelihood = trials[0].tuned(replace(_START, noise_dbm=round(float(to_db(noise_mw)), 3)))
    least_db, best = min(((trial.loss_db(likelihood), trial) for trial in trials), key=itemgetter(0))
    swept = best.predictor.swept.tolist()
    for swap in range(round(_SWAPS * predicting.effort)):
        leaving, *staying = swept
        swept = [*staying, leaving]
        for beam in [beam for beam in shortlists[swap % len(shortlists)].ranked(staying) if beam != leaving][:_TRIED]:
            trial = trial_of([*staying, beam])
            if (loss_db := trial.loss_db(likelihood)) < least_db:
                least_db, best, swept = loss_db, trial, [*staying, beam]
    return best.predictor.with_likelihood(best.calibrated(best.tuned(likelihood)))


def _with_midpoints(levels_dbm: Floats, blocks: Ints, room: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Add the mean of each two sweeps that follow each other closely. It fills the gap, and has half their noise."""
    steps_db, apart_db = (np.diff(levels, axis=0).std(axis=1) for levels in (levels_dbm, rng.permutation(levels_dbm)))
    close = np.flatnonzero((steps_db < 0.5 * np.median(apart_db)) & (np.diff(blocks) == 0))
    close = rng.permutation(close)[:room]
    return np.vstack([levels_dbm, (levels_dbm[close] + levels_dbm[close + 1]) / 2]), np.append(blocks, blocks[close])


def _pointing(levels_dbm: Floats, numbers: Ints) -> Floats:
    """Take beams to lie side by side in the order of their numbers, and a beamwidth to hold a sweep's top 3 dB."""
    below_db = levels_dbm.max(axis=1, keepdims=True) - levels_dbm
    width = np.clip(np.median((below_db <= 3).sum(axis=1)), 1, max(len(numbers) / 8, 1))
    return np.column_stack([np.arange(len(numbers)) / width, np.zeros(len(numbers))]).round(3)


@dataclass(eq=False)
class _Trial:
    """Predicts each fold's `tested` sweeps from the other folds."""

    predictor: Predictor
    levels_dbm: Floats
    folds: Ints
    tested: Ints

    def __post_init__(self) -> None:
        whole = self.predictor
        self.parts = [
            (whole.subset(self.folds != fold), self.levels_dbm[self.tested[self.folds[self.tested] == fold]])
            for fold in np.unique(self.folds[self.tested])
        ]

    def _reports(self, likelihood: Likelihood, refine: int) -> list[tuple[Predictor, Floats, Floats]]:
        parts = [(predictor.with_likelihood(likelihood), levels) for predictor, levels in self.parts]
        return [(part, gathered_reports(part, levels, refine, logged=True), levels) for part, levels in parts]

    def loss_db(self, likelihood: Likelihood) -> float:
        losses = []
        for predictor, reports, levels in self._reports(likelihood, self.predictor.refine):
            chosen = predictor.columns(predictor.rank(reports).beams)
            losses.append(levels.max(axis=1) - np.take_along_axis(levels, chosen, axis=1)[:, 0])
        return float(np.minimum(np.concatenate(losses), _WORST_LOSS_DB).mean())

    def tuned(self, likelihood: Likelihood) -> Likelihood:
        """Try each setting's values in turn."""
        for name, values in _GRIDS.items():
            likelihood = min((replace(likelihood, **{name: value}) for value in values), key=self.loss_db)
        return likelihood

    def calibrated(self, likelihood: Likelihood) -> Likelihood:
        cases = [case for refine in {0, self.predictor.refine} for case in self._reports(likelihood, refine)]
        return calibrated([(predictor, reports, levels.argmax(axis=1)) for predictor, reports, levels in cases])
