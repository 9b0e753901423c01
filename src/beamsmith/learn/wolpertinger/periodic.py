"""Small networks that know two things: a phase is an angle, and power is a squared magnitude.

They know nothing of the array's geometry or of any channel. Their perceptrons are shared by all agents.
"""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from beamsmith.core.arrays import Floats, complex_normal
from beamsmith.learn.wolpertinger.layers import Perceptron, State
from beamsmith.learn.wolpertinger.neighbours import wrap

_FLOOR = 0.1  # keeps the logarithm's slope finite in a null; a component starts with a power near one
_CORRECTION_RAD = 0.05  # a codebook has one beam for all of a cluster's users, so the state may bend it only a little


def _phasors(phases_rad: Array) -> Array:
    return jnp.concatenate([jnp.cos(phases_rad), jnp.sin(phases_rad)], axis=-1)


class PeriodicActors(eqx.Module):
    """Turn the phases toward a learned aim (agents, 1, elements), corrected by a perceptron of the state."""

    aims_rad: Array
    layers: Perceptron

    def __init__(self, start_rad: Floats, fingerprint: int, width: int, rng: np.random.Generator) -> None:
        elements = start_rad.shape[1]
        self.aims_rad = jnp.asarray(start_rad[:, None].astype(np.float32))
        self.layers = Perceptron([fingerprint + 2 * elements, width, elements], rng)

    def __call__(self, state: State) -> Array:
        inputs = jnp.concatenate([state.fingerprints, _phasors(state.phases_rad)], axis=-1)
        return wrap(self.aims_rad + _CORRECTION_RAD * jnp.tanh(self.layers(inputs)) - state.phases_rad)


class PeriodicCritics(eqx.Module):
    """Value an action by the power that it brings to a few learned complex vectors, the agent's channel `components`.

    With pₖ(w) = |vₖ · w|² and g(w) = Σₖ cₖ log(ε + pₖ(w)), the value is g(new beam) − g(old beam) plus a perceptron
    of the fingerprint, both levels, and the power that the partners' new beams leak into the same components.
    """

    components: Array  # (agents, real and imaginary, elements, components)
    shares: Array  # (agents, 1, components)
    biases: Array  # (agents, 1)
    layers: Perceptron

    def __init__(
        self, start_rad: Floats, fingerprint: int, components: int, width: int, rng: np.random.Generator
    ) -> None:
        agents, elements = start_rad.shape
        # Each starts as the first beam's matched channel plus noise.
        vectors = np.exp(-1j * start_rad)[..., None] / elements**0.5 + complex_normal(
            rng, (agents, elements, components)
        )
        self.components = jnp.asarray(np.stack([vectors.real, vectors.imag], axis=1).astype(np.float32) / 2)
        self.shares = jnp.asarray(np.zeros((agents, 1, components), np.float32))
        self.biases = jnp.asarray(np.zeros((agents, 1), np.float32))
        self.layers = Perceptron([fingerprint + 3, width, 1], rng)

    def _power(self, phasors: Array) -> Array:
        """Map phasors (agents, samples, 2 × elements) to the power in each component (agents, samples, components)."""
        real, imaginary = self.components[:, 0], self.components[:, 1]
        product = jnp.block([[real, imaginary], [-imaginary, real]])
        in_phase, quadrature = jnp.split(phasors @ product, 2, axis=-1)
        return (in_phase**2 + quadrature**2) / real.shape[1]

    def _level(self, power: Array) -> Array:
        return (self.shares * jnp.log(_FLOOR + power)).sum(axis=-1)

    def __call__(self, state: State, own_actions: Array, others_actions: Array) -> Array:
        agents, samples, others = state.partners.shape
        old = self._level(self._power(_phasors(state.phases_rad)))
        new = self._level(self._power(_phasors(state.phases_rad + own_actions)))
        leaked = jnp.zeros_like(new)
        if others:
            beams = state.of_partners(_phasors(state.phases_rad + others_actions))
            leaks = self._power(beams.reshape(agents, samples * others, -1))
            leaked = self._level(leaks.reshape(agents, samples, others, -1).sum(axis=2))
        inputs = jnp.concatenate([state.fingerprints, jnp.stack([new - old, old, leaked], axis=-1)], axis=-1)
        return new - old + self.biases + self.layers(inputs)[..., 0]
