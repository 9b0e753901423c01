"""Make a predictor's probabilities true, on users who took no part in its table."""

from dataclasses import replace

import numpy as np

from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.core.arrays import Floats, Ints

_TEMPERS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2)
_TRUSTS = np.linspace(0.6, 0.995, 40)
_FEWEST_USERS = 30
_STRANGE, _LEAST_STRANGE_MISFIT = 4.0, 6.0  # times the misfit that one user in ten passes


def calibrated(predictor: Predictor, reports_dbm: Floats, best: Ints) -> Likelihood:
    """Return the likelihood with the `temper` and `trust` that best tell when the served beam is the `best` column.

    That is temperature scaling (Guo and others, 2017) by the log score. Users' misfits also set what is strange.
    """
    if len(best) < _FEWEST_USERS:
        return predictor.likelihood
    usual_misfit = float(np.quantile(predictor.rank(reports_dbm).misfit, 0.9))
    base = replace(predictor.likelihood, strange_misfit=max(_STRANGE * usual_misfit, _LEAST_STRANGE_MISFIT), trust=1.0)
    scores = {}
    for temper in _TEMPERS:
        choices = predictor.with_likelihood(replace(base, temper=temper)).rank(reports_dbm)
        right = choices.beams == predictor.numbers[best, None]
        chances = choices.probability * _TRUSTS + (1 - _TRUSTS) / predictor.beams
        means = np.log(np.where(right, chances, 1 - chances) + 1e-9).mean(axis=0)
        scores[temper, float(_TRUSTS[means.argmax()])] = means.max()
    temper, trust = max(scores, key=scores.__getitem__)
    return replace(base, temper=temper, trust=trust)
