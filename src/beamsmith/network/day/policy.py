"""A policy, as its parts: the beams that sectors sweep, the part of the array that they use, and who sleeps when."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.checkpoints import fingerprint
from beamsmith.network.day.air import Levels


@dataclass(frozen=True, eq=False)
class Sweep:
    """The number of each sector's SSB `beams`, the `levels` of its serving beams, and what they lead to on each link.

    `snr_db` (places, links) is that of the strongest SSB, and `beam` is the serving beam that a user there ends up on,
    after `follow_ups` further measurements.
    """

    beams: Ints
    levels: Levels
    snr_db: Floats
    beam: Ints
    follow_ups: int


class Guard(NamedTuple):
    """`neighbour` carries `share` of the traffic of `sleeper`, and wakes it above `wake_load`, a share of its PRBs."""

    sleeper: int
    neighbour: int
    share: float
    wake_load: float


@dataclass(frozen=True, eq=False)
class Shift:
    """The orders for one step of the day. A neighbour wakes its sleepers in the order of `guards`.

    A sector on `standby` sleeps too, but sends a rare sweep, and wakes for a user whom no other sector serves well.
    """

    awake: Bools
    standby: Bools
    guards: tuple[Guard, ...] = ()


@dataclass(frozen=True, eq=False)
class DayPolicy:
    """A sweep, and a shift for each step of the day.

    `thrift` is how much rate a block gives up to use less of the array and less power (see `gears_of`). With
    `balancing`, handovers heed the sectors' loads. Without `micro_sleep`, the TxRUs stay on in every downlink symbol.
    """

    sweep: Sweep
    shifts: tuple[Shift, ...]
    thrift: float = 0.0
    balancing: bool = False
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
        return fingerprint([sweep, shifts, float(self.thrift), self.balancing, self.micro_sleep])
