"""The codebook paper's networks (Section 3.4.3): two hidden layers each, and a pair for every agent."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from beamsmith.learn.wolpertinger.layers import Perceptron, State


def _inputs(state: State) -> Array:
    """Join the fingerprint to the phases, which are divided by the largest of them (Section 3.3)."""
    largest = jnp.abs(state.phases_rad).max(axis=-1, keepdims=True)
    return jnp.concatenate([state.fingerprints, state.phases_rad / jnp.maximum(largest, 1e-6)], axis=-1)


class DenseActors(eqx.Module):
    """Map each agent's own state to a change of its phases, π tanh(·)."""

    layers: Perceptron

    def __init__(self, agents: int, fingerprint: int, elements: int, width: int, rng: np.random.Generator) -> None:
        self.layers = Perceptron([fingerprint + elements, width, width, elements], rng, agents)

    def __call__(self, state: State) -> Array:
        return jnp.pi * jnp.tanh(self.before_tanh(state))

    def before_tanh(self, state: State) -> Array:
        return self.layers(_inputs(state))


class DenseCritics(eqx.Module):
    """Map the states and actions of the agents that are on air together, the critic's own first, to a value."""

    layers: Perceptron

    def __init__(
        self, agents: int, on_air: int, fingerprint: int, elements: int, width: int, rng: np.random.Generator
    ) -> None:
        self.layers = Perceptron([on_air * (fingerprint + 2 * elements), width, width, 1], rng, agents)

    def __call__(self, state: State, own_actions: Array, others_actions: Array) -> Array:
        inputs = _inputs(state)
        others = state.of_partners(jnp.concatenate([inputs, others_actions], axis=-1))
        joined = jnp.concatenate([inputs, own_actions, others.reshape(*inputs.shape[:2], -1)], axis=-1)
        return self.layers(joined)[..., 0]
