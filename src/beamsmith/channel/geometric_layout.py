"""The ground plan of a geometric site: streets, hot spots and buildings, around a mast at the origin that faces east.

Points on the ground are complex numbers, east + j north, in metres.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints, complex_normal

_STREET_WIDTH_M = 8.0
_HOT_SPOT_SHARE = 0.45
_CLEARANCE_M = 4.0
_CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


def sector_points(count: int, radius_m: float, rng: np.random.Generator, half_width_deg: float = 55) -> Complexes:
    """Draw points in front of the mast."""
    distances_m = radius_m * rng.uniform(0.25, 1, count)
    return np.asarray(distances_m * np.exp(1j * np.radians(half_width_deg) * rng.uniform(-1, 1, count)))


@dataclass(frozen=True, eq=False)
class UserDensity:
    """Where users go. Place i runs from `starts[i]` to `ends[i]`, which are the same point for a hot spot."""

    starts: Complexes
    ends: Complexes
    spreads_m: Floats
    shares: Floats

    @classmethod
    def draw(cls, radius_m: float, rng: np.random.Generator) -> Self:
        """Draw two or three streets, and two to four hot spots."""
        streets, spots = int(rng.integers(2, 4)), int(rng.integers(2, 5))
        starts = sector_points(streets + spots, radius_m, rng)
        ends = np.concatenate([sector_points(streets, radius_m, rng), starts[streets:]])
        spreads_m = np.concatenate([np.full(streets, _STREET_WIDTH_M / 3), radius_m * rng.uniform(0.02, 0.06, spots)])
        street_shares, spot_shares = rng.dirichlet(np.full(streets, 4)), rng.dirichlet(np.full(spots, 4))
        shares = np.concatenate([street_shares * (1 - _HOT_SPOT_SHARE), spot_shares * _HOT_SPOT_SHARE])
        return cls(starts, ends, spreads_m, shares)

    def users(self, count: int, rng: np.random.Generator) -> tuple[Complexes, Complexes]:
        """Draw positions, and unit headings: along the street, or anywhere at a hot spot."""
        place = rng.choice(len(self.shares), count, p=self.shares)
        along = (self.ends - self.starts)[place]
        scatter = self.spreads_m[place] * complex_normal(rng, (count,))
        headings = np.exp(1j * np.angle(np.where(along == 0, 1j * scatter, along))) * rng.choice([-1, 1], count)
        return self.starts[place] + along * rng.random(count) + scatter, headings


def crossings(corners: Complexes, starts: Complexes | complex, ends: Complexes) -> Ints:
    """Count the buildings (buildings, 4 corners) that each segment passes through. Touching a wall does not count."""
    count = np.zeros(np.broadcast(starts, ends).shape, np.int64)
    for outline in corners:
        enter, leave = np.full(count.shape, 1e-6), np.full(count.shape, 1 - 1e-6)
        for side in outline[[1, 3]] - outline[0]:  # the slab test, where the building is the unit square
            origin, step = ((starts - outline[0]) / side).real, ((ends - starts) / side).real
            with np.errstate(divide="ignore", invalid="ignore"):
                near, far = -origin / step, (1 - origin) / step
            enter, leave = np.maximum(enter, np.minimum(near, far)), np.minimum(leave, np.maximum(near, far))
        count += enter < leave
    return count


def place_buildings(
    wanted: int, visitors: Complexes, los_share: float, radius_m: float, rng: np.random.Generator
) -> Complexes:
    """Return up to `wanted` rectangles (buildings, 4 corners, anticlockwise) that leave `los_share` of the visitors in
    sight of the mast, and that stand on no visitor and no other building."""
    placed: list[Complexes] = []
    radii_m: list[float] = []
    in_sight = np.ones(len(visitors), bool)
    grid = np.exp(1j * rng.uniform(0, np.pi / 2))
    for centre in sector_points(12 * wanted, 1.2 * radius_m, rng, half_width_deg=85):
        half_length, half_width = radius_m * rng.uniform(0.04, 0.12, 2)
        turn = grid * np.exp(1j * rng.normal(0, 0.15))
        outline = centre + turn * (half_length * _CORNERS.real + 1j * half_width * _CORNERS.imag)
        local = (np.append(visitors, 0) - centre) / turn
        radius = float(np.hypot(half_length, half_width))
        on_someone = (abs(local.real) < half_length + _CLEARANCE_M) & (abs(local.imag) < half_width + _CLEARANCE_M)
        on_another = any(abs(other.mean() - centre) < radius + r for other, r in zip(placed, radii_m, strict=True))
        if len(placed) == wanted or on_someone.any() or on_another:
            continue
        still_in_sight = in_sight & (crossings(outline[None], 0j, visitors) == 0)
        if still_in_sight.mean() >= los_share:
            in_sight = still_in_sight
            placed.append(outline)
            radii_m.append(radius)
    return np.array(placed, complex).reshape(-1, 4)
