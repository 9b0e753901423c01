"""Kernels' machine code on disk, in the folder that Numba chooses."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from beamsmith.core.errors import BeamsmithError
from beamsmith.core.files import writing
from beamsmith.core.source import source_digest

_LONGEST_WAIT_S = 20


class KernelCache(FunctionCache):  # type: ignore[misc]
    """`source` is the package's digest from when the function was imported."""

    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function)
        self._source = source
        self._cache_file = _Files(Path(self._cache_path, self._impl.filename_base), f"{source} {numba.__version__}")

    @property
    def is_empty(self) -> bool:
        return not self._cache_file.any_is_current()

    @contextmanager
    def turn_at(self, signature: Any, context: Any) -> Iterator[None]:
        """Wait for any other process that is compiling this code, so that this one can load it."""
        key = self._index_key(signature, context.codegen())
        with ExitStack() as turn:
            if self._cache_file.load(key) is None:
                from filelock import FileLock

                with suppress(OSError, NotImplementedError):  # without the lock, both compile
                    turn.enter_context(FileLock(self._cache_file.path(key).with_suffix(".lock"), _LONGEST_WAIT_S))
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba would load its whole compiler here, and SciPy with it
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if source_digest() == self._source:  # or else this process may hold modules of two versions
            with suppress(OSError, BeamsmithError):
                super().save_overload(signature, compiled)


class _Files:
    """One file for each set of argument types, which is written whole and says what it was compiled from.

    Numba keeps that in an index, which a killed or a concurrent run can leave pointing to other code. It also stamps
    only the kernel's own source file, although the machine code holds functions and constants from others.
    """

    def __init__(self, stem: Path, stamp: str) -> None:
        self._stem, self._stamp = stem, stamp

    def load(self, key: Any) -> Any:
        """A cache only saves time, so a file that is damaged counts as absent."""
        with suppress(Exception), self.path(key).open("rb") as stream:
            if pickle.load(stream) == self._stamp and pickle.load(stream) == key:
                return pickle.load(stream)
        return None

    def save(self, key: Any, code: Any) -> None:
        with writing(self.path(key)) as temporary:
            temporary.write_bytes(b"".join(map(dumps, (self._stamp, key, code))))

    def any_is_current(self) -> bool:
        for path in self._stem.parent.glob(f"{self._stem.name}.*.nbc"):
            with suppress(Exception), path.open("rb") as stream:
                if pickle.load(stream) == self._stamp:
                    return True
        return False

    def path(self, key: Any) -> Path:
        argument_types_and_processor = repr(key[:2]).encode()
        return Path(f"{self._stem}.{hashlib.sha256(argument_types_and_processor).hexdigest()[:12]}.nbc")
