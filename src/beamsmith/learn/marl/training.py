"""Algorithm 2 of the codebook paper, in episodes: sweep, serve and learn, then update the beams in service."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from beamsmith.antenna.phases import weights_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import check_range
from beamsmith.learn.marl.environment import BeamEnvironment, Infos
from beamsmith.learn.marl.service import choose_service
from beamsmith.learn.marl.settings import MarlSettings
from beamsmith.learn.runs import Run
from beamsmith.learn.wolpertinger.agents import MAX_AGENTS, Agents, state_of
from beamsmith.learn.wolpertinger.angles import indices_of, radians_of
from beamsmith.learn.wolpertinger.layers import State
from beamsmith.radio.abilities import FINGERPRINT_SIZE, FullRadio

_AUDITIONED = 3  # for each agent: its beam in service, its policy's beam, and its best trial


def learn_by_marl(
    radio: FullRadio,
    beams: int,
    bits: int,
    rng: np.random.Generator,
    run: Run | None = None,
    settings: MarlSettings | None = None,
    move: Callable[[], object] | None = None,
) -> Codebook:
    """Start from evenly spaced steering beams, and return the beams in service when the budget of `run` is spent.

    Each of them was transmitted, and won its place on the users' reports. `move` is called before each episode.
    """
    check_range("the number of beams", beams, 1, MAX_AGENTS)
    run, settings = run or Run(), settings or MarlSettings()
    environment = BeamEnvironment(radio, steering_codebook(radio.array, beams, bits), settings.environment, move)
    cost = environment.episode_transmissions + _AUDITIONED * beams
    run.require("MARL", cost)
    trainer = _Trainer(environment, settings, rng)
    for done in run.rounds("MARL", radio, rng, trainer, trainer.beams, cost, {"bits": bits, **asdict(settings)}):
        trainer.audition(trainer.play_episode(done))
    return environment.service.noting(method="marl")


def _stacked(infos: Infos, key: str) -> Any:
    return np.stack([info[key] for info in infos.values()])


class _Trainer:
    def __init__(self, environment: BeamEnvironment, settings: MarlSettings, rng: np.random.Generator) -> None:
        self._environment, self._settings, self._rng = environment, settings, rng
        self._bits = environment.bits
        lanes = (len(environment.service), settings.environment.lanes)
        first = state_of(
            np.zeros((*lanes, FINGERPRINT_SIZE)),
            radians_of(self.beams(), self._bits)[:, None].repeat(lanes[1], axis=1),
            np.zeros((*lanes, settings.environment.on_air - 1), int),
        )
        self._agents = Agents(first, self._bits, settings.agents, rng)

    def beams(self) -> Ints:
        return self._environment.service.phase_indices

    def play_episode(self, done: float) -> Ints:
        """Serve users and learn. Return two new beams for each agent: its policy's, and its best rewarded trial."""
        environment, agents = self._environment, self._agents
        observations, infos = environment.reset(seed=int(self._rng.integers(2**63)))
        first = state = self._state(observations, infos)
        on_air = _stacked(infos, "users") >= 0
        best, best_reward = self.beams(), np.full(len(on_air), -np.inf)
        while environment.agents:
            actions = agents.explore(state, done)
            observations, _, _, _, infos = environment.step(dict(zip(environment.agents, actions, strict=True)))
            rewards, next_state = _stacked(infos, "rewards"), self._state(observations, infos)
            agents.learn(state, actions, rewards, next_state, on_air, done)
            state = next_state
            better = np.flatnonzero(rewards.max(axis=1) > best_reward)
            best[better] = _stacked(infos, "phase_indices")[better, rewards[better].argmax(axis=1)]
            best_reward = np.maximum(best_reward, rewards.max(axis=1))
        policy = indices_of(np.asarray(first.phases_rad)[:, 0] + agents.exploit(first)[:, 0], self._bits)
        return np.concatenate([policy, best])

    def audition(self, candidates: Ints) -> None:
        """Sweep the candidates beside the beams in service, and keep those that the reports favour."""
        radio, agents = self._environment.radio, len(self._environment.service)
        pool = np.concatenate([self.beams(), candidates])
        rsrp_dbm = radio.measure(weights_of(pool, self._bits)).rsrp_dbm
        chosen = choose_service(rsrp_dbm, agents, self._settings.takeovers, self._settings.leakage_weight)
        self._serve(pool[chosen])
        for agent in np.flatnonzero(chosen % agents != np.arange(agents)):
            self._agents.aim(int(agent), radians_of(pool[chosen[agent]], self._bits))

    def state(self) -> dict[str, Any]:
        return {"service": self.beams(), **self._agents.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._serve(state["service"])
        self._agents.restore(state)

    def _serve(self, phase_indices: Ints) -> None:
        self._environment.service = Codebook.from_indices(phase_indices, self._bits, self._environment.radio.array)

    @staticmethod
    def _state(observations: Mapping[str, Floats], infos: Infos) -> State:
        fingerprints, phases_rad = np.split(np.stack(list(observations.values())), [FINGERPRINT_SIZE], axis=-1)
        return state_of(fingerprints, phases_rad, _stacked(infos, "partners"))
