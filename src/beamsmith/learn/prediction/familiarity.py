"""Are these reports of the predictor's beams at all? One user cannot tell, but a crowd can."""

import numpy as np

from beamsmith.codebook.prediction.predictor import Choices, Predictor
from beamsmith.core.arrays import Floats

_FEWEST_USERS = 20
_FOREIGN_MISFIT = 0.3  # of the strange misfit


def foreignness(predictor: Predictor, levels_dbm: Floats, choices: Choices) -> str | None:
    """Say why reports (users, beams) look like those of another codebook, if they do.

    Examples with a serving table cover every direction, so a crowd that fits none of them was hearing other beams.
    Those of `select` cover only the log, so there a crowd must also report most of the beams to show that.
    """
    if len(levels_dbm) >= _FEWEST_USERS and np.isnan(levels_dbm[:, predictor.swept]).all():
        return "no user reports any of the swept beams, so these look like reports of another codebook"
    telling = predictor.has_serving_table or np.mean(~np.isnan(levels_dbm)) > 0.5
    misfit = np.median(choices.misfit) / predictor.likelihood.strange_misfit
    if telling and len(choices.misfit) >= _FEWEST_USERS and misfit > _FOREIGN_MISFIT:
        return "most users look like nobody in the predictor's log, so these look like reports of another codebook"
    return None
