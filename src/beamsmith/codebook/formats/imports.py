"""Codebooks from any file: our JSON, CSV or Excel tables, NumPy and MATLAB matrices, and ns-3."""

import json
import logging
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import require_array
from beamsmith.antenna.options import ArrayOptions
from beamsmith.antenna.phases import MAX_BITS, nearest_indices, weights_of
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.codebook.formats.adjusting import adjusted, on_device
from beamsmith.codebook.formats.beam_tables import COLUMNS, Stated, shared_if_equal, table_beams
from beamsmith.codebook.formats.description import described
from beamsmith.codebook.formats.exports import VARIABLES, companion_of
from beamsmith.codebook.formats.ns3 import parse_ns3
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions
from beamsmith.codebook.formats.storage import FORMAT, VERSION, read_codebook
from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_format, reading
from beamsmith.io.matrices import MATRIX_SUFFIXES, arrange_axes, check_finite, choose_array, read_arrays, single_value
from beamsmith.io.tables import WORKBOOK_SUFFIXES, open_table, read_text

_log = logging.getLogger("beamsmith")
_VALUES = ("indices", "degrees", "radians", "complex")
_ON_GRID = 2e-3  # of a weight's size: enough for files with three or four decimals


def read_beams(
    path: PathLike,
    like: Codebook | None = None,
    array: ArrayOptions | None = None,
    device: DeviceOptions | None = None,
    options: BeamFileOptions | None = None,
) -> Codebook:
    """Read a codebook in any format.

    A bare table or matrix holds beams as a device loads them. Its array and device come from `array` and `device`, or
    else from `like`, a codebook for the same hardware. Weights are scaled together so that the largest beam has unit
    power, and beams that lie on a grid of phases get their `bits`. A table that `export` wrote gets its offsets back
    from the companion file beside it.
    """
    array, device, options = array or ArrayOptions(), device or DeviceOptions(), options or BeamFileOptions()
    if Path(path).is_file() and (companion := companion_of(path)).is_file():
        own = read_codebook(companion)
        if _holds(path, own):
            with reading(path, "a codebook"):
                return adjusted(own, like, array, device)
        _log.warning("%s holds other beams than %s, so the offsets in it are not used", companion, path)
    return _read(path, like, array, device, options)


def _holds(path: PathLike, own: Codebook) -> bool:
    """Whether the table holds the beams of `own`, as its device loads them."""
    for options in (
        BeamFileOptions(None, own.bits, "beam,element"),
        BeamFileOptions("degrees", None, "beam,element"),
        BeamFileOptions(None, None, "beam,element"),
    ):
        with suppress(InputError):
            found = _read(path, own, ArrayOptions(), DeviceOptions(), options).weights
            scaled = found * (np.linalg.norm(own.weights) / np.linalg.norm(found))
            if found.shape == own.weights.shape and np.allclose(scaled, own.weights, atol=1e-4):
                return True
    return False


def _read(
    path: PathLike, like: Codebook | None, array: ArrayOptions, device: DeviceOptions, options: BeamFileOptions
) -> Codebook:
    suffix, base = Path(path).suffix.lower(), like.array if like else None
    with reading(path, "a codebook") as file:
        text = "" if suffix in (*MATRIX_SUFFIXES, *WORKBOOK_SUFFIXES) else read_text(file).lstrip()
        arrays = read_arrays(file) if suffix in MATRIX_SUFFIXES else {}
    if suffix == ".json" or text.startswith("{"):
        own = read_codebook(path)
        with reading(path, "a codebook"):
            own = replace(own, weights=own.weights / _excess(own.weights))
            return adjusted(own, like, array, device)
    with reading(path, "a codebook"):
        if text.startswith("ns3::"):
            own = _from_weights(*parse_ns3(text), options.beam_bits)
            return adjusted(own.noting(method="imported", file=file.name), like, array, device)
        if "format" in arrays:
            return adjusted(_exported(arrays), like, array, device)
        drawn = require_array(array, base)
        if arrays or suffix in MATRIX_SUFFIXES:
            return _loaded(_written(*_matrix(arrays, options), drawn, options), like, device, file.name)
    with open_table(path, "a codebook", COLUMNS, header_optional=True) as table:
        return _loaded(_written(*table_beams(table), drawn, options), like, device, file.name)


def _loaded(written: Codebook, like: Codebook | None, device: DeviceOptions, name: str) -> Codebook:
    codebook = on_device(replace(written, device=like.device, hardware=like.hardware) if like else written, device)
    return replace(codebook, weights=codebook.device.meant(written.weights)).noting(method="imported", file=name)


def _exported(arrays: dict[str, NDArray[Any]]) -> Codebook:
    check_format({key: arrays[key].tolist() for key in ("format", "version") if key in arrays}, FORMAT, VERSION)
    if "description" not in arrays:
        raise InputError("`description` is missing")
    content = json.loads(str(arrays["description"]))
    array = AntennaArray.from_json(content["array"])
    values, stated = _matrix({name: np.atleast_2d(values) for name, values in arrays.items()}, BeamFileOptions())
    return described(_written(values, replace(stated, beams_first=True), array, BeamFileOptions()), content)


def _matrix(arrays: dict[str, NDArray[Any]], options: BeamFileOptions) -> tuple[NDArray[Any], Stated]:
    named = [name for name in (*VARIABLES.values(), "matrix") if name in arrays]
    if len(named) == 1 and options.beam_variable is None:
        name = named[0]
    else:
        name = choose_array(arrays, options.beam_variable, ["weights", "codebook"], option="`beam_variable=`")
    check_finite(arrays[name], f"`{name}`")
    kind = next((kind for kind, variable in VARIABLES.items() if variable == name), None)
    bits = int(single_value(arrays, "bits")) if "bits" in arrays else 0
    return arrays[name], Stated(kind, bits or None, attenuation_db=arrays.get("attenuation_db"))


def _written(values: NDArray[Any], stated: Stated, array: AntennaArray, options: BeamFileOptions) -> Codebook:
    """Turn a table of numbers into beams, still in the device's convention."""
    if stated.attenuation_db is not None:
        phases = _written(values, replace(stated, attenuation_db=None), array, options)
        return _attenuated(phases, stated.attenuation_db)
    axes = options.beam_axes or ("beam,element" if stated.beams_first else None)
    if axes == "beam,element" and array.polarisations == 2 and values.shape[1:] == (2 * array.elements,):
        values = shared_if_equal(values, array.elements)
    else:
        values = _beams_first(values, array, axes)
    check_range("the number of beams", len(values), 1, MAX_BEAMS)
    kind, bits = stated.values, stated.bits
    kind = "complex" if np.iscomplexobj(values) else kind
    if options.beam_values not in (None, *_VALUES):
        raise InputError(f"`beam_values=` must be one of {', '.join(_VALUES)}, not {options.beam_values!r}")
    for name, own, given in (("values", kind, options.beam_values), ("bits", bits, options.beam_bits)):
        if own is not None and given is not None and own != given:
            raise InputError(f"says that its {name} are {own}, but `beam_{name}=` is {given}")
    bits = options.beam_bits if bits is None else bits
    kind = kind or options.beam_values or ("indices" if bits is not None else None)
    if kind is None or (kind == "indices" and bits is None):
        raise InputError(
            f"does not say what its numbers ({values.min():g} to {values.max():g}) are; give `beam_bits=` for phase "
            "indices, or `beam_values=` as degrees, radians or complex"
        )
    if kind == "indices" and bits is not None:
        if (values != np.rint(values.astype(float))).any():
            raise InputError("holds fractions, not phase indices; give `beam_values=` as degrees, radians or complex")
        return Codebook.from_indices(values.astype(float).clip(-1e9, 1e9).astype(np.int64), bits, array)
    if kind != "complex":
        values = np.exp(1j * values.astype(float) * (np.pi / 180 if kind == "degrees" else 1))
    return _from_weights(values.astype(complex), array, bits)


def _attenuated(phases: Codebook, attenuation_db: Floats) -> Codebook:
    """Add the attenuators' settings. Their step is the largest that gives them all."""
    if attenuation_db.shape != phases.weights.shape or not (abs(attenuation_db - 150) <= 150).all():
        raise InputError("`attenuation_db` must hold a number from 0 to 300 for each phase")
    counts = np.rint(attenuation_db * 1e6).astype(np.int64)
    step = max(int(np.gcd.reduce(counts, axis=None)), 1)
    if phases.bits is None or step < 1e4 or counts.max() > 255 * step:
        return Codebook(phases.weights * 10 ** (-attenuation_db / 20), phases.array) if counts.any() else phases
    return Codebook.from_settings(Settings(phases.phase_indices, phases.bits, counts // step, step / 1e6), phases.array)


def _beams_first(values: NDArray[Any], array: AntennaArray, axes: str | None) -> NDArray[Any]:
    shape = np.atleast_2d(values.squeeze()).shape
    if axes is None and len(shape) == 2 and shape.count(array.elements) == 1:
        values, axes = values.reshape(shape), "beam,element" if shape[1] == array.elements else "element,beam"
    if array.elements not in (*shape, *values.shape):
        raise InputError(f"holds {' × '.join(map(str, shape))} numbers, but the array has {array.elements} elements")
    if axes is None or not re.fullmatch(r"beam, ?element|element, ?beam", axes):
        raise InputError(f"has shape {shape}; say which way round with `beam_axes='beam,element'` or element,beam")
    return arrange_axes(values, axes, ["beam", "element"], {"element": array.elements})


def _excess(weights: Complexes) -> float:
    """Return the largest beam's norm if that is over 1, as it would beat the equal-gain bound by power alone."""
    check_range("the largest weight", float(np.abs(weights).max()), 1e-30, 1e30)
    largest = float(np.linalg.norm(weights, axis=1).max())
    return largest if largest > 1 + 1e-6 else 1.0


def _from_weights(weights: Complexes, array: AntennaArray, bits: int | None) -> Codebook:
    _excess(Codebook(weights, array).weights)
    weights = weights / np.linalg.norm(weights, axis=1).max()
    for candidate in range(1, MAX_BITS + 1) if bits is None else [bits]:
        rounded = weights_of(nearest_indices(weights, candidate), candidate)
        if np.abs(rounded - weights).max() * np.sqrt(array.elements) < _ON_GRID:
            return Codebook(rounded, array, candidate)
    if bits is not None:
        raise InputError(f"holds beams that {bits}-bit phase shifters cannot make; leave out `beam_bits=`")
    return Codebook(weights, array)
