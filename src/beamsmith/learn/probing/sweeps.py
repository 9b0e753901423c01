"""The ways in which a log's sweeps may have come about. Hidden probes choose among them."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.codebook.codebook import Probing
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.learn.recovery.observations import UNBOUNDED, Observations
from beamsmith.radio.reports import Reports

_FEW_MISSING = 0.03
_CLEAR_MEMORY = 0.25  # unrelated probes correlate by about 1 / √probes
_SHORTEST_RUN = 8
_NEIGHBOURS, _MOST_VALUES_BESIDE = 4, 1 << 23
_DIFFERENCE_STEP_DB = 2


@dataclass(frozen=True, eq=False)
class Sweeps:
    """The log as `observations`, with a `note` for the user if it was not taken at face value."""

    observations: Observations
    note: str | None = None


def whole_sweeps(reports: Reports, probing: Probing | None) -> list[Sweeps]:
    """Return each way to read sweeps that were made at one place. `probing` is None for beams from elsewhere."""
    groups = probing.groups if probing else 1
    if groups < 1 or reports.beams % groups:
        raise InputError(f"the probes' file puts its {reports.beams} beams in {groups} groups, which cannot be equal")
    plain = Observations.of(replace(reports, rsrp_dbm=_centred_steps(reports.rsrp_dbm, groups)))
    if plain.missing.mean() > _FEW_MISSING:
        ways = [plain.with_missing_as_weak(groups), *([] if probing and probing.reported else [plain])]
        return [Sweeps(way if way.shows_weak_beams else _with_neighbours(way, reports.positions_m)) for way in ways]
    lag, memory = _filter_of(reports.rsrp_dbm) if probing else (0, 0.0)
    if memory < _CLEAR_MEMORY:
        return [Sweeps(plain)]
    level_dbm = reports.rsrp_dbm.astype(float)
    level_dbm[:, lag:] = (level_dbm[:, lag:] - memory * level_dbm[:, :-lag]) / (1 - memory)
    note = (
        f"Each level kept {100 * memory:.0f} % of the one {lag} probes before it, as a layer-3 filter would; "
        "that was undone. Log layer-1 reports if you can."
    )
    return [Sweeps(plain), Sweeps(Observations.of(Reports(level_dbm)), note)]


def parts_of_sweeps(whole: Observations, rng: np.random.Generator) -> list[Sweeps]:
    """Return ways to keep only one run of consecutive probes for each user, in case users move during a sweep."""
    probes = whole.low.shape[1]

    def run_of(chosen: Ints, runs: int) -> Observations:
        kept = np.arange(probes) * runs // probes == chosen
        kept |= ~(kept & (whole.low > 0)).any(axis=1, keepdims=True) & (chosen >= 0) & (chosen < runs)
        return replace(whole, low=whole.low * kept, high=np.where(kept, whole.high, UNBOUNDED))

    ways = []
    for runs in (2, 4, 8, 16):
        if probes // runs >= _SHORTEST_RUN and whole.shows_weak_beams:
            chosen = rng.integers(max(runs // 2, 2), size=(whole.users, 1))  # early, while near the logged place
            note = f"Users moved during each sweep, so each was placed from only {probes // runs} consecutive probes."
            beside = run_of(chosen - 1, runs), run_of(chosen + 1, runs)
            ways.append(Sweeps(replace(run_of(chosen, runs), beside=beside), note))
    return ways


def _with_neighbours(observations: Observations, positions_m: Floats | None) -> Observations:
    """Put each user's nearest neighbours beside it: on the ground, or else in the log's order."""
    from scipy.spatial import KDTree

    if not _NEIGHBOURS < observations.users <= _MOST_VALUES_BESIDE // observations.low.shape[1]:
        return observations
    places = (
        positions_m
        if positions_m is not None and np.isfinite(positions_m).all()
        else np.arange(observations.users)[:, None]
    )
    if len(np.unique(places, axis=0)) < observations.users / 100:  # a tree of equal points is slow, and tells nothing
        places = np.arange(observations.users)[:, None]
    nearest = KDTree(places).query(places, _NEIGHBOURS + 1)[1]
    itself = nearest == np.arange(observations.users)[:, None]
    others = np.take_along_axis(nearest, np.argsort(itself, axis=1, kind="stable"), axis=1)[:, :_NEIGHBOURS]
    return replace(observations, beside=tuple(observations.subset(users) for users in others.T))


def _centred_steps(level_dbm: Floats, groups: int) -> Floats:
    """Move NR's differential levels from the top of their 2 dB step to its middle (TS 38.133 §10.1.6)."""
    runs = level_dbm.reshape(len(level_dbm), groups, -1)
    below_db = np.fmax.reduce(runs, axis=2, keepdims=True) - runs
    differences = below_db[below_db > 0]
    if len(differences) < 20 or (differences % _DIFFERENCE_STEP_DB).any():
        return level_dbm
    tied = (below_db == 0).sum(axis=2, keepdims=True).clip(1)  # only one of these is the strongest
    return np.asarray(runs - np.where(below_db > 0, 1, 1 - 1 / tied) * _DIFFERENCE_STEP_DB / 2).reshape(level_dbm.shape)


def _filter_of(level_dbm: Floats) -> tuple[int, float]:
    """Return the lag and the share k of level[m] = k level[m − lag] + (1 − k) new (TS 38.331 §5.5.3.2) that fit best.

    Designed probes are unrelated to each other, so k is the slope of a level on the earlier one.
    """
    sample = level_dbm[:: len(level_dbm) // 1000 + 1]
    centred = np.nan_to_num(sample - np.nanmean(sample, axis=1, keepdims=True))
    products = centred.T @ centred
    lags = np.arange(2, len(products) // 2 + 1)
    slopes = np.array([np.trace(products, lag) / (np.trace(products[:-lag, :-lag]) + 1e-9) for lag in lags])
    return (int(lags[slopes.argmax()]), min(float(slopes.max()), 0.8)) if len(products) >= 16 else (0, 0.0)
