"""Algorithm 2 of the codebook paper as it is written: an actor and a critic for each beam, updated as they act."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beamsmith.learn.marl.environment import BeamEnvironment
from beamsmith.learn.marl.episodes import Trainer
from beamsmith.learn.wolpertinger.agents import Agents
from beamsmith.learn.wolpertinger.angles import indices_of
from beamsmith.learn.wolpertinger.settings import AgentSettings


class PublishedTrainer(Trainer):
    def __init__(
        self, environment: BeamEnvironment, listeners: int, settings: AgentSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(environment, listeners, rng)
        self._agents = Agents(self._blank_state(), self._bits, settings, rng)

    def play_episode(self, done: float) -> None:
        """Serve users and learn. Then audition each agent's policy, and its best rewarded trial."""
        agents, first = self._agents, self._sweep()
        best, best_reward = self.beams().copy(), np.full(len(self.beams()), -np.inf)
        for step in self._serve(first, lambda state: agents.explore(state, done)):
            rewards = step.infos["rewards"]
            agents.learn(step.state, step.actions_rad, rewards, step.next_state, step.infos["users"] >= 0, done)
            better = np.flatnonzero(rewards.max(axis=1) > best_reward)
            best[better] = step.infos["phase_indices"][better, rewards[better].argmax(axis=1)]
            best_reward = np.maximum(best_reward, rewards.max(axis=1))
        policy = indices_of(np.asarray(first.phases_rad)[:, 0] + agents.exploit(first)[:, 0], self._bits)
        self._audition(np.concatenate([policy, best]))

    def state(self) -> dict[str, Any]:
        return super().state() | self._agents.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._agents.restore(state)
