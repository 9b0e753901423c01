"""A scenario's map."""

from functools import cache

from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.maps.reader import read_map
from beamsmith.network.scenario.input_file import InputFile
from beamsmith.network.scenario.settings import LayoutSettings

_REACH_M = 30_000.0  # from the origin; the projection keeps lengths to a few mm a kilometre that far

_district = cache(generate_district)
_latest: dict[tuple[InputFile, tuple[float, float] | None, float], CityMap] = {}


def city_of(layout: LayoutSettings) -> CityMap | None:
    """Return the map, in metres from `layout.origin`, or None if there is none."""
    return None if layout.map is None else read_city(layout.map, layout.origin, layout.building_height_m)


def read_city(source: InputFile | str, origin_deg: tuple[float, float] | None, height_m: float) -> CityMap:
    """Read a map about an origin, which by default is its middle. The latest is kept, under the origin that it got."""
    if isinstance(source, str):
        return _district()
    if (city := _latest.get((source, origin_deg, height_m))) is None:
        with source.as_loaded() as path:
            city = read_map(path, origin_deg, height_m, _REACH_M)
        _latest.clear()
        _latest.update({(source, origin, height_m): city for origin in (origin_deg, city.origin_deg)})
    return city
