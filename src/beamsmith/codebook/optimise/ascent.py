"""Coordinate ascent over the discrete phases."""

from collections.abc import Sequence

import numpy as np

from beamsmith.antenna.phases import nearest_indices, weights_of
from beamsmith.codebook.optimise.objectives import HELD, MANY_ELEMENTS, Demand, utility
from beamsmith.core.arrays import Complexes, Floats, Ints, starts_of
from beamsmith.core.compiled import inner_kernel, kernel

_WITHIN_REACH = 0.5  # a beam this far below a user's best may still win it
_MAX_SWEEPS = 8
_KICKED = 4


def only_rounds(weights: Complexes, bits: int) -> bool:
    """Whether `settle` has so many fine phases that single steps would only fit the sample."""
    return weights.shape[-1] >= MANY_ELEMENTS and bits >= 3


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
    indices = nearest_indices(weights, bits)
    if only_rounds(weights, bits) and not penalties:
        return np.asarray(weights_of(indices, bits) * sizes)
    gains, states = demand.gains(weights), demand.hardware.state_weights(bits, elements)
    for turns in [roundings] + [1] * (rounds - 1):
        for beam in range(beams):
            rivals = np.maximum(np.delete(gains, beam, axis=0).max(axis=0, initial=0), demand.terms[:, HELD])
            near = np.flatnonzero(gains[beam] >= _WITHIN_REACH * rivals)
            part = demand.subset(near)
            part.terms[:, HELD] = rivals[near]
            part = part + penalties[beam] if penalties else part
            laid_out = _by_rank(part)
            levels = (states * sizes[beam, :, None]).astype(np.complex64)
            rotations = np.exp(2j * np.pi / 2**bits * np.arange(turns) / turns)[:, None]
            trials = nearest_indices(weights[beam] * rotations, bits)
            if kicks is not None:
                moves = kicks.choice([-1, 1], trials[1:].shape) * (kicks.random(trials[1:].shape) < _KICKED / elements)
                trials[1:] = (trials[1:] + moves) % 2**bits
            scores = [_climb(*laid_out, levels, trial) for trial in trials]
            indices[beam] = trials[np.argmax(scores)]
            gains[beam, near] = part.gains(levels[np.arange(elements), indices[beam]][None])[0, : len(near)]
        weights = weights_of(indices, bits) * sizes
    return weights


def _by_rank(demand: Demand) -> tuple[Floats, Ints, Floats]:
    """List every user's first row, then every second row, and so on, with the users who have the most rows first.

    Sums over a user's rows then run across users, and vectorise. Return the rows (N, real and imaginary, rows),
    where each rank starts among them, and the terms (5, users).
    """
    counts = np.diff(demand.users.starts)
    order, ranks = np.argsort(-counts, kind="stable"), np.arange(counts.max(initial=1))[:, None]
    present = ranks < counts[order]
    rows = demand.users.vectors[(demand.users.starts[order] + ranks)[present]]
    parts = rows.view(np.float32).reshape(*rows.shape, 2).transpose(1, 2, 0)
    return parts.copy(), starts_of(present.sum(axis=1)), demand.terms[order].T.copy()


@kernel
def _climb(rows: Floats, rank_starts: Ints, by_term: Floats, levels: Complexes, beam: Ints) -> float:
    """Step the phases of `beam` (N,) up or down, in place, while that raises the score. Return the score.

    The users are laid out `_by_rank`, and `levels` (N, 2^bits) holds each element's weight in each state.
    """
    elements, terms = len(rows), by_term.T
    received, gains = np.zeros(rows.shape[1:], np.float32), np.zeros(len(terms), np.float32)
    for element in range(elements):
        _add_element(received, rows, element, levels[element, beam[element]])
    score, unchanged = -np.inf, 0
    for move in range(-1, 2 * elements * _MAX_SWEEPS):  # move −1 changes nothing, and scores the start
        element = move // 2 % elements
        level = (beam[element] + (move >= 0) * (1 - move % 2 * 2)) % levels.shape[1]
        change = levels[element, level] - levels[element, beam[element]]
        for rank in range(len(rank_starts) - 1):
            first = np.uint64(rank_starts[rank])
            for user in range(np.uint64(rank_starts[rank + 1]) - first):
                row = first + user
                real = received[0, row] + rows[element, 0, row] * change.real - rows[element, 1, row] * change.imag
                imaginary = received[1, row] + rows[element, 0, row] * change.imag + rows[element, 1, row] * change.real
                gains[user] += real * real + imaginary * imaginary
        trial = 0.0
        for user in range(len(gains)):
            trial += np.float64(utility(gains[user], terms, user))
            gains[user] = 0
        unchanged += 1
        if trial > score + 1e-7:
            score, beam[element], unchanged = trial, level, 0
            _add_element(received, rows, element, change)
        elif unchanged >= 2 * elements:
            break
    return score


@inner_kernel
def _add_element(received: Floats, rows: Floats, element: int, weight: np.complex64) -> None:
    for row in range(received.shape[1]):
        real, imaginary = rows[element, 0, row], rows[element, 1, row]
        received[0, row] += real * weight.real - imaginary * weight.imag
        received[1, row] += real * weight.imag + imaginary * weight.real
