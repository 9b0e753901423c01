"""Reports as bounds on amplitude, which is how missing and clipped values enter every estimate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints, from_db
from beamsmith.radio.reports import RSRP_RANGE_DBM, Reports

UNBOUNDED = np.float32(1e6)
_MANY_VALUES = 20
_ROUNDING = 10 ** (0.5 / 20)


@dataclass(frozen=True, eq=False)
class Observations:
    """Each amplitude (users, probes) lies between `low` and `high`, in units of the user's `scale` (√mW).

    Each of `beside` holds, for every user, the reports of a place near it, whose main path may well be the same.
    """

    low: Floats
    high: Floats
    scale: Floats
    beside: tuple["Observations", ...] = ()

    @classmethod
    def of(cls, reports: Reports) -> Self:
        """Take users who have a signal. A missing report says nothing, and a clipped one gives one bound."""
        level_dbm = reports.rsrp_dbm.astype(np.float32)
        floor_dbm, ceiling_dbm = _clipping_levels(level_dbm[reports.reported])
        strongest_dbm = np.nanmax(level_dbm, axis=1, keepdims=True)
        amplitude = np.sqrt(from_db(level_dbm - strongest_dbm))
        typical = np.sqrt(np.nanmean(amplitude**2, axis=1, keepdims=True))
        amplitude /= typical
        low = np.where(level_dbm > floor_dbm, amplitude, np.float32(0))
        high = np.where(level_dbm < ceiling_dbm, amplitude, UNBOUNDED)
        return cls(low, high, (typical * np.sqrt(from_db(strongest_dbm.astype(float))))[:, 0])

    @property
    def users(self) -> int:
        return len(self.scale)

    @property
    def missing(self) -> Bools:
        return np.asarray((self.low == 0) & (self.high == UNBOUNDED))

    def subset(self, users: Ints | slice) -> Self:
        return type(self)(
            self.low[users], self.high[users], self.scale[users], tuple(each.subset(users) for each in self.beside)
        )

    def of_probes(self, probes: Bools) -> Self:
        low, high = self.low.compress(probes, axis=1), self.high.compress(probes, axis=1)
        return type(self)(low, high, self.scale, tuple(each.of_probes(probes) for each in self.beside))

    def with_missing_as_weak(self, groups: int = 1) -> Self:
        """Assume that a beam goes unreported because it is weaker than all that were reported in its run of probes."""
        reported = np.where(self.low > 0, self.low, self.high).reshape(self.users, groups, -1)
        weakest = reported.min(axis=2).repeat(reported.shape[2], axis=1)
        return replace(
            self, high=np.where(self.missing, np.minimum(weakest * np.float32(_ROUNDING), UNBOUNDED), self.high)
        )

    @property
    def exact(self) -> Bools:
        """Mark the values that were reported and not clipped."""
        return np.asarray(self.low == self.high)

    @property
    def values_per_user(self) -> float:
        """How many exact values the better-heard users have."""
        return float(np.quantile(self.exact.sum(axis=1), 0.75))

    @property
    def shows_weak_beams(self) -> bool:
        """Whether users report enough to tell diffuse power, or an element's offset, from one more path."""
        return self.values_per_user >= min(_MANY_VALUES, self.low.shape[1] / 2)

    def nearest(self, amplitudes: Floats) -> Floats:
        """Return the values within the bounds that are nearest to `amplitudes` (..., users, probes)."""
        return np.asarray(np.minimum(np.maximum(amplitudes, self.low), self.high))


def has_signal(reports: Reports) -> Bools:
    """Mark the users with some report other than the bottom of NR's range, which stands for "too weak to measure"."""
    return np.asarray((reports.reported & (reports.rsrp_dbm != RSRP_RANGE_DBM[0])).any(axis=1))


def _clipping_levels(level_dbm: Floats) -> tuple[float, float]:
    """Return the ends of the receiver's range, which show as a pile of reports at the log's lowest or highest value."""
    levels, counts = np.unique(level_dbm, return_counts=True)
    if len(levels) < 4:
        return -np.inf, np.inf
    piled_low, piled_high = counts[0] > 2 * counts[1] + 4, counts[-1] > 2 * counts[-2] + 4
    return (levels[0] if piled_low else -np.inf), (levels[-1] if piled_high else np.inf)
