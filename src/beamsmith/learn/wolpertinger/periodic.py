"""DRL's small networks, which know two things: a phase is an angle, and power is a squared magnitude.

They know nothing of the array's geometry or of any channel, and each agent is alone on air.
"""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from beamsmith.core.arrays import Floats, complex_normal
from beamsmith.learn.wolpertinger.layers import State, phasors_of, power_along
from beamsmith.learn.wolpertinger.neighbours import wrap

_FLOOR = 0.1  # keeps the logarithm's slope finite in a null; a component starts with a power near one


class PeriodicActors(eqx.Module):
    """Turn the phases toward a learned aim (agents, 1, elements). The best beam does not depend on the last one."""

    aims_rad: Array

    def __init__(self, start_rad: Floats) -> None:
        self.aims_rad = jnp.asarray(start_rad[:, None].astype(np.float32))

    def __call__(self, state: State) -> Array:
        return wrap(self.aims_rad - state.phases_rad)


class PeriodicCritics(eqx.Module):
    """Value an action by the power that it brings to a few learned complex vectors, the agent's channel `components`.

    With pₖ(w) = |vₖ · w|² and g(w) = Σₖ cₖ log(ε + pₖ(w)), the value is g(new beam) − g(old beam), plus a bias.
    """

    components: Array  # (agents, real and imaginary × elements, components)
    shares: Array  # (agents, 1, components)
    biases: Array  # (agents, 1)

    def __init__(self, start_rad: Floats, components: int, rng: np.random.Generator) -> None:
        agents, elements = start_rad.shape
        # Each starts as the first beam's matched channel plus noise.
        matched = np.exp(-1j * start_rad)[..., None] / elements**0.5
        vectors = (matched + complex_normal(rng, (agents, elements, components))) / 2
        self.components = jnp.asarray(np.concatenate([vectors.real, vectors.imag], axis=1).astype(np.float32))
        self.shares = jnp.asarray(np.zeros((agents, 1, components), np.float32))
        self.biases = jnp.asarray(np.zeros((agents, 1), np.float32))

    def _level(self, phases_rad: Array) -> Array:
        power = power_along(phasors_of(phases_rad), self.components) / phases_rad.shape[-1]
        return (self.shares * jnp.log(_FLOOR + power)).sum(axis=-1)

    def __call__(self, state: State, own_actions: Array, others_actions: Array) -> Array:
        return self._level(state.phases_rad + own_actions) - self._level(state.phases_rad) + self.biases
