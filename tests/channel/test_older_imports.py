"""DeepMIMO v2, Wireless InSite and MATLAB's containers, against channels written out here."""

import struct

import numpy as np
import pytest
import scipy.io

from beamsmith.channel.options import SourceOptions
from beamsmith.core.errors import InputError
from beamsmith.workflows.channels import import_channels

# user, dBm, phase, delay, departure azimuth and zenith; user 1 has no ray
RAYS = [(0, -80, 30, 2e-7, 20, 95), (0, -90, -100, 3e-7, -40, 80), (2, -85, 0, 1e-7, 0, 100)]
PLACES = [[50, 20, 2], [50, 10, 2], [50, 0, 2]]


def assert_imported(source, sent_dbm=0):
    expected = np.zeros((3, 8), complex)
    for user, dbm, phase, _, azimuth, zenith in RAYS:
        sine = np.sin(np.radians(azimuth)) * np.sin(np.radians(zenith))
        expected[user] += 10 ** ((dbm - sent_dbm) / 20) * np.exp(1j * (np.radians(phase) + np.pi * sine * np.arange(8)))
    channels = import_channels(source, array="1x8", options=SourceOptions(subcarriers=1)).channels
    assert channels.response().reshape(3, 8) == pytest.approx(expected, rel=1e-4)
    assert channels.positions_m.tolist() == PLACES
    assert channels.los.tolist() == [True, False, False]
    return channels


def test_deepmimo_version_2(tmp_path):
    def vector(fields):
        parts = [
            [
                user + 1,
                len(own := [ray for ray in RAYS if ray[0] == user]),
                *(x for ray in own for x in (1, *fields(*ray[1:]))),
            ]
            for user in range(3)
        ]
        return np.concatenate([[3], *parts])[:, None]

    files = {
        "4.CIR": vector(lambda dbm, phase, delay, *_: (phase, delay, dbm)),
        "4.DoD": vector(lambda dbm, _, __, azimuth, zenith: (azimuth, zenith, dbm)),
        "4.DoA": vector(lambda dbm, *_: (180, 90, dbm)),
        "4.LoS": np.array([3, 1, -1, 0]),
        "Loc": np.column_stack([[1, 2, 3], PLACES]),
    }
    for part, values in files.items():
        scipy.io.savemat(tmp_path / f"O1_28.{part}.mat", {"array_full": values})
    scipy.io.savemat(tmp_path / "O1_28.params.mat", {"carrier_freq": 28e9, "transmit_power": 45})
    assert assert_imported(tmp_path, 45).frequency_hz == 28e9
    scipy.io.savemat(tmp_path / "O1_28.4.CIR.mat", {"array_full": files["4.CIR"][:-4]})
    with pytest.raises(InputError, match="promises 3 users, but is cut short"):
        import_channels(tmp_path, array="1x8")


def test_wireless_insite_paths(tmp_path):
    lines = ["# Receiver Set: street", "3"]
    for user in range(3):
        own = [(at, *ray[1:]) for at, ray in enumerate(RAYS) if ray[0] == user]
        lines += [f"{user + 1} {len(own)}", *["-79 2e-7 0"] * bool(own)]
        for at, dbm, phase, delay, azimuth, zenith in own:
            lines += [f"1 {min(at, 1)} {dbm} {phase} {delay} 90 180 {zenith} {azimuth}", "Tx-R-Rx" if at else "Tx-Rx"]
            lines += ["0 0 7", *["9 9 4"] * min(at, 1), " ".join(map(str, PLACES[user]))]
    (file := tmp_path / "city.paths.t001_01.r002.p2m").write_text("\n".join(lines))
    assert assert_imported(file).site_map.mast_m.tolist() == [0, 0, 7]
    file.write_text("\n".join(lines[:-1]))
    with pytest.raises(InputError, match="is cut short"):
        import_channels(file, array="1x8")


def test_matlab_cell_arrays_and_objects(tmp_path, rng):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def read(**variables):
        scipy.io.savemat(tmp_path / "h.mat", variables)
        names = b"".join(element(1, name) for name in (b"note", b"MCOS", b"string"))
        with (tmp_path / "h.mat").open("ab") as stream:  # class 17 is an object
            stream.write(element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, b"")))
        return import_channels(tmp_path / "h.mat", array="1x8").channels.source.squeeze()

    matrix, cells = np.exp(1j * rng.normal(size=(3, 8))), np.empty(3, object)
    cells[:] = list(matrix)
    assert read(H=cells) == pytest.approx(matrix, abs=1e-6)
    assert read(H=2 * matrix, other=cells) == pytest.approx(2 * matrix, abs=1e-6)
    cells[1] = matrix[1, :5]
    with pytest.raises(InputError, match="the cell array `H` needs numbers of one size"):
        read(H=cells)
