"""The places where a network's users can stand."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import shapely
from scipy.spatial import KDTree

from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.traced.ground import GridPoints, open_ground
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.network.scenario.city import city_of
from beamsmith.network.scenario.layout import Layout, layout_of, toward
from beamsmith.network.scenario.loading import Scenario

_STREET_HALF_WIDTH_M = 6.0  # two lanes and their pavements
# The eight neighbours in (column, row), anticlockwise from the east
_MOVES = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])


@dataclass(frozen=True, eq=False)
class Places:
    """The outdoor points of a square grid that lie within a cell radius of a site. Each stands for the same area.

    `weight` is the density of users, which is greatest on streets. `site_row` is the row of `Layout.sites` whose
    traffic a place carries: the nearest site, and of its rows the one that faces it most nearly.
    """

    grid: GridPoints
    weight: Floats
    site_row: Ints

    def __len__(self) -> int:
        return len(self.grid)

    @property
    def ground_m(self) -> Floats:
        return self.grid.ground_m

    @property
    def step_m(self) -> float:
        return self.grid.step_m

    @cached_property
    def neighbours(self) -> Ints:
        """(places, 8), anticlockwise from the east, and −1 where there is no place."""
        return self.grid.index_of(self.grid.cells[:, None] + _MOVES)

    def density(self, site_shares: Floats) -> Floats:
        """Return each place's share of the users, given each site row's. A row that has no places loses its share."""
        totals = np.bincount(self.site_row, self.weight, len(site_shares))
        density = self.weight * (site_shares / np.where(totals > 0, totals, 1))[self.site_row]
        if not density.any():
            raise InputError("no site that has traffic has any outdoor ground nearer to it than to the others")
        return np.asarray(density / density.sum())


@lru_cache(maxsize=4)
def places_of(scenario: Scenario) -> Places:
    """Lay the scenario's grid over its sites."""
    layout, settings, city = layout_of(scenario), scenario.layout, city_of(scenario.layout)
    centres_m = np.unique(layout.centres_m, axis=0)
    ground = None if city is None else open_ground(city, scenario.traffic.user_height_m)
    grid = GridPoints.around(centres_m, settings.cell_radius_m, settings.grid_step_m, ground)
    if city is None and len(grid):
        grid = grid.subset(layout.is_clear_of_masts(grid.ground_m, scenario.traffic.min_distance_m))
    if not len(grid):
        raise InputError(f"a grid of {grid.step_m:g} m has no outdoor point near the sites; use a smaller step")
    weight = _street_weights(city, grid.ground_m, scenario.traffic.off_street_weight)
    return Places(grid, weight, _site_rows(layout, grid.ground_m))


def _street_weights(city: CityMap | None, ground_m: Floats, elsewhere: float) -> Floats:
    if city is None or not city.streets:
        return np.ones(len(ground_m))
    lines = np.array([street.line for street in city.streets], dtype=object)
    streets = shapely.union_all(shapely.buffer(lines, _STREET_HALF_WIDTH_M, quad_segs=2))
    shapely.prepare(streets)
    return np.where(shapely.contains_xy(streets, ground_m), 1.0, elsewhere)


def _site_rows(layout: Layout, ground_m: Floats) -> Ints:
    """Moving each row a little the way it faces makes the nearest row the one that faces the place."""
    nudged_m = layout.centres_m + 0.01 * np.nan_to_num(toward(layout.site_azimuth_deg))
    return np.asarray(KDTree(nudged_m).query(ground_m)[1])
