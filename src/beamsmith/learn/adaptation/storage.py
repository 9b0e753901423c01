"""The folder in which adaptation survives a restart.

`state.json` holds everything, and is replaced in one step. `codebook.json` and `sweep.json` are copies for the user.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.description import description_of
from beamsmith.codebook.formats.storage import codebook_from, prediction_of, tables_of, write_codebook
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_format, reading, to_json, write_text
from beamsmith.core.validation import validated
from beamsmith.learn.adaptation.change import MAX_USERS, MIN_USERS
from beamsmith.learn.adaptation.monitor import Monitor, Outcome, Stage, Upkeep

FORMAT = "beamsmith-adaptation"
VERSION = 2
STATE, CODEBOOK, SWEEP = "state.json", "codebook.json", "sweep.json"
_MAX_BYTES = 1 << 28
_CODEBOOKS = ("deployed", "probes", "candidate")


class _Stored(BaseModel, allow_inf_nan=False):
    settings: Upkeep
    stage: Stage
    expected_gain_db: float
    failures: Literal[0, 1, 2]
    steps: NonNegativeInt
    reports: NonNegativeInt
    outcome: Outcome
    message: str
    last_log: str
    reference_dbm: list[list[float | None]] | None
    deployed: dict[str, Any]
    probes: dict[str, Any] | None
    candidate: dict[str, Any] | None


def write_monitor(monitor: Monitor, folder: PathLike) -> None:
    """Store the state, then the deployed codebook and the next sweep."""
    content = {"format": FORMAT, "version": VERSION, **vars(monitor), "settings": vars(monitor.settings)}
    content |= {name: _to_json(getattr(monitor, name)) for name in _CODEBOOKS}
    if (reference := monitor.reference_dbm) is not None:
        content["reference_dbm"] = np.ma.masked_invalid(reference).tolist()
    write_text(Path(folder, STATE), to_json(content) + "\n")
    write_codebook(monitor.deployed, Path(folder, CODEBOOK))
    write_codebook(monitor.sweep, Path(folder, SWEEP))


def read_monitor(folder: PathLike) -> Monitor:
    """Read what `write_monitor` stored."""
    with reading(Path(folder, STATE), "the state of adaptation", own=True) as file:
        check_range("the file's size in bytes", file.stat().st_size, 0, _MAX_BYTES)
        content = json.loads(file.read_bytes())
        check_format(content, FORMAT, VERSION)
        fields = dict(validated(_Stored, content))
        reference = fields.pop("reference_dbm")
        fields.update({name: codebook_from(fields[name]) for name in _CODEBOOKS if fields[name] is not None})
        monitor = Monitor(**fields)
        if not {"routine": True, "probing": monitor.probes, "trial": len(monitor.changed_beams)}[monitor.stage]:
            raise InputError(f"is at the {monitor.stage} stage, but holds no beams for it")
        if reference is None:
            return monitor
        levels = np.array(reference, float)
        check_range("the number of users in `reference_dbm`", len(levels), MIN_USERS, MAX_USERS)
        if levels.shape[1] != len(monitor.deployed) or np.isnan(levels).all(axis=1).any():
            raise InputError("each user in `reference_dbm` must list every deployed beam, and report one")
        return replace(monitor, reference_dbm=levels)


def _to_json(codebook: Codebook | None) -> dict[str, Any] | None:
    if codebook is None:
        return None
    return {"bits": codebook.bits, **tables_of(codebook), **description_of(codebook), **prediction_of(codebook)}
