"""Probing beams and a classifier, trained as one network on exact channels.

After Heng, Mo and Andrews, "Learning Site-Specific Probing Beams for Fast mmWave Beam Alignment" (arXiv 2107.13121).
The first layer is the probing beams, whose phases are continuous, and the rest names the best of the narrow beams.
It differs from the paper in two ways that lower its loss on sites whose users span 40 dB: it sees amplitudes scaled to
unit length with their level beside them, not raw powers, and its hidden layers are wider.
"""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db
from beamsmith.core.errors import check_range
from beamsmith.learn.wolpertinger.layers import Perceptron

_WIDTH, _BATCH, _COMPONENTS, _SAMPLES = 128, 256, 3, 8
_RATE = 1e-2


class _Network(eqx.Module):
    phases: Array  # (probes, elements)
    layers: Perceptron

    def power(self, channels: Array) -> Array:
        """Map (users, components, elements) to (users, probes)."""
        samples = channels @ jnp.exp(1j * self.phases).T
        return (samples.real**2 + samples.imag**2).sum(axis=1) / self.phases.shape[1]

    def __call__(self, power: Array) -> Array:
        total = power.sum(axis=1, keepdims=True)
        return self.layers(jnp.hstack([4 * jnp.sqrt(power / total) - 1, jnp.log(total) / 8]))


@dataclass(frozen=True, eq=False)
class LearnedProbing:
    """A trained network, which takes powers in units of `unit_mw`."""

    network: _Network
    unit_mw: float

    @property
    def probes(self) -> Complexes:
        """The probing beams (probes, elements)."""
        return unit_weights(np.asarray(self.network.phases))

    def rank(self, rsrp_dbm: Floats, top: int) -> Ints:
        """Return the `top` likeliest narrow beams, from each user's reports (users, probes) on every probe."""
        scores = self.network(jnp.asarray(from_db(rsrp_dbm) / self.unit_mw, jnp.float32))
        return np.argsort(-np.asarray(scores), axis=1)[:, :top]


def train_learned_probing(
    users: Covariances, narrow: Complexes, probes: int, noise_mw: float, rng: np.random.Generator, steps: int = 1500
) -> LearnedProbing:
    """Lower the cross-entropy to each user's truly best row of `narrow`, with fresh noise in every batch."""
    check_range("the number of probes", probes, 1, users.elements)
    unit_mw = float(np.median(users.element_power))
    channels = jnp.asarray(users.strongest(_COMPONENTS) / np.sqrt(unit_mw), jnp.complex64)
    labels, noise = jnp.asarray(users.power(narrow).argmax(axis=1)), noise_mw / unit_mw + 1e-9
    phases = jnp.asarray(rng.uniform(0, 2 * np.pi, (probes, users.elements)), jnp.float32)
    network = _Network(phases, Perceptron([probes + 1, _WIDTH, _WIDTH, len(narrow)], rng))
    adam = optax.adam(optax.cosine_decay_schedule(_RATE, steps))

    def cross_entropy(network: _Network, key: Array) -> Array:
        batch_key, noise_key = jax.random.split(key)
        batch = jax.random.randint(batch_key, (_BATCH,), 0, len(labels))
        power = network.power(channels[batch])
        spread = jnp.sqrt((2 * power + noise) * noise / _SAMPLES + (0.07 * power) ** 2)  # with steps of 1 dB
        heard = jnp.maximum(power + noise + spread * jax.random.normal(noise_key, power.shape), 0.1 * noise)
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(network(heard), labels[batch]))

    def step(carry: tuple[_Network, Any], key: Array) -> tuple[tuple[_Network, Any], None]:
        network, state = carry
        updates, state = adam.update(jax.grad(cross_entropy)(network, key), state)
        # Phases must travel radians, where the layers' weights move by tenths.
        updates = eqx.tree_at(lambda changes: changes.phases, updates, 5 * updates.phases)
        return (eqx.apply_updates(network, updates), state), None

    keys = jax.random.split(jax.random.key(rng.integers(1 << 31)), steps)
    return LearnedProbing(jax.lax.scan(step, (network, adam.init(network)), keys)[0][0], unit_mw)
