import numpy as np
import pytest

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.channel.paths import Paths
from beamsmith.channel.response import frequency_response, impulse_response
from beamsmith.core.arrays import complex_normal, starts_of
from beamsmith.core.errors import InputError
from beamsmith.core.phasors import phasors

OFFSETS_HZ = np.array([-50e6, 0, 1e6])


def random_paths(counts, rng):
    rays = sum(counts)
    zeniths, azimuths = rng.uniform(0, np.pi, (2, rays)), rng.uniform(-np.pi, np.pi, (2, rays))
    delay_s, doppler_hz = rng.choice([0, 1e-7, 3.3e-6], rays), rng.normal(0, 500, rays)
    gain = complex_normal(rng, (rays, 2, 2))
    return Paths(starts_of(counts), gain, delay_s, doppler_hz, zeniths[0], azimuths[0], zeniths[1], azimuths[1])


def ray_by_ray(paths, array, facing, user_array, user_facing, time_s):
    """TR 38.901 eq. 7.5-22 in double precision, for one user."""
    leaving = paths.departure_zenith_rad, paths.departure_azimuth_rad
    arriving = paths.arrival_zenith_rad, paths.arrival_azimuth_rad
    terms = [
        np.exp(2j * np.pi * (paths.doppler_hz * time_s - np.outer(OFFSETS_HZ, paths.delay_s))),
        user_array.field(*arriving, user_facing) @ paths.gain @ array.field(*leaving, facing).mT,
        user_array.response(unit_vectors(*arriving) @ user_facing.rotation),
        array.response(unit_vectors(*leaving) @ facing.rotation),
    ]
    return np.einsum("sr,rqp,rm,rn->sqmpn", *terms).reshape(len(OFFSETS_HZ), -1, array.polarisations, array.elements)


def test_phasors_are_accurate_after_many_turns(rng):
    turns = rng.uniform(-1e6, 1e6, 10_000)
    assert np.abs(phasors(turns) - np.exp(2j * np.pi * turns)).max() < 1e-6


@pytest.mark.parametrize(("base", "user"), [("1x8", "1x1"), ("3x4x2", "1x3x2"), ("1x1", "2x1")])
@pytest.mark.parametrize("counts", [[0, 5, 1, 0, 30, 0], [0, 0], [9000, 0, 9000, 7]])
def test_channels_are_the_sum_over_rays(base, user, counts, rng):
    paths, array, user_array = (
        random_paths(counts, rng),
        AntennaArray.parse(base, 0.5, "tr38901"),
        AntennaArray.parse(user),
    )
    facings = [Orientation(*rng.uniform(-90, 90, 2)) for _ in counts]
    rotations = np.array([facing.rotation for facing in facings])
    found = frequency_response(paths, array, Orientation(40, 10), user_array, OFFSETS_HZ, 0.01, rotations)
    for index, facing in enumerate(facings):
        expected = ray_by_ray(paths.subset(np.array([index])), array, Orientation(40, 10), user_array, facing, 0.01)
        np.testing.assert_allclose(found[index], expected, rtol=0, atol=1e-4 * np.sqrt(counts[index]))


def test_a_ray_from_the_north_advances_along_the_columns():
    zero, one = np.zeros(1), np.ones(1)
    paths = Paths(np.array([0, 1]), np.eye(2)[None] + 0j, 1e-9 * one, zero, one * np.pi / 2, one * np.pi / 6, one, zero)
    channels = frequency_response(paths, AntennaArray.parse("1x4"), Orientation(), SINGLE_ANTENNA, np.array([0, 250e6]))
    np.testing.assert_allclose(channels[0, :, 0, 0], [[1, 1j, -1, -1j], [-1j, 1, 1j, -1]], atol=1e-5)


def test_taps_never_span_two_users(rng):
    paths = random_paths([3, 0, 2], rng)
    paths.delay_s[:] = [0, 0, 1e-7, 1e-7, 1e-7]
    taps = impulse_response(paths, SINGLE_ANTENNA, Orientation(), SINGLE_ANTENNA)
    assert taps.starts.tolist() == [0, 2, 2, 3]
    np.testing.assert_allclose(taps.channels.ravel(), np.add.reduceat(paths.gain[:, 0, 0], [0, 2, 3]), atol=1e-5)


def test_rotations_must_number_the_users(rng):
    with pytest.raises(InputError, match="rotations"):
        impulse_response(random_paths([2, 2], rng), SINGLE_ANTENNA, np.eye(3)[None], SINGLE_ANTENNA)
