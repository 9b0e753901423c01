"""Points on a square grid, and which of them a person can stand on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from beamsmith.channel.maps.city import CityMap
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError

MAX_POINTS = 20_000_000
_WALL_CLEARANCE_M = 0.3
_ROW = 1 << 32


@dataclass(frozen=True, eq=False)
class GridPoints:
    """Point i is at (column, row) × `step_m`, and its key is row × 2³² + column. The `keys` rise.

    A key names the same spot whatever other points there are, so stored results can be looked up by it.
    """

    keys: Ints
    step_m: float

    @classmethod
    def around(cls, centres_m: Floats, radius_m: float, step_m: float, within: shapely.Geometry | None) -> "GridPoints":
        """Return the points within the radius of any of `centres_m` (centres, 2), and in an area if one is given."""
        area = shapely.union_all(shapely.buffer(shapely.points(centres_m), radius_m))
        if within is not None:
            area &= within
        if (count := area.area / step_m**2) > MAX_POINTS:
            raise InputError(f"a step of {step_m:g} m gives {count:,.0f} points, and the most is {MAX_POINTS:,}")
        keys = [np.empty(0, np.int64)]
        for part in shapely.get_parts(area) if not area.is_empty else ():
            west, south, east, north = np.array(part.bounds) / step_m
            columns = np.arange(np.ceil(west), np.floor(east) + 1, dtype=np.int64)
            shapely.prepare(part)
            for row in range(int(np.ceil(south)), int(np.floor(north)) + 1):
                keys.append(row * _ROW + columns[shapely.contains_xy(part, columns * step_m, row * step_m)])
        return cls(np.unique(np.concatenate(keys)), step_m)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def cells(self) -> Ints:
        """(points, 2): the column and the row."""
        row = (self.keys + _ROW // 2) // _ROW
        return np.column_stack([self.keys - row * _ROW, row])

    @cached_property
    def ground_m(self) -> Floats:
        return np.asarray(self.cells * self.step_m, float)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.ground_m)

    def subset(self, chosen: Bools | Ints) -> "GridPoints":
        return GridPoints(self.keys[chosen], self.step_m)

    def index_of(self, cells: Ints) -> Ints:
        """Return the point at each (column, row), or −1 where there is none."""
        keys = cells[..., 1] * _ROW + cells[..., 0]
        index = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return np.where(self.keys[index] == keys, index, -1)

    def nearest(self, ground_m: Floats) -> Ints:
        """Return the point nearest to each of `ground_m` (users, 2)."""
        index = self.index_of(np.rint(ground_m / self.step_m).astype(np.int64))
        if (elsewhere := index < 0).any():
            index[elsewhere] = self.tree.query(ground_m[elsewhere])[1]
        return index


def open_ground(city: CityMap, height_m: float) -> shapely.Geometry:
    """Return the map's dry ground, less what is built at this height."""
    built = [building.outline for building in city.buildings if building.base_m <= height_m <= building.height_m]
    walls = shapely.buffer(np.array(built, dtype=object), _WALL_CLEARANCE_M, join_style="mitre")
    return city.extent - shapely.union_all([shapely.Polygon(), *walls, *city.water])
