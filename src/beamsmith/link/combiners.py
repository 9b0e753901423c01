"""The user's own beams."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.phases import nearest_indices, weights_of
from beamsmith.core.arrays import Complexes

_OVERSAMPLING = 2


def user_codebook(array: AntennaArray, bits: int | None = 3) -> Complexes:
    """Return a user's combiners (beams, user antennas): a twice oversampled DFT over polarisations, rows and columns.

    >>> user_codebook(AntennaArray.parse("1x4")).shape
    (8, 4)
    """
    weights = np.ones((1, 1), complex)
    for size in (array.polarisations, *(array.grid_shape or (array.elements,))):
        if size > 1:
            count = _OVERSAMPLING * size
            weights = np.kron(weights, np.exp(2j * np.pi * np.outer(np.arange(count), np.arange(size)) / count))
    if bits is None:
        return np.asarray(weights / weights.shape[1] ** 0.5, np.complex64)
    return weights_of(np.unique(nearest_indices(weights, bits), axis=0), bits).astype(np.complex64)
