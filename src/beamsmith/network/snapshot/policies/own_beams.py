"""Policies that the first release stored: a codebook for each sector, and sectors that sleep until needed."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.checkpoints import fingerprint
from beamsmith.core.errors import InputError, check_range
from beamsmith.network.links.beams import SectorCodebooks
from beamsmith.network.links.fading import fill_gains
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS
from beamsmith.network.snapshot.admission import Observer
from beamsmith.network.snapshot.drop_channels import DropChannels
from beamsmith.network.snapshot.policies.adaptive import Adaptive
from beamsmith.network.snapshot.policies.learned import Learned
from beamsmith.network.snapshot.power_control import FEASIBLE, NO_PRBS, USER_POWER, rate_free_prbs, settle
from beamsmith.network.snapshot.records import by_reference
from beamsmith.network.snapshot.scheduler import Scheduler

_MOST_TRIES = 4


class OwnBeamScheduler(Scheduler):
    """Serves each user on the beam of the sector's codebook that adds least power. Each beam takes an RF chain."""

    def __init__(self, channels: DropChannels) -> None:
        super().__init__(channels)
        self._first_beam = len(self.scenario.catalogue) + 1
        self._elements_of = channels.beams.elements[:, self._first_beam :]
        self._on_air = np.zeros(self._elements_of.shape, bool)
        self.elements[:] = self.scenario.power.ssb_time_share * self._elements_of.mean(axis=1)
        self._record = by_reference(self.grid)

    def _gains(self, user: int, sector: int) -> Floats:
        gains = np.empty((len(self._on_air[sector]), self.grid.prbs), np.float32)
        for beam, row in enumerate(gains):
            fill_gains(self.channels.record, user, sector, self._first_beam + beam, row)
        return gains

    def offer(self, user: int, sector: int, ceiling: float) -> int:
        grid, prices, count = self.grid, self.objective, self.scenario.traffic.prbs_per_user
        worth, gains = np.empty(grid.prbs, np.float32), self._gains(user, sector)
        if rate_free_prbs(self.channels.record, self._record, user, grid.cell_of[sector], True, worth) < count:
            return NO_PRBS
        picked = np.argsort(np.where(worth >= 0, -gains * worth, np.inf), axis=1)[:, :count]
        power_w = grid.sinr * (1 / np.take_along_axis(gains * worth, picked, axis=1).clip(1e-30)).sum(axis=1)
        opening = (prices.per_chain + prices.per_element * self._elements_of[sector]) * ~self._on_air[sector]
        cost = np.where(power_w <= grid.max_user_w, prices.per_radiated_w * power_w + opening, np.inf)
        verdict = USER_POWER
        for beam in np.argsort(cost)[: np.count_nonzero(cost < ceiling)][:_MOST_TRIES]:
            self.tried += 1
            grid.wanted_prb[:count], grid.wanted_user[:count] = picked[beam], user
            grid.wanted_beam[:count] = self._first_beam + beam
            if (verdict := settle(self.channels.record, self._record, sector, count, False)) == FEASIBLE:
                settle(self.channels.record, self._record, sector, count, True)
                self.radiated_w += grid.total_change_w[0]
                self.elements[sector] += self._elements_of[sector, beam] * ~self._on_air[sector, beam]
                self.chains[sector] += ~self._on_air[sector, beam]
                self._on_air[sector, beam] = True
                break
        return verdict

    def ssb_gain(self, user: int, sector: int) -> float:
        return float(self._gains(user, sector).mean(axis=1).max())


@dataclass(frozen=True, eq=False)
class OwnBeams(Learned):
    """`phase_indices` holds (sectors, beams, rows, columns) for each size of sub-array.

    `sites` is `sites_of` the scenario that it was made for."""

    name: str = field()
    phase_indices: list[Ints]
    bits: int
    sites: str
    anchors: Bools | None = None

    def __post_init__(self) -> None:
        weights: list[list[Complexes]] = [[] for _ in self.phase_indices[0]]
        for size in self.phase_indices:
            array = AntennaArray.planar(*size.shape[2:])
            for beams, indices in zip(weights, size, strict=True):
                codebook = Codebook.from_indices(indices.reshape(len(indices), -1), self.bits, array)
                beams.extend(codebook.weights.reshape(indices.shape))
        object.__setattr__(self, "codebooks", SectorCodebooks(weights))

    def scheduler(self, channels: DropChannels, observer: Observer | None) -> Scheduler:
        return OwnBeamScheduler(channels)

    def to_json(self) -> dict[str, Any]:
        beams = {"phase_indices": [size.tolist() for size in self.phase_indices], "bits": self.bits}
        return beams | {"sites": self.sites, "anchors": None if self.anchors is None else self.anchors.tolist()}

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        anchors, indices = _checked_anchors(content, scenario), list(map(np.array, content["phase_indices"]))
        for size in indices:
            if size.ndim != 4 or len(size) != layout_of(scenario).sectors or not size.size:
                raise InputError("its `phase_indices` must be sub-arrays × sectors × beams × rows × columns")
            if size.shape[2] > scenario.antenna.rows or size.shape[3] > scenario.antenna.columns:
                raise InputError("its {}×{} sub-array does not fit the antenna".format(*size.shape[2:]))
        check_range("the number of beams", sum(size.shape[1] for size in indices), 1, MAX_SSB_BEAMS)
        return cls(name, indices, content["bits"], content["sites"], anchors)


@dataclass(frozen=True, eq=False)
class AdaptiveSleep(Learned):
    """`adaptive`, with only the `anchors` awake until another sector is needed."""

    adaptive: Adaptive
    sites: str
    anchors: Bools | None = None
    name: str = "adaptive-sleep"

    def scheduler(self, channels: DropChannels, observer: Observer | None) -> Scheduler:
        return self.adaptive.scheduler(channels, observer)

    def to_json(self) -> dict[str, Any]:
        anchors = None if self.anchors is None else self.anchors.tolist()
        return self.adaptive.to_json() | {"sites": self.sites, "anchors": anchors}

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        return cls(Adaptive.from_json(name, content, scenario), content["sites"], _checked_anchors(content, scenario))


def sites_of(scenario: Scenario) -> str:
    """Name the arrays' places and the propagation between them, on which codebooks and anchors depend."""
    layout, channel = layout_of(scenario), scenario.channel
    places = [layout.masts_m[layout.mast].round(1), layout.azimuth_deg.round(1), layout.downtilt_deg.round(1)]
    return fingerprint([*places, channel.model, channel.all_los, scenario.traffic.indoor_share])


def _checked_anchors(content: dict[str, Any], scenario: Scenario) -> Bools | None:
    if content["sites"] != sites_of(scenario):
        raise InputError("was made for other sites or another channel model, so it could strand users")
    anchors = None if content["anchors"] is None else np.array(content["anchors"], bool)
    if anchors is not None and (anchors.shape != (layout_of(scenario).sectors,) or not anchors.any()):
        raise InputError("its `anchors` must say of each sector whether it stays awake, and at least one must")
    return anchors
