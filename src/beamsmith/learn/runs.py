"""What long-running learners share: a budget, progress, a view of the beams so far, and exact resumption."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from beamsmith.core.arrays import Ints
from beamsmith.core.checkpoints import Arrays, CheckpointFile
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_writable, reading, to_json
from beamsmith.core.progress import progress
from beamsmith.radio.protocol import Radio

DEFAULT_TRANSMISSIONS = 200_000
MAX_TRANSMISSIONS = 1_000_000_000
_MAX_MILESTONES = 200
_SAME_RUN = ("learner", "budget", "shape", "bits")


@runtime_checkable
class Restorable(Protocol):
    """A learner, or a simulated radio, that can hand over all that changes and take it back."""

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: Mapping[str, Any]) -> None: ...


@dataclass(frozen=True, eq=False)
class Milestone:
    """The beams (beams, elements) that a learner would have returned after spending this much."""

    transmissions: int
    reports: int
    phase_indices: Ints


@dataclass(frozen=True)
class Predecessor:
    """How a learner takes up a checkpoint of the one that it replaced: its beams and spending, but not its networks.

    `round_cost` is given the stored settings, and returns what a round cost then, or None if they are not such a run's.
    `start_from` is given the array that the old learner stored under the name `beams`.
    """

    round_cost: Callable[[Mapping[str, Any]], int | None]
    beams: str
    start_from: Callable[[Ints], None]


class Run:
    """One learner's run on `transmissions` beam transmissions. Afterwards `milestones` is its learning curve.

    With a `checkpoint` file, the run is saved every `save_every_s` and at its end, and goes on from that file if it
    exists. `identity` says what else must be unchanged for that, such as the seed and the channels. The result is
    exactly that of an unbroken run if the radio is `Restorable`, or draws from the learner's own generator.
    """

    def __init__(
        self,
        transmissions: int = DEFAULT_TRANSMISSIONS,
        checkpoint: PathLike | None = None,
        identity: Mapping[str, Any] | None = None,
        save_every_s: float = 30.0,
    ) -> None:
        check_range("the budget of beam transmissions", transmissions, 1, MAX_TRANSMISSIONS)
        check_writable(checkpoint)
        self.transmissions, self.checkpoint, self.save_every_s = transmissions, checkpoint, save_every_s
        self.identity = dict(identity or {})
        self.milestones: list[Milestone] = []

    def rounds(
        self,
        name: str,
        radio: Radio,
        rng: np.random.Generator,
        learner: Restorable,
        beams: Callable[[], Ints],
        round_cost: int,
        settings: Mapping[str, Any],
        predecessor: Predecessor | None = None,
    ) -> Iterator[float]:
        """Yield the share of the budget that is spent, for as long as it allows another round of `round_cost`.

        The budget counts all that the radio has been charged. `beams` gives the learner's present phase indices.
        """
        budget = radio.budget
        identity = {"learner": name, "budget": self.transmissions, "shape": beams().shape, **settings, **self.identity}
        self.milestones = [Milestone(budget.transmissions, budget.reports, beams().copy())]
        store = None if self.checkpoint is None else CheckpointFile(self.checkpoint, identity)
        if store is None or (before := store.stored_settings()) is None:
            self.require(name, budget.transmissions + round_cost)
        else:
            with reading(store.path, "a checkpoint", own=True):
                old_cost = predecessor.round_cost(before) if predecessor and before["learner"] == name else None
            replaced = predecessor if old_cost else None
            stored = store.load({*before, *settings} - {*_SAME_RUN, *self.identity} if replaced else ()) or {}
            with reading(store.path, "a checkpoint", own=True):
                self._restore(stored, radio, rng, learner, replaced)
            logging.getLogger("beamsmith").info("%s: resuming after %d transmissions", store.path, budget.transmissions)
            if old_cost and budget.transmissions + old_cost > self.transmissions:
                return  # it was finished, even if a round costs less now
        saved_at = time.monotonic()
        with progress(name, self.transmissions, budget.transmissions) as advance:
            while (spent := budget.transmissions) + round_cost <= self.transmissions:
                yield spent / self.transmissions
                advance(budget.transmissions - spent)
                last = budget.transmissions + round_cost > self.transmissions
                since = budget.transmissions - self.milestones[-1].transmissions
                if last or since >= min(self.transmissions / _MAX_MILESTONES, budget.transmissions / 10):
                    self.milestones.append(Milestone(budget.transmissions, budget.reports, beams().copy()))
                if store is not None and (last or time.monotonic() - saved_at >= self.save_every_s):
                    store.save(self._state(radio, rng, learner))
                    saved_at = time.monotonic()

    def require(self, name: str, transmissions: int) -> None:
        """Refuse a budget below `transmissions`."""
        if transmissions > self.transmissions:
            raise InputError(
                f"{name} needs a budget of at least {transmissions:,} beam transmissions, not {self.transmissions:,}"
            )

    def _state(self, radio: Radio, rng: np.random.Generator, learner: Restorable) -> dict[str, Any]:
        parts = {"learner": learner.state(), "radio": radio.state() if isinstance(radio, Restorable) else {}}
        return {
            "random": to_json(rng.bit_generator.state),
            "spent": [radio.budget.transmissions, radio.budget.reports],
            "milestone_costs": [(milestone.transmissions, milestone.reports) for milestone in self.milestones],
            "milestone_beams": np.array([milestone.phase_indices for milestone in self.milestones], np.uint8),
            **{f"{part}.{name}": value for part, values in parts.items() for name, value in values.items()},
        }

    def _restore(
        self, stored: Arrays, radio: Radio, rng: np.random.Generator, learner: Restorable, replaced: Predecessor | None
    ) -> None:
        def part(prefix: str) -> Arrays:
            return {name.removeprefix(prefix): stored[name] for name in stored if name.startswith(prefix)}

        if replaced is None:
            learner.restore(part("learner."))
        else:
            replaced.start_from(stored[f"learner.{replaced.beams}"])
        if isinstance(radio, Restorable):
            radio.restore(part("radio."))
        rng.bit_generator.state = json.loads(str(stored["random"]))
        radio.budget.transmissions, radio.budget.reports = stored["spent"].tolist()
        saved = zip(stored["milestone_costs"].tolist(), stored["milestone_beams"].astype(np.int64), strict=True)
        self.milestones = [Milestone(spent, reports, beams) for (spent, reports), beams in saved]
