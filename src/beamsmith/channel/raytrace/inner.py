"""Kernels that are called for each ray, and only borrow their arrays."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from beamsmith.core.compiled import Function, kernel

# Numba compiles a function anew for each integer type and each literal that it is called with. This makes them one.
as_index = cast(Callable[[Any], int], np.int64)


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, without reference counts, so the function may neither allocate nor return an array.

    The counts are atomic, and all threads share the scene, so they would make the threads wait on each other.
    """
    compiled: Any = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False  # there are none when NUMBA_DISABLE_JIT is set
    return cast(Function, compiled)
