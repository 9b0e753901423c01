"""What actors and critics are made of, and what they are given."""

from itertools import pairwise
from typing import NamedTuple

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
