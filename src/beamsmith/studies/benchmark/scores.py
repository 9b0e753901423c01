"""From the runs to scores, with intervals that allow for both the seeds and the held-out users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import block_interval
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.checkpoints import Arrays
from beamsmith.core.intervals import Interval, mean_interval
from beamsmith.studies.benchmark.entrants import Entrant
from beamsmith.studies.benchmark.runs import Job
from beamsmith.studies.benchmark.sites import ALL_SITES, Site
from beamsmith.studies.stored_runs import FAILURE

MEASURES = ("mean_loss", "p95_loss", "gain_over_rival", "gain_over_ours")
_AVERAGED = ("measured", "transmissions", "reports", "top1_accuracy", "within_1db_accuracy", "cpu_s")


@dataclass(frozen=True, eq=False)
class Estimate:
    """A measure `by_seed` (seeds,), and how far below and above it the choice of held-out users leaves the truth."""

    by_seed: Floats
    margins: Floats

    @classmethod
    def of(cls, by_seed: Floats, over_users: Interval) -> "Estimate":
        return cls(by_seed, np.abs(np.array(over_users.ci95 or (np.nan, np.nan)) - over_users.mean))

    @classmethod
    def of_mean(cls, values: Floats, blocks: Ints) -> "Estimate":
        """Take `values` (seeds, users), where neighbours share a label in `blocks`."""
        return cls.of(values.mean(axis=1), block_interval(values.mean(axis=0), blocks, np.random.default_rng(0)))

    @classmethod
    def over_sites(cls, sites: Sequence["Estimate"]) -> "Estimate":
        """Return the mean of these very sites, whose users are independent of each other."""
        margins = np.linalg.norm([site.margins for site in sites], axis=0) / len(sites)
        return cls(np.mean([site.by_seed for site in sites], axis=0), margins)

    @property
    def interval(self) -> Interval:
        """The mean ± √(users' margin² + seeds' margin²), the latter from Student's t."""
        seeds = mean_interval(self.by_seed)
        below, above = np.hypot(self.margins, seeds.ci95[1] - seeds.mean if seeds.ci95 else 0).tolist()
        return Interval(seeds.mean, None if np.isnan(below) else (seeds.mean - below, seeds.mean + above))


@dataclass(frozen=True, eq=False)
class Score:
    """An entrant at a site and a budget. If any of its runs failed it has no `measures`, as the rest would flatter it.

    `loss_db` holds the loss of every user under every seed.
    """

    entrant: Entrant
    site: str
    budget: int
    failed_runs: int
    measures: Mapping[str, Estimate]
    averages: Mapping[str, float]
    loss_db: Floats

    def interval(self, measure: str) -> Interval | None:
        if measure not in self.measures:
            return None
        found = self.measures[measure].interval
        if measure.endswith("loss") and found.ci95:  # two seeds can give an interval that reaches below no loss
            return Interval(found.mean, (max(found.ci95[0], min(found.mean, 0.0)), found.ci95[1]))
        return found

    def row(self) -> dict[str, Any]:
        entrant = self.entrant
        row = {"task": entrant.task, "site": self.site, "budget": self.budget, "entrant": entrant.name}
        row |= {"role": entrant.role, "sees": entrant.sees, "failed_runs": self.failed_runs}
        for measure in MEASURES:
            found = self.interval(measure)
            values = (found and found.mean, *((found and found.ci95) or (None, None)))
            row |= {f"{measure}{end}_db": value for end, value in zip(("", "_low", "_high"), values, strict=True)}
        return row | {name: self.averages.get(name) for name in _AVERAGED}


def scores_of(results: Mapping[Job, Arrays]) -> list[Score]:
    """Return the scores by task and budget: over all sites if there are several, then at each, the best first."""
    contests: dict[tuple[str, int], dict[Site, dict[Entrant, list[Arrays]]]] = {}
    for job, result in results.items():
        contest = contests.setdefault((job.entrant.task, job.budget), {})
        contest.setdefault(job.site, {}).setdefault(job.entrant, []).append(result)
    scores = []
    for (_, budget), sites in sorted(contests.items()):
        tables = [_at_site(site, budget, runs) for site, runs in sites.items()]
        overall = [[_over_sites(own) for own in zip(*tables, strict=True)]] if len(tables) > 1 else []
        for table in overall + tables:
            scores += sorted(table, key=lambda s: s.measures["mean_loss"].by_seed.mean() if s.measures else np.inf)
    return scores


def _at_site(site: Site, budget: int, runs: Mapping[Entrant, Sequence[Arrays]]) -> list[Score]:
    blocks = site.held_out.blocks
    failed = {entrant: sum(FAILURE in run for run in own) for entrant, own in runs.items()}
    losses = {entrant: np.array([run["loss_db"] for run in runs[entrant]]) for entrant in runs if not failed[entrant]}
    references = {
        measure: min((losses[entrant] for entrant in losses if entrant.role == role), key=np.mean, default=None)
        for measure, role in (("gain_over_rival", "fair rival"), ("gain_over_ours", "ours"))
    }
    scores = []
    for entrant, own in runs.items():
        if failed[entrant]:
            scores.append(Score(entrant, site.name, budget, failed[entrant], {}, {}, np.empty(0)))
            continue
        loss_db = losses[entrant]
        tails = [Quality.of(seed, 0, blocks, np.random.default_rng(0)).p95_loss_db for seed in loss_db]
        margins = np.mean([Estimate.of(np.empty(0), tail).margins for tail in tails], axis=0)
        measures = {
            "mean_loss": Estimate.of_mean(loss_db, blocks),
            "p95_loss": Estimate(np.array([tail.mean for tail in tails]), margins),
        }
        for measure, reference in references.items():
            if reference is not None:
                measures[measure] = Estimate.of_mean(reference - loss_db, blocks)
        averages = {name: float(np.mean([run[name] for run in own])) for name in _AVERAGED if name in own[0]}
        scores.append(Score(entrant, site.name, budget, 0, measures, averages, loss_db.ravel()))
    return scores


def _over_sites(sites: Sequence[Score]) -> Score:
    measures = {
        name: Estimate.over_sites([site.measures[name] for site in sites])
        for name in MEASURES
        if all(name in site.measures for site in sites)
    }
    averages = {name: float(np.mean([site.averages[name] for site in sites])) for name in sites[0].averages if measures}
    failed = sum(site.failed_runs for site in sites)
    return Score(sites[0].entrant, ALL_SITES, sites[0].budget, failed, measures, averages, np.empty(0))
