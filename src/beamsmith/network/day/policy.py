"""A policy, as its parts: the beams that sectors sweep, the part of the array that they use, and who sleeps when."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints, from_db
from beamsmith.core.checkpoints import fingerprint
from beamsmith.network.day.air import LEVEL_DB, LEVEL_SNR, Levels


@dataclass(frozen=True, eq=False)
class Sweep:
    """The number of each sector's SSB `beams`, the `levels` of its serving beams, and what they lead to on each link.

    `snr_db` (places, links) is that of the strongest SSB, and `beam` is the serving beam that a user there ends up on,
    after `follow_ups` further measurements. `leak` is from `leak_of`.
    """

    beams: Ints
    levels: Levels
    snr_db: Floats
    beam: Ints
    follow_ups: int
    leak: Floats

    @cached_property
    def against_ssb(self) -> tuple[float, float]:
        """The mean gain of a serving beam over the link's SSB in dB, and the mean `leak` as a share of that SSB."""
        clear = np.nonzero(self.snr_db >= min(self.snr_db.max(), 0))
        gain_db = LEVEL_DB[self.levels[*clear, 0, self.beam[clear]]] - self.snr_db[clear]
        return float(gain_db.mean()), float((self.leak[clear] / from_db(self.snr_db[clear])).mean())


def leak_of(levels: Levels, snr_db: Floats, beam: Ints, sectors: Ints, weight: Floats) -> Floats:
    """Return a busy sector's mean interference over the noise, on each link (places, links).

    It uses its beams as often as the places where it is strongest do, by their `weight`.
    """
    strongest = np.arange(len(sectors)), snr_db.argmax(axis=1)
    use = np.full((sectors.max() + 1, levels.shape[-1]), 1e-3, np.float32)
    np.add.at(use, (sectors[strongest], beam[strongest]), weight)
    use /= use.sum(axis=1, keepdims=True)
    snr = LEVEL_SNR.astype(np.float32)
    return np.column_stack([np.vecdot(snr[levels[:, link, 0]], use[own]) for link, own in enumerate(sectors.T)])


class Guard(NamedTuple):
    """`neighbour` carries traffic of `sleeper`, and wakes it above `wake_load`, a share of its PRBs."""

    sleeper: int
    neighbour: int
    wake_load: float


@dataclass(frozen=True, eq=False)
class Shift:
    """The orders for one step of the day. A neighbour wakes its sleepers in the order of `guards`.

    A sector that is marked `standby` is awake only while the users are worth its power, and otherwise sleeps but for a
    rare sweep. For those, `awake` is the state that is expected.
    """

    awake: Bools
    standby: Bools
    guards: tuple[Guard, ...] = ()


@dataclass(frozen=True, eq=False)
class DayPolicy:
    """A sweep, and a shift for each step of the day.

    `thrift` is how much rate a block gives up to use less of the array and less power (see `gears_of`). With
    `balancing`, handovers heed the sectors' loads. They and standby trade service for power at `power_weight`, in the
    unit of `worth_of` for each of power. Without `micro_sleep`, the TxRUs stay on in every downlink symbol.
    """

    sweep: Sweep
    shifts: tuple[Shift, ...]
    thrift: float = 0.0
    balancing: bool = False
    power_weight: float = 0.0
    micro_sleep: bool = True

    @classmethod
    def standard(cls, sweep: Sweep, steps: int) -> Self:
        """Return the policy that keeps every sector awake, and takes no measure but this sweep."""
        awake = np.ones(len(sweep.beams), bool)
        return cls(sweep, (Shift(awake, ~awake),) * steps)

    @cached_property
    def key(self) -> str:
        """A name that changes with anything that results depend on."""
        sweep = sha256(self.sweep.snr_db.tobytes() + self.sweep.beam.tobytes() + self.sweep.beams.tobytes()).hexdigest()
        shifts = [[shift.awake, shift.standby, shift.guards] for shift in self.shifts]
        return fingerprint([sweep, shifts, float(self.thrift), self.balancing, self.power_weight, self.micro_sleep])
