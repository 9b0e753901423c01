"""How good a codebook is for a set of users."""

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.polarisations import PolarisedUsers
from beamsmith.core.arrays import Complexes, Floats, to_db

MAX_LOSS_DB = 100.0  # a user in an exact null would otherwise make every mean infinite


def loss_db(users: Covariances | PolarisedUsers, weights: Complexes) -> Floats:
    """Return each user's 10 log10(equal-gain bound / power of its best beam). Users with no signal get NaN."""
    with np.errstate(invalid="ignore"):
        return np.minimum(-to_db(users.power(weights).max(axis=1) / users.bound), MAX_LOSS_DB)
