"""From a city, a mast and its users to a `ChannelSet`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import shapely

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.channel.channel_set import ChannelSet, SiteMap
from beamsmith.channel.maps.city import Building, CityMap
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.paths import Paths
from beamsmith.channel.raytrace.mast import Mast, check_mast
from beamsmith.channel.raytrace.scene import Scene, build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer, line_of_sight
from beamsmith.channel.raytrace.users import MAX_RADIUS_M, NEAREST_M, Placement, UserKind, Users, draw_users
from beamsmith.core.errors import InputError

# A flat array cannot tell front from back, so with isotropic elements a ray that leaves behind the mast would pass
# for a user in front of it.
DEFAULT_ARRAY = AntennaArray.parse("1x32", element="back-baffled")
_FEW_REACHED = 0.2
_MOST_DRAWS_PER_USER = 50
_DRAWN_MARGIN_M = 200
_MAP_DOUBTS = {
    "assumed_heights": "Heights were assumed for {:,} buildings or parts.",
    "clipped_outlines": "The map's edge cuts through {:,} outlines.",
    "unusable_outlines": "Unusable outlines were left out: {:,}.",
    "underground_buildings": "Underground buildings were left out: {:,}.",
}
_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class TracedSite:
    """`channels` holds every user in order, also those whom no ray reaches. `mast` has the bearing that was used."""

    channels: ChannelSet
    paths: Paths
    city: CityMap
    mast: Mast

    def to_json(self) -> dict[str, Any]:
        return {
            **asdict(self.city.survey),
            "users": self.channels.users,
            "los_users": 0 if self.channels.los is None else int(self.channels.los.sum()),
            "users_without_path": int((np.diff(self.paths.starts) == 0).sum()),
            "paths": len(self.paths.delay_s),
            "bearing_deg": self.mast.bearing_deg,
            "credit": self.city.credit,
        }

    def text(self) -> str:
        facts = self.to_json()
        answer = (
            "Traced {paths:,} rays to {users:,} users, with the array facing {bearing_deg:g}°. Of those users, "
            "{los_users:,} have a line of sight and {users_without_path:,} get no ray.\n"
            "The map has {buildings:,} buildings and {building_parts:,} building parts."
        )
        doubts = [doubt.format(facts[key]) for key, doubt in _MAP_DOUBTS.items() if facts[key]]
        return f"{' '.join([answer.format(**facts), *doubts])}\n{self.city.credit}".strip()


def trace_site(
    city: CityMap,
    mast: Mast,
    users: Placement | Users,
    rng: np.random.Generator,
    array: AntennaArray = DEFAULT_ARRAY,
    user_array: AntennaArray = SINGLE_ANTENNA,
    propagation: Propagation | None = None,
) -> TracedSite:
    """Trace users who are drawn by a `Placement`, or given. A site that reaches none of them is refused."""
    propagation = propagation or Propagation()
    check_mast(city, mast)
    _check_reach(city, mast, users)
    scene = build_scene(city.buildings)
    outlook = partial(_most_open_bearing, city, scene, mast, users if isinstance(users, Placement) else Placement())
    if mast.bearing_deg is None:
        mast = replace(mast, bearing_deg=outlook() if isinstance(users, Placement) else _mean_bearing(mast, users))
    highest_m = users.height_m if isinstance(users, Placement) else float(users.positions_m[:, 2].max(initial=0))
    tracer = Tracer(scene, mast.position_m, highest_m, propagation, array.element, mast.orientation)
    if isinstance(users, Placement):
        found = _trace_drawn(tracer, draw_users(city, scene, mast, users, rng), users)
        if found is None:
            raise InputError(f"{_no_room(users, mast)}; the most open bearing is {outlook():g}°")
        users, paths = found
    else:
        paths = tracer.paths(users.positions_m, users.velocities_m_s)
        if indoors := city.indoors(users.positions_m).sum():
            _log.warning("%d of the %d users are inside buildings, which no ray enters", indoors, len(users))

    reached = np.diff(paths.starts) > 0
    if reached.mean() < _FEW_REACHED:
        trouble = (
            f"{reached.sum() or 'none'} of the {len(users):,} users {'are' if reached.any() else 'is'} reached within "
            f"{propagation.max_path_loss_db:g} dB at bearing {mast.bearing_deg:g}°{_wall_ahead(city, mast)}; "
            f"try {_remedies(mast, outlook(), propagation)}"
        )
        if not reached.any():
            raise InputError(trouble)
        _log.warning("Only %s", trouble)
    channels = ChannelSet(
        paths,
        array,
        propagation.frequency_hz,
        orientation=mast.orientation,
        user_array=user_array,
        positions_m=users.positions_m,
        los=line_of_sight(scene, mast.position_m, users.positions_m) & reached,
        site_map=_site_map(city, mast, users),
    )
    return TracedSite(channels, paths, city, mast)


def district_channels(
    users: int = 2000,
    seed: int = 0,
    *,
    kind: UserKind = "outdoor",
    array: AntennaArray = DEFAULT_ARRAY,
    user_array: AntennaArray = SINGLE_ANTENNA,
    new_buildings: Sequence[Building] = (),
    district_seed: int = 0,
    propagation: Propagation | None = None,
) -> ChannelSet:
    """Trace the generated district from a 10 m mast at the origin that faces north. Every user has a path.

    `seed` draws the users. With `new_buildings` it gives the same ones, but for those displaced or cut off.
    """
    city = reduce(CityMap.with_building, new_buildings, generate_district(district_seed))
    placement = Placement(users, kind, reached_only=True)
    rng = np.random.default_rng(seed)
    return trace_site(city, Mast(bearing_deg=0.0), placement, rng, array, user_array, propagation).channels


def _check_reach(city: CityMap, mast: Mast, users: Placement | Users) -> None:
    """Refuse users beyond the buildings that were read, where rays would pass through the missing ones."""
    if isinstance(users, Placement):
        farthest_m = np.hypot(mast.east_m, mast.north_m) + users.radius_m
    else:
        farthest_m = np.linalg.norm(users.positions_m[:, :2], axis=1).max(initial=0)
    if farthest_m > city.reach_m:
        raise InputError(
            f"users are up to {farthest_m:,.0f} m from the site, but buildings were read to {city.reach_m:,.0f} m; "
            f"raise `radius_m=` (at most {MAX_RADIUS_M:,}) or `read_map`'s reach, or leave those users out"
        )


def _trace_drawn(tracer: Tracer, batches: Iterator[Users], placement: Placement) -> tuple[Users, Paths] | None:
    """Trace users from the batches until there are enough. Return None if there is no room for any."""
    waiting = Users.standing(np.empty((0, 3)))
    kept: list[tuple[Users, Paths]] = []
    missing, drawn = placement.count, 0
    while missing:
        wanted = max(missing, 128) if placement.reached_only else missing
        parts, available = [waiting], len(waiting)
        while available < wanted:
            if (batch := next(batches, None)) is None:
                return None
            parts.append(batch)
            available += len(batch)
        waiting = Users.concatenate(parts)
        users, waiting = waiting.subset(slice(wanted)), waiting.subset(slice(wanted, None))
        paths = tracer.paths(users.positions_m, users.velocities_m_s)
        if not placement.reached_only or not (kept or len(paths.delay_s)):
            return users, paths
        chosen = np.flatnonzero(np.diff(paths.starts))[:missing]
        kept.append((users.subset(chosen), paths.subset(chosen)))
        missing, drawn = missing - len(chosen), drawn + wanted
        if drawn > _MOST_DRAWS_PER_USER * max(placement.count - missing, 100):
            raise InputError(
                f"only {placement.count - missing:,} of {drawn:,} users were reached, too few to go on drawing; "
                "try another bearing, a higher mast or a smaller radius"
            )
    return Users.concatenate([users for users, _ in kept]), Paths.concatenate([paths for _, paths in kept])


def _no_room(placement: Placement, mast: Mast) -> str:
    ground = {"los": "ground in sight of the mast", "nlos": "open ground hidden from the mast"}
    return (
        f"the sector at bearing {mast.bearing_deg:g}° has no {ground.get(placement.kind, 'open ground')} between "
        f"{NEAREST_M:g} and {placement.radius_m:g} m, so no `{placement.kind}` users can be placed: it may face a wall "
        "or the edge of the map; try another bearing, radius or kind of user"
    )


def _remedies(mast: Mast, open_bearing_deg: float, propagation: Propagation) -> str:
    faces_it = (mast.bearing_deg or 0) % 360 == open_bearing_deg
    turn = "" if faces_it else f"the most open bearing, {open_bearing_deg:g}°, "
    rays = "a higher limit on path loss" if propagation.diffraction and propagation.depth else "diffraction"
    return f"{turn}a higher mast, users nearer to it, or {rays}"


def _most_open_bearing(city: CityMap, scene: Scene, mast: Mast, placement: Placement) -> float:
    """Return the bearing, in steps of 5°, whose sector has the most dry ground in sight. The middle counts most."""
    bearings = np.arange(360.0)
    ground = mast.ground_points(bearings[:, None], placement.radius_m * np.sqrt(np.linspace(0.001, 1, 40)))
    points = np.column_stack([ground.reshape(-1, 2), np.full(ground.size // 2, placement.height_m)])
    usable = shapely.contains_xy(city.extent - shapely.union_all(city.water or [shapely.Polygon()]), points[:, :2])
    seen = (line_of_sight(scene, mast.position_m, points) & usable).reshape(360, -1).sum(axis=1)
    apart = np.abs((bearings[::5, None] - bearings + 180) % 360 - 180)
    return float(5 * np.argmax(((apart <= placement.sector_deg / 2) * np.cos(np.radians(apart / 2))) @ seen))


def _mean_bearing(mast: Mast, users: Users) -> float:
    east, north = (users.positions_m[:, :2] - mast.position_m[:2]).T
    return float(np.round(np.angle(np.exp(1j * np.arctan2(east, north)).sum(), deg=True)) % 360)


def _wall_ahead(city: CityMap, mast: Mast) -> str:
    distances_m = np.arange(0.1, 50, 0.1)
    ahead = mast.ground_points(np.array(mast.bearing_deg), distances_m)
    blocked = city.indoors(np.column_stack([ahead, np.full(len(ahead), mast.height_m)]))
    return f", where the sector faces a wall {distances_m[blocked.argmax()]:.1f} m away" if blocked.any() else ""


def _site_map(city: CityMap, mast: Mast, users: Users) -> SiteMap:
    """Keep the outlines around the mast and its users. A courtyard is joined to the outside by a slit of no width."""
    ground = np.vstack([users.positions_m[:, :2], mast.position_m[:2]])
    view = shapely.box(*ground.min(axis=0) - _DRAWN_MARGIN_M, *ground.max(axis=0) + _DRAWN_MARGIN_M)
    polygons = np.array([building.outline for building in city.buildings], dtype=object)
    outlines = []
    for polygon in shapely.orient_polygons(polygons[shapely.intersects(polygons, view)]):
        outer, *holes = map(shapely.get_coordinates, shapely.get_rings(polygon))
        outlines.append(np.vstack([outer, *(np.vstack([hole, outer[:1]]) for hole in holes)])[:-1])
    return SiteMap(mast.position_m, tuple(outlines), city.credit)
