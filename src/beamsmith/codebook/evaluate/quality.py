"""The figures that describe one codebook on one set of users."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from beamsmith.codebook.evaluate.verdict import block_interval
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.intervals import Interval


@dataclass(frozen=True, eq=False)
class Quality:
    """Each user's loss to equal-gain transmission under `beams` beams, and its mean and 95th percentile."""

    beams: int
    loss_db: Floats
    mean_loss_db: Interval
    p95_loss_db: Interval

    @classmethod
    def of(cls, loss_db: Floats, beams: int, blocks: Ints, rng: np.random.Generator) -> Self:
        """Summarise finite losses (users,), where neighbours share a label in `blocks`.

        The percentile's interval is that of the share of users below it, read back through the quantiles
        (Woodruff's method).
        """
        p95 = float(np.percentile(loss_db, 95))
        below = block_interval((loss_db <= p95).astype(float), blocks, rng)
        ends = None
        if below.ci95:
            low, high = np.quantile(loss_db, np.clip(0.95 + below.mean - np.array(below.ci95[::-1]), 0, 1))
            ends = float(low), float(high)
        return cls(beams, loss_db, block_interval(loss_db, blocks, rng), Interval(p95, ends))

    def to_json(self) -> dict[str, Any]:
        return {
            "beams": self.beams,
            "mean_loss_db": self.mean_loss_db.mean,
            "mean_loss_ci95_db": self.mean_loss_db.ci95,
            "p95_loss_db": self.p95_loss_db.mean,
            "p95_loss_ci95_db": self.p95_loss_db.ci95,
            "median_loss_db": float(np.median(self.loss_db)),
        }
