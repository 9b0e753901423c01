"""Example users: copies of the log's users, varied as the places that the log missed would differ from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid, resolvable_beams
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.coverage import users_toward
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, complex_normal, squared_magnitude

_COMPONENTS = 3  # of each user's covariance
_MAX_DIRECTIONS = 1024
_UPWARD_TURN = 0.4  # of the turn across: users stand on the ground
_WIDER_TURN, _FADING_NEPERS, _ECHO_AMPLITUDE = 5, 0.4, 0.25
_SMALL_ARRAY_BEAMS = 8  # the beams of a smaller array are far wider than the angle to a user's neighbours


@dataclass(frozen=True)
class Variety:
    """The usual turn, and the shares of examples that turn wider, turn anywhere, fade, and gain an echo.

    Halving or doubling any default moved the mean loss over eight sites by under 0.1 dB.
    """

    turn_beamwidths: float = 0.13
    wider: float = 0.15
    anywhere: float = 0.15
    faded: float = 0.7
    echoed: float = 0.12


@dataclass(frozen=True, eq=False)
class Examples:
    """Channels (examples, components, elements) whose powers add up to a bound of one, and their true `bound`.

    Each copies the user `sources`. Those that were `turned` may lie at any azimuth.
    """

    channels: Complexes
    bound: Floats
    sources: Ints
    turned: Bools

    def __len__(self) -> int:
        return len(self.bound)

    def gains(self, weights: Complexes) -> Floats:
        """Return power / bound, (examples, beams)."""
        beams = weights.T.astype(np.complex64)
        return np.asarray(sum(squared_magnitude(part @ beams) for part in self.channels.swapaxes(0, 1)))

    def subset(self, chosen: Ints | slice) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))


def examples_of(
    users: Covariances, array: AntennaArray, hardware: Hardware, count: int, variety: Variety, rng: np.random.Generator
) -> Examples:
    """Draw `count` examples from users who have a signal: a smoothed bootstrap (Silverman and Young, 1987).

    A few steps away, a user's weaker paths arrive with other phases and strengths, another user's path may join
    them, and all of them leave at a slightly different angle. Some examples are turned to directions never visited.
    """
    chosen = rng.permutation(users.users)[:count]
    whole = (users.subset(chosen).strongest(_COMPONENTS) / np.sqrt(users.bound[chosen, None, None])).astype(
        np.complex64
    )
    main = _main_paths(whole, array, hardware)
    picks = np.arange(count) % len(chosen)

    fading = np.exp(2j * np.pi * rng.random(count) + _FADING_NEPERS * rng.standard_normal(count))
    fading = np.where(rng.random(count) < variety.faded, fading, 1).astype(np.complex64)
    channels = main[picks] + (whole - main)[picks] * fading[:, None, None]
    echoes = _ECHO_AMPLITUDE * complex_normal(rng, (count, 1)) * (rng.random((count, 1)) < variety.echoed)
    channels[:, 0] += echoes.astype(np.complex64) * main[rng.integers(len(main), size=count), 0]

    beams, lot = resolvable_beams(array), rng.random(count)
    turns = rng.standard_normal((count, 2)) * variety.turn_beamwidths * 2 / np.maximum(beams, _SMALL_ARRAY_BEAMS)
    turns[:, 1] *= _UPWARD_TURN if beams[0] > 1 else 1
    turns[lot < variety.anywhere + variety.wider] *= _WIDER_TURN
    turned = lot < variety.anywhere
    turns[turned, int(beams[0] == 1)] = rng.uniform(-1, 1, turned.sum())
    ports = array.positions_wavelengths[slice(None) if hardware.wiring is None else hardware.wiring, 1:]
    channels *= unit_weights((2 * np.pi * turns @ ports.T).astype(np.float32))[:, None]
    channels /= np.sqrt((np.abs(channels).sum(axis=2) ** 2).sum(axis=1) / array.elements + 1e-20)[:, None, None]
    return Examples(channels, users.bound[chosen[picks]], chosen[picks], turned)


def _main_paths(channels: Complexes, array: AntennaArray, hardware: Hardware) -> Complexes:
    """Return the part of `channels` (users, components, elements) that leaves in each user's strongest direction."""
    oversampling = float(np.clip(_MAX_DIRECTIONS / resolvable_beams(array).prod() / 4, 2, 8))
    paths = users_toward(array, direction_grid(array, oversampling), hardware)
    responses = paths.vectors[paths.starts[:-1]]
    responses = responses / np.linalg.norm(responses, axis=1, keepdims=True)
    best = responses[squared_magnitude(channels[:, 0] @ responses.conj().T).argmax(axis=1)]
    return np.asarray((channels @ best.conj()[:, :, None]) * best[:, None])
