"""How a search in two levels does on users who took no part in it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.verdict import block_interval, percent
from beamsmith.codebook.two_level import TwoLevelCodebook
from beamsmith.core.arrays import Ints, from_db
from beamsmith.core.intervals import Interval
from beamsmith.learn.prediction.trial import SweepAccuracy, below_best_db, measured_dbm

_MAX_USERS = 20_000


@dataclass(frozen=True, eq=False)
class TwoLevelResult:
    """`loss_db` is against a sweep of all narrow beams with the same noise. Figures from a log are `estimated`.

    `coverage_share` is None if the array's patterns are unknown.
    """

    codebook: TwoLevelCodebook
    two_level: SweepAccuracy
    exhaustive: SweepAccuracy
    loss_db: Interval
    wide_loss_db: float
    coverage_share: float | None
    users: int
    estimated: bool

    def to_json(self) -> dict[str, Any]:
        return {
            **asdict(self.two_level),
            "overhead_reduction": 1 - self.two_level.sweep / self.exhaustive.sweep,
            "loss_db": asdict(self.loss_db),
            "exhaustive": asdict(self.exhaustive),
            "wide_mean_loss_db": self.wide_loss_db,
            "coverage_share": self.coverage_share,
            "held_out_users": self.users,
            "estimated": self.estimated,
            "children": self.codebook.children,
        }

    def text(self) -> str:
        wide, children = self.codebook.children.shape
        users = "held-back users, as estimated from their reports" if self.estimated else "held-out users"
        covered = "an unknown share" if self.coverage_share is None else percent(self.coverage_share)
        lines = [
            f"{wide} wide beams with {children} children each: a user measures {self.two_level.sweep} beams, "
            f"not {self.exhaustive.sweep}.",
            f"On {self.users:,} {users}, that loses {self.loss_db:.2f} dB.",
            f"The wide beams alone lose {self.wide_loss_db:.2f} dB to a perfect beam, and reach the coverage floor in "
            f"{covered} of the sector.",
            "",
            "            Sweep    Top-1  Within 1 dB  Below the best beam",
        ]
        for label, row in ("Two levels", self.two_level), ("All narrow", self.exhaustive):
            shares = f"{percent(row.top1_accuracy):>7}  {percent(row.within_1db_accuracy):>11}"
            lines.append(f"{label}  {row.sweep:5}  {shares}  {row.rsrp_difference_db:16.2f} dB")
        return "\n".join(lines)


def judge_two_level(
    codebook: TwoLevelCodebook,
    users: Covariances,
    blocks: Ints,
    snr_db: float,
    coverage_share: float | None,
    estimated: bool,
    rng: np.random.Generator,
) -> TwoLevelResult:
    """Let each user pick from noisy reports in whole dB, and score the true level of the beam that it ends on."""
    sample = rng.permutation(users.users)[:_MAX_USERS]
    users, blocks = users.subset(sample), blocks[sample]
    noise_mw = float(np.median(users.element_power) * from_db(-snr_db))
    wide, narrow = (users.power(beams.weights) for beams in (codebook.wide, codebook.narrow))
    wide_dbm, narrow_dbm = (np.rint(measured_dbm(power, noise_mw, rng)) for power in (wide, narrow))
    two_db = below_best_db(narrow, codebook.choose(wide_dbm, narrow_dbm))
    flat_db = below_best_db(narrow, narrow_dbm.argmax(axis=1))
    two, flat = SweepAccuracy.of(codebook.sweep, two_db), SweepAccuracy.of(len(codebook.narrow), flat_db)
    loss = block_interval(two_db - flat_db, blocks, rng)
    wide_loss_db = float(loss_db(users, codebook.wide.weights).mean())
    return TwoLevelResult(codebook, two, flat, loss, wide_loss_db, coverage_share, users.users, estimated)
