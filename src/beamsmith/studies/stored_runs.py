"""The one way in which a study's runs are spread over workers, kept as they finish, and found again."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from beamsmith.core.checkpoints import Arrays, Checkpoint
from beamsmith.core.executors import run_tasks

Job = TypeVar("Job")

FAILURE = "failure"


def stored_runs(
    store: Checkpoint,
    work: Callable[[Job], Arrays],
    jobs: Mapping[str, Job],
    workers: int | None = 1,
    scheduler: str | None = None,
    isolated: bool = False,
) -> Iterator[tuple[str, Arrays]]:
    """Yield each job's name and result, running those that the store lacks.

    A name stands for all that its job depends on. A result that holds a `FAILURE` is not kept, and so is run again.
    """
    missing = []
    for name in jobs:
        if (stored := store.load(name)) is None:
            missing.append(name)
        else:
            yield name, stored
    for index, result in run_tasks(work, [jobs[name] for name in missing], workers, scheduler, isolated):
        if FAILURE not in result:
            store.save(missing[index], result)
        yield missing[index], result
