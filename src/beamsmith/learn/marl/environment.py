"""Beam learning as a PettingZoo parallel environment over a radio (Sections 3.2 to 3.4 of the codebook paper)."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from beamsmith.antenna.phases import weights_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Floats, Ints, from_db
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.learn.marl.reward import reward_and_threshold
from beamsmith.learn.marl.service import pick_beams
from beamsmith.learn.marl.settings import EnvironmentSettings
from beamsmith.learn.wolpertinger.angles import indices_of, radians_of
from beamsmith.radio.abilities import FINGERPRINT_SIZE, FullRadio

Observations: TypeAlias = dict[str, Floats]
Infos: TypeAlias = dict[str, dict[str, Any]]

_LARGEST_CHANGE_DB = 10.0  # one deep fade should not outweigh many ordinary reports


class BeamEnvironment(ParallelEnv):  # type: ignore[misc]
    """Agent `beam_i` reshapes beam i of the `service` codebook, for the users who pick that beam in a sweep.

    An observation is (lanes, 24 + elements): the user's SRS fingerprint, then the beam's phases in radians. An action
    is (lanes, elements) of phase changes in radians; the sum is rounded to the nearest allowed beam. The reward is the
    mean over the lanes. An agent's info holds, for each lane, `users` (−1 if nobody picked the beam, which then stays
    silent) and the `partners` that will share its next slot; after a step also `rewards`, their part from
    `algorithm_1`, `rsrp_dbm`, `ack` and the `phase_indices` that were sent.
    `crowd` is how many of the `swept` users picked the agent's beam.

    `reset` calls `move`, if given, and clusters the users by a sweep. Set `service` before it to change the beams,
    and `listeners` to sweep only those users.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "beamsmith_beams_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        radio: FullRadio,
        service: Codebook,
        settings: EnvironmentSettings | None = None,
        move: Callable[[], object] | None = None,
    ) -> None:
        if not isinstance(radio, FullRadio):
            raise InputError("the agents need a radio with simultaneous beams, sounding and initial access")
        if service.bits is None or service.array.elements != radio.array.elements:
            raise InputError(f"the agents start from quantised beams for the radio's {radio.array.elements} elements")
        self.radio, self.service, self.bits = radio, service, service.bits
        self.settings = settings or EnvironmentSettings()
        self.possible_agents = [f"beam_{beam}" for beam in range(len(service))]
        self.agents: list[str] = []
        self.listeners: Ints | None = None
        self._move = move
        self._rng = np.random.default_rng(0)
        lanes, elements = self.settings.lanes, radio.array.elements
        high = np.tile(np.repeat([1, np.pi], [FINGERPRINT_SIZE, elements]), (lanes, 1)).astype(np.float32)
        low = np.where(np.arange(high.shape[1]) < FINGERPRINT_SIZE, 0, -high)
        self.observation_spaces = {agent: Box(low, high) for agent in self.possible_agents}
        self.action_spaces = {agent: Box(-np.pi, np.pi, (lanes, elements)) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    @property
    def episode_transmissions(self) -> int:
        """The most that `reset` and the steps of one episode can cost."""
        settings = self.settings
        soundings = settings.fingerprint * (1 if settings.sessions else settings.episode_steps + 1)
        served = settings.episode_steps * (1 + settings.precoding)
        sweeps = self.radio.user_beams if settings.realign else 1
        return len(self.service) * (sweeps + settings.lanes * (served + soundings))

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Observations, Infos]:
        """`seed` fixes the scheduler. The radio's own randomness belongs to the radio."""
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        if self._move is not None:
            self._move()
        sweep = self.radio.synchronise if self.settings.realign else self.radio.measure
        levels_dbm = sweep(self.service.weights, self.listeners).rsrp_dbm
        picked = pick_beams(levels_dbm)
        # A user who was given a beam that it did not report starts from its weakest report.
        own_dbm = np.fmax(levels_dbm[np.arange(len(picked)), picked], np.fmin.reduce(levels_dbm, axis=1))
        self.swept = np.arange(len(picked)) if self.listeners is None else self.listeners
        self._sweep_dbm = np.full(self.swept.max() + 1, np.nan)
        self._sweep_dbm[self.swept] = own_dbm
        self._clusters = [self.swept[picked == beam] for beam in range(len(self.service))]
        self._indices = self.service.phase_indices[:, None].repeat(self.settings.lanes, axis=1)
        self._steps, self.agents = 0, list(self.possible_agents)
        self._admit_users()
        self._form_slots()
        first = from_db(self._sweep_dbm[self._users]) if self.settings.sessions else np.zeros(self._users.shape)
        self._previous, self._threshold = first, first
        return self._observe(), self._infos()

    def step(
        self, actions: Mapping[str, Floats]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        sent = indices_of(self._stacked(actions) + radians_of(self._indices, self.bits), self.bits)
        rsrp_dbm, ack = self._transmit(sent)
        power = from_db(rsrp_dbm)
        rewards, self._threshold = reward_and_threshold(power, ack, self._previous, self._threshold)
        change_db = np.nan_to_num(rsrp_dbm - self._sweep_dbm[self._users])
        algorithm_1 = rewards
        rewards = rewards + self.settings.reward_per_db * change_db.clip(-_LARGEST_CHANGE_DB, _LARGEST_CHANGE_DB)
        rewards = np.where(self._users >= 0, rewards, 0)
        self._previous = power
        if not self.settings.sessions:
            self._indices = sent
            self._admit_users()
        self._form_slots()
        self._steps += 1
        names, ended = self.agents, self._steps >= self.settings.episode_steps
        if ended:
            self.agents = []
        infos = self._infos(rewards=rewards, algorithm_1=algorithm_1, rsrp_dbm=rsrp_dbm, ack=ack, phase_indices=sent)
        means = dict(zip(names, rewards.mean(axis=1).tolist(), strict=True))
        return self._observe(), means, dict.fromkeys(names, False), dict.fromkeys(names, ended), infos

    def state(self) -> Floats:
        """Return every agent's observation, (agents, lanes, 24 + elements)."""
        return np.concatenate([self._fingerprints, radians_of(self._indices, self.bits)], axis=-1, dtype=np.float32)

    def _stacked(self, actions: Mapping[str, Floats]) -> Floats:
        if not self.agents:
            raise BeamsmithError("no episode is running; call `reset` first")
        for agent in self.agents:
            if np.shape(actions.get(agent, ())) != self._indices.shape[1:] or not np.isfinite(actions[agent]).all():
                raise InputError(f"{agent} needs a finite action of shape {self._indices.shape[1:]}")
        return np.stack([actions[agent] for agent in self.agents])

    def _admit_users(self) -> None:
        """Give each lane a user from its agent's cluster, with no repeats until all have had a turn, and sound it."""
        lanes = self.settings.lanes
        self._users = np.array(
            [np.resize(self._rng.permutation(users) if len(users) else -1, lanes) for users in self._clusters]
        )
        self._fingerprints: Floats = np.zeros((*self._users.shape, FINGERPRINT_SIZE))
        if self.settings.fingerprint:
            self._fingerprints = self.radio.sound(weights_of(self._indices, self.bits), self._users)

    def _form_slots(self) -> None:
        """Deal each lane's agents at random into `_slots` (lanes, slots, on air), where −1 is an empty place."""
        on_air, (agents, lanes) = self.settings.on_air, self._users.shape
        active = np.flatnonzero(self._users[:, 0] >= 0)
        places = np.full((lanes, -(-max(len(active), 1) // on_air) * on_air), -1)
        places[:, : len(active)] = self._rng.permuted(np.tile(active, (lanes, 1)), axis=1)
        self._slots = places.reshape(lanes, -1, on_air)
        others = (np.arange(on_air)[:, None] + np.arange(1, on_air)) % on_air
        self._partners = self._by_agent(self._slots[..., others], np.full((agents, lanes, on_air - 1), -1))

    def _by_agent(self, by_slot: Any, result: Any) -> Any:
        """Copy values (lanes, slots, on air, ...) into `result` (agents, lanes, ...)."""
        filled = self._slots >= 0
        result[self._slots[filled], np.nonzero(filled)[0]] = by_slot[filled]
        return result

    def _transmit(self, indices: Ints) -> tuple[Floats, Bools]:
        lanes = np.arange(self.settings.lanes)[:, None, None]
        users = np.where(self._slots >= 0, self._users[self._slots, lanes], -1)
        transmit = self.radio.transmit_precoded if self.settings.precoding else self.radio.transmit
        rsrp_dbm, ack = transmit(weights_of(indices[self._slots, lanes], self.bits), users)
        shape = self._users.shape
        return self._by_agent(rsrp_dbm, np.full(shape, np.nan)), self._by_agent(ack, np.zeros(shape, bool))

    def _observe(self) -> Observations:
        return dict(zip(self.possible_agents, self.state(), strict=True))

    def _infos(self, **results: Any) -> Infos:
        results |= {"users": self._users, "partners": self._partners, "crowd": list(map(len, self._clusters))}
        return {
            agent: {name: values[row] for name, values in results.items()}
            for row, agent in enumerate(self.possible_agents)
        }
