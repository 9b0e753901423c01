"""The gradient of users' utilities, for several codebooks at once."""

import numpy as np

from beamsmith.codebook.optimise.objectives import HELD, MANY_ELEMENTS, TARGET, Demand, marginal_utility
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, Scorer, falling
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel

_BATCH_USERS = 256
_MANY_WEIGHTS = 8192


def is_large(weights: Complexes) -> bool:
    """Whether a step on beams (beams, elements) is so dear that a search takes few."""
    return weights.size > _MANY_WEIGHTS or weights.shape[-1] >= MANY_ELEMENTS


def relax(demand: Demand, phases: Floats, steps: int, rate: float, rng: np.random.Generator) -> Floats:
    """Improve phases (codebooks, beams, elements), with a step that falls from `rate` radians to zero."""
    optimiser = Optimiser(phases)
    optimiser.climb(batch_scorer(demand, steps, rng), falling(rate, steps))
    return optimiser.phases


def batch_scorer(demand: Demand, soft_steps: int, rng: np.random.Generator) -> Scorer:
    """Return the demand's objective. Each step takes a random batch of users, whose gradient stands for all.

    A user's best gain is softened to the p-norm over the beams. Over the `soft_steps`, p rises from 4 to 32, so that
    at first a beam also feels the users that it nearly wins.
    """
    order = rng.permutation(demand.users.users)
    batches = [demand.subset(batch) for batch in np.array_split(order, -(-len(order) // _BATCH_USERS))]
    for batch in batches:
        batch.terms[:, :TARGET] *= len(batches)

    def scorer(weights: Complexes, step: int | None) -> Score:
        if step is None:
            return Score(demand.score(weights), soft_gradient(demand, weights, 5))
        return Score(np.nan, soft_gradient(batches[step % len(batches)], weights, min(2 + 4 * step // soft_steps, 5)))

    return scorer


def soft_gradient(demand: Demand, weights: Complexes, squarings: int) -> Complexes:
    """Return the score's gradient for weights (..., beams, elements), with a 2^squarings-norm for the best gain."""
    vectors = demand.users.vectors
    received = vectors @ weights.reshape(-1, vectors.shape[1]).T.astype(np.complex64, copy=False)
    pulls = _pulls(received, vectors.view(np.float32), demand.users.starts, demand.terms, weights.shape[-2], squarings)
    return pulls.view(np.complex64).reshape(weights.shape)


@kernel
def _pulls(received: Complexes, vectors: Floats, starts: Ints, terms: Floats, beams: int, squarings: int) -> Floats:
    """Sum `vectors` (rows, 2 N) times conj(z) ∂utility/∂|z|², into (columns, 2 N). Complex numbers are held as pairs.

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
            top = terms[user, HELD]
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
            total = np.float32(terms[user, HELD] >= best[codebook])  # a beam that is held takes a share too
            for column in range(codebook * beams, (codebook + 1) * beams):
                total += shares[column]
            scale = marginal_utility(best[codebook], terms, user) * best[codebook] / total
            for column in range(codebook * beams, (codebook + 1) * beams):
                shares[column] *= scale / gains[column]
        count = 0
        for column in range(columns):  # with no branch, which would be mispredicted
            pulled[count] = column
            count += shares[column] != 0
        for row in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            for index in range(count):
                column = pulled[index]
                sample = received[row, column]
                real, imaginary = sample.real * shares[column], -sample.imag * shares[column]
                for value in range(vectors.shape[1]):
                    part = vectors[row, value]
                    pulls[0, column, value] += real * part
                    pulls[1, column, value] += imaginary * part
    for column in range(columns):  # what the imaginary parts gathered is multiplied by j only now
        for value in range(0, vectors.shape[1], 2):
            pulls[0, column, value] -= pulls[1, column, value + 1]
            pulls[0, column, value + 1] += pulls[1, column, value]
    return pulls[0, :]
