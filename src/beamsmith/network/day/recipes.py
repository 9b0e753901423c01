"""Policies by name, each as the measures that it takes."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from beamsmith.core.arrays import Bools, Complexes
from beamsmith.core.checkpoints import fingerprint


@dataclass(frozen=True, eq=False)
class Recipe:
    """The measures of a policy.

    `beams` are the full sweep, a short one that is `widened` or `learned`, or given weights (sectors, beams, elements).
    A `thrifty` policy sends blocks on part of the array and at lower power, and one with `balancing` hands users over
    by load as well as by signal. One that `sleeps` follows a schedule, in which the sectors that coverage needs, or
    its own `anchors`, may go on `standby`. One that works `by_threshold` has no schedule and none of these.
    """

    name: str
    beams: Literal["full", "widened", "learned"] | Complexes = "full"
    thrifty: bool = False
    balancing: bool = False
    sleeps: bool = False
    standby: bool = False
    anchors: Bools | None = None
    by_threshold: bool = False
    micro_sleep: bool = True

    @property
    def beams_key(self) -> str:
        return self.beams if isinstance(self.beams, str) else sha256(self.beams.tobytes()).hexdigest()

    @property
    def key(self) -> str:
        """A name that changes with the measures."""
        return fingerprint(vars(self) | {"name": "", "beams": self.beams_key})

    @property
    def is_tuned(self) -> bool:
        return self.thrifty or self.sleeps or self.by_threshold


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("standard"),
        Recipe("threshold-sleep", by_threshold=True),
        Recipe("planned", "learned", thrifty=True, balancing=True, sleeps=True, standby=True),
        Recipe("always-on", micro_sleep=False),
        Recipe("adaptive", thrifty=True),
        Recipe("adaptive-sleep", thrifty=True, sleeps=True),
        Recipe("steered-beams", "widened", thrifty=True),
        Recipe("steered-beams-sleep", "widened", thrifty=True, sleeps=True),
        Recipe("learned-beams", "learned", thrifty=True),
        Recipe("learned-beams-sleep", "learned", thrifty=True, sleeps=True),
    )
}
DEFAULT_POLICIES = ("standard", "threshold-sleep", "planned")
