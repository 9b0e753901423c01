"""Group users whose reports have the same shape, which needs no model of the array."""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.learn.recovery.observations import Observations

_UNREPORTED_SHARE = 0.6  # the typical amplitude of an unreported beam, against its upper bound


def standardised(values: Floats, axis: int) -> Floats:
    """Centre and scale along `axis`, so that dot products are correlations."""
    centred = values - values.mean(axis=axis, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=axis, keepdims=True) + np.float32(1e-9)))


def typical_amplitudes(observations: Observations) -> Floats:
    """Return the amplitudes (users, probes), with a typical value where there is only a bound, or none."""
    guess = np.where(observations.missing, 1, _UNREPORTED_SHARE * observations.high)
    return np.where(observations.low > 0, observations.low, guess).astype(np.float32)


def shapes_of(observations: Observations) -> Floats:
    """Return each user's standardised amplitudes (users, probes)."""
    return standardised(typical_amplitudes(observations), axis=1)


def clustered(shapes: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the centres (clusters, probes) and sizes of up to `count` clusters, by spherical k-means."""
    centres = shapes[rng.permutation(len(shapes))[:count]]
    for _ in range(4):
        members = (shapes @ centres.T).argmax(axis=1) == np.arange(len(centres))[:, None]
        members = members[members.any(axis=1)].astype(np.float32)
        centres = standardised(members @ shapes, axis=1)
    return centres, members.sum(axis=1)
