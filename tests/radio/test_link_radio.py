import io
from dataclasses import replace

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.geometric import geometric_site
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.errors import InputError
from beamsmith.link.air_time import sweep_air_time
from beamsmith.link.cell import Cell
from beamsmith.link.combiners import user_codebook
from beamsmith.link.precoding import unit_rows, zero_forcing
from beamsmith.radio.abilities import fingerprint
from beamsmith.radio.access import initial_access
from beamsmith.radio.beam_report import BeamReport
from beamsmith.radio.link_radio import LinkRadio, LinkSettings
from beamsmith.radio.protocol import Budget, BudgetSpentError
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio

ARRAY, USER_ARRAY = AntennaArray.parse("1x16"), AntennaArray.parse("1x4")
DFT = np.fft.fft(np.eye(16)) / 4
BEAMS = steering_codebook(ARRAY, 8, 3).weights
EXACT = Receiver(snr_db=np.inf, step_db=0)


def flat_radio(rows, rng, receiver=None, **settings):
    channels = ChannelSet(np.asarray(rows, np.complex64)[:, None, None, None], ARRAY, offsets_hz=np.zeros(1))
    return LinkRadio(channels, rng, receiver, settings=LinkSettings(**settings))


@pytest.fixture(scope="module")
def site():
    return geometric_site(ARRAY, 60, np.random.default_rng(1), user_array=USER_ARRAY, speed_m_s=5)


def test_every_way_to_measure_power_agrees_with_the_plain_radio(rng):
    site = geometric_site(ARRAY, 20, rng)
    expected = SimulatedRadio(site, rng, EXACT).measure(BEAMS).rsrp_dbm
    radio = LinkRadio(site, rng, EXACT)
    np.testing.assert_allclose(radio.measure(BEAMS).rsrp_dbm, expected, atol=0.05)
    np.testing.assert_allclose(radio.transmit(BEAMS, np.arange(8)).rsrp_dbm, np.diag(expected), atol=0.05)


@pytest.mark.parametrize("full_chain", [False, True])
def test_acks_follow_interference_and_a_silent_beam_causes_none(full_chain, rng):
    radio = flat_radio([DFT[0].conj() + 0.9j * DFT[1].conj(), DFT[1].conj()], rng, full_chain=full_chain)
    feedback = radio.transmit(np.tile(DFT[:2], (2, 1, 1)), np.array([[0, 1], [0, -1]]))
    np.testing.assert_array_equal(feedback.ack, [[False, True], [True, False]])
    assert feedback.rsrp_dbm[0, 0] == feedback.rsrp_dbm[1, 0]
    assert np.isnan(feedback.rsrp_dbm[1, 1])


def test_beams_on_air_share_the_power(rng):
    radio = flat_radio(DFT[:4].conj(), rng, Receiver(snr_db=-2))  # 10 dB alone, and 4 dB when four share
    weights = np.tile(DFT[:4], (50, 1, 1))
    assert radio.transmit(weights, np.tile([0, -1, -1, -1], (50, 1))).ack[:, 0].all()
    assert not radio.transmit(weights, np.tile(np.arange(4), (50, 1))).ack.any()


def test_feedback_lets_zero_forcing_rescue_both_users(rng):
    first, second = DFT[:2].conj()
    radio, users = flat_radio([first + 0.8j * second, second + 0.8j * first], rng), np.arange(2)
    assert not radio.transmit(DFT[:2], users).ack.any()
    baseband = zero_forcing(radio.effective_channels(DFT[:2], users), DFT[:2])
    assert radio.transmit(baseband.T @ DFT[:2], users).ack.all()


def test_the_fingerprint_is_the_normalised_envelope_through_the_beam(rng):
    np.testing.assert_allclose(fingerprint(1j * np.arange(48.0)), (4 * np.arange(24) + 1) / 93)
    site = geometric_site(ARRAY, 8, rng)
    offsets_hz = (np.arange(48) - 24) * 120e3
    expected = fingerprint(np.einsum("usn,un->us", site.response(offsets_hz)[:, :, 0, 0], BEAMS))
    np.testing.assert_allclose(LinkRadio(site, rng, EXACT).sound(BEAMS, np.arange(8)), expected, atol=2e-3)
    narrow = LinkRadio(site, rng, EXACT, settings=LinkSettings(srs_spacing_hz=15e3)).sound(BEAMS, np.arange(8))
    assert narrow.mean() > expected.mean()


def test_each_ability_is_charged(site, rng):
    radio, users = LinkRadio(site, rng, budget=Budget(max_transmissions=100)), np.array([3, 5, -1])
    costs = {radio.transmit: (2, 4), radio.sound: (2, 2), radio.effective_channels: (2, 4)}
    for call, cost in (costs | {radio.refine_user_beams: (16, 16)}).items():
        before = replace(radio.budget)
        call(BEAMS[:3], users)
        assert (radio.budget.transmissions - before.transmissions, radio.budget.reports - before.reports) == cost
    assert radio.synchronise(BEAMS, users[:2]).reported.sum() == 8
    assert (radio.budget.transmissions, radio.budget.reports) == (22 + 64, 26 + 8)
    with pytest.raises(BudgetSpentError):
        radio.synchronise(BEAMS)


def test_a_beam_report_keeps_four_beams_in_two_db_steps():
    report = BeamReport.encode(
        np.array([[-90.0, -70.4, -73.0, -120, -70.9, -150], [-30, -200, -200, -200, -200, -200]])
    )
    np.testing.assert_array_equal(report.beams[0], [1, 4, 2, 0])
    np.testing.assert_array_equal(report.differences, [[0, 1, 9], [15, 15, 15]])
    np.testing.assert_array_equal(report.decode(6).rsrp_dbm[0], [-89, -70, -73, np.nan, -71, np.nan])
    assert report.strongest_dbm[1] == -44


def test_initial_access_finds_the_best_pair_of_beams(site, rng):
    best = Cell(site).sweep(BEAMS).power
    attachment = initial_access(LinkRadio(site, rng, Receiver(snr_db=50)), BEAMS)
    np.testing.assert_allclose(best[np.arange(60), attachment.beam], best.max(axis=1), rtol=0.15)


def test_refinement_raises_the_level_at_both_ends(site, rng):
    radio, fine = LinkRadio(site, rng, EXACT), steering_codebook(ARRAY, 32, 3).weights
    coarse, refined = initial_access(radio, BEAMS), initial_access(radio, BEAMS, fine_weights=fine, refine_users=True)
    np.testing.assert_array_equal(refined.ssb_beam, coarse.beam)
    assert np.mean(refined.rsrp_dbm - coarse.rsrp_dbm) > 1

    # Two paths that leave and arrive in different directions: the user's beam must follow the base station's.
    toward = unit_rows(np.array([[1, 1, 1, 1], [1, -1, 1, -1]]))
    matrix = (toward * [[1], [0.5]]).T @ DFT[:2].conj()
    two_paths = ChannelSet(matrix[None, None, :, None], ARRAY, offsets_hz=np.zeros(1), user_array=USER_ARRAY)
    radio = LinkRadio(two_paths, rng, EXACT)
    strong_dbm, deaf_dbm = radio.measure(DFT[:2]).rsrp_dbm[0]
    assert deaf_dbm < strong_dbm - 60
    assert radio.refine_user_beams(DFT[1:2], np.array([0]))[0] == pytest.approx(strong_dbm - 6.02, abs=0.01)
    assert radio.measure(DFT[1:2]).rsrp_dbm[0, 0] == pytest.approx(strong_dbm - 6.02, abs=0.01)


def test_air_time_follows_the_numerology():
    assert sweep_air_time(14).sweep_s == pytest.approx(4 * 125e-6)  # 56 symbols are four slots at 120 kHz
    assert sweep_air_time(65, user_beams=8).access_s == pytest.approx(8 * 2 * 0.02)


def test_users_walk_to_nearby_places_and_the_crowd_keeps_its_shape(site, rng):
    radio = LinkRadio(site, rng, EXACT)
    before = radio.measure(BEAMS).rsrp_dbm
    radio.move(np.array([7]))
    distance_m = np.linalg.norm(site.positions_m - site.positions_m[7], axis=1)
    assert radio.state()["place"][7] in np.argsort(distance_m)[1:9]
    for _ in range(20):
        radio.move()
    place = radio.state()["place"]
    assert sorted(place) == list(range(60)) != place.tolist()
    np.testing.assert_allclose(radio.measure(BEAMS).rsrp_dbm, before[place], atol=1e-3)
    radio.move(np.array([], int), elapsed_s=0.01)
    assert np.abs(radio.measure(BEAMS).rsrp_dbm - before[place]).max() > 0.5


@pytest.mark.parametrize("full_chain", [False, True])
def test_a_saved_radio_goes_on_exactly(full_chain, site):
    def run(radio):
        radio.move(elapsed_s=1e-3)
        users = np.arange(40).reshape(10, 4)
        weights = BEAMS[initial_access(radio, BEAMS, users.ravel()).beam[users]]
        return [*radio.transmit(weights, users), radio.sound(weights, users), vars(radio.budget).copy()]

    settings, receiver = LinkSettings(full_chain=full_chain), Receiver(snr_db=0)
    first, second = (LinkRadio(site, np.random.default_rng(seed), receiver, settings=settings) for seed in (0, 1))
    run(first)
    np.savez(stream := io.BytesIO(), **first.state())
    second.restore(dict(np.load(io.BytesIO(stream.getvalue()))))
    np.testing.assert_equal(run(second), run(first))
    with pytest.raises(InputError, match="other users"):
        LinkRadio(site.subset(slice(9)), np.random.default_rng(0)).restore(first.state())


def test_wrong_users_and_shapes_are_refused(site, rng):
    radio = LinkRadio(site, rng)
    with pytest.raises(InputError, match="0 to 59"):
        radio.transmit(BEAMS[:2], np.array([0, 60]))
    with pytest.raises(InputError, match="one whole user number each"):
        radio.sound(BEAMS[:2], np.array([0, 1, 2]))
    with pytest.raises(InputError, match="beams, 16"):
        radio.measure(np.ones((2, 5)))
    with pytest.raises(InputError, match="beams on air"):
        radio.transmit(np.ones((200, 16), complex), np.arange(200) % 60)
    assert (radio.budget.transmissions, radio.budget.reports) == (0, 0)


def test_users_of_ready_made_matrices_start_on_their_best_beam(site, rng):
    matrices = replace(site, source=site.response(np.zeros(1)), offsets_hz=np.zeros(1))
    power = (np.abs(user_codebook(USER_ARRAY) @ matrices.source[:, 0, :, 0]) ** 2).sum(axis=-1)
    np.testing.assert_array_equal(LinkRadio(matrices, rng).state()["user_beam"], power.argmax(axis=1))
