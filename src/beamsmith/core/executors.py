"""Independent tasks, spread over this machine's cores or over a Dask cluster."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

from loky import ProcessPoolExecutor

from beamsmith.core.compiled import thread_count
from beamsmith.core.errors import BeamsmithError, InputError, check_range
from beamsmith.core.extras import require_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_WORKERS = 1024
_CONNECT_SECONDS = 3
_POOL_RESTARTS = 3
_TASKS_IN_FLIGHT_PER_WORKER = 3
_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # loky would replace a worker whose task takes over 300 MB

_log = logging.getLogger("beamsmith")


def run_tasks(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None = None,
    scheduler: str | None = None,
    isolated: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Yield (index, work(items[index])) as each task ends, in any order.

    Tasks run in `workers` processes (by default one per core; one means this process), or on the Dask cluster at
    `scheduler`. A task whose worker dies is run again, so `work` must depend on its item alone.
    `isolated` tasks never run in this process, which so outlives any crash of theirs.
    """
    check_workers(workers)
    workers = workers or thread_count()
    if scheduler is None and min(workers, len(items)) <= (0 if isolated else 1):
        yield from enumerate(map(work, items))
        return

    unfinished = dict(enumerate(items))
    for restarts_left in range(_POOL_RESTARTS, -1, -1):
        try:
            with _cluster(scheduler) if scheduler is not None else _processes(min(workers, len(items))) as pool:
                yield from _drain(*pool, work, unfinished)
            return
        except BrokenExecutor as error:
            if not restarts_left:
                raise BeamsmithError("workers keep dying, perhaps for lack of memory; try fewer workers") from error
            _log.warning("A worker died; its tasks will be run again")


@contextmanager
def meanwhile(work: Callable[[], object], wanted: bool = True) -> Iterator[None]:
    """Run `work` on a spare core, if there is one, for as long as the block lasts. Nothing may depend on its end."""
    if not wanted or thread_count() < 2:
        yield
        return
    with _processes(1) as (pool, _):
        pool.submit(work)
        yield


def check_workers(workers: int | None, scheduler: str | None = None) -> None:
    """Refuse an impossible number of workers, or a scheduler that does not answer, before any long preparation."""
    if workers is not None:
        check_range("the number of workers", workers, 1, _MAX_WORKERS)
    if scheduler is not None:
        with _cluster(scheduler):
            pass


def _drain(
    executor: Executor, size: Callable[[], int], work: Callable[[Item], Result], unfinished: dict[int, Item]
) -> Iterator[tuple[int, Result]]:
    """Keep a few tasks per worker in flight, and remove each from `unfinished` as it ends."""
    waiting = iter(list(unfinished))
    running: dict[Future[Result], int] = {}
    while unfinished:
        for index in islice(waiting, max(_TASKS_IN_FLIGHT_PER_WORKER * size() - len(running), 0)):
            running[executor.submit(work, unfinished[index])] = index
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            index, result = running.pop(future), future.result()
            del unfinished[index]
            yield index, result


@contextmanager
def _processes(workers: int) -> Iterator[tuple[Executor, Callable[[], int]]]:
    lifeline, held_end = Pipe(duplex=False)
    environment = _ONE_THREAD | _NO_LEAK_CHECK
    executor = ProcessPoolExecutor(workers, env=environment, initializer=_end_with_parent, initargs=(lifeline,))
    try:
        if hasattr(signal, "pthread_sigmask"):
            # Workers inherit the mask, so Ctrl-C reaches only this process, which then stops them.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                executor.submit(int)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield executor, lambda: workers
    finally:
        executor.shutdown(kill_workers=True)
        lifeline.close()
        held_end.close()


def _end_with_parent(lifeline: Connection) -> None:
    """The system closes the other end of the pipe however the main process ends, even if it is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(scheduler: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    require_extra("cluster", "a Dask scheduler")
    distributed = import_module("distributed")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"the Dask scheduler at {scheduler} cannot be reached: {error}") from error

    def threads() -> int:
        if client.status != "running":
            raise BeamsmithError(f"the connection to the Dask scheduler at {scheduler} was lost")
        return max(sum(client.nthreads().values()), 1)

    with client:
        if not client.nthreads():
            _log.warning("The Dask scheduler at %s has no workers yet; waiting for one", scheduler)
        try:
            yield client.get_executor(pure=False), threads
        except distributed.KilledWorker as error:
            raise BrokenExecutor from error
        except (distributed.comm.CommClosedError, distributed.client.FutureCancelledError) as error:
            raise BeamsmithError(f"the connection to the Dask scheduler at {scheduler} was lost") from error
