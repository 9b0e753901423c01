"""Beam squint against the closed form of a uniform line, in everything that turns rays into channels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import diric

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.channel.beam_power import band_covariances
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import complex_normal, to_db
from beamsmith.link.taps import Taps

CARRIER_HZ, AZIMUTH_RAD = 28e9, np.radians(55)


def one_ray(columns, band_hz):
    """Return a user 55° off boresight, the beam steered at it on the carrier, and that beam's gain by subcarrier."""
    one, offsets_hz = np.ones(1), ((np.arange(200) + 0.5) / 200 - 0.5) * band_hz
    angles = one * np.pi / 2, one * AZIMUTH_RAD, one * np.pi / 2, 0 * one
    paths = Paths(np.array([0, 1]), np.eye(2)[None] + 0j, 3e-7 * one, 0 * one, *angles)
    site = ChannelSet(paths, AntennaArray.planar(1, columns), CARRIER_HZ, offsets_hz)
    beam = np.exp(-1j * np.pi * np.arange(columns) * np.sin(AZIMUTH_RAD)) / columns**0.5
    return site, beam, columns * diric(np.pi * np.sin(AZIMUTH_RAD) * offsets_hz / CARRIER_HZ, columns) ** 2


@pytest.mark.parametrize(("columns", "band_hz"), [(32, 400e6), (64, 2e9), (256, 2e9)])
def test_a_steered_beam_loses_gain_off_the_carrier_as_dirichlets_kernel_says(columns, band_hz):
    site, beam, expected = one_ray(columns, band_hz)
    assert to_db(columns / expected.mean()) > 0.03
    by_taps = Taps.of(site).effective(np.zeros((1, 1), int), np.ones((1, 1, 1)), beam[None, None], site.offsets_hz)
    for found in site.response()[0, :, 0, 0] @ beam, by_taps.ravel():
        np.testing.assert_allclose(np.abs(found) ** 2, expected, rtol=0, atol=5e-4 * columns)
    in_parts = band_covariances(site.source, site.array, Orientation(), band_hz, CARRIER_HZ)
    for users, within_db in (covariances_of(site), 0.002), (in_parts, 0.02):
        assert abs(to_db(users.power(beam[None])[0, 0] / expected.mean())) < within_db


def test_both_arrays_squint_on_every_ray(rng):
    zeniths, azimuths = rng.uniform(0, np.pi, (2, 9)), rng.uniform(-np.pi, np.pi, (2, 9))
    gain, delay_s = complex_normal(rng, (9, 2, 2)), rng.uniform(0, 1e-6, 9)
    paths = Paths(np.array([0, 9]), gain, delay_s, 0 * delay_s, zeniths[0], azimuths[0], zeniths[1], azimuths[1])
    offsets_hz = np.array([-0.3e9, 0.1e9, 1e9])
    site = ChannelSet(paths, AntennaArray.planar(8, 16), CARRIER_HZ, offsets_hz, user_array=AntennaArray.planar(1, 4))
    for offset_hz, found in zip(offsets_hz, site.response()[0, :, :, 0], strict=True):
        leaving, arriving = unit_vectors(zeniths, azimuths) * (1 + offset_hz / CARRIER_HZ)
        amplitude = gain[:, 0, 0] * np.exp(-2j * np.pi * offset_hz * delay_s)
        expected = np.einsum("r,rm,rn->mn", amplitude, site.user_array.response(arriving), site.array.response(leaving))
        np.testing.assert_allclose(found, expected, rtol=0, atol=3e-3)


def test_squint_is_left_out_only_where_it_is_negligible_or_the_carrier_unknown():
    site, _, expected = one_ray(32, 15e6)
    assert to_db(32 / expected.mean()) < 0.001
    np.testing.assert_array_equal(site.response(), replace(site, frequency_hz=None).response())
    site, beam, _ = one_ray(32, 2e9)
    np.testing.assert_allclose(np.abs(replace(site, frequency_hz=None).response() @ beam) ** 2, 32, rtol=1e-5)
