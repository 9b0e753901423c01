"""Users who arrive, walk, ask for files and leave. They depend on the seed alone, so every policy meets the same."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.network.day.air import FILE, Records
from beamsmith.network.scenario.energy_settings import DaySettings


@dataclass(frozen=True, eq=False)
class Ground:
    """Where users can be: `places` of the table of links, each in the area of its `home` sector.

    `weight` is the density of users, or zero where no sector is heard. `neighbours` (places, n) are the rows that lie
    `step_m` away, or −1.
    """

    places: Ints
    home: Ints
    weight: Floats
    neighbours: Ints
    step_m: float

    def room(self, sectors: int) -> Floats:
        """Return the total weight of each sector's area."""
        return np.bincount(self.home, self.weight, sectors).astype(float)

    def mbps(self, demand_mbps: Floats) -> Floats:
        """Spread each sector's traffic (sectors,) over its area."""
        return np.asarray(self.weight * (demand_mbps / self.room(len(demand_mbps)).clip(1e-9))[self.home])


class Period(NamedTuple):
    """`present` numbers the users of one period, who stand at `places`. Times in `files` count from its start."""

    present: Ints
    places: Ints
    files: Records


class Visitors:
    """The users of one step of a day: a Poisson number, each of whom stays for an exponential time.

    Each asks for files after FTP model 3 (TR 36.872 clause A.2) and for small packets, as two Poisson processes.
    """

    def __init__(self, ground: Ground, demand_mbps: Floats, day: DaySettings, slot_s: float, key: list[int]) -> None:
        self._ground, self._day, self._slot_s = ground, day, slot_s
        self._rng, self._lead_in_rng, self._past_rng = map(np.random.default_rng, np.random.SeedSequence(key).spawn(3))
        self._density = ground.mbps(demand_mbps) / day.user_mbps
        self._cumulative_users = np.cumsum(self._density)
        self._spots = self._arrivals(1.0, self._rng)
        self._past = [self._spots]
        self._present, self._numbered = np.arange(len(self._spots)), len(self._spots)
        self._first = self._present, ground.places[self._spots]
        self._lead_ins: dict[tuple[int, int], Period] = {}
        self._sample: list[Period] = []

    def past(self, periods: int, duration_s: float) -> list[Ints]:
        """Return where users stood in the periods before the lead-in. Their walk is the same process run backward."""
        while len(self._past) <= periods:
            self._past.append(self._come_and_go(self._past[-1], duration_s, self._past_rng)[0])
        return [self._ground.places[spots] for spots in self._past[periods:0:-1]]

    def lead_in(self, index: int, slots: int) -> Period:
        """Return a period before the sample, in which users already ask for files but do not yet move."""
        if (index, slots) not in self._lead_ins:
            self._lead_ins[index, slots] = Period(*self._first, self._files(self._first[0], slots, self._lead_in_rng))
        return self._lead_ins[index, slots]

    def sample(self, index: int, slots: int) -> Period:
        """Return a period of the sample. All must have the same length."""
        while index >= len(self._sample):
            self._spots, stays = self._come_and_go(self._spots, slots * self._slot_s, self._rng)
            newcomers = self._numbered + np.arange(len(self._spots) - stays.sum())
            self._present, self._numbered = np.append(self._present[stays], newcomers), self._numbered + len(newcomers)
            files = self._files(self._present, slots, self._rng)
            self._sample.append(Period(self._present, self._ground.places[self._spots], files))
        return self._sample[index]

    def _arrivals(self, share: float, rng: np.random.Generator) -> Ints:
        expected = self._cumulative_users[-1]
        return np.asarray(np.searchsorted(self._cumulative_users, expected * rng.random(rng.poisson(share * expected))))

    def _come_and_go(self, spots: Ints, duration_s: float, rng: np.random.Generator) -> tuple[Ints, Bools]:
        """Return the spots of those who stay and then of newcomers, and mark who stayed.

        A step is taken in a random direction, and accepted by Metropolis's rule so that the density stays put.
        """
        ground, density, leaving = self._ground, self._density, -np.expm1(-duration_s / self._day.stay_s)
        stays = rng.random(len(spots)) >= leaving
        spots = spots[stays]
        ahead = ground.neighbours[spots, rng.integers(ground.neighbours.shape[1], size=len(spots))]
        chance = self._day.speed_m_s * duration_s / ground.step_m * np.minimum(density[ahead] / density[spots], 1)
        spots = np.where((ahead >= 0) & (rng.random(len(spots)) < chance), ahead, spots)
        return np.concatenate([spots, self._arrivals(leaving, rng)]), stays

    def _files(self, present: Ints, slots: int, rng: np.random.Generator) -> Records:
        day = self._day
        per_s = day.files_per_s + day.packets_per_s
        count = rng.poisson(len(present) * per_s * slots * self._slot_s)
        files = np.empty(count, FILE)
        files["arrived"] = np.sort(rng.random(count)) * slots
        files["user"] = present[rng.integers(max(len(present), 1), size=count)]
        is_packet = rng.random(count) * per_s < day.packets_per_s
        files["bits"] = files["bits_left"] = 8.0 * np.where(is_packet, day.packet_bytes, day.file_bytes)
        files["ended"] = np.nan
        return files
