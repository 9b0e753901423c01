"""The JSON file that holds a codebook or a set of probes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.description import complexes_of, described, description_of, pairs_of
from beamsmith.codebook.formats.predictors import SELECTION_FORMAT, SELECTION_VERSION, entry_of, predictor_from
from beamsmith.codebook.prediction.predictor import Predictor
from beamsmith.core.errors import InputError, check_range, naming
from beamsmith.core.files import PathLike, check_format, reading, to_json, write_text

FORMAT = "beamsmith-codebook"
VERSION = 2
_MAX_BYTES = 1 << 30
_SERVING = "serving_"


def write_codebook(codebook: Codebook, path: PathLike) -> None:
    """Write JSON with one beam to a line, so that the file can be read and compared by eye.

    The beams are written as the device loads them, like every export, so that no way of loading them is wrong.
    Beside `format` "beamsmith-codebook" and `version`, the keys are:

    - `bits` and `phase_indices`, with a row of settings for each beam. Continuous phases are stored as `weights`
      instead. Every complex number in the file is a [real, imaginary] pair.
    - `gain_indices` and `gain_step_db`, for any attenuators' steps below full power.
    - `array`: a name such as "1x32", or `positions_wavelengths`, `element` and `slants_deg`.
    - `device`: the `element_order` and `phase_sign` in which the beams are stored.
    - `calibration`: each element's offset.
    - `hardware`: the `source` of those offsets, and any `state_errors`, `coupling`, `second_factors` and `wiring`.
      `ramp_doubt` is the most by which direction cosines may be shifted.
    - `design`: the choices that later commands respect (`purpose`, `probing`, `device_fixed`, `simulated_faults`).
    - `provenance`: how the beams were made, with the `estimate` of their gain, `coverage_floor` and `conditions`.
    - `serving_phase_indices` and `predictor`, for the narrow beams and the `Predictor` among them.
    """
    entries = {"format": to_json(FORMAT), "version": to_json(VERSION), "bits": to_json(codebook.bits)}
    for key, beams in tables_of(codebook).items():
        entries[key] = "[\n    " + ",\n    ".join(map(to_json, beams)) + "\n  ]" if np.ndim(beams) else to_json(beams)
    entries |= {name: to_json(value) for name, value in (description_of(codebook) | prediction_of(codebook)).items()}
    write_text(path, "{\n" + ",\n".join(f'  "{name}": {text}' for name, text in entries.items()) + "\n}\n")


def tables_of(codebook: Codebook) -> dict[str, Any]:
    """Return the entries of `beams_of`, for the serving beams too if there are any."""
    serving = beams_of(codebook.serving) if codebook.prediction else {}
    return beams_of(codebook) | {_SERVING + key: beams for key, beams in serving.items()}


def prediction_of(codebook: Codebook) -> dict[str, Any]:
    """Return the entry that holds the predictor, if there is one."""
    return {"predictor": entry_of(codebook.predictor)} if codebook.prediction else {}


def beams_of(codebook: Codebook) -> dict[str, Any]:
    """Return the entries that hold the beams, as the device loads them."""
    if codebook.bits is None:
        return {"weights": pairs_of(codebook.device.written(codebook.weights))}
    settings = codebook.written_settings
    gains = {"gain_indices": settings.gain_indices, "gain_step_db": settings.gain_step_db}
    return {"phase_indices": settings.phase_indices} | ({} if settings.gain_indices is None else gains)


def read_codebook(path: PathLike) -> Codebook:
    """Read a codebook or probes file."""
    with reading(path, "a codebook") as file:
        content = _content(file)
        check_format(content, FORMAT, VERSION)
        return codebook_from(content)


def read_predictor(path: PathLike) -> Predictor:
    """Read the predictor from a file that `fit`, `learn` or `select` wrote with one."""
    with reading(path, "a predictor") as file:
        content = _content(file)
        selected = content.get("format") == SELECTION_FORMAT
        check_format(content, *((SELECTION_FORMAT, SELECTION_VERSION) if selected else (FORMAT, VERSION)))
        if "predictor" not in content:
            raise InputError("has no predictor; make one by giving `predict=True` to fit, learn or select")
        return predictor_from(content["predictor"]) if selected else codebook_from(content).predictor


def _content(file: Path) -> dict[str, Any]:
    check_range("the file's size in bytes", file.stat().st_size, 0, _MAX_BYTES)
    content = json.loads(file.read_bytes())
    if not isinstance(content, dict):
        raise InputError("a codebook is a JSON object with `format`, `version`, `array` and its beams")
    return content


def _with_prediction(swept: Codebook, content: dict[str, Any]) -> Codebook:
    tables = {key.removeprefix(_SERVING): beams for key, beams in content.items() if key.startswith(_SERVING)}
    with naming("the serving beams"):
        serving = _beams_from({key: content[key] for key in content.keys() - beams_of(swept)} | tables)
    return swept.predicting(serving.weights, predictor_from(content["predictor"]))


def codebook_from(content: dict[str, Any]) -> Codebook:
    """Read `bits` and the entries of `tables_of`, `description_of` and `prediction_of`."""
    return _with_prediction(_beams_from(content), content) if "predictor" in content else _beams_from(content)


def _beams_from(content: dict[str, Any]) -> Codebook:
    try:
        array = AntennaArray.from_json(_entry(content, "array"))
    except KeyError as error:
        raise InputError(f"`array` has no {error}") from error
    if "weights" in content:
        return described(Codebook(complexes_of(content, "weights", 2), array), content)
    bits = _entry(content, "bits")
    if type(bits) is not int:
        raise InputError(f"`bits` must be a whole number, not {bits!r}")
    beams = _entry(content, "phase_indices")
    ports = array.elements
    ports *= array.polarisations if any(isinstance(beam, list) and len(beam) == 2 * ports for beam in beams) else 1
    for index, beam in enumerate(beams):
        if not isinstance(beam, list) or len(beam) != ports:
            raise InputError(f"beam {index} must list one phase index for each of {ports} elements")
    gains = (np.array(content["gain_indices"]), _entry(content, "gain_step_db")) if "gain_indices" in content else ()
    return described(Codebook.from_settings(Settings(np.array(beams), bits, *gains), array), content)


def _entry(content: dict[str, Any], key: str) -> Any:
    if key not in content:
        raise InputError(f"`{key}` is missing")
    return content[key]
