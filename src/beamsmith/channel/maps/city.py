"""A city in local metres: x east, y north, z up from flat ground."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from beamsmith.core.arrays import Bools, Floats
from beamsmith.core.errors import InputError, check_range

MAX_HEIGHT_M = 1000.0


@dataclass(frozen=True)
class Building:
    """An upright prism over a Shapely polygon, from `base_m` up to a flat roof at `height_m`."""

    outline: shapely.Polygon
    height_m: float
    base_m: float = 0.0

    def __post_init__(self) -> None:
        check_range("a building's height in metres", self.height_m, 0, MAX_HEIGHT_M)
        if not 0 <= self.base_m < self.height_m:
            raise InputError(f"a building's base, {self.base_m} m, must lie from 0 to below its {self.height_m} m roof")

    @classmethod
    def box(cls, west_m: float, south_m: float, east_m: float, north_m: float, height_m: float) -> Self:
        return cls(shapely.box(west_m, south_m, east_m, north_m), height_m)


@dataclass(frozen=True)
class Street:
    """The centre line of a road, or of a way for people on foot."""

    line: shapely.LineString
    on_foot: bool


@dataclass(frozen=True)
class MapCounts:
    """How many buildings and building parts a map gave, and how many of them had to be patched or left out.

    An unusable outline has too few of its points in the file to enclose anything, or a point that strays far off.
    """

    buildings: int = 0
    building_parts: int = 0
    assumed_heights: int = 0
    clipped_outlines: int = 0
    unusable_outlines: int = 0
    underground_buildings: int = 0


@dataclass(frozen=True)
class CityMap:
    """`buildings` may overlap. Users are placed only inside the polygon `extent`, and never on `water`.

    `origin_deg` is the latitude and longitude of x = y = 0, if the city is a real one. Buildings farther from
    there than `reach_m` were not read.
    """

    buildings: tuple[Building, ...]
    extent: shapely.Polygon
    streets: tuple[Street, ...] = ()
    water: tuple[shapely.Polygon, ...] = ()
    credit: str = ""
    origin_deg: tuple[float, float] | None = None
    survey: MapCounts = MapCounts()
    reach_m: float = np.inf

    def with_building(self, building: Building) -> Self:
        """Return the city after one more building has gone up."""
        survey = replace(self.survey, buildings=self.survey.buildings + 1)
        return replace(self, buildings=(*self.buildings, building), survey=survey)

    def indoors(self, points_m: Floats, margin_m: float = 0.0) -> Bools:
        """Return whether each point (points, 3) is inside a building, or within the margin of its walls."""
        tree, spans_m = self._index
        point, building = tree.query(shapely.points(points_m[:, :2]), "dwithin", margin_m)
        inside = (spans_m[building, 0] <= points_m[point, 2]) & (points_m[point, 2] <= spans_m[building, 1])
        return np.bincount(point[inside], minlength=len(points_m)) > 0

    @cached_property
    def _index(self) -> tuple[shapely.STRtree, Floats]:
        spans_m = np.array([(building.base_m, building.height_m) for building in self.buildings]).reshape(-1, 2)
        return shapely.STRtree([building.outline for building in self.buildings]), spans_m
