import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from scipy.signal.windows import chebwin

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.options import ArrayOptions
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.device import parse_element_order
from beamsmith.codebook.evaluate.radiation import beam_shapes
from beamsmith.codebook.formats.adjusting import with_device
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions
from beamsmith.codebook.formats.storage import read_codebook, write_codebook
from beamsmith.codebook.limits import Limits
from beamsmith.core.arrays import complex_normal, to_db
from beamsmith.core.errors import InputError
from beamsmith.radio.logs import write_reports
from beamsmith.radio.reports import Reports
from beamsmith.workflows.export import export

PANEL = AntennaArray.parse("2x3")
BEAMS = Codebook.from_indices(np.array([[0, 1, 2, 3, 4, 5], [7, 7, 0, 0, 1, 3]]), 3, PANEL)


def steered(array, zenith_deg, azimuth_deg, taper=1):
    weights = taper * array.response(unit_vectors(*np.radians([zenith_deg, azimuth_deg]))).conj()
    return Codebook(weights[None] / np.linalg.norm(weights), array)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("column-major", [0, 3, 1, 4, 2, 5]),
        ("flip-columns", [2, 1, 0, 5, 4, 3]),
        ("serpentine", [0, 1, 2, 5, 4, 3]),
        ("reversed", [5, 4, 3, 2, 1, 0]),
        ("2 3 1 4 5 6", [1, 2, 0, 3, 4, 5]),
    ],
)
def test_element_orders(text, order):
    assert list(parse_element_order(text, PANEL)) == order


def test_every_file_holds_what_the_device_loads(tmp_path):
    write_codebook(with_device(BEAMS, DeviceOptions("1,2,0,3,4,5", -1)), tmp_path / "probes.json")
    loaded = [[7, 6, 0, 5, 4, 3], [1, 0, 1, 0, 7, 5]]
    for name in ("b.csv", "b.npy", "b.mat", "b.txt"):
        export(tmp_path / "probes.json", tmp_path / name)
    assert json.loads((tmp_path / "probes.json").read_text())["phase_indices"] == loaded
    assert np.loadtxt(tmp_path / "b.csv", delimiter=",", skiprows=1)[:, 1:].tolist() == loaded
    assert np.load(tmp_path / "b.npy").tolist() == loaded
    assert scipy.io.loadmat(tmp_path / "b.mat")["phase_indices"].tolist() == loaded
    assert np.allclose(read_beams(tmp_path / "b.txt").weights, BEAMS.weights)
    assert np.allclose(read_codebook(tmp_path / "probes.json").weights, BEAMS.weights)


@pytest.mark.slow
def test_the_convention_travels_from_probes_through_fit_to_export(command, rng, tmp_path):
    array = AntennaArray.parse("2x8")
    channels = array.response(
        unit_vectors(np.radians(105), np.radians(rng.choice([15, 40], 200) + rng.normal(size=200)))
    )

    def power_on_device(name):
        """The device counts down each column in turn, and a larger setting is a longer delay."""
        assert command("export", f"{name}.json", "-o", f"{name}.npy").returncode == 0
        settings = np.load(tmp_path / f"{name}.npy").reshape(-1, 8, 2).swapaxes(1, 2).reshape(-1, 16)
        return np.abs(channels @ np.exp(-2j * np.pi * settings / 8).T) ** 2 / 16

    device = ("--element-order", "column-major", "--phase-sign", "-1")
    command("probes", "--array", "2x8", "--bits", 3, "--count", 32, *device, "-o", "probes.json")
    write_reports(Reports(np.rint(to_db(power_on_device("probes") + 0.01) - 85)), tmp_path / "log.csv")
    command("fit", "log.csv", "--probes", "probes.json", "--beams", 2, "--coverage-floor", "off", "-o", "beams.json")
    assert to_db(power_on_device("beams").max(axis=1) / 16).mean() > -0.6
    shapes = export(tmp_path / "beams.json").shapes
    assert sorted(shape.azimuth_deg for shape in shapes) == pytest.approx([15, 40], abs=3)


def test_the_convention_cannot_change_after_probing(tmp_path):
    probes = with_device(BEAMS, DeviceOptions())
    for codebook in (probes, BEAMS.for_hardware_of(probes)):
        with pytest.raises(InputError, match="given once, to `beamsmith probes`"):
            export(codebook, tmp_path / "b.csv", device=DeviceOptions(phase_sign=-1))
    assert export(BEAMS, device=DeviceOptions(phase_sign=-1)).codebook.device.phase_sign == -1


@pytest.mark.parametrize("name", ["ns3_2x2.txt", "ns3_4x8.txt"])
def test_ns3_files_are_written_as_ns3_ships_them(name, shared_data, tmp_path):
    original = shared_data / "exports" / name
    export(original, tmp_path / name)
    ours, theirs = ((path.read_text().split("\n")) for path in (tmp_path / name, original))
    assert ours[:8] == theirs[:8]
    assert ours[-2]
    assert len(ours) == len(theirs)
    assert np.allclose(read_beams(tmp_path / name).weights, read_beams(original).weights, atol=2e-6)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0,1,2\n3,0,1\n", {"beam_bits": 2}),
        ("0;270\n90,0;0\n180;90\n", {"beam_values": "degrees"}),
        ("5+0i,0+5i,-5+0i\n0-5i,5+0i,0+5i\n", {}),
        ("Beam,Phase 1 (deg),Phase 2 (deg),Phase 3 (deg),Note\n2,-90,0,90,b\n1,0,90,180,a\n", {}),
        ("element,beam_0,beam_1\n0,0,3\n1,1,0\n2,2,1\n", {"beam_bits": 2}),
        ("beam,element,re,im\n0,0,1,0\n1,0,0,-1\n0,1,0,1\n1,1,1,0\n0,2,-1,0\n1,2,0,1\n", {}),
        (",0,1,2\n0,0,1,2\n1,3,0,1\n", {"beam_bits": 2}),
    ],
)
def test_installed_codebooks_as_tables(text, options, tmp_path):
    (tmp_path / "b.csv").write_text(text)
    codebook = read_beams(tmp_path / "b.csv", array=ArrayOptions("1x3"), options=BeamFileOptions(**options))
    assert (codebook.bits, codebook.phase_indices.tolist()) == (2, [[0, 1, 2], [3, 0, 1]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0,1,2\n3,0,1\n", {}, r"does not say what its numbers \(0 to 3\) are"),
        ("0,1,2\n3,0,1\n1,1,1\n", {"beam_bits": 2}, "`beam_axes="),
        ("0,1,2\n4,0,1\n", {"beam_bits": 2}, "beam 1, element 0: phase index 4"),
        ("0,1\n3,0\n", {"beam_bits": 2}, "the array has 3 elements"),
        ("beam,element,phase_deg\n0,0,0\n0,1,0\n0,2,0\n1,0,0\n", {}, "one row for each of 2 beams × 3 elements"),
        ("e0_deg,e1_deg,e2_deg,e0_gain_db\n0,0,0,-3\n", {}, "`e0_gain_db` would be lost"),
    ],
)
def test_unclear_tables_are_refused(text, options, message, tmp_path):
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(InputError, match=rf"b\.csv: .*{message}"):
        read_beams(tmp_path / "b.csv", array=ArrayOptions("1x3"), options=BeamFileOptions(**options))


def test_matlab_weights_are_scaled_together(tmp_path):
    weights = np.array([[1, 1, 1, 1, 1, 1], [0, 0, 1j, 1j, 0, 0]])
    scipy.io.savemat(tmp_path / "w.mat", {"W": weights.T})
    codebook = read_beams(tmp_path / "w.mat", like=BEAMS)
    assert np.allclose(codebook.weights, weights / 6**0.5)
    for options in ({"values": "degrees"}, {"values": "indices"}, {"bits": 3}):
        with pytest.raises(InputError, match=r"tapers|not on a grid"):
            export(codebook, tmp_path / "b.csv", **options)


@pytest.mark.parametrize(
    ("text", "zenith_deg", "azimuth_deg"), [("1x64", 90, 40), ("32x1", 110, 0), ("16x32", 100, -25)]
)
def test_uniform_beams_have_textbook_lobes(text, zenith_deg, azimuth_deg):
    array = AntennaArray.parse(text)
    (shape,) = beam_shapes(steered(array, zenith_deg, azimuth_deg))
    assert shape.peak_gain_dbi == pytest.approx(to_db(array.elements), abs=0.01)
    assert (shape.azimuth_deg, shape.elevation_deg) == pytest.approx((azimuth_deg, 90 - zenith_deg), abs=0.1)
    assert shape.worst_sidelobe_db == pytest.approx(-13.2, abs=0.1)


def test_tapers_grating_lobes_elements_and_offsets(rng):
    row = AntennaArray.parse("1x16")
    assert beam_shapes(steered(row, 90, 10, chebwin(16, 50)))[0].worst_sidelobe_db == pytest.approx(-50, abs=0.02)
    sparse = AntennaArray.parse("1x16", spacing_wavelengths=1)
    assert beam_shapes(steered(sparse, 90, 20))[0].worst_sidelobe_db == pytest.approx(0, abs=0.01)
    panel = AntennaArray.parse("4x4x2", element="tr38901")
    assert beam_shapes(steered(panel, 90, 0))[0].peak_gain_dbi == pytest.approx(8 + to_db(16), abs=0.01)
    offsets = np.exp(2j * np.pi * rng.random(16))
    corrected = replace(steered(row, 90, 10, offsets.conj()), hardware=Hardware(offsets))
    assert beam_shapes(corrected)[0].peak_gain_dbi == pytest.approx(to_db(16), abs=0.01)


def test_the_peak_of_any_array_matches_a_random_search(rng):
    array = AntennaArray(rng.uniform(0, 1.5, (10, 3)))
    codebook = Codebook(complex_normal(rng, (4, 10)), array)
    directions = unit_vectors(np.arccos(rng.uniform(-1, 1, 50_000)), rng.uniform(-np.pi, np.pi, 50_000))
    searched = to_db(np.abs(array.response(directions) @ codebook.weights.T).max(axis=0) ** 2)
    assert [shape.peak_gain_dbi for shape in beam_shapes(codebook)] == pytest.approx(searched, abs=0.02)


def test_the_command_checks_eirp_and_protects_files(command, tmp_path):
    write_codebook(steered(AntennaArray.parse("1x10"), 90, 0), tmp_path / "b.json")
    done = command("export", "b.json", "-o", "b.csv", "--power", 31, "--eirp-limit", 40, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["beams_over_limit"]) == (3, [0])
    assert (found["beams"][0]["eirp_dbm"], found["max_power_dbm"]) == pytest.approx((41, 30))
    before = (tmp_path / "b.csv").read_text()
    done = command("export", "b.json", "-o", "b.csv", "--values", "indices")
    assert (done.returncode, done.stderr.count("\n"), (tmp_path / "b.csv").read_text()) == (1, 1, before)


def test_row_numbers_are_not_taken_for_a_beam(tmp_path):
    (tmp_path / "bare.csv").write_text("".join(f"{element},0,{45 * element}\n" for element in range(4)))
    with pytest.raises(InputError, match="first column counts upward"):
        read_beams(tmp_path / "bare.csv", array=ArrayOptions("1x4"), options=BeamFileOptions("degrees"))


def test_rounding_is_checked_against_what_the_beams_were_fitted_for(tmp_path):
    """Six weights a quarter turn apart cancel in part, until one bit rounds them all alike."""
    indices = np.array([[1, 7, 1, 7, 1, 7]])
    purpose = Purpose(floor_db=-30, limits=Limits(eirp_limit_dbm=36, power_dbm=30))
    fitted = replace(Codebook.from_indices(indices, 3, AntennaArray.parse("1x6"), conditions={}), purpose=purpose)
    assert not export(fitted).beams_over_limit
    rounded = export(fitted, bits=1)
    assert rounded.beams_over_limit == [0]
    assert list(rounded.codebook.provenance) == ["coverage_floor"]
