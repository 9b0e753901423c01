import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.impairments import Impairments
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.geometric import geometric_site
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError
from beamsmith.link import taps
from beamsmith.link.cell import Cell, Hybrid
from beamsmith.link.feedback import dominant_direction, quantise_coefficients, quantise_vector
from beamsmith.link.precoding import Precoding, unit_rows, zero_forcing
from beamsmith.link.scheduling import draw_groups, take_turns
from beamsmith.link.taps import Taps

ARRAY = AntennaArray.parse("1x8")
DFT = np.fft.fft(np.eye(8)) / 8**0.5


def cell_of(rows, **hybrid):
    channels = ChannelSet(np.asarray(rows, np.complex64)[:, None, None, None], ARRAY, offsets_hz=np.zeros(1))
    return Cell(channels, Hybrid(users=len(rows), **hybrid), unit_power=1)


def served(cell, weights, zero_force, snr_db=20):
    return cell.serve(cell.sweep(weights), np.arange(len(cell.kept))[None], snr_db, zero_force)


@pytest.mark.parametrize("as_matrices", [False, True])
def test_taps_give_the_channel_set_s_own_response(as_matrices, rng):
    site = geometric_site(AntennaArray.parse("2x4x2"), 6, rng, user_array=AntennaArray.parse("1x2"), speed_m_s=10)
    site = replace(site, time_s=0.01, offsets_hz=site.offsets_hz[::8] * 3)
    if as_matrices:
        site = replace(site, source=site.response())
    site = replace(site, errors=Impairments(phase_deg=90).draw(8, rng))
    combiners, weights = complex_normal(rng, (1, 6, 2)), complex_normal(rng, (1, 3, 8))
    expected = np.einsum("ur,usrpn,bn->ubs", combiners[0], site.response(), weights[0]) / 2**0.5
    found = Taps.of(site).effective(np.arange(6)[None], combiners, weights, site.offsets_hz, site.time_s)[0]
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


def test_zero_forcing_removes_interference_within_the_power_constraint(rng):
    channels, analog = complex_normal(rng, (5, 4, 8)), np.exp(2j * np.pi * rng.random((5, 4, 8))) / 8**0.5
    baseband = zero_forcing(channels @ analog.mT, analog)
    received = channels @ analog.mT @ baseband
    assert np.abs(received * (1 - np.eye(4))).max() < 1e-6
    np.testing.assert_allclose(np.linalg.norm(analog.mT @ baseband, axis=1), 1)


@pytest.mark.parametrize("fault", ["twin users", "twin beams", "deaf user", "nothing at all"])
def test_a_singular_channel_gives_finite_rates_and_no_more_power(fault, rng):
    channels, analog = complex_normal(rng, (3, 1, 8)), DFT[:3].copy()
    match fault:
        case "twin users":
            channels[1] = channels[0]
        case "twin beams":
            analog[1] = analog[0]
        case "deaf user":
            channels[1] = 0
        case _:
            channels[:] = 0
    baseband = zero_forcing(channels[:, 0] @ analog.T, analog)
    assert np.isfinite(Precoding(analog, baseband, np.ones((3, 1))).rates(channels, [0, 60])).all()
    assert np.linalg.norm(analog.T @ baseband, axis=0).max() <= 1 + 1e-6


def test_coefficient_feedback_has_the_error_of_its_steps(rng):
    channels = np.exp(2j * np.pi * rng.random((20_000, 2))) * np.c_[np.ones(20_000), 10 ** -rng.uniform(0, 1, 20_000)]
    fed_back = quantise_coefficients(channels, 8)
    error = fed_back[:, 1] / fed_back[:, 0] / (channels[:, 1] / channels[:, 0]) - 1
    assert np.mean(np.abs(error) ** 2) == pytest.approx(((np.pi / 8) ** 2 + np.log(10**0.1) ** 2) / 12, rel=0.05)
    assert not quantise_coefficients(np.zeros((1, 4), complex)).any()


def test_the_drawn_vector_quantiser_matches_a_search_of_real_codebooks(rng):
    channels, words = unit_rows(complex_normal(rng, (3000, 4))), unit_rows(complex_normal(rng, (3000, 64, 4)))
    searched = np.abs(np.vecdot(words, channels[:, None])).max(axis=1) ** 2
    drawn = np.abs(np.vecdot(quantise_vector(channels, 6, rng), channels)) ** 2
    np.testing.assert_allclose(np.percentile(drawn, [10, 50, 90]), np.percentile(searched, [10, 50, 90]), atol=0.015)


def test_a_common_delay_does_not_change_the_direction_fed_back(rng):
    direction = complex_normal(rng, (4,))
    found = dominant_direction(np.outer(direction, np.exp(0.7j * np.arange(16))))
    np.testing.assert_allclose(found * direction[0] / found[0], direction)
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(direction))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 5))
def test_turns_serve_everyone_on_distinct_beams_and_waste_no_chain(picks, chains):
    beams = np.array([picks])
    _, slots = take_turns(beams, chains)
    assert set(slots[slots >= 0]) == set(range(len(picks)))
    assert len(slots) == max(np.bincount(picks).max(), -(-len(picks) // chains))
    for members in slots:
        used = beams[0, members[members >= 0]]
        assert len(set(used)) == len(used) == min(chains, len(set(picks)))


def test_groups_have_distinct_members_and_use_everyone(rng):
    groups = draw_groups(12, 4, 30, rng)
    assert all(len(set(group)) == 4 for group in groups)
    np.testing.assert_array_equal(np.bincount(groups.ravel()), 10)


def test_rates_match_the_closed_form_with_interference_and_with_turns():
    leaky = served(cell_of([DFT[0].conj() + 0.1 * DFT[1].conj(), DFT[1].conj()]), DFT[:2], zero_force=False)
    np.testing.assert_allclose(leaky.rates[0, 0], np.log2([1 + 0.5 / (0.005 + 0.01), 1 + 50]), rtol=1e-4)
    assert leaky.leakage[0] == pytest.approx(0.01, rel=1e-3)
    sharing = served(cell_of(DFT[[0, 0, 1]].conj()), DFT[:2], zero_force=False)
    np.testing.assert_allclose(sharing.rates[0, 0], np.log2(51) * np.array([0.5, 0.5, 1]), rtol=1e-4)
    one_chain = served(cell_of(DFT[:2].conj(), rf_chains=1), DFT[:2], zero_force=True)
    np.testing.assert_allclose(one_chain.rates[0, 0], np.log2(101) / 2, rtol=1e-4)
    assert one_chain.leakage_db is None


def test_users_of_one_beam_are_separated_only_when_the_channel_allows():
    first, second = DFT[:2].conj()
    apart = served(cell_of([first + 0.8 * second, first - 0.8 * second], feedback_bits=None), DFT[:2], True)
    np.testing.assert_allclose(apart.rates[0, 0], np.log2(1 + 50 * 4 / (1 + 1 / 0.64)), rtol=1e-4)
    twins = served(cell_of([first, first]), DFT[:2], True)
    np.testing.assert_allclose(twins.rates[0, 0], np.log2(101) / 2, rtol=1e-4)


def test_more_feedback_and_more_snr_help_on_a_wideband_site(rng):
    site = geometric_site(ARRAY, 60, rng, user_array=AntennaArray.parse("1x4"))
    groups = Cell(site).draw_groups(60, rng)
    services = []
    for bits, forced in ((8, False), (4, True), (10, True)):
        cell = Cell(site, Hybrid(feedback_bits=bits))
        services.append(cell.serve(cell.sweep(DFT), groups, [0, 30], forced))
    assert services[0].sum_rate[1] < services[2].sum_rate[1] > services[1].sum_rate[1]
    assert services[2].leakage_db < services[0].leakage_db - 5
    assert services[2].block_error_rate[0] > 2 * services[2].block_error_rate[1]


def test_the_leakage_matrix_has_a_row_for_each_beam_that_is_picked():
    matrix = cell_of([DFT[0].conj() + 0.1 * DFT[1].conj()]).sweep(DFT[:3]).leakage_db()
    np.testing.assert_allclose(matrix[0], [0, -20, -60], atol=1e-3)
    assert np.isnan(matrix[1:]).all()


def test_too_few_users_and_wrong_beams_are_refused():
    with pytest.raises(InputError, match="1 have a signal"):
        cell_of([DFT[0], np.zeros(8)])
    with pytest.raises(InputError, match="beams, 8"):
        cell_of(DFT[:2]).sweep(np.ones((2, 5)))
    with pytest.raises(InputError, match="RF chains"):
        Hybrid(rf_chains=0)
    with pytest.raises(InputError, match="simultaneous users"):  # the command gives each user a chain
        Hybrid(rf_chains=65, users=65)


def test_the_link_holds_one_copy_of_the_rays_and_refuses_too_many(monkeypatch, rng):
    site = geometric_site(AntennaArray.parse("1x64"), 1000, rng)
    monkeypatch.setattr(taps, "_VALUES_PER_CHUNK", 1 << 11)
    Taps.of(site.subset(np.arange(2)))  # compiling allocates too
    tracemalloc.start()
    held = Taps.of(site).base_side.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.7 * held
    monkeypatch.setattr(taps, "MAX_TAP_VALUES", 1000)
    with pytest.raises(InputError, match="× 64; use fewer users"):
        Taps.of(site)


@pytest.mark.parametrize("zero_force", [False, True])
def test_attenuated_beams_serve_as_full_ones_would_at_a_lower_snr(zero_force):
    cell, group = cell_of(DFT[:2].conj() + 0.2 * DFT[2].conj()), np.arange(2)[None]
    halved, full = (cell.serve(cell.sweep(a * DFT), group, snr, zero_force) for a, snr in ((0.5, 20), (1, 13.98)))
    np.testing.assert_allclose(halved.rates, full.rates, rtol=1e-3)
