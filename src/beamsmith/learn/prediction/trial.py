"""Simulated users go through a beam search, and TR 38.843's measures say how it went."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.codebook.evaluate.metrics import MAX_LOSS_DB
from beamsmith.codebook.prediction.predictor import Choices, Predictor
from beamsmith.codebook.prediction.tables import WIDER_SEARCH
from beamsmith.core.arrays import Floats, Ints, to_db
from beamsmith.radio.beam_report import MAX_REPORTED_BEAMS
from beamsmith.radio.receiver import Receiver

_UNROUNDED = Receiver(snr_db=0.0, median_rsrp_dbm=0.0, step_db=0.0)
_LARGEST_DIFFERENCE_DB = 30  # TS 38.133 Table 10.1.6.1-2


@dataclass(frozen=True)
class SweepAccuracy:
    """How well a search of `sweep` measurements finds each user's truly best beam, by the measures of TR 38.843."""

    sweep: float
    top1_accuracy: float
    within_1db_accuracy: float
    rsrp_difference_db: float

    @classmethod
    def of(cls, sweep: float, below_best_db: Floats) -> Self:
        top1, within_1db = (float(np.mean(below_best_db <= margin_db)) for margin_db in (0, 1))
        return cls(sweep, top1, within_1db, float(below_best_db.mean()))


def below_best_db(power: Floats, chosen: Ints) -> Floats:
    """Return how far each user's `chosen` column of `power` (users, beams) lies below its best."""
    share = power[np.arange(len(power)), chosen] / power.max(axis=1).clip(1e-37)
    return np.asarray(np.minimum(-to_db(share), MAX_LOSS_DB))


def measured_dbm(power_mw: Floats, noise_mw: float, rng: np.random.Generator) -> Floats:
    """Return the levels that users measure: the mean of 8 noisy samples, not yet rounded."""
    if not noise_mw:
        return to_db(power_mw.astype(float) + 1e-300)
    return np.asarray(_UNROUNDED.rsrp_dbm(power_mw.astype(float) / noise_mw, rng) + to_db(noise_mw))


def as_reported(levels_dbm: Floats, reported: int | None) -> Floats:
    """Return one report on levels (users, beams), with NaN for the beams that it leaves out.

    Up to four beams are given as NR does, in steps of 2 dB below the strongest, and more in whole dB. A log does not
    keep the order of equal levels, so a near tie for the strongest stays a tie.
    """
    ranks, best_dbm = np.argsort(np.argsort(-levels_dbm, axis=1), axis=1), levels_dbm.max(axis=1, keepdims=True)
    if reported is not None and reported <= MAX_REPORTED_BEAMS:
        levels_dbm = np.rint(best_dbm) - np.minimum(2 * np.rint((best_dbm - levels_dbm) / 2), _LARGEST_DIFFERENCE_DB)
    return np.where(ranks < (reported or np.inf), np.rint(levels_dbm), np.nan)


def gathered_reports(predictor: Predictor, levels_dbm: Floats, refine: int, logged: bool = False) -> Floats:
    """Return what users who would measure `levels_dbm` (users, beams) report on the sweep and `refine` follow-ups.

    Levels that were `logged` are not rounded again, if all are reported.
    """
    known, users = np.full(levels_dbm.shape, np.nan), np.arange(len(levels_dbm))[:, None]

    def report(levels: Floats) -> Floats:
        return levels if logged and predictor.reported is None else as_reported(levels, predictor.reported)

    known[:, predictor.swept] = report(levels_dbm[:, predictor.swept])
    if refine:
        asked = predictor.columns(predictor.choose(known, refine)[1].beams)
        known[users, asked] = np.fmax(report(levels_dbm[users, asked]), known[users, asked])
    return known


def served(predictor: Predictor, levels_dbm: Floats, refine: int, logged: bool = False) -> tuple[Ints, Choices]:
    """Return the column that each user ends on after `gathered_reports`, and the choice that named it."""
    choices = predictor.rank(gathered_reports(predictor, levels_dbm, refine, logged))
    return predictor.columns(choices.beams[:, 0]), choices


def searched(predictor: Predictor, levels_dbm: Floats) -> tuple[Ints, Ints, Ints]:
    """Follow the stopping rule, four beams at a time.

    Return each user's last column, the follow-ups that it measured, and the columns (users, 4) first on offer.
    """
    known, at_once = gathered_reports(predictor, levels_dbm, 0), min(4, predictor.beams - len(predictor.swept))
    chosen, spent = np.zeros((2, len(known)), np.int64)
    waiting, offers = np.arange(len(known)), []
    while len(waiting):
        now, later = predictor.choose(known[waiting], at_once)
        chosen[waiting] = predictor.columns(now.beams[:, 0])
        offers.append(predictor.columns(later.beams))
        # The rule counts reports, and so cannot see the measurements that a short report leaves out.
        counts = np.minimum(later.wanted, WIDER_SEARCH * (predictor.refine or at_once) - spent[waiting])
        spent[waiting] += counts
        waiting, asked, counts = waiting[counts > 0], offers[-1][counts > 0], counts[counts > 0]
        wanted = np.arange(at_once) < counts[:, None]
        levels = np.where(wanted, levels_dbm[waiting[:, None], asked], -1e3)
        reports = np.where(wanted, as_reported(levels, predictor.reported), np.nan)
        known[waiting[:, None], asked] = np.fmax(reports, known[waiting[:, None], asked])
    return chosen, spent, offers[0]
