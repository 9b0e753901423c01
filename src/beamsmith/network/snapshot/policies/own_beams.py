"""Policies that give each sector a codebook and each user its own beam, and policies that let sectors sleep."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Complexes, Ints
from beamsmith.core.checkpoints import fingerprint
from beamsmith.core.errors import InputError, check_range
from beamsmith.network.links.beams import SectorCodebooks
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS
from beamsmith.network.snapshot.admission import Observer
from beamsmith.network.snapshot.drop import DropChannels
from beamsmith.network.snapshot.policies.adaptive import Adaptive
from beamsmith.network.snapshot.policies.learned import Learned
from beamsmith.network.snapshot.scheduler import Scheduler
from beamsmith.network.snapshot.time_sharing import TimeSharingScheduler


def check_sub_array(scenario: Scenario, rows: int, columns: int) -> None:
    """Refuse a sub-array of which the antenna cannot hold one for each RF chain."""
    antenna, chains = scenario.antenna, scenario.beams.rf_chains
    if (antenna.rows // rows) * (antenna.columns // columns) < chains:
        raise InputError(
            f"each of beams.rf_chains = {chains} needs its own {rows}×{columns} sub-array, "
            f"and a {antenna.rows}×{antenna.columns} antenna does not hold that many"
        )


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
        return TimeSharingScheduler(channels)

    def to_json(self) -> dict[str, Any]:
        beams = {"phase_indices": [size.tolist() for size in self.phase_indices], "bits": self.bits}
        return beams | {"sites": self.sites, "anchors": None if self.anchors is None else self.anchors.tolist()}

    @classmethod
    def from_json(cls, name: str, content: dict[str, Any], scenario: Scenario) -> Self:
        anchors, indices = _checked_anchors(content, scenario), list(map(np.array, content["phase_indices"]))
        for size in indices:
            if size.ndim != 4 or len(size) != layout_of(scenario).sectors or not size.size:
                raise InputError("its `phase_indices` must be sub-arrays × sectors × beams × rows × columns")
            check_sub_array(scenario, *size.shape[2:])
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
        raise InputError("was made for other sites or another channel model, so it could strand users; train it again")
    anchors = None if content["anchors"] is None else np.array(content["anchors"], bool)
    if anchors is not None and (anchors.shape != (layout_of(scenario).sectors,) or not anchors.any()):
        raise InputError("its `anchors` must say of each sector whether it stays awake, and at least one must")
    return anchors
