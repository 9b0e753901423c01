import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.elements import TablePattern, element_pattern
from beamsmith.antenna.geometry import Orientation
from beamsmith.core.arrays import to_db

BOWTIE = element_pattern("bowtie")


def test_field_turns_as_equations_7_1_7_to_7_1_15_say(rng):
    zenith, azimuth = rng.uniform(0, np.pi, 200), rng.uniform(-np.pi, np.pi, 200)
    array, tilt, turned = AntennaArray.parse("1x1x2", element="tr38901"), np.radians(25), azimuth - np.radians(70)
    local_zenith = np.arccos(np.cos(tilt) * np.cos(zenith) + np.sin(tilt) * np.cos(turned) * np.sin(zenith))
    forward = np.cos(tilt) * np.sin(zenith) * np.cos(turned) - np.sin(tilt) * np.cos(zenith)
    gain = array.element.gain(local_zenith, np.arctan2(np.sin(zenith) * np.sin(turned), forward))
    upright = np.cos(tilt) * np.sin(zenith) - np.sin(tilt) * np.cos(zenith) * np.cos(turned)
    slant = np.arctan2(np.sin(tilt) * np.sin(turned), upright)[:, None] + np.radians([45, -45])
    expected = np.sqrt(gain)[:, None, None] * np.stack([np.cos(slant), np.sin(slant)], axis=-1)
    np.testing.assert_allclose(array.field(zenith, azimuth, Orientation(70, 25)), expected, atol=1e-9)


def test_field_keeps_its_power_straight_overhead():
    field = AntennaArray.parse("1x1x2").look(np.zeros(1), np.zeros(1), np.eye(3))[0]
    np.testing.assert_allclose((field**2).sum(axis=1), 1)


def test_rotations_broadcast_over_the_directions(rng):
    array, facings = AntennaArray.parse("1x1x2", element="bowtie"), [Orientation(20, 5), Orientation(-100, 30)]
    zenith, azimuth = rng.uniform(0, 3, (2, 7, 2))
    fields, _ = array.look(zenith, azimuth, np.stack([facing.rotation for facing in facings], axis=-1)[:, :, None])
    for index, facing in enumerate(facings):
        np.testing.assert_allclose(fields[..., index], array.look(zenith, azimuth, facing.rotation)[0][..., index])


def test_tables_interpolate_bilinearly_up_to_their_edges(rng):
    table = rng.normal(0, 10, (7, 9))
    zenith = np.append(rng.uniform(0, np.pi, 100), [0, np.pi])
    azimuth = np.append(rng.uniform(-np.pi, np.pi, 100), [-np.pi, np.pi])
    expected = RegularGridInterpolator((np.linspace(0, np.pi, 7), np.linspace(-np.pi, np.pi, 9)), table)
    np.testing.assert_allclose(to_db(TablePattern(table).gain(zenith, azimuth)), expected((zenith, azimuth)))


def test_the_bowtie_has_the_gain_of_its_share_of_the_aperture():
    """Hannan's limit for a dense array is 4πA cos θ / λ², which is π cos θ at half-wave spacing."""
    azimuth = np.radians([0, 15, 30, 45])
    np.testing.assert_allclose(to_db(BOWTIE.gain(np.pi / 2, azimuth)), to_db(np.pi * np.cos(azimuth)), atol=0.6)
    assert to_db(BOWTIE.gain(np.pi / 2, np.radians([135.0, 180.0]))).max() < -20


def test_the_bowtie_radiates_less_than_a_dense_array_can():
    zenith, azimuth = np.linspace(0, np.pi, 181), np.linspace(-np.pi, np.pi, 360, endpoint=False)
    efficiency = np.average(BOWTIE.gain(zenith[:, None], azimuth).mean(axis=1), weights=np.sin(zenith))
    assert 0.55 < efficiency < np.pi / 4


def test_the_bowtie_is_stored_by_name():
    stored = AntennaArray.parse("2x2", element="bowtie").to_json()
    assert stored["element"] == "bowtie"
    assert AntennaArray.from_json(stored).element is BOWTIE


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nec2c"), reason="needs nec2c")
def test_a_smaller_model_gives_nearly_the_shipped_table(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "bowtie_pattern.py"
    subprocess.run([sys.executable, script, "--side", "4", "-o", tmp_path / "table.csv"], check=True)
    difference = np.loadtxt(tmp_path / "table.csv", delimiter=",") - BOWTIE.gain_dbi
    assert np.abs(difference[BOWTIE.gain_dbi > 2]).mean() < 0.4
