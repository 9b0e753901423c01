"""Where the arrays stand, and where they face."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from string import ascii_uppercase

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.source import nearest_copies_m
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.columns import some
from beamsmith.network.scenario.ids import numbered
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SECTORS, Site

_SECTOR_AZIMUTHS_DEG = (30.0, 150.0, 270.0)
_AIMED_SHARE_OF_RADIUS = 2 / 3  # about the mean distance of a cell's users from its centre
_MARGIN_M = 0.1  # single precision must not round a distance to below the channel model's range


@dataclass(frozen=True, eq=False)
class Layout:
    """Sector s belongs to base station cell[s] and hangs on masts_m[mast[s]], which is (x, y, height).

    It is called names[s], comes from the row sites[site_row[s]], and draws on the PRBs and power of carrier[s].
    Its links are offset_db[s] stronger than the channel model says.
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
    site_row: Ints
    names: tuple[str, ...]
    carrier: Ints
    offset_db: Floats

    @property
    def sectors(self) -> int:
        return len(self.cell)

    @property
    def cells(self) -> int:
        return int(self.cell.max()) + 1

    @property
    def carriers(self) -> int:
        return int(self.carrier.max()) + 1

    @property
    def site_names(self) -> tuple[str, ...]:
        """The name of each sector's base station."""
        return tuple(self.sites[row].cell for row in self.site_row)

    @property
    def mast_names(self) -> tuple[str, ...]:
        """The name of the base station of each mast's first sector."""
        return tuple(self.sites[row].cell for row in self.site_row[np.unique(self.mast, return_index=True)[1]])

    @property
    def centres_m(self) -> Floats:
        """(sites, 2)."""
        return np.array([(site.x_m, site.y_m) for site in self.sites])

    @property
    def site_azimuth_deg(self) -> Floats:
        """The way that each of the `sites` faces, or NaN for one that serves all round."""
        return np.asarray(90 - np.array([site.bearing_deg for site in self.sites], dtype=float))

    @cached_property
    def _feet(self) -> KDTree:
        return KDTree((self.masts_m[:, :2] + self.shifts_m[:, None]).reshape(-1, 2))

    def is_clear_of_masts(self, ground_m: Floats, distance_m: float) -> Bools:
        """Mark the points (points, 2) that are at least this far from every copy of every mast."""
        return np.asarray(self._feet.query(ground_m)[0] >= distance_m + _MARGIN_M)

    def sectors_named(self, name: str) -> list[int]:
        """Return the sector with this name, or all those of the base station that has it. Case does not matter."""
        for names in self.names, self.site_names:
            if found := [sector for sector, own in enumerate(names) if own.casefold() == name.strip().casefold()]:
                return found
        raise InputError(f"no sector or site is called {name[:40]!r}; the sectors are {some(self.names)}")

    def orientation(self, sector: int) -> Orientation:
        return Orientation(float(self.azimuth_deg[sector]), float(self.downtilt_deg[sector]))

    def nearest_masts_m(self, ground_m: Floats) -> Floats:
        """Return, for users at (users, 2), the nearest copy of every mast, (users, masts, 3)."""
        return nearest_copies_m(self.masts_m, self.shifts_m, ground_m)


def toward(azimuth_deg: ArrayLike) -> Floats:
    """Return unit vectors (..., 2) on the ground."""
    return np.stack([np.cos(np.radians(azimuth_deg)), np.sin(np.radians(azimuth_deg))], axis=-1)


def hexagonal_centres_m(tiers: int, radius_m: float) -> Floats:
    """Return the centres (cells, 2) of hexagons whose corners point east and west, tier by tier from the middle."""
    steps = np.sqrt(3) * radius_m * toward(30 + 60 * np.arange(8))
    ring = ((tier, side, step) for tier in range(1, tiers + 1) for side in range(6) for step in range(tier))
    return np.array([(0.0, 0.0), *(tier * steps[side] + step * steps[side + 2] for tier, side, step in ring)])


def _sector_names(sites: list[Site]) -> tuple[str, ...]:
    """Take each sector's own id if that is unique, and else its station's name with that id or a letter."""
    uses, counted, names = Counter(site.sector for site in sites), Counter[str](), []
    for site in sites:
        index = counted[site.cell]
        counted[site.cell] += 1
        letter = ascii_uppercase[index] if index < len(ascii_uppercase) else str(index + 1)
        if site.sector is None or site.bearing_deg is None:
            names.append(f"{site.cell}-{letter}")
        else:
            names.append(site.sector if uses[site.sector] == 1 else f"{site.cell}-{site.sector}")
    repeats = Counter(name.casefold() for name in names)
    return tuple(name if repeats[name.casefold()] == 1 else f"{name}-{row + 1}" for row, name in enumerate(names))


@lru_cache(maxsize=16)
def layout_of(scenario: Scenario) -> Layout:
    """Place every array. One with no tilt of its own aims at the users two thirds of a cell radius away."""
    settings = scenario.layout
    radius_m = settings.cell_radius_m
    centres = enumerate(hexagonal_centres_m(settings.tiers, radius_m))
    sites = settings.sites or tuple(Site(cell=str(index), x_m=x, y_m=y) for index, (x, y) in centres)
    site_cell, _ = numbered([site.cell for site in sites])

    arrays = []
    for row, (site, cell) in enumerate(zip(sites, site_cell, strict=True)):
        height_m = site.height_m or settings.height_m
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
            arrays.append((x, y, height_m, cell, azimuth % 360, tilt_deg, row))
    check_range("the number of sectors", len(arrays), 1, MAX_SECTORS)

    table = np.array(arrays)
    masts_m, mast = np.unique(table[:, :3].round(3), axis=0, return_inverse=True)
    azimuths, tilts = table[:, 4:6].T
    cells, rows = table[:, [3, 6]].T.astype(np.int64, order="C")
    rotations = np.array([Orientation(*angles).rotation for angles in zip(azimuths, tilts, strict=True)])
    shifts_m = np.zeros((1, 2))
    if settings.wrap_around:
        turns = 30 + 60 * np.arange(6)
        copies = (settings.tiers + 1) * toward(turns) + settings.tiers * toward(turns + 60)
        shifts_m = np.concatenate([shifts_m, np.sqrt(3) * radius_m * copies])
    names, offsets_db = _sector_names([sites[row] for row in rows]), dict(scenario.channel.sector_offsets_db)
    for name in offsets_db.keys() - set(names):
        raise InputError(f"channel.sector_offsets_db names {name[:40]!r}, which is none of {some(names)}")
    return Layout(
        sites=sites,
        site_cell=site_cell,
        masts_m=masts_m,
        mast=mast.ravel(),
        cell=cells,
        azimuth_deg=azimuths,
        downtilt_deg=tilts,
        rotations=rotations,
        shifts_m=shifts_m,
        site_row=rows,
        names=names,
        offset_db=np.array([offsets_db.get(name, 0.0) for name in names]),
        carrier=cells if scenario.radio.shared_by_sectors else np.arange(len(cells)),
    )
