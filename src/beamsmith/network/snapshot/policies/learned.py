"""Policies that imitate a rule: the multicell paper's two networks (Section 4), and their predecessor."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.checkpoints import fingerprint
from beamsmith.core.errors import InputError, check_range
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.admission import ANGLE_BINS
from beamsmith.network.snapshot.policies.perceptron import Perceptron
from beamsmith.network.snapshot.policies.protocol import Controller, Policy, SectorState

MAX_SAMPLES = 10_000


class Learned(Controller):
    """A policy whose parameters can be stored."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Return the parameters."""

    @classmethod
    @abstractmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        """Read what `to_json` stored, to run on this scenario."""

    def identity(self) -> dict[str, Any]:
        return {"parameters": fingerprint(self.to_json())}


def users_by_azimuth(state: SectorState) -> Floats:
    """Return the SE vector (eq. 6) in units of one user's spectral efficiency, (180,)."""
    return np.asarray(np.rint(state.se_vector() * (state.scenario.radio.bandwidth_hz / state.rate_bps)))


def ee_input(state: SectorState) -> Floats:
    """Return ln(1 + EE / EE₀), (180,), for the EE vector (eq. 7) and the EE₀ of a user at the greatest power.

    The logarithm is ours: the vector spans five decades, so scaled linearly nearly all of it would look like zero.
    """
    return np.asarray(np.log1p(state.ee_vector() * (1e6 * state.scenario.radio.max_user_power_w / state.rate_bps)))


@dataclass(frozen=True, eq=False)
class TwoNetworks(Learned, Policy):
    """Try the SE network's configuration, and then the EE network's. Outputs are shares of the catalogue's length.

    `nn-ceil` rounds them up, the paper's (C,C). Any other name rounds to the nearest, its (R,R).
    With `present_first` they are asked only if the present configuration fails, as Section 4's prose has it.
    """

    name: str
    se_network: Perceptron
    ee_network: Perceptron
    present_first: bool = False

    def propose(self, state: SectorState) -> list[int]:
        if self.present_first and state.try_out([state.configuration]).feasible[0]:
            return [state.configuration]
        first = self._quantise(self.se_network(users_by_azimuth(state)), len(state.catalogue))
        if state.try_out([first]).feasible[0]:
            return [first]
        return [self._quantise(self.ee_network(ee_input(state)), len(state.catalogue))]

    def _quantise(self, share: Floats, configurations: int) -> int:
        quantise = np.ceil if self.name == "nn-ceil" else np.rint
        return min(max(int(quantise(share * configurations)), 0), configurations - 1)

    def to_json(self) -> dict[str, Any]:
        networks = {"se_network": self.se_network.to_json(), "ee_network": self.ee_network.to_json()}
        return networks | ({"present_first": True} if self.present_first else {})  # stored drops are keyed by this

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        se_network, ee_network = (
            Perceptron.from_json(content[key], ANGLE_BINS) for key in ("se_network", "ee_network")
        )
        return cls(name, se_network, ee_network, bool(content.get("present_first")))


@dataclass(frozen=True, eq=False)
class NearestNeighbours(Learned, Policy):
    """Try the configuration that is most common among the nearest stored SE vectors. Ties go to the nearest.

    `users` (samples, 180) holds `users_by_azimuth`, and `configurations` (samples,) what each sample was served with.
    """

    users: Floats
    configurations: Ints
    neighbours: int
    name: str = "knn"

    @cached_property
    def _index(self) -> tuple[Floats, Floats]:
        """The samples by bin, and half their squared lengths. A small ramp orders equally distant ones by age."""
        ramp = np.linspace(0, 0.25, len(self.users))
        return np.ascontiguousarray(self.users.T), (self.users**2).sum(axis=1) / 2 + ramp

    def predict(self, users: Floats) -> int:
        """Return the configuration for one vector (180,). Only its few occupied bins enter the distances."""
        by_bin, half_lengths = self._index
        occupied = np.flatnonzero(users)
        distances = half_lengths - users[occupied] @ by_bin[occupied]
        nearest = np.argpartition(distances, self.neighbours - 1)[: self.neighbours]
        votes = self.configurations[nearest[np.argsort(distances[nearest])]].tolist()
        return int(max(votes, key=votes.count))

    def propose(self, state: SectorState) -> list[int]:
        return [self.predict(users_by_azimuth(state))]

    def to_json(self) -> dict[str, Any]:
        bins = [np.arange(ANGLE_BINS).repeat(sample.astype(int)).tolist() for sample in self.users]
        return {"neighbours": self.neighbours, "configurations": self.configurations.tolist(), "user_bins": bins}

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        bins, labels, neighbours = content["user_bins"], content["configurations"], content["neighbours"]
        configurations = len(scenario.catalogue)
        check_range("the number of samples", len(bins), 1, MAX_SAMPLES)
        if len(labels) != len(bins) or not set(labels) <= set(range(configurations)):
            raise InputError(f"each of its samples needs one configuration from 0 to {configurations - 1}")
        if not set().union(*bins) <= set(range(ANGLE_BINS)):
            raise InputError(f"its users' bins must be whole numbers from 0 to {ANGLE_BINS - 1}")
        check_range("the number of neighbours", neighbours, 1, len(bins))
        users = np.array([np.bincount(sample, minlength=ANGLE_BINS) for sample in bins], float)
        return cls(users, np.array(labels, np.int64), int(neighbours))
