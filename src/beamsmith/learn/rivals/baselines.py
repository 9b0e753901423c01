"""The further codebooks that a learned one is measured against, fitted to the training users only."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import DEFAULT_PROBES, LABELS, Evaluation
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.judging import TrainingUsers
from beamsmith.codebook.optimise.fitting import MAX_FITTED_BEAMS
from beamsmith.codebook.rivals import fair_rivals
from beamsmith.codebook.steering import dft_codebook, steering_codebook
from beamsmith.core.compiled import map_threads
from beamsmith.core.progress import progress
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import shape
from beamsmith.learn.recovery.observations import has_signal
from beamsmith.learn.rivals.direction_matching import fit_by_direction_matching
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio

_UNQUANTISED_BITS = 6  # baselines for a codebook with continuous phases; rounding then costs 0.003 dB
_BEAM_COUNTS = (2, 4, 8, 16, 32)
_CURVE_VALUES = 1 << 19  # users × elements for a point of a curve


def with_baselines(
    result: Evaluation, seen: TrainingUsers, unseen: HeldOutUsers, other_sizes: bool, seed: int
) -> Evaluation:
    """Add the baselines with as many beams as the codebook, and with `other_sizes` their loss against that number."""
    beams, notes = len(result.codebook), result.notes
    jobs: list[Callable[[], dict[str, Codebook]]] = []
    if beams <= min(seen.users.users, MAX_FITTED_BEAMS):
        jobs += [partial(_direction_matching, result, seen, seed), partial(_exact, result, seen, beams, False, seed)]
        jobs += [partial(_exact, result, seen, beams, True, seed)] * (result.codebook.purpose.floor_db is not None)
    else:
        notes += (f"No baseline with {beams} beams could be fitted to {seen.users.users:,} training users.",)
    counts = [count for count in _BEAM_COUNTS[::-1] if other_sizes and count != beams]
    jobs += [partial(_of_size, result, seen, count, seed) for count in counts]

    def run(job: Callable[[], dict[str, Codebook]]) -> dict[str, Codebook]:
        found = job()
        advance(1)
        return found

    with progress("Fitting baselines", len(jobs)) as advance:
        fitted = [item for found in map_threads(run, jobs) for item in found.items()]
    same_size = {key: codebook for key, codebook in fitted if len(codebook) == beams}
    same_size["steering_all"] = dft_codebook(seen.channels.array, result.codebook.bits, seen.hardware)
    rivals = {key: unseen.rival(codebook, result.quality, seed) for key, codebook in same_size.items()}
    rivals |= result.rivals
    curves: dict[str, dict[int, float]] = {}
    for key, codebook in fitted:
        if len(codebook) != beams and key in rivals:
            curve = curves.setdefault(key, {beams: rivals[key].quality.mean_loss_db.mean})
            curve[len(codebook)] = float(unseen.loss_db(codebook).mean())
    return replace(
        result,
        rivals={key: rivals[key] for key in LABELS if key in rivals},
        loss_by_beams={key: dict(sorted(curves[key].items())) for key in LABELS if key in curves},
        notes=notes,
    )


def _exact(result: Evaluation, seen: TrainingUsers, beams: int, with_floor: bool, seed: int) -> dict[str, Codebook]:
    floor, bits = result.floor, result.codebook.bits or _UNQUANTISED_BITS
    goal = Goal(beams, bits, floor=floor if with_floor else None, sector=floor.sector)
    rng, quick = np.random.default_rng([seed, beams]), with_floor or beams != len(result.codebook)
    fitted = shape(seen.users, seen.channels.array, goal, rng, seen.hardware, quick=quick)
    return {"full_channel_with_floor" if with_floor else "full_channel": fitted}


def _of_size(result: Evaluation, seen: TrainingUsers, beams: int, seed: int) -> dict[str, Codebook]:
    """Return those baselines with this many beams that the training users can support."""
    array, bits, sector = seen.channels.array, result.codebook.bits, result.floor.sector
    seen = replace(
        seen, users=seen.users.subset(slice(None, None, seen.users.users * array.elements // _CURVE_VALUES + 1))
    )
    codebooks = fair_rivals(seen.users, array, beams, bits, sector, seen.hardware)
    codebooks["steering"] = steering_codebook(array, beams, bits, sector, seen.hardware)
    return codebooks | (_exact(result, seen, beams, False, seed) if beams <= seen.users.users else {})


def _direction_matching(result: Evaluation, seen: TrainingUsers, seed: int) -> dict[str, Codebook]:
    """Measure the training users with as many probes as the codebook took, through the same receiver."""
    rng, origin, bits = np.random.default_rng(seed), result.origin, result.codebook.bits or _UNQUANTISED_BITS
    receiver = Receiver(**origin.receiver.settings())
    count = origin.measurements.probes or DEFAULT_PROBES
    probes = design_probes(seen.channels.array, bits, count, rng, receiver.reported)
    reports = SimulatedRadio(seen.channels, rng, receiver).measure(probes.weights)
    if has_signal(reports).sum() < len(result.codebook):
        return {}
    return {"direction_matching": fit_by_direction_matching(reports, probes, len(result.codebook), bits, rng)}
