"""A scenario's map, and the correction that a drive test gives it."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.maps.reader import read_map
from beamsmith.core.errors import InputError
from beamsmith.core.files import check_format, reading
from beamsmith.network.scenario.settings import InputFile, LayoutSettings

CORRECTION_FORMAT, CORRECTION_VERSION = "beamsmith-correction", 1
_REACH_M = 30_000.0  # from the origin; the projection keeps lengths to a few mm a kilometre that far

_district = cache(generate_district)
_latest: dict[tuple[InputFile, tuple[float, float] | None, float], CityMap] = {}


def input_file(path: Path, kind: str) -> InputFile:
    """Name a file by its content."""
    with reading(path, kind) as file, file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return InputFile(name=path.name, sha256=digest, path=str(path.resolve()))


def read_correction(path: Path) -> dict[str, Any]:
    """Return the settings that a drive test fitted."""
    with reading(path, "a drive test's correction") as file:
        content = json.loads(file.read_bytes())
        check_format(content, CORRECTION_FORMAT, CORRECTION_VERSION)
        return {f"channel.{key}": content[key] for key in ("wall_loss_db", "sector_offsets_db")}


def city_of(layout: LayoutSettings) -> CityMap | None:
    """Return the map, in metres from `layout.origin`, or None if there is none."""
    return None if layout.map is None else read_city(layout.map, layout.origin, layout.building_height_m)


def read_city(source: InputFile | str, origin_deg: tuple[float, float] | None, height_m: float) -> CityMap:
    """Read a map about an origin, which by default is its middle. The latest is kept, under the origin that it got."""
    if isinstance(source, str):
        return _district()
    if (city := _latest.get((source, origin_deg, height_m))) is None:
        if input_file(Path(source.path), "a map").sha256 != source.sha256:
            raise InputError(f"{source.path}: has changed since the scenario was loaded")
        city = read_map(source.path, origin_deg, height_m, _REACH_M)
        _latest.clear()
        _latest.update({(source, origin, height_m): city for origin in (origin_deg, city.origin_deg)})
    return city
