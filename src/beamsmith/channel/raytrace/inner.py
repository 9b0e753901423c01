"""Kernels that are called for each ray, and only borrow their arrays."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from beamsmith.core.compiled import Function, kernel

# Numba compiles a function anew for each integer type and each literal that it is called with. This makes them one.
as_index = cast(Callable[[Any], int], np.int64)


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that only kernels call, and that neither allocates nor returns an array.

    It keeps no reference counts: they are atomic, and all threads share the scene, so the threads would wait on each
    other. It has no entry from Python either, which would take as long to compile as the function.
    """
    compiled: Any = kernel(function)
    options = getattr(compiled, "targetoptions", {})  # there are none when NUMBA_DISABLE_JIT is set
    options.update(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, compiled)
