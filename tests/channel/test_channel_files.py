import io
import zipfile
from dataclasses import replace

import h5py
import numpy as np
import pytest
import scipy.io

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import Orientation
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.impairments import Impairments
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.storage import read_channels, write_channels
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError


@pytest.fixture
def site(rng):
    array = AntennaArray.parse("2x2x2", 0.6, "tr38901")
    channels = geometric_site(array, 20, rng, subcarriers=3, speed_m_s=1, user_array=AntennaArray.parse("1x2"))
    errors = Impairments(phase_deg=30).draw(4, rng)
    return replace(channels, orientation=Orientation(5, 7), held_out=np.arange(20) < 5, errors=errors, time_s=1e-3)


@pytest.mark.parametrize("as_matrices", [False, True])
def test_a_site_survives_its_file(as_matrices, site, tmp_path):
    site = replace(site, source=site.response()) if as_matrices else site
    write_channels(site, tmp_path / "site.npz")
    back = read_channels(tmp_path / "site.npz")
    assert np.abs(back.response() - site.response()).max() < 1e-4 * np.abs(site.response()).max()
    assert (back.frequency_hz, back.orientation) == (site.frequency_hz, site.orientation)
    for name in ("positions_m", "held_out", "los"):
        assert np.array_equal(getattr(back, name), getattr(site, name))
    assert [o.tolist() for o in back.site_map.outlines_m] == [o.tolist() for o in site.site_map.outlines_m]


def test_every_kind_of_hardware_fault_survives_the_file(site, tmp_path, rng):
    parts = {"state_errors": (4, 8), "coupling": (4, 4), "second_factors": (4,)}
    parts = {name: complex_normal(rng, shape) for name, shape in parts.items()} | {"wiring": np.array([2, 0, 1, 3])}
    write_channels(replace(site, errors=Hardware(**parts)), tmp_path / "site.npz")
    back = read_channels(tmp_path / "site.npz").errors
    assert all(np.array_equal(getattr(back, name), values) for name, values in parts.items())


def test_rays_take_another_array_and_keep_their_element(site, tmp_path):
    write_channels(replace(site, errors=None), tmp_path / "site.npz")
    array = read_channels(tmp_path / "site.npz", "1x8").array
    assert (str(array), array.element.to_json()) == ("1x8", "tr38901")


def test_rays_take_another_bandwidth_and_matrices_refuse_one(site, tmp_path):
    write_channels(site, path := tmp_path / "site.npz")
    assert read_channels(path, options=ChannelOptions(bandwidth_hz=3e8)).offsets_hz.tolist() == [-1e8, 0, 1e8]
    write_channels(replace(site, source=site.response()), path)
    with pytest.raises(InputError, match="cannot change"):
        read_channels(path, options=ChannelOptions(bandwidth_hz=3e8))


def test_the_reference_layout_keeps_its_split(shared_data):
    path = shared_data / "channels" / "rosslyn_2x16.npz"
    channels = read_channels(path)
    with np.load(path) as stored:
        assert np.array_equal(channels.source[:, 0, 0, 0], stored["channels"])
        assert np.array_equal(channels.held_out, stored["held_out"])
    assert (str(channels.array), channels.offsets_hz.tolist()) == ("2x16", [0])


def save_matlab_7_3(path, name, values):
    """MATLAB's HDF5 layout: a 512-byte header, reversed axes, and complex numbers as records."""
    with h5py.File(path, "w", userblock_size=512) as file:
        records = np.rec.fromarrays([values.real.T, values.imag.T], names="real,imag")
        file.create_dataset(name, data=records).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVERS = {
    "h.npy": np.save,
    "h.npz": lambda path, values: np.savez(path, H=values, seed=3),
    "h.mat": lambda path, values: scipy.io.savemat(path, {"H": values, "note": "text"}),
    "struct.mat": lambda path, values: scipy.io.savemat(path, {"data": {"H": values}}),
    "v73.mat": lambda path, values: save_matlab_7_3(path, "H", values),
}


@pytest.mark.parametrize("name", SAVERS)
def test_bare_matrices_in_any_container(name, rng, tmp_path):
    wanted = complex_normal(rng, (5, 3, 2, 1, 4))
    path = tmp_path / name
    SAVERS[name](path, wanted[:, 0, 0, 0].T)
    assert np.allclose(read_channels(path, "2x2").source, wanted[:, :1, :1])
    SAVERS[name](path, wanted[:, :, :, 0].transpose(2, 3, 0, 1))
    with pytest.raises(InputError, match=r"ambiguous; name them in order with `axes=`"):
        read_channels(path, "2x2")
    channels = read_channels(path, "2x2", ChannelOptions(axes="antenna,element,user,subcarrier", bandwidth_hz=3e6))
    assert np.allclose(channels.source, wanted)
    assert channels.offsets_hz.tolist() == [-1e6, 0, 1e6]


def test_shared_axes_and_real_pairs(rng, tmp_path):
    wanted = complex_normal(rng, (5, 2, 4))
    np.save(tmp_path / "h.npy", np.stack([wanted.real, wanted.imag]).transpose(0, 1, 3, 2).reshape(2, 5, 8))
    channels = read_channels(tmp_path / "h.npy", "1x4x2", ChannelOptions(axes="part,user,element+polarisation"))
    assert np.allclose(channels.source[:, 0, 0], wanted)


def with_value(value):
    values = np.ones((5, 4), complex)
    values[3, 2] = value
    return values


@pytest.mark.parametrize(
    ("values", "array", "message"),
    [
        (with_value(np.nan), "1x4", "user 3, element 2: .*nan.* is not a finite number"),
        (with_value(1e30), "1x4", "largest channel magnitude"),
        (np.zeros((5, 4), complex), "1x4", "none of the 5 users has any signal"),
        (np.ones((5, 4)), "1x4", "must be complex"),
        (np.ones((4, 4), complex), "1x4", "ambiguous"),
        (with_value(1), "1x8", "matches the array's 8 elements"),
        (with_value(1), None, "`array='1x32'`"),
        (np.array([{}, {}]), "1x4", "pickled"),
    ],
)
def test_bad_matrices_are_refused(values, array, message, tmp_path):
    np.save(tmp_path / "h.npy", values)
    with pytest.raises(InputError, match=rf"h\.npy: .*{message}"):
        read_channels(tmp_path / "h.npy", array)


def test_silent_users_are_kept(tmp_path):
    np.save(tmp_path / "h.npy", np.diag([1j, 0, 1, 1])[:3])
    assert read_channels(tmp_path / "h.npy", "1x4").users == 3


@pytest.mark.parametrize(("shape", "message"), [((10**9, 64), "must be between"), ((10**6, 64), "cut short")])
def test_sizes_are_checked_from_the_header(shape, message, tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<c16", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "h.npz", "w") as archive:
        archive.writestr("channels.npy", header.getvalue())
    with pytest.raises(InputError, match=message):
        read_channels(tmp_path / "h.npz", "1x64")


def test_newer_versions_and_several_matrices_are_named(tmp_path):
    np.savez(tmp_path / "new.npz", format="beamsmith-channels", version=99)
    with pytest.raises(InputError, match="version 99"):
        read_channels(tmp_path / "new.npz")
    np.savez(tmp_path / "two.npz", up=with_value(1), down=with_value(7))
    with pytest.raises(InputError, match=r"`variable=`: up \(5, 4\), down"):
        read_channels(tmp_path / "two.npz", "1x4")
    assert read_channels(tmp_path / "two.npz", "1x4", ChannelOptions(variable="down")).source.real.max() == 7
