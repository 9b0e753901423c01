"""A team of agents, with its memory and its noise, behind a NumPy interface."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import check_range
from beamsmith.learn.wolpertinger.dense import DenseActors, DenseCritics
from beamsmith.learn.wolpertinger.layers import State, named_leaves, with_leaves
from beamsmith.learn.wolpertinger.maddpg import ADAM, Actors, Critics, Networks, Transitions, choose_actions, update
from beamsmith.learn.wolpertinger.noise import ornstein_uhlenbeck
from beamsmith.learn.wolpertinger.periodic import PeriodicActors, PeriodicCritics
from beamsmith.learn.wolpertinger.replay import Replay
from beamsmith.learn.wolpertinger.settings import AgentSettings, scheduled

MAX_AGENTS = 64
_MAX_WEIGHTS = 250_000_000  # each is held five times: itself, its target, its gradient and two moments
MAX_REPLAY_VALUES = 1_000_000_000


def state_of(fingerprints: Floats, phases_rad: Floats, partners: Ints) -> State:
    """Pack host arrays, in the shapes that `State` gives, in the types that the compiled functions expect."""
    packed: list[Any] = [fingerprints.astype(np.float32), phases_rad.astype(np.float32), partners.astype(np.int32)]
    return State(*packed)


def _transitions(state: State, actions_rad: Floats, rewards: Floats, next_state: State, on_air: Bools) -> Transitions:
    packed: list[Any] = [state, actions_rad.astype(np.float32), rewards.astype(np.float32), next_state, on_air]
    return Transitions(*packed)


def _new_networks(first: State, settings: AgentSettings, rng: np.random.Generator) -> Networks:
    agents, _, elements = first.phases_rad.shape
    fingerprint, on_air = first.fingerprints.shape[2], first.partners.shape[2] + 1
    actors: Actors
    critics: Critics
    if settings.networks == "dense":
        widths = settings.actor_width + settings.critic_width
        weights = agents * widths * (widths + on_air * (fingerprint + 2 * elements))
        check_range("the dense networks' weights (use fewer beams, or the tuned preset)", weights, 1, _MAX_WEIGHTS)
        actors = DenseActors(agents, fingerprint, elements, settings.actor_width, rng)
        critics = DenseCritics(agents, on_air, fingerprint, elements, settings.critic_width, rng)
    else:
        start_rad = np.asarray(first.phases_rad)[:, 0]
        actors = PeriodicActors(start_rad)
        critics = PeriodicCritics(start_rad, settings.components, rng)
    target_actors, target_critics = jax.tree.map(lambda weights: jnp.asarray(np.array(weights)), (actors, critics))
    return Networks(actors, critics, target_actors, target_critics, *jax.jit(_no_moments)(actors, critics))


def _no_moments(actors: Actors, critics: Critics) -> tuple[Any, Any]:
    return ADAM.init(actors), ADAM.init(critics)


class Agents:
    """One agent for each row of the `first` state, which also fixes every shape.

    `done` is the share of the run that has passed; the noise and the learning rates follow it.
    """

    def __init__(self, first: State, bits: int, settings: AgentSettings, rng: np.random.Generator) -> None:
        self.settings, self.bits, self._rng = settings, bits, rng
        agents, lanes, elements = first.phases_rad.shape
        values = agents * settings.replay_samples * (3 * elements + 2 * first.fingerprints.shape[2])
        check_range("the values in the replay memory", values, 1, MAX_REPLAY_VALUES)
        self.networks = _new_networks(first, settings, rng)
        self._noise: Floats = rng.standard_normal(first.phases_rad.shape, np.float32)
        example = _transitions(first, self._noise, np.zeros((agents, lanes)), first, np.zeros((agents, lanes), bool))
        self._replay = Replay(example, settings.replay_samples)

    def _choose(self, actors: Actors, state: State, noise_rad: Floats) -> Floats:
        neighbours = min(self.settings.neighbours, state.phases_rad.shape[2] + 1)
        return np.asarray(choose_actions(actors, self.networks.critics, state, noise_rad, self.bits, neighbours))

    def explore(self, state: State, done: float) -> Floats:
        """Return valid changes of the phases (agents, lanes, elements), with Ornstein–Uhlenbeck noise."""
        self._noise = ornstein_uhlenbeck(self._noise, self.settings.noise_reversion, self._rng)
        return self._choose(self.networks.actors, state, scheduled(self.settings.noise_rad, done) * self._noise)

    def exploit(self, state: State) -> Floats:
        """Return the changes that the target actors, a running mean of the actors, choose without noise."""
        return self._choose(self.networks.target_actors, state, np.zeros_like(self._noise))

    def learn(
        self, state: State, actions_rad: Floats, rewards: Floats, next_state: State, on_air: Bools, done: float
    ) -> None:
        """Remember one step, and make the updates that fall due once the memory holds a minibatch."""
        settings, replay = self.settings, self._replay
        if not settings.samples_per_update:
            return
        before = replay.added
        replay.add(_transitions(state, actions_rad, rewards, next_state, on_air))
        if len(replay) < settings.batch_samples:
            return
        rates = np.array([scheduled(settings.actor_rate, done), scheduled(settings.critic_rate, done)], np.float32)
        for _ in range(replay.added // settings.samples_per_update - before // settings.samples_per_update):
            batch = replay.draw(settings.batch_samples, self._rng)
            self.networks = update(self.networks, batch, rates, settings)

    def state(self) -> dict[str, Any]:
        """Return everything that changes during a run, except the generator, as named arrays."""
        return {"noise": self._noise, "added": self._replay.added} | named_leaves((self.networks, self._replay.memory))

    def restore(self, state: Mapping[str, Any]) -> None:
        networks, self._replay.memory = with_leaves((self.networks, self._replay.memory), state)
        self.networks = jax.tree.map(jnp.array, networks)
        self._noise, self._replay.added = state["noise"], int(state["added"])
