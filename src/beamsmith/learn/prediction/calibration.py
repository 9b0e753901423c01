"""Make a predictor's probabilities true, on users who took no part in its table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.core.arrays import Floats, Ints

_TEMPERS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2)
_TRUSTS = np.linspace(0.6, 0.995, 40)
_FEWEST_USERS = 30
_STRANGE, _LEAST_STRANGE_MISFIT = 6.0, 1.0  # the first is a multiple of the misfit that one user in ten passes


def calibrated(cases: Sequence[tuple[Predictor, Floats, Ints]]) -> Likelihood:
    """Take predictors of one likelihood, each with reports (users, beams) and the users' truly best columns.

    Return the likelihood whose `temper` and `trust` best tell when the served beam is the best. That is temperature
    scaling (Guo and others, 2017) by the log score. The users' misfits also set what counts as strange.
    """
    first = cases[0][0]
    misfits = np.concatenate([predictor.rank(reports).misfit for predictor, reports, _ in cases])
    strange_misfit = max(_STRANGE * float(np.quantile(misfits, 0.9)), _LEAST_STRANGE_MISFIT)
    base = replace(first.likelihood, strange_misfit=round(strange_misfit, 3))
    if len(misfits) < _FEWEST_USERS:
        return base
    scores = np.zeros((len(_TEMPERS), len(_TRUSTS)))
    for predictor, reports, best in cases:
        for row, temper in enumerate(_TEMPERS):
            choices = predictor.with_likelihood(replace(base, temper=temper, trust=1.0)).rank(reports)
            chances = choices.probability * _TRUSTS + (1 - _TRUSTS) / first.beams
            right = choices.beams == first.numbers[best, None]
            scores[row] += np.log(np.where(right, chances, 1 - chances) + 1e-9).sum(axis=0)
    row, column = divmod(int(scores.argmax()), len(_TRUSTS))
    return replace(base, temper=_TEMPERS[row], trust=round(float(_TRUSTS[column]), 3))
