"""The single-agent baseline: cluster users on sensing beams, then give each cluster an independent agent.

Zhang, Alrabeiah and Alkhateeb, "Reinforcement Learning of Beam Codebooks in Millimeter Wave and Terahertz MIMO
Systems". It needs power alone. The clustering, the ±1 reward and the start are theirs. The networks are ours, and
learn faster than theirs. They score a cluster by its mean linear power; in dB, it is scored as our codebooks are.
"""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans2

from beamsmith.antenna.phases import phase_levels, weights_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Floats, Ints, from_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.runs import Predecessor, Run
from beamsmith.learn.wolpertinger.agents import MAX_AGENTS, Agents, state_of
from beamsmith.learn.wolpertinger.angles import indices_of, radians_of
from beamsmith.learn.wolpertinger.layers import State
from beamsmith.learn.wolpertinger.settings import AgentSettings
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import RSRP_RANGE_DBM

_CLUSTERING_STARTS = 10
_UNHEARD_MW = from_db(RSRP_RANGE_DBM[0])


@dataclass(frozen=True)
class DrlSettings:
    """In a round each agent sends its policy's beam, then `trials` noisy ones. One trial is one iteration.

    A cluster's level is the mean of its users' RSRP, `in_db` or else in milliwatts.
    """

    sensing_beams: int = 30
    trials: int = 16
    in_db: bool = True
    agents: AgentSettings = field(default_factory=AgentSettings)

    def __post_init__(self) -> None:
        check_range("sensing_beams", self.sensing_beams, 2, 8192)
        check_range("trials", self.trials, 1, 1024)


def cluster_users(power: Floats, clusters: int, rng: np.random.Generator) -> Ints:
    """Label users by k-means on their linear powers (users, sensing beams).

    The authors' features are all pairwise differences of a user's powers, over their mean. Dividing by the mean alone
    gives the same distances between users, up to one factor. Users who heard nothing get −1.
    """
    heard = power.any(axis=1)
    features = power[heard] / power[heard].mean(axis=1, keepdims=True)
    if (distinct := len(np.unique(features, axis=0))) < clusters:
        raise InputError(f"{clusters} beams are more than the data supports: only {distinct} users can be told apart")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")  # such a start loses to a better one
        starts = [kmeans2(features, clusters, 20, minit="++", seed=rng) for _ in range(_CLUSTERING_STARTS)]
    labels = np.full(len(power), -1)
    labels[heard] = min(starts, key=lambda start: ((features - start[0][start[1]]) ** 2).sum())[1]
    return labels


def learn_by_drl(
    radio: Radio,
    beams: int,
    bits: int,
    rng: np.random.Generator,
    run: Run | None = None,
    settings: DrlSettings | None = None,
) -> Codebook:
    """Return, for each cluster, the transmitted beam whose reported level was highest."""
    check_range("the number of beams", beams, 1, MAX_AGENTS)
    run, settings = run or Run(), settings or DrlSettings()
    cost = beams * (1 + settings.trials)
    run.require("DRL", settings.sensing_beams + cost)
    sensing = rng.integers(len(phase_levels(bits)), size=(settings.sensing_beams, radio.array.elements))
    labels = cluster_users(_power(radio, sensing, bits, None), beams, rng)
    trainer = _Trainer(radio, labels, beams, bits, settings, rng)
    # The first release's runs have no `in_db`, and their rounds cost the same.
    before = Predecessor(lambda stored: None if "in_db" in stored else cost, "best", trainer.start_from)
    identity = {"bits": bits, **asdict(settings)}
    for done in run.rounds("DRL", radio, rng, trainer, lambda: trainer.best, cost, identity, before):
        trainer.play_round(done)
    return Codebook.from_indices(trainer.best, bits, radio.array, method="drl")


def _power(radio: Radio, phase_indices: Ints, bits: int, users: Ints | None) -> Floats:
    return np.asarray(np.nan_to_num(from_db(radio.measure(weights_of(phase_indices, bits), users).rsrp_dbm)))


class _Trainer:
    def __init__(
        self, radio: Radio, labels: Ints, beams: int, bits: int, settings: DrlSettings, rng: np.random.Generator
    ) -> None:
        self._radio, self._bits, self._trials, self._labels = radio, bits, settings.trials, labels
        self._settings, self._rng = settings, rng
        self.start_from(np.zeros((beams, radio.array.elements), np.int64))

    def start_from(self, phase_indices: Ints) -> None:
        self._current, self.best, self._best_power = phase_indices, phase_indices.copy(), np.zeros(len(phase_indices))
        self._agents = Agents(self._state(), self._bits, self._settings.agents, self._rng)

    def _state(self) -> State:
        phases_rad = radians_of(self._current, self._bits)[:, None].repeat(self._trials, axis=1)
        return state_of(phases_rad[..., :0], phases_rad, np.zeros((*phases_rad.shape[:-1], 0), int))

    def play_round(self, done: float) -> None:
        """Step to the policy's beam. Reward each trial with +1 if its cluster's level beats that, else −1."""
        step_rad = self._agents.exploit(self._state())[:, 0]
        self._current = indices_of(radians_of(self._current, self._bits) + step_rad, self._bits)
        state = self._state()
        actions = self._agents.explore(state, done)
        trials = indices_of(np.asarray(state.phases_rad) + actions, self._bits)
        sent = np.concatenate([self._current[:, None], trials], axis=1)
        power = np.zeros(sent.shape[:2])
        for agent in np.unique(self._labels[self._labels >= 0]):
            heard = _power(self._radio, sent[agent], self._bits, np.flatnonzero(self._labels == agent))
            power[agent] = np.exp(np.log(heard.clip(_UNHEARD_MW)).mean(0)) if self._settings.in_db else heard.mean(0)
        better = np.flatnonzero(power.max(axis=1) > self._best_power)
        self.best[better] = sent[better, power[better].argmax(axis=1)]
        self._best_power = np.maximum(self._best_power, power.max(axis=1))
        rewards = np.where(power[:, 1:] > power[:, :1], 1.0, -1.0)
        self._agents.learn(state, actions, rewards, state, power[:, 1:] > 0, done)

    def state(self) -> dict[str, Any]:
        own = {"labels": self._labels, "current": self._current, "best": self.best, "best_power": self._best_power}
        return own | self._agents.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self._labels, self._current = state["labels"], state["current"]
        self.best, self._best_power = state["best"], state["best_power"]
        self._agents.restore(state)
