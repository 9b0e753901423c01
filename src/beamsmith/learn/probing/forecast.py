"""How the codebook that was fitted to a log will do, judged without true channels.

Its gain on the estimated users flatters it in two ways. It was fitted to those very users, which a refit without some
of them measures. And it was fitted to the model's errors, which the probes that were hidden from the model bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import call
from typing import Any

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.channel.split import hold_out_blocks, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.verdict import MIN_BLOCKS, Verdict, compare_levels, counted
from beamsmith.codebook.rivals import fair_rivals
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import map_threads
from beamsmith.core.intervals import Interval
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import fit_reports
from beamsmith.learn.probing.shaping import shape
from beamsmith.radio.reports import Reports

INSTALLED, _OWN = "installed", "own"
_FEWEST_USERS_PER_BEAM = 10
_MOST_OPTIMISM_DB = 2.0
_MAX_USERS = 20_000


@dataclass(frozen=True, eq=False)
class Forecast:
    """The codebook's `verdicts` against each of its `rivals`, with the one that matters most first.

    The losses are estimates for the log's `users`, who fall in `blocks` of neighbours. `doubts` say why the log is too
    thin to trust. The first gain would be less by `optimism_db` in places that the log missed.
    """

    doubts: tuple[str, ...]
    users: Ints
    blocks: Ints
    loss_db: Floats
    rivals: dict[str, Codebook]
    rival_loss_db: dict[str, Floats]
    keeps_floor: bool
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    optimism_db: float = 0.0

    def name_of(self, rival: str) -> str:
        beams = len(self.rivals[rival])
        names = {INSTALLED: "installed beam", "widened": "widened beam", "steering_best": "best steering beam"}
        return f"the {counted(beams, names[rival])}" + " without their predictor" * bool(self.rivals[rival].prediction)

    def sentences(self) -> list[str]:
        """Give the first verdict in full, and the others in short."""
        if not self.verdicts:
            return ["This log cannot say whether this codebook is better."]
        (first, verdict), *others = self.verdicts.items()
        lead = "Estimated from the log: " + verdict.sentence("this codebook", self.name_of(first))
        sentences = [lead, *(other.finding("It", self.name_of(key)) for key, other in others)]
        if self.keeps_floor and "steering_best" in self.verdicts and self.verdicts["steering_best"].outcome != "better":
            sentences.append("The best steering beams keep no coverage floor, which this codebook pays for.")
        return sentences

    def to_json(self) -> dict[str, Any]:
        """The first verdict's entries stand at the top, and `rivals` holds them all."""
        record = {"against": self.name_of(next(iter(self.verdicts or self.rivals))), "too_thin": list(self.doubts)}
        rivals = {key: verdict.to_json() for key, verdict in self.verdicts.items()}
        return record | next(iter(rivals.values()), {}) | {"optimism_db": self.optimism_db, "rivals": rivals}


def fit_and_forecast(
    reports: Reports,
    estimate: Estimate,
    probes: Codebook,
    installed: Codebook | None,
    goal: Goal,
    rng: np.random.Generator,
) -> tuple[Codebook, Forecast]:
    """Fit a codebook, and compare it with the installed beams, if there are any, and with the fair rivals."""
    heard = np.flatnonzero(estimate.users.bound > 0)
    doubts = doubts_about(estimate, probes, len(heard), goal)
    fitting_rng, refitting_rng = rng.spawn(2)
    heard = np.sort(rng.permutation(heard)[:_MAX_USERS])
    users, hardware = estimate.users.subset(heard), estimate.hardware
    blocks = neighbour_blocks(len(heard), None if reports.positions_m is None else reports.positions_m[heard])
    kept = ~hold_out_blocks(blocks)

    def losses_of(beams: Codebook) -> Floats:
        if beams is installed and estimate.polarised_users is not None:  # it is not loaded through the trim
            return loss_db(estimate.polarised_users.subset(heard), beams.weights)
        return loss_db(users, hardware.driven(beams.weights))

    def rivals_for(known: Covariances) -> dict[str, Codebook]:
        return fair_rivals(known, probes.array, goal.beams, goal.phase_bits, goal.served, hardware)

    def refit() -> dict[str, Codebook]:
        known, candidates = users.subset(kept), probes.polarisation(0).weights
        refitted = rivals_for(known)
        return refitted | {_OWN: shape(known, probes.array, goal, refitting_rng, hardware, candidates, quick=True)}

    jobs = [lambda: {_OWN: fit_reports(reports, probes, goal, fitting_rng, estimate)}]
    jobs += [refit] * bool(can_judge(estimate) and kept.sum() >= goal.beams) + [lambda: rivals_for(users)]
    fitted, *refits, fair = map_threads(call, jobs)
    codebook, rivals = fitted[_OWN], fair if installed is None else {INSTALLED: installed, **fair}
    losses_db = {key: losses_of(each) for key, each in (fitted | rivals).items()}
    optimisms_db = {key: _optimism_db(losses_db[key], losses_of(each), kept) for r in refits for key, each in r.items()}
    own_db = losses_db.pop(_OWN)
    result = Forecast(tuple(doubts), heard, blocks, own_db, rivals, losses_db, goal.floor is not None)
    if not refits:
        return codebook, result

    verdicts, net_optimisms_db = {}, {key: optimisms_db[_OWN] - optimisms_db.get(key, 0) for key in rivals}
    for key, rival in rivals.items():
        verdict = _corrected(compare_levels(-own_db, -losses_db[key], blocks, rng), net_optimisms_db[key])
        changes_db = [] if estimate.trim else _other_gains_db(estimate, users, codebook, rival)
        if probes.probing is None and not estimate.sees_weak_paths:
            # Between sparse beams, a weak user on a sidelobe passes for a strong one in a gap, who would gain much.
            changes_db.append(((estimate.explained or 0) - 1) * max(verdict.gain_db.mean, 0))
        verdicts[key] = allowing_for(estimate, verdict, changes_db)
    order = sorted(verdicts, key=lambda key: (key != INSTALLED, verdicts[key].gain_db.mean))
    if (places := len(np.unique(blocks))) < MIN_BLOCKS:
        doubts.append(f"It covers only {counted(places, 'separate place')}.")
    elif optimisms_db[_OWN] > _MOST_OPTIMISM_DB:
        doubts.append(f"Held-back users lose {optimisms_db[_OWN]:.1f} dB more than those the beams were fitted to.")
    ordered = {key: verdicts[key] for key in order}
    return codebook, replace(result, doubts=tuple(doubts), verdicts=ordered, optimism_db=net_optimisms_db[order[0]])


def _optimism_db(fitted_db: Floats, refitted_db: Floats, kept: Bools) -> float:
    """Return how much less beams lose on the users they were fitted to than they would on new ones.

    Beams that are fitted to n users gain k/n on them, and lose k/n on others. A refit to the `kept` share f therefore
    changes the loss of the other users by 2k/(fn) more than that of the kept ones, whatever else it changes.
    """
    change_db = refitted_db - fitted_db
    return max(float(kept.mean() * (change_db[~kept].mean() - change_db[kept].mean())), 0.0)


def _corrected(verdict: Verdict, optimism_db: float) -> Verdict:
    """New users in places like the logged ones see little of the optimism, and those in unlogged places all of it."""
    mean, ends = verdict.gain_db.mean - optimism_db / 2, verdict.gain_db.ci95
    if ends is None:
        return replace(verdict, gain_db=Interval(mean, None))
    below, above = (float(np.hypot(end - verdict.gain_db.mean, optimism_db / 2)) for end in ends)
    return replace(verdict, gain_db=Interval(mean, (mean - below, mean + above)))


def _other_gains_db(estimate: Estimate, users: Covariances, codebook: Codebook, rival: Codebook) -> list[float]:
    """Return how the mean gain changes under each other model that fits the log as well."""
    first, *others = (
        each.mean_level_db(codebook.weights) - each.mean_level_db(rival.weights) for each in estimate.readings
    )
    changes_db = [gain_db - first for gain_db in others]
    if not estimate.sees_weak_paths:  # they were guessed, so the users may as well have none
        plain = Covariances.from_components(users.vectors[users.starts[:-1], None])
        ours, theirs = (estimate.hardware.driven(beams.weights) for beams in (codebook, rival))
        guessed_db, plain_db = (np.mean(loss_db(each, theirs) - loss_db(each, ours)) for each in (users, plain))
        changes_db.append(float(plain_db - guessed_db))
    return changes_db


def allowing_for(estimate: Estimate, verdict: Verdict, changes_db: list[float] | None = None) -> Verdict:
    """Widen a verdict on estimated users by what the estimate's errors may hide, and by other models' `changes_db`."""
    flattery_db, ends, changes_db = estimate.flattery_db, verdict.gain_db.ci95, [0.0, *(changes_db or [])]
    ends = None if ends is None else (ends[0] - flattery_db + min(changes_db), ends[1] + max(changes_db))
    return replace(verdict, gain_db=Interval(verdict.gain_db.mean - flattery_db / 2, ends))


def can_judge(estimate: Estimate) -> bool:
    """Whether the estimate passed a test on hidden probes. Without one, nothing bounds its error."""
    return estimate.trusted and estimate.evidence is not None


def doubt_sentences(doubts: Sequence[str]) -> list[str]:
    """Put `doubts_about` a log into one paragraph, or none."""
    return [" ".join(["This log is too thin to trust.", *doubts])] if doubts else []


def doubts_about(estimate: Estimate, probes: Codebook, users: int, goal: Goal) -> list[str]:
    """Say why a log with this many users is too thin to trust, if it is."""
    doubts = []
    if estimate.evidence is None:
        doubts.append("Users report too few beams to test the estimates, so the array was taken to be calibrated.")
    if probes.bits == 1 and goal.phase_bits > 1:
        doubts.append("Probes of 1 bit cannot tell a direction from its mirror image; log probes of 2 bits or more.")
    if users < (wanted := _FEWEST_USERS_PER_BEAM * goal.beams):
        doubts.append(f"It has {counted(users, 'user')} with a signal, and {wanted} are wanted for these beams.")
    return doubts
