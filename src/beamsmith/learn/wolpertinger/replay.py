"""The replay memory. It stays in host memory, and only minibatches go to the device."""

from typing import Any

import jax
import numpy as np


class Replay:
    """A ring that keeps the latest `capacity` samples of all agents.

    Samples are any tuple of arrays (agents, samples, ...). `example` gives their shapes and types.
    """

    def __init__(self, example: Any, capacity: int) -> None:
        self.capacity = capacity
        self.added = 0
        self.memory = jax.tree.map(
            lambda values: np.zeros((len(values), capacity, *values.shape[2:]), values.dtype), example
        )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, samples: Any) -> None:
        """An array that has one sample stands for all."""
        count = max(values.shape[1] for values in jax.tree.leaves(samples))
        places = (self.added + np.arange(count)) % self.capacity
        for memory, values in zip(jax.tree.leaves(self.memory), jax.tree.leaves(samples), strict=True):
            memory[:, places] = values
        self.added += count

    def latest(self, count: int) -> Any:
        places = np.arange(self.added - count, self.added) % self.capacity
        return jax.tree.map(lambda memory: memory[:, places], self.memory)

    def draw(self, shape: int | tuple[int, int], rng: np.random.Generator) -> Any:
        """Return a uniform minibatch, or with a `shape` of (minibatches, samples) several on a new first axis."""
        places = rng.integers(len(self), size=shape)
        return jax.tree.map(lambda memory: np.moveaxis(memory.take(places, axis=1), 0, places.ndim - 1), self.memory)
