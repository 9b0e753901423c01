"""`adaptive`, the default policy: predict every configuration from a few measurements, and try only the promising."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, inf
from typing import Any, Self, cast

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.policies.beliefs import Notes, Prior, fit_prior, most_promising
from beamsmith.network.snapshot.policies.learned import Learned
from beamsmith.network.snapshot.policies.protocol import Policy, SectorState
from beamsmith.network.snapshot.records import by_reference

MAX_TRIES = 12
MIN_TRAINING_USERS = 30
# In units of the greatest power of one user: what an admission is worth, and the least saving that is worth a try
ADMISSION_VALUE = 5.0
TRY_PRICE = 0.03
# A sector that averages more tries than this raises the price, by a factor e for each `_TRIES_PER_RISE` too many.
TRIES_ALLOWED, _TRIES_PER_RISE = 2.5, 1.5


@dataclass(frozen=True, eq=False)
class Adaptive(Learned, Policy):
    """Uses only what a base station knows: its users' directions, and the powers measured under what it has tried.

    It holds the directions (users, 2) and the log power needs (users, configurations) of training users, and the
    penalties that `Prior` describes. Every admission weighs the whole catalogue, so the sub-array also shrinks.
    """

    direction_deg: Floats
    log_w: Floats
    penalty: Floats
    penalty_variance: Floats
    name: str = "adaptive"

    @cached_property
    def prior(self) -> Prior:
        return fit_prior(self.direction_deg, self.log_w, self.penalty, self.penalty_variance)

    @cached_property
    def _record(self) -> Prior:
        return by_reference(self.prior)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_record"} | {"prior": self.prior}

    def propose(self, state: SectorState) -> list[int]:
        notes, newcomer = _note_arrival(state), len(state.users) - 1
        memory, prices, limit_w = state.memory, state.objective, state.scenario.radio.max_user_power_w
        fixed_w = state.catalogue.elements * (prices.per_element / prices.per_radiated_w)
        radiable_w = state.catalogue.elements * (state.scenario.radio.max_element_power_w or inf)
        best: list[int] = []
        best_w, refusals = inf, 0
        rejection_w = ADMISSION_VALUE * limit_w + fixed_w[state.configuration] + state.served_w.sum()
        memory["spare"] += TRIES_ALLOWED
        for attempt in range(MAX_TRIES):
            target_w = best_w if best else rejection_w
            choice, saving_w = most_promising(
                self._record, memory["record"], newcomer + 1, fixed_w, limit_w, radiable_w, target_w
            )
            price_w = TRY_PRICE * limit_w * exp(max(-memory["spare"], 0) / _TRIES_PER_RISE)
            # Refusals that the sector's own users do not explain come from other cells, and tend to recur.
            if attempt and saving_w / (1 + refusals) < price_w:
                break
            choice = choice if choice >= 0 else state.configuration
            trial = state.try_out([choice])
            memory["spare"] -= 1
            measured = np.log(trial.alone_w[0])
            notes.served[:newcomer, choice], notes.arriving[newcomer, choice] = measured[:-1], measured[-1]
            if not trial.feasible[0]:
                refusals += trial.alone_w.max() <= limit_w and trial.alone_w.sum() <= radiable_w[choice]
                continue
            notes.interference[newcomer] = np.log(trial.power_w[0, -1]) - measured[-1]
            if (cost_w := fixed_w[choice] + trial.power_w.sum()) < best_w:
                best, best_w = [choice], cost_w
        if best:
            notes.admitted_under[newcomer] = best[0]
            notes.served[newcomer, best[0]] = notes.arriving[newcomer, best[0]]
        return best

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in _ARRAYS}

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        direction_deg, log_w, penalty, penalty_variance = arrays = [np.array(content[key], float) for key in _ARRAYS]
        users, choices = len(log_w), len(scenario.catalogue)
        shapes = [(users, 2), (users, choices), *[(3, choices, choices)] * 2]
        sound = all(np.isfinite(values).all() for values in arrays) and penalty_variance.min() >= 0
        if [values.shape for values in arrays] != shapes or users < MIN_TRAINING_USERS or not sound:
            raise InputError(f"its training users do not describe {choices} configurations")
        return cls(direction_deg, log_w, penalty, penalty_variance)


_ARRAYS = ("direction_deg", "log_w", "penalty", "penalty_variance")


def _note_arrival(state: SectorState) -> Notes:
    """Start the newcomer's row, and see how much interference each served user now has."""
    memory, newcomer = state.memory, len(state.users) - 1
    if not memory:
        most = state.scenario.radio.prbs // state.scenario.traffic.prbs_per_user + 1
        arriving, served = np.empty((2, most, len(state.catalogue)))
        notes = Notes(np.empty((most, 2)), arriving, served, np.empty(most, np.int64), np.empty(most))
        memory.update(notes=notes, record=by_reference(notes), spare=0.0)
    notes = cast(Notes, memory["notes"])
    notes.direction_deg[newcomer] = state.azimuth_deg[-1], state.elevation_deg[-1]
    notes.arriving[newcomer] = notes.served[newcomer] = np.nan
    notes.admitted_under[newcomer], notes.interference[newcomer] = -1, 0
    notes.interference[:newcomer] = np.log(state.served_w) - notes.served[:newcomer, state.configuration]
    return notes
