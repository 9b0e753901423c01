"""Compiled kernels, and the threads that spread them over the cores.

Kernels release the interpreter lock and run on ordinary threads. That compiles several times faster than
Numba's own parallel loops, is safe inside worker processes, and does not spin on a busy machine.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

from beamsmith.core.blas import one_blas_thread

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile with Numba on first call, and cache the machine code on disk."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))


def thread_count() -> int:
    """Return the cores that this process may use. The environment variable NUMBA_NUM_THREADS lowers it."""
    return int(numba.config.NUMBA_NUM_THREADS)


def map_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return [work(item) for item in items], computed on all cores."""
    pool = ThreadPoolExecutor(thread_count())
    try:
        with one_blas_thread():
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def chunks(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices. The cut does not depend on the number of cores, so neither do results."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
