"""The k valid beams that lie nearest to a proto-action, found without listing the 2^(bits × elements) beams."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from beamsmith.core.arrays import Floats


def wrap(phases_rad: Array) -> Array:
    """Return the same angles in [−π, π]."""
    return phases_rad - 2 * jnp.pi * jnp.round(phases_rad / (2 * jnp.pi))


def _possible_moves(count: int) -> Floats:
    """List which of the count − 1 cheapest elements may move together, as rows of zeros and ones.

    A set whose ranks (from 1) add up to r has a chain of r sets before it that cost no more, so r < count.
    """
    moves = np.array(list(product((0, 1), repeat=count - 1)), np.float32)
    return np.asarray(moves[moves @ np.arange(1, count) < count])


def nearest_phases(phases_rad: Array, bits: int, count: int) -> Array:
    """Return the `count` allowed phase vectors nearest to each of (..., N), as (count, ..., N), nearest first.

    Distance is Euclidean. The nearest vector rounds every element. Moving an element whose rounding error is e steps
    to its second nearest level adds 1 − 2|e| to the squared distance, so the others are the cheapest sets of such
    moves. This is exact for count ≤ N + 1 (Dulac-Arnold et al., 2015, use an approximate search).
    """
    step = 2 * jnp.pi / (1 << bits)
    nearest = jnp.round(phases_rad / step)
    if count == 1:
        return step * nearest[None]
    error = phases_rad / step - nearest
    largest, elements = jax.lax.top_k(jnp.abs(error), count - 1)
    moves = jnp.asarray(_possible_moves(count))
    _, cheapest = jax.lax.top_k((2 * largest - 1) @ moves.T, count)
    moved = moves[cheapest] @ jax.nn.one_hot(elements, phases_rad.shape[-1])
    return step * (nearest + jnp.where(error < 0, -1, 1) * jnp.moveaxis(moved, -2, 0))
