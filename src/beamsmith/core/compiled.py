"""Compiled kernels, and the threads that spread them over the cores.

Kernels release the interpreter lock and run on ordinary threads. That compiles several times faster than
Numba's own parallel loops, is safe inside worker processes, and does not spin on a busy machine.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

from beamsmith.core.blas import one_blas_thread
from beamsmith.core.collector import collector_paused
from beamsmith.core.source import SOURCE_AT_START

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


class _Kernel:
    """Stands for a function, so that a run which calls no kernel does not import Numba."""

    def __init__(self, function: Callable[..., Any], counts_references: bool) -> None:
        update_wrapper(self, function)
        self.py_func, self._counts_references = function, counts_references

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.compiled(*arguments, **keywords)

    @cached_property
    @collector_paused()
    def compiled(self) -> Any:
        from beamsmith.core.machine_code import CalledByPython

        # Of several threads that come here at once, all take the first one's.
        return vars(self).setdefault("compiled", CalledByPython(self.py_func, SOURCE_AT_START))

    @cached_property
    def _numba_type_(self) -> Any:
        """What Numba sees in a kernel that names this one."""
        from beamsmith.core.machine_code import CalledByKernels

        self._callee = CalledByKernels(self.py_func, self._counts_references)  # the type does not keep it alive
        return self._callee._numba_type_


def kernel(function: Function, counts_references: bool = True) -> Function:
    """Compile with Numba on first call, and cache the machine code on disk. NUMBA_DISABLE_JIT=1 leaves it as Python."""
    if os.environ.get("NUMBA_DISABLE_JIT") == "1":
        return function
    return cast(Function, _Kernel(function, counts_references))


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that kernels call, and that neither allocates nor returns an array.

    It keeps no reference counts. They are atomic, so threads that share an array would wait on each other.
    """
    return kernel(function, counts_references=False)


def awaits_caching(function: Callable[..., Any]) -> bool:
    """Say whether a kernel has a cache that lacks its code, so that another process could usefully compile it."""
    return isinstance(function, _Kernel) and bool(getattr(function.compiled._cache, "is_empty", False))


def thread_count() -> int:
    """Return the cores that this process may use, within a container's quota. NUMBA_NUM_THREADS lowers it."""
    from loky import cpu_count

    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return int(min(max(int(limit), 1), cpu_count()) if limit.isdecimal() else cpu_count())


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
