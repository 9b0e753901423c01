"""Atomic writes, versioned formats, and errors that name the file."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.guard import OverwriteError, note_use, note_written
from beamsmith.core.guard import PathLike as PathLike

CACHE_VARIABLE = "BEAMSMITH_CACHE"


@contextmanager
def reading(path: PathLike, kind: str, own: bool = False) -> Iterator[Path]:
    """Turn any failure to read `path` into one line that names it. `kind` is what it should be, e.g. "a codebook".

    The running command can no longer replace the file, unless it is the command's `own` state or cache.
    """
    note_use(path, "own" if own else "input")
    try:
        Path(path).stat()
        yield Path(path)
    except OverwriteError:
        raise
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except BeamsmithError:
        raise
    except Exception as error:  # each reader library has its own family of exceptions
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {kind}: {cause}") from error


def check_writable(output: PathLike | None, *other_outputs: PathLike | None) -> None:
    """Refuse, before the work starts, an output that cannot be written. From now on it cannot be read as an input."""
    if output is None:
        return
    note_use(output, "output")
    target = Path(output).resolve()
    if any(other is not None and Path(other).resolve() == target for other in other_outputs):
        raise InputError(f"{output}: is named for two outputs, so one would replace the other; rename one")
    try:
        if target.is_dir():
            raise InputError(f"{output}: is a folder; give a file name")
        folder = next(parent for parent in target.parents if parent.exists())
        for name in target.relative_to(folder).parts:
            (folder / name).exists()  # raises if the name is too long for this file system
    except OSError as error:
        raise InputError(f"{output}: cannot be written: {error.strerror}") from error
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{output}: cannot be written, because {folder} is not a writable folder")


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only once the block has succeeded.

    A file that is replaced keeps its permissions, so a private one stays private.
    """
    note_use(path, "output")
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: is not a regular file, so it cannot be replaced")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.exists():
                temporary.touch(0o600)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # there is no old file, or this file system has no permissions
                shutil.copymode(target, temporary)
            temporary.replace(target)
            note_written(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise BeamsmithError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with writing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def to_json(content: object, indent: int | None = None) -> str:
    """Return strict JSON, with NumPy values as plain numbers and paths as text."""
    return json.dumps(
        content,
        indent=indent,
        allow_nan=False,
        default=lambda value: value.tolist() if isinstance(value, np.ndarray | np.generic) else os.fspath(value),
    )


def write_json(path: PathLike, name: str, version: int, content: Mapping[str, Any]) -> None:
    """Write a JSON object atomically, headed by the `format` and `version` that `check_format` reads."""
    write_text(path, to_json({"format": name, "version": version, **content}, indent=1) + "\n")


def write_npz(path: PathLike, arrays: Mapping[str, Any]) -> None:
    """Write named arrays atomically, never with pickle."""
    # Before NumPy 2.2, `savez` takes `allow_pickle` for the name of an array.
    if any(np.asarray(values).dtype.hasobject for values in arrays.values()):
        raise ValueError("an array of objects would need pickle")
    with writing(path) as temporary, temporary.open("wb") as stream:
        np.savez(stream, **arrays)


def user_cache(name: str) -> Path:
    """Return a folder for what can be traced or downloaded again."""
    from platformdirs import user_cache_path

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("beamsmith"), name)


def check_format(content: Mapping[str, Any], name: str, version: int) -> None:
    """Refuse a stored file whose `format` is not `name`, or whose `version` is newer than this release knows."""
    if str(content.get("format")) != name:
        raise InputError(f"its format is {str(content.get('format'))!r}, where {name!r} is needed")
    found = str(content.get("version"))
    if not found.isdecimal() or int(found) < 1:
        raise InputError(f"its version must be a whole number from 1, not {found!r}")
    if int(found) > version:
        raise InputError(f"has format version {found}, but this release reads up to {version}; upgrade beamsmith")
