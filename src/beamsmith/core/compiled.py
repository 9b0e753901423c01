"""Compiled kernels, and the threads that spread them over the cores.

Kernels release the interpreter lock and run on ordinary threads. That compiles several times faster than
Numba's own parallel loops, is safe inside worker processes, and does not spin on a busy machine.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from beamsmith.core.blas import one_blas_thread

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


@cache
def source_digest() -> str:
    """Return a name that changes with any of the package's source files."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """Numba stamps machine code with the kernel's own file, but it holds code and constants from other files too.

    A cache only saves time, so one that is damaged or cannot be written counts as empty.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError, ImportError, AttributeError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile with Numba on first call, and cache the machine code on disk."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # Numba found no writable folder
        compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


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
