"""The one optimiser: it climbs any objective of the weights that gives its value and its gradient."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from beamsmith.antenna.phases import nearest_indices, phase_levels, weights_of
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import kernel
from beamsmith.core.phasors import phasors

_MOMENTUM_RATE, _ENERGY_RATE = 0.15, 0.05  # 1 − β₁ and 1 − β₂: short memories, for climbs of a few hundred steps
_NEPERS_PER_DB = float(np.log(10) / 20)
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
    return phasors(phases / (2 * np.pi)) * np.float32(phases.shape[-1] ** -0.5)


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
        self._start(phases, phases.shape[-1], 0.0, 0.0)

    @classmethod
    def with_gains(cls, weights: Complexes, step_db: float, range_db: float) -> Self:
        """Start from `weights`, and also climb an attenuator on each element. A step of zero means there are none."""
        optimiser = cls(np.angle(weights))
        if step_db:
            elements = weights.shape[-1]
            settings = np.concatenate([optimiser.phases, -np.log(np.abs(weights) * np.sqrt(elements))], axis=-1)
            step = step_db * _NEPERS_PER_DB
            optimiser._start(settings, elements, step, step * int(range_db / step_db + 1e-9))
        return optimiser

    def _start(self, settings: Floats, elements: int, gain_step: float, gain_range: float) -> None:
        settings = np.array(settings, np.float32, order="C")
        self._settings, self.step = settings, 0
        self.phases, self._attenuations = settings[..., :elements], settings[..., elements:]  # views; nepers
        self._gain_step, self._gain_range = gain_step, gain_range
        self._momentum = np.zeros_like(settings).reshape(-1, settings.shape[-1])
        self._energy = np.zeros(len(self._momentum))
        self._free = np.ones(settings.shape, bool)

    def weights(self, bits: int | None = None) -> Complexes:
        """Return the present beams, with their phases rounded if `bits` is given."""
        weights = unit_weights(self.phases)
        weights = weights if bits is None else weights_of(nearest_indices(weights, bits), bits)
        return weights * np.exp(-self._attenuations) if self._gain_step else weights

    def climb(self, scorer: Scorer, rates_rad: Iterable[float], bits: int | None = None) -> None:
        """Take a step of each size. With `bits`, the gradient is taken at the rounded beams."""
        settings, free = self._settings.reshape(self._momentum.shape), self._free.reshape(self._momentum.shape)
        for rate_rad in rates_rad:
            weights = self.weights(bits)
            gradient = np.ascontiguousarray(scorer(weights, self.step).gradient, np.complex64).reshape(
                len(settings), -1
            )
            self.step += 1
            rows = weights.astype(np.complex64, copy=False).reshape(gradient.shape)
            rates = np.float32(rate_rad), np.float32(max(_ENERGY_RATE, 1 / self.step))
            _adam_step(settings, self._momentum, self._energy, free, rows, gradient, *rates)
            if self._gain_step:
                self._attenuations.clip(0, self._gain_range, out=self._attenuations)

    def round_gradually(self, scorer: Scorer, bits: int) -> Ints:
        """Fix the phases a few at a time, nearest first, while the others make up for it. Return their indices.

        Any attenuators stay free until then, and are fixed in the same way.
        """
        elements = self.phases.shape[-1]
        parts = [(self.phases, self._free[..., :elements], 2 * np.pi / (1 << bits), _ROUNDING_STAGES)]
        if self._gain_step:
            parts.append((self._attenuations, self._free[..., elements:], self._gain_step, _ROUNDING_STAGES // 3))
        for values, free, level, stages in parts:
            for stage in range(1, stages + 1):
                nearest = np.rint(values / np.float32(level)) * np.float32(level)
                ranks = np.where(free, np.abs(values - nearest), -1).argsort(axis=-1).argsort(axis=-1)
                share = 1 - (1 - stage / (stages + (not self._gain_step))) ** 1.5
                free[:] = ranks >= elements * share
                values[:] = np.where(free, values, nearest)
                self.climb(scorer, falling(_STAGE_RATE_RAD, _STAGE_STEPS))
        return nearest_indices(self.weights(), bits)


@kernel
def _adam_step(
    settings: Floats,  # (beams, N phases and then any N attenuations), as are `momentum` and `free`
    momentum: Floats,
    energy: Floats,  # (beams,)
    free: Bools,
    weights: Complexes,  # (beams, N), as is `gradient`
    gradient: Complexes,
    rate_rad: np.float32,
    energy_rate: np.float32,
) -> None:
    elements, count = weights.shape[1], settings.shape[1]
    for beam in range(len(settings)):
        squares = 0.0
        for index in range(count):
            element = index if index < elements else index - elements
            pull = weights[beam, element] * gradient[beam, element]
            slope = -pull.imag if index < elements else -pull.real
            if index >= elements and slope <= 0 and settings[beam, index] <= 0:
                slope = np.float32(0)  # an attenuator at full power cannot follow a pull for more
            momentum[beam, index] += _MOMENTUM_RATE * (slope - momentum[beam, index])
            squares += slope * slope
        energy[beam] += energy_rate * (squares / count - energy[beam])
        scale = rate_rad / np.sqrt(energy[beam] + 1e-30)
        for index in range(count):
            settings[beam, index] += scale * momentum[beam, index] * free[beam, index]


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
