import json

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.geometric import geometric_site
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError
from beamsmith.link.cell import Cell
from beamsmith.link.group_rate import Heard, mean_sum_rate
from beamsmith.link.precoding import Precoding, zero_forcing
from beamsmith.link.quality import link_quality
from beamsmith.link.scheduling import draw_groups
from beamsmith.link.served_gain import standard_error
from beamsmith.link.sum_rate import refine_for_sum_rate
from beamsmith.report.link_sections import link_sections
from beamsmith.report.page import Page

ARRAY = AntennaArray.parse("1x16")


def modelled(channels, weights, groups, noise_power, forced_share):
    samples = (channels @ weights.T).astype(np.complex64)
    heard = Heard(np.abs(samples) ** 2, samples, (weights.conj() @ weights.T).astype(np.complex64))
    slopes = Heard(*map(np.zeros_like, heard))
    rate = mean_sum_rate(heard, np.ascontiguousarray(groups), noise_power, forced_share, 0.0, slopes)
    return rate, (slopes.power * samples.conj() + slopes.samples).T @ channels + slopes.overlaps.T @ weights.conj()


def test_the_model_s_slopes_match_finite_differences(rng):
    channels, weights, change = (complex_normal(rng, (rows, 16)) for rows in (24, 6, 6))
    groups = draw_groups(24, 4, 12, rng)
    gradient = modelled(channels, weights, groups, 0.1, 0.6)[1]
    up, down = (modelled(channels, weights + step * change, groups, 0.1, 0.6)[0] for step in (3e-4, -3e-4))
    assert (up - down) / 6e-4 == pytest.approx(2 * (gradient * change).real.sum(), rel=0.01)


def test_the_model_matches_real_precoders_when_noise_hides_the_feedback_error(rng):
    channels = complex_normal(rng, (4, 16))
    weights, everyone = np.exp(-1j * np.angle(channels)) / 4, np.arange(4)[None]
    for share, baseband in ((0.0, np.eye(4)), (1.0, zero_forcing(channels @ weights.T, weights))):
        expected = Precoding(weights, baseband, np.ones((4, 1))).rates(channels[:, None], -10).sum()
        assert modelled(channels, weights, everyone, 10.0, share)[0] / np.log(2) == pytest.approx(expected, rel=0.005)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    site = geometric_site(ARRAY, 900, rng, subcarriers=8)
    users = covariances_of(site.subset(slice(600)))
    start = fit_beams(users, ARRAY, 8, 3, rng, floor=CoverageFloor()).noting(method="test")
    return site.subset(slice(600, None)), start, refine_for_sum_rate(users, start, rng, CoverageFloor())


def test_refined_beams_leak_less_and_carry_more_for_unseen_users(fitted, rng):
    held_out, start, refined = fitted
    cell = Cell(held_out)
    groups = cell.draw_groups(1000, rng)
    before, after = (
        [cell.serve(cell.sweep(c.weights), groups, 20, z) for z in (False, True)] for c in (start, refined)
    )
    assert after[0].leakage_db < before[0].leakage_db - 1
    assert after[0].sum_rate > 1.08 * before[0].sum_rate
    assert after[1].sum_rate > before[1].sum_rate


def test_refined_beams_keep_their_bits_their_floor_and_their_history(fitted):
    refined = fitted[2]
    np.testing.assert_allclose((refined.weights * 4) ** 8, 1, atol=1e-9)
    assert CoverageFloor().share(ARRAY, refined.weights) >= 0.95
    assert (refined.provenance["method"], refined.provenance["objective"]) == ("test", "sum-rate")


def test_beams_that_suit_only_the_users_they_were_shaped_for_are_not_kept(rng):
    """These channels have nothing in common, so no gain can carry over to other users."""
    users = Covariances.from_components(complex_normal(rng, (64, 1, 16)))
    start = steering_codebook(ARRAY, 8, 3, Sector((-90, 90)))
    assert (refine_for_sum_rate(users, start, rng).weights == start.weights).all()


def test_the_error_of_a_mean_over_groups_is_that_of_their_users(rng):
    own, groups = rng.standard_normal(50), draw_groups(50, 4, 8000, rng)
    assert standard_error(own[groups].sum(axis=1), groups) == pytest.approx(4 * own.std() / 50**0.5, rel=0.1)


def test_two_polarisations_and_fewer_users_or_beams_than_chains_work_and_silence_is_refused(rng):
    start = steering_codebook(AntennaArray.parse("1x16x2"), 1, 2)
    users = Covariances.from_components(complex_normal(rng, (2, 1, 16)) * np.array([1, 0])[:, None, None])
    assert users.power(refine_for_sum_rate(users, start, rng).weights)[0, 0] > 0.7 * users.bound[0]
    with pytest.raises(InputError, match="no user"):
        refine_for_sum_rate(users.subset([1]), start, rng)


def test_the_evaluation_ranks_the_two_and_shows_them(fitted, rng):
    held_out, start, refined = fitted
    results = link_quality({"<new>": refined, "old": start}, held_out, rng, snr_db=17, curve_snrs_db=[0, 30])
    content = json.loads(json.dumps(results.to_json(), allow_nan=False))
    new, old = (content["codebooks"][label]["analog_only"] for label in ("<new>", "old"))
    assert content["curve_snrs_db"] == [0, 17, 30]
    assert new["sum_rate_bps_hz"]["mean"] == pytest.approx(new["sum_rate_curve_bps_hz"][1])
    assert old["judged_gain_bps_hz"]["ci95"][0] > 0
    assert np.diag(content["codebooks"]["old"]["leakage_matrix_db"]).tolist() == [0] * 8
    assert f"{new['sum_rate_bps_hz']['mean']:.1f}" in results.text()
    html = Page("Link", [], link_sections(results)).html()
    assert html.count("data:image/svg") == 2
    assert "<new>" not in html
