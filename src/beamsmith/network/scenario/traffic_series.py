"""Measured traffic over any number of days, for the whole network or for each site or sector."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, Self, TypeAlias

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.io.columns import name_key, some
from beamsmith.network.scenario.settings import Site

TrafficUnit: TypeAlias = Literal["mbps", "prb", "load", "users", "relative"]

HOURS = 24.0
_SUMMED = ("mbps", "users", "relative")
_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class TrafficTable:
    """`values` (steps, ids) last `duration_h` from `start_h`, which counts from midnight of `first_day`.

    With no `ids`, one column holds the whole network. The `unit` is `mbps` (a volume), `prb` (the share of resource
    blocks in use), `load` (a share of the scenario's), `users`, or `relative` (any unit, scaled to a total peak of 1).
    Steps that the file leaves out are absent, so one need not start where the last ends.
    """

    start_h: Floats
    duration_h: Floats
    values: Floats
    unit: TrafficUnit
    ids: tuple[str, ...] = ()
    first_day: date | None = None

    @property
    def days(self) -> float:
        return float(self.duration_h.sum() / HOURS)

    @property
    def total(self) -> Floats:
        """The whole network's (steps,): the sum of volumes and users, or the mean of shares."""
        return np.asarray(self.values.sum(axis=1) if self.unit in _SUMMED else self.values.mean(axis=1))

    def mean_day(self) -> Self:
        """Return the mean at each time of day, over the days that have it. Refuse a table that leaves hours out."""
        starts = self.start_h % HOURS
        edges = np.unique(np.concatenate([[0, HOURS], starts, (starts + self.duration_h) % HOURS]).round(6))
        # A step adds its value from its start to its end, and once more all day for each midnight that it passes.
        midnights, ends = np.divmod((starts + self.duration_h).round(6), HOURS)
        counted = np.column_stack([np.ones(len(starts)), self.values])
        changes = np.zeros((len(edges), counted.shape[1]))
        np.add.at(changes, np.searchsorted(edges, starts - 1e-6), counted)
        np.subtract.at(changes, np.searchsorted(edges, ends - 1e-6), counted)
        sums = changes.cumsum(axis=0)[:-1] + midnights @ counted
        if (absent := np.diff(edges) * (sums[:, 0] < 0.5)).any():
            raise InputError(f"its rows stop {absent.sum():.3g} hours short of a whole day; add the missing ones")
        means = (sums[:, 1:] / sums[:, :1]).clip(0)
        return replace(self, start_h=edges[:-1], duration_h=np.diff(edges), values=means, first_day=None)

    def per_site(self, sites: Sequence[Site]) -> Floats:
        """Return (steps, sites), where an id names a sector or a whole base station.

        A volume that several rows share is divided by their `traffic_share`. A share of resources holds for each.
        """
        owners = self._owners(sites) if self.ids else np.zeros(len(sites), int)
        values = self.values[:, owners]
        if self.unit not in _SUMMED:
            return values
        shares = np.array([site.traffic_share for site in sites])
        shares[np.bincount(owners, shares)[owners] == 0] = 1
        return np.asarray(values * shares / np.bincount(owners, shares)[owners])

    def _owners(self, sites: Sequence[Site]) -> list[int]:
        """Return each site's column. Ids are compared as written but for letter case, and then without punctuation."""
        for key in (str.casefold, name_key):
            columns = {key(name): at for at, name in enumerate(self.ids)}
            spellings = [_spellings(site) for site in sites]
            found = [next((columns[key(n)] for n in names if key(n) in columns), -1) for names in spellings]
            if -1 not in found and len(columns) == len(self.ids):
                break
        else:
            absent = [names[0] for names, at in zip(spellings, found, strict=True) if at < 0]
            raise InputError(f"the traffic table has no rows for {some(absent, 6)}; its ids are {some(self.ids, 6)}")
        if unused := [name for at, name in enumerate(self.ids) if at not in set(found)]:
            _log.warning("the traffic of %d ids is left out, as no site has them: %s", len(unused), some(unused, 6))
        return found


def _spellings(site: Site) -> list[str]:
    """A sector's id that is local to its station is stored as STATION/ID."""
    return [site.sector, f"{site.cell}/{site.sector}", site.cell] if site.sector else [site.cell]
