"""Where the users are: scattered over the sector, moving along its streets, or listed in a table."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

import numpy as np
import shapely

from beamsmith.channel.maps.city import MAX_HEIGHT_M, CityMap
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.scene import Scene
from beamsmith.channel.raytrace.tracer import line_of_sight
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.places import LATITUDE, LENGTH_UNIT, PLACE, X, ground_m, lengths_m
from beamsmith.io.tables import open_table

UserKind: TypeAlias = Literal["outdoor", "los", "nlos", "moving"]

MAX_USERS = 500_000
MAX_RADIUS_M = 5000
NEAREST_M = 5.0
WALKING_M_S = 1.4
DRIVING_M_S = 30 / 3.6
_WALL_CLEARANCE_M = 0.3
_OVERHANG_M = 100.0  # listed users may stand this far off the map
_BATCH = 4096
_EMPTY_BATCHES = 8
_TRACK_STEPS = 32
_TRACK_STEP_S = 1.0
_TRACK_OFFSET_M = 1.0
_HEIGHT = (
    "height_m",
    f"((ue|user|rx|receiver|ant|antenna|pos)*_(height|z)_(agl|above_ground)?|agl|h_ut)_{LENGTH_UNIT}",
)
_M_S_PER_UNIT = {"m_s|mps": 1.0, "km_h|kph|kmph": 1 / 3.6, "mph": 0.44704}
_SPEED, _HEADING = ("speed_m_s", f"speed_({'|'.join(_M_S_PER_UNIT)})"), r"(bearing|heading|course)(_deg)?"
_log = logging.getLogger("beamsmith")


@dataclass(frozen=True)
class Placement:
    """How to draw `count` users within `radius_m` of the mast, in a sector `sector_deg` wide around its bearing.

    Moving users walk on footways and drive on roads, unless `speed_m_s` is given.
    With `reached_only`, users whom no ray reaches are replaced.
    """

    count: int = 2000
    kind: UserKind = "outdoor"
    sector_deg: float = 120.0
    radius_m: float = 200.0
    height_m: float = 1.5
    speed_m_s: float | None = None
    reached_only: bool = False

    def __post_init__(self) -> None:
        check_range("the number of users", self.count, 1, MAX_USERS)
        check_range("the sector's width in degrees", self.sector_deg, 1, 360)
        check_range("the radius in metres", self.radius_m, 2 * NEAREST_M, MAX_RADIUS_M)
        check_range("the users' height in metres", self.height_m, 0.1, MAX_HEIGHT_M)
        if self.kind not in get_args(UserKind):
            raise InputError(f"unknown kind of user {self.kind!r}; choose from {', '.join(get_args(UserKind))}")
        if self.speed_m_s is not None:
            check_range("the users' speed in m/s", self.speed_m_s, 0.01, 150)
            if self.kind != "moving":
                raise InputError("a speed applies only to users of the kind `moving`")


@dataclass(frozen=True, eq=False)
class Users:
    """Positions and velocities, each (users, 3), in the city's frame."""

    positions_m: Floats
    velocities_m_s: Floats

    @classmethod
    def standing(cls, positions_m: Floats) -> Self:
        return cls(np.asarray(positions_m, dtype=float), np.zeros(np.shape(positions_m)))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(np.vstack([part.positions_m for part in parts]), np.vstack([part.velocities_m_s for part in parts]))

    def __len__(self) -> int:
        return len(self.positions_m)

    def subset(self, chosen: Bools | Ints | slice) -> Self:
        return type(self)(self.positions_m[chosen], self.velocities_m_s[chosen])


def draw_users(
    city: CityMap, scene: Scene, mast: Mast, placement: Placement, rng: np.random.Generator
) -> Iterator[Users]:
    """Yield batches of users. They stop coming only if there turns out to be no room for any.

    Candidates are drawn without regard to the buildings and then sifted, so one seed gives the same users
    before and after a building is added, but for those whom it displaces.
    """
    half = placement.sector_deg / 2
    bearings = (mast.bearing_deg or 0) + np.linspace(-half, half, 181)
    rim = np.vstack([mast.ground_points(bearings, placement.radius_m), mast.ground_points(bearings[::-1], NEAREST_M)])
    sector = shapely.Polygon(rim).buffer(0)
    area = sector & city.extent
    if area.area < 0.9 * sector.area:
        _log.warning("%.0f %% of the sector is off the map, and gets no users", 100 - 100 * area.area / sector.area)
    draw = _on_streets(city, area, placement) if placement.kind == "moving" else _scattered(city, area, placement)
    found = empty_batches = 0
    while not area.is_empty and (found or empty_batches < _EMPTY_BATCHES):
        users = draw(rng)
        users = users.subset(~city.indoors(users.positions_m, _WALL_CLEARANCE_M))
        if len(users) and placement.kind in ("los", "nlos"):
            users = users.subset(line_of_sight(scene, mast.position_m, users.positions_m) == (placement.kind == "los"))
        found += len(users)
        empty_batches += not len(users)
        yield users


def _at_height(ground_m: Floats, height_m: Floats | float) -> Floats:
    return np.column_stack([ground_m, np.broadcast_to(height_m, len(ground_m))])


def _scattered(city: CityMap, area: shapely.Geometry, placement: Placement) -> Callable[[np.random.Generator], Users]:
    land = area - shapely.union_all(city.water) if city.water else area
    shapely.prepare(land)

    def draw(rng: np.random.Generator) -> Users:
        ground = rng.uniform(area.bounds[:2], area.bounds[2:], (_BATCH, 2))
        return Users.standing(_at_height(ground[shapely.contains_xy(land, ground)], placement.height_m))

    return draw


def _on_streets(city: CityMap, area: shapely.Geometry, placement: Placement) -> Callable[[np.random.Generator], Users]:
    """Each track follows one street, a little to its side, and gives one user a second."""
    lines, speeds = [], []
    for on_foot, speed_m_s in (True, WALKING_M_S), (False, DRIVING_M_S):
        network = shapely.MultiLineString([street.line for street in city.streets if street.on_foot == on_foot])
        stretches = shapely.get_parts(shapely.intersection(shapely.get_parts(shapely.line_merge(network)), area))
        stretches = stretches[shapely.length(stretches) > 1]
        lines += list(stretches)
        speeds += [placement.speed_m_s or speed_m_s] * len(stretches)
    if not lines:
        where = "in the sector; turn or widen it" if city.streets else "at all; export it with its `highway` ways"
        raise InputError(f"moving users need streets or footways, and the map has none {where}")
    streets, lengths = np.array(lines, dtype=object), shapely.length(lines)

    def draw(rng: np.random.Generator) -> Users:
        tracks = _BATCH // _TRACK_STEPS
        street = rng.choice(len(streets), tracks, p=lengths / lengths.sum())
        speed = np.array(speeds)[street] * rng.choice([-1, 1], tracks)
        steps = _TRACK_STEP_S * (np.arange(_TRACK_STEPS) - _TRACK_STEPS // 2)
        places = rng.uniform(0, lengths[street])[:, None] + speed[:, None] * steps
        track, step = np.nonzero((places > 0) & (places < lengths[street, None] - 1e-3))
        here, ahead = (
            shapely.get_coordinates(shapely.line_interpolate_point(streets[street[track]], places[track, step] + more))
            for more in (0, 1e-3)
        )
        forward = (ahead - here) / np.linalg.norm(ahead - here, axis=1, keepdims=True)
        aside = rng.uniform(-_TRACK_OFFSET_M, _TRACK_OFFSET_M, tracks)[track, None] * forward[:, ::-1] * (-1, 1)
        users = Users(_at_height(here + aside, placement.height_m), _at_height(forward * speed[track, None], 0.0))
        return users.subset(shapely.contains_xy(area, here + aside))

    return draw


def read_users(path: PathLike, city: CityMap, height_m: float = 1.5, sheet: str | None = None) -> Users:
    """Read `latitude` and `longitude`, or `x_m` and `y_m` (east and north of the site), from a CSV or Excel table.

    `height_m` above the ground is optional, and so is the pair `speed_m_s` and `bearing_deg`.
    """
    with open_table(path, "a table of users", (*PLACE, *_HEIGHT, *_SPEED, _HEADING), sheet) as table:
        check_range("the number of users", len(table), 1, MAX_USERS)
        ground, origin_deg = ground_m(table, city.origin_deg)
        if origin_deg != city.origin_deg and origin_deg is not None:
            raise InputError("has latitudes, but the map has no place on Earth; give `x_m` and `y_m`")
        advice = (
            "are latitude and longitude swapped?" if origin_deg else "x and y are metres east and north of the site"
        )
        off_map = ~shapely.intersects_xy(city.extent.buffer(_OVERHANG_M), ground)
        table.refuse(
            off_map, table.require(*LATITUDE if origin_deg else X), f"starts a position outside the map; {advice}"
        )
        heights = np.full(len(table), height_m)
        if (column := table.find(*_HEIGHT)) is not None:
            heights = np.nan_to_num(lengths_m(table, column, ("",), (0.1, MAX_HEIGHT_M)), nan=height_m)
        velocities = np.zeros((len(table), 2))
        if table.matching(r"speed.*"):
            column = table.require(*_SPEED)
            unit = next(m_s for name, m_s in _M_S_PER_UNIT.items() if column in table.matching(f"speed_({name})"))
            speeds = unit * table.numbers(column, within=(0, 150 / unit))
            headings = np.radians(table.numbers(table.require("bearing_deg", _HEADING)))
            velocities = speeds[:, None] * np.column_stack([np.sin(headings), np.cos(headings)])
        above = f"{heights.min():g}" + f" to {heights.max():g}" * bool(np.ptp(heights))
        table.describe(f"{len(table):,} users, in {'degrees' if origin_deg else 'metres'}, {above} m above the ground")
    return Users(_at_height(ground, heights), _at_height(velocities, 0.0))
