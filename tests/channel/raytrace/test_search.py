"""The search for routes, against trying every sequence of faces and edges of a town of boxes."""

from itertools import product

import numpy as np
import pytest
import shapely

from beamsmith.channel.maps.city import Building
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.raytrace import beams, scene, search, tracer
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S
from beamsmith.core.errors import InputError

EVERYTHING = {"dynamic_range_db": np.inf, "max_path_loss_db": np.inf}


class Boxes:
    """Turned boxes. A face is a centre, a normal and two half axes; the first is the ground."""

    def __init__(self, rng, centres, lifted=0):
        turn = rng.uniform(0, np.pi, len(centres))
        self.axes = np.array([[[np.cos(a), np.sin(a), 0], [-np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in turn])
        self.halves = rng.uniform((3, 3, 1.5), (12, 12, 13), (len(centres), 3))
        self.bases = np.where(np.arange(len(centres)) < lifted, 5.0, 0.0)
        self.centres = np.column_stack([centres, self.bases + self.halves[:, 2]])
        faces = [[(0, 0, 0), (0, 0, 1), (1e4, 0, 0), (0, 1e4, 0)]]
        for centre, axes, spans in zip(self.centres, self.axes, self.axes * self.halves[..., None], strict=True):
            for axis, sign in product(range(3), (1, -1)):
                faces.append([centre + sign * spans[axis], sign * axes[axis], spans[axis - 1], spans[axis - 2]])
        self.faces = np.array(faces, dtype=float)

    def buildings(self):
        signs = np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)])
        corners = self.centres[:, None] + (signs * self.halves[:, None]) @ self.axes
        tops = self.centres[:, 2] + self.halves[:, 2]
        return list(map(Building, shapely.polygons(corners[..., :2]), tops, self.bases))

    def blocked(self, starts, ends):
        local = [np.einsum("bij,nbj->nbi", self.axes, points[:, None] - self.centres) for points in (starts, ends)]
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = np.array([(sign * (self.halves - 1e-7) - local[0]) / (local[1] - local[0]) for sign in (-1, 1)])
        enters, leaves = crossings.min(axis=0).max(axis=2), crossings.max(axis=0).min(axis=2)
        return (np.maximum(enters, 0) < np.minimum(leaves, 1)).any(axis=1)

    def images(self, source, sequences):
        images = [np.tile(source, (len(sequences), 1))]
        for centre, normal, _, _ in self.faces[sequences].transpose(1, 2, 0, 3):
            images.append(images[-1] - 2 * np.vecdot(images[-1] - centre, normal)[:, None] * normal)
        return images

    def lengths(self, images, sequences, ends):
        """Return the length of each sequence's route from the source to its end, or NaN if there is none."""
        lengths = np.linalg.norm(images[-1] - ends, axis=1)
        alive, points = np.arange(len(sequences)), np.broadcast_to(ends, images[0].shape)
        for step in range(sequences.shape[1], 0, -1):
            centre, normal, u, v = self.faces[sequences[alive, step - 1]].transpose(1, 0, 2)
            image = images[step][alive]
            ahead, behind = np.vecdot(points - centre, normal), np.vecdot(centre - image, normal)
            kept = (ahead > 1e-6) & (behind > 1e-6)
            hits = image + (behind / np.where(kept, ahead + behind, 1))[:, None] * (points - image)
            for half in u, v:
                kept &= np.abs(np.vecdot(hits - centre, half)) < np.vecdot(half, half)
            kept[kept] = ~self.blocked(points[kept], hits[kept])
            alive, points = alive[kept], hits[kept]
        alive = alive[~self.blocked(points, images[0][alive])]
        return np.where(np.isin(np.arange(len(lengths)), alive), lengths, np.nan)

    def sequences(self, depth):
        """All but those that use a roof and another level surface."""
        rows = np.indices((len(self.faces),) * depth).reshape(depth, len(self.faces) ** depth).T
        up = self.faces[rows, 1, 2]
        return rows[~((up == 1) & (rows > 0)).any(axis=1) | ((up != 0).sum(axis=1) == 1)]

    def edges(self):
        """Yield the middle and half of each upright or roof edge."""
        for centre, spans in zip(self.centres, self.axes * self.halves[..., None], strict=True):
            for axis, first, second in product(range(3), (1, -1), (1, -1)):
                middle = centre + first * spans[axis - 1] + second * spans[axis - 2]
                if middle[2] > 1e-6:
                    yield middle, spans[axis]

    def outdoors(self, rng, count, heights_m):
        points = np.column_stack([rng.uniform(-40, 40, (4 * count, 2)), rng.choice(heights_m, 4 * count)])
        return points[~self.blocked(points, points + 1e-3)][:count]


def assert_same_lengths(town, mast_m, users_m, propagation, expected):
    """The tracer rounds corners to a millimetre, so a seed with a ray that grazes one more closely would differ."""
    paths = Tracer(build_scene(town.buildings()), mast_m, users_m[:, 2].max(), propagation).paths(users_m)
    assert len(paths.delay_s) > 2 * len(users_m)
    for user, lengths_m in enumerate(expected):
        found_m = paths.delay_s[paths.user_of_ray == user] * SPEED_OF_LIGHT_M_S
        np.testing.assert_allclose(found_m, np.sort(lengths_m[~np.isnan(lengths_m)]), rtol=0, atol=0.03)


@pytest.mark.parametrize(("seed", "mast_z", "heights_m"), [(0, 4, [1.5]), (5, 12, [1.5]), (2, 35, [1.5, 9, 28])])
def test_reflections_among_overlapping_and_lifted_boxes(seed, mast_z, heights_m):
    rng = np.random.default_rng(seed)
    ring = rng.uniform(20, 45, 9) * np.exp(2j * np.pi * rng.uniform(size=9))
    town = Boxes(rng, np.column_stack([ring.real, ring.imag]), lifted=3)
    mast_m, users_m = np.array([0.0, 0, mast_z]), town.outdoors(rng, 20, heights_m)
    tried = [(town.images(mast_m, rows), rows) for rows in map(town.sequences, range(4))]
    expected = [np.concatenate([town.lengths(*each, user) for each in tried]) for user in users_m]
    assert_same_lengths(town, mast_m, users_m, Propagation(diffraction=False, **EVERYTHING), expected)


@pytest.mark.parametrize(("seed", "mast_z"), [(3, 6), (4, 32)])
def test_diffraction_with_one_reflection(seed, mast_z):
    rng = np.random.default_rng(seed)
    town = Boxes(rng, np.array(list(product((-36, 0, 36), repeat=2))))
    mast_m, users_m = town.outdoors(rng, 1, [mast_z])[0], town.outdoors(rng, 8, [1.5])
    middles, halves = np.array(list(town.edges())).transpose(1, 0, 2)
    mirrors = np.flatnonzero((town.faces[:, 1, 2] == 0) | (np.arange(len(town.faces)) == 0))
    edge, mirror = np.divmod(np.arange(len(middles) * len(mirrors)), len(mirrors))
    once, never = mirrors[mirror, None], np.empty((len(edge), 0), int)

    def bent(user, edge, before, after):
        sides = (town.images(mast_m, before), before), (town.images(user, after), after)
        half = halves[edge]
        offsets = [images[-1] - middles[edge] for images, _ in sides]
        along = [np.vecdot(offset, half) / np.vecdot(half, half) for offset in offsets]
        away = [np.linalg.norm(np.cross(offset, half), axis=1) for offset in offsets]
        place = (along[0] * away[1] + along[1] * away[0]) / (away[0] + away[1])
        points = middles[edge] + place[:, None] * half
        return sum(town.lengths(*side, points) for side in sides)[np.abs(place) < 1]

    def every_length(user):
        reflected = [town.lengths(town.images(mast_m, rows), rows, user) for rows in map(town.sequences, range(3))]
        plain = bent(user, np.arange(len(middles)), never[: len(middles)], never[: len(middles)])
        return np.concatenate([*reflected, plain, bent(user, edge, once, never), bent(user, edge, never, once)])

    assert_same_lengths(town, mast_m, users_m, Propagation(depth=2, **EVERYTHING), map(every_length, users_m))


def assert_same_paths(first, second):
    np.testing.assert_array_equal(first.starts, second.starts)
    for name, values in first.per_ray().items():
        np.testing.assert_array_equal(values, getattr(second, name))


def test_a_users_paths_do_not_depend_on_who_else_is_traced(rng):
    city = generate_district()
    crowd_m = rng.uniform((-150, 0, 1), (150, 200, 50), (300, 3))
    crowd_m[:20, 2] = 1.5
    district = build_scene([*city.buildings, Building(shapely.box(-10, 20, 30, 50), 7.0, 6.0)])
    together = Tracer(district, (0, 0, 30), 50, Propagation()).paths(crowd_m)
    alone = Tracer(district, (0, 0, 30), 1.5, Propagation())
    assert together.starts[20] > 100
    for user in range(20):
        assert_same_paths(alone.paths(crowd_m[user : user + 1]), together.subset(np.array([user])))


def test_the_grid_does_not_change_the_paths(shared_data, monkeypatch, rng):
    buildings = read_map(shared_data / "maps" / "athens.osm", (37.9703, 23.771), reach_m=150).buildings
    # The last user sees one roof edge only at a grazing angle, over a lower building.
    users_m = np.vstack([rng.uniform((-120, -120, 1.5), (120, 120, 1.5), (150, 3)), (-103.732, -39.82, 1.5)])
    results = []
    for size_m in 7.0, 12.0, 60.0:
        monkeypatch.setattr(scene, "_CELL_SIZES_M", (size_m, size_m))
        results.append(Tracer(build_scene(buildings), (0, 0, 25), 1.5, Propagation(**EVERYTHING)).paths(users_m))
    assert len(results[0].delay_s) > 3000
    assert_same_paths(results[0], results[1])
    assert_same_paths(results[0], results[2])


def test_touching_and_repeated_buildings_act_as_one():
    whole = [Building.box(20, -30, 40, 30, 15)]
    pieces = [Building.box(20, -30, 40, 0, 15), Building.box(20, 0, 40, 30, 15), Building.box(20, -9, 30, 9, 8), *whole]
    users_m = [(0, 5, 1.5), (10, 22, 1.5), (60, 45, 1.5)]  # the first reflects exactly on the joint
    one, many = (Tracer(build_scene(b), (0, -5, 10), 1.5, Propagation(**EVERYTHING)) for b in (whole, pieces))
    np.testing.assert_allclose(many.paths(users_m).gain, one.paths(users_m).gain, rtol=1e-4, atol=1e-14)


def test_weak_rays_and_users_are_dropped_by_the_stated_rules(rng, monkeypatch):
    monkeypatch.setattr(search, "_ROOM_PER_USER", 1)  # so that the search must be repeated with more room
    district, users_m = build_scene(generate_district().buildings), rng.uniform((-150, 0, 2), (150, 200, 2), (80, 3))
    full = Tracer(district, (0, 0, 10), 2, Propagation(**EVERYTHING)).paths(users_m)
    kept = Tracer(district, (0, 0, 10), 2, Propagation(dynamic_range_db=25, max_path_loss_db=120)).paths(users_m)
    level_db = 10 * np.log10((np.abs(full.gain.astype(complex)) ** 2).sum(axis=(1, 2)) / 2)
    best_db = np.array([level_db[full.user_of_ray == user].max() for user in full.user_of_ray])
    assert (best_db < -120).any()
    np.testing.assert_array_equal(kept.delay_s, full.delay_s[(level_db > best_db - 25) & (best_db > -120)])


@pytest.mark.parametrize(("module", "limit", "advice"), [(beams, "MAX_BEAMS", "depth"), (tracer, "MAX_RAYS", "range")])
def test_work_past_the_limits_is_refused(monkeypatch, module, limit, advice):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match=advice):
        Tracer(build_scene(generate_district().buildings), (0, 0, 10), 2, Propagation()).paths([(5, 30, 1.5)])


def test_far_too_many_rays_are_refused_from_a_sample(monkeypatch, rng):
    positions_m = rng.uniform((10, 10, 1), (99, 99, 2), (2000, 3))
    open_ground = Tracer(build_scene([]), (0, 0, 10), 2, Propagation(diffraction=False, **EVERYTHING))
    monkeypatch.setattr(tracer, "MAX_RAYS", 4000)
    assert len(open_ground.paths(positions_m).delay_s) == 4000
    monkeypatch.setattr(tracer, "MAX_RAYS", 3000)
    monkeypatch.setattr(tracer, "map_threads", lambda *_: pytest.fail("everyone was traced"))
    with pytest.raises(InputError, match="over 3,000 rays"):
        open_ground.paths(positions_m)
