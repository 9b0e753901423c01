"""A file that a scenario names, and that is too large to be held in it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from beamsmith.core.errors import InputError
from beamsmith.core.files import reading
from beamsmith.io.options import TableOptions, applied, current_options


class InputFile(BaseModel):
    """Results depend on the file's content and on the `options` that it is read with, and not on where it lies."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    sha256: str
    options: TableOptions | None = None
    path: str = Field(exclude=True)

    @classmethod
    def at(cls, path: Path, kind: str) -> Self:
        """Note the file as it is now, with the table options that are in force. `kind` is as for `reading`."""
        options = None if current_options() == TableOptions() else current_options()
        return cls(name=path.name, sha256=_digest(path, kind), options=options, path=str(path.resolve()))

    @contextmanager
    def as_loaded(self) -> Iterator[Path]:
        """Yield the path, under those options, so that every worker reads what the scenario's author meant."""
        if _digest(Path(self.path), "a scenario's file") != self.sha256:
            raise InputError(f"{self.path}: has changed since the scenario was loaded; load the scenario again")
        with applied(self.options or TableOptions()):
            yield Path(self.path)


def _digest(path: Path, kind: str) -> str:
    with reading(path, kind) as file, file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
