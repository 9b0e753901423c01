"""`beamsmith channels`: one channel file from any source."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike as OsPathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import check_frequency, read_calibration, require_array
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.channel_set import RSRP_SUBCARRIERS, ChannelSet, SiteMap
from beamsmith.channel.imports.deepmimo import is_scenario_file, read_deepmimo
from beamsmith.channel.imports.insite import read_insite
from beamsmith.channel.imports.ray_tables import read_ray_table
from beamsmith.channel.imports.rays import Rays
from beamsmith.channel.imports.sionna import SionnaLinks, is_sionna
from beamsmith.channel.imports.sionna_objects import sionna_arrays
from beamsmith.channel.matrices import band_offsets_hz, per_user_values
from beamsmith.channel.options import ChannelOptions, SourceOptions
from beamsmith.channel.paths import Paths
from beamsmith.channel.storage import channels_from_arrays, checked, write_channels
from beamsmith.codebook.device import Device, parse_element_order
from beamsmith.codebook.formats.options import DeviceOptions
from beamsmith.core.arrays import squared_magnitude
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_writable, reading
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.matrices import MATRIX_SUFFIXES, read_arrays

_log = logging.getLogger("beamsmith")
MODELS = {"tr38901": "uma", "tr38901-uma": "uma", "tr38901-umi": "umi", "uma": "uma", "umi": "umi"}
_MODEL_USERS = 2000


@dataclass(frozen=True, eq=False)
class ImportedChannels:
    """The channels, and what kind of source they came from."""

    channels: ChannelSet
    kind: str

    def to_json(self) -> dict[str, Any]:
        channels, source = self.channels, self.channels.source
        if isinstance(source, Paths):
            heard = len(np.unique(source.user_of_ray[source.gain.any(axis=(1, 2))]))
        else:
            heard = int(source.reshape(len(source), -1).any(axis=1).sum())
        return {
            "source": self.kind,
            "users": channels.users,
            "users_without_signal": channels.users - heard,
            "los_users": None if channels.los is None else int(channels.los.sum()),
            "rays": len(source.gain) if isinstance(source, Paths) else None,
            "array": str(channels.array),
            "user_antennas": channels.user_shape[1],
            "subcarriers": channels.user_shape[0],
            "frequency_hz": channels.frequency_hz,
        }

    def text(self) -> str:
        facts = self.to_json()
        parts = [f"{facts['users']:,} users, {facts['users_without_signal']:,} of them with no signal"]
        if facts["rays"] is not None:
            parts.append(f"{facts['rays']:,} rays")
        parts.append(f"array {facts['array']}, {facts['subcarriers']} subcarrier{'s' * (facts['subcarriers'] > 1)}")
        if facts["frequency_hz"]:
            parts[-1] += f" at {facts['frequency_hz'] / 1e9:g} GHz"
        return f"{self.kind}: {'; '.join(parts)}."


@guarding_inputs()
def import_channels(
    source: Any,
    output: PathLike | None = None,
    *,
    array: str | None = None,
    layout: ChannelOptions | None = None,
    options: SourceOptions | None = None,
    device: DeviceOptions | None = None,
    seed: int = 0,
) -> ImportedChannels:
    """Make channels from `source`, and write them to `output` (.npz) if it is given.

    `source` is a DeepMIMO folder; a file of Sionna's arrays, a matrix, rays or Wireless InSite paths; a name in
    `MODELS`; a `sionna.rt.Paths`; or Sionna's pair (a, tau). `array` is short for `layout.array`.
    """
    layout, options, device = layout or ChannelOptions(), options or SourceOptions(), device or DeviceOptions()
    layout = replace(layout, array=array or layout.array)
    is_path = isinstance(source, str | OsPathLike)
    if output is not None and Path(output).suffix.lower() != ".npz":
        raise InputError(f"{output}: a channel file's name ends in .npz")
    check_writable(output, source if is_path else None, layout.array, device.calibration)
    if layout.frequency_hz is not None:
        check_frequency(layout.frequency_hz)
    rng = np.random.default_rng(seed)

    if not is_path:
        channels, kind = _from_sionna(sionna_arrays(source), layout, options)
    elif str(source).lower() in MODELS and not Path(source).exists():
        channels, kind = _from_model(MODELS[str(source).lower()], layout, options, rng)
    else:
        options.refuse(("radius_m", "height_m", "indoor_share"), "is for TR 38.901 only")
        channels, kind = _from_file(Path(source), layout, options)
    channels = _on_device(channels, device)
    if options.users is not None and options.users != channels.users:
        check_range("`users=`", options.users, 1, channels.users)
        channels = checked(channels.subset(np.sort(rng.choice(channels.users, options.users, replace=False))))
    _warn_if_facing_away(channels)
    if output is not None:
        write_channels(channels, output)
    return ImportedChannels(channels, kind)


def _from_file(path: Path, layout: ChannelOptions, options: SourceOptions) -> tuple[ChannelSet, str]:
    if path.is_dir() or (path.exists() and is_scenario_file(path)):
        with reading(path if path.is_dir() else path.parent, "a DeepMIMO scenario") as folder:
            options.refuse(("carrier_phase", "polarimetric"), "is not for DeepMIMO")
            rays = read_deepmimo(folder, options.base_station, options.user_set)
            return _with_array(rays, layout, options), "DeepMIMO"
    options.refuse(("user_set",), "is for DeepMIMO v4 only")
    if path.suffix.lower() == ".p2m":
        with reading(path, "Wireless InSite paths") as file:
            options.refuse(("base_station", "carrier_phase", "polarimetric"), "does not apply to this file")
            return _with_array(replace(read_insite(file), frequency_hz=layout.frequency_hz), layout, options), "InSite"
    if path.suffix.lower() not in MATRIX_SUFFIXES:
        rays = read_ray_table(path, options.base_station, options.carrier_phase, layout.frequency_hz)
        with reading(path, "a table of rays"):
            return _with_array(rays, layout, options), "Table of rays"
    with reading(path, "channels"):
        arrays = read_arrays(path)
        if is_sionna(arrays) and layout.axes is None:
            return _from_sionna(arrays, layout, options)
        options.refuse(("base_station", "carrier_phase", "polarimetric"), "does not apply to this file")
        channels = channels_from_arrays(arrays, None, layout)
        if isinstance(channels.source, Paths):
            return _placed(channels, layout, options), "Channel file"
        options.refuse((*options.PLACING, "subcarriers"), "needs rays, but this file holds ready-made matrices")
        return channels, "Matrices"


def _from_sionna(
    arrays: Mapping[str, NDArray[Any]], layout: ChannelOptions, options: SourceOptions
) -> tuple[ChannelSet, str]:
    links = SionnaLinks(arrays, options.base_station, options.carrier_phase, layout.frequency_hz)
    if options.polarimetric or (links.has_angles and links.gains.shape[2] == 1):
        return _with_array(links.rays(options.polarimetric), layout, options), "Sionna paths"
    options.refuse(options.PLACING, "needs rays, but these impulse responses already hold Sionna's arrays")
    array = require_array(replace(layout, frequency_hz=links.frequency_hz))
    offsets_hz = band_offsets_hz(options.subcarriers or RSRP_SUBCARRIERS, layout.bandwidth_hz)
    matrices = links.matrices(array, offsets_hz)
    user_array = AntennaArray.planar(1, matrices.shape[2])
    channels = ChannelSet(
        matrices, array, links.frequency_hz, offsets_hz, user_array=user_array, **per_user_values(arrays)
    )
    return checked(channels), "Sionna impulse responses"


def _from_model(
    environment: str, layout: ChannelOptions, options: SourceOptions, rng: np.random.Generator
) -> tuple[ChannelSet, str]:
    from beamsmith.channel.tr38901.sector import sector_channels

    options.refuse(("base_station", "user_set", "carrier_phase", "polarimetric"), "is not for TR 38.901")
    options.refuse(("bearing_deg", "azimuth_deg"), "is not for TR 38.901, whose sector faces east")
    given = {name: getattr(options, name) for name in ("radius_m", "height_m", "indoor_share")}
    given = {
        name: value for name, value in (given | {"frequency_hz": layout.frequency_hz}).items() if value is not None
    }
    users = _MODEL_USERS if options.users is None else options.users
    array = require_array(replace(layout, frequency_hz=layout.frequency_hz or 28e9))
    channels = sector_channels(array, users, rng, environment=environment, **given)
    return _placed(channels, layout, options), f"TR 38.901 {environment.upper()[:2]}{environment[2]}"


def _with_array(rays: Rays, layout: ChannelOptions, options: SourceOptions) -> ChannelSet:
    if rays.frequency_hz and layout.frequency_hz and abs(layout.frequency_hz / rays.frequency_hz - 1) > 1e-6:
        raise InputError(f"was traced at {rays.frequency_hz:g} Hz, which `frequency_hz=` cannot change")
    channels = ChannelSet(
        rays.paths,
        require_array(replace(layout, frequency_hz=rays.frequency_hz)),
        rays.frequency_hz,
        positions_m=rays.positions_m,
        los=rays.los,
        site_map=None if rays.mast_m is None else SiteMap(rays.mast_m),
    )
    return _placed(checked(channels), layout, options)


def _placed(channels: ChannelSet, layout: ChannelOptions, options: SourceOptions) -> ChannelSet:
    """Turn the array, and choose the users' array and the subcarriers, of a set that holds rays."""
    facing = channels.orientation
    if options.bearing_deg is not None:
        facing = Orientation.from_bearing(options.bearing_deg, facing.downtilt_deg)
    given = {name: getattr(options, name) for name in ("azimuth_deg", "downtilt_deg")}
    channels = replace(channels, orientation=replace(facing, **{k: v for k, v in given.items() if v is not None}))
    if options.user_array is not None:
        channels = replace(channels, user_array=AntennaArray.parse(options.user_array))
    if options.subcarriers is not None or layout.bandwidth_hz is not None:
        subcarriers = options.subcarriers or RSRP_SUBCARRIERS
        channels = replace(channels, offsets_hz=band_offsets_hz(subcarriers, layout.bandwidth_hz))
    return channels


def _on_device(channels: ChannelSet, options: DeviceOptions) -> ChannelSet:
    """Bring matrices from another convention into ours, and give the simulated array its measured offsets."""
    array = channels.array
    order = None if options.element_order is None else parse_element_order(options.element_order, array)
    device = Device(order, 1 if options.phase_sign is None else options.phase_sign)
    if not isinstance(channels.source, Paths):
        channels = replace(channels, source=np.ascontiguousarray(device.meant(channels.source)))
    elif device.phase_sign != 1 or (device.element_order and options.calibration is None):
        raise InputError("rays have no element order or phase sign; give those to `beamsmith probes` or `export`")
    if options.calibration is None:
        return channels
    factors = Device(order).meant(read_calibration(options.calibration, array.elements))
    return replace(channels, errors=Hardware(factors, np.zeros((array.elements, 3))))


def _warn_if_facing_away(channels: ChannelSet) -> None:
    paths = channels.source
    if not isinstance(paths, Paths):
        return
    paths = paths.subset(np.arange(0, paths.users, paths.users // _MODEL_USERS + 1))
    power, owner = squared_magnitude(paths.gain).sum(axis=(1, 2), dtype=float), paths.user_of_ray
    shares = power / np.bincount(owner, power).clip(1e-300)[owner]
    leaving = unit_vectors(paths.departure_zenith_rad, paths.departure_azimuth_rad)
    behind = shares[leaving @ channels.orientation.rotation[:, 0] < 0].sum() / max(shares.sum(), 1e-300)
    if behind > 0.5:
        east, north, _ = shares @ leaving
        _log.warning(
            "%.0f %% of the users' power leaves behind the array; `bearing_deg=%.0f` would face it",
            100 * behind,
            np.degrees(np.arctan2(east, north)) % 360,
        )
