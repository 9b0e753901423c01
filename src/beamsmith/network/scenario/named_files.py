"""The files that a scenario's settings name, turned into their contents or their digests."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beamsmith.antenna.catalogue import read_catalogue
from beamsmith.core.files import check_format, reading
from beamsmith.core.validation import validated
from beamsmith.network.scenario.city import read_city
from beamsmith.network.scenario.input_file import InputFile
from beamsmith.network.scenario.settings import DISTRICT, LayoutSettings
from beamsmith.network.scenario.sites import read_sites
from beamsmith.network.scenario.watts import read_watts

CORRECTION_FORMAT, CORRECTION_VERSION = "beamsmith-correction", 1

_UNSET = "none"  # TOML has no null


def with_files(values: Mapping[str, Any], changes: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return the `changes` to these `values` with no file's name left in them, so that a changed file is noticed."""
    resolved = {key: None if value == _UNSET else value for key, value in changes.items()}
    if isinstance(name := resolved.get("layout.map"), str | Path) and name != DISTRICT:
        resolved["layout.map"] = InputFile.at(folder / name, "a map")
    if isinstance(name := resolved.get("traffic.table"), str | Path):
        resolved["traffic.table"] = InputFile.at(folder / name, "a table of traffic")
    if (name := resolved.pop("channel.correction", None)) is not None:
        resolved = _read_correction(folder / str(name)) | resolved
    if isinstance(offsets := resolved.get("channel.sector_offsets_db"), Mapping):
        resolved["channel.sector_offsets_db"] = tuple(offsets.items())
    if isinstance(name := resolved.get("power.table"), str | Path):
        watts = {f"power.{key}": value for key, value in read_watts(folder / name)._asdict().items()}
        resolved = watts | resolved | {"power.table": InputFile.at(folder / name, "a table of measured power")}
    if isinstance(name := resolved.get("layout.sites"), str | Path):
        resolved |= _placed_sites(folder / name, {**values, **resolved}, resolved)
    if isinstance(name := resolved.get("antenna.catalogue"), str | Path):
        resolved["antenna.catalogue"] = read_catalogue(folder / name).to_json()
    return resolved


def _read_correction(path: Path) -> dict[str, Any]:
    with reading(path, "a drive test's correction") as file:
        content = json.loads(file.read_bytes())
        check_format(content, CORRECTION_FORMAT, CORRECTION_VERSION)
        return {f"channel.{key}": content[key] for key in ("wall_loss_db", "sector_offsets_db")}


def _placed_sites(path: Path, values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Read the sites about an origin. On a map that is the map's middle, so that no site's move shifts the others."""
    city = values.get("layout.map")
    is_new = "layout.map" in changes or city is None
    asked = {"origin": (changes if is_new else values).get("layout.origin")}
    asked |= {"building_height_m": values["layout.building_height_m"]} if "layout.building_height_m" in values else {}
    layout = validated(LayoutSettings, asked, "layout")
    origin_deg = layout.origin
    if origin_deg is None and isinstance(city, InputFile):
        origin_deg = read_city(city, None, layout.building_height_m).origin_deg
    sites, origin_deg = read_sites(path, origin_deg)
    return {"layout.sites": sites, "layout.origin": origin_deg or layout.origin}
