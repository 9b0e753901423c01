"""From a scene, a mast and users' positions to `Paths`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beamsmith.antenna.elements import ISOTROPIC, ElementPattern
from beamsmith.antenna.geometry import Orientation, angles_rad
from beamsmith.channel.paths import Paths
from beamsmith.channel.raytrace.fields import Medium, route_fields
from beamsmith.channel.raytrace.materials import permittivity
from beamsmith.channel.raytrace.scene import Scene, neighbourhoods
from beamsmith.channel.raytrace.search import Diffractions, Reflections
from beamsmith.channel.raytrace.surfaces import Records
from beamsmith.channel.raytrace.utd import transition_table
from beamsmith.channel.response import EAST
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Bools, Complexes, Floats, Ints, from_db, starts_of, take_runs
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress

MAX_DEPTH = 6
MAX_DISTANCE_M = 20_000.0
MAX_RAYS = 25_000_000
_USERS_PER_GROUP = 256
_USERS_PER_SAMPLE = 500


@dataclass(frozen=True)
class Propagation:
    """What is traced. `depth` counts a ray's reflections and its diffraction.

    A ray is dropped if it is more than `dynamic_range_db` below its user's strongest, and a user has no rays if
    even the strongest loses more than `max_path_loss_db`. Infinity switches either off. Tighter limits
    are faster, because a diffracted ray is solved only if a bound on its power passes them.

    Materials are from Table 3 of ITU-R P.2040, and a frequency outside a material's range is refused. `concrete`,
    `plasterboard`, `chipboard`, `metal`, `glass` and `wood` hold to 100 GHz, `marble` to 60 GHz, `brick` and `plywood`
    to 40 GHz, and `very-dry-ground`, `medium-dry-ground` and `wet-ground` to 10 GHz.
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


@dataclass(frozen=True, eq=False)
class Rays:
    """`paths`, and for each of its rays the number of `walls` that reflect it and whether it `bends` at an edge."""

    paths: Paths
    walls: Ints
    bends: Bools


class _Solved(NamedTuple):
    """Rays in no order, as `route_fields` gives them. `power` includes the mast's element."""

    user: Ints
    power: Floats
    gain: Complexes
    length_m: Floats
    directions: Floats
    kinds: Ints


class Tracer:
    """One mast in one scene, ready to trace any users who are no higher than `highest_user_m`.

    The mast's `element`, turned to `orientation`, does not enter the rays' gains, but it decides which of them are too
    weak to keep. Leave it out to trace a mast once for all its sectors.
    """

    def __init__(
        self,
        scene: Scene,
        mast_m: Floats,
        highest_user_m: float,
        propagation: Propagation,
        element: ElementPattern = ISOTROPIC,
        orientation: Orientation = EAST,
    ) -> None:
        self._scene, self._propagation, self._element = scene, propagation, element
        self._mast_m, self._highest_user_m = np.array(mast_m, dtype=float), float(highest_user_m)
        self._rotation = orientation.rotation
        depth, frequency_hz = propagation.depth, propagation.frequency_hz
        diffracts = propagation.diffraction and depth > 0 and len(scene.edges) > 0
        self._medium = Medium(
            2 * np.pi * frequency_hz / SPEED_OF_LIGHT_M_S,
            permittivity(propagation.material, frequency_hz),
            permittivity(propagation.ground_material, frequency_hz),
            transition_table() if diffracts else np.zeros(0, complex),
        )
        reach = scene, self._mast_m, self._highest_user_m, depth
        self._reflections = Reflections(*reach)
        self._diffractions = Diffractions(*reach, self._medium) if diffracts else None
        self._least_power = float(from_db(-propagation.max_path_loss_db))
        self._least_share = float(from_db(-propagation.dynamic_range_db))

    def paths(self, positions_m: Floats, velocities_m_s: Floats | None = None) -> Paths:
        """Return the paths of `rays`, and show the progress."""
        with progress("Tracing", len(positions_m)) as advance:
            return self.rays(positions_m, velocities_m_s, advance).paths

    def rays(
        self, positions_m: Floats, velocities_m_s: Floats | None = None, advance: Callable[[int], None] | None = None
    ) -> Rays:
        """Return the rays to each of `positions_m` (users, 3), in order of delay. They do not depend on other users.

        A user who moves at v shifts a ray by v·u / λ, where u points back along the ray.
        `advance` is told how many more users are done.
        """
        positions_m = _checked(self._mast_m, positions_m)
        check_range("the users' height in metres", positions_m[:, 2].max(), 0, self._highest_user_m)
        velocities = np.broadcast_to(0.0 if velocities_m_s is None else velocities_m_s, positions_m.shape)
        total_rays = 0

        def trace_group(group: Ints) -> Rays:
            nonlocal total_rays
            rays = self._strong_rays(positions_m[group], velocities[group])
            total_rays += len(rays.walls)
            _check_rays(total_rays)
            if advance:
                advance(len(group))
            return rays

        if len(positions_m) > _USERS_PER_SAMPLE:  # a sample refuses at once what is clearly too much
            sample = np.arange(0, len(positions_m), max(_USERS_PER_SAMPLE, len(positions_m) // _USERS_PER_GROUP))
            counts = np.diff(self._strong_rays(positions_m[sample], velocities[sample]).paths.starts)
            _check_rays(len(positions_m) * (counts.mean() - 4 * counts.std() / np.sqrt(len(counts))))
        order, starts = neighbourhoods(positions_m[:, :2], _USERS_PER_GROUP)
        groups = map_threads(trace_group, np.split(order, starts[1:-1]))
        paths, place = Paths.concatenate([group.paths for group in groups]), np.argsort(order)
        rows = take_runs(paths.starts, place)[1]
        walls, bends = (np.concatenate([getattr(group, name) for group in groups])[rows] for name in ("walls", "bends"))
        del groups
        return Rays(paths.subset(place), walls, bends)

    def _strong_rays(self, positions_m: Floats, velocities_m_s: Floats) -> Rays:
        """Solve the reflected rays, then the bends that could be a user's strongest ray, then those in its range."""
        strongest = np.zeros(len(positions_m))
        parts = [self._solved(self._reflections.routes(positions_m), strongest)]
        if diffractions := self._diffractions:
            bar = np.maximum(strongest, self._least_power)
            bends = diffractions.bends(positions_m, bar * self._least_share / self._element.peak_gain)
            user, bound = bends["user"], bends["bound"] * self._element.peak_gain
            rivals = bound >= bar[user]
            parts.append(self._solved(diffractions.routes(positions_m, bends.compress(rivals)), strongest))
            others = ~rivals & (bound >= self._weakest(strongest)[user])
            parts.append(self._solved(diffractions.routes(positions_m, bends.compress(others)), strongest))
        rays = _Solved(*map(np.concatenate, zip(*parts, strict=True)))
        kept = np.flatnonzero((rays.power > 0) & (rays.power >= self._weakest(strongest)[rays.user]))
        kept = kept[np.lexsort((rays.length_m[kept], rays.user[kept]))]
        user, _, gain, length_m, directions, kinds = _Solved._make(np.take(values, kept, axis=0) for values in rays)
        arrival = -directions[:, 1]
        paths = Paths(
            starts_of(np.bincount(user, minlength=len(positions_m))),
            gain,
            length_m / SPEED_OF_LIGHT_M_S,
            np.vecdot(velocities_m_s[user], arrival) * self._medium.wavenumber / (2 * np.pi),
            *angles_rad(directions[:, 0]),
            *angles_rad(arrival),
        )
        return Rays(paths, kinds[:, 0], kinds[:, 1] > 0)

    def _weakest(self, strongest: Floats) -> Floats:
        """Return the power of the weakest ray that each user keeps."""
        return np.where(strongest >= self._least_power, strongest * self._least_share, np.inf)

    def _solved(self, routes: Records, strongest: Floats) -> _Solved:
        """Return the routes' rays, and raise each user's `strongest` to the power of any that beats it."""
        gain, length_m = np.empty((len(routes), 2, 2), np.complex64), np.empty(len(routes))
        directions, kinds = np.empty((len(routes), 2, 3)), np.zeros((len(routes), 2), np.int8)
        route_fields(routes, self._scene.edges, self._medium, gain, length_m, directions, kinds)
        user = routes["kind"][:, 0].astype(np.int64)
        parts = gain.view(np.float32).reshape(-1, 8).astype(float)
        power = np.einsum("ri,ri->r", parts, parts) / 2
        if self._element != ISOTROPIC:
            power *= self._element.gain(*angles_rad(directions[:, 0] @ self._rotation))
        np.maximum.at(strongest, user, power)
        return _Solved(user, power, gain, length_m, directions, kinds)


def line_of_sight(scene: Scene, mast_m: Floats, positions_m: Floats) -> Bools:
    """Return whether each of `positions_m` (users, 3) sees the mast."""
    positions_m = _checked(mast_m, positions_m)
    routes = Reflections(scene, np.asarray(mast_m, dtype=float), 0.0, 0).routes(positions_m)
    return np.bincount(routes["kind"][:, 0], minlength=len(positions_m)) > 0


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
