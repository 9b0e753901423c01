"""The default learner: probe, estimate every user, and fit the beams to the estimates."""

from dataclasses import replace

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import check_support
from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import from_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.learn.calibration.options import Landmarks
from beamsmith.learn.calibration.pointing import known_directions, pointed
from beamsmith.learn.probing.estimation import Estimate, estimate_users
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.polarisations import estimate_polarisations
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import shape
from beamsmith.learn.recovery.observations import has_signal
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import Reports, with_unreported


@one_blas_thread()
def learn_by_probing(
    radio: Radio,
    goal: Goal,
    rng: np.random.Generator,
    probes: int = 64,
    reported: int | None = None,
    *,
    or_best_probes: bool = False,
) -> Codebook:
    """Sweep `probes` beams once, and fit a codebook to what comes back.

    Give `reported` if users send only that many strongest beams. If the reports fit no model of the array, this raises
    an error, or with `or_best_probes` returns the best of the probes, so that a study can score the attempt.
    """
    beams = design_probes(radio.array, goal.phase_bits, probes, rng, reported)
    reports = radio.measure(beams.weights)
    estimate = None if or_best_probes else trusted_estimate(reports, beams, goal, rng, None, Landmarks())
    return fit_reports(reports, beams, goal, rng, estimate)


def trusted_estimate(
    reports: Reports,
    probes: Codebook,
    goal: Goal,
    rng: np.random.Generator,
    installed: Codebook | None,
    landmarks: Landmarks,
) -> Estimate:
    """Estimate the users and the array, and settle where its beams point as far as `landmarks` allow."""
    check_support(goal.beams, int(has_signal(reports).sum()))
    directions = known_directions(reports, landmarks)
    if probes.is_separate:
        estimate = estimate_polarisations(reports, probes, goal.phase_bits, rng, installed)
    else:
        estimate = estimate_users(reports, probes, rng, installed)
    _require_trust(estimate, reports, probes)
    hardware, note = pointed(estimate.hardware, estimate.users, probes.array, directions, goal.served)
    return replace(estimate, hardware=hardware, notes=(*estimate.notes, *filter(None, [note])))


def _require_trust(estimate: Estimate, reports: Reports, probes: Codebook) -> None:
    """Refuse an estimate that failed on the hidden probes, and say what to measure next."""
    if estimate.trusted or estimate.evidence is None:
        return
    wanted = 2 * probes.array.elements
    if probes.probing is None:
        step = f"log {wanted} beams that were designed as probes"
    elif not estimate.sees_weak_paths and probes.probing.reported:
        count, groups = max(wanted, len(probes)), max(2 * probes.probing.groups, wanted // 16, len(probes) // 16)
        step = f"ask for more reports, with probes of `count={-(-count // groups) * groups}` and `groups={groups}`"
    else:
        step = f"log {max(wanted, 2 * len(probes))} probes, in sweeps so quick that users barely move"
    step += ", from 300 places or more" * (reports.users < 300)
    raise InputError(
        "the reports fit no model of this array, so no codebook was made. The best model predicts the stronger of two "
        f"hidden probes only {100 * estimate.evidence.ordered_share:.0f} % of the time, where guessing gives 50 %. "
        f"Check the array's shape, the beam numbers and that it switched beams; then {step}"
    )


def fit_reports(
    reports: Reports, probes: Codebook, goal: Goal, rng: np.random.Generator, estimate: Estimate | None = None
) -> Codebook:
    """Fit a codebook to the reports of one sweep of `probes` per user, reusing their `estimate` if it is at hand.

    If the reports fit no model of the array, new beams would be guesses, so the best of the probes are returned.
    """
    goal = goal.for_probes(probes)
    check_support(goal.beams, int(has_signal(reports).sum()))
    estimate = estimate or estimate_users(reports, probes, rng)
    if estimate.trusted:
        codebook = shape(estimate.users, probes.array, goal, rng, estimate.hardware, probes.polarisation(0).weights)
    else:
        codebook = _best_probes(reports, probes, goal)
    return as_fitted(codebook, reports, probes, estimate)


def as_fitted(codebook: Codebook, reports: Reports, probes: Codebook, estimate: Estimate) -> Codebook:
    """Return the beams for the probes' device and the estimated hardware, with a note of what they cost to learn."""
    spent = {"probes": len(probes), "transmissions": len(probes), "reports": int(reports.reported.sum())}
    return replace(codebook.for_hardware_of(probes), hardware=estimate.hardware).noting(
        method="probe" if estimate.trusted else "best probes",
        measurements=spent | {"users": reports.users},
        users_without_signal=int((~has_signal(reports)).sum()),
        calibration=estimate.hardware.source,
    )


def _best_probes(reports: Reports, probes: Codebook, goal: Goal) -> Codebook:
    if goal.beams > len(probes) or probes.bits is None or probes.bits > goal.phase_bits or goal.has_conditions:
        raise InputError(
            f"the reports fit no model of this array, and the probes cannot stand in for {goal.beams} beams; "
            f"check the array and the beam numbers, or log all of {2 * probes.array.elements} probes"
        )
    chosen = best_subset(from_db(with_unreported(reports.rsrp_dbm[has_signal(reports)])), goal.beams)
    notes = {"probes_chosen": chosen.tolist(), "objective": "mean-loss", "coverage_floor": None}
    return Codebook(probes.weights[chosen], probes.array, goal.phase_bits, notes)
