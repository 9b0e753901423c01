"""Gradient ascent on continuous phases, for several codebooks at once."""

import numpy as np

from beamsmith.codebook.optimise.objectives import Demand, marginal_utility
from beamsmith.core.arrays import Complexes, Floats, Ints, take_runs
from beamsmith.core.compiled import kernel

_BATCH_USERS = 256


def unit_weights(phases: Floats) -> Complexes:
    """Return exp(jφ) / √N for phases (..., N), in single precision."""
    weights = np.empty(phases.shape, np.complex64)
    weights.real, weights.imag = np.cos(phases), np.sin(phases)
    return weights * np.float32(phases.shape[-1] ** -0.5)


def relax(demand: Demand, phases: Floats, steps: int, rate: float, rng: np.random.Generator) -> Floats:
    """Improve phases (codebooks, beams, elements) by Adam (Kingma and Ba, 2015) on random batches of users.

    The step falls from `rate` radians to zero. A user's best gain is softened to the p-norm over the beams,
    with p rising from 4 to 32, so that at first a beam also feels the users that it nearly wins.
    """
    phases = phases.astype(np.float32)
    momentum, energy = np.zeros_like(phases), np.zeros((*phases.shape[:2], 1), np.float32)
    users = demand.users
    order = rng.permutation(users.users)
    batches = []
    for batch in np.array_split(order, -(-users.users // _BATCH_USERS)):
        starts, rows = take_runs(users.starts, batch)
        batches.append((users.vectors[rows], starts, demand.terms[batch]))
    for step in range(steps):
        vectors, starts, terms = batches[step % len(batches)]
        weights = unit_weights(phases)
        received = vectors @ weights.reshape(-1, users.elements).T
        pulls = _pulls(received, vectors.view(np.float32), starts, terms, phases.shape[1], 2 + 4 * step // steps)
        by_real, by_imaginary = pulls.view(np.complex64).reshape(2, *phases.shape)
        gradient = -(weights * (by_real + 1j * by_imaginary)).imag
        momentum += 0.15 * (gradient - momentum)
        energy += max(0.05, 1 / (step + 1)) * ((gradient**2).mean(axis=2, keepdims=True) - energy)
        phases += rate * (1 - step / steps) * momentum / np.sqrt(energy + 1e-30)
    return phases


@kernel
def _pulls(received: Complexes, vectors: Floats, starts: Ints, terms: Floats, beams: int, squarings: int) -> Floats:
    """Sum `vectors` (rows, 2 N) times the real and the imaginary part of conj(z) ∂utility/∂|z|²: (2, columns, 2 N).

    The samples z are (rows, codebooks × beams), and p = 2^squarings. A user pulls on few beams, so skipping the rest
    beats a matrix product.
    """
    columns = received.shape[1]
    pulls = np.zeros((2, columns, vectors.shape[1]), np.float32)
    gains, shares = np.empty(columns, np.float32), np.empty(columns, np.float32)
    best, pulled = np.empty(columns // beams, np.float32), np.empty(columns, np.uint64)
    for user in range(len(starts) - 1):
        for column in range(columns):
            gains[column] = 1e-12
        for row in range(starts[user], starts[user + 1]):
            for column in range(columns):
                gains[column] += received[row, column].real ** 2 + received[row, column].imag ** 2
        for codebook in range(len(best)):
            top = np.float32(0)
            for column in range(codebook * beams, (codebook + 1) * beams):
                top = max(top, gains[column])
            best[codebook] = top
            for column in range(codebook * beams, (codebook + 1) * beams):
                shares[column] = gains[column] / top
        for _ in range(squarings):
            for column in range(columns):
                # Tiny shares become exact zeros, because subnormal numbers are very slow.
                shares[column] = shares[column] * shares[column] if shares[column] > 0.01 else 0
        for codebook in range(len(best)):
            total = np.float32(0)
            for column in range(codebook * beams, (codebook + 1) * beams):
                total += shares[column]
            scale = np.float32(marginal_utility(best[codebook], terms, user)) * best[codebook] / total
            for column in range(codebook * beams, (codebook + 1) * beams):
                shares[column] *= scale / gains[column]
        count = 0
        for column in range(columns):  # with no branch, which would be mispredicted
            pulled[count] = column
            count += shares[column] > 0
        for row in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            for index in range(count):
                column = pulled[index]
                sample = received[row, column]
                real, imaginary = sample.real * shares[column], -sample.imag * shares[column]
                for value in range(vectors.shape[1]):
                    part = vectors[row, value]
                    pulls[0, column, value] += real * part
                    pulls[1, column, value] += imaginary * part
    return pulls
