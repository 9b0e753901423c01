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

import loky
import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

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


class _SelfContainedCode(JITCodeLibrary):  # type: ignore[misc]
    """Machine code that calls only its own copies of other kernels.

    Numba copies a callee into each caller, optimises the copy again, which may reorder its sums, and marks it weak.
    A call then goes to whichever copy the process met first, so a run that compiles rounds differently from one that
    loads the cache. Private copies end that. Later callers still get weak ones, so that they hold each callee once.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        self._shared_module = self._final_module.clone()
        for own, shared in zip(self._final_module.functions, self._shared_module.functions, strict=True):
            if not own.is_declaration and own.linkage.name == "linkonce_odr":
                own.linkage = "internal"
            elif not own.is_declaration and own.linkage.name == "external":
                shared.linkage = "linkonce_odr"


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _SelfContainedCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def kernel(function: Function) -> Function:
    """Compile with Numba on first call, and cache the machine code on disk."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", pipeline_class=_Compiler)(function)
    with suppress(RuntimeError):  # Numba found no writable folder
        compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def thread_count() -> int:
    """Return the cores that this process may use, within a container's quota. NUMBA_NUM_THREADS lowers it."""
    return int(min(numba.config.NUMBA_NUM_THREADS, loky.cpu_count()))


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
