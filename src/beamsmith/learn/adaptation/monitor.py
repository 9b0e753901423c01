"""Keep a deployed codebook up to date: watch routine reports, probe after a change, and try new beams before use.

Each step takes the reports of one sweep and names the next, so the same logic serves a live radio and a folder of logs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from beamsmith.channel.split import neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.verdict import Verdict, compare_levels
from beamsmith.codebook.optimise.fitting import check_support
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.adaptation.change import FALSE_ALARM_RATE, MAX_USERS, MIN_USERS, detect_change, routine_levels
from beamsmith.learn.adaptation.predictors import redesign, replayed_dbm
from beamsmith.learn.adaptation.relearning import probes_for, relearn
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import Reports, with_unreported

Stage: TypeAlias = Literal["routine", "probing", "trial"]
Outcome: TypeAlias = Literal["started", "reference", "unchanged", "changed", "refitted", "kept", "deployed"]

_MAX_BEAMS = 64
_ATTEMPTS = 3
_WORTH_RETRYING_DB = 0.5
_WORTH_A_TRIAL_DB = 0.1  # a predictor's trial sends hundreds of beams


@dataclass(frozen=True)
class Upkeep:
    """A check asks `routine_users`. A change costs `probes` beams to `probed_users`, and a trial on `trial_users`.

    `reported` is the number of strongest beams that users report, if not all.
    """

    probes: int = 32
    routine_users: int = 400
    probed_users: int = 800
    trial_users: int = 300
    reported: int | None = None
    false_alarm_rate: float = FALSE_ALARM_RATE
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("the number of probes", self.probes, 4, 1024)
        check_range("the number of routine users", self.routine_users, MIN_USERS, MAX_USERS)
        check_range("the number of probed users", self.probed_users, MIN_USERS, np.inf)
        check_range("the number of trial users", self.trial_users, MIN_USERS, np.inf)
        check_range("the number of reported beams", 1 if self.reported is None else self.reported, 1, self.probes)
        check_range("the false-alarm rate", self.false_alarm_rate, 0.001, 0.5)


@dataclass(frozen=True, eq=False)
class Monitor:
    """All that adaptation knows. `outcome` and `message` say what the last step found.

    `reference_dbm` holds routine reports from when `deployed` was last known to suit the site. `candidate` is on trial,
    and should gain `expected_gain_db`. `failures` counts trials that fell short of such a promise since the change.
    `last_log` is a fingerprint of the last log, so that it is not taken in twice.
    """

    deployed: Codebook
    settings: Upkeep
    stage: Stage = "routine"
    reference_dbm: Floats | None = None
    probes: Codebook | None = None
    candidate: Codebook | None = None
    expected_gain_db: float = 0.0
    failures: int = 0
    steps: int = 0
    reports: int = 0
    last_log: str = ""
    outcome: Outcome = "started"
    message: str = "Started to watch this codebook."

    def __post_init__(self) -> None:
        self.deployed.require_shared("adaptation")
        if self.deployed.bits is None:
            raise InputError("only a codebook of phase indices can be adapted, and this one has complex weights")
        if self.deployed.purpose.objective in ("sum-rate", "network-sinr") or self.deployed.purpose.two_level:
            raise InputError("adaptation raises received power, which would undo a sum-rate, joint or two-level design")
        check_range("the number of beams to adapt", len(self.deployed), 1, _MAX_BEAMS)
        if self.deployed.prediction and self.settings.reported is not None:
            raise InputError("a predictor's trial replays each user's search from all beams, so leave out `reported=`")

    @property
    def changed_beams(self) -> Ints:
        """The beams in which the candidate differs from the deployed codebook. A new predictor changes all."""
        if self.candidate and self.candidate.prediction:
            return np.arange(self.candidate.predictor.beams)
        return np.flatnonzero(((self.candidate or self.deployed).weights != self.deployed.weights).any(axis=1))

    @property
    def sweep(self) -> Codebook:
        """The beams to send next. A trial sends the deployed beams, then the new ones."""
        if self.stage == "probing" and self.probes is not None:
            return self.probes
        if self.stage == "trial" and self.candidate is not None:
            old, new = (
                beams.swept_and_serving if beams.prediction else beams for beams in (self.deployed, self.candidate)
            )
            weights = np.concatenate([old.weights, new.weights[self.changed_beams]])
            return replace(self.deployed, weights=weights, provenance={"method": "trial"}).for_hardware_of(
                self.deployed
            )
        return self.deployed

    @property
    def users_wanted(self) -> int:
        """How many users should report the next sweep."""
        settings = self.settings
        probed = max(settings.probed_users >> self.failures, MIN_USERS)
        return {"routine": settings.routine_users, "probing": probed, "trial": settings.trial_users}[self.stage]

    def after(self, reports: Reports) -> "Monitor":
        """Take in the reports of `sweep`. Routine reports may hold a predictor's follow-ups too."""
        if self.stage == "routine" and self.deployed.prediction and reports.beams == self.deployed.predictor.beams:
            reports = replace(reports, rsrp_dbm=reports.rsrp_dbm[:, : len(self.deployed)])
        if reports.beams != len(self.sweep):
            raise InputError(
                f"the {self.stage} sweep has {len(self.sweep)} beams, but the reports have {reports.beams}"
            )
        heard = reports.subset(np.flatnonzero(reports.reported.any(axis=1)))
        if heard.users < MIN_USERS:
            raise InputError(f"only {heard.users} users report a level, and at least {MIN_USERS} are needed")
        step = {"routine": self._check, "probing": self._refit, "trial": self._judge}[self.stage]
        following = step(heard, np.random.default_rng([self.settings.seed, self.steps]))
        return replace(following, steps=self.steps + 1, reports=self.reports + int(reports.reported.sum()))

    def _check(self, reports: Reports, rng: np.random.Generator) -> Self:
        levels = routine_levels(reports)
        if self.reference_dbm is None:
            message = f"Took the reports of {len(levels):,} users as the reference."
            return replace(self, reference_dbm=levels, outcome="reference", message=message)
        change = detect_change(self.reference_dbm, levels, rng, self.settings.false_alarm_rate)
        if not change.detected:
            message = f"No sign of change (p = {change.p_value:.3f})."
            return replace(self, failures=0, outcome="unchanged", message=message)
        where = f", most clearly for the users of {_named(change.beams)}" if change.beams else ""
        message = f"The site has changed (p = {change.p_value:.4f}){where}."
        probes = probes_for(self.deployed, self.settings.probes << self.failures, self.settings.reported, rng)
        return replace(self, stage="probing", probes=probes, outcome="changed", message=message)

    def _refit(self, reports: Reports, rng: np.random.Generator) -> Self:
        estimate = estimate_users(reports, self.sweep, rng)
        if not estimate.trusted:
            return self._failed("The reports on the probes fit no model of the array, so the deployed beams stay.")
        check_support(len(self.deployed), int(np.count_nonzero(estimate.users.bound)))
        if self.deployed.prediction:
            candidate, gain_db = redesign(self.deployed, reports, self.sweep, estimate, rng)
            if gain_db < _WORTH_A_TRIAL_DB:
                return self._settled("kept", "The deployed beams and their predictor still suit the site.")
            return self._on_trial(candidate, gain_db, "Designed new beams and a new predictor")
        try:
            candidate = relearn(self.deployed, estimate, rng)
        except InputError as error:  # a limit that the array can no longer keep
            return self._failed(f"The deployed beams stay, because {error}.")
        if not len(changed := replace(self, candidate=candidate).changed_beams):
            return self._settled("kept", "The deployed beams still suit the site.")
        gains_db = loss_db(estimate.users, self.deployed.weights) - loss_db(estimate.users, candidate.weights)
        return self._on_trial(candidate, float(np.nanmean(gains_db)), f"Refitted {_named(changed.tolist())}")

    def _on_trial(self, candidate: Codebook, gain_db: float, done: str) -> Self:
        trial = replace(self, stage="trial", probes=None, candidate=candidate, expected_gain_db=gain_db)
        return replace(trial, outcome="refitted", message=f"{done}, which should gain {gain_db:.2f} dB.")

    def _judge(self, reports: Reports, rng: np.random.Generator) -> Self:
        verdict = _trial_verdict(reports, self, rng)
        measured = "As measured, " + verdict.sentence("the new codebook", "the deployed one")
        if verdict.outcome == "better" and self.candidate is not None:
            record = {"beams": self.changed_beams.tolist(), **verdict.to_json()}
            adapted = replace(self, deployed=self.candidate.noting(adapted=record))
            return adapted._settled("deployed", f"{measured} Deploy it.")
        message = f"{measured} Keep the deployed one."
        return self._failed(message) if self.expected_gain_db > _WORTH_RETRYING_DB else self._settled("kept", message)

    def _failed(self, message: str) -> Self:
        """Keep the old reference for a few attempts, so that the next check raises the alarm again.

        Each attempt sends twice the probes to half the users, which is what a badly calibrated array needs.
        """
        kept = self._settled("kept", message)
        if self.failures + 1 < _ATTEMPTS:
            return replace(kept, reference_dbm=self.reference_dbm, failures=self.failures + 1)
        return kept

    def _settled(self, outcome: Outcome, message: str) -> Self:
        """Go back to watching. The next routine reports become the reference."""
        return type(self)(self.deployed, self.settings, outcome=outcome, message=message)


def _trial_verdict(reports: Reports, monitor: Monitor, rng: np.random.Generator) -> Verdict:
    """Compare each user's best level under the two codebooks, or the level that each predictor would lead it to."""
    levels, changed = with_unreported(reports.rsrp_dbm), monitor.changed_beams
    blocks, beams = neighbour_blocks(reports.users, reports.positions_m), reports.beams - len(changed)
    if monitor.candidate and monitor.candidate.prediction:
        new_dbm, old_dbm = (
            replayed_dbm(monitor.candidate, levels[:, beams:]),
            replayed_dbm(monitor.deployed, levels[:, :beams]),
        )
        return compare_levels(new_dbm, old_dbm, blocks, rng)
    columns = np.arange(beams)
    columns[changed] = beams + np.arange(len(changed))
    return compare_levels(levels[:, columns].max(axis=1), levels[:, :beams].max(axis=1), blocks, rng)


def _named(beams: Sequence[int]) -> str:
    return f"beam{'s' * (len(beams) > 1)} {', '.join(map(str, beams))}"


def keep_up(radio: Radio, monitor: Monitor, users: int) -> Iterator[Monitor]:
    """Make one check on a radio whose users are numbered from 0 to `users` − 1, and see any change through.

    Yields the state after each sweep, to be stored. Where there are enough users, the trial's were not probed.
    """
    check_range("the number of users", users, MIN_USERS, np.inf)
    while True:
        on_trial = monitor.stage == "trial"
        order = np.random.default_rng([monitor.settings.seed, monitor.steps - on_trial, 1]).permutation(users)
        monitor = monitor.after(
            radio.measure(monitor.sweep.weights, order[:: -1 if on_trial else 1][: monitor.users_wanted])
        )
        yield monitor
        if monitor.stage == "routine" and monitor.reference_dbm is not None:
            return
