"""OpenStreetMap files, XML or PBF.

Osmium's own area builder needs sorted files with positive ids, and drops outlines that an export clipped.
So relations, ways and nodes are read in separate passes, and Shapely assembles the areas.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import osmium
import shapely

from beamsmith.channel.maps.tags import KEYS, OSM_CREDIT, Feature, MapContent, is_area, is_street

PACKED_FORMATS = {".pbf": "pbf", ".gz": "osm.gz", ".bz2": "osm.bz2"}
_Points = list[tuple[float, float]]


def read_osm(path: Path) -> MapContent:
    """Return the buildings, building parts, water and streets."""
    source = osmium.io.File(str(path.resolve()), PACKED_FORMATS.get(path.suffix.lower(), "osm"))
    relations = [
        (tags, [member.ref for member in relation.members if member.type == "w"])
        for relation in _tagged(source, osmium.osm.RELATION)
        if is_area(tags := dict(relation.tags)) and tags.get("type") == "multipolygon"
    ]
    ways = [
        (tags, [node.ref for node in way.nodes])
        for way in _tagged(source, osmium.osm.WAY)
        if is_area(tags := dict(way.tags)) or is_street(tags)
    ]
    member_ids = {member for _, members in relations for member in members}
    members = {way.id: [node.ref for node in way.nodes] for way in _with_ids(source, osmium.osm.WAY, member_ids)}
    node_ids = {node for _, nodes in ways for node in nodes}.union(*members.values())
    places = {
        node.id: (location.lon, location.lat)
        for node in _with_ids(source, osmium.osm.NODE, node_ids)
        if (location := node.location).valid()
    }

    def located(nodes: Sequence[int]) -> _Points:
        return [places[node] for node in nodes if node in places]

    features = []
    for tags, nodes in ways:
        points = located(nodes)
        if is_area(tags):
            features.append(Feature(tags, _ring_area(points), len(points) < len(nodes)))
        else:
            features.append(Feature(tags, _unbroken_lines([places.get(node) for node in nodes])))
    for tags, way_ids in relations:
        present = [members[way] for way in dict.fromkeys(way_ids) if way in members]
        clipped = len(present) < len(set(way_ids)) or any(node not in places for nodes in present for node in nodes)
        features.append(Feature(tags, _multipolygon([located(nodes) for nodes in present]), clipped))

    box = osmium.FileProcessor(source, osmium.osm.NOTHING).header.box()
    bounds = (box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat) if box.valid() else None
    return MapContent(features, bounds, OSM_CREDIT)


def _tagged(source: osmium.io.File, kind: osmium.osm.osm_entity_bits) -> Iterator[Any]:
    entities: Iterable[Any] = osmium.FileProcessor(source, kind).with_filter(osmium.filter.KeyFilter(*KEYS))
    return (entity for entity in entities if entity.visible)


def _with_ids(source: osmium.io.File, kind: osmium.osm.osm_entity_bits, ids: Collection[int]) -> Iterator[Any]:
    return (entity for entity in (osmium.FileProcessor(source, kind) if ids else ()) if entity.id in ids)


def _ring_area(points: _Points) -> shapely.Geometry:
    """Close a ring, straight across any part that is missing."""
    return shapely.Polygon(points if len(set(points)) >= 3 else None)


def _multipolygon(ways: Sequence[_Points]) -> shapely.Geometry:
    """Join ways into rings. A ring inside another is a courtyard, whatever its role says."""
    chains = shapely.line_merge(shapely.MultiLineString([points for points in ways if len(points) > 1]))
    area = shapely.Polygon()
    for chain in shapely.get_parts(chains):
        area ^= shapely.make_valid(_ring_area(list(chain.coords)), method="structure", keep_collapsed=False)
    return area


def _unbroken_lines(points: Sequence[tuple[float, float] | None]) -> shapely.Geometry:
    """Cut a street where its nodes are missing, because a straight bridge over the gap could cross anything."""
    runs: list[_Points] = [[]]
    for point in points:
        if point is None:
            runs.append([])
        else:
            runs[-1].append(point)
    return shapely.MultiLineString([run for run in runs if len(run) > 1])
