"""Imports against sums written out here, and against the DeepMIMO and Sionna packages where they are installed.

BEAMSMITH_DEEPMIMO_PYTHON and BEAMSMITH_SIONNA_PYTHON name their interpreters, if they have their own environments.
"""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from beamsmith.channel.imports import sionna_objects
from beamsmith.channel.options import ChannelOptions, SourceOptions
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.channel.raytrace.tracer import Propagation
from beamsmith.channel.storage import read_channels, write_channels
from beamsmith.codebook.formats.options import DeviceOptions
from beamsmith.core.errors import InputError
from beamsmith.io.tables import write_csv
from beamsmith.workflows.channels import import_channels

DEEPMIMO_OFFSETS_HZ = np.arange(4) * 50e6 / 512


def run_peer(package, variable, script, folder, *arguments):
    python = os.environ.get(variable) or (sys.executable if find_spec(package) else None)
    if python is None:
        pytest.skip(f"{package} is not installed, and {variable} is not set")
    line = [python, Path(__file__).parent / "peers" / script, *arguments]
    done = subprocess.run(line, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return dict(np.load(folder / "expected.npz"))


def imported(source, array, frequency_hz=None, bandwidth_hz=None, **options):
    layout = ChannelOptions(array, frequency_hz=frequency_hz, bandwidth_hz=bandwidth_hz)
    return import_channels(source, layout=layout, options=SourceOptions(**options)).channels


def assert_close(found, expected, tolerance=1e-4):
    """Each user's error is measured against its own strength."""
    errors, sizes = (np.linalg.norm(values.reshape(len(values), -1), axis=1) for values in (found - expected, expected))
    assert sizes.any()
    assert (errors <= tolerance * sizes).all(), (errors / sizes.clip(1e-30)).max()


@pytest.fixture
def rays(rng):
    """DeepMIMO v4's matrices (users, paths). User 1 has no path, and user 2 has one."""
    limits = {"power": (-120, -80), "phase": (-180, 180), "delay": (0, 1e-6), "aod_az": (-60, 60), "aod_el": (60, 120)}
    limits |= {"aoa_az": (-180, 180), "aoa_el": (60, 120)}
    values = {key: rng.uniform(*ends, (6, 3)).astype(np.float32) for key, ends in limits.items()}
    values["inter"] = np.array([[0, 1, 11]] * 3 + [[1, 2, 11]] * 3, np.float32)
    for matrix in values.values():
        matrix[1], matrix[2, 1:] = np.nan, np.nan
    return values | {"rx_pos": rng.uniform(0, 99, (6, 3)), "tx_pos": np.array([[1.0, 2, 10]])}


def summed(rays, offsets_hz):
    """The channels (users, subcarriers, 8) of a 2x4 array, from the conventions alone."""
    zenith, azimuth = np.radians([rays["aod_el"], rays["aod_az"]]).astype(float)[..., None, None]
    row, column = np.divmod(np.arange(8), 4)
    turns = (column * np.sin(zenith) * np.sin(azimuth) + row * np.cos(zenith)) / 2
    turns = turns + (rays["phase"] / 360)[..., None, None] - rays["delay"][..., None, None] * offsets_hz[:, None]
    return np.nansum(10 ** (rays["power"][..., None, None] / 20) * np.exp(2j * np.pi * turns), axis=1)


def write_version_4(folder, rays, suffix=".npz", stations=(1, 2)):
    folder.mkdir(parents=True)
    sets = [{"id": 0, "is_tx": False, "is_rx": True, "num_points": 6}]
    sets += [{"id": station, "is_tx": True, "is_rx": True, "num_points": 1} for station in stations]
    params = {"rt_params": {"frequency": 28e9}, "scene": {"num_scenes": 1}, "materials": {}}
    params["txrx_sets"] = {f"txrx_set_{entry['id']}": entry for entry in sets}
    (folder / "params.json").write_text(json.dumps(params))
    np.savez(folder / "vertices.npz", vertices=np.zeros((0, 3)))
    (folder / "objects.json").write_text("[]")
    for station in stations:
        for key, values in (rays | {"power": rays["power"] + station - stations[-1]}).items():
            path = folder / f"{key}_t{station:03}_tx000_r000{suffix}"
            if suffix == ".npy":
                np.save(path, values)
            else:
                scipy.io.savemat(path, {key: values}) if suffix == ".mat" else np.savez(path, **{key: values})
    return folder


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".mat"])
def test_version_4_gives_the_sum_of_its_rays(suffix, rays, tmp_path):
    channels = imported(write_version_4(tmp_path / "site", rays, suffix), "2x4", base_station="2", subcarriers=5)
    assert_close(channels.response()[:, :, 0, 0], summed(rays, channels.offsets_hz))
    assert channels.los.tolist() == [True, False, True, False, False, False]
    assert (channels.frequency_hz, channels.site_map.mast_m.tolist()) == (28e9, [1, 2, 10])


def test_version_4_faults_are_named(rays, tmp_path):
    rays["aod_el"][3, 1] = np.nan
    folder = write_version_4(tmp_path / "site", rays)
    with pytest.raises(InputError, match=r"site: has 2 base stations; choose one with `base_station=`: 1, 2"):
        imported(folder, "2x4")
    with pytest.raises(InputError, match="user 3, ray 1: the departure zenith cannot be nan"):
        imported(folder, "2x4", base_station="1")
    (folder / "delay_t001_tx000_r000.npz").unlink()
    with pytest.raises(InputError, match="`delay_t001_tx000_r000` is missing"):
        imported(folder, "2x4", base_station="1")


@pytest.mark.parametrize("as_cells", [False, True])
def test_version_3_joins_its_files_in_order(as_cells, rays, tmp_path):
    scipy.io.savemat(tmp_path / "params.mat", {"carrier_freq": 60e9, "transmit_power": 20})
    table = np.stack([rays[key] for key in ("phase", "delay", "power", "aoa_az", "aoa_el", "aod_az", "aod_el")], axis=1)
    table = np.concatenate([table, rays["inter"][:, None] == 0], axis=1).astype(float)
    table[:, 2] += 20
    for name, users in (("2-10", range(2)), ("10-14", range(2, 6))):
        cells = np.empty((1, len(users)), object if as_cells else [("p", object)])
        for at, user in enumerate(users):
            paths = table[user][:, ~np.isnan(table[user, 0])]
            cells[0, at] = {"p": paths} if as_cells else (paths,)
        scipy.io.savemat(tmp_path / f"BS3_UE_{name}.mat", {"channels": cells, "rx_locs": rays["rx_pos"][users]})
    channels = imported(tmp_path, "2x4", bandwidth_hz=100e6, subcarriers=4)
    assert channels.offsets_hz.tolist() == [-50e6, -25e6, 0, 25e6]
    assert_close(channels.response()[:, :, 0, 0], summed(rays, channels.offsets_hz))
    assert np.array_equal(channels.positions_m, rays["rx_pos"])


def test_the_command_counts_users_without_paths(shared_data, command, tmp_path):
    done = command("channels", shared_data / "deepmimo_v3", "--array", "1x32", "-o", "site.npz", "--json")
    facts = json.loads(done.stdout)
    assert (facts["users"], facts["users_without_signal"], facts["frequency_hz"]) == (5148, 5148 - 1014, 3.5e9)
    assert read_channels(tmp_path / "site.npz").users == 5148


def assert_matches_deepmimo(channels, expected):
    found = channels.response(DEEPMIMO_OFFSETS_HZ)[:, :, :, 0]
    assert_close(found, np.moveaxis(expected["channels"], 3, 1) * np.sqrt(512), 2e-4)
    assert np.allclose(channels.positions_m, expected["positions"])
    assert np.array_equal(channels.los, expected["los"] > 0)


def test_version_3_matches_its_own_package(shared_data, tmp_path):
    folder = shared_data / "deepmimo_v3"
    expected = run_peer("DeepMIMOv3", "BEAMSMITH_DEEPMIMO_PYTHON", "deepmimo_v3.py", tmp_path, folder)
    assert_matches_deepmimo(imported(folder, "2x4", azimuth_deg=200, user_array="1x2"), expected)


def test_version_4_matches_its_own_package(rays, tmp_path):
    folder = write_version_4(tmp_path / "deepmimo_scenarios" / "site", rays)
    expected = run_peer("deepmimo", "BEAMSMITH_DEEPMIMO_PYTHON", "deepmimo_v4.py", tmp_path)
    assert_matches_deepmimo(imported(folder, "2x4", base_station="2", azimuth_deg=200, user_array="1x2"), expected)


def test_sionna_matches_its_own_package(tmp_path):
    expected = run_peer("sionna", "BEAMSMITH_SIONNA_PYTHON", "sionna_rt.py", tmp_path, sionna_objects.__file__)
    left, up = expected["positions"][:, 1:].T
    band = {"bandwidth_hz": 4e6, "subcarriers": 4, "frequency_hz": 3.5e9}

    def theirs(name, polarisations=1):
        ports = np.moveaxis(expected[name], 3, 1).reshape(3, 4, 1, polarisations, 6)
        return ports[..., ::-1, np.lexsort((left, up))]  # their slants are −45°, +45°

    def ours(name, array="2x3", **options):
        channels = imported(tmp_path / name, array, **band, **options)
        if name in ("passband.npz", "polarimetric.npz"):  # their array is centred on the mast
            positions = channels.array.positions_wavelengths
            positions -= positions.mean(axis=0)
        return channels.response()

    assert_close(ours("panel.npz"), theirs("panel"))
    assert_close(ours("exact_panel.npz"), theirs("exact_panel"))
    assert_close(ours("passband.npz"), theirs("panel"), 1e-3)
    turned = ours("polarimetric.npz", "2x3x2", polarimetric=True, azimuth_deg=30, downtilt_deg=10)
    assert_close(turned, theirs("turned", 2), 1e-3)


def sionna_paths(rays):
    """The same rays as Sionna would hold them, for a 1 GHz carrier."""
    delay_s = rays["delay"].astype(float)
    gain = 10 ** (rays["power"] / 20) * np.exp(1j * np.radians(rays["phase"]) + 2j * np.pi * 1e9 * delay_s)
    arrays = {"theta_t": "aod_el", "phi_t": "aod_az", "theta_r": "aoa_el", "phi_r": "aoa_az"}
    arrays = {name: np.nan_to_num(np.radians(rays[key]))[:, None] for name, key in arrays.items()}
    return arrays | {"a": np.nan_to_num(gain)[:, None, None, None], "tau": np.nan_to_num(delay_s, nan=-1)[:, None]}


def test_sionna_paths_get_their_carrier_phase(rays, tmp_path):
    arrays = sionna_paths(rays)
    np.savez(tmp_path / "complex.npz", **arrays)
    np.savez(tmp_path / "pair.npz", **arrays | {"a": (arrays["a"].real, arrays["a"].imag)})
    with pytest.raises(InputError, match="give `carrier_phase="):
        imported(tmp_path / "complex.npz", "2x4", 1e9)
    with pytest.raises(InputError, match="give `frequency_hz=`"):
        imported(tmp_path / "pair.npz", "2x4")
    for name, stated in (("complex.npz", "missing"), ("pair.npz", None)):
        channels = imported(tmp_path / name, "2x4", 1e9, carrier_phase=stated, subcarriers=3)
        assert_close(channels.response()[:, :, 0, 0], summed(rays, channels.offsets_hz))


def test_sionna_impulse_responses_are_reordered():
    gains = np.arange(1, 7, dtype=complex).reshape(1, 1, 1, 1, 6, 1, 1)
    channels = imported((gains, np.full((1, 1, 1, 1), 0.25e-6)), "2x3", bandwidth_hz=2e6, subcarriers=2)
    assert np.allclose(channels.source[0, :, 0, 0], np.outer([1j, 1], [2, 4, 6, 1, 3, 5]), atol=1e-5)
    with pytest.raises(InputError, match="has 6 transmit antennas, which is not the array 1x8"):
        imported((gains, np.zeros((1, 1, 1, 1))), "1x8")


def ray_columns(rays):
    columns = {"user": np.indices((6, 3))[0], "gain_db": rays["power"], "phase_deg": rays["phase"]}
    columns |= {"delay_s": rays["delay"], "departure_azimuth_deg": rays["aod_az"], "zod_deg": rays["aod_el"]}
    return {name: values.astype(float).ravel() for name, values in columns.items()}


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("user", "RX id", lambda user: user + 100),
        ("gain_db", "Path loss (dB)", lambda gain: -gain),
        ("gain_db", "power_dbm", lambda gain: gain + 30),
        ("delay_s", "Delay [ns]", lambda delay: delay * 1e9),
        ("zod_deg", "departure_elevation_rad", lambda zenith: np.radians(90 - zenith)),
    ],
)
def test_tables_of_rays_in_any_stated_unit(old, new, change, rays, tmp_path):
    columns = ray_columns(rays)
    columns[new] = change(columns.pop(old))
    write_csv(tmp_path / "rays.csv", list(columns), zip(*(c.tolist() for c in columns.values()), strict=True))
    channels = imported(tmp_path / "rays.csv", "2x4", subcarriers=3)
    assert_close(channels.response()[:, :, 0, 0], summed(rays, channels.offsets_hz))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("delay_s", "delay", "column `delay` has no unit"),
        ("delay_s", "propagation_delay_s", "column `propagation_delay_s` may be the delay"),
        ("gain_db", "path_loss_db", "row 2.* is negative, which no loss is"),
        ("zod_deg", "aod_el_deg", "needs `departure_azimuth_deg`, and `departure_zenith_deg`"),
        ("zod_deg", "departure_elevation_deg", "row .* is over 90°"),
        ("zod_deg", "zod_rad", "user 0, ray 0: the departure zenith cannot be"),
    ],
)
def test_unclear_tables_of_rays_are_refused(old, new, message, rays, tmp_path):
    columns = ray_columns(rays)
    columns[new] = columns.pop(old)
    write_csv(tmp_path / "rays.csv", list(columns), zip(*(c.tolist() for c in columns.values()), strict=True))
    with pytest.raises(InputError, match=f"rays.csv: {message}"):
        imported(tmp_path / "rays.csv", "2x4")


def test_tr38901_is_a_seeded_source():
    first, again, other = (
        import_channels("tr38901-umi", array="1x4", options=SourceOptions(users=5), seed=seed) for seed in (1, 1, 2)
    )
    assert first.to_json()["users"] == 5
    assert np.array_equal(first.channels.source.gain, again.channels.source.gain)
    assert not np.array_equal(first.channels.positions_m, other.channels.positions_m)


def test_an_array_that_faces_away_is_noticed(rays, tmp_path, caplog):
    folder = write_version_4(tmp_path / "site", rays, stations=(1,))
    imported(folder, "2x4")
    assert not caplog.text
    imported(folder, "2x4", bearing_deg=270)
    assert "100 % of the users' power leaves behind the array" in caplog.text


def test_matrices_take_the_device_convention_and_calibration(tmp_path):
    np.save(tmp_path / "h.npy", np.tile([1j, 2j, 3j, 4j], (3, 1)))
    (tmp_path / "offsets.csv").write_text("phase_deg\n0\n180\n0\n0\n")
    device = DeviceOptions("column-major", -1, str(tmp_path / "offsets.csv"))
    import_channels(tmp_path / "h.npy", tmp_path / "site.npz", array="2x2", device=device)
    assert np.allclose(read_channels(tmp_path / "site.npz").response()[0].ravel(), [-1j, -3j, 2j, -4j])
    with pytest.raises(InputError, match="`bearing_deg=` needs rays"):
        imported(tmp_path / "h.npy", "2x2", bearing_deg=0)


def test_a_traced_array_cannot_be_turned_toward_rays_that_were_never_traced(tmp_path):
    site, turned = tmp_path / "site.npz", tmp_path / "turned.npz"
    write_channels(district_channels(20, propagation=Propagation(depth=1, diffraction=False)), site)
    import_channels(site, turned, options=SourceOptions(bearing_deg=10, downtilt_deg=8))
    assert read_channels(turned).orientation.azimuth_deg == 80
    with pytest.raises(InputError, match="trace again"):
        import_channels(site, turned, options=SourceOptions(bearing_deg=90))
