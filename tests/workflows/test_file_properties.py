"""Any input gives a result or one clear line, and whatever is written reads back the same."""

import json
import re

import numpy as np
import openpyxl
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import read_calibration, read_positions
from beamsmith.antenna.options import ArrayOptions
from beamsmith.antenna.pattern_files import read_pattern
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.storage import read_channels, write_channels
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.device import Device, parse_element_order
from beamsmith.codebook.formats.exports import FORMATS, VARIABLES, write_beams
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.core.errors import InputError
from beamsmith.core.files import to_json
from beamsmith.io.tables import open_table, write_csv
from beamsmith.radio.logs import read_reports, write_reports
from beamsmith.radio.reports import Reports
from beamsmith.workflows.channels import import_channels
from beamsmith.workflows.compare import compare
from beamsmith.workflows.export import export
from beamsmith.workflows.select import select

ROW = AntennaArray.parse("1x2")
BEAMS = Codebook.from_indices(np.array([[0, 1], [3, 2], [1, 1]]), 2, ROW)
LOG = "user,beam,rsrp_dbm,time,x_m,y_m,cell\n" + "".join(
    f"u{user},{beam},{-70 - (user + beam) % 3},{user},{9 * user},0,a\n" for user in range(9) for beam in range(3)
)
CUT = "0 0\n90 9\n180 30\n270 9\n"
WORDS = [
    "",
    "nan",
    "inf",
    "-1",
    "0",
    "1e308",
    "1e-320",
    "99999999999999999999",
    "x",
    '"',
    ",",
    ";",
    "\n",
    "\0",
    "é",
    "[]",
]


def channels_of(path):
    result = import_channels(path, array="1x2")
    assert np.isfinite(result.channels.response()).all()
    return result


def exported(path):
    return export(path, path.with_name("out.json"), array=ArrayOptions("1x2"))


TEXTS = {
    "select.csv": (LOG, lambda path: select(path, 2)),
    "compare.csv": (LOG, lambda path: compare(path, path)),
    "wide.csv": (
        "user;b0;b1;b2;lat;lon\na;-70;-80,5;;51;0\nb;-90;-71;-75;51,1;0\n",
        lambda path: read_reports(path, 3),
    ),
    "rays.csv": ("user,gain_db,phase_deg,delay_ns,aod_deg,zod_deg,x_m,y_m\n0,-90,9,50,10,95,1,2\n", channels_of),
    "beams.csv": ("beam,e0_deg,e1_deg\n0,0,90\n1,45,0\n2,0,0\n", exported),
    "long.csv": ("beam,element,re,im\n0,0,1,0\n0,1,0,1\n", exported),
    "positions.csv": ("element,y_mm,z_mm\n0,0,0\n1,5,0\n", lambda path: read_positions(path, None, 28e9)),
    "offsets.csv": ("element,phase_deg,gain_db\n0,0,0\n1,5,-1\n", lambda path: read_calibration(path, 2)),
    "order.txt": ("1, 0\n", lambda path: parse_element_order(str(path), ROW)),
    "a.msi": (f"GAIN 5 dBi\nHORIZONTAL 4\n{CUT}VERTICAL 4\n{CUT}", read_pattern),
    "a.ffd": ("0 180 2\n0 360 2\nFrequencies 1\nFrequency 28e9\n" + "9 0 1 0\n" * 4, read_pattern),
    "beams.json": (None, exported),
    "beams.txt": (None, exported),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def result_or_one_line(read, path):
    try:
        result = read(path)
    except InputError as error:
        message, cause = str(error), error
        while cause.__cause__:
            cause = cause.__cause__
    else:
        if hasattr(result, "text"):
            assert result.text()
            assert json.loads(to_json(result.to_json()))
        return True
    assert str(path.parent) in message
    assert "\n" not in message
    assert not isinstance(cause, Warning)  # outside the tests, the reader would have gone on
    return False


@pytest.mark.parametrize("name", TEXTS)
def test_text_files_with_any_word_changed(name, folder):
    path, (text, read) = folder / name, TEXTS[name]
    if text is None:
        write_beams(BEAMS, path)
        text = path.read_text()
    path.write_text(text)
    assert result_or_one_line(read, path)
    words = re.split(r"([^\w.-])", text)

    @given(
        st.dictionaries(
            st.sampled_from(range(len(words))), st.sampled_from(WORDS) | st.text(max_size=4), min_size=1, max_size=2
        )
    )
    def check(changes):
        path.write_text("".join(changes.get(at, word) for at, word in enumerate(words)), encoding="utf-8")
        result_or_one_line(read, path)

    check()


def binary_samples():
    """Return {file name: (named arrays, reader)}."""
    paths = {name: np.ones((3, 1, 2)) for name in ("theta_t", "phi_t", "theta_r", "phi_r")}
    sionna = {"a": np.ones((3, 1, 1, 1, 2, 1), complex), "tau": np.zeros((3, 1, 2))}
    matrix = {"channels": np.ones((3, 2), complex), "elements_wavelengths": ROW.positions_wavelengths}
    matrix |= {"positions_m": np.eye(3), "held_out": [1, 0, 0], "frequency_hz": 28e9, "offsets_hz": [0.0]}
    return {
        "paths.npz": (sionna | paths, channels_of),
        "cir.npz": (sionna | {"a": sionna["a"].repeat(2, axis=3)}, channels_of),
        "matrix.npz": (matrix, channels_of),
        "matrix.mat": (matrix, channels_of),
        "beams.mat": ({"phase_indices": BEAMS.phase_indices, "bits": 2}, exported),
        "positions.npz": ({"positions_wavelengths": np.eye(3)[1:]}, read_positions),
        "offsets.npz": ({"calibration": [1, 1j]}, lambda path: read_calibration(path, 2)),
        "BS1_UE_0-1.mat": (
            {"channels": {"p": np.eye(8, 2) / 2}, "rx_locs": np.ones(5), "tx_loc": [0, 0, 9]},
            channels_of,
        ),
        "power_t001_tx000_r000.npz": ({"power": -np.ones((3, 2))}, channels_of),
        "site.npz": (None, channels_of),
    }


def sample_in(folder, name):
    folder = folder / name.replace(".", "-")
    folder.mkdir(exist_ok=True)
    content, read = binary_samples()[name]
    scipy.io.savemat(folder / "params.mat", {"carrier_freq": 28e9, "transmit_power": 0})
    (folder / "params.json").write_text('{"rt_params": {"frequency": 28e9}}')
    shapes = dict.fromkeys(["phase", "delay", "aod_az", "aod_el", "aoa_az", "aoa_el"], (3, 2))
    for key, shape in (shapes | {"rx_pos": (3, 3), "tx_pos": (1, 3)}).items():
        np.save(folder / f"{key}_t001_tx000_r000.npy", np.zeros(shape))
    if content is None:
        write_channels(geometric_site(ROW, 3, np.random.default_rng(0), subcarriers=2), folder / name)
        with np.load(folder / name) as stored:
            content = dict(stored)
    return folder / name, content, read


def save(path, content):
    scipy.io.savemat(path, content) if path.suffix == ".mat" else np.savez(path, **content)


@pytest.mark.parametrize("name", binary_samples())
def test_binary_files_with_any_array_changed(name, folder):
    path, content, read = sample_in(folder, name)
    save(path, content)
    assert result_or_one_line(read, path)

    @given(st.sampled_from(list(content)), st.data())
    def check(key, data):
        own = np.asarray(content[key])
        kinds = st.sampled_from([float, complex, np.int64, bool]) if name.endswith("mat") else scalar_dtypes()
        kinds |= st.just(own.dtype if own.dtype.kind in "fci" else float)
        values = data.draw(
            st.none() | arrays(kinds, st.just(own.shape) | array_shapes(min_dims=0, min_side=0, max_side=3))
        )
        save(path, {k: v for k, v in (content | {key: values}).items() if v is not None})
        result_or_one_line(read, path)

    check()


@pytest.mark.parametrize("name", ["site.npz", "matrix.mat", "log.xlsx"])
def test_binary_files_cut_short_or_replaced(name, folder):
    if name == "log.xlsx":
        path, read, book = folder / name, read_reports, openpyxl.Workbook()
        for line in LOG.splitlines():
            book.active.append(line.split(","))
        book.save(path)
    else:
        path, content, read = sample_in(folder, name)
        save(path, content)
    whole = path.read_bytes()

    @given(st.integers(0, len(whole)), st.binary(max_size=40))
    def check(length, ending):
        path.write_bytes(whole[:length] + ending)
        result_or_one_line(read, path)

    check()


@settings(max_examples=100)
@given(st.data(), st.integers(1, 8), st.sampled_from(sorted({*FORMATS} - {"tmytek"})), st.sampled_from(list(VARIABLES)))
def test_every_export_reads_back(folder, data, bits, format, values):
    array = AntennaArray.planar(data.draw(st.integers(1, 3)), data.draw(st.integers(1, 3)))
    shape = data.draw(st.integers(1, 4)), array.elements
    indices = data.draw(arrays(np.int64, shape, elements=st.integers(0, 2**bits - 1)))
    device = Device(tuple(data.draw(st.permutations(range(array.elements)))), data.draw(st.sampled_from([1, -1])))
    codebook = Codebook(Codebook.from_indices(indices, bits, array).weights, array, bits, device=device)
    path = folder / f"back{FORMATS[format]}"
    write_beams(codebook, path, format, None if format in ("json", "ns3", "oai") else values)
    options = BeamFileOptions(values, bits, "beam,element") if format == "npy" else None
    like = codebook if format in ("csv", "npy", "oai") else None
    assert np.allclose(read_beams(path, like, options=options).weights, codebook.weights)


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-140, -44) | st.just(np.nan)), st.booleans()
)
def test_reports_read_back(folder, levels, placed):
    levels[0] = -80
    users = np.arange(len(levels))
    reports = (
        Reports(levels, np.outer(users, [20.0, 1, 0]), users / 4, passes=users // 2) if placed else Reports(levels)
    )
    write_reports(reports, folder / "back.csv")
    back = read_reports(folder / "back.csv", reports.beams)
    assert np.array_equal(back.rsrp_dbm, levels, equal_nan=True)
    for name in ("positions_m", "time_s", "passes") if placed else ():
        assert np.allclose(getattr(back, name), getattr(reports, name))


@given(
    st.lists(
        st.tuples(st.text("=+-@ab,;\"'\n#é", min_size=1), st.floats(allow_nan=False, allow_infinity=False)), min_size=1
    )
)
def test_tables_read_back(folder, rows):
    write_csv(folder / "back.csv", ["name", "value"], rows)
    with open_table(folder / "back.csv", "a table", ["name", "value"]) as table:
        assert table.numbers("value").tolist() == [value for _, value in rows]
        assert [text.lstrip("'") for text in table.texts("name")] == [name.strip().lstrip("'") for name, _ in rows]


@given(arrays(np.complex64, array_shapes(min_dims=3, max_dims=3), elements=st.sampled_from([0, 1j, -(2**-20), 3 + 4j])))
def test_channel_matrices_read_back(folder, values):
    values[0, 0, 0] = 1
    _, subcarriers, elements = values.shape
    channels = ChannelSet(
        values[:, :, None, None], AntennaArray.planar(1, elements), None, np.arange(subcarriers) * 1e5
    )
    write_channels(channels, folder / "back.npz")
    assert np.array_equal(read_channels(folder / "back.npz").response(), channels.response())
