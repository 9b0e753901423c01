"""The fields against closed forms, and against laws that any correct field obeys."""

import numpy as np
import pytest
import shapely
from scipy.special import modfresnelm

from beamsmith.channel.maps.city import Building
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.raytrace.materials import permittivity
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S
from beamsmith.core.errors import InputError

WAVELENGTH_M = SPEED_OF_LIGHT_M_S / 28e9
WAVENUMBER = 2 * np.pi / WAVELENGTH_M


def trace(buildings, mast_m, users_m, velocities_m_s=None, **options):
    propagation = Propagation(**{"dynamic_range_db": np.inf, "max_path_loss_db": np.inf} | options)
    users_m = np.array(users_m, dtype=float)
    return Tracer(build_scene(buildings), mast_m, users_m[:, 2].max(), propagation).paths(users_m, velocities_m_s)


def spherical_wave(distance_m):
    return WAVELENGTH_M / (4 * np.pi * distance_m) * np.exp(-1j * WAVENUMBER * distance_m)


@pytest.mark.parametrize("user_m", [(30, 40, 10), (-700, 3, 1.5), (0, 0, 1.5)])
def test_the_direct_ray_follows_friis(user_m):
    paths = trace([], (0, 0, 10), [user_m], depth=0)
    distance_m = np.linalg.norm(np.subtract(user_m, (0, 0, 10)))
    np.testing.assert_allclose(paths.gain, [spherical_wave(distance_m) * np.diag([1, -1])], rtol=1e-6, atol=1e-15)
    np.testing.assert_allclose(paths.delay_s, distance_m / SPEED_OF_LIGHT_M_S)


def test_bare_ground_gives_the_two_ray_model_in_both_polarisations():
    ranges_m = np.geomspace(2, 15_000, 60)
    paths = trace([], (0, 0, 10), [(0.6 * r, 0.8 * r, 1.5) for r in ranges_m], ground_material="brick")
    direct_m, bounced_m = np.hypot(ranges_m, 8.5), np.hypot(ranges_m, 11.5)
    epsilon, sine = permittivity("brick", 28e9), 11.5 / bounced_m
    root = np.sqrt(epsilon - 1 + sine**2)
    total = np.add.reduceat(paths.gain, paths.starts[:-1]) / spherical_wave(direct_m)[:, None, None]
    echo = spherical_wave(bounced_m) / spherical_wave(direct_m)
    np.testing.assert_allclose(total[:, 0, 0], 1 + echo * (epsilon * sine - root) / (epsilon * sine + root), atol=1e-5)
    np.testing.assert_allclose(-total[:, 1, 1], 1 + echo * (sine - root) / (sine + root), atol=1e-5)


def test_a_wall_met_head_on_reflects_by_its_refractive_index():
    paths = trace([Building.box(50, -9, 60, 9, 30)], (0, 0, 10), [(20, 0, 10)], depth=1, diffraction=False)
    index = np.sqrt(permittivity("concrete", 28e9))
    np.testing.assert_allclose(paths.gain[-1], spherical_wave(80) * (1 - index) / (1 + index) * np.eye(2), rtol=1e-6)


def test_swapping_the_ends_transposes_every_ray():
    buildings = [*generate_district().buildings, Building(shapely.box(-10, 20, 30, 50), 7.0, 6.0)]
    here, there = (3.3, 1.7, 4.4), (11.9, 33.1, 1.5)
    out, back = trace(buildings, here, [there]), trace(buildings, there, [here])
    assert len(out.delay_s) == len(back.delay_s) > 200
    np.testing.assert_allclose(out.delay_s, back.delay_s, rtol=1e-9)
    np.testing.assert_allclose(out.departure_azimuth_rad, back.arrival_azimuth_rad, atol=1e-7)
    size = np.abs(out.gain).max(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(out.gain / size, back.gain.mT / size, atol=1e-4)


@pytest.mark.parametrize(
    ("source_m", "far_side_m", "edge_point_m", "sideways"),
    [
        pytest.param((-30, 12, 28), -60, (0, 0, 14), (0, 1, 0), id="shadow of a corner"),
        pytest.param((-30, -18, 28), 60, (0, 0, 14), (0, 1, 0), id="shadow of a corner, from its other face"),
        pytest.param((30, 12, 28), -60, (0, 0, 14), (0, 1, 0), id="side of a wall's reflection"),
        pytest.param((-30, -50, 5), 60, (0, -30, 20), (0, 0, 1), id="shadow of a roof"),
        pytest.param((30, -50, 5), -60, (0, -30, 20), (0, 0, 1), id="top of a wall's reflection"),
    ],
)
@pytest.mark.parametrize("material", ["concrete", "metal"])
def test_the_field_is_continuous_across_shadow_boundaries(source_m, far_side_m, edge_point_m, sideways, material):
    """The building has a wall at x = 0, with a corner at the origin. A source east of that is mirrored in it."""
    building = Building.box(0, -80, far_side_m, 0, 20)
    apparent_m = np.array([-abs(source_m[0]), *source_m[1:]])
    on_boundary = edge_point_m + 0.7 * (edge_point_m - apparent_m)
    users_m = on_boundary + np.outer([-1e-7, 1e-7], sideways)
    in_free_space = abs(spherical_wave(np.linalg.norm(on_boundary - apparent_m)))

    def step(diffraction):
        paths = trace([building], source_m, users_m, diffraction=diffraction, material=material)
        first, second = (paths.gain[paths.user_of_ray == user].sum(axis=0) for user in (0, 1))
        return np.abs(first - second).max() / in_free_space

    assert step(diffraction=False) > 0.2
    assert step(diffraction=True) < 0.002


def test_a_thin_metal_wedge_diffracts_like_sommerfelds_half_plane():
    """Sommerfeld's exact field for a plane wave, with the distance that makes it hold for a spherical one."""
    blade = Building(shapely.Polygon([(0, 0), (900, -8), (900, 8)]), 1000.0)
    incoming, outgoing = np.radians(70), np.radians([250.5, 252, 260, 280, 310])
    users_m = np.column_stack([20 * np.cos(outgoing), 20 * np.sin(outgoing), np.full(5, 500)])
    paths = trace([blade], (60 * np.cos(incoming), 60 * np.sin(incoming), 500), users_m, depth=1, material="metal")

    def half_field(angle):
        a = -np.sqrt(2 * WAVENUMBER * 15) * np.cos(angle / 2)
        return np.exp(1j * (a**2 + np.pi / 4)) / np.sqrt(np.pi) * modfresnelm(a)[0]

    found = paths.gain[paths.starts[:-1]] / spherical_wave(80)
    direct, mirrored = half_field(outgoing - incoming), half_field(outgoing + incoming)
    np.testing.assert_allclose(found[:, 0, 0], direct - mirrored, rtol=0.02)
    np.testing.assert_allclose(-found[:, 1, 1], direct + mirrored, rtol=0.02)


def test_doppler_is_the_rate_at_which_each_rays_phase_turns():
    buildings, user_m, velocity = [Building.box(50, -9, 60, 30, 30)], np.array([20, 5, 1.5]), np.array([6.0, -8, 0])
    now = trace(buildings, (0, 0, 10), [user_m], [velocity])
    soon = trace(buildings, (0, 0, 10), [user_m + 1e-6 * velocity])
    assert now.doppler_hz.min() < -300
    assert now.doppler_hz.max() > 300
    np.testing.assert_allclose(now.doppler_hz, -28e9 * (soon.delay_s - now.delay_s) / 1e-6, atol=0.01)


def test_a_ray_into_the_foot_of_a_wall_stays_finite():
    paths = trace([Building.box(50, -90, 60, 90, 30)], (0, -20, 5), [(0, 20, 5), (0, 20, 5 + 1e-13)])
    assert np.abs(paths.gain).max() <= abs(spherical_wave(39.9))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"material": "brick", "frequency_hz": 60e9}, "brick from 1 to 40 GHz, not at 60 GHz; .* concrete"),
        ({"ground_material": "wet-ground"}, "wet-ground from 1 to 10 GHz"),
        ({"frequency_hz": 28}, "in hertz"),
        ({"frequency_hz": float("nan")}, "not at nan GHz"),
        ({"material": "cheese"}, "choose from concrete"),
        ({"depth": 7}, "depth must be between 0 and 6"),
    ],
)
def test_settings_outside_the_models_range_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Propagation(**options)
