"""Do a log's beam numbers mean the probes? Counted from 1 and read from 0, each report goes to the next beam."""

import numpy as np

from beamsmith.antenna.directions import direction_grid
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Floats, Ints, squared_magnitude, to_db
from beamsmith.core.errors import InputError

_CLEAR_EVIDENCE = 4.0  # standard deviations
_STRONGEST = 4
_MOST_NAMED, _FEWEST_SWEEPS = 0.75, 10
_FEWEST_PROBES, _MOST_SHIFTS = 8, 16


def check_counts_from_zero(levels: Floats, probes: Codebook | None, lists_zero: bool) -> None:
    """Refuse `levels` (users, beams), which were read from 0, unless the log or the probes show that to be right.

    `lists_zero` says that the log names beam 0, if only with no level.
    """
    beams = levels.shape[1]
    if beams < 2 or not np.isnan(levels[:, 0]).all():
        return
    evidence = 0.0 if probes is None or beams < _FEWEST_PROBES else _evidence_for_zero(levels, probes)
    question = f"has no level for beam 0 or for beam {beams}"
    if evidence < -_CLEAR_EVIDENCE:
        raise InputError(f"{question}, but fits the probes better if it counts from 1; give `first_beam=1` (or 0)")
    if evidence < _CLEAR_EVIDENCE and not lists_zero:
        raise InputError(f"{question}, so it could count from either; give `first_beam=0` or `first_beam=1`")


def check_belongs(levels: Floats, probes: Codebook, last_listed: int) -> None:
    """Refuse a log that names only the first of the probes, as a log of fewer, other beams would.

    Users to one side may hear only the first beams of a scan, but they do not all report the same ones.
    """
    heard = ~np.isnan(levels)
    named = int(np.flatnonzero(heard.any(axis=0)).max(initial=last_listed) + 1)
    if named > _MOST_NAMED * len(probes) or named < 2 or len(levels) < _FEWEST_SWEEPS:
        return
    everyone_hears_all = heard[:, :named].mean() > _MOST_NAMED
    if everyone_hears_all or (named >= _FEWEST_PROBES and heard[:, :named].any(axis=0).all() and not _is_scan(probes)):
        raise InputError(
            f"names only {named} beams, and the other {len(probes) - named} of the {len(probes)} never appear, so it "
            "looks like a routine log of other beams; if all were sent, list the last one with an empty level"
        )


def _is_scan(probes: Codebook) -> bool:
    """Say whether each probe points near the one before."""
    directions = direction_grid(probes.array, 2)
    peaks = directions[np.abs(probes.weights @ probes.array.response(directions).T).argmax(axis=1), 1:]
    steps = np.linalg.norm(np.diff(peaks, axis=0), axis=1)
    return bool(np.median(steps) < np.linalg.norm(peaks.std(axis=0)) / 2)


def _evidence_for_zero(levels: Floats, probes: Codebook) -> float:
    """Return, in standard deviations, how much better the log fits the probes counted from 0 than from 1.

    Other shifts of the numbering show how well they do by chance. Beams in scan order give about 0.
    """
    sample = levels[:: len(levels) // 2000 + 1]
    strongest = np.argsort(-sample, axis=1)[:, :_STRONGEST]
    heard = ~np.isnan(np.take_along_axis(sample, strongest, axis=1))
    shifted = (strongest - np.arange(min(len(probes), _MOST_SHIFTS))[:, None, None]) % len(probes)
    step = len(sample) // 200 + 1
    gains_db, overlaps = _shared_gains_db(shifted[:, ::step], heard[::step], probes), _overlaps(shifted, heard, probes)
    return _lead_of_zero(gains_db, 0.1) + _lead_of_zero(overlaps, 0.02 * overlaps.mean() + 1e-3)


def _lead_of_zero(fits: Floats, least_spread: float) -> float:
    return float((fits[0] - fits[1]) / (np.sqrt(2) * fits[2:].std() + least_spread))


def _shared_gains_db(shifted: Ints, heard: Bools, probes: Codebook) -> Floats:
    """A user's strongest beams (shifts, users, ranks) should all be strong in one direction, if the array is known."""
    gains = squared_magnitude(probes.radiated_weights @ probes.array.response(direction_grid(probes.array, 2)).T)
    gains_db = to_db(gains / gains.max(axis=0).clip(1e-12) + 0.01).astype(np.float32)
    return np.array([(gains_db[beams] * heard[..., None]).sum(axis=1).max(axis=1).mean() for beams in shifted])


def _overlaps(shifted: Ints, heard: Bools, probes: Codebook) -> Floats:
    """Beams that are strong together should have a large |wᴴv|², which no phase offset of the elements changes."""
    ranks = np.stack(np.triu_indices(_STRONGEST, 1), axis=1)
    pairs = shifted[:, :, ranks][:, heard[:, ranks[:, 1]]]
    if not pairs.size:
        return np.zeros(len(shifted))
    # A crowd repeats one pair many times over, which is little more evidence than one user.
    _, first, counts = np.unique(np.sort(pairs[0], axis=1), return_index=True, return_counts=True, axis=0)
    beams = (probes.weights / np.linalg.norm(probes.weights, axis=1, keepdims=True)).astype(np.complex64)
    overlaps = [squared_magnitude(np.vecdot(beams[one], beams[other])) for one, other in pairs[:, first].mT]
    return np.asarray(np.average(overlaps, axis=1, weights=np.sqrt(counts)))
