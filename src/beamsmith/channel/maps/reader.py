"""From a map file to a city in metres around the site."""

from collections.abc import Callable
from dataclasses import replace
from json import JSONDecodeError
from pathlib import Path

import numpy as np
import shapely

from beamsmith.channel.maps import tags as osm_tags
from beamsmith.channel.maps.city import MAX_HEIGHT_M, Building, CityMap, MapCounts, Street
from beamsmith.channel.maps.geojson import read_geojson
from beamsmith.channel.maps.osm import PACKED_FORMATS, read_osm
from beamsmith.channel.maps.properties import with_usual_tags
from beamsmith.channel.maps.tags import Feature, MapContent, Tags
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.io.projection import check_site, to_metres

DEFAULT_HEIGHT_M = 15.0
DEFAULT_REACH_M = 2000.0
MAX_TEXT_BYTES = 200_000_000
MAX_PACKED_BYTES = 20_000_000
# Parts that cover this much of an outline describe the whole building. What is left over is a sliver.
_COVERED_SHARE = 0.9
_HIGHEST_OVERHANG_M = 30.0  # a part that starts higher is more likely to stand on a podium that only the outline gives
_SMALLEST_AREA_M2 = 0.25
# No building is this wide. Such an outline has a misplaced point, and would cut a wall through the whole map.
_WIDEST_M = 10_000.0
# A file that states no bounds ends a street's width beyond its outermost buildings, or beyond a site near them.
_MARGIN_M = 25.0
_NEAR_M = 100.0


def read_map(
    path: PathLike,
    site_deg: tuple[float, float] | None,
    default_height_m: float = DEFAULT_HEIGHT_M,
    reach_m: float = DEFAULT_REACH_M,
) -> CityMap:
    """Read what lies within `reach_m` of the site (latitude, longitude), which becomes x = y = 0.

    With no site, the middle of the map is taken. The map ends at its stated bounds, or else 25 m beyond its buildings.

    - `height` is metres, or feet and inches. `building:levels` or `floors` give 3 m for each level, plus the roof.
    - With neither, huts and garages are 3 m high, canopies and bungalows 4.5 m, houses 7 m, and others the default.
    - Canopies, bridges and anything with a `min_height` are open underneath.
    - A `building:part` replaces the outline where it stands, or the whole outline if parts cover 90 % of it.
    - Underground, demolished and proposed buildings are left out.
    - An outline with missing nodes is closed across the gap. One of under three points or over 10 km is left out.
    """
    check_site(*site_deg or (0, 0))
    check_range("the default building height in metres", default_height_m, 1, MAX_HEIGHT_M)
    with reading(path, "a map") as file:
        content = _content_of(file)
        content = replace(content, features=with_usual_tags(content.features))
        site_deg = site_deg or _middle_deg(content)
        content = _without_strays(content, site_deg)
        extent = _extent_around(content, site_deg)
        shapes = _projected([feature.shape for feature in content.features], site_deg)
        near = shapely.dwithin(shapes, shapely.Point(0, 0), reach_m) | shapely.is_empty(shapes)
        features = [
            replace(item, shape=shape) for item, shape, kept in zip(content.features, shapes, near, strict=True) if kept
        ]
        buildings, survey = _buildings(features, default_height_m)
        if not buildings:
            raise InputError(f"has no buildings above ground within {reach_m:,.0f} m of the site; check the site")
    streets = tuple(
        Street(line, osm_tags.is_footway(feature.tags))
        for feature in features
        if osm_tags.is_street(feature.tags) and shapely.get_dimensions(feature.shape) == 1
        for line in shapely.get_parts(feature.shape)
    )
    water = tuple(area.shape for area in _areas(features, osm_tags.is_water) if not area.clipped)
    return CityMap(buildings, extent, streets, water, content.credit, site_deg, survey, reach_m)


def _content_of(file: Path) -> MapContent:
    largest = MAX_PACKED_BYTES if file.suffix.lower() in PACKED_FORMATS else MAX_TEXT_BYTES
    if file.stat().st_size > largest:
        raise InputError(
            f"is over {largest // 10**6} MB; cut out the site's surroundings first, as `osmium extract` does"
        )
    if file.is_dir():
        raise InputError("is a folder; give an .osm, .osm.pbf or .geojson file")
    try:
        return read_geojson(file) if file.suffix.lower() in (".geojson", ".json") else read_osm(file)
    except (RuntimeError, JSONDecodeError) as error:
        raise InputError(
            f"is truncated, damaged or not a map ({error}); download or export it again as .osm, .osm.pbf or .geojson"
        ) from error


def _middle_deg(content: MapContent) -> tuple[float, float]:
    """Return the median corner of the buildings, which no stray point moves."""
    corners = shapely.get_coordinates([item.shape for item in content.features if osm_tags.is_built(item.tags)])
    longitude, latitude = np.quantile(corners, 0.5, axis=0, method="lower").round(5) if len(corners) else (0, 0)
    return float(latitude), float(longitude)


def _projected(shapes: shapely.Geometry, site_deg: tuple[float, float]) -> shapely.Geometry:
    return shapely.transform(shapes, lambda points: to_metres(points, site_deg))


def _without_strays(content: MapContent, site_deg: tuple[float, float]) -> MapContent:
    """Empty the outlines that are too wide to be buildings, so that they count as unusable."""
    west, south, east, north = shapely.bounds(_projected([item.shape for item in content.features], site_deg)).T
    features = [
        replace(item, shape=shapely.Polygon()) if wide and osm_tags.is_built(item.tags) else item
        for item, wide in zip(content.features, np.maximum(east - west, north - south) > _WIDEST_M, strict=True)
    ]
    return replace(content, features=features)


def _extent_around(content: MapContent, site_deg: tuple[float, float]) -> shapely.Polygon:
    """Return the area that the map describes, in metres, and refuse a site outside it."""
    outlines = [
        feature.shape
        for feature in content.features
        if osm_tags.is_built(feature.tags)
        if shapely.get_dimensions(feature.shape) == 2 and not feature.shape.is_empty
    ]
    if not outlines:
        raise InputError("has no buildings; export the area again with its `building` outlines and their nodes")
    west, south, east, north = content.bounds_deg or shapely.total_bounds(outlines)
    box, site = shapely.box(west, south, east, north).segmentize(0.01), shapely.Point(0, 0)

    def extent(origin_deg: tuple[float, float]) -> shapely.Polygon:
        area = _projected(box, origin_deg)
        if content.bounds_deg is None and area.dwithin(site, _NEAR_M):
            return (area | site).envelope.buffer(_MARGIN_M, join_style="mitre")
        return area

    if extent(site_deg).intersects(site):
        return extent(site_deg)
    latitude, longitude = site_deg
    if abs(longitude) <= 90 and extent((longitude, latitude)).intersects(site):
        advice = f"latitude and longitude look swapped, so try {longitude},{latitude}"
    else:
        advice = f"choose one inside it, whose centre is {(south + north) / 2:.5f},{(west + east) / 2:.5f}"
    raise InputError(
        f"the site {latitude},{longitude} is outside the map, which spans latitudes {south:.5f} to {north:.5f} "
        f"and longitudes {west:.5f} to {east:.5f}; {advice}"
    )


def _areas(features: list[Feature], wanted: Callable[[Tags], bool]) -> list[Feature]:
    """Return the wanted areas, with rings that cross themselves repaired."""
    return [
        replace(feature, shape=shapely.make_valid(feature.shape, method="structure", keep_collapsed=False))
        for feature in features
        if wanted(feature.tags) and shapely.get_dimensions(feature.shape) == 2
    ]


def _buildings(features: list[Feature], default_height_m: float) -> tuple[tuple[Building, ...], MapCounts]:
    """Turn outlines and parts into prisms. Parts that stand on the ground replace the outline where they stand."""
    mapped = _areas(features, osm_tags.is_built)
    above = [area for area in mapped if not osm_tags.is_underground(area.tags)]
    outlines = [area for area in above if osm_tags.is_building(area.tags) and not area.shape.is_empty]
    parts = [area for area in above if osm_tags.is_building_part(area.tags) and not area.shape.is_empty]
    centres = np.array([part.shape.point_on_surface() for part in parts], dtype=object)
    owner_of = dict(shapely.STRtree([area.shape for area in outlines]).query(centres, "within").T.tolist())

    prisms: list[Building] = []
    assumed = 0

    def add(shape: shapely.Geometry, *sources: Tags) -> float:
        """Add prisms with the first height that `sources` state, and return their base."""
        nonlocal assumed
        stated_m = next(filter(None, map(osm_tags.stated_height_m, sources)), None)
        assumed += stated_m is None
        height_m = stated_m or osm_tags.assumed_height_m(sources[-1], default_height_m)
        base_m, top_m = osm_tags.vertical_span_m(sources[0], height_m)
        pieces = shapely.get_parts(shapely.get_parts(shape))  # a collection may hold multipolygons
        prisms.extend(Building(piece, top_m, base_m) for piece in pieces if piece.area >= _SMALLEST_AREA_M2)
        return base_m

    grounded: dict[int | None, list[shapely.Geometry]] = {}
    raised: dict[int | None, list[shapely.Geometry]] = {}
    for index, part in enumerate(parts):
        owner = owner_of.get(index)
        base_m = add(part.shape, part.tags, part.tags if owner is None else outlines[owner].tags)
        if not base_m or (base_m <= _HIGHEST_OVERHANG_M and part.tags["building:part"] != "roof"):
            (raised if base_m else grounded).setdefault(owner, []).append(part.shape)
    for index, outline in enumerate(outlines):
        rest = outline.shape - shapely.union_all(grounded[index]) if index in grounded else outline.shape
        # Where the parts describe the whole building, there is air under those that are raised.
        if index in grounded and index in raised:
            beside = rest - shapely.union_all(raised[index])
            rest = beside if beside.area <= (1 - _COVERED_SHARE) * outline.shape.area else rest
        if rest.area > (1 - _COVERED_SHARE) * outline.shape.area:
            add(rest, outline.tags)
    clipped = sum(area.clipped for area in above)
    unusable = len(above) - len(outlines) - len(parts)
    return tuple(prisms), MapCounts(len(outlines), len(parts), assumed, clipped, unusable, len(mapped) - len(above))
