"""The joint learner on cells whose true channels are known, and are used only to judge it."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import from_cosines
from beamsmith.antenna.hardware import Hardware
from beamsmith.codebook.limits import Limits
from beamsmith.codebook.steering import steering_codebook
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.errors import InputError
from beamsmith.learn.adaptation.monitor import Monitor, Upkeep
from beamsmith.learn.joint.learner import NetworkLearner
from beamsmith.learn.joint.ordering import best_orders
from beamsmith.learn.joint.sinr import SinrScorer, Strongest
from beamsmith.learn.joint.spectra import CellReports, estimate_spectra
from beamsmith.learn.probing.goal import Goal

ARRAY = AntennaArray.planar(1, 8)
PROBES = steering_codebook(ARRAY, 16, 4)
NOISE_DBM = -110.0


def cells(rng, users=120, probes=PROBES, reported=None):
    """Two cells that see each user along one path, at the same angle, and the true channels (cells, users, N)."""
    sines = rng.uniform(-0.8, 0.8, users)
    channels = ARRAY.response(from_cosines(sines, 0.0)) * 10 ** rng.uniform(0.7, 1.0, (2, users, 1))
    levels = 20 * np.log10(np.abs(channels @ probes.radiated_weights.T)) + NOISE_DBM
    if reported:
        levels[levels < np.sort(levels)[..., -reported, None]] = np.nan
    return [CellReports(np.arange(users), np.rint(own), probes) for own in levels], channels


@pytest.mark.parametrize("reported", [None, 4])
def test_spectra_predict_beams_that_were_never_sent_on_the_probes_hardware(rng, reported):
    hardware = Hardware(np.exp(1j * rng.normal(0, 0.5, 8)))
    reports, channels = cells(rng, probes=replace(PROBES, hardware=hardware), reported=reported)
    spectra = estimate_spectra(reports, NOISE_DBM)
    wide = widened_codebook(ARRAY, 3, 3).weights
    true = np.abs(channels @ hardware.radiated(wide).T).max(axis=2)[spectra.sector, spectra.user] ** 2
    errors_db = 10 * np.log10(spectra.link_snr(np.stack([wide, wide])).max(axis=1) / true)
    assert np.percentile(np.abs(errors_db), 90) < 1.0


def test_the_gradient_is_the_slope_of_the_value(rng):
    reports, _ = cells(rng, probes=replace(PROBES, hardware=Hardware(np.exp(1j * rng.normal(0, 0.5, 8)))))
    spectra = estimate_spectra(reports, NOISE_DBM)
    weights = np.exp(2j * np.pi * rng.random((2, 3, 8))) / np.sqrt(8)
    scorer = SinrScorer(spectra, weights, np.ones((2, len(spectra.responses))), rng)
    gradient = scorer(weights, None).gradient
    step = 2e-3 * gradient.conj() / np.linalg.norm(gradient)
    rise = scorer(weights + step, None).value - scorer(weights - step, None).value
    assert rise == pytest.approx(4 * (step * gradient).real.sum(), rel=0.03)


def test_the_order_is_as_good_as_the_best_of_all_permutations(rng):
    spectra = estimate_spectra(cells(rng)[0], NOISE_DBM)
    beams = widened_codebook(ARRAY, 4, 3).weights

    def tail_db(first, second):
        weights = np.stack([beams[list(first)], beams[list(second)]])
        return np.percentile(Strongest.of(spectra, spectra.link_snr(weights)).sinr_db, 10)

    best_db = max(tail_db(range(4), order) for order in permutations(range(4)))
    assert tail_db(range(4), range(4)) < best_db - 8
    assert tail_db(*best_orders(spectra, np.stack([beams, beams]))) > best_db - 0.5


def test_joint_beams_promise_nothing_that_they_cannot_keep(rng):
    spectra = estimate_spectra(cells(rng, 30, replace(PROBES, hardware=Hardware(source="unknown")))[0], NOISE_DBM)
    with pytest.raises(InputError, match="limits"):
        NetworkLearner(spectra, [Goal(2, limits=Limits(-10))] * 2, NOISE_DBM, rng)
    beams, _ = NetworkLearner(spectra, [Goal(3)] * 2, NOISE_DBM, rng).together()
    assert not beams.provenance["coverage_floor"]["met"]
    with pytest.raises(InputError, match="would undo"):
        Monitor(beams, Upkeep())
