"""What one of the paper's rules chose, as samples to learn from (the multicell paper's Algorithm 1, step 6)."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.learned import MAX_SAMPLES, ee_input, users_by_azimuth
from beamsmith.network.snapshot.policies.protocol import Outcome, SectorState
from beamsmith.network.snapshot.policies.rules import Covering, FirstFeasible, LeastPower
from beamsmith.network.snapshot.simulation import simulate

PAPER_SAMPLES = 3000
MIN_SAMPLES = 20
TRAINING_SHARE = 0.7
VECTORS = ("se", "ee")
# The paper describes the configuration to be learned in three ways: in Algorithm 1, in Section 3 and in Section 2.
TEACHERS = {rule.name: rule for rule in (FirstFeasible(), Covering(), LeastPower())}
PAPER_LABELS = FirstFeasible.name
_MAX_DROPS = 1000
_BARREN_DROPS = 20

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class Samples:
    """One row an admission: the networks' inputs `se` and `ee` (samples, 180), the configuration, cell and drop."""

    se: Floats
    ee: Floats
    configuration: Ints
    cell: Ints
    drop: Ints
    catalogue_length: int

    def __len__(self) -> int:
        return len(self.configuration)

    def subset(self, rows: Ints | Bools) -> Self:
        labels = self.configuration[rows], self.cell[rows], self.drop[rows]
        return type(self)(self.se[rows], self.ee[rows], *labels, self.catalogue_length)

    def split(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """Return a random 70 % for training and the rest for validation, as the paper does."""
        order, cut = rng.permutation(len(self)), round(TRAINING_SHARE * len(self))
        return self.subset(order[:cut]), self.subset(order[cut:])

    def pairs(self, vector: str) -> tuple[Floats, Floats]:
        """Return the inputs of the "se" or "ee" network, and its targets as shares of the catalogue's length."""
        return getattr(self, vector), self.configuration / self.catalogue_length


@lru_cache(maxsize=12)
def collect_samples(
    scenario: Scenario, seed: int, count: int = PAPER_SAMPLES, first_drop: int = 0, labels: str = PAPER_LABELS
) -> Samples:
    """Run the rule `labels` on training drops until `count` admissions differ from all earlier ones in both vectors.

    Both vectors include the newcomer, whose power is its need under the configuration that it found.
    """
    check_range("the number of samples", count, MIN_SAMPLES, MAX_SAMPLES)
    if labels not in TEACHERS:
        raise InputError(f"`labels=` must be one of {', '.join(TEACHERS)}, not {labels!r}")
    rows: list[tuple[Floats, Floats, int, int, int]] = []
    seen_se: set[bytes] = set()
    seen_ee: set[bytes] = set()

    def observe(state: SectorState, outcome: Outcome) -> None:
        if outcome.configuration is None or len(rows) == count:
            return
        se, ee = users_by_azimuth(state), ee_input(state)
        if se.tobytes() not in seen_se and ee.tobytes() not in seen_ee:
            seen_se.add(se.tobytes())
            seen_ee.add(ee.tobytes())
            rows.append((se, ee, outcome.configuration, state.cell, index))
            advance(1)

    with progress("Collecting samples", count) as advance:
        for index in range(first_drop, first_drop + _MAX_DROPS):
            drop = Drop(scenario, seed, index, training=True)
            simulate(drop, TEACHERS[labels], observe)
            drop.forget_channels()
            if len(rows) == count or index - (rows[-1][-1] if rows else first_drop) >= _BARREN_DROPS:
                break
    if len(rows) < MIN_SAMPLES:
        raise InputError(f"the scenario gives only {len(rows)} distinct admissions, and training needs {MIN_SAMPLES}")
    if len(rows) < count:
        _log.warning("The scenario gave only %d distinct samples of the %d wanted", len(rows), count)
    se, ee, configuration, cell, drops = map(np.array, zip(*rows, strict=True))
    return Samples(se, ee, configuration, cell, drops, len(scenario.catalogue))
