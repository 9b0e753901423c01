"""Matrix products on one thread. Their rounding depends on the thread count, and a search amplifies it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_holders = 0


@cache
def _native_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Use as a block or a decorator. The limit is the whole process's, so it lasts until its last holder leaves."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_native_pools().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
