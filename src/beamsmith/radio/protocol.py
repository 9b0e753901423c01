"""`Radio`: all that a learner may touch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from beamsmith.antenna.array import AntennaArray
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.radio.reports import Reports


class BudgetSpentError(BeamsmithError):
    """A learner asked for more beam transmissions than it was allowed."""


@dataclass
class Budget:
    """What a learner has spent. A transmission is one beam sent once; a report is one value from one user."""

    transmissions: int = 0
    reports: int = 0
    max_transmissions: int | None = None

    def charge(self, transmissions: int = 0, reports: int = 0) -> None:
        if self.max_transmissions is not None and self.transmissions + transmissions > self.max_transmissions:
            raise BudgetSpentError(f"the budget of {self.max_transmissions:,} beam transmissions is spent")
        self.transmissions += transmissions
        self.reports += reports

    @contextmanager
    def paying(self, transmissions: int, reports: int = 0) -> Iterator[None]:
        """Charge before the block, so that nothing unpaid goes on air, and refund a request that the radio refuses."""
        self.charge(transmissions, reports)
        try:
            yield
        except InputError:
            self.charge(-transmissions, -reports)
            raise


class Radio(ABC):
    """Sends beams, and returns what a base station would get back.

    To drive your own hardware, subclass this and write `sweep`. Learners call `measure`, which counts the cost.
    `array` is the array as drawn: the hardware need not be calibrated to it.
    `reported` is how many of a sweep's strongest beams users are asked to report, if not all.
    """

    reported: int | None = None

    def __init__(self, array: AntennaArray, budget: Budget | None = None) -> None:
        self.array = array
        self.budget = budget or Budget()

    @abstractmethod
    def sweep(self, weights: Complexes, users: Ints | None) -> Reports:
        """Send each row of `weights` in turn, and return the RSRP that `users` report (None asks everyone)."""

    def measure(self, weights: Complexes, users: Ints | None = None) -> Reports:
        """Sweep the beams `weights` (beams, elements), and charge the budget."""
        with self.budget.paying(len(weights)):
            reports = self.sweep(weights, users)
        if reports.beams != len(weights):
            raise InputError(f"the radio was given {len(weights)} beams, but returned reports for {reports.beams}")
        self.budget.charge(reports=int(reports.reported.sum()))
        return reports
