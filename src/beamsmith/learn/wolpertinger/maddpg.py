"""Acting and learning: lines 9, 10 and 14 to 22 of the codebook paper's Algorithm 2.

The method is MADDPG (Lowe et al., 2017). With no partners on air it is plain DDPG.
"""

from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax
from jax import Array

from beamsmith.learn.wolpertinger.dense import DenseActors, DenseCritics
from beamsmith.learn.wolpertinger.layers import State
from beamsmith.learn.wolpertinger.neighbours import nearest_phases, wrap
from beamsmith.learn.wolpertinger.periodic import PeriodicActors, PeriodicCritics
from beamsmith.learn.wolpertinger.settings import AgentSettings

Actors: TypeAlias = DenseActors | PeriodicActors
Critics: TypeAlias = DenseCritics | PeriodicCritics

ADAM = optax.scale_by_adam()


class Transitions(NamedTuple):
    """`actions_rad` is (agents, samples, elements). `on_air` (agents, samples) is false where an agent had no user."""

    state: State
    actions_rad: Array
    rewards: Array
    next_state: State
    on_air: Array


class Networks(NamedTuple):
    actors: Actors
    critics: Critics
    target_actors: Actors
    target_critics: Critics
    actor_moments: Any
    critic_moments: Any


@partial(jax.jit, static_argnames=("bits", "neighbours"))
def choose_actions(
    actors: Actors, critics: Critics, state: State, noise_rad: Array, bits: int, neighbours: int
) -> Array:
    """Add noise to the proto-actions, and return the critics' favourite among the nearest valid actions.

    Each critic ranks its own agent's candidates, with the partners at their nearest.
    """
    valid = nearest_phases(state.phases_rad + actors(state) + noise_rad, bits, neighbours)
    candidates = wrap(valid - state.phases_rad)
    if neighbours == 1:
        return candidates[0]
    values = jax.vmap(lambda own: critics(state, own, candidates[0]))(candidates)
    return jnp.take_along_axis(candidates, values.argmax(axis=0)[None, ..., None], axis=0)[0]


def descend(network: Any, gradients: Any, moments: Any, rate: Array | float) -> tuple[Any, Any]:
    steps, moments = ADAM.update(gradients, moments)
    return jax.tree.map(lambda weights, step: weights - rate * step, network, steps), moments


@partial(jax.jit, static_argnames="settings", donate_argnums=0)
def update(networks: Networks, batch: Transitions, rates: Array, settings: AgentSettings) -> Networks:
    """Take one Adam step on every critic, then on every actor, and move the targets. `rates` is (actor, critic).

    The critic minimises (r + γ Q′(x′, μ′(x′)) − Q(x, a))². The actor climbs Q through its own action only; its
    partners keep the actions that they took.
    """
    wanted = batch.rewards
    if settings.discount:
        next_actions = networks.target_actors(batch.next_state)
        wanted = wanted + settings.discount * networks.target_critics(batch.next_state, next_actions, next_actions)

    def critic_loss(critics: Critics) -> Array:
        errors = wanted - critics(batch.state, batch.actions_rad, batch.actions_rad)
        return (batch.on_air * errors**2).mean(axis=1).sum()

    gradients = jax.grad(critic_loss)(networks.critics)
    critics, critic_moments = descend(networks.critics, gradients, networks.critic_moments, rates[1])

    def actor_loss(actors: Actors) -> Array:
        values: Array = critics(batch.state, actors(batch.state), batch.actions_rad)
        if settings.output_penalty and isinstance(actors, DenseActors):
            values -= settings.output_penalty * (actors.before_tanh(batch.state) ** 2).mean(axis=-1)
        return -(batch.on_air * values).mean(axis=1).sum()

    gradients = jax.grad(actor_loss)(networks.actors)
    actors, actor_moments = descend(networks.actors, gradients, networks.actor_moments, rates[0])
    targets = optax.incremental_update(
        (actors, critics), (networks.target_actors, networks.target_critics), settings.target_rate
    )
    return Networks(actors, critics, targets[0], targets[1], actor_moments, critic_moments)
