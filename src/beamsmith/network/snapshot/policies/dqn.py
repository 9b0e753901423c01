"""Deep Q-learning over changes of configuration, which the multicell paper names as future work.

One step is one try. An action changes to a configuration of the catalogue, keeps the present one, or gives up on the
user. One network scores all actions from features of the change, so what it learns of one carries over to the rest.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import diric

from beamsmith.antenna.catalogue import Catalogue
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.policies.learned import Learned
from beamsmith.network.snapshot.policies.perceptron import Perceptron
from beamsmith.network.snapshot.policies.protocol import Policy, SectorState

FEATURES = 15
MAX_FAILED_TRIES = 8
_TRIES, _GIVING_UP = FEATURES - 2, FEATURES - 1
# How far a user's rays spread, in azimuth and elevation, with line of sight and without. The sector cannot tell
# which it has, so the network is shown both.
_SPREADS_DEG = ((4.0, 1.0), (22.0, 4.0))
_FLOOR = 1e-2
# Rewards count in rejected users. One is as bad as this many users at the greatest power.
_USERS_WORTH = 3.0


@lru_cache(maxsize=8)
def _log_gains(catalogue: Catalogue) -> Floats:
    """Return ln(array gain), (azimuth or elevation, degrees from −90°, spreads, configurations)."""
    sines = np.sin(np.radians(np.arange(-90, 91)))[:, None]
    axes = (catalogue.columns, catalogue.azimuth_deg), (catalogue.rows, catalogue.elevation_deg)
    cuts = [count * diric(np.pi * (sines - np.sin(np.radians(aim))), count) ** 2 for count, aim in axes]
    blurred = [[gaussian_filter1d(cuts[axis], spread[axis], axis=0) for spread in _SPREADS_DEG] for axis in range(2)]
    return np.ascontiguousarray(np.log(np.swapaxes(blurred, 1, 2) + _FLOOR))


def cost_change(state: SectorState, radiated_w: Floats | float, elements: Ints | float) -> Floats:
    """Return how much the sector's objective rises if it comes to use these, in rejected users."""
    prices = state.objective
    more_elements = elements - state.catalogue.elements[state.configuration]
    rise_w = radiated_w - state.served_w.sum() + more_elements * prices.per_element / prices.per_radiated_w
    return np.asarray(rise_w / (_USERS_WORTH * state.scenario.radio.max_user_power_w))


def action_features(state: SectorState, feasible_now: bool) -> Floats:
    """Describe each configuration, and last giving up, as (configurations + 1, FEATURES) numbers near ±1.

    Users' powers under the present configuration are scaled by the change in array gain toward them.
    """
    catalogue, now, most_w = state.catalogue, state.configuration, state.scenario.radio.max_user_power_w
    degrees = np.clip([state.azimuth_deg + 90.5, state.elevation_deg + 90.5], 0, 180).astype(np.int64)
    table = _log_gains(catalogue)
    gains = table[0, degrees[0]] + table[1, degrees[1]]
    levels = np.log(state.power_w / most_w)[:, None, None] + gains[:, :, now, None] - gains
    radiated_w = most_w * np.exp(np.minimum(levels, 0)).sum(axis=0)

    features = np.zeros((FEATURES, len(catalogue) + 1), np.float32)
    changes = features[:, :-1]
    changes[0:2] = levels[-1] / 3
    changes[2:4] = levels[:-1].max(axis=0, initial=-9) / 3
    changes[4:6] = cost_change(state, radiated_w, catalogue.elements)
    changes[6], changes[7] = (
        np.log(catalogue.rows / catalogue.rows[now]),
        np.log(catalogue.columns / catalogue.columns[now]),
    )
    changes[8, now] = 1
    features[9], features[10] = feasible_now, levels[-1, 0, now] / 3
    features[11], features[12] = np.log(len(state.users)) - 1, np.log(catalogue.elements[now]) / 3 - 1
    features[_GIVING_UP, -1] = 1
    return np.ascontiguousarray(features.T.clip(-5, 5))


@dataclass(frozen=True, eq=False)
class Dqn(Learned, Policy):
    """Measure the present configuration, then take the action of highest value until one serves the user."""

    network: Perceptron
    name: str = "dqn"

    def propose(self, state: SectorState) -> list[int]:
        feasible_now, give_up = bool(state.try_out([state.configuration]).feasible[0]), len(state.catalogue)
        features = action_features(state, feasible_now)
        allowed = np.ones(give_up + 1, bool)
        allowed[give_up if feasible_now else state.configuration] = False  # never refuse a user who can be served
        for failures in range(MAX_FAILED_TRIES):
            features[:, _TRIES] = failures / 4
            action = self.choose(state, features, allowed)
            if action == give_up:
                break
            if state.try_out([action]).feasible[0]:
                return [action]
            allowed[action] = False
        return [state.configuration]

    def choose(self, state: SectorState, features: Floats, allowed: Bools) -> int:
        return int(np.where(allowed, self.network(features), -np.inf).argmax())

    def to_json(self) -> dict[str, Any]:
        return {"network": self.network.to_json()}

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        return cls(Perceptron.from_json(content["network"], FEATURES))
