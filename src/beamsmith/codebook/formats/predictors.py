"""The `predictor` entry of a file, and the file of a predictor among beams whose weights are unknown."""

import base64
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import BaseModel

from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, to_json, write_text
from beamsmith.core.validation import validated

SELECTION_FORMAT = "beamsmith-selection"
SELECTION_VERSION = 2  # version 1 has no predictor, and is still written without one
_MAX_CELLS = 1 << 27


class _Entry(BaseModel, allow_inf_nan=False):
    refine: int
    reported: int | None
    has_serving_table: bool
    likelihood: Likelihood
    numbers: list[int]
    swept: list[int]
    pointing: list[tuple[float, float]]
    level_dbm: list[float]
    widths: list[float]
    unvisited: list[int]
    amplitudes: str


def entry_of(predictor: Predictor) -> dict[str, Any]:
    """Return the predictor as JSON values. Its table goes beam by beam, as bytes through zlib and Base64."""
    return {
        "refine": predictor.refine,
        "reported": predictor.reported,
        "has_serving_table": predictor.has_serving_table,
        "likelihood": asdict(predictor.likelihood),
        **{name: getattr(predictor, name) for name in ("numbers", "swept", "pointing", "level_dbm", "widths")},
        "unvisited": np.flatnonzero(predictor.unvisited),
        "amplitudes": base64.b64encode(zlib.compress(predictor.amplitudes.T.tobytes(), 4)).decode(),
    }


def write_selected_predictor(predictor: Predictor, findings: dict[str, Any], path: PathLike) -> None:
    """Write the findings of a selection, an entry to a line, and then its predictor."""
    content = {"format": SELECTION_FORMAT, "version": SELECTION_VERSION, **findings, "predictor": entry_of(predictor)}
    write_text(path, "{\n" + ",\n".join(f'  "{name}": {to_json(value)}' for name, value in content.items()) + "\n}\n")


def predictor_from(content: Any) -> Predictor:
    """Read what `entry_of` wrote."""
    entry = validated(_Entry, content, "predictor")
    examples, beams = len(entry.level_dbm), len(entry.numbers)
    check_range("the size of the predictor's table", examples * beams, 1, _MAX_CELLS)
    try:
        inflater = zlib.decompressobj()
        table = inflater.decompress(base64.b64decode(entry.amplitudes), examples * beams + 1)
        if len(table) != examples * beams or not inflater.eof:
            raise ValueError(f"it does not hold {examples:,} examples of {beams} beams")
    except (ValueError, zlib.error) as error:
        raise InputError(f"the predictor's table is damaged: {error}") from error
    return Predictor(
        np.frombuffer(table, np.uint8).reshape(beams, examples).T,
        np.array(entry.level_dbm),
        np.isin(np.arange(examples), entry.unvisited),
        np.array(entry.widths),
        np.array(entry.numbers),
        np.array(entry.swept, int),
        np.array(entry.pointing),
        entry.likelihood,
        entry.refine,
        entry.reported,
        entry.has_serving_table,
    )
