"""Runs of learners, kept on disk as they finish so that an interrupted study goes on where it stopped."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.antenna.phases import MAX_BITS, weights_of
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.checkpoints import Checkpoint, fingerprint
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.registry import Learner, channels_digest, find_learner, train_learner
from beamsmith.learn.runs import DEFAULT_TRANSMISSIONS, MAX_TRANSMISSIONS, Milestone, Run
from beamsmith.studies.stored_runs import stored_runs

_QUICK_TRANSMISSIONS = 20_000
_log = logging.getLogger("beamsmith")


@dataclass(frozen=True)
class Effort:
    """How much a study runs: these seeds, and `budget` beam transmissions for every run of every learner."""

    seeds: range
    budget: int
    bits: int

    @classmethod
    def of(cls, quick: bool, seed: int, seeds: int | None, budget: int | None, bits: int, usual_seeds: int) -> "Effort":
        seeds = (1 if quick else usual_seeds) if seeds is None else seeds
        budget = (_QUICK_TRANSMISSIONS if quick else DEFAULT_TRANSMISSIONS) if budget is None else budget
        check_range("the number of seeds", seeds, 1, 1000)
        check_range("the budget of beam transmissions", budget, 1, MAX_TRANSMISSIONS)
        check_range("the number of phase bits", bits, 1, MAX_BITS)
        return cls(range(seed, seed + seeds), budget, bits)

    def __str__(self) -> str:
        spread = (
            f"Figures are means over {len(self.seeds)} seeds, with 95 % intervals."
            if len(self.seeds) > 1
            else "There is one seed, so there are no intervals over seeds."
        )
        return f"Every run may spend {self.budget:,} beam transmissions. {spread}"


@dataclass(frozen=True, eq=False)
class Curve:
    """What a learner had spent (points,), and its `weights` (points, beams, elements) by then."""

    transmissions: Ints
    reports: Ints
    weights: Complexes
    cpu_s: float


class Trials:
    def __init__(self, store: Checkpoint, budget: int) -> None:
        self._store, self._budget = store, budget

    def capped(self, budget: int) -> "Trials":
        """Return trials that share this store, and spend no more than `budget` on a run."""
        return Trials(self._store, min(self._budget, budget))

    def curve(self, learner: Learner, training: ChannelSet, beams: int, bits: int, seed: int, whole: bool) -> Curve:
        """Run a learner. One that has a ladder of budgets is run at each if `whole`, else at the highest."""
        whole = whole or not learner.budgets
        part = fingerprint([learner.label, channels_digest(training), beams, bits, seed, self._budget, whole])

        def run(seed: int) -> dict[str, Any]:
            _log.info("%s: %d beams of %d bits for %d users, seed %d", learner.label, beams, bits, training.users, seed)
            return self._run(learner, training, beams, bits, seed, whole)

        ((_, stored),) = stored_runs(self._store, run, {part: seed})
        transmissions, reports = stored["spent"].T
        return Curve(transmissions, reports, weights_of(stored["indices"], bits), float(stored["cpu_s"]))

    def beams(self, learner: Learner, training: ChannelSet, beams: int, bits: int, seed: int) -> Complexes:
        """Return the weights that a learner ends with."""
        return np.asarray(self.curve(learner, training, beams, bits, seed, whole=False).weights[-1])

    def _run(
        self, learner: Learner, training: ChannelSet, beams: int, bits: int, seed: int, whole: bool
    ) -> dict[str, Any]:
        unit = 3 * training.array.elements + 1 if learner.per_element else 1
        budgets = sorted({min(unit * budget, self._budget) for budget in learner.budgets}) or [self._budget]
        milestones: list[Milestone] = []
        for budget in budgets if whole else budgets[-1:]:
            run, started = Run(budget), time.process_time()
            try:
                train_learner(learner, training, beams, bits, np.random.default_rng([seed, budget]), run)
            except InputError as refusal:
                if budget == budgets[-1]:
                    raise
                _log.info("%s has no codebook at a budget of %d: %s", learner.label, budget, refusal)
            milestones += run.milestones
        return {
            "spent": np.array([(milestone.transmissions, milestone.reports) for milestone in milestones]),
            "indices": np.array([milestone.phase_indices for milestone in milestones], np.uint8),
            "cpu_s": time.process_time() - started,
        }


@contextmanager
def trials_in(folder: Path | None, budget: int) -> Iterator[Trials]:
    """Keep finished runs under `folder` until the block succeeds. Each is filed by all that it depends on."""
    store = Checkpoint(None if folder is None else folder / "unfinished-runs", {})
    yield Trials(store, budget)
    store.discard()


def chosen_learners(learners: Sequence[Learner | str]) -> list[Learner]:
    found = [find_learner(learner) for learner in learners]
    if not found or len({learner.label for learner in found}) < len(found):
        raise InputError("name at least one learner, and none twice")
    return found


def band(samples: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the means of `samples` (points, seeds) and the ends of their intervals. One seed gives no width."""
    intervals = [mean_interval(point) for point in samples]
    mean, low, high = np.array([(each.mean, *(each.ci95 or (each.mean, each.mean))) for each in intervals]).T
    return mean, low, high
