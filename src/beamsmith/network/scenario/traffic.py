"""Where users arrive."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.network.scenario.layout import layout_of, toward
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.places import places_of
from beamsmith.network.scenario.traffic_series import TrafficTable
from beamsmith.network.scenario.traffic_table import read_traffic

_WEDGE_DEG = 120.0
_MAX_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class Traffic:
    """Site i draws shares[i] of the users. It spreads them over its hexagon or, if it has a bearing, over the 120° in
    front of it, out to the cell radius. Some go to its cell's hot spot instead, which stays put from drop to drop.
    """

    scenario: Scenario
    centres_m: Floats
    azimuth_deg: Floats
    shares: Floats
    site_cell: Ints
    hot_spots_m: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Return positions (count, 2), none nearer to a mast than the scenario allows."""
        settings, layout = self.scenario.traffic, layout_of(self.scenario)
        sites = rng.choice(len(self.shares), count, p=self.shares)
        hot = rng.random(count) < settings.hot_spot_share
        ground_m, unplaced = np.empty((count, 2)), np.arange(count)
        for _ in range(_MAX_ROUNDS):
            site = sites[unplaced]
            spread = self.centres_m[site] + self.scenario.layout.cell_radius_m * _offsets(self.azimuth_deg[site], rng)
            radius_m = settings.hot_spot_radius_m * np.sqrt(rng.random((len(site), 1)))
            crowded = self.hot_spots_m[self.site_cell[site]] + radius_m * toward(rng.uniform(0, 360, len(site)))
            ground_m[unplaced] = np.where(hot[unplaced, None], crowded, spread)
            unplaced = unplaced[~layout.is_clear_of_masts(ground_m[unplaced], settings.min_distance_m)]
            if not len(unplaced):
                return ground_m
        raise InputError("traffic.min_distance_m leaves no room for users in a cell or its hot spot")


class StreetTraffic(Traffic):
    """On a map, site i spreads its users over the outdoor places that are nearest to it, above all the streets."""

    @cached_property
    def _cumulative_density(self) -> Floats:
        places, settings = places_of(self.scenario), self.scenario.traffic
        density = (1 - settings.hot_spot_share) * places.density(self.shares)
        discs = places.grid.tree.query_ball_point(self.hot_spots_m, settings.hot_spot_radius_m)
        for disc, share in zip(discs, np.bincount(self.site_cell, self.shares), strict=True):
            density[disc] += settings.hot_spot_share * share / len(disc)
        return np.cumsum(density)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        edges = self._cumulative_density
        chosen = np.searchsorted(edges, edges[-1] * rng.random(count), "right")
        return np.asarray(places_of(self.scenario).ground_m[chosen])


def _offsets(azimuth_deg: Floats, rng: np.random.Generator) -> Floats:
    """Draw points in unit hexagons (three rhombi) where the azimuth is NaN, and in unit wedges elsewhere."""
    first, second = rng.random((2, len(azimuth_deg), 1))
    corner_deg = 120 * rng.integers(3, size=len(azimuth_deg))
    hexagon = first * toward(corner_deg) + second * toward(corner_deg + 120)
    wedge = np.sqrt(first) * toward(azimuth_deg + _WEDGE_DEG * (second[:, 0] - 0.5))
    return np.asarray(np.where(np.isnan(wedge), hexagon, wedge))


def scenario_traffic(scenario: Scenario) -> TrafficTable | None:
    """Return the table of traffic that the scenario names, if it names one."""
    if scenario.traffic.table is None:
        return None
    with scenario.traffic.table.as_loaded() as path:
        return read_traffic(path)


@lru_cache(maxsize=16)
def traffic_of(scenario: Scenario) -> Traffic:
    """Weigh the sites, and place one hot spot in each cell, far enough in for the whole disc to fit a hexagon."""
    layout, settings, radius_m = layout_of(scenario), scenario.traffic, scenario.layout.cell_radius_m
    centres_m, azimuth_deg = layout.centres_m, layout.site_azimuth_deg
    shares = np.array([site.traffic_share for site in layout.sites])
    if (table := scenario_traffic(scenario)) is not None and table.ids:
        shares = table.duration_h @ table.per_site(layout.sites)
    if settings.cell_shares is not None:
        shares = shares * np.array(settings.cell_shares)[layout.site_cell]
    if not shares.any():
        raise InputError("traffic.cell_shares and the sites' shares together leave no cell any traffic")

    busiest = [np.where(layout.site_cell == cell, shares, -1).argmax() for cell in range(layout.cells)]
    reach_m = max(radius_m - settings.hot_spot_radius_m * 2 / np.sqrt(3), 0)
    offsets = _offsets(azimuth_deg[busiest], np.random.default_rng(settings.hot_spot_seed))
    hot_spots_m = centres_m[busiest] + reach_m * offsets
    kind = Traffic if scenario.layout.map is None else StreetTraffic
    if kind is StreetTraffic:
        grid = places_of(scenario).grid
        hot_spots_m = grid.ground_m[grid.nearest(hot_spots_m)]
    return kind(scenario, centres_m, azimuth_deg, shares / shares.sum(), layout.site_cell, hot_spots_m)
