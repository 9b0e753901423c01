"""A folder of finished parts, from which interrupted work resumes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_format, check_writable, reading, to_json, write_npz, write_text

FORMAT = "beamsmith-checkpoint"
VERSION = 1
_MANIFEST = "checkpoint.json"
_PART_SUFFIX = ".part.npz"


class Checkpoint:
    """Named parts, each a set of arrays that is written atomically.

    `settings` holds, in values that JSON can store, all that the parts depend on. A folder that was started with other
    settings is refused and left as it is. With no folder, nothing is stored.
    """

    def __init__(self, folder: PathLike | None, settings: Mapping[str, Any]) -> None:
        self.folder = None if folder is None else Path(folder)
        self._settings = json.loads(to_json(settings))
        if self.folder is None:
            return
        manifest = self.folder / _MANIFEST
        check_writable(manifest)
        if manifest.exists():
            with reading(manifest, "a checkpoint") as file:
                content = json.loads(file.read_bytes())
                check_format(content, FORMAT, VERSION)
                change = first_difference(content["settings"], self._settings)
            if change:
                raise InputError(f"{folder}: holds results in which {change}; restore that, or choose another folder")
        elif any(self.folder.glob(f"*{_PART_SUFFIX}")):
            raise InputError(f"{folder}: holds results but no {_MANIFEST}, so their settings are unknown")

    def load(self, part: str) -> dict[str, NDArray[Any]] | None:
        """Return a part's arrays, or None if it has not been saved."""
        if self.folder is None or not (path := self.folder / f"{part}{_PART_SUFFIX}").exists():
            return None
        with reading(path, "a part of a checkpoint (delete it to compute it again)"), path.open("rb") as stream:
            return dict(np.load(stream, allow_pickle=False))

    def save(self, part: str, arrays: Mapping[str, Any]) -> None:
        """Store a part, replacing any of the same name."""
        if self.folder is None:
            return
        if not (self.folder / _MANIFEST).exists():
            content = {"format": FORMAT, "version": VERSION, "settings": self._settings}
            write_text(self.folder / _MANIFEST, to_json(content, indent=1) + "\n")
        write_npz(self.folder / f"{part}{_PART_SUFFIX}", arrays)

    def discard(self) -> None:
        """Delete the parts and the manifest, and the folder too if nothing else is in it."""
        if self.folder is not None:
            discard(self.folder)


def discard(folder: Path) -> None:
    """Delete a checkpoint, whatever its settings, and none of the other files in its folder."""
    for path in [*folder.glob(f"*{_PART_SUFFIX}"), folder / _MANIFEST]:
        path.unlink(missing_ok=True)
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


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
