"""GeoJSON files (RFC 7946), whose properties are read as OpenStreetMap tags."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from beamsmith.channel.maps.tags import KEYS, OSM_CREDIT, Feature, MapContent, is_building
from beamsmith.core.errors import InputError
from beamsmith.io.projection import to_wgs84

_PACKED = ("other_tags", "all_tags", "tags")
_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)"\s*(?:=>|:)\s*"((?:[^"\\]|\\.)*)"')
_OTHER_THINGS = (*KEYS, "landuse", "leisure", "boundary")


def read_geojson(path: Path) -> MapContent:
    """Return the features. Where none is tagged `building`, the file is taken to be a layer of footprints."""
    content = json.loads(path.read_bytes())
    kind = content.get("type") if isinstance(content, dict) else None
    if kind not in ("FeatureCollection", "Feature"):
        raise InputError("is JSON, but not a GeoJSON FeatureCollection; export the buildings as GeoJSON or as .osm")
    features = []
    for number, entry in enumerate(content["features"] if kind == "FeatureCollection" else [content], 1):
        try:
            tags = _tags_of(entry.get("properties") or {})
            if entry.get("geometry"):
                features.append(Feature(tags, shape(entry["geometry"])))
        except (AttributeError, KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise InputError(f"feature {number} is not valid GeoJSON: {error}") from error
    box = content.get("bbox")  # the lowest corner and then the highest, with or without heights
    frame = shapely.box(*box[:2], *box[len(box) // 2 :][:2]) if box else shapely.Polygon()
    shapes = [frame, *(feature.shape for feature in features)]
    if system := content.get("crs"):  # which GeoJSON had before RFC 7946, and GIS tools still write
        details = system["properties"]
        name = details.get("name") or f"EPSG:{details.get('code')}"
        shapes = shapely.transform(shapes, lambda points: to_wgs84(points, name))
    if not (np.abs(shapely.get_coordinates(shapes[1:])) <= (180, 90)).all():
        raise InputError(
            "its coordinates are not longitude and latitude, and no `crs` member says what they are; "
            "export it in WGS 84 (EPSG:4326)"
        )
    features = [Feature(feature.tags, shape) for feature, shape in zip(features, shapes[1:], strict=True)]
    if not any(is_building(feature.tags) for feature in features):
        features = [_as_footprint(feature) for feature in features]
    notice = str(content.get("copyright", ""))
    from_osm = "openstreetmap" in notice.lower() or any({"@id", "osm_id"} & set(item.tags) for item in features)
    return MapContent(features, shapes[0].bounds if box else None, OSM_CREDIT if from_osm else notice)


def _tags_of(properties: dict[str, Any]) -> dict[str, str]:
    """Also unpack the tags that GDAL packs into `other_tags`, and that osmtogeojson nests in `tags`."""
    tags: dict[str, str] = {}
    for key, value in properties.items():
        if key in _PACKED and value:
            tags = _tags_of(value if isinstance(value, dict) else dict(_PAIR.findall(str(value)))) | tags
        elif value not in (None, ""):
            tags[key.strip().lower()] = str(value)
    return tags


def _as_footprint(feature: Feature) -> Feature:
    something_else = any(key in _OTHER_THINGS or re.search(":building$|^building.part", key) for key in feature.tags)
    is_footprint = (
        shapely.get_dimensions(feature.shape) == 2
        and not something_else
        and feature.tags.get("man_made") not in ("bridge", "pier")
    )
    return Feature({**feature.tags, "building": "yes"}, feature.shape) if is_footprint else feature
