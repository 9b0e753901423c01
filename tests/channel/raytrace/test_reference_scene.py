"""Three concrete boxes, traced by Sionna RT 2.2."""

import csv
import json

import numpy as np
import pytest

from beamsmith.channel.maps.city import Building
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer


def traced_and_expected(shared_data, name):
    setting = json.loads((shared_data / "reference" / "tiny_scene.json").read_text())
    scene = build_scene([Building.box(*box["min"][:2], *box["max"]) for box in setting["boxes"]])
    everything = {"dynamic_range_db": np.inf, "max_path_loss_db": np.inf}
    propagation = Propagation(setting["frequency_hz"], setting["max_depth"], name == "diffraction", **everything)
    paths = Tracer(scene, setting["tx"], 1.5, propagation).paths(setting["rx"])
    with (shared_data / "reference" / f"tiny_paths_{name}.csv").open() as stream:
        rows = sorted(csv.DictReader(stream), key=lambda row: (int(row["rx"]), float(row["delay_ns"])))
    numeric = set(rows[0]) - {"interactions", "objects", "vertices_m"}
    return paths, {column: np.array([float(row[column]) for row in rows]) for column in numeric}


@pytest.mark.parametrize(("name", "count"), [("specular", 26), ("diffraction", 138)])
def test_exactly_the_reference_paths_are_found(shared_data, name, count):
    paths, expected = traced_and_expected(shared_data, name)
    assert len(paths.delay_s) == count
    np.testing.assert_array_equal(paths.user_of_ray, expected["rx"])
    np.testing.assert_allclose(paths.delay_s * 1e9, expected["delay_ns"], rtol=0, atol=0.01)
    for end, short in ("departure", "dep"), ("arrival", "arr"):
        for angle in "zenith", "azimuth":
            found_deg = np.degrees(getattr(paths, f"{end}_{angle}_rad"))
            np.testing.assert_allclose(found_deg, expected[f"{angle}_{short}_deg"], rtol=0, atol=0.05)


def test_specular_gains_and_phases_agree(shared_data):
    paths, expected = traced_and_expected(shared_data, "specular")
    without_carrier = paths.gain[:, 0, 0] * np.exp(2j * np.pi * 28e9 * paths.delay_s)
    ratio = without_carrier / (expected["a_re"] + 1j * expected["a_im"])
    assert np.abs(20 * np.log10(np.abs(ratio))).max() < 0.1
    assert np.abs(np.angle(ratio, deg=True)).max() < 2


def test_each_receivers_power_with_diffraction_agrees(shared_data):
    paths, expected = traced_and_expected(shared_data, "diffraction")
    found = np.bincount(paths.user_of_ray, np.abs(paths.gain[:, 0, 0]) ** 2)
    wanted = np.bincount(expected["rx"].astype(int), expected["a_re"] ** 2 + expected["a_im"] ** 2)
    assert np.abs(10 * np.log10(found[wanted > 0] / wanted[wanted > 0])).max() < 1
