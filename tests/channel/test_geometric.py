import numpy as np
import pytest
import shapely

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.geometric_layout import crossings
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S

ARRAY = AntennaArray.parse("1x8")
WAVELENGTH_M = SPEED_OF_LIGHT_M_S / 28e9


def site(seed=0, users=300, **options):
    return geometric_site(ARRAY, users, np.random.default_rng(seed), **options)


def test_open_ground_follows_friis():
    channels = site(los_share=1, buildings=0, scatterers=0)
    distance_m = np.linalg.norm(channels.positions_m - channels.site_map.mast_m, axis=1)
    friis = WAVELENGTH_M / (4 * np.pi * distance_m) * np.exp(-2j * np.pi * distance_m / WAVELENGTH_M)
    assert channels.source.gain[:, 0, 0] == pytest.approx(friis)


def test_reflections_meet_a_wall_at_equal_angles():
    channels = site(scatterers=0)
    paths, mast_m = channels.source, channels.site_map.mast_m
    out = unit_vectors(paths.departure_zenith_rad, paths.departure_azimuth_rad)
    back = unit_vectors(paths.arrival_zenith_rad, paths.arrival_azimuth_rad)
    bent = np.linalg.norm(out + back, axis=1) > 1e-6
    out, back, length_m = out[bent], back[bent], paths.delay_s[bent, None] * SPEED_OF_LIGHT_M_S
    # mast + d · out = user + (length − d) · back
    known = channels.positions_m[paths.user_of_ray[bent]] - mast_m + length_m * back
    first_m = np.linalg.norm(known, axis=1) / np.linalg.norm(out + back, axis=1)
    points = shapely.points((mast_m + first_m[:, None] * out)[:, :2])
    walls = shapely.union_all([shapely.LinearRing(outline) for outline in channels.site_map.outlines_m])
    assert bent.sum() > 300
    assert shapely.distance(points, walls).max() < 1e-6
    corners = np.array(channels.site_map.outlines_m)
    sides = (corners[:, 1:3] - corners[:, :2]).reshape(-1, 2)
    assert abs((out + back)[:, :2] @ sides.T).min(axis=1).max() < 1e-6
    assert np.allclose(out[:, 2], -back[:, 2])


def test_blockage_matches_shapely(rng):
    outlines = np.array(site().site_map.outlines_m)
    segments = rng.uniform(-100, 100, (200, 2, 2))
    expected = shapely.intersects(shapely.linestrings(segments)[:, None], shapely.polygons(outlines)).sum(axis=1)
    assert expected.max() > 1
    assert crossings(outlines @ [1, 1j], *(segments @ [1, 1j]).T).tolist() == expected.tolist()


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_line_of_sight_share(share):
    assert site(users=2000, los_share=share).los.mean() == pytest.approx(share, abs=0.05)


def test_doppler_is_bounded_by_the_speed():
    shifts = abs(site(speed_m_s=1.4).source.doppler_hz) * WAVELENGTH_M
    assert 1.35 < shifts.max() <= 1.4


def test_a_seed_fixes_the_place():
    assert np.array_equal(site(1).source.gain, site(1).source.gain)
    assert np.array_equal(site(1, users=5).site_map.outlines_m, site(1).site_map.outlines_m)
    assert np.linalg.norm(site(1).positions_m.mean(axis=0) - site(2).positions_m.mean(axis=0)) > 5
