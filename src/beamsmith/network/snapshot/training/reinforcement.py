"""Deep Q-learning with replay and a target network (Mnih et al., Nature 518, 2015). Needs the `neural` extra.

A step's reward counts in rejected users: −1 for a rejection, less the rise in the sector's objective, less a little
for a try that fails. Its successor is the next try of that admission, or else the sector's next admission.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import jax
import numpy as np
import optax

from beamsmith.core.arrays import Bools, Floats
from beamsmith.core.errors import check_range
from beamsmith.core.progress import progress
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.dqn import FEATURES, Dqn, cost_change
from beamsmith.network.snapshot.policies.perceptron import Perceptron
from beamsmith.network.snapshot.policies.protocol import Outcome, SectorState
from beamsmith.network.snapshot.simulation import simulate

MAX_ROUNDS = 1000
HIDDEN = (32, 32)
DISCOUNT = 0.5
FAILED_TRY_COST = 0.02
_STEPS_PER_ROUND = 1500
_REPLAYED_STEPS = 50_000
_UPDATES_PER_ROUND, _BATCH, _PASSES = 100, 64, 4  # the target network is renewed once a round
_LEARNING_RATE = 3e-3
_FIRST_EXPLORATION, _LAST_EXPLORATION = 0.5, 0.03


@dataclass(eq=False)
class _Step:
    features: Floats
    allowed: Bools
    action: int
    reward: float = -FAILED_TRY_COST
    discount: float = 1.0
    successor: "_Step | None" = None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Explorer(Dqn):
    """Takes a random action with probability `exploration`, and records every step."""

    exploration: float
    rng: np.random.Generator
    steps: list[_Step] = field(default_factory=list)

    def choose(self, state: SectorState, features: Floats, allowed: Bools) -> int:
        explore = self.rng.random() < self.exploration
        action = int(self.rng.choice(np.flatnonzero(allowed))) if explore else super().choose(state, features, allowed)
        step = _Step(features.astype(np.float16), allowed.copy(), action)
        if "step" in state.memory:
            state.memory["step"].successor = step
        state.memory["step"] = step
        self.steps.append(step)
        return action

    def observe(self, state: SectorState, outcome: Outcome) -> None:
        step = self.steps[-1]
        step.discount, step.reward = DISCOUNT, -1.0
        if outcome.configuration is not None:
            step.reward = -float(
                cost_change(state, outcome.radiated_w, state.catalogue.elements[outcome.configuration])
            )


def _targets(network: Perceptron, steps: list[_Step]) -> Floats:
    """Return r + γ max Q(s', a'), where nothing follows a sector's last admission."""
    successors = [step.successor or step for step in steps]
    values = np.empty(len(steps))
    for start in range(0, len(steps), _BATCH):
        batch = successors[start : start + _BATCH]
        scores = network(np.concatenate([step.features for step in batch], dtype=np.float32)).reshape(len(batch), -1)
        values[start : start + _BATCH] = np.where([step.allowed for step in batch], scores, -np.inf).max(axis=1)
    discounts = np.array([step.discount if step.successor else 0 for step in steps])
    return np.asarray([step.reward for step in steps] + discounts * values, np.float32)


def train_dqn(scenario: Scenario, seed: int, rounds: int) -> tuple[Dqn, list[float]]:
    """Alternate between training drops and replay. Return the policy, and each round's mean reward an admission."""
    check_range("the number of rounds", rounds, 1, MAX_ROUNDS)
    rng, indices = np.random.default_rng(seed), count()
    network = jax.tree.map(np.float32, Perceptron.random(FEATURES, HIDDEN, rng))
    optimiser = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, rounds * _UPDATES_PER_ROUND * _PASSES, 0.05))
    moments = optimiser.init(network)

    def update(carry: tuple[Perceptron, Any], batch: tuple[Floats, Floats]) -> tuple[tuple[Perceptron, Any], None]:
        gradient = jax.grad(lambda online: optax.huber_loss(online(batch[0]), batch[1]).mean())(carry[0])
        change, moments = optimiser.update(gradient, carry[1])
        return (optax.apply_updates(carry[0], change), moments), None

    learn = jax.jit(lambda carry, batches: jax.lax.scan(update, carry, batches)[0])
    replay: deque[_Step] = deque(maxlen=_REPLAYED_STEPS)
    rewards = []
    with progress("Training dqn", rounds) as advance:
        for exploration in np.geomspace(_FIRST_EXPLORATION, _LAST_EXPLORATION, rounds):
            explorer = _Explorer(network, exploration=exploration, rng=rng)
            while len(explorer.steps) < _STEPS_PER_ROUND:
                drop = Drop(scenario, seed, next(indices), training=True)
                simulate(drop, explorer, explorer.observe)
                drop.forget_channels()
            admissions = sum(step.discount == DISCOUNT for step in explorer.steps)
            rewards.append(sum(step.reward for step in explorer.steps) / admissions)
            replay.extend(explorer.steps)

            stored = list(replay)
            steps = [stored[index] for index in rng.integers(len(stored), size=_UPDATES_PER_ROUND * _BATCH)]
            inputs = np.array([step.features[step.action] for step in steps], np.float32)
            order = rng.permuted(np.tile(np.arange(len(steps)), (_PASSES, 1)), axis=1).reshape(-1, _BATCH)
            network, moments = learn((network, moments), (inputs[order], _targets(network, steps)[order]))
            network = jax.tree.map(np.asarray, network)
            advance(1)
    return Dqn(jax.tree.map(lambda part: part.astype(float), network)), rewards
