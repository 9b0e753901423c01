"""The frame: which symbols are downlink, and those that a sector spends before it sends any data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.network.day.air import GRANT_SYMBOLS, SYMBOLS_PER_SLOT
from beamsmith.network.power.radio import Activity, RadioPower
from beamsmith.network.scenario.loading import Scenario

SWEEP_PERIOD_S = 0.02  # what a device assumes when it looks for a cell (TS 38.213 clause 4.1)
STANDBY_PERIOD_S = 0.16  # the longest that a cell may have (TS 38.331, ssb-PeriodicityServingCell)
_DOWNLINK_SYMBOLS = {"D": 14, "S": 10, "U": 0}
_SSB_SYMBOLS, _SSB_PRBS = 4, 20  # TS 38.211 clause 7.4.3
_SIGNALLING_PER_SLOT = 8  # two SSBs
_FR2_HZ, _FR2_SSB_SPACING_HZ = 24.25e9, 120e3
# Assumptions. Each swept beam also carries SIB1 and listens for random access; a measurement fills one symbol.
_SIB1_SYMBOLS, _ACCESS_SYMBOLS, _SIB1_PERIOD_S = 4, 4, 0.16
_SIB1_PRBS = 48
MEASURING_PERIOD_S = 0.08


@dataclass(frozen=True)
class Frame:
    """A scenario's slots. Arguments named `beams` and `measurements` are (sectors,): the SSBs that each sweeps, and
    the reference signals that all its users need in a round of measurements."""

    scenario: Scenario

    @property
    def slot_s(self) -> float:
        return 15 / self.scenario.radio.subcarrier_spacing_hz

    @cached_property
    def downlink(self) -> Ints:
        """The downlink symbols in each slot of a sweep's period."""
        pattern, slots = self.scenario.day.tdd_pattern, round(SWEEP_PERIOD_S / self.slot_s)
        if slots % len(pattern):
            raise InputError(f"day.tdd_pattern has {len(pattern)} slots, which must divide the {slots} slots of 20 ms")
        return np.resize([_DOWNLINK_SYMBOLS[slot] for slot in pattern], slots)

    @property
    def symbols(self) -> int:
        return SYMBOLS_PER_SLOT * len(self.downlink)

    def _sent(self, beams: Ints, measurements: Floats, sweep_s: float = SWEEP_PERIOD_S) -> tuple[Floats, Floats]:
        """Return the symbols of signalling in a period, and those symbols weighted by their share of the PRBs."""
        radio = self.scenario.radio
        faster = max(_FR2_SSB_SPACING_HZ / radio.subcarrier_spacing_hz, 1) if radio.frequency_hz > _FR2_HZ else 1
        ssb = beams * _SSB_SYMBOLS / faster * (SWEEP_PERIOD_S / sweep_s)
        sib1 = beams * _SIB1_SYMBOLS * SWEEP_PERIOD_S / _SIB1_PERIOD_S
        measured = measurements * SWEEP_PERIOD_S / MEASURING_PERIOD_S
        narrow = ssb * min(_SSB_PRBS * faster / radio.prbs, 1) + sib1 * min(_SIB1_PRBS / radio.prbs, 1)
        return ssb + sib1 + measured, narrow + measured

    def signalling(self, beams: Ints, measurements: Floats) -> Ints:
        """Return the symbols (sectors, slots) that SSBs, SIB1 and measurements take, packed from the period's start."""
        left, _ = self._sent(beams, measurements)
        taken = np.zeros((len(left), len(self.downlink)), np.int64)
        first = self.downlink.clip(0, _SIGNALLING_PER_SLOT)
        for room in (first, self.downlink - first):  # whole slots go to signalling only if it does not otherwise fit
            taken += (np.rint(left).astype(np.int64)[:, None] - (room.cumsum() - room)).clip(0, room)
            left = left - room.sum()
        return taken

    def activity(self, beams: Ints, measurements: Floats, sweep_s: float = SWEEP_PERIOD_S) -> Activity:
        """Return what signalling asks of the radio. It always uses the whole array at full power density."""
        symbols, weighted = self._sent(beams, measurements, sweep_s)
        listening = beams * _ACCESS_SYMBOLS * SWEEP_PERIOD_S / _SIB1_PERIOD_S
        return Activity(symbols / self.symbols, weighted / self.symbols, listening / self.symbols)

    def quiet_s(self, beams: Ints) -> Floats:
        """Return the gap between the sweeps of a sector that has no users."""
        none = np.zeros(len(beams))
        last_slot = len(self.downlink) - (self.signalling(beams, none)[:, ::-1] > 0).argmax(axis=1)
        return np.asarray(SWEEP_PERIOD_S * (1 - self.activity(beams, none).listening) - last_slot * self.slot_s)

    def standby_power(self, power: RadioPower, beams: Ints) -> Floats:
        """Return the power of a sector that sleeps but for a sweep, SIB1 and random access each `STANDBY_PERIOD_S`.

        It is infinite where the radio cannot fall asleep and wake in that time.
        """
        burst_s = (
            (SWEEP_PERIOD_S - self.quiet_s(beams)) * (_SSB_SYMBOLS + _SIB1_SYMBOLS + _ACCESS_SYMBOLS) / _SSB_SYMBOLS
        )
        saved = power.off.saving(power.micro_sleep, STANDBY_PERIOD_S - burst_s) / STANDBY_PERIOD_S
        signalling = power.dynamic(self.activity(beams, np.zeros(len(beams)), STANDBY_PERIOD_S))
        return np.where(saved > 0, power.micro_sleep - saved + signalling, np.inf)

    def grantable(self, signalling: Ints) -> tuple[Floats, Floats]:
        """Return the symbols of a period (sectors,) that grants can fill, and those of them that carry data."""
        free = self.downlink - signalling
        free = free * (free > GRANT_SYMBOLS)
        return free.sum(axis=1).astype(float), (free - GRANT_SYMBOLS).clip(0).sum(axis=1).astype(float)

    def idle_and_full_load(self, beams: int) -> tuple[Activity, Activity]:
        """Return the activity of a sector with no traffic, and of one whose queue never empties."""
        swept, none = np.array([beams]), np.zeros(1)
        idle = self.activity(swept, none)
        busy = self.grantable(self.signalling(swept, none))[0] / self.symbols
        acknowledging = 1 / (SYMBOLS_PER_SLOT * len(self.scenario.day.tdd_pattern))
        return idle, Activity(idle.antennas + busy, idle.radiated + busy, idle.listening + acknowledging)
