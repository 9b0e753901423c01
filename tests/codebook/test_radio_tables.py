import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from beamsmith import (
    AntennaArray,
    ArrayOptions,
    BeamFileOptions,
    Codebook,
    DeviceOptions,
    Hardware,
    InputError,
    export,
    read_beams,
)
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.antenna.hardware import ANY_RAMP
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.steering import steer

PHASES = np.array([[0, 1, 2, 3], [7, 6, 4, 0]])
BEAMS = Codebook.from_indices(PHASES, 3, AntennaArray.parse("2x2"))
TAPERED = Codebook.from_settings(Settings(PHASES, 3, np.array([[0, 1, 12, 0], [2, 2, 3, 2]]), 0.5), BEAMS.array)


def test_oai_gets_full_scale_weights_in_its_own_syntax(tmp_path):
    export(BEAMS, tmp_path / "dbt.csv", format="oai")
    header, *lines = (tmp_path / "dbt.csv").read_bytes().decode().removesuffix("\n").split("\n")
    assert header.count(",") == 4
    assert all(re.fullmatch(r"\d+(,-?[01]\.\d+[+-][01]\.\d+i){4}", line) for line in lines)
    weights = np.array([[complex(cell.replace("i", "j")) for cell in line.split(",")[1:]] for line in lines])
    assert np.abs(weights - np.exp(2j * np.pi * PHASES / 8)).max() < 1 / 32767
    assert np.array_equal(read_beams(tmp_path / "dbt.csv", like=BEAMS).phase_indices, PHASES)
    with pytest.raises(InputError, match="16,384 bytes"):
        export(steer(AntennaArray.parse("1x2048"), np.eye(3)[:1], 3), tmp_path / "long.csv", format="oai")


def test_tmytek_gets_every_switch_and_phase_for_both_modes(tmp_path):
    export(TAPERED, tmp_path / "bbox.csv", format="tmytek", max_gain_db=4.5)
    header, *rows = csv.reader((tmp_path / "bbox.csv").read_text().splitlines())
    assert header[6:] == ["ch", "ch_sw", "ch_db", "ch_deg"]
    assert rows[2] == ["TX", "1", "1", "", "", "", "3", "0", "-1.5", "90"]
    assert rows[12] == ["RX", "2", "1", "", "", "", "1", "0", "3.5", "315"]
    assert len(rows) == 16
    with pytest.raises(InputError, match="`max_gain_db=`"):
        export(TAPERED, tmp_path / "bbox.csv", format="tmytek")


def test_attenuated_beams_come_back_from_complex_values_for_matlab(tmp_path):
    export(TAPERED, tmp_path / "b.mat", values="complex")
    weights = read_beams(tmp_path / "b.mat").weights
    assert np.allclose(weights * np.linalg.norm(TAPERED.weights, axis=1).max(), TAPERED.weights)


@pytest.mark.parametrize("name", ["b.csv", "b.mat", "b.json"])
def test_attenuators_survive_an_export(name, tmp_path):
    export(TAPERED, tmp_path / name, device=DeviceOptions("matlab"))
    back = read_beams(tmp_path / name, array=ArrayOptions("2x2"), device=DeviceOptions("column-major,flip-rows"))
    assert np.array_equal(back.settings.gain_indices, TAPERED.settings.gain_indices)
    assert np.allclose(back.weights, TAPERED.weights)
    with pytest.raises(InputError, match="tapers"):
        export(TAPERED, tmp_path / "b.npy", values="indices")


@pytest.mark.parametrize(("name", "values"), [("b.csv", None), ("b.npy", "degrees"), ("b.npy", None)])
def test_a_table_keeps_the_offsets_and_the_eirp_of_the_worst_ramp(name, values, rng, tmp_path, caplog):
    """The estimate puts the beam at 60°, but the true one may point straight ahead, where the element gives 8 dBi."""
    array, offsets = AntennaArray.parse("4x8", element="tr38901"), np.exp(2j * np.pi * rng.random(32))
    doubted = Hardware(offsets, source="estimated", ramp_doubt=(ANY_RAMP, ANY_RAMP))
    beams = steer(array, unit_vectors(np.pi / 2, np.radians([60.0])), 6, doubted)
    for source, output in ((beams, tmp_path / name), (tmp_path / name, None)):
        found = export(source, output, values=output and values, power_dbm=30, eirp_limit_dbm=50)
        assert found.to_json()["beams"][0]["eirp_dbm"] == pytest.approx(30 + 8 + 15.05, abs=0.05)
        assert (found.beams_over_limit, found.shapes[0].peak_gain_dbi < 16) == ([0], True)
    other = steer(array, np.eye(3)[:1], 6)
    export(other, tmp_path / f"other-{name}")
    (tmp_path / f"other-{name}").replace(tmp_path / name)
    assert read_beams(tmp_path / name, like=other, options=BeamFileOptions(beam_bits=6)).hardware.is_drawn
    assert "holds other beams" in caplog.text


def test_ns3_gets_the_beam_that_an_array_with_offsets_radiates(tmp_path):
    offsets = Hardware(np.array([1, 1j, -1, -1j]))
    ahead = Codebook.from_indices(np.array([[0, 3, 2, 1]]), 2, AntennaArray.parse("1x4"))
    export(replace(ahead, hardware=offsets), tmp_path / "beams.txt", format="ns3")
    assert (tmp_path / "beams.txt").read_text().splitlines()[8] == ";".join(["(0.500000,0.000000)"] * 4)


def test_ns3_gets_exact_spacings_and_both_polarisations(tmp_path):
    export(replace(BEAMS, array=AntennaArray.parse("2x2x2", 0.5357)), tmp_path / "b.txt")
    lines = (tmp_path / "b.txt").read_text().splitlines()
    assert (lines[2], lines[7], lines[8].count(";")) == ("AntennaVerticalSpacing,0.5357", "8", 7)
    back = read_beams(tmp_path / "b.txt")
    assert (str(back.array), back.phase_indices.tolist()) == ("2x2x2", PHASES.tolist())


@pytest.mark.slow
def test_an_array_of_the_ns3_package_points_our_beams_where_we_do(tmp_path):
    python = os.environ.get("BEAMSMITH_NS3_PYTHON", sys.executable)
    if subprocess.run(
        [python, "-c", "import importlib.metadata as m; m.version('ns3')"], capture_output=True
    ).returncode:
        pytest.skip("the ns3 package is absent; BEAMSMITH_NS3_PYTHON may name its interpreter")
    zenith, azimuth = np.radians([[100, 80], [25, -40]])
    export(steer(AntennaArray.parse("4x8x2", 0.5357), unit_vectors(zenith, azimuth), 5), tmp_path / "b.txt")
    angles = json.dumps(np.column_stack([azimuth, zenith]).tolist())
    peer = Path(__file__).with_name("ns3_peer.py")
    found = json.loads(subprocess.check_output([python, peer, tmp_path / "b.txt", angles]).splitlines()[-1])
    assert found["elements"] == 64
    assert np.diag(found["gains"]) == pytest.approx(32, rel=0.01)
    assert np.fliplr(found["gains"]).diagonal().max() < 1
