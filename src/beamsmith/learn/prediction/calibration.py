"""Make a predictor's probabilities true, on users who took no part in its table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.core.arrays import Floats, Ints

_TEMPERS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2)
_TRUSTS, _FAVOURS = 1 - np.geomspace(0.4, 0.005, 16), np.array([1, 0.7, 1.4, 2, 2.8, 4, 6])
_MOST_ESTIMATED_FAVOUR = 1.4  # estimated users are easier than true ones: at 2, a district's 91 % came true in 78 %
_FEWEST_USERS = 30
_STRANGE, _LEAST_STRANGE_MISFIT = 6.0, 1.0  # the first is a multiple of the misfit that one user in ten passes


def calibrated(cases: Sequence[tuple[Predictor, Floats, Ints]]) -> Likelihood:
    """Take predictors of one likelihood, each with reports (users, beams) and the users' truly best columns.

    Return the likelihood whose `temper`, `trust` and `favour` best tell when the served beam is the best. That is
    temperature scaling (Guo and others, 2017) by the log score. The users' misfits also set what counts as strange.
    """
    first = cases[0][0]
    misfits = np.concatenate([predictor.rank(reports).misfit for predictor, reports, _ in cases])
    strange_misfit = max(_STRANGE * float(np.quantile(misfits, 0.9)), _LEAST_STRANGE_MISFIT)
    base = replace(first.likelihood, strange_misfit=round(strange_misfit, 3))
    if len(misfits) < _FEWEST_USERS:
        return base
    scores = np.zeros((len(_TEMPERS), len(_FAVOURS), len(_TRUSTS)))
    for predictor, reports, best in cases:
        refined = ~np.isnan(np.delete(reports, predictor.swept, axis=1)).all(axis=1)
        for row, temper in enumerate(_TEMPERS):
            choices = predictor.with_likelihood(replace(base, temper=temper, trust=1.0, favour=1.0)).rank(reports)
            chances = (choices.probability * _TRUSTS + (1 - _TRUSTS) / first.beams)[:, None]
            favours = (_FAVOURS ** (refined * (1 - choices.novelty))[:, None])[..., None]
            chances = favours * chances / (1 + (favours - 1) * chances)
            right = (choices.beams == first.numbers[best, None])[..., None]
            scores[row] += np.log(np.where(right, chances, 1 - chances) + 1e-9).sum(axis=0)
    if first.has_serving_table:
        scores[:, _FAVOURS > _MOST_ESTIMATED_FAVOUR] = -np.inf
    temper, favour, trust = map(int, np.unravel_index(scores.argmax(), scores.shape))
    return replace(base, temper=_TEMPERS[temper], trust=round(float(_TRUSTS[trust]), 3), favour=float(_FAVOURS[favour]))
