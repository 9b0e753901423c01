"""Probe a site again, and refit the beams that need it, starting from what the deployed codebook knows."""

from dataclasses import replace
from typing import cast

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.hedging import smoothed
from beamsmith.codebook.optimise.objectives import Objective
from beamsmith.codebook.optimise.repair import repair
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import shape

_OF_THE_FIRST_FIT = ("estimate", "held_out", "conditions")  # provenance that no longer describes refitted beams


def probes_for(deployed: Codebook, count: int, reported: int | None, rng: np.random.Generator) -> Codebook:
    """Return probes that carry the known phase offsets, so that only their drift is left to estimate.

    Known gains are not carried over: an element that was dead may have been replaced.
    """
    phases = None if deployed.calibration is None else np.exp(1j * np.angle(deployed.calibration))
    known = deployed.hardware if phases is None else replace(deployed.hardware, factors=phases)
    probes = design_probes(deployed.array, cast(int, deployed.bits), count, rng, reported, known)
    return probes.for_hardware_of(replace(deployed, hardware=known))


def relearn(deployed: Codebook, estimate: Estimate, rng: np.random.Generator) -> Codebook:
    """Return the deployed codebook with the beams that no longer suit `estimate` refitted, for the same aims."""
    goal, array, hardware = Goal.of(deployed), deployed.array, estimate.hardware
    fresh = shape(estimate.users, array, goal, rng, hardware, candidates=deployed.weights)
    weights, floor = fresh.weights, goal.floor and goal.floor.on(hardware)
    if not goal.has_conditions:  # a repair knows none, and old beams may break a limit on an array that has drifted
        users = smoothed(estimate.users, array, goal.smoothing_beamwidths, rng, hardware)
        weights = repair(deployed, fresh, users, rng, cast(Objective, goal.objective), floor)
    notes = {name: note for name, note in deployed.provenance.items() if name not in _OF_THE_FIRST_FIT}
    notes |= fresh.provenance | {"calibration": hardware.source}
    if floor is not None:
        notes["coverage_floor"] |= floor.record(array, weights)
    return replace(deployed, weights=weights, hardware=hardware, provenance=notes)
