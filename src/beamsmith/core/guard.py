"""The guard that keeps a command's outputs from replacing its inputs. `files` tells it of each file that is opened."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from beamsmith.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Role: TypeAlias = Literal["input", "output", "own"]
_SLASHES = ("/", os.sep)


class OverwriteError(InputError):
    """Its message names the file, so readers pass it on as it is."""


@dataclass
class _Ledger:
    """Files go by device and inode, so that neither a link nor another letter case hides one."""

    folders: set[str]
    roles: dict[tuple[int, int], Role] = field(default_factory=dict)


_ledger: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def guarding_inputs(arguments: Iterable[str] = ()) -> Iterator[None]:
    """Span one command or public function. `arguments` are paths as typed, whose final slash a `Path` would drop."""
    folders = {os.path.normpath(text) for text in arguments if text.endswith(_SLASHES)}
    token = _ledger.set(_ledger.get() or _Ledger(folders))
    try:
        yield
    finally:
        _ledger.reset(token)


def note_use(path: PathLike, role: Role) -> None:
    """Refuse a file that is both an input and an output, whichever comes first. The command's `own` may be both."""
    ledger = _ledger.get()
    if role == "output" and (
        os.fspath(path).endswith(_SLASHES) or (ledger and os.path.normpath(path) in ledger.folders)
    ):
        raise InputError(f"{Path(path)}/: names a folder; add a file name")
    if ledger is None or not os.path.isfile(path):  # noqa: PTH113 (which never raises)
        return
    found = Path(path).stat()
    before = ledger.roles.setdefault(key := (found.st_dev, found.st_ino), role)
    if {before, role} == {"input", "output"}:
        raise OverwriteError(f"{path}: is also an input, so it would be overwritten; choose another output name")
    if (before, role) == ("output", "own"):
        ledger.roles[key] = role


def note_written(path: Path) -> None:
    """What the command wrote itself it may read and replace."""
    if (ledger := _ledger.get()) is not None:
        found = path.stat()
        ledger.roles[found.st_dev, found.st_ino] = "own"
