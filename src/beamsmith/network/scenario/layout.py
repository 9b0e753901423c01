"""Where the arrays stand, and where they face."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.tr38901.environments import ENVIRONMENTS
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SECTORS, Site

_SECTOR_AZIMUTHS_DEG = (30.0, 150.0, 270.0)
_AIMED_SHARE_OF_RADIUS = 2 / 3  # about the mean distance of a cell's users from its centre


@dataclass(frozen=True, eq=False)
class Layout:
    """Sector s belongs to base station cell[s] and hangs on masts_m[mast[s]], which is (x, y, height).

    `sites` are where the traffic is, and site i belongs to site_cell[i]. `shifts_m` (copies, 2) place the copies
    of the network that wrap-around adds; the first is zero.
    """

    sites: tuple[Site, ...]
    site_cell: Ints
    masts_m: Floats
    mast: Ints
    cell: Ints
    azimuth_deg: Floats
    downtilt_deg: Floats
    rotations: Floats
    shifts_m: Floats

    @property
    def sectors(self) -> int:
        return len(self.cell)

    @property
    def cells(self) -> int:
        return int(self.cell.max()) + 1

    def nearest_masts_m(self, ground_m: Floats) -> Floats:
        """Return, for users at (users, 2), the nearest copy of every mast, (users, masts, 3)."""
        masts = np.broadcast_to(self.masts_m, (len(ground_m), *self.masts_m.shape))
        if len(self.shifts_m) == 1:
            return masts
        # |offset + shift|² less the |offset|² that all copies share
        closeness = 2 * (masts[..., :2] - ground_m[:, None]) @ self.shifts_m.T + (self.shifts_m**2).sum(axis=1)
        return np.asarray(masts + np.pad(self.shifts_m, ((0, 0), (0, 1)))[closeness.argmin(axis=-1)])


def toward(azimuth_deg: ArrayLike) -> Floats:
    """Return unit vectors (..., 2) on the ground."""
    return np.stack([np.cos(np.radians(azimuth_deg)), np.sin(np.radians(azimuth_deg))], axis=-1)


def hexagonal_centres_m(tiers: int, radius_m: float) -> Floats:
    """Return the centres (cells, 2) of hexagons whose corners point east and west, tier by tier from the middle."""
    steps = np.sqrt(3) * radius_m * toward(30 + 60 * np.arange(8))
    ring = ((tier, side, step) for tier in range(1, tiers + 1) for side in range(6) for step in range(tier))
    return np.array([(0.0, 0.0), *(tier * steps[side] + step * steps[side + 2] for tier, side, step in ring)])


def _height_m(site: Site, scenario: Scenario) -> float:
    height_m = site.height_m or scenario.layout.height_m
    low, high = ENVIRONMENTS[scenario.channel.model].mast_range_m
    if not low <= height_m <= high:
        name = f"the height of site {site.cell[:40]!r}" if site.height_m else "layout.height_m"
        ranges = ", and ".join("{} takes {:g} to {:g} m".format(k, *e.mast_range_m) for k, e in ENVIRONMENTS.items())
        raise InputError(
            f"{name} is {height_m:g} m, which channel.model = {scenario.channel.model} does not cover: {ranges}"
        )
    return height_m


@lru_cache(maxsize=16)
def layout_of(scenario: Scenario) -> Layout:
    """Place every array. One with no tilt of its own aims at the users two thirds of a cell radius away."""
    settings = scenario.layout
    radius_m = settings.cell_radius_m
    centres = enumerate(hexagonal_centres_m(settings.tiers, radius_m))
    sites = settings.sites or tuple(Site(cell=str(index), x_m=x, y_m=y) for index, (x, y) in centres)
    numbers: dict[str, int] = {}
    site_cell = [numbers.setdefault(site.cell, len(numbers)) for site in sites]

    arrays = []
    for site, cell in zip(sites, site_cell, strict=True):
        height_m = _height_m(site, scenario)
        aimed_deg = np.degrees(np.arctan2(height_m - scenario.traffic.user_height_m, _AIMED_SHARE_OF_RADIUS * radius_m))
        tilt_deg = next(tilt for tilt in (site.tilt_deg, settings.downtilt_deg, aimed_deg) if tilt is not None)
        if site.bearing_deg is not None:
            facings = [(0.0, Orientation.from_bearing(site.bearing_deg).azimuth_deg)]
        elif settings.sectors == "mast":
            facings = [(0.0, azimuth) for azimuth in _SECTOR_AZIMUTHS_DEG]
        else:
            facings = [(np.sqrt(3) / 2 * radius_m, azimuth + 180) for azimuth in _SECTOR_AZIMUTHS_DEG]
        for setback_m, azimuth in facings:
            x, y = np.array([site.x_m, site.y_m]) - setback_m * toward(azimuth)
            arrays.append((x, y, height_m, cell, azimuth % 360, tilt_deg))
    check_range("the number of sectors", len(arrays), 1, MAX_SECTORS)

    table = np.array(arrays)
    masts_m, mast = np.unique(table[:, :3].round(3), axis=0, return_inverse=True)
    cells, azimuths, tilts = table[:, 3:].T
    rotations = np.array([Orientation(*angles).rotation for angles in zip(azimuths, tilts, strict=True)])
    shifts_m = np.zeros((1, 2))
    if settings.wrap_around:
        turns = 30 + 60 * np.arange(6)
        copies = (settings.tiers + 1) * toward(turns) + settings.tiers * toward(turns + 60)
        shifts_m = np.concatenate([shifts_m, np.sqrt(3) * radius_m * copies])
    return Layout(
        sites, np.array(site_cell), masts_m, mast.ravel(), cells.astype(np.int64), azimuths, tilts, rotations, shifts_m
    )
