"""Map files: the real ones, and small ones that hold one difficulty each."""

import gzip
import json

import numpy as np
import pytest
import shapely

from beamsmith.channel.maps import reader
from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.core.errors import InputError
from beamsmith.io.options import table_options
from beamsmith.io.projection import to_metres

SITE = (10.0, 20.0)
DEGREE = 1e-4  # the unit of the small maps, about 11 m
SQUARE = [(1, 1), (5, 1), (5, 5), (1, 5)]
UNIT_M2 = 10.964 * 11.061


def osm(*shapes, relation=None, missing=(), sign=1, ways_first=False):
    """Return XML for shapes given as (corners, tags). A shape is closed unless its tags are None."""
    numbers = {corner: sign * n for n, corner in enumerate(sorted({c for corners, _ in shapes for c in corners}), 1)}

    def tagged(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in (tags or {}).items())

    nodes = [
        f'<node id="{number}" lon="{SITE[1] + DEGREE * x:.7f}" lat="{SITE[0] + DEGREE * y:.7f}"/>'
        for (x, y), number in numbers.items()
        if (x, y) not in missing
    ]
    ways = []
    for number, (corners, tags) in enumerate(shapes, 1):
        references = "".join(f'<nd ref="{numbers[corner]}"/>' for corner in corners + corners[: tags is not None])
        ways.append(f'<way id="{sign * number}">{references}{tagged(tags)}</way>')
    if relation:
        members = "".join(f'<member type="way" ref="{sign * (n + 1)}" role=""/>' for n in range(len(shapes)))
        ways.append(f'<relation id="{sign}">{members}{tagged({"type": "multipolygon"} | relation)}</relation>')
    return f'<osm version="0.6">{"".join(ways[::-1] + nodes if ways_first else nodes + ways)}</osm>'


def geojson(properties, corners=SQUARE, **members):
    ring = [[SITE[1] + DEGREE * x, SITE[0] + DEGREE * y] for x, y in [*corners, corners[0]]]
    feature = {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    return json.dumps({"type": "FeatureCollection", "features": [feature], **members})


@pytest.fixture
def load(tmp_path):
    def read(text, name="map.osm", site=SITE, **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_map(tmp_path / name, site, **options)

    return read


def solids(city):
    return sorted((round(b.outline.area / UNIT_M2, 1), b.base_m, b.height_m) for b in city.buildings)


@pytest.mark.parametrize(
    ("name", "site", "outlines", "clipped", "underground", "tallest_m"),
    [
        ("canarywharf.osm", (51.50375, -0.01843), 83 + 41, 0, 0, 235),
        ("ucla.osm", (34.072, -118.4435), 145 + 8, 0, 1, 40),
        ("granada.osm", (37.178, -3.61), 78 + 16, 37, 0, 27),
        ("athens.osm", (37.9703, 23.771), 590, 1, 0, 27),
        ("helsinki.osm.pbf", (60.17, 24.945), 500, 60, 0, 50),
        ("manhattan.geojson", (40.7762, -73.9515), 1239, 0, 1, 130),
    ],
)
def test_real_maps_load_into_closed_solids(shared_data, name, site, outlines, clipped, underground, tallest_m):
    city = read_map(shared_data / "maps" / name, site)
    survey = city.survey
    counted = survey.buildings + survey.building_parts + survey.unusable_outlines + survey.underground_buildings
    assert outlines <= counted <= 1.6 * outlines
    assert (survey.clipped_outlines, survey.underground_buildings) == (clipped, underground)
    assert max(building.height_m for building in city.buildings) >= tallest_m
    assert "OpenStreetMap" in city.credit
    # By the divergence theorem, the walls and the level faces of a closed surface enclose the same volume.
    walls, faces, *_ = build_scene(city.buildings)
    by_walls = ((walls["x"] * walls["dy"] - walls["y"] * walls["dx"]) / 2 * (walls["top"] - walls["bottom"])).sum()
    areas = shapely.area(shapely.polygons(np.array([row[1:7] for row in faces.tolist()]).reshape(-1, 3, 2)))
    assert by_walls == pytest.approx((areas * faces["z"] * (2 * faces["is_roof"] - 1)).sum(), rel=1e-6)


def test_the_projection_agrees_with_earth_centred_coordinates(rng):
    def centred(longitude, latitude):
        radius = 6378137 / np.sqrt(1 - 6.69437999014e-3 * np.sin(latitude) ** 2)
        level = radius * np.cos(latitude)
        return np.stack(
            [level * np.cos(longitude), level * np.sin(longitude), radius * 0.99330562001 * np.sin(latitude)]
        )

    for latitude, longitude in (51.5, -0.02), (-33.9, 179.999), (69.6, 18.9):
        points = rng.uniform(-0.012, 0.012, (50, 2)) + np.array([longitude, latitude])
        points[:, 0] = (points[:, 0] + 180) % 360 - 180
        lon, lat = np.radians([longitude, latitude])
        axes = [(-np.sin(lon), np.cos(lon), 0), (-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat))]
        exact = (centred(*np.radians(points.T)).T - centred(lon, lat)) @ np.transpose(axes)
        np.testing.assert_allclose(to_metres(points, (latitude, longitude)), exact, atol=0.002)


@pytest.mark.parametrize(
    ("tags", "base_m", "height_m", "assumed"),
    [
        ({"height": "156 m", "building:levels": "3"}, 0, 156, 0),
        ({"building:height": "100 ft"}, 0, 30.48, 0),
        ({"height": "12,5"}, 0, 12.5, 0),
        ({"building:levels": "4", "roof:levels": "1"}, 0, 15, 0),
        ({"height": "tall", "building:levels": "2"}, 0, 6, 0),
        ({"height": "20", "min_height": "8"}, 8, 20, 0),
        ({"building:levels": "5", "building:min_level": "2"}, 6, 15, 0),
        ({"height": "-4"}, 0, 22, 1),
        ({"height": "99999"}, 0, 22, 1),
        ({"layer": "-1"}, 0, 22, 1),
        ({"min_height": "30"}, 30, 33, 1),
        ({"building": "shed"}, 0, 3, 1),
        ({"building": "roof", "height": "6"}, 5.5, 6, 0),
        ({"building": "bridge", "layer": "1"}, 5, 8, 1),
        ({"bridge": "yes", "level": "3", "height": "13"}, 9, 13, 0),
    ],
)
def test_heights(load, tags, base_m, height_m, assumed):
    city = load(osm((SQUARE, {"building": "yes"} | tags)), default_height_m=22)
    assert solids(city) == [(16, base_m, height_m)]
    assert city.survey.assumed_heights == assumed


@pytest.mark.parametrize("options", [{}, {"sign": -1}, {"ways_first": True}, {"sign": -1, "ways_first": True}])
def test_a_courtyard_of_joined_ways_in_any_order_and_with_any_ids(load, options):
    halves = ([(1, 1), (5, 1), (5, 5)], None), ([(1, 1), (1, 5), (5, 5)], None)
    text = osm(*halves, ([(2, 2), (4, 2), (4, 4), (2, 4)], {}), relation={"building": "yes", "height": 9}, **options)
    assert solids(load(text)) == solids(load(gzip.compress(text.encode()), "map.osm.gz")) == [(12, 0, 9)]


def test_parts_replace_the_outline_where_they_stand(load):
    outline, west, east = (
        (SQUARE, {"building": "yes", "height": 50}),
        [(1, 1), (2, 1), (2, 5), (1, 5)],
        [(2, 1), *SQUARE[1:3], (2, 5)],
    )
    low = west, {"building:part": "yes", "height": 10}
    assert solids(load(osm(outline, low))) == [(4, 0, 10), (12, 0, 50)]
    assert solids(load(osm(outline, low, (east, {"building:part": "yes"})))) == [(4, 0, 10), (12, 0, 50)]
    spire = west, {"building:part": "yes", "min_height": 50, "height": 70}
    assert solids(load(osm(outline, spire))) == [(4, 50, 70), (16, 0, 50)]
    overhang = west, {"building:part": "yes", "min_height": 8}
    assert solids(load(osm(outline, overhang, (east, {"building:part": "yes"})))) == [(4, 8, 50), (12, 0, 50)]


def test_clipped_crossed_and_underground_outlines(load):
    bow_tie, lost = [(6, 0), (8, 2), (8, 0), (6, 2)], [(9, 9), (9, 8), (8, 8)]
    shapes = [(corners, {"building": "yes", "height": 9}) for corners in (SQUARE, bow_tie, lost)]
    shapes += [(SQUARE, {"building": "yes"} | tags) for tags in ({"location": "underground"}, {"layer": -2})]
    city = load(osm(*shapes, (SQUARE, {"building": "no"}), missing=[(5, 5), (9, 9)]))
    assert solids(city) == [(1, 0, 9), (1, 0, 9), (8, 0, 9)]
    survey = city.survey
    assert (survey.buildings, survey.clipped_outlines, survey.unusable_outlines, survey.underground_buildings) == (
        2,
        2,
        1,
        2,
    )


def test_an_outline_with_a_stray_point_is_unusable(load):
    stray = [(6, 1), (8, 1), (90_000, 70_000)]
    city = load(osm((SQUARE, {"building": "yes"}), (stray, {"building": "yes"})), reach_m=900)
    assert (city.survey.buildings, city.survey.unusable_outlines, city.reach_m) == (1, 1, 900)
    assert city.extent.area < 200**2


def test_streets_in_the_open_and_water_are_kept(load):
    ways = {"highway": "footway"}, {"highway": "primary_link"}, {"highway": "primary", "tunnel": "yes"}
    city = load(osm(*[(SQUARE, tags) for tags in (*ways, {"natural": "water"}, {"building": "yes"})]))
    assert [street.on_foot for street in city.streets] == [True, False]
    assert len(city.water) == 1


@pytest.mark.parametrize(
    ("properties", "height_m"),
    [
        ({"building": "yes", "height": "12.5"}, 12.5),
        ({"HEIGHT": 12.5, "building": None}, 12.5),
        ({"FLOORS": 2}, 6),
        ({"num_floors": 2.0, "height": None, "building": True}, 6),
        ({"building_levels": "2", "height": -1}, 6),
        ({"Height_ft": 100, "storeys": 2}, 30.48),
        ({"building": "yes", "other_tags": '"name"=>"The \\"Hub\\"","building:levels"=>"3"'}, 9),
        ({"tags": {"building": "yes", "height": "7 m"}}, 7),
    ],
)
def test_geojson_footprints(load, properties, height_m):
    city = load("\ufeff" + geojson(properties), "map.geojson")
    assert solids(city) == [(16, 0, height_m)]
    assert city.credit == ""


def test_a_height_under_another_name_is_named_or_chosen(load, caplog):
    text = geojson({"HEIGHTROOF": 100})
    assert solids(load(text, "map.geojson")) == [(16, 0, 15)]
    assert "building_height=heightroof" in caplog.text
    with table_options("building_height_ft=heightroof"):
        assert solids(load(text, "map.geojson")) == [(16, 0, 30.48)]
    with pytest.raises(InputError, match="may be in feet"):
        load(osm(*[(SQUARE, {"building": "yes", "height": 110, "building:levels": 10})] * 5))


@pytest.mark.parametrize(
    "properties",
    [
        {"building": False},
        {"building": "demolished"},
        {"building": "yes", "proposed": "yes"},
        {"STATUS": "Proposed"},
        {"demolished:building": "yes"},
        {"man_made": "bridge"},
    ],
    ids=str,
)
def test_what_does_not_stand_is_no_building(load, properties):
    with pytest.raises(InputError, match="has no buildings"):
        load(geojson(properties), "map.geojson")


def test_projected_geojson(load):
    content = json.loads(geojson({}, crs={"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}))
    (ring,) = content["features"][0]["geometry"]["coordinates"]
    longitude, latitude = np.radians(ring).T
    ring[:] = (6378137 * np.column_stack([longitude, np.arctanh(np.sin(latitude))])).tolist()
    (building,) = load(json.dumps(content), "map.geojson").buildings
    assert building.outline.bounds == pytest.approx((10.96, 11.06, 54.82, 55.30), abs=0.01)


@pytest.mark.parametrize(
    ("text", "name", "site", "message"),
    [
        (osm((SQUARE, {"building": "yes"})), "map.osm", SITE[::-1], "look swapped, so try 10.0,20.0"),
        (
            osm((SQUARE, {"building": "yes"})),
            "map.osm",
            (10.1, 20),
            "outside the map, which spans .* centre is 10.0003",
        ),
        (osm((SQUARE, {"highway": "primary"})), "map.osm", SITE, "has no buildings"),
        (osm((SQUARE, {"building": "yes", "location": "underground"})), "map.osm", SITE, "no buildings above ground"),
        (osm((SQUARE, {"building": "yes"}))[:-20], "map.osm", SITE, "is truncated.* export it again"),
        ("", "map.osm", SITE, "is truncated"),
        (osm(), "map.osm", SITE, "has no buildings"),
        ("<html></html>", "map.osm", SITE, "not a map"),
        (geojson({})[:-20], "map.geojson", SITE, "is truncated.*line 1"),
        (geojson({"landuse": "grass"}), "map.geojson", SITE, "has no buildings"),
        (geojson({}, bbox=[21, 11, 22, 12]), "map.geojson", SITE, "outside the map"),
        (geojson({}, [(5e9, 1), (6e9, 1), (6e9, 9)]), "map.geojson", SITE, "export it in WGS 84"),
        (geojson({}).replace("Polygon", "Blob"), "map.geojson", SITE, "feature 1 is not valid GeoJSON"),
        ('{"elements": []}', "map.json", SITE, "not a GeoJSON FeatureCollection"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and value[:1].isalpha() else "",
)
def test_bad_maps_name_the_file_and_the_cause(load, text, name, site, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        load(text, name, site)


def test_a_truncated_pbf_an_impossible_site_and_a_huge_file(load, shared_data, monkeypatch):
    packed = (shared_data / "maps" / "helsinki.osm.pbf").read_bytes()
    with pytest.raises(InputError, match="is truncated"):
        load(packed[:-1000], "map.osm.pbf", (60.17, 24.945))
    with pytest.raises(InputError, match=r"look swapped, so try 34\.07,-118\.44"):
        load("", site=(-118.44, 34.07))
    monkeypatch.setattr(reader, "MAX_PACKED_BYTES", 1000)
    with pytest.raises(InputError, match="cut out the site's surroundings"):
        load(packed, "map.osm.pbf", (60.17, 24.945))
