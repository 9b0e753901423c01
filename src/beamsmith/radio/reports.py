"""What users report back."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError

RSRP_RANGE_DBM = (-140.0, -44.0)  # L1-RSRP, TS 38.133 Table 10.1.6.1-1
MAX_REPORT_CELLS = 200_000_000  # users × beams
UNREPORTED_DB = 3.0


def with_unreported(level_db: Floats) -> Floats:
    """Count each beam that a sweep (sweeps, beams) did not report as 3 dB below its weakest report.

    >>> with_unreported(np.array([[-80, np.nan, -85]]))
    array([[-80., -88., -85.]])
    """
    return np.where(np.isnan(level_db), np.fmin.reduce(level_db, axis=1, keepdims=True) - UNREPORTED_DB, level_db)


@dataclass(frozen=True, eq=False)
class Reports:
    """One sweep per user: `rsrp_dbm` is (users, beams), with NaN where a beam was not reported.

    `positions_m` (users, 3), `time_s` (users,), the users' `names` and the drive `passes` that they belong to
    are there when the log has them. In a log with times, `phones` are the user ids, which several sweeps may share.
    Positions that were logged in degrees are metres east and north of `origin_deg`, a (latitude, longitude).
    """

    rsrp_dbm: Floats
    positions_m: Floats | None = None
    time_s: Floats | None = None
    names: NDArray[Any] | None = None
    passes: Ints | None = None
    origin_deg: tuple[float, float] | None = None
    phones: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        if self.rsrp_dbm.ndim != 2 or np.isinf(self.rsrp_dbm).any():
            raise InputError("reports must be a table (users, beams) of finite levels in dBm, with NaN for none")

    @property
    def users(self) -> int:
        return len(self.rsrp_dbm)

    @property
    def beams(self) -> int:
        return int(self.rsrp_dbm.shape[1])

    @property
    def reported(self) -> Bools:
        return np.asarray(~np.isnan(self.rsrp_dbm))

    def subset(self, users: Ints | Bools | slice) -> Self:
        per_user = {name: values for name, values in vars(self).items() if name != "origin_deg"}
        return replace(self, **{name: values[users] for name, values in per_user.items() if values is not None})
