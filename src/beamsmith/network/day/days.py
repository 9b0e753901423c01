"""Whole days under several policies, on many cores, with results stored as they arrive."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.checkpoints import Checkpoint, fingerprint
from beamsmith.core.compiled import chunks
from beamsmith.core.executors import run_tasks
from beamsmith.core.progress import progress
from beamsmith.core.source import SOURCE_AT_START
from beamsmith.network.day.air import Records
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.day.simulation import simulate_step
from beamsmith.network.day.tally import POWER_PARTS, tally_type
from beamsmith.network.day.users import Visitors

DAY_S = 86_400.0
_SECTOR_SECONDS_PER_TASK = 1000


def simulate_steps(
    network: Network,
    policies: Sequence[DayPolicy],
    traffic: Floats,
    steps: slice,
    seed: int,
    drop: int,
    planning: bool = False,
) -> Records:
    """Return tallies (policies, steps) under `traffic` (all steps, sectors). Drops for `planning` are never judged.

    A sector that the schedule wakes does so ahead of time, and its transition is charged to the step that needs it.
    """
    ground, duration_s = network.unseen, DAY_S / len(traffic)
    chosen = range(len(traffic))[steps]
    tallies = np.zeros((len(policies), len(chosen)), tally_type(network.sectors))
    for column, step in enumerate(chosen):
        visitors = Visitors(
            ground, traffic[step], network.scenario.day, network.frame.slot_s, [seed, planning, drop, step]
        )
        for row, policy in enumerate(policies):
            shift = policy.shifts[step]
            tallies[row, column] = simulate_step(network, policy, shift, visitors, duration_s, planning)
            wakes = (shift.awake & ~shift.standby & ~policy.shifts[step - 1].awake).sum() / duration_s
            tallies["wakes"][row, column] += wakes
            tallies["power"][row, column, POWER_PARTS.index("transitions")] += (
                wakes * network.power.off.transition_energy
            )
    return tallies


def run_days(
    network: Network,
    policies: Mapping[str, DayPolicy],
    traffic: Floats,
    drops: int,
    seed: int,
    checkpoint: Checkpoint,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Records]:
    """Return each policy's tallies (drops, steps), which depend on the seed and on nothing about the workers.

    A later call computes only what `checkpoint` lacks, so it may also add drops or policies.
    """
    listed = list(policies.values())
    keys = [fingerprint([policy.key, traffic, SOURCE_AT_START]) for policy in listed]
    tallies = np.zeros((len(keys), drops, len(traffic)), tally_type(network.sectors))
    parts = chunks(len(traffic), _SECTOR_SECONDS_PER_TASK // (network.sectors * network.scenario.day.sample_s))
    tasks = []
    for drop in range(drops):
        for steps in parts:
            stored = checkpoint.load(_part(drop, steps)) or {}
            for row, key in enumerate(keys):
                tallies[row, drop, steps] = stored.get(key, tallies[row, drop, steps])
            if missing := [row for row, key in enumerate(keys) if key not in stored and keys.index(key) == row]:
                tasks.append((drop, steps, missing))

    work = partial(_run_task, network, listed, traffic, seed)
    with progress("Simulating the day", drops * len(parts), drops * len(parts) - len(tasks)) as advance:
        for index, result in run_tasks(work, tasks, workers, scheduler):
            drop, steps, missing = tasks[index]
            tallies[missing, drop, steps] = result
            new = {keys[row]: own for row, own in zip(missing, result, strict=True)}
            checkpoint.save(_part(drop, steps), (checkpoint.load(_part(drop, steps)) or {}) | new)
            advance(1)
    return {name: tallies[keys.index(key)] for name, key in zip(policies, keys, strict=True)}


def _part(drop: int, steps: slice) -> str:
    return f"drop-{drop:05d}-step-{steps.start:02d}"


def _run_task(
    network: Network, policies: Sequence[DayPolicy], traffic: Floats, seed: int, task: tuple[int, slice, list[int]]
) -> Records:
    drop, steps, rows = task
    return simulate_steps(network, [policies[row] for row in rows], traffic, steps, seed, drop)
