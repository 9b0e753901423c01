"""`beamsmith network`: run policies on the same drops of a scenario."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from beamsmith.core.checkpoints import parts_folder
from beamsmith.core.errors import check_range
from beamsmith.core.executors import check_workers
from beamsmith.core.files import PathLike, check_writable, write_json
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.tables import write_csv
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.scenario.stored import as_started, stored_settings
from beamsmith.network.snapshot.kpis import Results, compare, comparison_sentences, kpi_table
from beamsmith.network.snapshot.registry import PolicyLike, resolve_policies
from beamsmith.network.snapshot.runs import MAX_DROPS, open_checkpoint, run_drops
from beamsmith.workflows.printing import aligned

FORMAT = "beamsmith-network-results"
VERSION = 1

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class NetworkRun:
    """Each policy's results on the same drops. The first policy is the reference of the comparisons."""

    scenario: Scenario
    seed: int
    drops: int
    policies: dict[str, Results]

    def to_json(self) -> dict[str, Any]:
        reference, *others = self.policies
        return {
            "drops": self.drops,
            "seed": self.seed,
            "policies": {name: results.to_json() for name, results in self.policies.items()},
            "reference": reference,
            "comparisons": {name: compare(self.policies[name], self.policies[reference]) for name in others},
            "scenario": self.scenario.to_json(),
        }

    def text(self) -> str:
        heading = f"Means over {self.drops:,} drop{'s' * (self.drops > 1)}, ± half the 95 % interval:"
        return "\n".join([*comparison_sentences(self.policies), "", heading, aligned(kpi_table(self.policies))])


@guarding_inputs()
def simulate_network(
    scenario: Scenario | PathLike,
    policies: Sequence[PolicyLike] = ("adaptive",),
    drops: int = 100,
    seed: int = 0,
    *,
    all_los: bool = False,
    changes: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    autosave: bool = False,
) -> NetworkRun:
    """Simulate `drops` drops under each policy: a name, a file from `train`, or your own `Policy`.

    The folder `output` receives the drops as they end, so that the same call resumes, and then `results.json` and
    `drops.csv`. With no such folder, `autosave` keeps them in the working folder until the run is complete.
    """
    check_range("the number of drops", drops, 1, MAX_DROPS)
    check_writable(report)
    loaded = changed_scenario(scenario, all_los, changes)
    with parts_folder(output, autosave, [loaded.to_json(), seed, drops, list(map(str, policies))]) as parts:
        loaded = as_started(loaded, stored_settings(parts))
        checkpoint = open_checkpoint(parts, loaded, seed)
        check_workers(workers, scheduler)
        link_source(loaded).prepare(workers, scheduler)
        resolved = resolve_policies(policies, loaded, seed, checkpoint)
        results = run_drops(loaded, resolved, drops, seed, workers=workers, scheduler=scheduler, folder=parts)
        run = NetworkRun(loaded, seed, drops, results)
        if output is not None:
            _write_results(run, Path(output))
        if report is not None:
            from beamsmith.report.network_page import network_page
            from beamsmith.report.page import write_page

            write_page(network_page(loaded, seed, results, next(iter(resolved.values()))), report)
    for name, result in results.items():
        if loaded.traffic.offered_users is None and (unended := int((result.count("outages") == 0).sum())):
            _log.warning("%s: %d drops met no outage, and ended after %d users", name, unended, loaded.max_arrivals)
    return run


def changed_scenario(scenario: Scenario | PathLike, all_los: bool, changes: Mapping[str, Any] | None) -> Scenario:
    """Load a scenario with its `changes`, for which `all_los` is a short form."""
    return load_scenario(scenario, {**(changes or {}), **({"channel.all_los": True} if all_los else {})})


def _write_results(run: NetworkRun, folder: Path) -> None:
    write_json(folder / "results.json", FORMAT, VERSION, run.to_json())
    kpis = {name: results.kpis for name, results in run.policies.items()}
    rows = (
        (name, *row) for name, values in kpis.items() for row in zip(range(run.drops), *values.values(), strict=True)
    )
    write_csv(folder / "drops.csv", ["policy", "drop", *next(iter(kpis.values()))], rows)
