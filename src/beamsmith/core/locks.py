"""One process at a time in a folder of results."""

import weakref
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike


class Claim:
    """Holds a lock file for as long as anything refers to it. The system frees the lock of a process that is killed."""

    def __init__(self, file: Path) -> None:
        new_folders = list(takewhile(lambda folder: not folder.exists(), file.parents))
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(file, thread_local=False)
        lock.acquire(timeout=0)
        weakref.finalize(self, _release, lock, [file, *new_folders])


_claims: weakref.WeakValueDictionary[Path, Claim] = weakref.WeakValueDictionary()


def claim(file: Path, guarded: PathLike) -> Claim:
    """Lock `file`, or refuse if another process has. Within one process, all who ask share the claim."""
    try:
        file = file.resolve()
        return _claims.get(file) or _claims.setdefault(file, Claim(file))
    except Timeout:
        raise InputError(f"{guarded}: is in use by another run; wait for that one, or choose another name") from None
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{guarded}: cannot be written, because a file stands where a folder is needed") from None
    except OSError as error:
        raise InputError(f"{guarded}: cannot be written: {error.strerror}") from error


def _release(lock: BaseFileLock, created: list[Path]) -> None:
    """Leave nothing behind but results. The file goes while it is still locked, so that no newcomer loses its own."""
    file, *folders = created
    with suppress(OSError):
        file.unlink()
    lock.release()
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
