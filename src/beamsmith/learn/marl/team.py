"""The default agents: an actor for each beam, and one central critic through which they all learn."""

from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import jax
import numpy as np

from beamsmith.core.arrays import Floats, Ints, from_db
from beamsmith.core.errors import check_range
from beamsmith.learn.marl.actors import choose_actions, train_actors
from beamsmith.learn.marl.critic import CentralCritic, Sessions, train_critic
from beamsmith.learn.marl.environment import BeamEnvironment
from beamsmith.learn.marl.episodes import AUDITIONED, Step, Trainer
from beamsmith.learn.marl.kinds import admit_direction, clean_kinds, draw_takeovers, first_kinds, split_common_kinds
from beamsmith.learn.marl.settings import TeamSettings
from beamsmith.learn.wolpertinger.agents import MAX_REPLAY_VALUES, state_of
from beamsmith.learn.wolpertinger.angles import indices_of, radians_of
from beamsmith.learn.wolpertinger.dense import DenseActors
from beamsmith.learn.wolpertinger.layers import State, named_leaves, with_leaves
from beamsmith.learn.wolpertinger.maddpg import ADAM
from beamsmith.learn.wolpertinger.noise import ornstein_uhlenbeck
from beamsmith.learn.wolpertinger.replay import Replay
from beamsmith.learn.wolpertinger.settings import scheduled
from beamsmith.radio.abilities import FINGERPRINT_SIZE

_KINDS_PER_BEAM = 3
_SETTLING = 0.8  # after this share of the run, no kind is split and no beam is taken over


class TeamTrainer(Trainer):
    def __init__(
        self, environment: BeamEnvironment, listeners: int, settings: TeamSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(environment, listeners, rng)
        self._settings, episode = settings, environment.settings
        agents, elements = self.beams().shape
        sent = episode.episode_steps + AUDITIONED
        values = agents * settings.replay_samples * sent * elements
        check_range("the values in the replay memory", values, 1, MAX_REPLAY_VALUES)
        kinds = max(settings.kinds, _KINDS_PER_BEAM * agents)
        vectors = first_kinds(environment.radio.array, kinds, rng)
        self._critic = CentralCritic(vectors, settings.critic_width, episode.reward_per_db, rng)
        self._moments = jax.jit(ADAM.init)(self._critic)
        self._shares: Any = np.full(kinds, 1 / kinds, np.float32)
        self._actors = DenseActors(agents, FINGERPRINT_SIZE, elements, settings.actor_width, rng)
        self._noise: Floats = rng.standard_normal((agents, episode.lanes, elements), np.float32)
        example = Sessions.blank(agents, elements, episode.episode_steps, episode.on_air, AUDITIONED)
        self._replay = Replay(example, settings.replay_samples)

    def play_episode(self, done: float) -> None:
        """Train the actors for the beams in service, serve users, audition the actors' beams, and train the critic."""
        first = self._sweep()
        self._actors, policy = self._improve(first)
        changed = self.beams()
        if self._settings.takeovers and done < _SETTLING:
            changed = draw_takeovers(self._critic, np.asarray(self._shares), changed, self._bits, self._rng)
        phases_rad = radians_of(changed, self._bits)[:, None].repeat(first.phases_rad.shape[1], axis=1)
        _, challengers = self._improve(state_of(*map(np.asarray, (first.fingerprints, phases_rad, first.partners))))
        steps = list(self._serve(first, lambda state: self._explore(state, done)))
        self._replay.add(self._sessions(steps, *self._audition(np.concatenate([policy, challengers]))))
        if self._settings.critic_updates:
            self._train_critic(done)

    def _improve(self, state: State) -> tuple[DenseActors, Ints]:
        """Return the actors after their updates at this state, and the beams that they then choose."""
        rate, updates = self._settings.actor_rate, self._settings.actor_updates
        actors = train_actors(self._actors, self._critic, self._shares, state, rate, self._bits, updates)
        actions_rad = self._act(actors, state, np.zeros_like(self._noise))
        return actors, indices_of(np.asarray(state.phases_rad)[:, 0] + actions_rad[:, 0], self._bits)

    def _explore(self, state: State, done: float) -> Floats:
        self._noise = ornstein_uhlenbeck(self._noise, self._settings.noise_reversion, self._rng)
        # A larger array's beam stands further above what noise scatters, which would be lost in the RSRP's rounding.
        variance = scheduled(self._settings.noise_rad, done) ** 2 + max(log(self._noise.shape[2] / 32), 0) / 2
        return self._act(self._actors, state, variance**0.5 * self._noise)

    def _act(self, actors: DenseActors, state: State, noise_rad: Floats) -> Floats:
        neighbours = min(self._settings.neighbours, state.phases_rad.shape[2] + 1)
        return np.asarray(choose_actions(actors, self._critic, self._shares, state, noise_rad, self._bits, neighbours))

    def _sessions(self, steps: Sequence[Step], auditioned: Ints, heard_dbm: Floats) -> Sessions:
        def over_steps(key: str) -> Any:
            return np.stack([step.infos[key] for step in steps], axis=2)

        users, crowds = steps[0].infos["users"], steps[0].infos["crowd"]
        heard_dbm = heard_dbm[np.searchsorted(self._environment.swept, users)]
        power = np.nan_to_num(from_db(np.concatenate([over_steps("rsrp_dbm"), heard_dbm], axis=-1)))
        parts: list[Any] = [
            steps[0].state.fingerprints,
            over_steps("phase_indices"),
            np.stack([step.state.partners for step in steps], axis=2),
            over_steps("algorithm_1"),
            auditioned.reshape(AUDITIONED, len(users), 1, -1).transpose(1, 2, 0, 3),
            np.sqrt(power / power.sum(axis=-1, keepdims=True).clip(1e-30)),
            crowds[:, None] / len(self._environment.swept),
        ]
        return Sessions(*parts)

    def _train_critic(self, done: float) -> None:
        settings, array, lanes = self._settings, self._environment.radio.array, self._environment.settings.lanes
        if done < _SETTLING:
            self._critic, self._shares = split_common_kinds(self._critic, self._shares, self._rng)
            if len(self._shares) < 2 * array.elements:  # otherwise the first kinds left no direction out
                self._critic, self._shares = admit_direction(
                    self._critic, self._shares, self._replay.latest(lanes), array, self._bits, self._rng
                )
        samples = -(-settings.batch_sessions // len(self.beams()))
        batches = self._replay.draw((settings.critic_updates, samples), self._rng)
        self._critic, self._moments, self._shares = train_critic(
            self._critic, self._moments, self._shares, batches, scheduled(settings.critic_rate, done), self._bits
        )
        self._critic = clean_kinds(self._critic, array)

    def _learned(self) -> tuple[Any, ...]:
        return self._actors, self._critic, self._moments, self._shares, self._noise, self._replay.memory

    def state(self) -> dict[str, Any]:
        return super().state() | {"added": self._replay.added} | named_leaves(self._learned())

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        learned = with_leaves(self._learned(), state)
        self._actors, self._critic, self._moments, self._shares, self._noise, self._replay.memory = learned
        self._replay.added = int(state["added"])
