"""The JSON file that holds a codebook or a set of probes."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.phases import nearest_indices
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.device import Device
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_format, reading, to_json, write_text

FORMAT = "beamsmith-codebook"
VERSION = 1
_MAX_BYTES = 1 << 30


def write_codebook(codebook: Codebook, path: PathLike) -> None:
    """Write one beam per line, so that the file can be read and compared by eye.

    The beams are written as the device loads them, like every export, so that no way of loading them is wrong.
    """
    weights = codebook.device.written(codebook.weights)
    beams: Floats | Ints
    if codebook.bits is None:
        key, beams = "weights", _pairs(weights)
    else:
        key, beams = "phase_indices", nearest_indices(weights, codebook.bits)
    entries = {
        "format": to_json(FORMAT),
        "version": to_json(VERSION),
        "bits": to_json(codebook.bits),
        key: "[\n    " + ",\n    ".join(map(to_json, beams)) + "\n  ]",
    }
    entries |= {name: to_json(value) for name, value in description_of(codebook).items()}
    write_text(path, "{\n" + ",\n".join(f'  "{name}": {text}' for name, text in entries.items()) + "\n}\n")


def description_of(codebook: Codebook) -> dict[str, Any]:
    """Return all that is stored beside the beams."""
    entries = {
        "device": None if codebook.device == Device() else asdict(codebook.device),
        "calibration": None if codebook.calibration is None else _pairs(codebook.calibration),
        "array": codebook.array.to_json(),
        "provenance": codebook.provenance,
    }
    return {name: value for name, value in entries.items() if value is not None}


def described(written: Codebook, content: dict[str, Any]) -> Codebook:
    """Undo the device's convention in beams that were read as written, and add the rest of `description_of`."""
    device = Device(**content.get("device", {}))
    device.check(written.array.elements)
    calibration = _complexes(content, "calibration", 1) if "calibration" in content else None
    provenance = content.get("provenance", {})
    if not isinstance(provenance, dict):
        raise InputError("`provenance` must be a JSON object")
    to_json(provenance)  # refuses NaN now, not when the result is written
    return Codebook(device.meant(written.weights), written.array, written.bits, provenance, device, calibration)


def read_codebook(path: PathLike) -> Codebook:
    """Read a codebook or probes file."""
    with reading(path, "a codebook") as file:
        check_range("the file's size in bytes", file.stat().st_size, 0, _MAX_BYTES)
        content = json.loads(file.read_bytes())
        if not isinstance(content, dict):
            raise InputError("a codebook is a JSON object with `format`, `version`, `array` and its beams")
        check_format(content, FORMAT, VERSION)
        try:
            array = AntennaArray.from_json(_entry(content, "array"))
        except KeyError as error:
            raise InputError(f"`array` has no {error}") from error
        if "weights" in content:
            return described(Codebook(_complexes(content, "weights", 2), array), content)
        bits = _entry(content, "bits")
        if type(bits) is not int:
            raise InputError(f"`bits` must be a whole number, not {bits!r}")
        beams = _entry(content, "phase_indices")
        for index, beam in enumerate(beams):
            if not isinstance(beam, list) or len(beam) != array.elements:
                raise InputError(f"beam {index} must list one phase index for each of {array.elements} elements")
        return described(Codebook.from_indices(np.array(beams), bits, array), content)


def _pairs(values: Complexes) -> Floats:
    return np.stack([values.real, values.imag], axis=-1)


def _complexes(content: dict[str, Any], key: str, axes: int) -> Complexes:
    pairs = np.array(content[key], dtype=float)
    if pairs.ndim != axes + 1 or pairs.shape[-1] != 2:
        raise InputError(f"`{key}` must be {'beams × ' * (axes - 1)}elements × [real, imaginary], not {pairs.shape}")
    return pairs.view(complex)[..., 0]


def _entry(content: dict[str, Any], key: str) -> Any:
    if key not in content:
        raise InputError(f"`{key}` is missing")
    return content[key]
