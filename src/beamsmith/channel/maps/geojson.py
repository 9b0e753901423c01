"""GeoJSON files (RFC 7946), whose properties are read as OpenStreetMap tags."""

import json
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import shape

from beamsmith.channel.maps.tags import KEYS, OSM_CREDIT, Feature, MapContent, is_building
from beamsmith.core.errors import InputError


def read_geojson(path: Path) -> MapContent:
    """Return the features. Where none is tagged `building`, the file is taken to be a layer of footprints."""
    content = json.loads(path.read_bytes())
    kind = content.get("type") if isinstance(content, dict) else None
    if kind not in ("FeatureCollection", "Feature"):
        raise InputError("is JSON, but not a GeoJSON FeatureCollection; export the buildings as GeoJSON or as .osm")
    features = []
    for number, entry in enumerate(content["features"] if kind == "FeatureCollection" else [content], 1):
        try:
            properties = (entry.get("properties") or {}).items()
            tags = {key.strip().lower(): str(value) for key, value in properties if value not in (None, "")}
            if entry.get("geometry"):
                features.append(Feature(tags, shape(entry["geometry"])))
        except (AttributeError, KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise InputError(f"feature {number} is not valid GeoJSON: {error}") from error
    if not (np.abs(shapely.get_coordinates([feature.shape for feature in features])) <= (180, 90)).all():
        raise InputError("its coordinates are not longitude and latitude in degrees; export it in WGS 84 (EPSG:4326)")
    if not any(is_building(feature.tags) for feature in features):
        features = [_as_footprint(feature) for feature in features]
    notice = str(content.get("copyright", ""))
    from_osm = "openstreetmap" in notice.lower() or any({"@id", "osm_id"} & set(item.tags) for item in features)
    box = content.get("bbox")  # the lowest corner and then the highest, with or without heights
    bounds = (float(box[0]), float(box[1]), float(box[len(box) // 2]), float(box[len(box) // 2 + 1])) if box else None
    return MapContent(features, bounds, OSM_CREDIT if from_osm else notice)


def _as_footprint(feature: Feature) -> Feature:
    something_else = any(key in feature.tags for key in (*KEYS, "landuse", "leisure", "boundary"))
    is_footprint = shapely.get_dimensions(feature.shape) == 2 and not something_else
    return Feature({**feature.tags, "building": "yes"}, feature.shape) if is_footprint else feature
