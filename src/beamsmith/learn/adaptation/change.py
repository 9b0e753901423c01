"""Has the site changed? A permutation test on two sets of routine reports, which need not come from the same users."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.radio.reports import Reports

FALSE_ALARM_RATE = 0.005
MIN_USERS = 30
MAX_USERS = 1000
_RUNS = 50  # per set of reports
_PERMUTATIONS = 1999
_NEIGHBOURS = 6
_DEPTH_DB = 30.0  # a beam this far below the best one is taken to be as good as unreported
_LEVEL_WEIGHT = 0.3  # a user's level varies with distance, and says less about its place than its beams' ratios do


@dataclass(frozen=True)
class Change:
    """`p_value` is the chance of a difference this large on an unchanged site. `beams` are those whose users differ."""

    p_value: float
    beams: tuple[int, ...]
    detected: bool


def routine_levels(reports: Reports) -> Floats:
    """Return the levels of at most `MAX_USERS` users who reported anything, evenly taken from the log, in its order."""
    levels = reports.rsrp_dbm[reports.reported.any(axis=1)]
    if len(levels) < MIN_USERS:
        raise InputError(f"a check needs reports from at least {MIN_USERS} users, not {len(levels)}")
    return np.asarray(levels[np.linspace(0, len(levels) - 1, min(len(levels), MAX_USERS)).round().astype(int)])


def detect_change(
    before_dbm: Floats, now_dbm: Floats, rng: np.random.Generator, false_alarm_rate: float = FALSE_ALARM_RATE
) -> Change:
    """Compare two tables from `routine_levels`, measured on the same beams.

    Three statistics are taken for each beam's users, and for all users: how many there are, their mean level, and how
    often a user's nearest neighbours in the space of reports come from its own table (Schilling's test). Runs of
    consecutive users are dealt to the two tables at random, as a log's neighbours are near copies. The largest
    standardised statistic of each deal sets the threshold for all of them (Westfall and Young's method).
    """
    check_range("the false-alarm rate", false_alarm_rate, 1 / (_PERMUTATIONS + 1), 0.5)
    levels = np.vstack([before_dbm, now_dbm])
    runs_before, runs_now = min(_RUNS, len(before_dbm)), min(_RUNS, len(now_dbm))
    run = np.concatenate([_runs(len(before_dbm), runs_before), runs_before + _runs(len(now_dbm), runs_now)])
    observed = np.repeat([-runs_now, runs_before], [runs_before, runs_now]).astype(np.float32)
    deals = np.vstack([observed, rng.permuted(np.tile(observed, (_PERMUTATIONS, 1)), axis=1)])

    best_dbm = np.nanmax(levels, axis=1)
    serving = np.nanargmax(levels, axis=1)
    profile = np.nan_to_num(levels - best_dbm[:, None], nan=-_DEPTH_DB).clip(-_DEPTH_DB)
    neighbours = _nearest_in_other_runs(np.column_stack([profile, _LEVEL_WEIGHT * best_dbm]), run, rng)
    beams = np.unique(serving)
    statistics = []
    for members in [*(serving == beam for beam in beams), np.ones(len(run), bool)]:
        counts = np.bincount(run, members) - members.mean() * np.bincount(run)
        excess_db = np.bincount(run, members * (best_dbm - best_dbm[members].mean()))
        links = np.zeros((len(observed), len(observed)), np.float32)
        np.add.at(links, (run[members, None], run[neighbours[members]]), 1)
        statistics.append([abs(deals @ counts), abs(deals @ excess_db), ((deals @ links) * deals).sum(axis=1)])
    scores = np.array(statistics)
    scores = ((scores - scores.mean(axis=2, keepdims=True)) / (scores.std(axis=2, keepdims=True) + 1e-6)).max(axis=1)
    p_values = (scores.max(axis=0) >= scores[:, :1]).mean(axis=1)
    changed = tuple(beams[p_values[:-1] <= false_alarm_rate].tolist())
    return Change(float(p_values.min()), changed, bool(p_values.min() <= false_alarm_rate))


def _runs(users: int, runs: int) -> Ints:
    return np.arange(users) * runs // users


def _nearest_in_other_runs(features: Floats, run: Ints, rng: np.random.Generator) -> Ints:
    """Reports come in whole dB, so ties are common; a little jitter keeps the order of the log from breaking them."""
    points = (features - features.mean(axis=0) + rng.uniform(-0.1, 0.1, features.shape)).astype(np.float32)
    distances = (points**2).sum(axis=1) - 2 * points @ points.T
    distances[run[:, None] == run] = np.inf
    return np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
