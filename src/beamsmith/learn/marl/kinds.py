"""Moves that gradients cannot make: takeovers by idle agents, and the start, split and cleaning of kinds of user."""

import equinox as eqx
import numpy as np
from numpy.typing import ArrayLike

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid
from beamsmith.antenna.phases import weights_of
from beamsmith.core.arrays import Complexes, Floats, Ints, complex_normal, squared_magnitude
from beamsmith.learn.marl.critic import CentralCritic, Sessions, newcomers_gains, packed
from beamsmith.learn.wolpertinger.angles import indices_of

_START_NOISE = 0.5
_MOST_TAKEOVERS = 3
_LEAST_NEPERS = 0.01  # keeps every agent and every kind in the draw
_RARE = 0.15  # of an even share
_MOST_SPLITS = 4
_SPLIT_SPREAD = 0.3  # against parts of 0.7, so the two halves start alike
_DRAWN_DIRECTIONS = 384
_PEAK_MARGIN = 3.0  # the largest of N bins of noise exceeds its mean times (ln N + 3) once in 20
_HALVED_AT = 6.0  # times the noise in a bin


def first_kinds(array: AntennaArray, count: int, rng: np.random.Generator) -> Complexes:
    """Return noisy responses (count, elements) toward all directions. To an uncalibrated array they are just noise."""
    directions = direction_grid(array, 4)
    responses = array.response(directions[np.linspace(0, len(directions) - 1, count).astype(int)])
    return responses + _START_NOISE * complex_normal(rng, responses.shape)


def draw_takeovers(critic: CentralCritic, shares: Floats, beams: Ints, bits: int, rng: np.random.Generator) -> Ints:
    """Return `beams` (agents, elements), of which up to three are now matched to a kind of user.

    The less an agent would be missed, and the more that a kind's beam would add, the likelier they are to be drawn.
    """
    vectors, floors = _vectors(critic), np.exp(np.asarray(critic.log_floors))

    def levels(phase_indices: Ints) -> Floats:
        return np.asarray(np.log(squared_magnitude(weights_of(phase_indices, bits) @ vectors.T) + floors))

    matched, changed = indices_of(-np.angle(vectors), bits), beams.copy()
    offered = levels(matched)
    for _ in range(1 + rng.integers(_MOST_TAKEOVERS)):
        served = levels(changed)
        ranked = np.sort(served, axis=0)
        missed = (served - ranked[max(len(beams) - 2, 0)]).clip(0) @ shares
        added = (offered - ranked[-1]).clip(0) @ shares
        changed[_draw((missed + _LEAST_NEPERS) ** -2, rng)] = matched[_draw((added + _LEAST_NEPERS) ** 4, rng)]
    return changed


def split_common_kinds(critic: CentralCritic, shares: Floats, rng: np.random.Generator) -> tuple[CentralCritic, Floats]:
    """Replace a few kinds that hardly any user is of with disturbed copies of common ones."""
    vectors, log_floors, shares = np.array(critic.vectors), np.array(critic.log_floors), np.array(shares)
    for rare in np.flatnonzero(shares < _RARE / len(shares))[:_MOST_SPLITS]:
        common = _draw(shares**2, rng)
        vectors[:, rare] = vectors[:, common] + _SPLIT_SPREAD * rng.standard_normal(len(vectors))
        log_floors[rare] = log_floors[common]
        shares[[rare, common]] = shares[common] / 2
    return _with(critic, vectors, log_floors), shares


def admit_direction(
    critic: CentralCritic, shares: Floats, batch: Sessions, array: AntennaArray, bits: int, rng: np.random.Generator
) -> tuple[CentralCritic, Floats]:
    """Replace the rarest kind with that of some random directions which best explains the users whom no kind does."""
    vectors, log_floors, shares = np.array(critic.vectors), np.array(critic.log_floors), np.array(shares)
    drawn = packed(array.response(rng.choice(direction_grid(array, 4), _DRAWN_DIRECTIONS)))
    gains = newcomers_gains(critic, _with(critic, drawn, np.zeros(_DRAWN_DIRECTIONS, np.float32)), batch, bits)
    rare = shares.argmin()
    vectors[:, rare], log_floors[rare], shares[rare] = np.asarray(drawn)[:, np.argmax(gains)], 0, 1 / len(shares)
    return _with(critic, vectors, log_floors), shares


def clean_kinds(critic: CentralCritic, array: AntennaArray) -> CentralCritic:
    """Damp the weak directions of each kind that has a clear strong one. They are mostly the noise of learning.

    A bin of the angular spectrum with power p is scaled by p / (p + 6 n), where the median bin gives the noise n.
    An uncalibrated array's kinds have no such peak, and are left alone.
    """
    if array.grid_shape is None:
        return critic
    spectra = np.fft.fft2(_vectors(critic).reshape(-1, *array.grid_shape))
    power = squared_magnitude(spectra) + 1e-12
    noise = np.median(power, axis=(1, 2), keepdims=True) / np.log(2)
    peaked = power.max(axis=(1, 2), keepdims=True) > noise * (np.log(array.elements) + _PEAK_MARGIN)
    vectors = np.fft.ifft2(spectra * power / (power + peaked * _HALVED_AT * noise))
    return _with(critic, packed(vectors.reshape(len(vectors), -1)), critic.log_floors)


def _with(critic: CentralCritic, vectors: ArrayLike, log_floors: ArrayLike) -> CentralCritic:
    changed: CentralCritic = eqx.tree_at(lambda each: (each.vectors, each.log_floors), critic, (vectors, log_floors))
    return changed


def _vectors(critic: CentralCritic) -> Complexes:
    real, imaginary = np.split(np.asarray(critic.vectors).T, 2, axis=1)
    return np.asarray(real + 1j * imaginary)


def _draw(odds: Floats, rng: np.random.Generator) -> int:
    return int(rng.choice(len(odds), p=odds.astype(float) / odds.sum(dtype=float)))
