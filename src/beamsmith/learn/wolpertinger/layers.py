"""What actors and critics are made of, and what they are given."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class State(NamedTuple):
    """`fingerprints` (agents, samples, values) and `phases_rad` (agents, samples, elements).

    `partners` (agents, samples, others) names the agents that are on air in the same slot; −1 is an empty place.
    """

    fingerprints: Array
    phases_rad: Array
    partners: Array

    def of_partners(self, values: Array) -> Array:
        """Gather per-agent values (agents, samples, n) into (agents, samples, others, n), with zeros for no one."""
        samples = jnp.arange(values.shape[1])[:, None]
        return values[self.partners, samples] * (self.partners >= 0)[..., None]


class Perceptron(eqx.Module):
    """Layers with ReLU between them. With `copies`, each agent has its own weights; with none, all share one set."""

    weights: list[Array]
    biases: list[Array]

    def __init__(self, sizes: list[int], rng: np.random.Generator, copies: int | None = None) -> None:
        # The last layer starts near zero, so that the first actions and values do (Lillicrap et al., 2016).
        limits = [size**-0.5 for size in sizes[:-2]] + [3e-3]
        lead = () if copies is None else (copies,)
        self.weights = [
            jnp.asarray(limit * (2 * rng.random((*lead, *shape), np.float32) - 1))
            for limit, shape in zip(limits, pairwise(sizes), strict=True)
        ]
        self.biases = [jnp.asarray(np.zeros((*lead, 1, size), np.float32)) for size in sizes[1:]]

    def __call__(self, values: Array) -> Array:
        """Map (agents, samples, inputs) to (agents, samples, outputs)."""
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = jax.nn.relu(values @ weights + biases)
        return values @ self.weights[-1] + self.biases[-1]


def phasors_of(phases_rad: Array) -> Array:
    """Map phases (..., elements) to their cosines, then their sines."""
    return jnp.concatenate([jnp.cos(phases_rad), jnp.sin(phases_rad)], axis=-1)


def power_along(phasors: Array, vectors: Array) -> Array:
    """Return |w · v|² (..., samples, count), for w (..., samples, 2 × elements) and v (..., 2 × elements, count).

    Both hold their real parts, then their imaginary parts.
    """
    real, imaginary = jnp.split(vectors, 2, axis=-2)
    in_phase = phasors @ jnp.concatenate([real, -imaginary], axis=-2)
    quadrature = phasors @ jnp.concatenate([imaginary, real], axis=-2)
    return in_phase**2 + quadrature**2


def named_leaves(tree: Any) -> dict[str, Any]:
    """Return the arrays of networks and memories, under names that a checkpoint can store."""
    return {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(tree))}


def with_leaves(tree: Any, stored: Mapping[str, Any]) -> Any:
    """Return a tree of this structure that holds the arrays which `named_leaves` gave."""
    return jax.tree.unflatten(jax.tree.structure(tree), [stored[name] for name in named_leaves(tree)])
