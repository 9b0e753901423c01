"""The one optimiser: it climbs any objective of the weights that gives its value and its gradient."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from beamsmith.antenna.phases import nearest_indices, phase_levels, weights_of
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude

_MOMENTUM_RATE, _ENERGY_RATE = 0.15, 0.05  # 1 − β₁ and 1 − β₂: short memories, for climbs of a few hundred steps
_ROUNDING_STAGES, _STAGE_STEPS, _STAGE_RATE_RAD = 12, 20, 0.06


class Score(NamedTuple):
    """Adding δ to one weight changes `value` by about 2 Re(δ × gradient) + |δ|² × curvature.

    For a function f of the powers |z|², where z = channels @ weights.T, the gradient is (f′ conj(z)).T @ channels.
    """

    value: float
    gradient: Complexes
    curvature: Floats | float = 0.0


Scorer: TypeAlias = Callable[[Complexes, int | None], Score]
"""Scores weights (..., beams, elements) at a step of the climb, which may pick a batch of users or a softness.

The step is None when the exact value on all users is wanted. At other steps only the gradient is read.
"""


def unit_weights(phases: Floats) -> Complexes:
    """Return exp(jφ) / √N for phases (..., N), in single precision."""
    weights = np.empty(phases.shape, np.complex64)
    weights.real, weights.imag = np.cos(phases), np.sin(phases)
    return weights * np.float32(phases.shape[-1] ** -0.5)


def falling(rate_rad: float, steps: int) -> list[float]:
    """Return step sizes that fall evenly from `rate_rad` toward zero.

    >>> falling(0.4, 2)
    [0.4, 0.2]
    """
    return [rate_rad * (1 - step / steps) for step in range(steps)]


class Optimiser:
    """Adam (Kingma and Ba, 2015) on `phases` (..., beams, elements), with one second moment for each beam.

    Calls to `climb` carry on from each other, so an objective may change between them.
    """

    def __init__(self, phases: Floats) -> None:
        self.phases, self.step = phases.copy(), 0
        self._momentum, self._energy = np.zeros_like(phases), np.zeros_like(phases[..., :1])
        self._free = np.ones(phases.shape, bool)

    def weights(self, bits: int | None = None) -> Complexes:
        """Return the present beams, with their phases rounded if `bits` is given."""
        weights = unit_weights(self.phases)
        return weights if bits is None else weights_of(nearest_indices(weights, bits), bits)

    def climb(self, scorer: Scorer, rates_rad: Iterable[float], bits: int | None = None) -> None:
        """Take a step of each size. With `bits`, the gradient is taken at the rounded beams."""
        for rate_rad in rates_rad:
            weights = self.weights(bits)
            slopes = -(weights * scorer(weights, self.step).gradient).imag
            self.step += 1
            self._momentum += _MOMENTUM_RATE * (slopes - self._momentum)
            self._energy += max(_ENERGY_RATE, 1 / self.step) * ((slopes**2).mean(axis=-1, keepdims=True) - self._energy)
            self.phases += rate_rad * (self._free * self._momentum) / np.sqrt(self._energy + 1e-30)

    def round_gradually(self, scorer: Scorer, bits: int) -> Ints:
        """Fix the phases a few at a time, nearest first, while the others make up for it. Return the indices."""
        level_rad = np.float32(2 * np.pi / (1 << bits))
        for stage in range(1, _ROUNDING_STAGES + 1):
            nearest = np.rint(self.phases / level_rad) * level_rad
            ranks = np.where(self._free, np.abs(self.phases - nearest), -1).argsort(axis=-1).argsort(axis=-1)
            self._free = ranks >= ranks.shape[-1] * (1 - (1 - stage / (_ROUNDING_STAGES + 1)) ** 1.5)
            self.phases = np.where(self._free, self.phases, nearest)
            self.climb(scorer, falling(_STAGE_RATE_RAD, _STAGE_STEPS))
        return nearest_indices(self.weights(), bits)


def polish(scorer: Scorer, indices: Ints, bits: int, trials: int = 60) -> Ints:
    """Turn single elements of `indices` (beams, elements) by one level. The result never scores lower.

    The slopes propose moves, at most one for each beam, and the exact value decides.
    """
    levels = phase_levels(bits)
    turns = np.array([1, -1])
    changes = levels[turns, None, None] - 1
    score = scorer(weights_of(indices, bits), None)
    refused, moves = np.zeros((2, *indices.shape), bool), len(indices)
    for _ in range(trials):
        deltas = changes * weights_of(indices, bits)
        gains = 2 * (deltas * score.gradient).real + squared_magnitude(deltas) * score.curvature
        gains = np.where(refused, 0, gains).swapaxes(0, 1).reshape(len(indices), -1)
        beams = np.argsort(-gains.max(axis=1))[: min(moves, np.count_nonzero(gains.max(axis=1) > 0))]
        if not len(beams):
            break
        turn, element = np.divmod(gains[beams].argmax(axis=1), indices.shape[1])
        trial = indices.copy()
        trial[beams, element] = (trial[beams, element] + turns[turn]) % len(levels)
        outcome = scorer(weights_of(trial, bits), None)
        if outcome.value > score.value:
            indices, score = trial, outcome
        elif len(beams) > 1:
            moves = len(beams) // 2
        else:
            refused[turn, beams, element] = True
    return indices
