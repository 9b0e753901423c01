"""Diffracted rays are bounded before they are solved. That may save time, and must change nothing."""

import numpy as np
import pytest
import shapely

from beamsmith.antenna.elements import element_pattern
from beamsmith.antenna.geometry import Orientation, angles_rad, unit_vectors
from beamsmith.channel.maps.city import Building
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.raytrace import search
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer
from beamsmith.core.arrays import squared_magnitude

EVERYTHING = {"dynamic_range_db": np.inf, "max_path_loss_db": np.inf}


def power_of(paths):
    return squared_magnitude(paths.gain.astype(complex)).sum(axis=(1, 2)) / 2


@pytest.mark.parametrize(("material", "frequency_hz"), [("concrete", 28e9), ("metal", 28e9), ("wood", 2e9)])
def test_no_bend_is_stronger_than_its_bound(material, frequency_hz, rng):
    blade = Building(shapely.Polygon([(20, 5), (60, 7), (60, 4)]), 25.0)
    round_tower, canopy = (
        Building(shapely.Point(-30, 30).buffer(9), 40.0),
        Building(shapely.box(-9, 20, 9, 40), 7.0, 6.0),
    )
    town = build_scene([blade, round_tower, canopy, Building.box(-40, -40, 50, -20, 8)])
    tracer = Tracer(town, (0, 0, 12), 30, Propagation(frequency_hz, material=material, **EVERYTHING))
    users_m = rng.uniform((-70, -70, 1), (70, 70, 30), (12, 3))
    shares = []
    for bend in tracer._diffractions.bends(users_m, np.zeros(len(users_m)))[:, None]:
        power = tracer._solved(tracer._diffractions.routes(users_m, bend), np.zeros(len(users_m))).power
        shares += list(power / bend["bound"])
    assert len(shares) > 500
    assert 0.5 < max(shares) <= 1


@pytest.mark.parametrize("element", ["isotropic", "tr38901", "back-baffled", "bowtie"])
def test_pruning_keeps_exactly_the_rays_within_the_dynamic_range(element, rng):
    district, users_m = build_scene(generate_district().buildings), rng.uniform((-150, -50, 2), (150, 200, 2), (150, 3))
    pattern, facing = element_pattern(element), Orientation(70, 8)
    full = Tracer(district, (0, 0, 10), 2, Propagation(**EVERYTHING)).paths(users_m)
    kept = Tracer(district, (0, 0, 10), 2, Propagation(max_path_loss_db=140), pattern, facing).paths(users_m)
    directions = unit_vectors(full.departure_zenith_rad, full.departure_azimuth_rad) @ facing.rotation
    power, strongest = power_of(full) * pattern.gain(*angles_rad(directions)), np.zeros(len(users_m))
    np.maximum.at(strongest, full.user_of_ray, power)
    best = strongest[full.user_of_ray]
    np.testing.assert_array_equal(kept.delay_s, full.delay_s[(power >= 1e-4 * best) & (best >= 1e-14)])


def test_most_bends_are_never_solved_and_a_users_power_hardly_moves(shared_data, monkeypatch, rng):
    city = read_map(shared_data / "maps" / "canarywharf.osm", (51.50375, -0.01843))
    users_m = rng.uniform((-150, -150, 1.5), (50, 0, 1.5), (500, 3))
    users_m, scene = users_m[~city.indoors(users_m)], build_scene(city.buildings)
    solve, solved = search.bent_routes, []
    monkeypatch.setattr(search, "bent_routes", lambda *given: (solved.append(len(given[3])), solve(*given))[1])
    full = Tracer(scene, (0, 0, 10), 1.5, Propagation(**EVERYTHING)).paths(users_m)
    all_bends, solved[:] = sum(solved), []
    kept = Tracer(scene, (0, 0, 10), 1.5, Propagation()).paths(users_m)
    assert sum(solved) < all_bends / 5
    whole, pruned = (np.bincount(paths.user_of_ray, power_of(paths), len(users_m)) for paths in (full, kept))
    assert np.percentile(10 * np.log10(whole[pruned > 0] / pruned[pruned > 0]), 99) < 0.02


def test_each_ray_knows_its_walls_and_its_bend():
    street = build_scene([Building.box(-500, 10, 500, 20, 30), Building.box(-500, -20, 500, -10, 30)])
    rays = Tracer(street, (0, 0, 5), 5, Propagation(**EVERYTHING)).rays(np.array([[300.0, 0, 5], [40, 0, 5]]))
    level = np.isclose(rays.paths.departure_zenith_rad, np.pi / 2) & ~rays.bends
    # Each wall moves the mast's image one street's width to the side.
    lengths_m = np.hypot(np.array([300, 40])[rays.paths.user_of_ray], 20.0 * rays.walls)
    np.testing.assert_allclose(rays.paths.delay_s[level] * 299_792_458, lengths_m[level])
    assert level.sum() == 14
    assert set(rays.walls[rays.bends]) == {0, 1}
