"""A small generated district, so that the demo and the studies need no map."""

from itertools import pairwise, product

import numpy as np
import shapely
from shapely import affinity

from beamsmith.channel.maps.city import Building, CityMap, MapCounts, Street

# Centre lines of the streets, before the whole grid is turned. The mast stands at the origin, on a square.
_AVENUES_X_M = (-215, -150, -82, -12, 62, 135, 205)
_STREETS_Y_M = (-70, -8, 58, 122, 188, 250)
_SQUARE = (3, 1)
_PARK = (1, 2)
_HALF_WIDTHS_M = (8.0, 12.0)
_PAVEMENT_M = 2.0
_GRID_TURN_DEG = 14.0


def generate_district(seed: int = 0) -> CityMap:
    """Return 28 city blocks, a square and a park. A mast at the origin that faces north looks across the square.

    The seed sets the streets' widths and the buildings' shapes and heights, from 12 to 70 m.
    """
    rng = np.random.default_rng(seed)
    avenues = list(zip(_AVENUES_X_M, rng.uniform(*_HALF_WIDTHS_M, len(_AVENUES_X_M)), strict=True))
    cross_streets = list(zip(_STREETS_Y_M, rng.uniform(*_HALF_WIDTHS_M, len(_STREETS_Y_M)), strict=True))
    outlines = []
    for (column, (west, east)), (row, (south, north)) in product(
        enumerate(pairwise(avenues)), enumerate(pairwise(cross_streets))
    ):
        if (column, row) not in (_SQUARE, _PARK):
            outlines += _block(west[0] + west[1], south[0] + south[1], east[0] - east[1], north[0] - north[1], rng)
    heights_m = rng.lognormal(np.log(24), 0.45, len(outlines)).clip(12, 70).round()
    buildings = tuple(map(Building, map(_turned, outlines), heights_m.tolist()))

    x0, x1, y0, y1 = _AVENUES_X_M[0], _AVENUES_X_M[-1], _STREETS_Y_M[0], _STREETS_Y_M[-1]
    roads = [(shapely.LineString([(x, y0), (x, y1)]), half) for x, half in avenues]
    roads += [(shapely.LineString([(x0, y), (x1, y)]), half) for y, half in cross_streets]
    streets = tuple(
        Street(_turned(line.offset_curve(side * (half - _PAVEMENT_M))), on_foot=side != 0)
        for line, half in roads
        for side in (-1, 0, 1)
    )
    return CityMap(buildings, _turned(shapely.box(x0, y0, x1, y1)), streets, survey=MapCounts(len(buildings)))


def _turned(shape: shapely.Geometry) -> shapely.Geometry:
    return affinity.rotate(shape, _GRID_TURN_DEG, origin=(0, 0))


def _block(west: float, south: float, east: float, north: float, rng: np.random.Generator) -> list[shapely.Polygon]:
    """Fill a block with a slab with cut corners, an L, or two houses with an alley between them."""
    whole = shapely.box(west, south, east, north)
    x, y = rng.uniform(0.4, 0.6, 2) * (east - west, north - south) + (west, south)
    shape = rng.integers(3)
    if shape == 0:
        return [whole.buffer(-6).buffer(6, join_style="bevel")]
    if shape == 1:
        return [whole - shapely.box(x, y, rng.choice([west, east]), rng.choice([south, north]))]
    return [shapely.box(west, south, x - 3, north), shapely.box(x + 3, south + rng.uniform(0, 8), east, north)]
