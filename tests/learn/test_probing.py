from dataclasses import replace

import numpy as np
import pytest

from beamsmith import AntennaArray, ChannelSet, Goal, Impairments, Receiver, Reports, SimulatedRadio, geometric_site
from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.steering import best_steering_subset, dft_codebook, steering_codebook
from beamsmith.core.arrays import complex_normal
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.learn.probing.learner import fit_reports, learn_by_probing
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import shape
from beamsmith.learn.rivals.direction_matching import matched_users

LINE = AntennaArray.parse("1x32")
NO_FLOOR = Goal(floor=None)


def make_site(array=LINE, subcarriers=1):
    return geometric_site(array, 900, np.random.default_rng(4), subcarriers=subcarriers)


def matrices(channels, array=LINE):
    return ChannelSet(channels[:, None, None, None], array, offsets_hz=np.zeros(1))


def towards(azimuths_deg):
    return np.exp(1j * np.pi * np.outer(np.sin(np.radians(azimuths_deg)), np.arange(32)))


def gap_db(site, rng, probes=None, spoil=lambda levels: levels, reported=None):
    """Learn from half the users, and return the other half's loss beyond that of the fit to exact channels."""
    seen, unseen = site.subset(slice(0, None, 2)), covariances_of(site.subset(slice(1, None, 2)))
    probes = probes or design_probes(site.array, 3, 64, rng, reported)
    levels = SimulatedRadio(seen, rng, Receiver(reported=reported)).measure(probes.weights).rsrp_dbm
    learned = fit_reports(Reports(spoil(levels)), probes, NO_FLOOR, rng)
    exact, steering = shape(covariances_of(seen), site.array, NO_FLOOR, rng), steering_codebook(site.array, 8, 3)
    ours, best, blind = (np.nanmean(loss_db(unseen, book.weights)) for book in (learned, exact, steering))
    assert blind > best + 1.5, "the site must reward learning"
    return ours - best


@pytest.mark.parametrize(("name", "subcarriers"), [("1x32", 1), ("1x32", 127), ("8x8x2", 12)])
def test_64_probes_come_close_to_exact_channels(rng, name, subcarriers):
    assert gap_db(make_site(AntennaArray.parse(name), subcarriers), rng) < 0.3


def test_shuffled_reports_teach_nothing(rng):
    assert gap_db(make_site(), rng, spoil=lambda levels: rng.permuted(levels, axis=1)) > 2


SPOILERS = {
    "rows lost at random": lambda levels, rng: np.where(rng.random(levels.shape) < 0.4, np.nan, levels),
    "weak beams unheard": lambda levels, rng: np.where(levels < np.quantile(levels, 0.3), np.nan, levels),
    "clipped at both ends": lambda levels, rng: levels.clip(*np.quantile(levels, [0.2, 0.9]).round()),
    "2 dB of noise": lambda levels, rng: np.round(levels + 2 * rng.standard_normal(levels.shape)),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_spoiled_logs_still_teach(rng, name):
    assert gap_db(make_site(), rng, spoil=lambda levels: SPOILERS[name](levels, rng)) < 0.4


@pytest.mark.parametrize("reported", [4, 1])
def test_only_the_strongest_beams_reported(rng, reported):
    assert gap_db(make_site(), rng, reported=reported) < 0.4


@pytest.mark.parametrize("reported", [None, 4])
def test_an_installed_codebook_serves_as_probes(rng, reported):
    assert gap_db(make_site(), rng, dft_codebook(LINE, 3), reported=reported) < 0.4


@pytest.mark.parametrize("faults", [Impairments(180), Impairments(45, 2.0), Impairments(180, 1.0, 0.03, 0.1)])
def test_faulty_hardware_needs_no_flag(rng, faults):
    assert gap_db(replace(make_site(), errors=faults.draw(32, rng)), rng) < 0.35


def test_small_offsets_are_recovered_and_none_are_invented(rng):
    site, errors = make_site(), Impairments(60, 1.5).draw(32, rng)
    probes = design_probes(LINE, 3, 64, rng)
    perfect, faulty = (
        estimate_users(SimulatedRadio(channels, rng).measure(probes.weights), probes, rng)
        for channels in (site, replace(site, errors=errors))
    )
    assert (perfect.hardware.source, perfect.hardware.is_drawn) == ("as drawn", True)
    assert (faulty.hardware.source, faulty.hardware.directions_known) == ("estimated", True)
    found, true = (factors / np.linalg.norm(factors) for factors in (faulty.hardware.factors, errors.factors))
    assert abs(np.vdot(found, true)) > 0.98


def test_the_floor_holds_on_an_uncalibrated_array(rng):
    offsets = np.exp(2j * np.pi * rng.random(32))
    radio = SimulatedRadio(matrices(towards(rng.uniform(10, 40, 300)) * offsets), rng)
    codebook = learn_by_probing(radio, Goal(), rng)
    gains = abs(towards(np.linspace(-60, 60, 2001)) * offsets @ codebook.weights.T) ** 2
    assert np.mean(gains.max(axis=1) >= 1) >= 0.95
    assert codebook.provenance["unvisited_azimuths_deg"] is None


def test_unvisited_directions_and_spending_are_recorded(rng):
    radio = SimulatedRadio(matrices(towards(rng.uniform(10, 40, 300))), rng)
    notes = learn_by_probing(radio, Goal(), rng, probes=32).provenance
    np.testing.assert_allclose(notes["unvisited_azimuths_deg"], [[-60, 8], [42, 60]], atol=2)
    assert notes["coverage_floor"]["cost_db"] > 0
    assert (notes["measurements"]["reports"], radio.budget.reports, radio.budget.transmissions) == (9600, 9600, 32)


def test_channels_with_no_geometry_are_retrieved_from_many_probes(rng):
    array = AntennaArray.parse("1x16")
    site = matrices(complex_normal(rng, (4, 16)).repeat(20, axis=0), array)
    codebook = learn_by_probing(SimulatedRadio(site, rng), Goal(4, floor=None), rng, probes=128)
    assert loss_db(covariances_of(site), codebook.weights).mean() < 0.6


def test_reports_that_fit_no_model_give_the_best_probes(rng):
    site = matrices(complex_normal(rng, (200, 32)))
    probes = design_probes(LINE, 3, 16, rng)
    codebook = fit_reports(SimulatedRadio(site, rng).measure(probes.weights), probes, NO_FLOOR, rng)
    np.testing.assert_array_equal(codebook.weights, probes.weights[codebook.provenance["probes_chosen"]])


@pytest.mark.parametrize("name", ["1x2", "2x2", "1x4"])
def test_a_small_array_is_no_worse_than_the_best_steering_subset(rng, name):
    site = geometric_site(AntennaArray.parse(name), 400, np.random.default_rng(4), subcarriers=1)
    users = covariances_of(site)
    learned = learn_by_probing(SimulatedRadio(site, rng), Goal(4, floor=None), rng, probes=32)
    steering = best_steering_subset(users, site.array, 4, 3)
    assert np.nanmean(loss_db(users, learned.weights) - loss_db(users, steering.weights)) < 0.02


@pytest.mark.parametrize(("name", "bits", "phase_deg"), [("1x1", 3, 0), ("8x1", 3, 0), ("1x16", 1, 45)])
def test_azimuths_that_cannot_be_told_apart_are_not_listed(rng, name, bits, phase_deg):
    site = geometric_site(AntennaArray.parse(name), 200, rng, subcarriers=1)
    site = replace(site, errors=Impairments(phase_deg).draw(site.array.elements, rng))
    learned = learn_by_probing(SimulatedRadio(site, rng), Goal(2, bits, floor=None), rng, probes=32)
    assert learned.provenance["unvisited_azimuths_deg"] is None


def test_direction_matching_finds_single_paths(rng):
    channels, probes = towards(rng.uniform(-60, 60, 50)), design_probes(LINE, 3, 32, rng)
    found = matched_users(SimulatedRadio(matrices(channels), rng).measure(probes.weights), probes).vectors
    assert (abs((np.sign(found) * channels.conj()).mean(axis=1)) > 0.95).all()
