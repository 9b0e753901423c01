"""From a log of probes to swept beams, serving beams and a predictor, with a forecast of how they will do."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import resolvable_beams
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.channel.split import hold_out_blocks, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Floats, Ints, from_db
from beamsmith.core.compiled import map_threads
from beamsmith.learn.prediction.assessment import Assessment, assess
from beamsmith.learn.prediction.calibration import calibrated
from beamsmith.learn.prediction.design import Predicting, design_prediction
from beamsmith.learn.prediction.sizing import Sizing, size_sweep
from beamsmith.learn.prediction.trial import gathered_reports, measured_dbm
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.forecast import allowing_for, can_judge, doubts_about
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import as_fitted
from beamsmith.learn.probing.shaping import unvisited_azimuths_deg
from beamsmith.radio.reports import Reports

_MOST_HELD_BACK, _CALIBRATION_USERS = 4000, 1500
_USUAL_SNR_DB = 20.0


@dataclass(frozen=True, eq=False)
class Designed:
    """A codebook with a predictor, and the `assessment` of a twin that was designed without the users it is judged on.

    `doubts` say why the log is too thin to trust.
    """

    codebook: Codebook
    assessment: Assessment | None
    sizing: Sizing | None = None
    doubts: tuple[str, ...] = ()


def predict_from_reports(
    reports: Reports,
    probes: Codebook,
    estimate: Estimate,
    goal: Goal,
    predicting: Predicting,
    rng: np.random.Generator,
    installed: Codebook | None = None,
    sized: bool = False,
) -> Designed:
    """Design from a trusted estimate of a log's users, and forecast its gain over `installed` or DFT beams."""
    heard = np.flatnonzero(estimate.users.bound > 0)
    users, noise_mw = estimate.users.subset(heard), noise_floor_mw(reports, estimate.users)
    blocks = neighbour_blocks(len(heard), None if reports.positions_m is None else reports.positions_m[heard])
    found = design_and_check(
        users, blocks, probes.array, goal, predicting, estimate.hardware, noise_mw, rng, installed, sized
    )
    codebook = as_fitted(found.codebook, reports, probes, estimate)
    doubts = tuple(doubts_about(estimate, probes, len(heard), replace(goal, beams=len(codebook))))
    if found.assessment is None or not can_judge(estimate):
        return Designed(codebook, None, found.sizing, doubts)
    searches = {
        key: replace(search, verdict=search.verdict and allowing_for(estimate, search.verdict))
        for key, search in found.assessment.searches.items()
    }
    return Designed(codebook, replace(found.assessment, searches=searches), found.sizing, doubts)


def noise_floor_mw(reports: Reports, users: Covariances) -> float:
    """Return the noise in a report: just above a complete log's lowest levels, and else 20 dB under the median user."""
    lowest_mw = float(from_db(np.nanquantile(reports.rsrp_dbm[:: reports.users // _MOST_HELD_BACK + 1], 0.01) + 1))
    usual_mw = float(np.median(users.element_power[users.bound > 0]) * from_db(-_USUAL_SNR_DB))
    return lowest_mw if reports.reported.mean() > 0.9 else min(lowest_mw, usual_mw)


def design_and_check(
    users: Covariances,
    blocks: Ints,
    array: AntennaArray,
    goal: Goal,
    predicting: Predicting,
    hardware: Hardware,
    noise_mw: float,
    rng: np.random.Generator,
    installed: Codebook | None = None,
    sized: bool = False,
) -> Designed:
    """Design twice: from all `users`, and from 70 % of their `blocks`, whose rest calibrates and judges the design.

    With `sized`, or when the number of beams is to be chosen, quick designs of other sizes are judged too.
    """
    held_back = hold_out_blocks(blocks)
    tested = np.sort(rng.permutation(np.flatnonzero(held_back))[:_MOST_HELD_BACK])
    kept, unseen, sizing = users.subset(~held_back), users.subset(tested), None
    if predicting.auto_beams or (sized and kept.users >= goal.beams):
        sizing = size_sweep(kept, unseen, array, goal, predicting, hardware, noise_mw, rng.spawn(1)[0])
        goal = replace(goal, beams=sizing.best(predicting.refine).beams) if predicting.auto_beams else goal
    seed = rng.integers(1 << 32)

    def design(users: Covariances) -> Codebook:
        return design_prediction(users, array, goal, np.random.default_rng(seed), predicting, hardware, noise_mw)

    codebook, *twins = map_threads(design, [users, kept] if kept.users >= goal.beams else [users])
    codebook = _with_coverage(codebook, users, goal)
    if not twins:
        return Designed(codebook, None, sizing)
    twin, sample = twins[0], unseen.at_most(_CALIBRATION_USERS)
    power = sample.power(hardware.driven(twin.swept_and_serving.weights))
    codebook, twin = _calibrated([codebook, twin], power, measured_dbm(power, noise_mw, rng))
    assessment = assess(twin, unseen, blocks[tested], kept, hardware, noise_mw, rng, installed)
    return Designed(codebook, replace(assessment, sizing=sizing), sizing)


def _calibrated(codebooks: list[Codebook], power: Floats, levels_dbm: Floats) -> list[Codebook]:
    """Give them all the likelihood that calibrates the last one, on whose beams users receive `power`."""
    predictor, best = codebooks[-1].predictor, power.argmax(axis=1)
    cases = [(predictor, gathered_reports(predictor, levels_dbm, refine), best) for refine in {0, predictor.refine}]
    likelihood = calibrated(cases)
    return [each.predicting(each.serving.weights, each.predictor.with_likelihood(likelihood)) for each in codebooks]


def _with_coverage(codebook: Codebook, users: Covariances, goal: Goal) -> Codebook:
    array, hardware = codebook.array, codebook.hardware
    record = goal.floor and goal.floor.on(hardware).record(array, codebook.weights)
    tells_azimuth = hardware.directions_known and resolvable_beams(array)[0] > 1
    sample = users.at_most(_MOST_HELD_BACK)
    unvisited = unvisited_azimuths_deg(sample, array, goal.served, hardware) if tells_azimuth else None
    return codebook.noting(objective=goal.objective, coverage_floor=record, unvisited_azimuths_deg=unvisited)
