"""The narrowband channels of a few random paths on which hybrid precoders are usually compared."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.core.arrays import Complexes, complex_normal, from_db, squared_magnitude
from beamsmith.core.errors import check_range


@dataclass(frozen=True, eq=False)
class SparseChannels:
    """`matrices` (draws, users, user antennas, N), and each path's response at the base station and at the user.

    `responses` is (draws, users, paths, N) and `user_responses` is (draws, users, paths, user antennas).
    """

    matrices: Complexes
    responses: Complexes
    user_responses: Complexes
    array: AntennaArray
    user_array: AntennaArray

    @classmethod
    def draw(
        cls,
        array: AntennaArray,
        user_array: AntennaArray,
        draws: int,
        rng: np.random.Generator,
        users: int = 4,
        paths: int = 5,
    ) -> Self:
        """H = Σ α a_user a_baseᵀ / √paths with α ~ CN(0, 1), so an entry has unit mean power.

        Paths lie in the horizontal plane. They leave within ±60° and arrive from anywhere.
        """
        check_range("the number of paths", min(draws, users, paths), 1, np.inf)
        check_range("the size of the draws", draws * users * array.elements * (paths + user_array.elements), 1, 1e8)
        shape = (draws, users, paths)
        level = np.full(shape, np.pi / 2)
        responses = array.response(unit_vectors(level, rng.uniform(-np.pi / 3, np.pi / 3, shape)))
        user_responses = user_array.response(unit_vectors(level, rng.uniform(-np.pi, np.pi, shape)))
        gains = complex_normal(rng, (*shape, 1)) / paths**0.5
        return cls((gains * user_responses).mT @ responses, responses, user_responses, array, user_array)

    def noisy(self, snr_db: float, rng: np.random.Generator) -> Self:
        """Return what a base station believes: matrices and responses, each with noise `snr_db` below its power."""

        def blur(values: Complexes) -> Complexes:
            power = squared_magnitude(values).mean(axis=(-2, -1), keepdims=True)
            return np.asarray(values + np.sqrt(power * from_db(-snr_db)) * complex_normal(rng, values.shape))

        blurred = {name: blur(getattr(self, name)) for name in ("matrices", "responses", "user_responses")}
        return replace(self, **blurred)  # type: ignore[arg-type]

    def uncalibrated(self, factors: Complexes) -> Self:
        """Multiply the elements by unknown `factors` (N,) or (draws, 1, 1, N). The responses stay as drawn."""
        return replace(self, matrices=self.matrices * factors)

    def channel_set(self, draw: int) -> ChannelSet:
        """Return the users of one draw, for a simulated radio or a `Cell`."""
        matrices = self.matrices[draw][:, None, :, None, :].astype(np.complex64)
        return ChannelSet(matrices, self.array, offsets_hz=np.zeros(1), user_array=self.user_array)
