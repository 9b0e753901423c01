"""Probe a site again, and refit the beams that need it, starting from what the deployed codebook knows."""

from dataclasses import replace
from typing import cast, get_args

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.objectives import Objective
from beamsmith.codebook.optimise.repair import repair
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import Goal, shape, smoothed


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
    purpose, array = deployed.purpose, deployed.array
    objective = cast(Objective, purpose.objective if purpose.objective in get_args(Objective) else "mean-loss")
    wanted = None if purpose.floor_db is None else CoverageFloor(purpose.floor_db, purpose.sector)
    goal = Goal(len(deployed), cast(int, deployed.bits), objective, wanted, limits=purpose.limits)
    fresh = shape(estimate.users, array, goal, rng, estimate.hardware, candidates=deployed.weights)
    floor = wanted and wanted.on(estimate.hardware)
    users = smoothed(estimate.users, array, goal.smoothing_beamwidths, rng)
    # A repair knows no limits, and old beams may break them on an array that has drifted.
    repaired = fresh if purpose.limits.are_set else repair(deployed, fresh, users, rng, objective, floor)
    notes = deployed.provenance | repaired.provenance
    if floor is not None:
        share = floor.share(array, repaired.weights)
        notes["coverage_floor"] = (notes.get("coverage_floor") or {}) | {
            "share": share,
            "met": share >= floor.least_share,
        }
    if estimate.hardware.source == "estimated":
        notes["calibration"] = "estimated"
    notes.pop("estimate", None)  # the figures of the first fit no longer describe these beams
    return replace(deployed, weights=repaired.weights, hardware=estimate.hardware, provenance=notes)
