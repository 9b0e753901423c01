"""Many drops, on many cores, with results stored as they arrive."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.checkpoints import Checkpoint, fingerprint
from beamsmith.core.code_digest import is_ours
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.executors import run_tasks
from beamsmith.core.files import PathLike
from beamsmith.core.progress import progress
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.stored import comparable, stored_settings
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import Results
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.simulation import COUNTS, simulate

MAX_DROPS = 1_000_000
_MAX_VALUES = 200_000_000
_DROPS_PER_PART = 10
_PAIRS_PER_TASK = 1_500_000  # arrivals × sectors: ten of the paper's drops, which take under two seconds

_log = logging.getLogger("beamsmith")


def open_checkpoint(folder: PathLike | None, scenario: Scenario, seed: int) -> Checkpoint:
    """Open a run's folder, and refuse one that was started with another scenario or seed. Any release may go on."""
    stored = stored_settings(folder)
    started_by = (stored or {}).get("beamsmith", version("beamsmith"))
    settings = {"beamsmith": started_by, "seed": seed, "training": False}  # the first release's format
    return Checkpoint(folder, comparable(scenario, stored) | settings)


def run_drops(
    scenario: Scenario,
    policies: Sequence[Controller] | Mapping[str, Controller],
    drops: int,
    seed: int = 0,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    folder: PathLike | None = None,
) -> dict[str, Results]:
    """Run every policy on the same drops. The results depend on the seed, and on nothing about the workers.

    Each policy's drops are stored in `folder` as they end. A later call computes only what is missing there, so it may
    also add drops or policies.
    """
    check_range("the number of drops", drops, 1, MAX_DROPS)
    check_range("the seed", seed, 0, 2**63 - 1)
    names = list(policies) if isinstance(policies, Mapping) else [policy.name for policy in policies]
    policies = list(policies.values() if isinstance(policies, Mapping) else policies)
    if not names or len(set(names)) < len(names):
        raise InputError(f"give at least one policy, and each only once, not {names}")
    shape = len(names), drops, 1, len(COUNTS)  # the stored format has an axis of one
    check_range("policies × drops × values kept of each", int(np.prod(shape)), 1, _MAX_VALUES)
    checkpoint = open_checkpoint(folder, scenario, seed)
    keys = [policy.key for policy in policies]
    # The first release named drops without their code, so only those of its own policies can be trusted.
    renamed = {fingerprint([p.name, p.identity()]): p.key for p in policies if is_ours(type(p))}

    counts, tasks = np.empty(shape), []
    per_task = _PAIRS_PER_TASK // (scenario.max_arrivals * scenario.layout.sector_count)
    for part in chunks(drops, _DROPS_PER_PART):
        stored = checkpoint.load(f"{part.start:07d}") or {}
        stored = {key: stored[first] for first, key in renamed.items() if first in stored} | stored
        missing = [index for index, key in enumerate(keys) if len(stored.get(key, ())) < part.stop - part.start]
        for index in set(range(len(keys))) - set(missing):
            counts[index, part] = stored[keys[index]][: part.stop - part.start]
        if missing:
            pieces = chunks(part.stop - part.start, per_task)
            tasks += [(slice(part.start + piece.start, part.start + piece.stop), missing) for piece in pieces]

    if done := drops - sum(part.stop - part.start for part, _ in tasks):
        _log.info("Resuming: %d of %d drops are stored in %s", done, drops, folder)
    if tasks:
        link_source(scenario).prepare(workers, scheduler)
    work = partial(_run_task, scenario, policies, seed)
    waiting = Counter(piece.start // _DROPS_PER_PART for piece, _ in tasks)
    with progress("Simulating drops", drops, done) as advance:
        for index, result in run_tasks(work, tasks, workers, scheduler):
            piece, missing = tasks[index]
            counts[missing, piece] = result
            waiting[number := piece.start // _DROPS_PER_PART] -= 1
            if not waiting[number]:
                first = number * _DROPS_PER_PART
                new = {keys[policy]: counts[policy, first : first + _DROPS_PER_PART] for policy in missing}
                checkpoint.save(f"{first:07d}", (checkpoint.load(f"{first:07d}") or {}) | new)
            advance(piece.stop - piece.start)
    return {name: Results(scenario, values[:, 0]) for name, values in zip(names, counts, strict=True)}


def _run_task(scenario: Scenario, policies: Sequence[Controller], seed: int, task: tuple[slice, list[int]]) -> Floats:
    """Return counts (policies, drops, 1, counts)."""
    part, chosen = task
    results = []
    for index in range(part.start, part.stop):
        drop = Drop(scenario, seed, index)
        results.append([simulate(drop, policies[policy]).history[-1:] for policy in chosen])
        drop.forget_channels()
    return np.swapaxes(results, 0, 1)
