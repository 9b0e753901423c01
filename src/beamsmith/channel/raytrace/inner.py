"""Kernels that are called for each ray, and only borrow their arrays."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from beamsmith.core.compiled import Function, kernel

# Numba compiles a function anew for each integer type and each literal that it is called with. This makes them one.
as_index = cast(Callable[[Any], int], np.int64)
# The place of an integer's lowest set bit.
lowest_bit = cast(Callable[[int], int], trailing_zeros)


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, without reference counts, so the function may neither allocate nor return an array.

    The counts are atomic, and all threads share the scene, so they would make the threads wait on each other.
    """
    compiled: Any = kernel(function)
    getattr(compiled, "targetoptions", {}).update(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, compiled)
