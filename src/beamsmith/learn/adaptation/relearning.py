"""Probe a site again, and refit the beams that need it, starting from what the deployed codebook knows."""

from dataclasses import replace
from typing import cast

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.origin import reshaped
from beamsmith.codebook.optimise.hedging import smoothed
from beamsmith.codebook.optimise.objectives import Objective
from beamsmith.codebook.optimise.repair import repair
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import shape


def probes_for(deployed: Codebook, count: int, reported: int | None, rng: np.random.Generator) -> Codebook:
    """Return probes that carry the known phase offsets, so that only their drift is left to estimate.

    Known gains are not carried over: an element that was dead may have been replaced.
    """
    phases = None if deployed.calibration is None else np.exp(1j * np.angle(deployed.calibration))
    known = deployed.hardware if phases is None else replace(deployed.hardware, factors=phases)
    probes = design_probes(deployed.array, cast(int, deployed.bits), count, rng, reported, known)
    return probes.for_hardware_of(replace(deployed, hardware=known))


def relearn(deployed: Codebook, estimate: Estimate, rng: np.random.Generator) -> Codebook:
    """Return the deployed codebook with the beams that no longer suit `estimate` refitted, for the same aims.

    Beams that reach the usual coverage floor go on doing so, even if they came from elsewhere and do not say so.
    """
    goal, array, hardware = Goal.of(deployed), deployed.array, estimate.hardware
    usual = CoverageFloor(sector=goal.served)
    if goal.floor is None and usual.on(deployed.hardware).record(array, deployed.weights)["met"]:
        goal = replace(goal, floor=usual)
    fresh = shape(estimate.users, array, goal, rng, hardware, candidates=deployed.weights)
    if goal.has_conditions:  # a repair knows none, and old beams may break a limit on an array that has drifted
        weights = fresh.weights
    else:
        users = smoothed(estimate.users, array, goal.smoothing_beamwidths, rng, hardware)
        floor = goal.floor and goal.floor.on(hardware)
        weights = repair(deployed, fresh, users, rng, cast(Objective, goal.objective), floor)
    found = {name: note for name, note in fresh.provenance.items() if name != "coverage_floor"}
    refitted = replace(deployed, weights=weights, hardware=hardware, purpose=goal.purpose)
    return reshaped(refitted).noting(**found, calibration=hardware.source)
