from itertools import combinations, product

import numpy as np
import pytest

from beamsmith import AntennaArray, CoverageFloor, InputError, geometric_site
from beamsmith.antenna.phases import weights_of
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.selection import best_subset
from beamsmith.codebook.steering import best_steering_subset, dft_codebook, steering_codebook
from beamsmith.core.arrays import complex_normal

LINE = AntennaArray.parse("1x32")


def towards(azimuths_deg, elements=32):
    return np.exp(1j * np.pi * np.outer(np.sin(np.radians(azimuths_deg)), np.arange(elements)))


def users_of(channels):
    return Covariances.from_components(channels[:, None])


@pytest.fixture(scope="module")
def site():
    return covariances_of(geometric_site(LINE, 800, np.random.default_rng(1), subcarriers=1))


@pytest.mark.parametrize("name", ["1x16", "4x8"])
def test_dft_beams_are_orthonormal(name):
    weights = dft_codebook(AntennaArray.parse(name), None).weights
    np.testing.assert_allclose(weights @ weights.conj().T, np.eye(weights.shape[1]), atol=1e-9)


def test_steering_beams_split_the_sector_evenly():
    centres_deg = np.degrees(np.arcsin(np.sin(np.radians(60)) * np.array([-0.75, -0.25, 0.25, 0.75])))
    gains = abs(towards(centres_deg) @ steering_codebook(LINE, 4, None).weights.T) ** 2
    np.testing.assert_allclose(gains.diagonal(), 32)


def test_swap_search_finds_the_best_subset(rng):
    gains = rng.exponential(size=(40, 10)) ** 3
    best = max(combinations(range(10), 3), key=lambda subset: np.log(gains[:, subset].max(axis=1)).sum())
    assert best_subset(gains, 3).tolist() == list(best)


@pytest.mark.parametrize("objective", ["mean-loss", "linear-gain"])
def test_one_beam_matches_exhaustive_search(rng, objective):
    array, users = AntennaArray.parse("1x6"), users_of(complex_normal(rng, (7, 6)) * rng.exponential(size=(7, 1)))
    score = np.log if objective == "mean-loss" else np.asarray
    every_beam = weights_of(np.array(list(product(range(4), repeat=6))), 2)
    fitted = fit_beams(users, array, 1, 2, rng, objective)
    assert score(users.power(fitted.weights)).sum() == pytest.approx(score(users.power(every_beam)).sum(0).max(), 1e-4)


@pytest.mark.parametrize("bits", [1, 2, 3, 8])
def test_a_beam_each_loses_only_the_rounding(rng, bits):
    users = users_of(complex_normal(rng, (4, 32)))
    rounding_db = -20 * np.log10(np.sinc(1 / 2**bits))
    assert loss_db(users, fit_beams(users, LINE, 4, bits, rng).weights).mean() < rounding_db + 1e-3


def test_shaped_beams_beat_the_best_steering_subset(site, rng):
    shaped, subset = fit_beams(site, LINE, 4, 3, rng), best_steering_subset(site, LINE, 4, 3)
    assert np.nanmean(loss_db(site, shaped.weights)) < np.nanmean(loss_db(site, subset.weights)) - 0.3


def test_each_objective_wins_on_its_own_measure(site, rng):
    beams = [fit_beams(site, LINE, 4, 3, rng, aim).weights for aim in ("mean-loss", "coverage", "linear-gain")]
    losses = [loss_db(site, weights) for weights in beams]
    assert np.nanmean(losses, axis=1).argmin() == 0
    assert np.nanpercentile(losses, 95, axis=1).argmin() == 1
    assert np.argmax([site.power(weights).max(axis=1).mean() for weights in beams]) == 2


@pytest.mark.parametrize(("beams", "bits", "floor_db"), [(4, 3, 0), (8, 1, 0), (8, 3, 3)])
def test_the_floor_covers_directions_with_no_users(rng, beams, bits, floor_db):
    users = users_of(towards(rng.normal(20, 3, 200)))

    def covered(floor):
        weights = fit_beams(users, LINE, beams, bits, rng, floor=floor).weights
        gains = abs(towards(np.linspace(-60, 60, 2001)) @ weights.T) ** 2
        return np.mean(gains.max(axis=1) >= 10 ** (floor_db / 10))

    assert covered(None) < 0.6
    assert covered(CoverageFloor(floor_db)) >= 0.95


def test_more_beams_than_users_are_refused(rng):
    channels = towards([0, 10, 20]) * [[1], [0], [1]]
    with pytest.raises(InputError, match="only 2 users have a signal"):
        fit_beams(users_of(channels), LINE, 3, 3, rng)
