import numpy as np
import pytest

from beamsmith.antenna.array_files import read_calibration, require_array
from beamsmith.antenna.options import ArrayOptions
from beamsmith.antenna.pattern_files import read_pattern
from beamsmith.core.arrays import to_db
from beamsmith.core.errors import InputError
from beamsmith.io.tables import write_csv


def gain_dbi(pattern, zenith_deg, azimuth_deg):
    return to_db(pattern.gain(np.radians(zenith_deg), np.radians(azimuth_deg)))


def planet_text(gain="GAIN 10"):
    """A beam that points 20° clockwise and 6° down, with TR 38.901's parabolas."""

    def cut(peak):
        return "".join(f"{a} {min(12 * (((a - peak + 180) % 360 - 180) / 65) ** 2, 30):.3f}\n" for a in range(360))

    return f"NAME test\n{gain}\nTILT ELECTRICAL\nHORIZONTAL 360\n{cut(20)}VERTICAL 360\n{cut(6)}"


@pytest.mark.parametrize(("line", "peak_dbi"), [("GAIN 10", 12.15), ("gain\t10,0 dBd", 12.15), ("GAIN 10dBi", 10)])
def test_planet_files_turn_clockwise_and_tilt_down(line, peak_dbi, tmp_path):
    (tmp_path / "a.msi").write_text(planet_text(line))
    pattern = read_pattern(tmp_path / "a.msi")
    assert gain_dbi(pattern, 96, -20) == pytest.approx(peak_dbi, abs=0.01)
    assert gain_dbi(pattern, 96, 20) < peak_dbi - 3
    assert gain_dbi(pattern, 96 + 32.5, -20) == pytest.approx(peak_dbi - 3, abs=0.01)
    assert gain_dbi(pattern, 96, 0) == pytest.approx(peak_dbi - 12 * (20 / 65) ** 2, abs=0.01)


def element_dbi(azimuth, elevation):
    return 6 - min(12 * (((azimuth - 10 + 180) % 360 - 180) / 65) ** 2, 20) - min(12 * ((elevation + 5) / 40) ** 2, 20)


ANGLES = range(-180, 180, 5)
CUTS = {
    "side by side": [
        "Angle,H-plane (dBi),E-plane (dBi)",
        *((a, element_dbi(a, -5), element_dbi(10, a)) for a in ANGLES),
    ],
    "by plane, in dBd": [
        "Plane,Angle (deg),Gain (dBd)",
        *(("Horizontal", a % 360, element_dbi(a, -5) - 2.15) for a in ANGLES),
        *(("Vertical", a, element_dbi(10, a) - 2.15) for a in ANGLES),
    ],
    "two sweeps": [
        "az,el,gain_db",
        *((a, -5, element_dbi(a, -5)) for a in ANGLES),
        *((10, e, element_dbi(10, e)) for e in range(-90, 91, 5)),
    ],
    "a sphere": ["Azimuth,Elevation,Gain", *((a, e, element_dbi(a, e)) for a in ANGLES for e in range(-90, 91, 5))],
    "HFSS planes": [
        "Freq [GHz],Phi [deg],Theta [deg],dB(GainTotal) []",
        *((f, 0, a, element_dbi(a, -5) + f - 28) for a in ANGLES for f in (26, 28)),
        *((f, 90, a, element_dbi(10, a) + f - 28) for a in ANGLES for f in (26, 28)),
    ],
}


@pytest.mark.parametrize("form", CUTS)
def test_cuts_in_a_table(form, tmp_path):
    write_csv(tmp_path / "a.csv", CUTS[form][0].split(","), CUTS[form][1:])
    pattern = read_pattern(tmp_path / "a.csv", 28e9)
    for azimuth, elevation in (10, -5), (0, 0), (-40, 15):
        assert gain_dbi(pattern, 90 - elevation, azimuth) == pytest.approx(element_dbi(azimuth, elevation), abs=0.02)


def test_a_lone_cut_serves_for_both_planes(tmp_path):
    write_csv(tmp_path / "a.csv", ["Angle", "Gain (dBi)"], ((a, element_dbi(a + 10, -5)) for a in range(-90, 91, 5)))
    pattern = read_pattern(tmp_path / "a.csv")
    assert gain_dbi(pattern, [90, 90, 25, 90], [0, 65, 0, 180]) == pytest.approx([6, -6, -6, -24], abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("GAIN 10\n", "", "has no GAIN line"),
        ("20 0.000\n", "", "line 4: HORIZONTAL 360 is followed by 359"),
        ("20 0.000", "20 low", "line 25: needs an angle"),
        ("20 0.000", "20 -30", "line 4: HORIZONTAL must list attenuations"),
    ],
)
def test_broken_planet_files(old, new, message, tmp_path):
    (tmp_path / "a.msi").write_text(planet_text().replace(old, new))
    with pytest.raises(InputError, match=rf"a\.msi: {message}"):
        read_pattern(tmp_path / "a.msi")


@pytest.mark.parametrize(("thetas", "phis"), [((0, 180, 61), (0, 357, 120)), ((-180, 180, 121), (0, 180, 61))])
def test_hfss_files_are_turned_to_face_forward(thetas, phis, tmp_path):
    theta, phi = np.meshgrid(np.radians(np.linspace(*thetas)), np.radians(np.linspace(*phis)), indexing="ij")
    x, y, z = np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)
    volts = np.sqrt(59.9585 * (2 + z + 0.5 * x + 0.2 * y)).ravel()  # 1 W gives an isotropic field of √60 V at 1 m
    blocks = [
        f"Frequency {frequency}\n" + "".join(f"{0.6 * v * scale} 0 0 {0.8 * v * scale}\n" for v in volts)
        for frequency, scale in ((24e9, 5), (28e9, 1))
    ]
    header = "{} {} {}\n{} {} {}\nFrequencies 2\n".format(*thetas, *phis)
    (tmp_path / "a.ffd").write_text(header + "".join(blocks))
    with pytest.raises(InputError, match=r"2 frequencies .* `frequency_hz=`"):
        read_pattern(tmp_path / "a.ffd")
    front_left_up = [90, 90, 0], [0, 90, 0]
    found = gain_dbi(read_pattern(tmp_path / "a.ffd", 27.5e9), *front_left_up)
    assert found == pytest.approx(to_db([3, 2.5, 2.2]), abs=0.01)
    found = gain_dbi(read_pattern(tmp_path / "a.ffd", 28e9, "z,-x"), *front_left_up)
    assert found == pytest.approx(to_db([3, 2.2, 1.5]), abs=0.01)


def test_real_pattern_files(shared_data):
    assert read_pattern(shared_data / "patterns" / "anonymous.msi").gain_dbi.max() == pytest.approx(7.69 + 2.15)
    for name in ("B800A065-18-4E.pln", "element_1_1.ffd"):
        pattern = read_pattern(shared_data / "patterns" / name)
        weights = np.sin(np.radians(np.arange(181)))[:, None] * np.pi / 2
        assert 0.8 < (10 ** (pattern.gain_dbi / 10) * weights).mean() < 1.1  # the efficiency, which losses lower
        assert gain_dbi(pattern, 90, 0) > pattern.gain_dbi.max() - 1.5
    panel = read_pattern(shared_data / "patterns" / "B800A065-18-4E.pln")
    assert gain_dbi(panel, 94, [-30, -60]) == pytest.approx([15.75 - 2.6, 15.75 - 8.5], abs=0.01)  # the file's own cut


def test_positions_need_their_unit(tmp_path):
    path = tmp_path / "array.csv"
    path.write_text("Element;Y (mm);Z (mm)\n2;5;0\n1;0;0\n3;0;7,5\n")
    with pytest.raises(InputError, match=r"array\.csv: .*`frequency_hz=`"):
        require_array(ArrayOptions(str(path)))
    array = require_array(ArrayOptions(str(path), frequency_hz=29.9792458e9, dual_polarised=True))
    assert np.allclose(array.positions_wavelengths, [[0, 0, 0], [0, 0.5, 0], [0, 0, 0.75]])
    assert array.polarisations == 2
    path.write_text("0 0 0\n0 0.005 0\n")
    with pytest.raises(InputError, match="`position_unit=`"):
        require_array(ArrayOptions(str(path)))
    with pytest.raises(InputError, match="elements 0 and 1 are in one place; check the unit"):
        require_array(ArrayOptions(str(path), position_unit="wavelengths"))


@pytest.mark.parametrize(
    "text",
    ["element,phase_deg,gain_db\n1,90,6.0206\n0,0,0\n", "Re;Im\n1;0\n0;2\n", "phase_rad,gain_db\n0,3\n1.5708,9.0206"],
)
def test_calibration_forms(text, tmp_path):
    (tmp_path / "c.csv").write_text(text)
    assert np.allclose(read_calibration(tmp_path / "c.csv", 2), np.array([1, 2j]) / 2.5**0.5, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("phase\n0\n90\n", "has no known unit"),
        ("phase_deg\n0\n", "lists 1 offsets, but the array has 2"),
        ("element,phase_deg\n0,0\n0,9\n", "row 3.* is a repeat"),
    ],
)
def test_unclear_calibration_is_refused(text, message, tmp_path):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_calibration(tmp_path / "c.csv", 2)


def test_a_panel_drawn_in_the_x_y_plane_is_refused(tmp_path):
    (tmp_path / "p.csv").write_text("x_mm,y_mm\n0,0\n5,0\n0,5\n5,5\n0,10\n5,10\n")
    with pytest.raises(InputError, match="has x but no z"):
        require_array(ArrayOptions(str(tmp_path / "p.csv"), frequency_hz=28e9))
