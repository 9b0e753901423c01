"""From reports to an estimate of every user's channel."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import ANY_RAMP, AS_DRAWN, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.polarisations import PolarisedUsers, Trim
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.core.progress import progress
from beamsmith.learn.calibration.findings import hardware_sentences
from beamsmith.learn.calibration.ramp import behind_steering_beams, with_likeliest_ramp
from beamsmith.learn.probing.evidence import Evidence
from beamsmith.learn.probing.reading import Reading, Trial, probes_to_hide
from beamsmith.learn.probing.sweeps import Sweeps, parts_of_sweeps, whole_sweeps
from beamsmith.learn.recovery.observations import has_signal
from beamsmith.learn.recovery.pursuit import MAIN
from beamsmith.learn.recovery.site_model import SiteModel
from beamsmith.learn.recovery.users import users_from_paths, users_without_geometry
from beamsmith.radio.reports import Reports

_SITE_USERS = 2000  # enough to learn what users have in common
PAIRED_USERS = 600
# Shares of pairs of hidden probes in their measured order. Failed searches gave up to 0.56, and rough logs from 0.62.
LEAST_ORDERED_SHARE, _WELL_ORDERED_SHARE = 0.6, 0.85
_CLEAR_LEAD = 0.04
# The most by which fitted beams were flattered in benchmarks/rough_hardware.py and benchmarks/measured_arrays.py
_FLATTERY_DB_PER_SHARED_ERROR, _FLATTERY_DB_PER_MISORDERED = 28.0, 8.0
_LEAST_FLATTERY_ON_FEW_DB = 0.3  # offsets from four reports each stay about 12° out


@dataclass(frozen=True, eq=False)
class Estimate:
    """Every user's channel in √mW, in the order of the reports. Users with no signal have a bound of zero.

    The channels are those of the ports, so a user receives `users.power(hardware.driven(weights))`.
    It is `trusted` unless it failed on probes that were hidden from it. `readings` are the models that predict those
    about equally well, with the chosen one first. Unless it `sees_weak_paths`, those are guessed.
    `notes` say what had to be made up for in the log.
    With a `trim`, `users` and `hardware` are as shared weights see them through it, and `polarised_users` as they are.
    """

    users: Covariances
    hardware: Hardware
    trusted: bool
    readings: tuple[Reading, ...]
    sees_weak_paths: bool
    notes: tuple[str, ...] = ()
    trim: Trim | None = None
    polarised_users: PolarisedUsers | None = None

    @property
    def evidence(self) -> Evidence | None:
        """The test on hidden probes, if users report enough for one."""
        return self.readings[0].evidence

    @property
    def explained(self) -> float | None:
        """1 if every pair of hidden probes was predicted in its measured order, and 0 for chance."""
        return None if self.evidence is None else 2 * self.evidence.ordered_share - 1

    def sentences(self) -> list[str]:
        """Say how well the estimate did on hidden probes, and what it found."""
        tested = [
            "As a check, some probes were hidden from the model of the array and the users. It predicts the "
            f"stronger of two of them {100 * evidence.ordered_share:.0f} % of the time, where guessing gives 50 %."
            for evidence in filter(None, [self.evidence])
        ]
        return [*tested, *hardware_sentences(self.hardware), *self.notes]

    @property
    def flattery_db(self) -> float:
        """The most by which beams that are fitted to this estimate do better on it than they truly do.

        With a few reports each, the chief error is to put a user in the wrong direction, which misorders its probes.
        """
        if self.evidence is None:
            return 0.0
        if self.sees_weak_paths:
            return _FLATTERY_DB_PER_SHARED_ERROR * self.evidence.shared_error
        return _LEAST_FLATTERY_ON_FEW_DB + _FLATTERY_DB_PER_MISORDERED * (1 - self.evidence.ordered_share)


def estimate_users(
    reports: Reports, probes: Codebook, rng: np.random.Generator, installed: Codebook | None = None
) -> Estimate:
    """Estimate each user as a few paths, on hardware that is estimated too if it differs from what `probes` say.

    How to read the log, and which model of the array to take, are settled by which best predicts probes that were
    hidden from it. What `installed` beams know or show of the array is tried first.
    """
    if reports.beams != len(probes):
        raise InputError(f"the reports are of {reports.beams} beams, but there are {len(probes)} probes")
    probes.require_shared("this estimator")
    heard = has_signal(reports)
    if not heard.any():
        raise InputError("no user reported any signal")
    _check_variation(reports.rsrp_dbm[heard], probes.array)
    if installed is not None and probes.hardware.is_drawn and not installed.hardware.is_drawn:
        probes = replace(probes, hardware=installed.hardware)
    if probes.hardware.source == "unknown":
        probes = replace(probes, hardware=AS_DRAWN)
    with progress("Estimating the array", 1) as advance:
        sweeps, trial, readings = _best_way(reports.subset(heard), probes, _hints(probes, installed), rng)
        chosen, freed = readings[0], trial.without_geometry(readings[0])
        hardware = chosen.hardware
        if chosen is not trial.known:
            main = chosen.model.drawn_responses[chosen.found.directions[:, MAIN]]
            main = main.reshape(len(main), -1, probes.array.elements).sum(axis=1)
            hardware = with_likeliest_ramp(trial.on_all_probes(hardware), probes.hardware, probes.array, main)
        advance(1)

    model = SiteModel.of_main_paths(trial.sample, trial.weights, hardware, trial.grid)
    if freed:
        users = users_without_geometry(sweeps.observations, trial.sample.subset(slice(PAIRED_USERS)), model, rng)
    elif trial.sees_weak_paths:
        model = model.with_pairs_of(model.find_paths(trial.sample.subset(slice(PAIRED_USERS)), rng))
        users = users_from_paths(sweeps.observations, model, rng, sees_weak_paths=True)
    else:
        users = users_from_paths(sweeps.observations, model, rng, sees_weak_paths=False)
    users = users.placed(heard)
    if freed or not _passes(chosen, probes.array):
        hardware = replace(hardware if _passes(chosen, probes.array) else probes.hardware, source="unknown")
    elif probes.bits == 1 and chosen is not trial.known:  # real weights cannot tell offsets from their conjugates
        hardware = replace(hardware, ramp_doubt=(ANY_RAMP, ANY_RAMP))
    readings, notes = [freed] if freed else readings, (sweeps.note,) if sweeps.note else ()
    return Estimate(users, hardware, _passes(readings[0], probes.array), tuple(readings), trial.sees_weak_paths, notes)


def _passes(reading: Reading, array: AntennaArray) -> bool:
    """One element makes no beams, so there is nothing to get wrong."""
    return reading.evidence is None or reading.ordered_share >= LEAST_ORDERED_SHARE or array.elements == 1


def _hints(probes: Codebook, installed: Codebook | None) -> list[Hardware]:
    hints = [None if probes.hardware.is_drawn else AS_DRAWN]
    if installed is not None:
        known = installed.hardware
        hints.append(behind_steering_beams(installed.weights, probes.array) if known.is_drawn else known)
    return [hint for hint in hints if hint is not None and hint is not probes.hardware]


def _best_way(
    reports: Reports, probes: Codebook, hints: list[Hardware], rng: np.random.Generator
) -> tuple[Sweeps, Trial, list[Reading]]:
    """Search for the hardware under each way to read the sweeps that is in the running. The plainer way wins a tie."""
    ways, sample = whole_sweeps(reports, probes.probing), rng.permutation(reports.users)[:_SITE_USERS]
    hidden = probes_to_hide(ways[0].observations.subset(sample), rng)

    def trials_of(ways: list[Sweeps]) -> list[tuple[Sweeps, Trial]]:
        return [(way, Trial(way.observations.subset(sample), probes, hidden, rng)) for way in ways]

    def lead(way: Sweeps, reading: Reading) -> float:
        return reading.ordered_share - _CLEAR_LEAD * (way.note is not None)

    trials = trials_of(ways)
    leader = max(trials, key=lambda entry: lead(entry[0], entry[1].known))
    trials = [leader] if leader[1].known.ordered_share > _WELL_ORDERED_SHARE else trials
    results = [(way, trial, trial.best_readings(hints)) for way, trial in trials]
    best = max(results, key=lambda entry: lead(entry[0], entry[2][0]))
    if best[2][0].evidence and best[2][0].ordered_share < _WELL_ORDERED_SHARE - 0.1:
        parts = trials_of(parts_of_sweeps(ways[-1].observations, rng))
        for way, trial in sorted(parts, key=lambda entry: -entry[1].known.ordered_share)[:1]:
            if lead(way, trial.known) > max(lead(best[0], best[2][0]), LEAST_ORDERED_SHARE):
                return way, trial, trial.best_readings(hints)
    return best


def _check_variation(level_dbm: Floats, array: AntennaArray) -> None:
    """Refuse a complete log in which the beam makes no difference to anyone. Some array and users would fit it."""
    if array.elements > 1 and level_dbm.shape[1] > 2 and (level_dbm == level_dbm[:, :1]).all():
        raise InputError(
            "every user reports one level for all beams; check that the array switched beams, and that the receiver "
            "was not saturated"
        )
