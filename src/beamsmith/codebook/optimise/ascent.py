"""Coordinate ascent over the discrete phases."""

import numpy as np

from beamsmith.antenna.phases import nearest_indices, phase_levels, weights_of
from beamsmith.codebook.optimise.objectives import Demand, utility
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel

_WITHIN_REACH = 0.5  # a beam this far below a user's best may still win it
_MAX_SWEEPS = 8


def ascend(demand: Demand, weights: Complexes, bits: int, roundings: int, rounds: int = 2) -> Ints:
    """Return phase indices near `weights` (beams, elements) that no step of one phase improves.

    A common phase does not change a beam but does change how it rounds, so each beam is first
    climbed from `roundings` rotations. Beams that are already quantised never get worse.
    """
    levels = weights_of(np.arange(len(phase_levels(bits))), bits) * np.sqrt(2**bits / weights.shape[1])
    indices = nearest_indices(weights, bits)
    gains = demand.gains(weights)
    for turns in [roundings] + [1] * (rounds - 1):
        for beam in range(len(indices)):
            rivals = np.delete(gains, beam, axis=0).max(axis=0, initial=0)
            near = np.flatnonzero(gains[beam] >= _WITHIN_REACH * rivals)
            part = demand.subset(near)
            by_element = np.ascontiguousarray(part.users.vectors.T)
            rotations = np.exp(2j * np.pi / len(levels) * np.arange(turns) / turns)[:, None]
            trials = nearest_indices(weights[beam] * rotations, bits)
            scores = [
                _climb(by_element, part.users.starts, rivals[near], part.terms, levels.astype(np.complex64), trial)
                for trial in trials
            ]
            indices[beam] = trials[np.argmax(scores)]
            gains[beam] = demand.gains(weights_of(indices[beam : beam + 1], bits))[0]
        weights = weights_of(indices, bits)
    return indices


@kernel
def _climb(by_element: Complexes, starts: Ints, rivals: Floats, terms: Floats, levels: Complexes, beam: Ints) -> float:
    """Step the phases of `beam` up or down, in place, while that raises the score. Return the score."""
    elements, rows = by_element.shape
    received, power = np.zeros(rows, np.complex64), np.empty(rows, np.float32)
    for element in range(elements):
        for row in range(rows):
            received[row] += by_element[element, row] * levels[beam[element]]
    score, unchanged = -np.inf, 0
    for move in range(-1, 2 * elements * _MAX_SWEEPS):  # move −1 changes nothing, and scores the start
        element = move // 2 % elements
        level = (beam[element] + (move >= 0) * (1 - move % 2 * 2)) % len(levels)
        change = levels[level] - levels[beam[element]]
        for row in range(rows):
            sample = received[row] + by_element[element, row] * change
            power[row] = sample.real**2 + sample.imag**2
        trial = 0.0
        for user in range(len(rivals)):
            gain = np.float32(0)
            for row in range(starts[user], starts[user + 1]):
                gain += power[row]
            trial += utility(max(gain, rivals[user]), terms, user)
        unchanged += 1
        if trial > score + 1e-7:
            score, beam[element], unchanged = trial, level, 0
            for row in range(rows):
                received[row] += by_element[element, row] * change
        elif unchanged >= 2 * elements:
            break
    return score
