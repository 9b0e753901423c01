"""Waking sectors when their neighbours fill up or a user calls them, and letting them sleep again."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.network.day.policy import Shift

CONTROL_PERIOD_S = 1.0
_CALM_SHARE, _CALM_PERIODS = 0.7, 5  # of the wake load; the gap keeps a sector from going to and fro


class Watch:
    """Follows a shift's guards. It sees only the share of each sector's PRBs that the last two periods used."""

    def __init__(self, shift: Shift, transition_s: float) -> None:
        self.awake = shift.awake.copy()
        self._guards = shift.guards
        self._periods_to_wake = round(transition_s / CONTROL_PERIOD_S)
        self._alarmed: set[int] = set()  # neighbours whose last period was above a wake load
        self._waking: dict[int, int] = {}  # for each sector, the periods until it serves
        self._calm: dict[int, int] = {}  # for each that was woken, the periods since it was last needed

    @property
    def unsettled(self) -> bool:
        return bool(self._waking or self._alarmed)

    def call(self, sectors: Ints) -> int:
        """Wake these sectors from standby, or keep them awake. Return the number that slept."""
        asleep = len(np.unique(sectors[~self.awake[sectors]]))
        self.awake[sectors] = True
        for sector in sectors.tolist():
            self._calm[sector] = 0
            self._waking.pop(sector, None)
        return asleep

    def observe(self, load: Floats) -> int:
        """Act on a period's loads (sectors,), and return the number of sectors that start to wake.

        A neighbour that was above its wake load in both periods wakes one sleeper.
        """
        needed, alarmed, woken, loads = set(), set(), 0, load.tolist()
        for sleeper, neighbour, share, wake_load in self._guards:
            if loads[neighbour] + share * loads[sleeper] > _CALM_SHARE * wake_load:
                needed.add(sleeper)
            if loads[neighbour] > wake_load and neighbour not in alarmed and not self.awake[sleeper]:
                alarmed.add(neighbour)
                if neighbour in self._alarmed and sleeper not in self._waking:
                    self._waking[sleeper], woken = self._periods_to_wake, woken + 1
        self._alarmed = alarmed
        for sector, periods in list(self._calm.items()):
            self._calm[sector] = 0 if sector in needed else periods + 1
            if self._calm[sector] >= _CALM_PERIODS:
                self.awake[sector] = False
                del self._calm[sector]
        for sector, periods in list(self._waking.items()):
            self._waking[sector] = periods - 1
            if not periods:
                self.awake[sector], self._calm[sector] = np.True_, 0
                del self._waking[sector]
        return woken
