"""Adaptation for a codebook with a predictor, whose swept beams, serving beams and examples only work together."""

from dataclasses import replace

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Floats, to_db
from beamsmith.learn.prediction.design import aims_of
from beamsmith.learn.prediction.learner import noise_floor_mw, predict_from_reports
from beamsmith.learn.prediction.trial import measured_dbm, served
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.radio.reports import Reports


def redesign(
    deployed: Codebook, reports: Reports, probes: Codebook, estimate: Estimate, rng: np.random.Generator
) -> tuple[Codebook, float]:
    """Return a new design with the same aims, and the mean gain in dB that it gives the estimated users."""
    fresh = predict_from_reports(reports, probes, estimate, *aims_of(deployed), rng).codebook
    users, noise_mw = estimate.users.with_signal(), noise_floor_mw(reports, estimate.users)

    def mean_db(codebook: Codebook) -> float:
        power = users.power(estimate.hardware.driven(codebook.swept_and_serving.weights))
        chosen = served(codebook.predictor, measured_dbm(power, noise_mw, rng), codebook.predictor.refine)[0]
        return float(to_db(power[np.arange(users.users), chosen] + 1e-30).mean())

    return replace(fresh, simulated_faults=deployed.simulated_faults), mean_db(fresh) - mean_db(deployed)


def replayed_dbm(codebook: Codebook, levels_dbm: Floats) -> Floats:
    """Return the level that each user would end on, from its measured levels (users, swept and serving beams)."""
    chosen = served(codebook.predictor, levels_dbm, codebook.predictor.refine, logged=True)[0]
    return np.asarray(levels_dbm[np.arange(len(chosen)), chosen])
