"""CNN-MIMO: a convolutional network that picks each user's analog beam from a noisy channel matrix.

After Elbir and Papazafeiropoulos, "Hybrid Precoding for Multiuser Millimeter Wave Massive MIMO Systems: A Deep
Learning Approach". The sizes are ours. Its labels are steering beams, so the network names one, and its phases follow.
"""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from beamsmith.codebook.steering import steering_grid
from beamsmith.core.arrays import Complexes, Floats, Ints, complex_normal, from_db, squared_magnitude
from beamsmith.core.errors import check_range
from beamsmith.core.progress import progress
from beamsmith.learn.wolpertinger.layers import Perceptron
from beamsmith.link.combiners import user_codebook
from beamsmith.link.precoding import Precoding, combine, zero_forcing
from beamsmith.link.scheduling import distinct_beams
from beamsmith.link.sparse_channels import SparseChannels

_FILTERS, _WIDTH, _BATCH = 160, 128, 128
_RATE = 1e-2
_TRAINING_SNRS_DB = (0.0, 25.0)
_LABEL_SNR_DB = 10.0
_LABEL_SHARPNESS = 8  # a neighbour on the grid is nearly as good as the label, and gets a little of its weight


class _Network(eqx.Module):
    """One convolution along the array, pooled over places and user antennas, and two dense layers."""

    filters: Array  # (filters, planes, taps)
    layers: Perceptron

    def __init__(self, elements: int, classes: int, rng: np.random.Generator) -> None:
        taps = max(3 * elements // 4, 1)
        self.filters = jnp.asarray(rng.normal(0, (3 * taps) ** -0.5, (_FILTERS, 3, taps)).astype(np.float32))
        self.layers = Perceptron([_FILTERS, _WIDTH, classes], rng)

    def __call__(self, planes: Array) -> Array:
        """Map (samples, user antennas, 3, elements) to scores (samples, classes)."""
        taps = self.filters.shape[-1]
        # A stride that leaves three places makes the convolution one small matrix product.
        starts = np.linspace(0, planes.shape[-1] - taps, 3).astype(int)
        patches = jnp.stack([planes[..., start : start + taps] for start in starts], axis=1)
        features = patches.reshape(len(planes), -1, 3 * taps) @ self.filters.reshape(_FILTERS, -1).T
        return self.layers(jnp.sqrt((features**2).mean(axis=1) + 1e-6))


def _planes(channels: Complexes) -> Floats:
    """Return magnitude, real and imaginary planes (samples, user antennas, 3, N) of channels scaled to unit power."""
    channels = channels.reshape(-1, *channels.shape[-2:])
    channels = channels / np.sqrt(squared_magnitude(channels).mean(axis=(1, 2), keepdims=True)).clip(1e-30)
    return np.stack([np.abs(channels) - 1, channels.real, channels.imag], axis=2, dtype=np.float32)


def _precode(channels: Complexes, analog: Complexes, user_beams: Complexes) -> Precoding:
    """Let each user pick its best beam toward its row of `analog` (draws, users, N), then zero-force."""
    combiners = user_beams[np.abs((channels @ analog[..., None])[..., 0] @ user_beams.T).argmax(axis=-1)]
    return Precoding(analog, zero_forcing(combine(channels, combiners) @ analog.mT, analog), combiners)


def search_labels(training: SparseChannels, grid: Complexes, user_beams: Complexes) -> Ints:
    """Return the rows of `grid` (draws, users) with the highest sum rate, changing one user at a time.

    A user's candidates are the steering beams toward its paths, and it starts on the strongest of them.
    """
    channels = training.matrices
    candidates = np.abs(training.responses @ grid.T).argmax(axis=-1)
    strength = squared_magnitude(channels @ grid[candidates].mT).sum(axis=-2)
    labels = np.take_along_axis(candidates, strength.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]

    def sum_rate(rows: Ints) -> Floats:
        return np.asarray(_precode(channels, grid[rows], user_beams).rates(channels, _LABEL_SNR_DB)[0].sum(axis=-1))

    best = sum_rate(labels)
    for user, path in np.ndindex(candidates.shape[1:]):
        trial = labels.copy()
        trial[:, user] = candidates[:, user, path]
        rate = sum_rate(trial)
        labels, best = np.where((rate > best)[:, None], trial, labels), np.maximum(rate, best)
    return labels


@dataclass(frozen=True, eq=False)
class CnnMimo:
    """A trained network, the steering beams that it chooses from, and the users' beams."""

    network: _Network
    grid: Complexes
    user_beams: Complexes

    def precode(self, channels: Complexes) -> Precoding:
        """Design for the believed `channels` (draws, users, user antennas, N). Users get distinct beams."""
        shares = np.asarray(_shares(self.network, _planes(channels))).reshape(*channels.shape[:2], -1)
        return _precode(channels, self.grid[distinct_beams(shares)], self.user_beams)


@jax.jit
def _shares(network: _Network, planes: Array) -> Array:
    return jax.nn.softmax(network(planes))


@jax.jit
def _step(network: _Network, moments: Any, planes: Array, targets: Array, rate: float) -> tuple[_Network, Any]:
    gradients = jax.grad(lambda network: optax.softmax_cross_entropy(network(planes), targets).mean())(network)
    steps, moments = optax.scale_by_adam().update(gradients, moments)
    return jax.tree.map(lambda weights, step: weights - rate * step, network, steps), moments


def train_cnn_mimo(training: SparseChannels, bits: int, rng: np.random.Generator, steps: int = 1500) -> CnnMimo:
    """Label the training draws, and fit the network to copies of them with fresh noise and a random common phase."""
    check_range("the number of training steps", steps, 0, 10_000_000)
    grid, user_beams = steering_grid(training.array, bits).weights, user_codebook(training.user_array, bits)
    labels = search_labels(training, grid, user_beams).ravel()
    channels = training.matrices.reshape(len(labels), *training.matrices.shape[2:])
    scale = np.sqrt(squared_magnitude(channels).mean(axis=(1, 2), keepdims=True))
    network = _Network(training.array.elements, len(grid), rng)
    moments = optax.scale_by_adam().init(network)
    with progress("Training CNN-MIMO", steps) as advance:
        for step in range(steps):
            rows = rng.integers(len(labels), size=_BATCH)
            noise = scale[rows] * np.sqrt(from_db(-rng.uniform(*_TRAINING_SNRS_DB, (_BATCH, 1, 1))))
            turned = channels[rows] * np.exp(2j * np.pi * rng.random((_BATCH, 1, 1)))
            planes = _planes(turned + noise * complex_normal(rng, turned.shape))
            targets = squared_magnitude(grid[labels[rows]].conj() @ grid.T) ** _LABEL_SHARPNESS
            targets = (targets / targets.sum(axis=1, keepdims=True)).astype(np.float32)
            network, moments = _step(network, moments, planes, targets, _RATE * (1 - step / steps))
            advance(1)
    return CnnMimo(network, grid, user_beams)
