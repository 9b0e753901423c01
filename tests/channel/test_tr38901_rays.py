import numpy as np
import pytest
from scipy import stats

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.response import tap_starts
from beamsmith.channel.tr38901 import streams
from beamsmith.channel.tr38901.calibration import calibration_links, full_calibration, large_scale_calibration
from beamsmith.channel.tr38901.clusters import draw_clusters
from beamsmith.channel.tr38901.links import draw_links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.rays import draw_paths
from beamsmith.channel.tr38901.sector import sector_channels
from beamsmith.channel.tr38901.spreads import realised_spreads
from beamsmith.channel.tr38901.tables import RAY_OFFSETS, SUBCLUSTER_RAYS
from beamsmith.channel.tr38901.users import Users
from beamsmith.core.arrays import from_db, to_db

LEVELS = np.array([5, 10, 25, 50, 75, 90, 95])


def links_at_200_m(count, rng, los=None, environment="uma", **options):
    user = Users(np.array([[200, 0, 1.5]]), **options)
    return draw_links(Model(environment, los=los), user, np.tile([0, 0, 25.0], (count, 1)), rng)


def read(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def test_streams_are_normal_and_independent():
    values = streams.normals(np.arange(20_000, dtype=np.uint64), 0, 6)
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(np.vstack([values[:, 1:], values[:, :-1]])) - np.eye(12)).max() < 0.03


@pytest.mark.parametrize("state", ["LOS", "NLOS"])
def test_spread_percentiles_match_sionna_within_sampling_error(state, shared_data, rng):
    count = 5000
    links = links_at_200_m(count, rng, los=state == "LOS")
    drawn = dict(zip(("ZSD", "ASD", "ZSA", "ASA"), np.degrees(links.spreads_rad), strict=True))
    found = {"lsp": drawn | {"DS": 1e9 * links.delay_spread_s}}
    found["realised"] = realised_spreads(draw_paths(draw_clusters(links)))
    table = read(shared_data / "reference/uma_spreads_28ghz.csv")
    rows = table[(table["spec_version"] == 16.1) & (table["state"] == state)]
    assert len(rows) == 10
    for row in rows:
        percentiles = np.array([row[f"p{level}"] for level in LEVELS])
        shares = LEVELS / 100
        margin = 3.5 * np.sqrt(shares * (1 - shares) * (1 / count + 1 / row["n"]))
        values = found[row["kind"]][row["metric"]][:, None]
        # Two one-sided checks, because a spread that is capped at 104° has an atom there.
        assert ((values < percentiles * 0.9999).mean(axis=0) < shares + margin).all(), row
        assert ((values < percentiles * 1.0001).mean(axis=0) > shares - margin).all(), row


def test_a_link_is_the_same_in_any_company(rng):
    links = links_at_200_m(1200, rng)
    whole = draw_paths(draw_clusters(links))
    for chosen in (np.array([1100, 3, 501, 3]), np.array([7]), np.array([], int)):
        for clusters in (draw_clusters(links.subset(chosen)), draw_clusters(links).subset(chosen)):
            for name, values in draw_paths(clusters).per_ray().items():
                np.testing.assert_array_equal(values, getattr(whole.subset(chosen), name))


@pytest.mark.parametrize("environment", ["uma", "umi"])
def test_rays_carry_the_power_of_the_link(environment, rng):
    links = links_at_200_m(300, rng, environment=environment)
    paths = draw_paths(draw_clusters(links))
    for polarisation in (0, 1):
        power = np.add.reduceat(np.abs(paths.gain[:, polarisation, polarisation]) ** 2, paths.starts[:-1])
        shortfall_db = -links.loss_db - to_db(power)
        assert -1e-3 < shortfall_db.min() <= shortfall_db.max() < 0.1
    assert 0 <= paths.arrival_zenith_rad.min() <= paths.arrival_zenith_rad.max() <= np.float32(np.pi)


def test_the_direct_ray_follows_the_geometry(rng):
    links = links_at_200_m(50, rng, los=True, velocities_m_s=np.array([[-10.0, 0, 0]]))
    paths = draw_paths(draw_clusters(links))
    first, line = paths.starts[:-1], np.array([200, 0, -23.5]) / np.hypot(200, 23.5)
    for end, direction in (("departure", line), ("arrival", -line)):
        found = unit_vectors(getattr(paths, f"{end}_zenith_rad"), getattr(paths, f"{end}_azimuth_rad"))[first]
        np.testing.assert_allclose(found - direction, 0, atol=1e-6)
    k = from_db(links.k_factor_db)
    np.testing.assert_allclose(np.abs(paths.gain[first, 0, 0]) ** 2, from_db(-links.loss_db) * k / (k + 1), rtol=1e-4)
    np.testing.assert_array_equal(paths.gain[first, 1, 1], -paths.gain[first, 0, 0])
    np.testing.assert_allclose(paths.doppler_hz[first], 10 * line[0] * 28e9 / 299_792_458, rtol=1e-5)


def test_the_two_strongest_clusters_split_in_three(rng):
    clusters = draw_clusters(links_at_200_m(1, rng, los=False))
    paths, kept = draw_paths(clusters), clusters.power[0] > 0
    assert len(tap_starts(paths)) - 1 == kept.sum() + 4
    for cluster in np.argsort(clusters.power[0, kept])[-2:]:
        rays = slice(20 * cluster, 20 * cluster + 20)
        extra_ns = 1e9 * (paths.delay_s[rays] - clusters.delay_s[0, kept][cluster])
        turned = np.exp(1j * (paths.arrival_azimuth_rad[rays] - clusters.angles_rad[3, 0, kept][cluster]))
        for members, delay in zip(SUBCLUSTER_RAYS, (0, 1.28, 2.56), strict=True):
            part = np.isclose(extra_ns, delay * 1.6297, atol=0.01)
            expected = np.sort(15 * RAY_OFFSETS[list(members)])
            np.testing.assert_allclose(np.sort(np.angle(turned[part], deg=True)), expected, atol=1e-3)


def test_rays_are_coupled_and_polarised_at_random(rng):
    clusters = draw_clusters(links_at_200_m(200, rng, los=False))
    paths = draw_paths(clusters)
    centres = clusters.angles_rad[:, clusters.power > 0].repeat(20, axis=1)
    offsets = [paths.departure_azimuth_rad - centres[1], paths.arrival_azimuth_rad - centres[3]]
    assert abs(np.corrcoef(np.sin(offsets))[0, 1]) < 0.02
    ratio_db = 2 * to_db(np.abs(paths.gain[:, 0, 0] / paths.gain[:, 0, 1]))
    assert (ratio_db.mean(), ratio_db.std()) == pytest.approx((7, 3), abs=0.05)
    units = np.exp(1j * np.angle(paths.gain.reshape(-1, 4)))
    np.testing.assert_allclose(units.T @ units.conj() / len(units), np.eye(4), atol=0.015)
    assert np.abs(units.mean(axis=0)).max() < 0.015


def test_indoor_clusters_arrive_around_the_horizon(rng):
    clusters = draw_clusters(links_at_200_m(2000, rng, los=True, indoor_m=np.array([5.0])))
    assert not clusters.los_power.any()
    assert np.degrees(np.median(clusters.angles_rad[2, clusters.power > 0])) == pytest.approx(90, abs=0.3)


def test_a_sector_of_los_users_is_served_by_beams_aimed_at_them(rng):
    array = AntennaArray.parse("1x16")
    channels = sector_channels(array, 100, rng, los=True)
    aims = channels.positions_m - channels.site_map.mast_m
    users = covariances_of(channels)
    power = users.power(array.response(aims / np.linalg.norm(aims, axis=1, keepdims=True)).conj() / 4)
    assert np.median(to_db(users.bound / np.diag(power))) < 1


def outside_the_companies(path, drops):
    table = read(path)
    rows = table[np.isin(table["percentile"], (5, 50, 95))]
    values = [np.percentile([drop[row["metric"]] for drop in drops], row["percentile"]) for row in rows]
    return {(row["metric"], row["percentile"]) for row in rows[(values < rows["min"]) | (values > rows["max"])]}


def test_large_scale_calibration_lies_within_the_companies(shared_data, rng):
    drops = [large_scale_calibration(calibration_links(570, rng)) for _ in range(100)]
    assert not outside_the_companies(shared_data / "reference/3gpp_uma30_large_scale.csv", drops)


@pytest.mark.slow
def test_full_calibration_lies_within_the_companies(shared_data, rng):
    drops = [full_calibration(draw_clusters(calibration_links(570, rng)), rng) for _ in range(20)]
    # The curves date from 2016, when indoor clusters were wider at the user (docs/results.md).
    assert outside_the_companies(shared_data / "reference/3gpp_uma30_full_config1.csv", drops) <= {
        ("ASA", 5),
        ("ZSA", 5),
    }
