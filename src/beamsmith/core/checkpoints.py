"""Stored work from which an interrupted run resumes.

A checkpoint is named arrays and a manifest: the format, its version, and the `settings` that the arrays depend on.
Work that ends part by part is a folder, and work whose whole state changes is one file. Either refuses other settings
and is then left as it is, and either is locked against other processes while it is open.
"""

import hashlib
import json
import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_format, check_writable, reading, to_json, write_npz, write_text
from beamsmith.core.locks import Claim, claim

Arrays: TypeAlias = dict[str, NDArray[Any]]

FORMAT = "beamsmith-checkpoint"
VERSION = 1
_FIRST_LEARNER_FORMAT = "beamsmith-learner-checkpoint"
_MANIFEST = "checkpoint.json"
_LOCK = ".beamsmith-lock"  # it is deleted afterwards, so no file of a user's may have its name
_PART_SUFFIX = ".part.npz"

_log = logging.getLogger("beamsmith")


class _Store:
    """Open until it is dropped, or until the end of its `with` block."""

    _claim: Claim | None = None

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._manifest = {"format": FORMAT, "version": VERSION, "settings": json.loads(to_json(settings))}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._claim = None

    def _change_from(self, manifest: Mapping[str, Any], ignoring: Collection[str] = ()) -> str | None:
        check_format(manifest, FORMAT, VERSION)
        ignored = dict.fromkeys(ignoring)
        return first_difference(manifest["settings"] | ignored, self._manifest["settings"] | ignored)


class Checkpoint(_Store):
    """A folder of named parts, each a set of arrays that is written atomically. With no folder, nothing is stored."""

    def __init__(self, folder: PathLike | None, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.folder = None if folder is None else Path(folder)
        self._started = False
        if self.folder is not None:
            self._claim = claim_folder(self.folder)
            if not self._is_started(self.folder) and any(self.folder.glob(f"*{_PART_SUFFIX}")):
                raise InputError(f"{folder}: holds results but no {_MANIFEST}, so their settings are unknown")

    def _is_started(self, folder: Path) -> bool:
        """The manifest comes with the first part, and another thread may have brought it since this one last looked."""
        if not self._started and (folder / _MANIFEST).exists():
            with reading(folder / _MANIFEST, "a checkpoint", own=True) as file:
                change = self._change_from(json.loads(file.read_bytes()))
            if change:
                raise InputError(f"{folder}: holds results in which {change}; restore that, or choose another folder")
            self._started = True
        return self._started

    def load(self, part: str) -> Arrays | None:
        """Return a part's arrays, or None if it has not been saved."""
        if self.folder is None or not self._is_started(self.folder):
            return None
        if not (path := self.folder / f"{part}{_PART_SUFFIX}").exists():
            return None
        with reading(path, "a part of a checkpoint (delete it to compute it again)", own=True):
            return _read_arrays(path)

    def save(self, part: str, arrays: Mapping[str, Any]) -> None:
        """Store a part, replacing any of the same name."""
        if self.folder is None:
            return
        if not self._is_started(self.folder):
            write_text(self.folder / _MANIFEST, to_json(self._manifest, indent=1) + "\n")
        write_npz(self.folder / f"{part}{_PART_SUFFIX}", arrays)

    def discard(self) -> None:
        """Delete the parts and the manifest, and the folder too if nothing else is in it."""
        self._claim, self._started = None, False
        if self.folder is not None:
            _discard(self.folder)


class CheckpointFile(_Store):
    """One `.npz` file, replaced atomically, that holds the manifest among its arrays."""

    def __init__(self, path: PathLike, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.path = Path(path)
        check_writable(path)
        target = self.path.resolve()
        self._claim = claim(target.with_name(f".{fingerprint(target.name)}{_LOCK}"), path)

    def stored_settings(self) -> dict[str, Any] | None:
        """Return the settings of the run that the file holds, or None if there is no file."""
        if not self.path.exists():
            return None
        with reading(self.path, "a checkpoint", own=True):
            manifest = _take_manifest(_read_arrays(self.path))
            check_format(manifest, FORMAT, VERSION)
            return dict(manifest["settings"])

    def load(self, ignoring: Collection[str] = ()) -> Arrays | None:
        """Return the arrays, or None if they have not been saved. The settings named in `ignoring` may differ."""
        if not self.path.exists():
            return None
        with reading(self.path, "a checkpoint", own=True):
            arrays = _read_arrays(self.path)
            if change := self._change_from(_take_manifest(arrays), ignoring):
                raise InputError(f"is from a run in which {change}; repeat that run, or name a new file")
        return arrays

    def save(self, arrays: Mapping[str, Any]) -> None:
        write_npz(self.path, {_MANIFEST: to_json(self._manifest), **arrays})


def claim_folder(folder: PathLike) -> Claim:
    """Keep other processes' runs out of a folder, for as long as the result is referred to."""
    return claim(Path(folder, _LOCK), folder)


@contextmanager
def held(folder: PathLike | None) -> Iterator[None]:
    """Keep other processes' runs out of a folder, if there is one, during a block."""
    claimed = None if folder is None else claim_folder(folder)
    try:
        yield
    finally:
        del claimed  # a traceback would keep it


@contextmanager
def parts_folder(output: PathLike | None, autosave: bool, arguments: object) -> Iterator[Path | None]:
    """Yield the folder for a run's `Checkpoint`, and keep other runs out until the results are written too.

    With no `output`, an `autosave` folder is named after the `arguments`, and is removed on success.
    """
    if output is not None:
        with held(output):
            yield Path(output, "parts")
        return
    folder = Path(f".beamsmith-unfinished-{fingerprint(arguments)}")
    with ExitStack() as stack:
        try:
            if autosave:
                stack.enter_context(held(folder))
        except InputError:  # the working folder is read-only, or the same command is running in it already
            autosave = False
        try:
            yield folder if autosave else None
        except BaseException:
            if autosave and (folder / _MANIFEST).exists():
                _log.warning("The finished parts are kept in %s; run the same command again to resume", folder)
            raise
        if autosave:
            _discard(folder)


def _discard(folder: Path) -> None:
    for path in [*folder.glob(f"*{_PART_SUFFIX}"), folder / _MANIFEST, folder / _LOCK]:
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _read_arrays(path: Path) -> Arrays:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
        return {name: stored[name] for name in stored if name != "allow_pickle"}  # the first release's, on NumPy 2.0


def _take_manifest(arrays: Arrays) -> dict[str, Any]:
    """The first release gave learners a format of their own, with the same arrays and the settings in `identity`."""
    if _MANIFEST in arrays:
        return dict(json.loads(str(arrays.pop(_MANIFEST))))
    check_format(arrays, _FIRST_LEARNER_FORMAT, 1)
    return {"format": FORMAT, "version": 1, "settings": json.loads(str(arrays["identity"]))}


def fingerprint(settings: object) -> str:
    """Return a short name that changes whenever the settings do."""
    return hashlib.sha256(to_json(settings).encode()).hexdigest()[:16]


def first_difference(before: Any, now: Any, name: str = "") -> str | None:
    """Describe the first place where two nested settings differ.

    >>> first_difference({"radio": {"prbs": 132}}, {"radio": {"prbs": 66}})
    'radio.prbs was 132, not 66'
    """
    if before == now:
        return None
    if isinstance(before, dict) and isinstance(now, dict):
        changes = (first_difference(before.get(key), now.get(key), f"{name}.{key}".lstrip(".")) for key in before | now)
        return next(filter(None, changes), None)
    was, became = ("not set" if value is None else to_json(value) for value in (before, now))
    return f"{name} was {was}, not {became}" if len(was + became) < 80 else f"{name} was different"
