"""The default learner: probe, estimate every user, and fit the beams to the estimates."""

from dataclasses import replace

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import check_support
from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import from_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.learn.probing.estimation import Estimate, estimate_users
from beamsmith.learn.probing.observations import has_signal
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import Goal, shape
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import Reports, with_unreported


@one_blas_thread()
def learn_by_probing(
    radio: Radio, goal: Goal, rng: np.random.Generator, probes: int = 64, reported: int | None = None
) -> Codebook:
    """Sweep `probes` beams once, and fit a codebook to what comes back.

    Give `reported` if users send only that many strongest beams.
    """
    beams = design_probes(radio.array, goal.phase_bits, probes, rng, reported)
    return fit_reports(radio.measure(beams.weights), beams, goal, rng)


def fit_reports(
    reports: Reports, probes: Codebook, goal: Goal, rng: np.random.Generator, estimate: Estimate | None = None
) -> Codebook:
    """Fit a codebook to the reports of one sweep of `probes` per user, reusing their `estimate` if it is at hand.

    If the reports fit no model of the array, new beams would be guesses, so the best of the probes are returned.
    """
    goal, heard = goal.for_probes(probes), int(has_signal(reports).sum())
    check_support(goal.beams, heard)
    estimate = estimate or estimate_users(reports, probes, rng)
    if estimate.trusted:
        codebook = shape(estimate.users, probes.array, goal, rng, estimate.hardware, candidates=probes.weights)
        if probes.bits == 1 and estimate.hardware.source == "estimated":
            # Real weights cannot tell the offsets from their conjugates, which mirror every direction.
            codebook = codebook.noting(unvisited_azimuths_deg=None)
    else:
        codebook = _best_probes(reports, probes, goal)
    spent = {"probes": len(probes), "transmissions": len(probes), "reports": int(reports.reported.sum())}
    return replace(codebook.for_hardware_of(probes), hardware=estimate.hardware).noting(
        method="probe" if estimate.trusted else "best probes",
        measurements=spent | {"users": reports.users},
        users_without_signal=reports.users - heard,
        calibration=estimate.hardware.source,
    )


def _best_probes(reports: Reports, probes: Codebook, goal: Goal) -> Codebook:
    if goal.beams > len(probes) or probes.bits is None or probes.bits > goal.phase_bits:
        raise InputError(
            f"the reports fit no model of this array, and the probes cannot stand in for {goal.beams} beams; "
            f"check the array and the beam numbers, or log all of {2 * probes.array.elements} probes"
        )
    chosen = best_subset(from_db(with_unreported(reports.rsrp_dbm[has_signal(reports)])), goal.beams)
    notes = {"probes_chosen": chosen.tolist(), "objective": "mean-loss", "coverage_floor": None}
    return Codebook(probes.weights[chosen], probes.array, goal.phase_bits, notes)
