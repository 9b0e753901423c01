"""The best subset of installed beams, from sweeps alone."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from beamsmith.codebook.evaluate.verdict import Verdict, block_interval, compare_levels, percent
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import Interval
from beamsmith.core.progress import progress
from beamsmith.radio.logs.places import route_blocks
from beamsmith.radio.logs.subsets import Candidates
from beamsmith.radio.reports import Reports

_FOLDS = 5
_BLOCKS = 40
_MOST_SWEEPS, _MOST_SWEEPS_FOR_CURVE = 20_000, 4000  # to choose from, for the wanted number of beams and for others


@dataclass(frozen=True)
class SubsetLoss:
    """Held-out loss against the best of all the beams. It is a lower bound for the `unmeasured_share` of sweeps."""

    mean_loss_db: Interval
    p95_loss_db: float
    unmeasured_share: float


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen `beams`, as the log numbers them, and `curve[count][method]` for several counts."""

    beams: list[int]
    served_shares: list[float]
    curve: dict[int, dict[str, SubsetLoss]]
    against_even: Verdict
    candidates: int
    silent_users: int
    held_out_by: str
    grid_width: int | None = None

    def to_json(self) -> dict[str, Any]:
        own = self.curve[len(self.beams)]["selected"]
        return {
            "beams": self.beams,
            "served_shares": self.served_shares,
            "mean_loss_db": own.mean_loss_db.mean,
            "p95_loss_db": own.p95_loss_db,
            "against_evenly_spaced": self.against_even.to_json(),
            "curve": [
                {"beams": count} | {method: asdict(loss) for method, loss in losses.items()}
                for count, losses in self.curve.items()
            ],
            "candidates": self.candidates,
            "users_without_signal": self.silent_users,
            "held_out_by": self.held_out_by,
            "grid_width": self.grid_width,
        }

    def text(self) -> str:
        lines = [
            f"Keep beams {', '.join(map(str, self.beams))}.",
            self.against_even.sentence("This choice", "evenly spaced beams", "sweeps"),
            f"Loss in dB against sweeping all {self.candidates} beams, with {self.held_out_by} held out: "
            "mean / 95th percentile",
            f"beams{'selected':>16}{'most often best':>18}{'evenly spaced':>16}",
        ]
        for count, losses in self.curve.items():
            cells = [
                f"{'≥ ' * (loss.unmeasured_share > 0)}{loss.mean_loss_db.mean:.2f} / {loss.p95_loss_db:.2f}"
                for loss in losses.values()
            ]
            lines.append(f"{count:5}{cells[0]:>16}{cells[1]:>18}{cells[2]:>16}")
        if unmeasured := self.curve[len(self.beams)]["selected"].unmeasured_share:
            lines.append(
                f"{percent(unmeasured)} of sweeps report none of the chosen beams; they count at their weakest."
            )
        if self.grid_width:
            lines.append(
                f"The beams look like a grid with rows of {self.grid_width}, so even spacing covers both axes."
            )
        if self.silent_users:
            lines.append(f"{self.silent_users:,} sweeps report no beam at all, and are left out.")
        return "\n".join([*lines, "Directions that the log never visited may be left without a beam."])


def heard_sweeps(reports: Reports) -> Reports:
    """Return the sweeps that report a level, if there are enough to cross-validate."""
    audible = np.flatnonzero(reports.reported.any(axis=1))
    heard = reports if len(audible) == reports.users else reports.subset(audible)
    if heard.users < _FOLDS:
        raise InputError(f"only {heard.users} sweeps report a level; at least {_FOLDS} are needed")
    return heard


def select_subset(reports: Reports, beams: int, first_beam: int, rng: np.random.Generator) -> Selection:
    """Choose the `beams` whose best has the highest mean level in dB.

    Losses are cross-validated: each fifth of the drive passes, or of the route, is judged on beams chosen without it.
    """
    heard = heard_sweeps(reports)
    silent = reports.users - heard.users
    pool = Candidates.of(heard.rsrp_dbm)
    candidates, weakest_db = pool.beams, np.fmax.reduce(pool.deficits)
    useful = int((np.fmin.reduce(pool.deficits, axis=1) == 0).sum())
    if not 1 <= beams <= useful:
        raise InputError(f"cannot choose {beams} beams: only {useful} are ever the strongest in a sweep")

    blocks, held_out_by = blocks_of(heard)
    folds = rng.permutation(blocks.max() + 1)[blocks] % _FOLDS
    counts = sorted({beams, *(2**power for power in range(7) if 2**power <= min(useful, len(candidates) - 1))})
    with progress("Choosing beams", len(counts)) as advance:

        def held_out_losses(count: int) -> dict[str, Floats]:
            losses = pool.held_out_losses(count, folds, _MOST_SWEEPS if count == beams else _MOST_SWEEPS_FOR_CURVE)
            advance(1)
            return losses

        by_count = map_threads(held_out_losses, counts)

    curve: dict[int, dict[str, SubsetLoss]] = {count: {} for count in counts}
    for count, losses in zip(counts, by_count, strict=True):
        for method, loss in losses.items():
            bounded = np.where(np.isnan(loss), weakest_db, loss).astype(float)
            summary = block_interval(bounded, blocks, rng), float(np.percentile(bounded, 95))
            curve[count][method] = SubsetLoss(*summary, float(np.isnan(loss).mean()))
            losses[method] = bounded
        if count == beams:
            verdict = compare_levels(-losses["selected"], -losses["evenly_spaced"], blocks, rng)

    chosen = np.sort(pool.choices(beams, np.arange(heard.users), _MOST_SWEEPS)["selected"])
    kept = np.nan_to_num(pool.deficits[chosen].T, nan=np.inf)
    shares = np.bincount(kept.argmin(axis=1), np.isfinite(kept.min(axis=1)), beams) / len(kept)
    numbers = (candidates[chosen] + first_beam).tolist()
    return Selection(numbers, shares.tolist(), curve, verdict, len(candidates), silent, held_out_by, pool.width)


def blocks_of(reports: Reports) -> tuple[Ints, str]:
    """Give sweeps that are near copies of each other one label, and say in words what the groups are."""
    if reports.passes is not None and len(np.unique(reports.passes)) > 1:
        return np.unique(reports.passes, return_inverse=True)[1], "whole passes"
    if reports.positions_m is not None:
        return route_blocks(reports.positions_m[:, :2], _BLOCKS), "blocks of neighbours"
    return route_blocks(np.arange(reports.users, dtype=float)[:, None], _BLOCKS), "runs of sweeps"
