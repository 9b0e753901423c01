"""Masts, users, and the channel sets made for them."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.maps.city import Building, CityMap, Street
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.site import district_channels, trace_site
from beamsmith.channel.raytrace.tracer import Propagation
from beamsmith.channel.raytrace.users import Placement, Users, read_users
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S
from beamsmith.core.errors import InputError

QUICK = Propagation(diffraction=False)
EXTENT = shapely.box(-300, -300, 300, 300)
WALL_TO_THE_NORTH = CityMap((Building.box(-290, 4, 290, 30, 50),), EXTENT, origin_deg=(51.5, 0.0))


def traced(city, mast, users, **options):
    return trace_site(city, mast, users, np.random.default_rng(0), **{"propagation": QUICK} | options)


@pytest.mark.parametrize("kind", ["outdoor", "los", "nlos"])
def test_scattered_users_are_outdoors_on_land_in_the_sector(kind):
    pond = shapely.box(10, 30, 40, 60)
    city = replace(generate_district(), water=(pond,))
    channels = traced(city, Mast(bearing_deg=30), Placement(500, kind, 90, 150, 2.0)).channels
    east, north, up = channels.positions_m.T
    assert channels.users == 500
    assert (up == 2).all()
    assert 140 < np.hypot(east, north).max() <= 150
    assert 40 < np.abs(np.degrees(np.arctan2(east, north)) - 30).max() <= 45
    built = shapely.union_all([building.outline for building in city.buildings])
    assert not shapely.intersects_xy(built | pond, east, north).any()
    # Every building here is taller than the mast, so sight is a question for the plan alone.
    in_sight = ~shapely.intersects(
        built, shapely.linestrings([[(0, 0), point] for point in zip(east, north, strict=True)])
    )
    np.testing.assert_array_equal(channels.los, in_sight)
    assert set(in_sight) == {"outdoor": {True, False}, "los": {True}, "nlos": {False}}[kind]


def test_the_beam_that_points_at_a_user_is_its_best():
    east_of_north = np.radians(50 + 20)
    user = Users.standing([(100 * np.sin(east_of_north), 100 * np.cos(east_of_north), 10)])
    channels = traced(CityMap((), EXTENT), Mast(10, 50), user, propagation=Propagation(depth=0)).channels
    left_deg = np.arange(-60, 61)
    beams = np.exp(-1j * np.pi * np.outer(np.sin(np.radians(left_deg)), np.arange(32)))
    assert left_deg[covariances_of(channels).power(beams).argmax()] == -20


def test_rays_behind_the_mast_stay_out_by_default():
    def backward_rays(**options):
        paths = traced(WALL_TO_THE_NORTH, Mast(10, 180), Placement(50), **options).paths
        return (np.sin(paths.departure_azimuth_rad) > 0).sum()

    assert backward_rays() == 0
    assert backward_rays(array=AntennaArray.parse("1x32")) >= 50


def test_moving_users_follow_the_streets_with_their_doppler():
    road, footway = shapely.LineString([(0, 10), (0, 250)]), shapely.LineString([(-80, 90), (80, 90)])
    city = CityMap((), EXTENT, (Street(road, on_foot=False), Street(footway, on_foot=True)))
    site = traced(city, Mast(1.5, 0), Placement(600, "moving"), propagation=Propagation(depth=0))
    positions_m = site.channels.positions_m
    assert shapely.distance(road | footway, shapely.points(positions_m[:, :2])).max() <= 1
    steps_m = np.diff(positions_m, axis=0)
    driving, walking = (np.isclose(np.linalg.norm(steps_m, axis=1), speed) for speed in (30 / 3.6, 1.4))
    assert min(driving.sum(), walking.sum()) > 100
    assert np.abs(steps_m[driving, 0]).max() < 1e-6
    outward = positions_m[:-1, :2] / np.linalg.norm(positions_m[:-1, :2], axis=1, keepdims=True)
    expected_hz = -np.vecdot(steps_m[:, :2], outward) * 28e9 / SPEED_OF_LIGHT_M_S
    np.testing.assert_allclose(site.paths.doppler_hz[:-1][driving | walking], expected_hz[driving | walking], atol=1e-3)


def test_the_district_is_seeded_mixed_and_can_be_changed():
    before = district_channels(300, propagation=QUICK)
    tower = Building.box(-5, 25, 30, 45, 30)
    after = district_channels(300, new_buildings=[tower], propagation=QUICK)
    assert (np.diff(before.source.starts) > 0).all()
    assert 0.3 < before.los.mean() < 0.8
    assert after.los.mean() < before.los.mean() - 0.1
    assert np.isin(before.positions_m[:, 0], after.positions_m[:, 0]).mean() > 0.6
    np.testing.assert_array_equal(district_channels(300, propagation=QUICK).source.gain, before.source.gain)
    assert not np.isin(district_channels(300, 1, propagation=QUICK).positions_m[:, 0], before.positions_m[:, 0]).any()


def test_without_a_bearing_the_mast_faces_open_ground_or_its_listed_users():
    assert 150 <= traced(WALL_TO_THE_NORTH, Mast(), Placement(10)).mast.bearing_deg <= 210
    assert traced(WALL_TO_THE_NORTH, Mast(), Users.standing([(-50, -50, 1.5)])).mast.bearing_deg == 225


def test_a_courtyard_is_drawn_as_a_hole():
    block = Building(shapely.box(-40, -40, 40, 40) - shapely.box(-20, -20, 20, 20), 20.0)
    [outline] = traced(CityMap((block,), EXTENT), Mast(10, 0), Placement(5, "los")).channels.site_map.outlines_m
    assert shapely.Polygon(outline).area == pytest.approx(80**2 - 40**2)


def test_listed_users_keep_their_order_even_indoors(caplog):
    site = traced(WALL_TO_THE_NORTH, Mast(10, 180), Users.standing([(0, 10, 1.5), (0, -50, 1.5), (0, 90, 1.5)]))
    assert (np.diff(site.paths.starts) > 0).tolist() == [False, True, False]
    assert (site.to_json()["los_users"], site.to_json()["users_without_path"]) == (1, 2)
    assert "1 of the 3 users are inside buildings" in caplog.text


@pytest.mark.parametrize(
    ("mast", "placement", "message"),
    [
        (Mast(north_m=10), Placement(), r"inside a building that is 50 m tall; raise it .* 8 m to 51\.500018,"),
        (Mast(north_m=400), Placement(), "outside the map"),
        (Mast(10, 0), Placement(200), "none of the 200 users .* faces a wall 4.0 m away; .* most open bearing, 1"),
        (Mast(10, 0), Placement(200, reached_only=True), "faces a wall"),
        (Mast(10, 0), Placement(9, "los", 40), "no ground in sight of the mast .* may face a wall"),
        (Mast(10, 180), Placement(9, "nlos"), "no open ground hidden from the mast"),
        (Mast(10, 180), Placement(9, "moving"), "the map has none at all"),
    ],
)
def test_hopeless_sites_are_refused_with_advice(mast, placement, message):
    with pytest.raises(InputError, match=message):
        traced(WALL_TO_THE_NORTH, mast, placement)


def test_a_mast_on_a_roof_works_and_few_users_reached_is_reported(caplog):
    assert traced(WALL_TO_THE_NORTH, Mast(53, 180, north_m=5), Placement(50)).to_json()["los_users"] > 45
    traced(WALL_TO_THE_NORTH, Mast(10, 0), Placement(300, sector_deg=190))
    assert "of the 300 users are reached" in caplog.text


@pytest.mark.parametrize(
    ("text", "position_m", "velocity_m_s"),
    [
        ("x_m,y_m\n3,-40\n", (3, -40, 1.5), (0, 0, 0)),
        ("id;Lon;Lat;Height (m)\na;0,0;51,499;4\n", (0, -111.26, 4), (0, 0, 0)),
        ("x,y,z,speed (m/s),heading\n3,-40,,2,90\n", (3, -40, 1.5), (2, 0, 0)),
        ("x,y,Antenna Height (ft),speed_km_h,course\n3,-40,100,36,0\n", (3, -40, 30.48), (0, 10, 0)),
    ],
)
def test_users_are_read_from_a_table(tmp_path, text, position_m, velocity_m_s):
    (tmp_path / "users.csv").write_text(text)
    users = read_users(tmp_path / "users.csv", WALL_TO_THE_NORTH)
    np.testing.assert_allclose(users.positions_m, [position_m], atol=0.01)
    np.testing.assert_allclose(users.velocities_m_s, [velocity_m_s], atol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,lon\n51.5,0\n0,51.5\n", "row 3, column `lat`.* outside the map; are latitude and longitude swapped"),
        ("lat,x\n51.5,0\n", "no column `longitude`"),
        ("x,y,z\n1,2,-3\n", "row 2, column `z`"),
        ("x,y\n1,north\n", "row 2, column `y`"),
        ("x,y,speed,heading\n1,2,3,4\n", "no column `speed_m_s`"),
        ("x,y,speed_m_s\n1,2,3\n", "no column `bearing_deg`"),
        ("x,y\n0.0012,51.4991\n", "looks like degrees"),
    ],
)
def test_bad_tables_of_users_name_the_place(tmp_path, text, message):
    (tmp_path / "users.csv").write_text(text)
    with pytest.raises(InputError, match=f"users.csv: .*{message}"):
        read_users(tmp_path / "users.csv", WALL_TO_THE_NORTH)


@pytest.mark.parametrize("users", [Placement(5, radius_m=250), Users.standing([(0, -50, 1.5), (0, -250, 1.5)])])
def test_users_beyond_the_buildings_that_were_read_are_refused(users):
    with pytest.raises(InputError, match=r"up to 250 m from the site, .* read to 200 m; raise `radius_m=`"):
        traced(replace(WALL_TO_THE_NORTH, reach_m=200), Mast(10, 180), users)


def test_the_advice_does_not_name_the_bearing_that_just_failed():
    with pytest.raises(InputError, match=r"°; try a higher mast, .* or a higher limit on path loss"):
        traced(WALL_TO_THE_NORTH, Mast(), Placement(9), propagation=Propagation(max_path_loss_db=40))
