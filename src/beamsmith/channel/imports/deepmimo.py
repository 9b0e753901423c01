"""DeepMIMO scenario folders, versions 3 and 4. Their `el` angles are zeniths, and their phases hold the carrier's."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.channel.imports.deepmimo_v2 import V2_FILE, read_version_2
from beamsmith.channel.imports.rays import Rays, choose, paths_of, polar_gain
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Floats
from beamsmith.core.errors import InputError
from beamsmith.core.files import reading
from beamsmith.io.matrices import MATRIX_SUFFIXES, check_finite, read_arrays, read_matlab, real_values, single_value

_V3_FILE = re.compile(r"BS(\d+)_UE_(\d+)-\d+\.mat")
_V4_FILE = re.compile(r"power_t(\d+)_tx(\d+)_r(\d+)\.(mat|npz|npy)")
_V4_ANGLES = ("aod_el", "aod_az", "aoa_el", "aoa_az")


def is_scenario_file(path: Path) -> bool:
    patterns = V2_FILE, _V3_FILE, _V4_FILE, r"params\.json|(.+\.)?params\.mat"
    return any(re.fullmatch(pattern, path.name) for pattern in patterns)


def read_deepmimo(folder: Path, base_station: str | None = None, user_set: str | None = None) -> Rays:
    """Read one base station's rays to every user. Call inside `reading`.

    In v3 a base station is the N of `BSN_UE_...mat`. In v4 it is a transmitter set's id, or SET:INDEX where a set has
    several, and `user_set` picks one receiver set in place of all that are not also transmitters.
    """
    names = sorted(file.name for file in folder.iterdir())
    if found := [match for match in map(_V4_FILE.fullmatch, names) if match]:
        return _version_4(folder, found, base_station, user_set)
    for pattern, read in (_V3_FILE, _version_3), (V2_FILE, read_version_2):
        if found := [match for match in map(pattern.fullmatch, names) if match]:
            if user_set is not None:
                raise InputError("is a DeepMIMO v2 or v3 scenario, which has no sets for `user_set=`")
            return read(folder, found, base_station)
    raise InputError(
        "holds no DeepMIMO files (v4's power_t..._tx..._r..., v3's BS..._UE_....mat, or v2's ....CIR.mat); "
        "for a scenario that changes in time, give one scene's folder"
    )


def _part(folder: Path, name: str) -> Path:
    """A scene of a changing scenario keeps its parameters one folder up."""
    for path in (folder / name, folder.resolve().parent / name):
        if path.is_file():
            return path
    raise InputError(f"`{name}` is missing")


def _version_4(folder: Path, files: list[re.Match[str]], base_station: str | None, user_set: str | None) -> Rays:
    with reading(_part(folder, "params.json"), "DeepMIMO parameters") as file:
        params = json.loads(file.read_bytes())
        if "frequency" not in params.get("rt_params", {}):
            raise InputError("`rt_params.frequency` is missing")
        frequency_hz = float(params["rt_params"]["frequency"])
        transmitting = {int(entry["id"]) for entry in params.get("txrx_sets", {}).values() if entry.get("is_tx")}
    stations = sorted({(int(match[1]), int(match[2])) for match in files})
    is_one_each = len({tx_set for tx_set, _ in stations}) == len(stations)
    labelled = {f"{tx_set}" if is_one_each else f"{tx_set}:{index}": (tx_set, index) for tx_set, index in stations}
    station = choose(labelled, base_station, "base station", "`base_station=`")
    endings = {int(match[3]): match[0][5:-4] for match in files if (int(match[1]), int(match[2])) == station}
    chosen = [ending for rx_set, ending in endings.items() if rx_set not in transmitting]
    if user_set is not None or not chosen:
        chosen = [choose({str(key): value for key, value in endings.items()}, user_set, "receiver set", "`user_set=`")]

    def load(key: str, ending: str, columns: int | None = None, rows: int | None = None) -> NDArray[Any]:
        path = next((p for suffix in MATRIX_SUFFIXES if (p := folder / f"{key}{ending}{suffix}").exists()), None)
        if path is None:
            raise InputError(f"`{key}{ending}` is missing")
        with reading(path, "a DeepMIMO matrix"):
            arrays = read_arrays(path)
            values = np.atleast_2d(real_values(arrays, "matrix" if "matrix" in arrays else key, np.float32))
            if values.shape != (rows or len(values), columns or values.shape[1]):
                raise InputError(f"has shape {values.shape}, where ({rows or 'users'}, {columns or 'paths'}) is needed")
            return values

    users, parts, positions, los = 0, [], [], []
    for ending in chosen:
        power = load("power", ending)
        valid, (rows, columns) = ~np.isnan(power), power.shape
        rays = np.flatnonzero(valid)
        others = [load(key, ending, columns, rows).take(rays) for key in ("phase", "delay", *_V4_ANGLES)]
        has = {key: any(folder.glob(f"{key}{ending}.*")) for key in ("doppler", "inter")}
        doppler = load("doppler", ending, columns, rows)[valid] if has["doppler"] else np.zeros(valid.sum())
        parts.append([rays // columns + users, power.take(rays), doppler, *others])
        positions.append(load("rx_pos", ending, 3, rows))
        if has["inter"]:
            los.append(((load("inter", ending, columns, rows) == 0) & valid).any(axis=1))
        users += rows
    owner, power_dbw, doppler_hz, phase_deg, delay_s, *angles_deg = map(np.concatenate, zip(*parts, strict=True))
    angles_rad = [np.multiply(angles, np.pi / 180, dtype=float) for angles in angles_deg]
    return Rays(
        paths_of(users, owner, polar_gain(power_dbw, phase_deg), delay_s, doppler_hz, angles_rad),
        frequency_hz,
        _positions(np.concatenate(positions), "`rx_pos`"),
        _positions(load("tx_pos", chosen[0], 3), "`tx_pos`")[0],
        np.concatenate(los) if len(los) == len(chosen) else None,
    )


def _version_3(folder: Path, files: list[re.Match[str]], base_station: str | None) -> Rays:
    with reading(_part(folder, "params.mat"), "DeepMIMO parameters") as file:
        params = read_arrays(file)
        frequency_hz, sent_dbm = (single_value(params, key) for key in ("carrier_freq", "transmit_power"))
    stations = {str(number): number for number in sorted({int(match[1]) for match in files})}
    station = choose(stations, base_station, "base station", "`base_station=`")
    tables, positions, mast_m = [], [], None
    for match in sorted((match for match in files if int(match[1]) == station), key=lambda match: int(match[2])):
        with reading(folder / match[0], "DeepMIMO rays") as file:
            content = read_matlab(file)
            places = np.atleast_2d(real_values(content, "rx_locs"))
            cells = content.get("channels_VV", content.get("channels"))
            tables += _v3_tables(cells, len(places))
            positions.append(_positions(places[:, :3], "`rx_locs`"))
            if "tx_loc" in content:
                mast_m = _positions(real_values(content, "tx_loc").reshape(1, -1)[:, :3], "`tx_loc`")[0]
    owner = np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables])
    rows = np.concatenate(tables, axis=1)
    phase_deg, delay_s, power_dbm, arrival_azimuth, arrival_zenith, departure_azimuth, departure_zenith = rows[:7]
    angles_rad = np.radians([departure_zenith, departure_azimuth, arrival_zenith, arrival_azimuth])
    doppler_hz = -rows[8] * frequency_hz / SPEED_OF_LIGHT_M_S  # the row is the rate at which the path lengthens
    gain = polar_gain(power_dbm - sent_dbm, phase_deg)
    paths = paths_of(len(tables), owner, gain, delay_s, doppler_hz, list(angles_rad))
    return Rays(paths, frequency_hz, np.concatenate(positions), mast_m, np.bincount(owner, rows[7], len(tables)) > 0)


def _v3_tables(cells: Any, users: int) -> list[Floats]:
    """Return each user's (9, rays) table, from a struct array or a cell array of structs with the field `p`."""
    if isinstance(cells, dict):
        cells = cells["p"] if users > 1 else [cells["p"]]
    if not isinstance(cells, list):
        raise InputError("needs `channels`, with one struct for each user")
    if len(cells) != users:
        raise InputError(f"has rays for {len(cells)} users, but positions for {users}")
    tables = []
    for user, cell in enumerate(cells):
        values = real_values(cell if isinstance(cell, dict) else {"p": cell}, "p")
        values = values.reshape(len(values), -1) if values.size else np.empty((8, 0))
        if len(values) < 8:
            raise InputError(f"user {user}: `p` has {len(values)} rows, where a ray needs 8")
        tables.append(values[:9] if len(values) > 8 else np.concatenate([values, np.zeros_like(values[:1])]))
    return tables


def _positions(values: NDArray[Any], name: str) -> Floats:
    if values.shape[1] != 3:
        raise InputError(f"{name} needs three coordinates, not {values.shape[1]}")
    check_finite(values, name, ["user", "coordinate"])
    return values.astype(float)
