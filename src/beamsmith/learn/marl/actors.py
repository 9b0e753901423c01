"""The default agents' actors: how they choose among valid beams, and how they learn from the central critic."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from beamsmith.learn.marl.critic import CentralCritic, team_value
from beamsmith.learn.wolpertinger.dense import DenseActors
from beamsmith.learn.wolpertinger.layers import State
from beamsmith.learn.wolpertinger.maddpg import ADAM, descend
from beamsmith.learn.wolpertinger.neighbours import nearest_phases, wrap

# Users start to count every beam that they hear, which lets a beam leave a poor local optimum, and end on their best.
_SOFTEST, _SHARPEST = 1, 6
_ROUNDED_SHARE = 0.3  # of an episode's updates, the last, which take their gradient at the nearest valid beam


def _proto_beams(actors: DenseActors, state: State) -> Array:
    """Return phases (agents, 1, elements). One beam serves all of an agent's users, so it reads their mean envelope."""
    pooled = State(state.fingerprints.mean(axis=1, keepdims=True), state.phases_rad[:, :1], state.partners)
    return pooled.phases_rad + actors(pooled)


@partial(jax.jit, static_argnames=("bits", "neighbours"))
def choose_actions(
    actors: DenseActors,
    critic: CentralCritic,
    shares: Array,
    state: State,
    noise_rad: Array,
    bits: int,
    neighbours: int,
) -> Array:
    """Add noise (agents, lanes, elements) to the proto-actions, and return the critic's favourite valid neighbours."""
    proto_rad = _proto_beams(actors, state)
    valid_rad = nearest_phases(proto_rad + noise_rad, bits, neighbours)
    values = jax.vmap(lambda own_rad: team_value(critic, shares, state, own_rad, proto_rad, _SHARPEST))(valid_rad)
    return wrap(jnp.take_along_axis(valid_rad, values.argmax(axis=0)[None, ..., None], axis=0)[0] - state.phases_rad)


@partial(jax.jit, static_argnames=("bits", "updates"))
def train_actors(
    actors: DenseActors, critic: CentralCritic, shares: Array, state: State, rate: float, bits: int, updates: int
) -> DenseActors:
    """Climb the deterministic policy gradient (Algorithm 2, line 19) at this state, with a rate that falls to zero."""

    def loss(actors: DenseActors, left: Array) -> Array:
        own_rad = _proto_beams(actors, state)
        own_rad += (left < _ROUNDED_SHARE) * jax.lax.stop_gradient(nearest_phases(own_rad, bits, 1)[0] - own_rad)
        sharpness = _SHARPEST * (_SOFTEST / _SHARPEST) ** left
        return -team_value(critic, shares, state, own_rad, jax.lax.stop_gradient(own_rad), sharpness).sum()

    def step(carried: tuple[DenseActors, Any], left: Array) -> tuple[tuple[DenseActors, Any], None]:
        return descend(carried[0], jax.grad(loss)(carried[0], left), carried[1], rate * left), None

    return jax.lax.scan(step, (actors, ADAM.init(actors)), jnp.linspace(1, 0, updates, endpoint=False))[0][0]
