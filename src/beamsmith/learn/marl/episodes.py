"""What both presets do in an episode: sweep a sample of the users, serve them, and audition new beams."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from beamsmith.antenna.phases import weights_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Floats, Ints
from beamsmith.learn.marl.environment import BeamEnvironment, Infos
from beamsmith.learn.marl.service import choose_service
from beamsmith.learn.wolpertinger.agents import state_of
from beamsmith.learn.wolpertinger.angles import radians_of
from beamsmith.learn.wolpertinger.layers import State
from beamsmith.radio.abilities import FINGERPRINT_SIZE

AUDITIONED = 3  # for each agent: its beam in service, and two new ones


class Step(NamedTuple):
    """One step of all agents. `infos` holds the environment's, with the agents on the first axis."""

    state: State
    actions_rad: Floats
    next_state: State
    infos: dict[str, Any]


class Trainer(ABC):
    """Plays episodes with agents of some kind, whose `state` it extends."""

    def __init__(self, environment: BeamEnvironment, listeners: int, rng: np.random.Generator) -> None:
        self._environment, self._listeners, self._rng = environment, listeners, rng
        self._bits = environment.bits
        self._population = 0  # the first sweep asks everyone, and so counts them

    @abstractmethod
    def play_episode(self, done: float) -> None:
        """`done` is the share of the run that has passed."""

    def beams(self) -> Ints:
        return self._environment.service.phase_indices

    def start_from(self, phase_indices: Ints) -> None:
        """Put these beams into service."""
        self._environment.service = Codebook.from_indices(phase_indices, self._bits, self._environment.radio.array)

    def state(self) -> dict[str, Any]:
        return {"service": self.beams(), "population": self._population}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.start_from(state["service"])
        self._population = int(state["population"])

    def _blank_state(self) -> State:
        """Return a state of the right shapes, on the beams in service."""
        settings = self._environment.settings
        lanes = (len(self.beams()), settings.lanes)
        phases_rad = radians_of(self.beams(), self._bits)[:, None].repeat(settings.lanes, axis=1)
        return state_of(np.zeros((*lanes, FINGERPRINT_SIZE)), phases_rad, np.zeros((*lanes, settings.on_air - 1), int))

    def _sweep(self) -> State:
        environment = self._environment
        if self._population > self._listeners:
            environment.listeners = np.sort(self._rng.choice(self._population, self._listeners, replace=False))
        first, _ = _stacked(*environment.reset(seed=int(self._rng.integers(2**63))))
        self._population = self._population or len(environment.swept)
        return first

    def _serve(self, state: State, act: Callable[[State], Floats]) -> Iterator[Step]:
        environment = self._environment
        while environment.agents:
            actions_rad = act(state)
            observations, _, _, _, infos = environment.step(dict(zip(environment.agents, actions_rad, strict=True)))
            step = Step(state, actions_rad, *_stacked(observations, infos))
            yield step
            state = step.next_state

    def _audition(self, candidates: Ints) -> tuple[Ints, Floats]:
        """Sweep two new teams beside the beams in service, and keep the beams that the reports favour.

        Return all that were sent (AUDITIONED × agents, elements), and their levels in dBm at the swept users.
        """
        environment, pool = self._environment, np.concatenate([self.beams(), candidates])
        rsrp_dbm = environment.radio.measure(weights_of(pool, self._bits), environment.listeners).rsrp_dbm
        self.start_from(pool[choose_service(rsrp_dbm, len(environment.service))])
        return pool, rsrp_dbm


def _stacked(observations: Mapping[str, Floats], infos: Infos) -> tuple[State, dict[str, Any]]:
    rows = list(infos.values())
    stacked = {key: np.array([info[key] for info in rows]) for key in rows[0]}
    fingerprints, phases_rad = np.split(np.stack(list(observations.values())), [FINGERPRINT_SIZE], axis=-1)
    return state_of(fingerprints, phases_rad, stacked["partners"]), stacked
