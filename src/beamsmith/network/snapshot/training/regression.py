"""Fitting one of the paper's networks: at a central server, or federated among the base stations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import map_threads
from beamsmith.core.progress import progress
from beamsmith.network.snapshot.admission import ANGLE_BINS
from beamsmith.network.snapshot.policies.perceptron import Perceptron
from beamsmith.network.snapshot.training.levenberg import epochs, mean_squared_error
from beamsmith.network.snapshot.training.samples import Samples

PAPER_SHAPE = (5, 5)
PAPER_MSE_LIMIT = 0.9
SEARCHED_SHAPES = tuple(product((1, 3, 5), (5, 10, 20)))
MAX_LAYERS, MAX_NEURONS, MAX_ROUNDS = 10, 100, 1000
FEDERATED_ROUNDS = 100
# trainlm stops after six epochs without a better validation error.
_PATIENCE, _MAX_EPOCHS = 6, 1000
# A base station has fewer samples than weights, so an undamped step would fit its noise exactly.
LOCAL_DAMPING = 10.0


@dataclass(frozen=True, eq=False)
class Fit:
    """The network of least validation error, and both errors after each epoch or round, starting from none.

    Errors are mean squares in steps of the catalogue (the paper's eq. 8).
    """

    network: Perceptron
    training_mse: Floats
    validation_mse: Floats

    @property
    def best(self) -> int:
        return int(self.validation_mse.argmin())

    @property
    def shape(self) -> tuple[int, int]:
        """(hidden layers, neurons in each)."""
        return len(self.network.biases) - 1, len(self.network.biases[0])


def configuration_mse(network: Perceptron, samples: Samples, vector: str) -> float:
    """Return the mean squared error in steps of the catalogue."""
    return mean_squared_error(network, *samples.pairs(vector)) * samples.catalogue_length**2


def constant_mse(training: Samples, samples: Samples) -> float:
    """Return the error on `samples` of always answering with the mean of `training`."""
    return float(np.mean((samples.configuration - training.configuration.mean()) ** 2))


def _start(shape: tuple[int, int], seed: int) -> Perceptron:
    return Perceptron.random(ANGLE_BINS, [shape[1]] * shape[0], np.random.default_rng([seed, *shape]))


def _follow(networks: Iterable[Perceptron], training: Samples, validation: Samples, vector: str, patience: int) -> Fit:
    errors: list[tuple[float, float]] = []
    best_epoch = 0
    for epoch, network in enumerate(networks):
        errors.append((configuration_mse(network, training, vector), configuration_mse(network, validation, vector)))
        if epoch == 0 or errors[epoch][1] < errors[best_epoch][1]:
            best, best_epoch = network, epoch
        if epoch - best_epoch >= patience:
            break
    return Fit(best, *np.array(errors).T)


def fit_centrally(
    training: Samples, validation: Samples, vector: str, seed: int, shape: tuple[int, int] = PAPER_SHAPE
) -> Fit:
    """Train the "se" or "ee" network on all samples at once, and stop early on the validation error."""
    start = _start(shape, seed)
    networks = chain([start], islice(epochs(start, *training.pairs(vector)), _MAX_EPOCHS))
    return _follow(networks, training, validation, vector, _PATIENCE)


def search_shapes(training: Samples, validation: Samples, vector: str, seed: int) -> list[Fit]:
    """Train a network of each shape in `SEARCHED_SHAPES`."""

    def fit(shape: tuple[int, int]) -> Fit:
        result = fit_centrally(training, validation, vector, seed, shape)
        advance(1)
        return result

    with progress(f"Searching shapes for the {vector.upper()} network", len(SEARCHED_SHAPES)) as advance:
        return map_threads(fit, SEARCHED_SHAPES)


def federated_rounds(network: Perceptron, stations: list[tuple[Floats, Floats]]) -> Iterator[Perceptron]:
    """Yield the shared network after each round of federated averaging (McMahan et al., AISTATS 2017).

    Each base station takes one damped step on its own (inputs, targets). Only its weights leave it, and they count
    in proportion to its samples.
    """
    shares = [len(targets) for _, targets in stations]
    while True:
        local = [next(epochs(network, *station, LOCAL_DAMPING), network).flat() for station in stations]
        network = network.with_flat(np.average(local, axis=0, weights=shares))
        yield network


def fit_federated(
    training: Samples,
    validation: Samples,
    vector: str,
    seed: int,
    shape: tuple[int, int] = PAPER_SHAPE,
    rounds: int = FEDERATED_ROUNDS,
) -> Fit:
    """Train the "se" or "ee" network with each cell's samples kept at its base station."""
    start = _start(shape, seed)
    stations = [training.subset(training.cell == cell).pairs(vector) for cell in np.unique(training.cell)]
    networks = chain([start], islice(federated_rounds(start, stations), rounds))
    return _follow(networks, training, validation, vector, rounds)
