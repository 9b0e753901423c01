from itertools import islice

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from beamsmith.network.snapshot.policies.learned import NearestNeighbours
from beamsmith.network.snapshot.policies.perceptron import Perceptron
from beamsmith.network.snapshot.training import regression
from beamsmith.network.snapshot.training.levenberg import damped_step, epochs, mean_squared_error
from beamsmith.network.snapshot.training.regression import constant_mse, federated_rounds, fit_centrally, fit_federated
from beamsmith.network.snapshot.training.samples import Samples


@pytest.fixture
def learnable(rng):
    """The configuration follows from how many users stand in ten of the bins."""
    users = np.zeros((600, 180))
    users[:, 80:100] = rng.poisson(0.5, (600, 20))
    labels = np.minimum(4 * users[:, 80:90].sum(axis=1), 50).astype(int)
    return Samples(users, users, labels, rng.integers(6, size=600), np.zeros(600, int), 51).split(rng)


@pytest.mark.parametrize("samples", [10, 100])
def test_both_solves_give_the_textbook_step(samples, rng):
    network = Perceptron.random(3, (4, 4), rng)  # 41 weights
    inputs, targets = rng.normal(size=(samples, 3)), rng.normal(size=samples)
    jacobian = approx_fprime(network.flat(), lambda flat: network.with_flat(flat)(inputs))
    expected = np.linalg.solve(jacobian.T @ jacobian + 0.1 * np.eye(41), jacobian.T @ (targets - network(inputs)))
    np.testing.assert_allclose(damped_step(network, inputs, targets)(0.1), expected, atol=1e-4)


def test_every_epoch_lowers_the_error_until_a_sine_is_fitted(rng):
    inputs = np.linspace(-2, 2, 60)[:, None]
    targets = np.sin(2 * inputs[:, 0])
    networks = islice(epochs(Perceptron.random(1, (5,), rng), inputs, targets), 100)
    errors = [mean_squared_error(network, inputs, targets) for network in networks]
    assert (np.diff(errors) < 0).all()
    assert errors[-1] < 1e-3 * targets.var()


def test_training_ends_when_nothing_is_left_to_fit(rng):
    network, inputs = Perceptron.random(2, (3,), rng), rng.normal(size=(5, 2))
    assert not list(epochs(network, inputs, network(inputs)))
    assert not list(epochs(network, inputs, network(inputs) + 1e-6))


def test_the_papers_network_meets_its_limit_where_the_inputs_decide(learnable):
    fit = fit_centrally(*learnable, "se", seed=0)
    assert fit.shape == (5, 5)
    assert fit.validation_mse.min() < 0.9 < 50 < constant_mse(*learnable)
    assert regression.configuration_mse(fit.network, learnable[1], "se") == fit.validation_mse.min()


def test_federated_training_learns_too(learnable):
    fit = fit_federated(*learnable, "se", seed=0, rounds=30)
    assert fit.validation_mse.min() < 0.1 * constant_mse(*learnable)


def test_a_round_averages_what_each_station_learns_alone(rng):
    network = Perceptron.random(3, (4,), rng)
    small, large = ((rng.normal(size=(count, 3)), rng.normal(size=count)) for count in (10, 30))
    alone = [next(federated_rounds(network, [station])).flat() for station in (small, large)]
    np.testing.assert_allclose(next(federated_rounds(network, [small, large])).flat(), (alone[0] + 3 * alone[1]) / 4)


def test_neighbours_vote_as_a_full_search_would(rng):
    users, labels = rng.poisson(0.05, (300, 180)).astype(float), rng.integers(4, size=300)
    policy = NearestNeighbours(users, labels, 5)
    for query in rng.poisson(0.05, (50, 180)).astype(float):
        votes = labels[np.argsort(((users - query) ** 2).sum(axis=1), kind="stable")[:5]]
        assert policy.predict(query) == votes[np.bincount(votes)[votes].argmax()]
