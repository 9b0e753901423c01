"""Reports are simulated here from known hardware, and the estimate must find that hardware or say that it cannot."""

from dataclasses import replace

import numpy as np
import pytest

import beamsmith
from beamsmith import AntennaArray, Codebook, DeviceOptions, Goal, Hardware, InputError, Landmarks, Reports
from beamsmith.antenna.directions import from_cosines
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.device import parse_element_order
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import complex_normal
from beamsmith.learn.prediction.learner import design_and_check
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.learn.probing.learner import trusted_estimate
from beamsmith.radio.beam_report import BeamReport

LINE, PANEL, USERS = AntennaArray.parse("1x16"), AntennaArray.parse("4x4"), 300
FOUR_BEAMS = Goal(4, floor=None)


def offsets(rng, deviation_rad=10.0):
    return np.exp(1j * rng.normal(0, deviation_rad, 16))


def street(rng):
    """Users in the order of a drive, a little below the horizon."""
    return from_cosines(np.linspace(-0.2, 0.7, USERS), rng.uniform(-0.2, -0.1, USERS))


def levels_dbm(hardware, beams, directions, rng):
    """One path and a reflection 12 dB down, with 0.5 dB of noise, summed over polarisations."""
    array, power = beams.array, 0.02
    for polarisation in range(array.polarisations):
        echo = 0.25 * np.exp(2j * np.pi * rng.random((USERS, 1))) * array.response(directions * (1, -1, 1))
        power += abs((array.response(directions) + echo) @ hardware.radiated(beams.weights, polarisation).T) ** 2
    return 10 * np.log10(power) + rng.normal(-85, 0.5, power.shape)


def log(hardware, beams, directions, rng):
    return Reports(levels_dbm(hardware, beams, directions, rng).round())


def match(estimate, hardware, array, directions):
    """The mean share of the true main path's power that the estimated user receives from a beam matched to it."""
    truth = hardware.at_ports(array.response(directions))
    power = estimate.users.power(truth.conj() / np.linalg.norm(truth, axis=1, keepdims=True)).diagonal()
    return np.mean(power / (estimate.users.element_power * array.elements))


@pytest.mark.parametrize(("groups", "deviation_rad"), [(1, 0.7), (3, 10)])
def test_four_reported_beams_calibrate_an_array(rng, groups, deviation_rad):
    probes, hardware = (
        beamsmith.make_probes(LINE, count=48, reported=4, groups=groups),
        Hardware(offsets(rng, deviation_rad)),
    )
    runs = levels_dbm(hardware, probes, directions := street(rng), rng).reshape(USERS * groups, -1)
    reports = Reports(BeamReport.encode(runs).decode(48 // groups).rsrp_dbm.reshape(USERS, 48))
    assert match(estimate_users(reports, probes, rng), hardware, LINE, directions) > 0.82


def test_coupling_and_errors_per_state_are_estimated(rng):
    states = 1 + 0.25 * complex_normal(rng, (16, 4))
    coupling = np.eye(16) + 0.25 * complex_normal(rng, (16, 16)) * (abs(np.subtract.outer(range(16), range(16))) == 1)
    hardware, probes = (
        Hardware(offsets(rng), state_errors=states, coupling=coupling),
        beamsmith.make_probes(LINE, bits=2),
    )
    found = estimate_users(
        log(hardware, probes, from_cosines(np.linspace(-0.9, 0.9, USERS), 0), rng), probes, rng
    ).hardware
    assert found.coupling is not None
    true, estimated = (errors / errors.mean(axis=1, keepdims=True) - 1 for errors in (states, found.state_errors))
    assert np.linalg.norm(estimated - true) < 0.5 * np.linalg.norm(true)


def test_a_second_polarisation_gets_its_own_offsets(rng):
    array, hardware = AntennaArray.parse("1x16x2"), Hardware(offsets(rng, 0.2), second_factors=offsets(rng))
    probes = beamsmith.make_probes(array)
    second = estimate_users(log(hardware, probes, street(rng), rng), probes, rng).hardware.second_factors
    assert abs(np.vdot(second, hardware.second_factors)) > 0.85 * 16


def test_undeclared_wiring_is_found_and_named(rng):
    wiring = np.array(parse_element_order("serpentine", PANEL))
    probes = beamsmith.make_probes(PANEL, count=48)
    estimate = estimate_users(log(Hardware(offsets(rng), wiring=wiring), probes, street(rng), rng), probes, rng)
    assert estimate.hardware.wiring.tolist() == wiring.tolist()
    assert "not wired as declared" in " ".join(estimate.sentences())


@pytest.mark.parametrize("by", ["positions", "one direction"])
def test_known_directions_settle_the_ramp(rng, by):
    directions, flipped = street(rng), np.arange(16)[::-1] if by == "positions" else None
    hardware, probes = Hardware(offsets(rng), wiring=flipped), beamsmith.make_probes(PANEL, count=48)
    positions_m = 40 * directions @ Orientation.from_bearing(200, 5).rotation.T + (7, 3, 10)
    reports = replace(log(hardware, probes, directions, rng), positions_m=positions_m)
    angles = np.degrees([np.arctan2(directions[250, 1], directions[250, 0]), np.arcsin(directions[250, 2])])
    landmarks = Landmarks({}, (7, 3, 10), 200, 5) if by == "positions" else Landmarks({250: tuple(angles)})
    found = trusted_estimate(reports, probes, Goal(), rng, None, landmarks).hardware
    true, estimated = (each.at_ports(PANEL.response(from_cosines(-0.5, -0.2))) for each in (hardware, found))
    assert found.directions_known
    assert abs(np.vdot(true, estimated)) > 0.85 * 16


def test_a_floor_that_is_met_on_an_uncalibrated_panel_holds_in_truth(rng):
    hardware, probes = Hardware(offsets(rng)), beamsmith.make_probes(PANEL, count=48)
    codebook = beamsmith.fit_codebook(log(hardware, probes, street(rng), rng), probes).codebook
    assert (codebook.provenance["coverage_floor"]["met"], codebook.hardware.ramp_doubt) == (True, (1, 1))
    assert CoverageFloor().on(hardware).share(PANEL, codebook.weights) > 0.9


def test_a_layer_3_filter_is_undone(rng):
    probes, directions = beamsmith.make_probes(LINE), street(rng)
    levels = levels_dbm(Hardware(), probes, directions, rng)
    for probe in range(8, 64):
        levels[:, probe] = 0.6 * levels[:, probe - 8] + 0.4 * levels[:, probe]
    estimate = estimate_users(Reports(levels.round()), probes, rng)
    assert "8 probes before" in estimate.notes[0]
    assert match(estimate, Hardware(), LINE, directions) > 0.8


def test_users_who_move_during_a_sweep_are_placed_from_a_part_of_it(rng):
    probes, directions = beamsmith.make_probes(LINE), street(rng)
    runs = [
        levels_dbm(Hardware(), probes, directions - (0, 0.1 * run, 0), rng)[:, 8 * run : 8 * run + 8]
        for run in range(8)
    ]
    estimate = estimate_users(Reports(np.hstack(runs).round()), probes, rng)
    assert (estimate.trusted, estimate.notes[0][:11]) == (True, "Users moved")


def test_a_calibration_carries_over_to_a_log_too_short_to_find_it(rng, tmp_path):
    hardware, first, earlier = Hardware(offsets(rng)), beamsmith.make_probes(LINE, count=48), tmp_path / "earlier.json"
    beamsmith.fit_codebook(log(hardware, first, street(rng), rng), first, FOUR_BEAMS, output=earlier)
    directions = street(rng) * (1, -1, 1)
    designed, blind = (
        beamsmith.make_probes(LINE, count=11, device=DeviceOptions(calibration=name)) for name in (str(earlier), None)
    )
    for probes, installed in (designed, None), (blind, beamsmith.read_codebook(earlier)):
        estimate = estimate_users(log(hardware, probes, directions, rng), probes, rng, installed)
        assert match(estimate, hardware, LINE, directions) > 0.75
    with pytest.raises(InputError, match="is for the array 1x16"):
        beamsmith.make_probes(PANEL, device=DeviceOptions(calibration=str(earlier)))


def test_offsets_that_steering_beams_hide_do_not_flatter_the_fit(rng):
    """The installed beams are calibrated. A fit that took the array as drawn would think them poor."""
    hardware, directions = Hardware(offsets(rng, 0.7)), street(rng)
    probes, installed = (
        steering_codebook(LINE, 32, 3),
        steering_codebook(LINE, 8, 3, beamsmith.Sector((-12, 45)), hardware),
    )
    reports = BeamReport.encode(levels_dbm(hardware, probes, directions, rng)).decode(32)
    fitted = beamsmith.fit_codebook(reports, probes, Goal(floor=None), against=Codebook(installed.weights, LINE, 3))
    new_db, old_db = (
        levels_dbm(hardware, beams, directions, rng).max(axis=1).mean() for beams in (fitted.codebook, installed)
    )
    low, high = fitted.to_json()["estimate"]["gain_db"]["ci95"]
    assert low - 0.15 < new_db - old_db < high + 0.15


def test_a_failed_fit_writes_nothing_and_says_what_to_measure(rng, tmp_path):
    probes = beamsmith.make_probes(LINE, count=32)
    with pytest.raises(InputError, match=r"no codebook was made.*log 64 probes"):
        beamsmith.fit_codebook(Reports(rng.normal(-80, 5, (USERS, 32)).round()), probes, output=tmp_path / "new.json")
    assert not list(tmp_path.iterdir())


def test_probes_have_full_rank_when_elements_share_a_position():
    array = AntennaArray(LINE.positions_wavelengths[np.arange(16) // 2])
    assert np.linalg.svd(beamsmith.make_probes(array, count=32).weights, compute_uv=False).min() > 0.2


@pytest.mark.parametrize("options", [{"groups": 3, "reported": 4}, {"groups": 4}, {"groups": 32, "reported": 4}])
def test_groups_must_suit_the_probes(options):
    with pytest.raises(InputError, match=r"groups=|reported beams"):
        beamsmith.make_probes(LINE, **options)


def test_a_measured_array_with_no_usable_geometry(shared_data):
    path = shared_data / "measured" / "talon_manifold.npz"
    learned, exact = (
        beamsmith.learn_codebook(path, Goal(floor=None), method=name).to_json() for name in ("probe", "full-channel")
    )
    assert learned["held_out"]["mean_loss_db"] < exact["held_out"]["mean_loss_db"] + 0.3


def test_the_page_of_a_fit_shows_its_evidence_and_says_when_the_log_is_thin(rng, tmp_path):
    probes, directions = beamsmith.make_probes(LINE, count=48), street(rng)
    reports = replace(log(Hardware(offsets(rng)), probes, directions, rng), positions_m=40 * directions)
    beamsmith.fit_codebook(reports.subset(slice(0, None, 8)), probes, FOUR_BEAMS, report=tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    for words in "too thin to trust", "Where users are predicted to gain and lose", "measured levels", "Each element":
        assert words in page


def test_installed_beams_are_judged_as_they_are_loaded_whatever_the_probes_declare(rng):
    """The radio's phases turn backward. The installed codebook was told so, and the probes were not."""
    probes, directions = beamsmith.make_probes(LINE, count=32), street(rng)
    reports = log(Hardware(), replace(probes, weights=probes.weights.conj()), directions, rng)
    beams = steering_codebook(LINE, 4, 3, beamsmith.Sector((-12, 45)))
    installed = beamsmith.export(beams, device=DeviceOptions(phase_sign=-1)).codebook
    new = beamsmith.fit_codebook(reports, probes, FOUR_BEAMS, against=installed).codebook
    ours, theirs = (
        levels_dbm(Hardware(), replace(book, weights=book.written_settings.weights.conj()), directions, rng).max(axis=1)
        for book in (new, installed)
    )
    low, high = new.provenance["estimate"]["gain_db"]["ci95"]
    assert low - 0.15 < np.mean(ours - theirs) < high + 0.15


def test_no_floor_is_claimed_for_an_array_whose_patterns_are_unknown(rng):
    directions = street(rng)
    users = Covariances.from_components(LINE.response(directions)[:, None])
    unknown, quick = Hardware(source="unknown"), beamsmith.Predicting(effort=0.05)
    designed = design_and_check(users, np.zeros(USERS, int), LINE, Goal(4), quick, unknown, 0.01, rng).codebook
    assert designed.provenance["coverage_floor"]["met"] is False
    site = beamsmith.ChannelSet(LINE.response(directions)[:, None, None, None], LINE, offsets_hz=np.zeros(1))
    judged = beamsmith.evaluate(replace(designed, prediction=None), site)
    assert judged.to_json()["coverage"]["share"] is None
    assert "of the sector's directions" not in judged.text()
