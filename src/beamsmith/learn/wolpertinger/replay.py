"""The replay memory. It stays in host memory, and only minibatches go to the device."""

from typing import Any

import jax
import numpy as np

from beamsmith.learn.wolpertinger.maddpg import Transitions


class Replay:
    """A ring that keeps the latest `capacity` samples of all agents. `example` gives the shapes and types."""

    def __init__(self, example: Transitions, capacity: int) -> None:
        self.capacity = capacity
        self.added = 0
        self.memory: Transitions = jax.tree.map(
            lambda values: np.zeros((len(values), capacity, *values.shape[2:]), values.dtype), example
        )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, transitions: Transitions) -> None:
        samples = transitions.rewards.shape[1]
        places = (self.added + np.arange(samples)) % self.capacity
        for memory, values in zip(jax.tree.leaves(self.memory), jax.tree.leaves(transitions), strict=True):
            memory[:, places] = values
        self.added += samples

    def draw(self, samples: int, rng: np.random.Generator) -> Any:
        """Return a uniform minibatch of `Transitions`."""
        places = rng.integers(len(self), size=samples)
        return jax.tree.map(lambda memory: memory.take(places, axis=1), self.memory)
