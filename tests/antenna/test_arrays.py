import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.elements import TablePattern, element_pattern
from beamsmith.antenna.geometry import Orientation, angles_rad, unit_vectors
from beamsmith.antenna.impairments import Impairments
from beamsmith.antenna.phases import matched_indices, nearest_indices, weights_of
from beamsmith.core.arrays import complex_normal, to_db
from beamsmith.core.errors import InputError


def test_columns_run_along_y_and_rows_along_z():
    array = AntennaArray.parse("2x3x2")
    assert array.positions_wavelengths[1 * 3 + 2].tolist() == [0, 1, 0.5]
    assert (array.grid_shape, array.polarisations, str(array)) == ((2, 3), 2, "2x3x2")
    assert AntennaArray(array.positions_wavelengths[::-1]).grid_shape is None


def test_a_ray_toward_plus_y_advances_the_phase():
    response = AntennaArray.parse("1x4").response(unit_vectors(np.pi / 2, np.radians(30)))
    assert response == pytest.approx(np.array([1, 1j, -1, -1j]))


def test_array_factor_is_the_dirichlet_kernel():
    azimuth = np.linspace(0.01, 1.5, 50)
    half = np.pi / 2 * np.sin(azimuth)
    factor = abs(AntennaArray.parse("1x16").response(unit_vectors(np.pi / 2, azimuth)).sum(axis=1))
    assert factor == pytest.approx(abs(np.sin(16 * half) / np.sin(half)))


@pytest.mark.parametrize("text", ["32", "0x4", "2x2x3", "-1x4", "9999x9999", ""])
def test_bad_array_names_are_refused(text):
    with pytest.raises(InputError):
        AntennaArray.parse(text)


def test_angles_invert_unit_vectors(rng):
    angles = rng.uniform(0, np.pi, 20), rng.uniform(-np.pi, np.pi, 20)
    assert np.allclose(angles_rad(3 * unit_vectors(*angles)), angles)


def test_rotation_matches_scipy_and_bearings_run_clockwise_from_north():
    assert np.allclose(Orientation(40, 12).rotation, Rotation.from_euler("ZY", [40, 12], degrees=True).as_matrix())
    assert np.allclose(Orientation.from_bearing(180).rotation[:, 0], [0, -1, 0])


def test_tilt_turns_the_field_as_in_tr38901_eq_7_1_19(rng):
    zenith, azimuth, tilt = rng.uniform(0.3, 2.8, 20), rng.uniform(-3, 3, 20), np.radians(25)
    turn = np.angle(
        np.sin(zenith) * np.cos(tilt)
        - np.cos(azimuth) * np.cos(zenith) * np.sin(tilt)
        + 1j * np.sin(azimuth) * np.sin(tilt)
    )[:, None] + np.radians([45, -45])
    field = AntennaArray.parse("1x1x2").field(zenith, azimuth, Orientation(0, 25))
    assert np.allclose(field, np.stack([np.cos(turn), np.sin(turn)], axis=-1))


def test_built_in_elements():
    zenith, azimuth = np.radians([[90, 90, 122.5, 90], [0, 32.5, 0, 180]])
    assert to_db(element_pattern("tr38901").gain(zenith, azimuth)) == pytest.approx([8, 5, 5, -22])
    assert element_pattern("back-baffled").gain(zenith, azimuth).tolist() == [1, 1, 1, 0]
    with pytest.raises(InputError, match="unknown element"):
        element_pattern("horn")


def test_a_table_pattern_interpolates_and_survives_storage(rng):
    table = TablePattern(np.add.outer(np.linspace(0, np.pi, 5), 2 * np.linspace(-np.pi, np.pi, 9)))
    array = AntennaArray.from_json(AntennaArray(rng.normal(size=(3, 3)), table).to_json())
    zenith, azimuth = rng.uniform(0, np.pi, 9), rng.uniform(-np.pi, np.pi, 9)
    assert to_db(array.element.gain(zenith, azimuth)) == pytest.approx(zenith + 2 * azimuth)


@pytest.mark.parametrize("bits", range(1, 9))
def test_phase_indices_round_trip(bits):
    indices = np.arange(2**bits)
    weights = weights_of(indices, bits)
    assert weights == pytest.approx(np.exp(2j * np.pi * indices / 2**bits) / np.sqrt(2**bits))
    assert nearest_indices(weights, bits).tolist() == indices.tolist()


@pytest.mark.parametrize(("bits", "elements"), [(1, 8), (2, 5), (3, 4)])
def test_matched_phases_equal_exhaustive_search(bits, elements, rng):
    channels = complex_normal(rng, (100, elements))
    every_beam = weights_of(np.array(list(itertools.product(range(2**bits), repeat=elements))), bits)
    matched = abs((channels * weights_of(matched_indices(channels, bits), bits)).sum(axis=1))
    assert matched == pytest.approx(abs(channels @ every_beam.T).max(axis=1))


def test_impairments_have_the_stated_sizes(rng):
    errors = Impairments(30, 2, 0.05, 0.25).draw(4000, rng)
    alive = errors.factors[errors.factors != 0]
    assert len(alive) == 3000
    assert 29 < np.degrees(abs(np.angle(alive))).max() <= 30
    assert to_db(abs(alive) ** 2).std() == pytest.approx(2, rel=0.05)
    assert errors.displacements_wavelengths.std() == pytest.approx(0.05, rel=0.05)
