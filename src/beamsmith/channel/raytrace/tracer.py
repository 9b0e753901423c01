"""From a scene, a mast and users' positions to `Paths`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from beamsmith.antenna.geometry import angles_rad
from beamsmith.channel.paths import Paths
from beamsmith.channel.raytrace.diffraction import diffracted_routes, find_lit_edges
from beamsmith.channel.raytrace.fields import Medium, route_fields
from beamsmith.channel.raytrace.materials import permittivity
from beamsmith.channel.raytrace.routes import STOP, reflected_routes, reflection_searches
from beamsmith.channel.raytrace.scene import Scene, neighbourhoods
from beamsmith.channel.raytrace.surfaces import Records
from beamsmith.channel.raytrace.utd import transition_table
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Bools, Floats, Ints, from_db, starts_of
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress

MAX_DEPTH = 6
MAX_DISTANCE_M = 20_000.0
MAX_RAYS = 25_000_000
_USERS_PER_GROUP = 128
_USERS_PER_SAMPLE = 500
_ROUTES_PER_USER = 2048  # room that is never written costs no memory


@dataclass(frozen=True)
class Propagation:
    """What is traced. `depth` counts a ray's reflections and its diffraction.

    A ray is dropped if it is more than `dynamic_range_db` below its user's strongest, and a user has no rays if
    even the strongest loses more than `max_path_loss_db`. Infinity switches either off.
    """

    frequency_hz: float = 28e9
    depth: int = 3
    diffraction: bool = True
    material: str = "concrete"
    ground_material: str = "concrete"
    dynamic_range_db: float = 40.0
    max_path_loss_db: float = 160.0

    def __post_init__(self) -> None:
        check_range("the depth", self.depth, 0, MAX_DEPTH)
        check_range("the dynamic range in dB", self.dynamic_range_db, 0, np.inf)
        check_range("the largest path loss in dB", self.max_path_loss_db, 0, np.inf)
        for name in (self.material, self.ground_material):
            permittivity(name, self.frequency_hz)


class Tracer:
    """One mast in one scene, ready to trace any users who are no higher than `highest_user_m`.

    `element_gain` maps directions of departure (rays, 3) to the mast's power gain. It does not enter the rays' gains,
    but it decides which of them are too weak to keep.
    """

    def __init__(
        self,
        scene: Scene,
        mast_m: Floats,
        highest_user_m: float,
        propagation: Propagation,
        element_gain: Callable[[Floats], Floats] | None = None,
    ) -> None:
        self._scene, self._propagation, self._element_gain = scene, propagation, element_gain
        self._mast_m, self._highest_user_m = np.array(mast_m, dtype=float), float(highest_user_m)
        depth, frequency_hz = propagation.depth, propagation.frequency_hz
        searches = reflection_searches(scene, self._mast_m, self._highest_user_m, depth)
        self._searches = [partial(reflected_routes, scene, beams, bounces) for beams, bounces in searches]
        transition = np.zeros(0, complex)
        if propagation.diffraction and depth:
            self._searches.append(partial(diffracted_routes, scene, find_lit_edges(scene, self._mast_m, depth)))
            transition = transition_table()
        self._medium = Medium(
            2 * np.pi * frequency_hz / SPEED_OF_LIGHT_M_S,
            permittivity(propagation.material, frequency_hz),
            permittivity(propagation.ground_material, frequency_hz),
            transition,
        )

    def paths(self, positions_m: Floats, velocities_m_s: Floats | None = None) -> Paths:
        """Return the rays to each of `positions_m` (users, 3), in order of delay. They do not depend on other users.

        A user who moves at v shifts a ray by v·u / λ, where u points back along the ray.
        """
        positions_m = _checked(self._mast_m, positions_m)
        check_range("the users' height in metres", positions_m[:, 2].max(), 0, self._highest_user_m)
        velocities = np.broadcast_to(0.0 if velocities_m_s is None else velocities_m_s, positions_m.shape)
        total_rays = 0

        def trace_group(group: Ints) -> Paths:
            nonlocal total_rays
            paths = self._strong_paths(self._routes(positions_m[group]), velocities[group])
            total_rays += len(paths.delay_s)
            _check_rays(total_rays)
            advance(len(group))
            return paths

        # A sample refuses at once what is clearly too much. It also compiles before the time left is estimated.
        sample = np.arange(0, len(positions_m), max(_USERS_PER_SAMPLE, len(positions_m) // _USERS_PER_GROUP))
        counts = np.diff(self._strong_paths(self._routes(positions_m[sample]), velocities[sample]).starts)
        _check_rays(len(positions_m) * (counts.mean() - 4 * counts.std() / np.sqrt(len(counts))))
        groups = neighbourhoods(positions_m[:, :2], _USERS_PER_GROUP)
        with progress("Tracing", len(positions_m)) as advance:
            paths = Paths.concatenate(map_threads(trace_group, groups))
        return paths.subset(np.argsort(np.concatenate(groups)))

    def _routes(self, positions_m: Floats) -> Records:
        """Run the searches, and again if they found more routes than there was room for. The last row is scratch."""
        depth, count = self._propagation.depth, _ROUTES_PER_USER * len(positions_m)
        while True:
            routes, count = np.empty((count + 1, depth + 2), STOP), 0
            for search in self._searches:
                count = search(float(self._mast_m[2]), positions_m, depth, routes, count)
            if count < len(routes):
                return routes[:count]

    def _strong_paths(self, routes: Records, velocities_m_s: Floats) -> Paths:
        gain, length_m = np.empty((len(routes), 2, 2), np.complex64), np.empty(len(routes))
        directions = np.empty((len(routes), 2, 3))
        route_fields(routes, self._scene.edges, self._medium, gain, length_m, directions)
        user = routes["kind"][:, 0].astype(np.int64)
        power = np.square(gain.view(np.float32).reshape(-1, 8), dtype=float) @ np.full(8, 0.5)
        if self._element_gain is not None:
            power *= self._element_gain(directions[:, 0])
        strongest = np.zeros(len(velocities_m_s))
        np.maximum.at(strongest, user, power)
        served = strongest >= from_db(-self._propagation.max_path_loss_db)
        weakest = np.where(served, strongest * from_db(-self._propagation.dynamic_range_db), np.inf)
        kept = np.flatnonzero((power > 0) & (power >= weakest[user]))
        kept = kept[np.lexsort((length_m[kept], user[kept]))]
        arrival = -directions[kept, 1]
        return Paths(
            starts_of(np.bincount(user[kept], minlength=len(strongest))),
            gain[kept],
            length_m[kept] / SPEED_OF_LIGHT_M_S,
            np.vecdot(velocities_m_s[user[kept]], arrival) * self._medium.wavenumber / (2 * np.pi),
            *angles_rad(directions[kept, 0]),
            *angles_rad(arrival),
        )


def line_of_sight(scene: Scene, mast_m: Floats, positions_m: Floats) -> Bools:
    """Return whether each of `positions_m` (users, 3) sees the mast."""
    positions_m = _checked(mast_m, positions_m)
    routes = np.empty((len(positions_m) + 1, 2), STOP)
    [(source, bounces)] = reflection_searches(scene, mast_m, 0.0, 0)
    count = reflected_routes(scene, source, bounces, float(mast_m[2]), positions_m, 0, routes, 0)
    return np.bincount(routes["kind"][:count, 0], minlength=len(positions_m)) > 0


def _check_rays(count: float) -> None:
    if count > MAX_RAYS:
        raise InputError(f"these users have over {MAX_RAYS:,} rays; lower their number or the dynamic range")


def _checked(mast_m: Floats, positions_m: Floats) -> Floats:
    mast_m, positions_m = np.array(mast_m, dtype=float), np.array(positions_m, dtype=float, order="C")
    if mast_m.shape != (3,) or positions_m.shape[1:] != (3,) or not len(positions_m):
        raise InputError(f"the mast must be (3,) and the users (users, 3), not {mast_m.shape} and {positions_m.shape}")
    check_range("the height in metres of the mast and users", min(mast_m[2], positions_m[:, 2].min()), 0.01, np.inf)
    distances_m = np.linalg.norm(positions_m - mast_m, axis=1)
    for distance_m in (distances_m.min(), distances_m.max()):
        check_range("a user's distance from the mast in metres", distance_m, 0.1, MAX_DISTANCE_M)
    return positions_m
