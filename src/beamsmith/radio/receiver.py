"""How a user turns received power into a reported RSRP."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Floats, from_db, to_db
from beamsmith.core.errors import check_range
from beamsmith.radio.reports import RSRP_RANGE_DBM


@dataclass(frozen=True)
class Receiver:
    """The measurement model. Levels are set by the median user, before array gain; all users share one noise floor.

    `snr_db` is per sample, and a report averages `samples` of them; an infinite SNR means no noise.
    A `step_db` of zero switches off both rounding and NR's range. With `reported`, only that many strongest
    beams of a sweep are sent.
    """

    snr_db: float = 20.0
    samples: int = 8
    median_rsrp_dbm: float = -85.0
    step_db: float = 1.0
    reported: int | None = None

    def __post_init__(self) -> None:
        check_range("the SNR in dB", self.snr_db, -50, np.inf)
        check_range("the samples per report", self.samples, 1, 1_000_000)
        check_range("the RSRP step in dB", self.step_db, 0, 10)
        if self.reported is not None:
            check_range("the number of reported beams", self.reported, 1, np.inf)

    def rsrp_dbm(self, power: Floats, rng: np.random.Generator) -> Floats:
        """Return the reports (users, beams) for noiseless powers that are relative to the median user's.

        The mean of K samples of `|s + n|²` is σ²/2K times a noncentral χ² with 2K degrees of freedom
        and noncentrality `2K|s|²/σ²`.
        """
        if np.isfinite(self.snr_db):
            scale = from_db(-self.snr_db) / (2 * self.samples)
            power = scale * rng.noncentral_chisquare(2 * self.samples, power / scale)
        level_dbm = to_db(np.maximum(power, 1e-20)) + self.median_rsrp_dbm
        if self.reported is not None:
            np.put_along_axis(level_dbm, np.argsort(-level_dbm, axis=-1)[..., self.reported :], np.nan, axis=-1)
        if self.step_db:
            level_dbm = np.clip(np.round(level_dbm / self.step_db) * self.step_db, *RSRP_RANGE_DBM)
        return level_dbm
