"""NR's L1-RSRP beam report (TS 38.214 clause 5.2.1.4.3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import check_range
from beamsmith.radio.reports import RSRP_RANGE_DBM, Reports

MAX_REPORTED_BEAMS = 4
_DIFFERENCE_STEP_DB = 2
_LARGEST_DIFFERENCE = 15


@dataclass(frozen=True, eq=False)
class BeamReport:
    """Each user names up to four `beams` (users, named), strongest first.

    `strongest_dbm` (users,) is in steps of 1 dB from −140 to −44. `differences` (users, named − 1) are 4-bit counts of
    whole 2 dB steps below it, where 15 means 30 dB or more.
    """

    beams: Ints
    strongest_dbm: Ints
    differences: Ints

    @classmethod
    def encode(cls, rsrp_dbm: Floats, named: int = MAX_REPORTED_BEAMS) -> Self:
        """Report measured levels (users, beams).

        >>> BeamReport.encode(np.array([[-85.5, -80.2, -130.0]])).differences
        array([[ 2, 15]])
        """
        check_range("the number of beams in a report", named, 1, MAX_REPORTED_BEAMS)
        beams = np.argsort(-rsrp_dbm, axis=1, kind="stable")[:, :named]
        levels = np.take_along_axis(rsrp_dbm, beams, axis=1)
        differences = np.minimum((levels[:, :1] - levels[:, 1:]) // _DIFFERENCE_STEP_DB, _LARGEST_DIFFERENCE)
        return cls(beams, np.rint(levels[:, 0]).clip(*RSRP_RANGE_DBM).astype(np.int64), differences.astype(np.int64))

    def decode(self, beams: int) -> Reports:
        """Return the levels of all `beams`, each difference at the middle of its step, and NaN where none was named."""
        below_db = np.pad(_DIFFERENCE_STEP_DB * (self.differences + 0.5), [(0, 0), (1, 0)])
        rsrp_dbm = np.full((len(self.beams), beams), np.nan)
        np.put_along_axis(rsrp_dbm, self.beams, self.strongest_dbm[:, None] - below_db, axis=1)
        return Reports(rsrp_dbm)
