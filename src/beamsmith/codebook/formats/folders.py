"""A folder with a codebook file for each named sector."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.storage import read_codebook, write_codebook
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.io.columns import some

BEAMS_FOLDER = "beams"


def sector_file(folder: PathLike, name: str) -> Path:
    """Return a sector's file. Characters that a file system might read are written as in a web address.

    >>> sector_file("beams", "../Süd 1").name
    '..%2FSüd 1.json'
    """
    return Path(folder, re.sub(r"[^\w ,.()+-]", lambda match: quote(match[0], safe=""), name) + ".json")


def write_sector_codebooks(codebooks: Mapping[str, Codebook], folder: PathLike) -> None:
    """Write each codebook under its sector's name."""
    for name, codebook in codebooks.items():
        write_codebook(codebook.noting(sector=name), sector_file(folder, name))


def read_sector_codebooks(source: PathLike, names: Sequence[str]) -> list[Codebook]:
    """Read each named sector's file from a folder, or from its `beams` folder. One file stands for every sector."""
    if not Path(source).is_dir():
        return [_shared(source)] * len(names)
    folder = Path(source, BEAMS_FOLDER) if Path(source, BEAMS_FOLDER).is_dir() else Path(source)
    files = {file.name.casefold(): file for file in folder.glob("*.json")}
    wanted = [sector_file(folder, name).name for name in names]
    if missing := [name for name in wanted if name.casefold() not in files]:
        raise InputError(f"{folder}: needs a codebook for each of {len(names)} sectors, and has no {some(missing, 5)}")
    return [_shared(files[name.casefold()]) for name in wanted]


def _shared(path: PathLike) -> Codebook:
    return read_codebook(path).require_shared(f"{path}: a network")
