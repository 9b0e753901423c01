"""An array's responses to a whole grid of directions, without ever storing them all."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid
from beamsmith.antenna.hardware import Hardware
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import chunks, map_threads

_VALUES_PER_CHUNK = 1 << 19


@dataclass(frozen=True, eq=False)
class ResponseGrid:
    """The responses (directions, elements) to `directions` are the Kronecker product of `up` and `across`.

    On a panel those are (heights, rows) and (widths, columns), so a product with all the responses is two small ones,
    and takes a twentieth of the work at 32 × 32. For any other array `up` is [[1]], and `across` holds them whole.
    """

    directions: Floats
    up: Complexes
    across: Complexes

    @classmethod
    def of(cls, array: AntennaArray, oversampling: float) -> Self:
        """Return the responses to `direction_grid`."""
        return cls.toward(array, direction_grid(array, oversampling))

    @classmethod
    def toward(cls, array: AntennaArray, directions: Floats) -> Self:
        """Take `directions` (count, 3) that list the same cosines along y for each cosine along z in turn."""
        shape = array.grid_shape
        if shape is None or min(shape) == 1:
            return cls(directions, np.ones((1, 1), np.complex64), array.response(directions).astype(np.complex64))
        positions = array.positions_wavelengths.reshape(*shape, 3)
        cosines = directions.reshape(len(np.unique(directions[:, 2])), -1, 3)
        turns = np.outer(cosines[:, 0, 2], positions[:, 0, 2]), np.outer(cosines[0, :, 1], positions[0, :, 1])
        return cls(directions, *(np.exp(2j * np.pi * each).astype(np.complex64) for each in turns))

    def __len__(self) -> int:
        return len(self.directions)

    def responses(self, chosen: Ints) -> Complexes:
        """Return the responses (chosen, elements) to these directions."""
        height, width = np.divmod(chosen, len(self.across))
        return (self.up[height, :, None] * self.across[width, None]).reshape(len(chosen), -1)

    def fields(self, radiated: Complexes) -> Complexes:
        """Return radiated @ responsesᵀ, (..., directions), for weights (..., elements)."""
        return _times_kronecker(radiated, self.up.T, self.across.T)

    def combined(self, amounts: Complexes) -> Complexes:
        """Return amounts @ responses, (..., elements), for amounts (..., directions)."""
        return _times_kronecker(amounts, self.up, self.across)

    def nearness(self, chosen: Ints) -> Floats:
        """Return |a·b̄|² / N² between these directions: 1 for equal ones, falling to 0.4 half a beamwidth apart."""
        height, width = np.divmod(chosen, len(self.across))
        return np.asarray(_overlaps(self.up, height, height) * _overlaps(self.across, width, width))

    def spread(self, chosen: Ints, amounts: Floats) -> Floats:
        """Return Σ_chosen amount × nearness², for every direction."""
        height, width = np.divmod(chosen, len(self.across))
        up, across = _overlaps(self.up, height, slice(None)), _overlaps(self.across, width, slice(None))
        return np.asarray((amounts * up.T**2) @ across**2).ravel()

    def likeliest(self, channels: Complexes, hardware: Hardware) -> tuple[Ints, Floats]:
        """Return the direction of the one path that best matches each channel (count, ports), and the share matched."""
        steady = replace(hardware, state_errors=None)
        if hardware.coupling is None:
            path_power = squared_magnitude(steady.radiated(np.ones(channels.shape[1], complex))).sum()
        else:
            path_power = squared_magnitude(self.fields(steady.radiated(np.eye(channels.shape[1]) + 0j))).sum(axis=0)

        def search(part: slice) -> tuple[Ints, Floats]:
            matched = squared_magnitude(self.fields(steady.radiated(channels[part].conj())))
            matched /= np.float32(path_power + 1e-12)
            return matched.argmax(axis=1), matched.max(axis=1)

        best, matched = zip(*map_threads(search, chunks(len(channels), _VALUES_PER_CHUNK // len(self))), strict=True)
        return np.concatenate(best), np.concatenate(matched) / (squared_magnitude(channels).sum(axis=1) + 1e-30)


def _times_kronecker(vectors: Complexes, outer: Complexes, inner: Complexes) -> Complexes:
    """Return vectors @ kron(outer, inner), in single precision."""
    sums = vectors.astype(np.complex64, copy=False).reshape(-1, len(inner)) @ inner
    sums = sums if outer.size == 1 else outer.T @ sums.reshape(-1, len(outer), inner.shape[1])
    return np.asarray(sums.reshape(*vectors.shape[:-1], -1))


def _overlaps(factor: Complexes, rows: Ints, others: Ints | slice) -> Floats:
    distinct, repeated = np.unique(rows, return_inverse=True)
    return squared_magnitude(factor[distinct].conj() / factor.shape[1] @ factor[others].T)[repeated]
