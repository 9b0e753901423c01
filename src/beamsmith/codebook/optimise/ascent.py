"""Coordinate ascent over the discrete phases."""

from collections.abc import Sequence

import numpy as np

from beamsmith.antenna.phases import nearest_indices, weights_of
from beamsmith.codebook.optimise.objectives import HELD, MANY_ELEMENTS, Demand, utility
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel

_WITHIN_REACH = 0.5  # a beam this far below a user's best may still win it
_MAX_SWEEPS = 8
_KICKED = 4


def settle(
    demand: Demand,
    weights: Complexes,
    bits: int,
    roundings: int,
    rounds: int = 2,
    penalties: Sequence[Demand] = (),
    kicks: np.random.Generator | None = None,
) -> Complexes:
    """Return quantised beams near `weights` (beams, elements) that no step of one phase improves. Their sizes stay.

    A common phase does not change a beam but does change how it rounds, so each beam is first climbed from `roundings`
    rotations. Beams that are already quantised never get worse. `penalties[beam]` are users who hear that beam alone.
    With `kicks`, all but the first of those trials also start with a few phases moved by one step.
    """
    beams, elements = weights.shape
    sizes = (np.abs(weights).astype(float) * np.sqrt(elements)).round(5)
    states = demand.hardware.state_weights(bits, elements).astype(np.complex64)
    indices = nearest_indices(weights, bits)
    if elements >= MANY_ELEMENTS and bits >= 3 and not penalties:  # single steps would only fit the sample
        return np.asarray(weights_of(indices, bits) * sizes)
    gains = demand.gains(weights)
    for turns in [roundings] + [1] * (rounds - 1):
        for beam in range(beams):
            rivals = np.maximum(np.delete(gains, beam, axis=0).max(axis=0, initial=0), demand.terms[:, HELD])
            near = np.flatnonzero(gains[beam] >= _WITHIN_REACH * rivals)
            part = demand.subset(near)
            part.terms[:, HELD] = rivals[near]
            part = part + penalties[beam] if penalties else part
            by_element = np.ascontiguousarray(part.users.vectors.T)
            levels = (states * sizes[beam, :, None]).astype(np.complex64)
            rotations = np.exp(2j * np.pi / 2**bits * np.arange(turns) / turns)[:, None]
            trials = nearest_indices(weights[beam] * rotations, bits)
            if kicks is not None:
                moves = kicks.choice([-1, 1], trials[1:].shape) * (kicks.random(trials[1:].shape) < _KICKED / elements)
                trials[1:] = (trials[1:] + moves) % 2**bits
            scores = [_climb(by_element, part.users.starts, part.terms, levels, trial) for trial in trials]
            indices[beam] = trials[np.argmax(scores)]
            gains[beam, near] = part.gains(levels[np.arange(elements), indices[beam]][None])[0, : len(near)]
        weights = weights_of(indices, bits) * sizes
    return weights


@kernel
def _climb(by_element: Complexes, starts: Ints, terms: Floats, levels: Complexes, beam: Ints) -> float:
    """Step the phases of `beam` (N,) up or down, in place, while that raises the score. Return the score.

    `by_element` (N, rows) holds the users' vectors, and `levels` (N, 2^bits) each element's weight in each state.
    """
    elements, rows = by_element.shape
    received, power = np.zeros(rows, np.complex64), np.empty(rows, np.float32)
    for element in range(elements):
        for row in range(rows):
            received[row] += by_element[element, row] * levels[element, beam[element]]
    score, unchanged = -np.inf, 0
    for move in range(-1, 2 * elements * _MAX_SWEEPS):  # move −1 changes nothing, and scores the start
        element = move // 2 % elements
        level = (beam[element] + (move >= 0) * (1 - move % 2 * 2)) % levels.shape[1]
        change = levels[element, level] - levels[element, beam[element]]
        for row in range(rows):
            sample = received[row] + by_element[element, row] * change
            power[row] = sample.real**2 + sample.imag**2
        trial = 0.0
        for user in range(len(terms)):
            gain = np.float32(0)
            for row in range(starts[user], starts[user + 1]):
                gain += power[row]
            trial += utility(gain, terms, user)
        unchanged += 1
        if trial > score + 1e-7:
            score, beam[element], unchanged = trial, level, 0
            for row in range(rows):
                received[row] += by_element[element, row] * change
        elif unchanged >= 2 * elements:
            break
    return score
