"""Are these reports of the predictor's beams at all? One user cannot tell, but a crowd can."""

import numpy as np

from beamsmith.codebook.prediction.predictor import Predictor
from beamsmith.core.arrays import Floats

_FEWEST_USERS, _MOST_USERS, _SHUFFLES = 20, 400, 4
_CLEAR_OF_NOISE_DB = 12.0
# On eight sites, true reports had under 0.7 of the misfit of shuffled ones, even from directions never visited.
_LIKE_SHUFFLED, _UNUSUAL = 0.8, 0.06  # the second is a share of the strange misfit


def foreignness(predictor: Predictor, levels_dbm: Floats) -> str | None:
    """Say why reports (users, beams) look like those of another codebook, if they do.

    True reports fit the examples far better than the same reports with the beams' numbers shuffled. A log's own
    examples cover only where it went, so without a serving table users must report most beams to show that.
    """
    heard = ~np.isnan(levels_dbm)
    if len(heard) >= _FEWEST_USERS and not heard[:, predictor.swept].any() and not predictor.has_serving_table:
        return "no user reports any of the swept beams, so these look like reports of another codebook"
    clear = np.fmax.reduce(levels_dbm, axis=1) > predictor.likelihood.noise_dbm + _CLEAR_OF_NOISE_DB
    enough = heard.sum(axis=1) >= (3 if predictor.has_serving_table else predictor.beams / 2)
    sample = levels_dbm[np.flatnonzero(enough & (clear | (not predictor.has_serving_table)))]
    if len(sample) < _FEWEST_USERS:
        return None
    own, shuffled = misfits(predictor, sample[:: -(-len(sample) // _MOST_USERS)])
    if own > _LIKE_SHUFFLED * shuffled and own > _UNUSUAL * predictor.likelihood.strange_misfit:
        return "the reports look like those of another codebook, as they fit no better than with their beams shuffled"
    return None


def misfits(predictor: Predictor, levels_dbm: Floats) -> tuple[float, float]:
    """Return the median misfit of the reports as they are, and with their swept and their other beams shuffled."""
    rng, others = np.random.default_rng(0), np.setdiff1d(np.arange(predictor.beams), predictor.swept)
    shuffled = np.tile(levels_dbm, (_SHUFFLES, 1))
    for columns in predictor.swept, others:
        shuffled[:, columns] = rng.permuted(shuffled[:, columns], axis=1)
    return float(np.median(predictor.rank(levels_dbm).misfit)), float(np.median(predictor.rank(shuffled).misfit))
