"""Is one codebook better than another? One answer for true channels, held-back reports and measured logs."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import Interval, block_bootstrap, t_975

MARKED_CHANGE_DB = 3.0
MIN_BLOCKS = 8  # resampling fewer blocks than this gives intervals that are far too narrow
_NO_DIFFERENCE_DB = 1e-4  # single-precision rounding


@dataclass(frozen=True)
class Verdict:
    """The mean gain of a new codebook over an old one, and the shares of users who lose or gain over 3 dB.

    `users` were compared, in `blocks` groups of neighbours. `left_out` more had no level under one codebook or both.
    """

    gain_db: Interval
    worse_share: float
    better_share: float
    users: int
    left_out: int
    blocks: int

    @property
    def outcome(self) -> Literal["better", "worse", "inconclusive"]:
        """Better or worse only when the whole 95 % interval says so."""
        low, high = self.gain_db.ci95 or (0, 0)
        return "better" if low > _NO_DIFFERENCE_DB else "worse" if high < -_NO_DIFFERENCE_DB else "inconclusive"

    def sentence(self, new: str = "This codebook", old: str = "the installed codebook", users: str = "users") -> str:
        """Say the result in plain words. `users` names what was compared, such as "places"."""
        return (
            f"{self.finding(new, old, users)} It makes {percent(self.worse_share)} of {users} worse by over "
            f"{MARKED_CHANGE_DB:g} dB, and {percent(self.better_share)} better by as much."
        )

    def finding(self, new: str, old: str, users: str = "users") -> str:
        """Say only whether it is better, and by how much."""
        mean, ends = self.gain_db.mean, self.gain_db.ci95
        if ends is None:
            return (
                f"{new} differs from {old} by {mean:+.2f} dB on average, but that is inconclusive: "
                f"an interval needs {MIN_BLOCKS} separate groups of {users}, not {self.blocks}."
            )
        if self.outcome == "inconclusive":
            return (
                f"{new} is not clearly better or worse than {old}: it differs by {mean:+.2f} dB on average "
                f"(95 % interval {ends[0]:+.2f} to {ends[1]:+.2f} dB)."
            )
        low, high = sorted(map(abs, ends))
        return (
            f"{new} is {self.outcome} than {old}, by {abs(mean):.2f} dB on average "
            f"(95 % interval {low:.2f} to {high:.2f} dB)."
        )

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.outcome, **asdict(self)}


def percent(share: float) -> str:
    """Write a share so that a few users never read as none.

    >>> percent(0), percent(0.0002), percent(0.1234)
    ('0 %', 'under 0.1 %', '12.3 %')
    """
    return "0 %" if share == 0 else "under 0.1 %" if share < 0.001 else f"{100 * share:.1f} %"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun.

    >>> counted(1, "beam"), counted(1200, "user")
    ('1 beam', '1,200 users')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def block_interval(values: Floats, blocks: Ints, rng: np.random.Generator) -> Interval:
    """Return the mean, with a block-bootstrap interval if there are enough blocks for one.

    A percentile interval from n blocks is too narrow by about t(0.975, n − 1) √(n / (n − 1)) / 1.96, so it is
    stretched by that. Blocks of unequal sizes m count as n = (Σm)² / Σm².
    """
    sizes = np.unique(blocks, return_counts=True)[1]
    plain = block_bootstrap(values, blocks, rng)
    if plain.ci95 is None or len(sizes) < MIN_BLOCKS:
        return Interval(plain.mean, None)
    count = max(sizes.sum() ** 2 / (sizes**2).sum(), 2)
    stretch = t_975(count - 1) * np.sqrt(count / (count - 1)) / 1.96
    low, high = (float(plain.mean + stretch * (end - plain.mean)) for end in plain.ci95)
    return Interval(plain.mean, (low, high))


def compare_levels(new_db: Floats, old_db: Floats, blocks: Ints, rng: np.random.Generator) -> Verdict:
    """Compare each user's level (users,) under two codebooks. Higher is better, so negate losses. NaN means no level.

    `blocks` (users,) gives neighbours one label, as `channel.split.neighbour_blocks` does.
    """
    compared = np.isfinite(new_db) & np.isfinite(old_db)
    if not compared.any():
        raise InputError("no user has a level under both codebooks, so they cannot be compared")
    gain_db = new_db[compared].astype(float) - old_db[compared]
    return Verdict(
        block_interval(gain_db, blocks[compared], rng),
        worse_share=float(np.mean(gain_db < -MARKED_CHANGE_DB)),
        better_share=float(np.mean(gain_db > MARKED_CHANGE_DB)),
        users=len(gain_db),
        left_out=len(compared) - len(gain_db),
        blocks=len(np.unique(blocks[compared])),
    )
