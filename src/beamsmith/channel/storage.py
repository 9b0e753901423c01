"""The .npz file that holds a site's channels, and the door for matrices saved by other tools."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import check_frequency, require_array
from beamsmith.antenna.geometry import Orientation
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.channel_set import ChannelSet, SiteMap
from beamsmith.channel.matrices import (
    AXES,
    band_offsets_hz,
    matrix_channels,
    per_user_values,
    single_precision,
    stored_offsets_hz,
)
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import starts_of
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_format, check_writable, reading, to_json, write_npz
from beamsmith.io.matrices import check_finite, read_arrays, real_values

FORMAT = "beamsmith-channels"
VERSION = 2  # the first had no `_HARDWARE_PARTS`

_HARDWARE_PARTS = ("state_errors", "wiring", "coupling", "second_factors")


def check_channel_output(output: PathLike | None) -> None:
    """Refuse, before the work starts, a channel file that cannot be written."""
    check_writable(output)
    if output is not None and Path(output).suffix.lower() != ".npz":
        raise InputError(f"{output}: a channel file's name ends in .npz")


def write_channels(channels: ChannelSet, path: PathLike) -> None:
    """Write the set as an `.npz` file, with its rays or matrices in single precision.

    The file has `format` "beamsmith-channels", `version`, `settings` as JSON, and the subcarriers' `offsets_hz`.

    - User u owns rays `starts[u]:starts[u + 1]`. Each ray has `delay_s`, `doppler_hz`, `departure_zenith_rad`,
      `departure_azimuth_rad`, the same for `arrival`, and a 2 × 2 `gain` between the polarisations (θ, φ).
    - A file with no rays has `channels`, as users × subcarriers × user antennas × polarisations × elements.
    - It may have `positions_m`, `held_out` and `los`, and the map's `mast_m`, `outline_starts` and `outline_corners_m`.
    - It may have the array's true faults, which no learner reads: `error_factors`, `error_displacements` and, since
      version 2, `error_state_errors`, `error_wiring`, `error_coupling` and `error_second_factors`.
    """
    site_map, errors, source = channels.site_map, channels.errors, channels.source
    settings = {
        "array": channels.array.to_json(),
        "user_array": channels.user_array.to_json(),
        "orientation": asdict(channels.orientation),
        "frequency_hz": channels.frequency_hz,
        "time_s": channels.time_s,
        "map_credit": site_map.credit if site_map else "",
    }
    arrays: dict[str, Any] = {"format": FORMAT, "version": VERSION, "settings": to_json(settings).encode()}
    arrays |= {name: getattr(channels, name) for name in ("offsets_hz", "positions_m", "held_out", "los")}
    if isinstance(source, Paths):
        arrays["starts"] = source.starts
        for name, values in source.per_ray().items():
            arrays[name] = values.astype(np.complex64 if name == "gain" else np.float32, copy=False)
    else:
        arrays["channels"] = source.astype(np.complex64, copy=False)
    if site_map:
        arrays["mast_m"] = site_map.mast_m
        arrays["outline_starts"] = starts_of([len(outline) for outline in site_map.outlines_m])
        arrays["outline_corners_m"] = np.concatenate([np.empty((0, 2)), *site_map.outlines_m])
    if errors:
        arrays["error_factors"] = np.broadcast_to(errors.factors, channels.array.elements)
        arrays["error_displacements"] = errors.displacements_wavelengths
        arrays |= {f"error_{name}": getattr(errors, name) for name in _HARDWARE_PARTS}
    write_npz(path, {name: values for name, values in arrays.items() if values is not None})


def read_channels(
    path: PathLike, array: AntennaArray | str | None = None, options: ChannelOptions | None = None
) -> ChannelSet:
    """Read a file from `write_channels`, or a complex matrix in an .npy, .npz or .mat file.

    A bare matrix needs an array, given directly or in `options`; any other file's own array is replaced by it.
    A file of rays likewise takes the bandwidth in `options`.
    Users with no signal are kept.
    """
    options = options or ChannelOptions()
    if isinstance(array, str):
        array, options = None, replace(options, array=array)
    with reading(path, "channels") as file:
        if file.is_dir():
            raise InputError("is a folder; import a DeepMIMO scenario with `beamsmith channels` first")
        return channels_from_arrays(read_arrays(file), array, options)


def channels_from_arrays(
    arrays: Mapping[str, NDArray[Any]], array: AntennaArray | None, options: ChannelOptions
) -> ChannelSet:
    """Do what `read_channels` does, for a file's arrays."""
    if "format" not in arrays:
        return checked(matrix_channels(arrays, array, options))
    check_format({key: arrays[key].tolist() for key in ("format", "version") if key in arrays}, FORMAT, VERSION)
    try:
        channels = _stored_channels(arrays)
    except KeyError as error:
        raise InputError(f"`{error.args[0]}` is missing") from error
    except (TypeError, json.JSONDecodeError) as error:
        raise InputError(f"its settings or its map are damaged ({error})") from error
    if options.frequency_hz and channels.frequency_hz and abs(options.frequency_hz / channels.frequency_hz - 1) > 1e-6:
        raise InputError(f"holds channels at {channels.frequency_hz:g} Hz, which `frequency_hz=` cannot change")
    if options.bandwidth_hz is not None:
        if not isinstance(channels.source, Paths):
            raise InputError("holds matrices at its own subcarriers, which `bandwidth_hz=` cannot change")
        channels = replace(channels, offsets_hz=band_offsets_hz(len(channels.offsets_hz), options.bandwidth_hz))
    options = replace(options, frequency_hz=channels.frequency_hz or options.frequency_hz)
    array = require_array(options, array or channels.array)
    if channels.errors and channels.errors.factors.shape != (array.elements,):
        raise InputError(
            f"holds the offsets of {channels.errors.factors.size} elements, so its array cannot be {array}"
        )
    return checked(replace(channels, array=array))


def checked(channels: ChannelSet) -> ChannelSet:
    """Refuse a set with no signal at all, or with a carrier frequency that is not in hertz."""
    if not (channels.source.gain if isinstance(channels.source, Paths) else channels.source).any():
        raise InputError(f"none of the {channels.users:,} users has any signal: every channel is zero")
    if channels.frequency_hz is not None:
        check_frequency(channels.frequency_hz)
    return channels


def _stored_channels(arrays: Mapping[str, NDArray[Any]]) -> ChannelSet:
    for name, values in arrays.items():
        if name.endswith("starts") and values.dtype.kind not in "iu":
            raise InputError(f"`{name}` must hold whole numbers")
        if values.dtype.kind in "fc":
            check_finite(values, f"`{name}`", AXES if name == "channels" else ())
    settings = json.loads(arrays["settings"].item())
    orientation = Orientation(**{name: float(value) for name, value in settings["orientation"].items()})
    source: Paths | NDArray[Any]
    if "starts" in arrays:
        reals = {field.name: real_values(arrays, field.name) for field in fields(Paths)[2:]}
        source = Paths(arrays["starts"].astype(np.int64), single_precision(arrays["gain"]), **reals)
    else:
        source = single_precision(arrays["channels"])
    site_map = errors = None
    if "mast_m" in arrays:
        corners, mast = real_values(arrays, "outline_corners_m"), real_values(arrays, "mast_m")
        if corners.shape[1:] != (2,) or mast.shape not in ((2,), (3,)):
            raise InputError("`outline_corners_m` needs two coordinates for each corner, and `mast_m` three")
        site_map = SiteMap(mast, tuple(np.split(corners, arrays["outline_starts"])[1:-1]), str(settings["map_credit"]))
    if "error_factors" in arrays:
        parts: dict[str, Any] = {name: arrays.get(f"error_{name}") for name in _HARDWARE_PARTS}
        errors = Hardware(arrays["error_factors"], real_values(arrays, "error_displacements"), **parts)
        errors.check(errors.factors.size)
    return ChannelSet(
        source,
        AntennaArray.from_json(settings["array"]),
        settings["frequency_hz"],
        stored_offsets_hz(arrays),
        orientation,
        AntennaArray.from_json(settings["user_array"]),
        site_map=site_map,
        errors=errors,
        time_s=float(settings["time_s"]),
        **per_user_values(arrays),
    )
