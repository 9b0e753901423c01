"""Prediction on a simulated site, where the held-out users' true channels judge it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from beamsmith.antenna.hardware import AS_DRAWN
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.split import held_out_users, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import Evaluation, coverage_sentence
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.evaluate.verdict import Verdict
from beamsmith.codebook.judging import known_hardware
from beamsmith.core.arrays import from_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.calibration.options import Landmarks
from beamsmith.learn.prediction.assessment import Assessment, assess
from beamsmith.learn.prediction.design import Predicting, aims_of
from beamsmith.learn.prediction.learner import Designed, design_and_check, predict_from_reports
from beamsmith.learn.prediction.sizing import size_sweep
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import trusted_estimate
from beamsmith.learn.probing.probes import design_probes
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio

_TRAINING_USERS, _JUDGING_USERS = 1500, 20_000


@dataclass(frozen=True, eq=False)
class PredictionEvaluation(Evaluation):
    """Its loss and verdict are those of the beams that users end on. `quality` and `rivals` are the swept beams'."""

    assessment: Assessment = field(kw_only=True)

    @property
    def mean_loss_db(self) -> float:
        return self.assessment.quality.mean_loss_db.mean

    @property
    def p95_loss_db(self) -> float:
        return self.assessment.quality.p95_loss_db.mean

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict

    def verdict_sentence(self) -> str:
        return self.verdict.sentence(self.assessment.subject.capitalize(), self.assessment.rival_name)

    def text(self) -> str:
        found = self.assessment
        lines = [self.verdict_sentence(), self.loss_sentence(), *self.notes, "", found.table(), ""]
        lines += [found.swept_sentence(), coverage_sentence(self.floor, self.codebook)]
        return "\n".join(lines + ([found.sizing.sentence(found.refine)] if found.sizing else []))

    def to_json(self) -> dict[str, Any]:
        swept, found = super().to_json(), self.assessment.to_json()
        rivals = {key: search for key, search in found["searches"].items() if "verdict" in search}
        return {
            **swept,
            **self.assessment.quality.to_json(),
            **found,
            "beams": len(self.codebook),
            "mean_gain_db": self.mean_gain_db + self.quality.mean_loss_db.mean - self.mean_loss_db,
            "against": {"name": self.assessment.against, **rivals[self.assessment.against]},
            "baselines": {key: search for key, search in rivals.items() if key != "installed"},
            "swept": self.quality.to_json(),
        }


def learn_on_site(
    seen: ChannelSet, goal: Goal, predicting: Predicting, probes: int | None, receiver: Receiver, seed: int
) -> Designed:
    """Design from one sweep of `probes` beams on a simulated radio, or with None from the exact channels."""
    rng = np.random.default_rng(seed)
    if probes is not None:
        sent = design_probes(seen.array, goal.phase_bits, probes, rng, receiver.reported)
        reports = replace(SimulatedRadio(seen, rng, receiver).measure(sent.weights), positions_m=seen.positions_m)
        estimate = trusted_estimate(reports, sent, goal, rng, None, Landmarks())
        return predict_from_reports(reports, sent, estimate, goal, predicting, rng)
    users, blocks = covariances_of(seen), neighbour_blocks(seen.users, seen.positions_m)
    if not (heard := users.bound > 0).any():
        raise InputError("no user has any signal")
    unit_mw, noise_mw = from_db([receiver.median_rsrp_dbm, receiver.median_rsrp_dbm - receiver.snr_db])
    users = users.subset(heard).scaled(unit_mw / np.median(users.element_power[heard]))
    found = design_and_check(users, blocks[heard], seen.array, goal, predicting, seen.errors or AS_DRAWN, noise_mw, rng)
    return replace(found, codebook=found.codebook.noting(method="full-channel"))


def assess_on_site(
    codebook: Codebook,
    site: ChannelSet,
    unseen: HeldOutUsers,
    snr_db: float,
    seed: int,
    installed: Codebook | None = None,
    active_users: int | None = None,
) -> Assessment:
    """Judge on `unseen`, whose median user has `snr_db` from one element. With `active_users`, judge other sizes too.

    Channels have no unit, so they are scaled until the median user's best beam is as strong as in the log.
    """
    check_range("the SNR in dB", snr_db, -50, np.inf)
    rng, predictor, hardware = np.random.default_rng(seed), codebook.predictor, known_hardware(site, codebook)
    sample = np.sort(rng.permutation(unseen.users.users)[:_JUDGING_USERS])
    users = unseen.users.subset(sample)
    scale = from_db(predictor.reference_dbm) / np.median(users.power(codebook.serving.weights).max(axis=1))
    others = np.sort(rng.permutation(np.flatnonzero(~held_out_users(site)))[:_TRAINING_USERS])
    training = covariances_of(site.subset(others)) if len(others) else users
    training = training.with_signal() if training.bound.any() else users
    users, training = users.scaled(scale), training.scaled(scale)
    noise_mw = float(np.median(users.element_power) * from_db(-snr_db))
    found = assess(codebook, users, unseen.blocks[sample], training, hardware, noise_mw, rng, installed)
    if active_users is None or training.users < 2:
        return found
    goal, predicting = aims_of(codebook)
    predicting = replace(predicting, active_users=active_users)
    return replace(found, sizing=size_sweep(training, users, site.array, goal, predicting, hardware, noise_mw, rng))
