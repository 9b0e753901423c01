"""The JSON file that holds a codebook or a set of probes."""

import json
from typing import Any

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_format, reading, to_json, write_text

FORMAT = "beamsmith-codebook"
VERSION = 1
_MAX_BYTES = 1 << 30


def write_codebook(codebook: Codebook, path: PathLike) -> None:
    """Write one beam per line, so that the file can be read and compared by eye."""
    if codebook.bits is None:
        key, beams = "weights", np.stack([codebook.weights.real, codebook.weights.imag], axis=-1)
    else:
        key, beams = "phase_indices", codebook.phase_indices
    entries = {
        "format": to_json(FORMAT),
        "version": to_json(VERSION),
        "bits": to_json(codebook.bits),
        key: "[\n    " + ",\n    ".join(map(to_json, beams)) + "\n  ]",
        "array": to_json(codebook.array.to_json()),
        "provenance": to_json(codebook.provenance),
    }
    write_text(path, "{\n" + ",\n".join(f'  "{name}": {text}' for name, text in entries.items()) + "\n}\n")


def read_codebook(path: PathLike) -> Codebook:
    """Read a codebook or probes file."""
    with reading(path, "a codebook") as file:
        check_range("the file's size in bytes", file.stat().st_size, 0, _MAX_BYTES)
        content = json.loads(file.read_bytes())
        if not isinstance(content, dict):
            raise InputError("a codebook is a JSON object with `format`, `version`, `array` and its beams")
        check_format(content, FORMAT, VERSION)
        array = AntennaArray.from_json(_entry(content, "array"))
        provenance = dict(content.get("provenance", {}))
        if "weights" in content:
            pairs = np.array(content["weights"], dtype=float)
            if pairs.ndim != 3 or pairs.shape[2] != 2:
                raise InputError(f"`weights` must be beams × elements × [real, imaginary], not {pairs.shape}")
            return Codebook(pairs.view(complex)[..., 0], array, None, provenance)
        bits = _entry(content, "bits")
        if not isinstance(bits, int):
            raise InputError(f"`bits` must be a whole number, not {bits!r}")
        beams = _entry(content, "phase_indices")
        for index, beam in enumerate(beams):
            if not isinstance(beam, list) or len(beam) != array.elements:
                raise InputError(f"beam {index} must list one phase index for each of {array.elements} elements")
        return Codebook.from_indices(np.array(beams), bits, array).noting(**provenance)


def _entry(content: dict[str, Any], key: str) -> Any:
    if key not in content:
        raise InputError(f"`{key}` is missing")
    return content[key]
