"""Which installed beams to sweep so that the best of all can be predicted, judged on sweeps that were held out."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from beamsmith.channel.split import hold_out_blocks
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import Verdict, compare_levels, counted, percent
from beamsmith.codebook.prediction.predictor import Predictor
from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import Bools, from_db
from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress
from beamsmith.learn.prediction.design import Predicting
from beamsmith.learn.prediction.from_sweeps import predictor_from_sweeps
from beamsmith.learn.prediction.trial import SweepAccuracy, served
from beamsmith.learn.selection import blocks_of, heard_sweeps
from beamsmith.link.air_time import MAX_SSB_BEAMS
from beamsmith.radio.reports import Reports, with_unreported

_FEWEST_SWEEPS, _MOST_SWEEPS, _MOST_BEAMS = 30, 20_000, 1024


@dataclass(frozen=True, eq=False)
class PredictingSelection:
    """A `predictor`, and the losses to the best of all beams that a twin gave sweeps which it had not seen.

    `against_subset` is its gain over serving on the best of as many fixed beams. `swept_loss_db` is how far the
    strongest swept beam lies below the best of all.
    """

    predictor: Predictor
    quality: Quality
    accuracy: SweepAccuracy
    against_subset: Verdict
    swept_loss_db: float
    held_out_by: str
    silent_users: int

    @property
    def beams(self) -> list[int]:
        """The beams to sweep, as the log numbers them."""
        return [int(number) for number in self.predictor.numbers[self.predictor.swept]]

    def to_json(self) -> dict[str, Any]:
        return {
            "swept_beams": self.beams,
            **self.quality.to_json(),
            **asdict(self.accuracy),
            "beams": self.beams,
            "overhead_reduction": 1 - self.accuracy.sweep / self.predictor.beams,
            "against_fixed_subset": self.against_subset.to_json(),
            "swept_loss_db": self.swept_loss_db,
            "candidates": self.predictor.beams,
            "users_without_signal": self.silent_users,
            "held_out_by": self.held_out_by,
        }

    def text(self) -> str:
        refine, accuracy = self.predictor.refine, self.accuracy
        follow_ups = f" and {counted(refine, 'follow-up')}" * bool(refine)
        lines = [
            f"Sweep beams {', '.join(map(str, self.beams))}.",
            f"Prediction from them{follow_ups} loses {self.quality.mean_loss_db:.2f} dB to a sweep of all "
            f"{self.predictor.beams}, with {self.held_out_by} held out. It finds the best beam in "
            f"{percent(accuracy.top1_accuracy)} of sweeps, and one within 1 dB in "
            f"{percent(accuracy.within_1db_accuracy)}.",
            self.against_subset.finding("It", f"serving on the best {accuracy.sweep} fixed beams", "sweeps"),
            f"The strongest swept beam is {self.swept_loss_db:.1f} dB below the best of all, on average. If they are "
            "your SSBs, check that they still cover the cell.",
        ]
        if self.silent_users:
            lines.append(f"{self.silent_users:,} sweeps report no beam at all, and are left out.")
        return "\n".join(lines)


def select_for_prediction(
    reports: Reports, beams: int, first_beam: int, predicting: Predicting, rng: np.random.Generator
) -> PredictingSelection:
    """Make a predictor from all the sweeps, and a twin from 70 % of their blocks to judge on the rest."""
    heard = heard_sweeps(reports)
    silent = reports.users - heard.users
    heard = heard.subset(np.sort(rng.permutation(heard.users)[:_MOST_SWEEPS]))
    columns = np.flatnonzero(heard.reported.any(axis=0))
    _check(heard, len(columns), beams, predicting)
    levels_dbm, (blocks, held_out_by) = with_unreported(heard.rsrp_dbm[:, columns]), blocks_of(heard)
    sizes = np.bincount(blocks[~hold_out_blocks(blocks)])
    if sizes.sum() - sizes.max() < _FEWEST_SWEEPS // 3:  # the twin cross-validates over the passes that are left
        blocks, held_out_by = blocks_of(replace(heard, passes=None))
    held_out, seed = hold_out_blocks(blocks), rng.integers(1 << 32)

    def fit(kept: Bools) -> Predictor:
        numbers, rng = columns + first_beam, np.random.default_rng(seed)
        predictor = predictor_from_sweeps(levels_dbm[kept], numbers, blocks[kept], beams, predicting, rng)
        advance(1)
        return predictor

    with progress("Choosing beams", 2) as advance:
        predictor, twin = map_threads(fit, [np.ones(heard.users, bool), ~held_out])
    below_db = levels_dbm.max(axis=1, keepdims=True) - levels_dbm
    unseen_db, measured = below_db[held_out], beams + twin.refine
    losses_db = unseen_db[np.arange(len(unseen_db)), served(twin, levels_dbm[held_out], twin.refine, logged=True)[0]]
    fixed_db = unseen_db[:, best_subset(from_db(-below_db[~held_out]), measured)].min(axis=1)
    return PredictingSelection(
        predictor,
        Quality.of(losses_db, measured, blocks[held_out], rng),
        SweepAccuracy.of(measured, losses_db),
        compare_levels(-losses_db, -fixed_db, blocks[held_out], rng),
        float(below_db[:, predictor.swept].min(axis=1).mean()),
        held_out_by,
        silent,
    )


def _check(heard: Reports, candidates: int, beams: int, predicting: Predicting) -> None:
    if predicting.auto_beams:
        raise InputError("a log of sweeps does not show the noise, so the number of beams must be given")
    if heard.users < _FEWEST_SWEEPS:
        raise InputError(f"only {heard.users} sweeps report a level; prediction needs at least {_FEWEST_SWEEPS}")
    check_range("the number of beams in the log", candidates, 2, _MOST_BEAMS)
    check_range("the number of swept beams", beams, 1, min(candidates - 1, MAX_SSB_BEAMS))
    if (usual := np.median(heard.reported.sum(axis=1))) < candidates / 3:
        raise InputError(
            f"a sweep reports {usual:g} of the {candidates} beams, and a predictor is learned from whole sweeps; log "
            "them all, or use `beamsmith fit` if their weights are known"
        )
