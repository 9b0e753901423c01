"""What OpenStreetMap's tags say about a shape. GeoJSON properties are read the same way."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import shapely

from beamsmith.channel.maps.city import MAX_HEIGHT_M

Tags: TypeAlias = Mapping[str, str]

OSM_CREDIT = "© OpenStreetMap contributors, ODbL"
KEYS = ("building", "building:part", "highway", "natural", "waterway")
LEVEL_HEIGHT_M = 3.0
_CANOPY_THICKNESS_M = 0.5
_NO, _YES = {"no", "false", "0", "0.0", "n", "none", "null", "nan"}, {"yes", "true", "1"}
_NOT_THERE = {"demolished", "destroyed", "razed", "removed", "collapsed", "proposed", "planned"}
_BRIDGES = {"bridge", "skyway", "skybridge"}
_BRIDGE_CLEARANCE_M = 5.0  # the usual headroom over a road
_CANOPIES = {"roof", "carport"}
_TYPICAL_HEIGHTS_M = {
    **dict.fromkeys(("hut", "shed", "kiosk", "garage", "garages", "cabin", "tent", "toilets", "service", "ruins"), 3.0),
    **dict.fromkeys((*_CANOPIES, "bungalow"), 4.5),
    **dict.fromkeys(("house", "detached", "semidetached_house", "terrace"), 7.0),
}
_FOOTWAYS = {"footway", "pedestrian", "path", "steps", "cycleway", "living_street"}
_ROADS = {"motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential", "service", "busway"}
_NUMBER = r"(\d+(?:\.\d*|,\d{1,2})?|\.\d+)"
_METRES = re.compile(rf"{_NUMBER}\s*(?:m|met(?:er|re)s?)?")
_FEET = re.compile(rf"{_NUMBER}\s*(?:ft|feet|foot|['′])\s*(?:{_NUMBER}\s*(?:in|[\"″]))?")


@dataclass(frozen=True)
class Feature:
    """A tagged area or line in longitude and latitude. It is `clipped` if the file lacks some of its points."""

    tags: Tags
    shape: shapely.Geometry
    clipped: bool = False


@dataclass(frozen=True)
class MapContent:
    """What a map file holds. `bounds_deg` is (west, south, east, north), if the file states it."""

    features: list[Feature]
    bounds_deg: tuple[float, float, float, float] | None
    credit: str


def length_m(text: str) -> float | None:
    """Read a length in metres or in feet and inches. Anything else gives None.

    >>> [length_m(text) for text in ("156 m", "12,5", "100 ft", "10'6\\"", "tall")]
    [156.0, 12.5, 30.48, 3.2004, None]
    """
    text = text.strip().lower()
    if match := _METRES.fullmatch(text):
        return float(match[1].replace(",", "."))
    if match := _FEET.fullmatch(text):
        feet, inches = (float(number.replace(",", ".")) for number in match.groups("0"))
        return round(0.3048 * feet + 0.0254 * inches, 6)
    return None


def first_number(tags: Tags, *keys: str) -> float | None:
    return next((value for key in keys if (value := length_m(tags.get(key, ""))) is not None), None)


def _has(tags: Tags, key: str) -> bool:
    return tags.get(key, "no").lower() not in _NO


def _stands(tags: Tags, key: str) -> bool:
    """Whether the shape is a `key` today, and not one that is only planned or has gone."""
    states = (tags.get(name, "").lower() for name in (key, "status", "state", "lifecycle"))
    return (
        _has(tags, key)
        and _NOT_THERE.isdisjoint(states)
        and _YES.isdisjoint(tags.get(n, "").lower() for n in _NOT_THERE)
    )


def is_building(tags: Tags) -> bool:
    return _stands(tags, "building")


def is_building_part(tags: Tags) -> bool:
    return _stands(tags, "building:part") and not is_building(tags)


def is_built(tags: Tags) -> bool:
    return is_building(tags) or is_building_part(tags)


def is_water(tags: Tags) -> bool:
    return tags.get("natural") == "water" or tags.get("waterway") in ("dock", "riverbank")


def is_area(tags: Tags) -> bool:
    return is_built(tags) or is_water(tags)


def is_footway(tags: Tags) -> bool:
    return tags.get("highway") in _FOOTWAYS


def is_street(tags: Tags) -> bool:
    """Whether this is a road or footway in the open."""
    travelled = is_footway(tags) or tags.get("highway", "").removesuffix("_link") in _ROADS
    return travelled and not (_has(tags, "tunnel") or _has(tags, "indoor") or is_underground(tags))


def is_underground(tags: Tags) -> bool:
    """`layer` only orders overlapping shapes, so it counts only from −2 down, and where no height is stated."""
    if "underground" in (tags.get("location"), tags.get("building"), tags.get("parking")) or _has(
        tags, "is_underground"
    ):
        return True
    sunk = bool(re.fullmatch(r"-[2-9]", tags.get("layer", "")) or re.fullmatch(r"(-\d;?)+", tags.get("level", "")))
    return stated_height_m(tags) is None and (sunk or first_number(tags, "building:levels") == 0)


def stated_height_m(tags: Tags) -> float | None:
    """Return the roof's height from `height`, else from the levels, else None."""
    levels = first_number(tags, "building:levels", "levels") or 0
    roof_m = first_number(tags, "roof:height") or LEVEL_HEIGHT_M * (first_number(tags, "roof:levels") or 0)
    heights_m = first_number(tags, "height", "building:height"), levels and LEVEL_HEIGHT_M * levels + roof_m
    return next((height for height in heights_m if height and height <= MAX_HEIGHT_M), None)


def is_bridge(tags: Tags) -> bool:
    return _has(tags, "bridge") or not _BRIDGES.isdisjoint((tags.get("building"), tags.get("building:part")))


def assumed_height_m(tags: Tags, default_m: float) -> float:
    """Return a typical height for small kinds of building, else the default."""
    return LEVEL_HEIGHT_M if is_bridge(tags) else _TYPICAL_HEIGHTS_M.get(tags.get("building", ""), default_m)


def vertical_span_m(tags: Tags, height_m: float) -> tuple[float, float]:
    """Return the base and the top.

    A canopy is a thin slab, a bridge clears the road, and a base at or above the roof gets one level on top.
    """
    base_m = first_number(tags, "min_height", "building:min_height")
    if base_m is None:
        base_m = LEVEL_HEIGHT_M * (first_number(tags, "building:min_level") or 0)
    if not base_m and is_bridge(tags):
        base_m = max(LEVEL_HEIGHT_M * (first_number(tags, "level") or 0), _BRIDGE_CLEARANCE_M)
    if not base_m and _CANOPIES & {tags.get("building"), tags.get("building:part")}:
        base_m = max(height_m - _CANOPY_THICKNESS_M, 0)
    base_m = min(base_m, MAX_HEIGHT_M - LEVEL_HEIGHT_M)
    return base_m, height_m if height_m > base_m else base_m + LEVEL_HEIGHT_M
