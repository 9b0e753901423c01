"""`beamsmith trace`: from a map to a site's channels."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.antenna.array_files import require_array
from beamsmith.antenna.options import ArrayOptions
from beamsmith.channel.maps.reader import DEFAULT_HEIGHT_M, DEFAULT_REACH_M, read_map
from beamsmith.channel.raytrace.first_run import compiling_diffraction
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.site import DEFAULT_ARRAY, TracedSite, trace_site
from beamsmith.channel.raytrace.tracer import Propagation
from beamsmith.channel.raytrace.users import Placement, Users, read_users
from beamsmith.channel.storage import check_channel_output, write_channels
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.core.guard import guarding_inputs

# Buildings this far beyond the users still reflect toward them.
_SURROUNDINGS_M = 300.0


@dataclass(frozen=True)
class Overpass:
    """Where a map comes from when no file is given. `channel.maps.overpass.download_map` gives the defaults."""

    endpoint: str | None = None
    cache_folder: PathLike | None = None
    refresh: bool = False


@guarding_inputs()
def trace(
    map_file: PathLike | Overpass,
    site_deg: tuple[float, float],
    mast: Mast | None = None,
    placement: Placement | None = None,
    *,
    positions: PathLike | Users | None = None,
    sheet: str | None = None,
    array: AntennaArray | ArrayOptions | str = DEFAULT_ARRAY,
    user_array: AntennaArray | str = SINGLE_ANTENNA,
    propagation: Propagation | None = None,
    default_height_m: float = DEFAULT_HEIGHT_M,
    seed: int = 0,
    output: PathLike | None = None,
) -> TracedSite:
    """Trace the users around the site (latitude, longitude), and write their channels if `output` is given.

    `map_file` is an .osm, .osm.pbf or GeoJSON file, or `Overpass()` to download the area. Users are drawn as
    `placement` says, unless `positions` lists them. An `array` that names no element gets back-baffled ones.
    """
    placement, propagation = placement or Placement(), propagation or Propagation()
    if not isinstance(array, AntennaArray):
        options = ArrayOptions(array) if isinstance(array, str) else array
        array = require_array(replace(options, frequency_hz=propagation.frequency_hz), base=DEFAULT_ARRAY)
    user_array = AntennaArray.parse(user_array) if isinstance(user_array, str) else user_array
    check_channel_output(output)
    if sheet is not None and positions is None:
        raise InputError("a sheet belongs to a workbook of users; name that with `positions=`")
    reach_m = placement.radius_m + _SURROUNDINGS_M
    if isinstance(map_file, Overpass):
        from beamsmith.channel.maps.overpass import download_map

        map_file = download_map(site_deg, reach_m, map_file.endpoint, map_file.cache_folder, map_file.refresh)
    city = read_map(map_file, site_deg, default_height_m, max(reach_m, DEFAULT_REACH_M))
    if positions is not None and not isinstance(positions, Users):
        positions = read_users(positions, city, placement.height_m, sheet)
    users = placement if positions is None else positions
    with compiling_diffraction(propagation.diffraction):
        site = trace_site(city, mast or Mast(), users, np.random.default_rng(seed), array, user_array, propagation)
    if output is not None:
        write_channels(site.channels, output)
    return site
