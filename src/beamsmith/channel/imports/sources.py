"""From any source of channels to a `ChannelSet`, with the arrays placed as the options say."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import check_frequency, require_array
from beamsmith.antenna.geometry import Orientation, angles_rad, unit_vectors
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
from beamsmith.channel.storage import channels_from_arrays, checked
from beamsmith.core.arrays import squared_magnitude
from beamsmith.core.errors import InputError
from beamsmith.core.files import reading
from beamsmith.io.matrices import MATRIX_SUFFIXES, read_arrays

MODELS = {"tr38901": "uma", "tr38901-uma": "uma", "tr38901-umi": "umi", "uma": "uma", "umi": "umi"}

_MODEL_USERS = 2000
_USERS_FOR_A_BEARING = 2000
_UNTRACED_GAIN, _MOST_UNTRACED_SHARE = 0.01, 0.1  # a flat array may turn by 18°, which opens only its endfire

_log = logging.getLogger("beamsmith")


def read_source(
    source: Any, layout: ChannelOptions, options: SourceOptions, rng: np.random.Generator
) -> tuple[ChannelSet, str]:
    """Return the channels of a file, a folder, a name in `MODELS` or Sionna's objects, and the kind of source."""
    if layout.frequency_hz is not None:
        check_frequency(layout.frequency_hz)
    if not isinstance(source, str | PathLike):
        return _from_sionna(sionna_arrays(source), layout, options)
    if str(source).lower() in MODELS and not Path(source).exists():
        return _from_model(MODELS[str(source).lower()], layout, options, rng)
    options.refuse(("radius_m", "height_m", "indoor_share"), "is for TR 38.901 only")
    return _from_file(Path(source), layout, options)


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
            placed = _placed(channels, layout, options)
            if placed.orientation != channels.orientation:
                _check_turn(channels_from_arrays(arrays, None, ChannelOptions()), placed)
            return placed, "Channel file"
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


def _check_turn(stored: ChannelSet, turned: ChannelSet) -> None:
    """Refuse to face where the tracer's element radiated next to nothing, since it kept no rays there."""
    if stored.site_map is None or not stored.site_map.outlines_m:  # only a trace has buildings
        return
    directions = unit_vectors(np.arccos(np.linspace(-0.99, 0.99, 45))[:, None], np.radians(np.arange(1, 360, 2)))
    before, after = (
        each.array.element.gain(*angles_rad(directions @ each.orientation.rotation)) for each in (stored, turned)
    )
    if after[before < _UNTRACED_GAIN * after].sum() > _MOST_UNTRACED_SHARE * after.sum():
        raise InputError("was traced with the array facing elsewhere, so it lacks the rays for this turn; trace again")


def warn_if_facing_away(channels: ChannelSet) -> None:
    """Name a better bearing if most of the power, with every user counted alike, leaves behind the array."""
    paths = channels.source
    if not isinstance(paths, Paths):
        return
    paths = paths.subset(np.arange(0, paths.users, paths.users // _USERS_FOR_A_BEARING + 1))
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
