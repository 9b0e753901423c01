"""Codebooks in the forms that hardware and other tools load."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.description import description_of
from beamsmith.codebook.formats.ns3 import ns3_text
from beamsmith.codebook.formats.storage import FORMAT, VERSION, write_codebook
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, to_json, write_text, writing
from beamsmith.io.tables import write_csv

FORMATS = {"csv": ".csv", "npy": ".npy", "mat": ".mat", "ns3": ".txt", "json": ".json"}
VARIABLES = {"indices": "phase_indices", "degrees": "phases_deg", "complex": "weights"}


def export_form(codebook: Codebook, path: PathLike, format: str | None, values: str | None) -> tuple[str, str]:
    """Return the format and the kind of values, from the file's name and the codebook where they are not given."""
    by_suffix = next((name for name, suffix in FORMATS.items() if suffix == Path(path).suffix.lower()), None)
    format = format.lower() if format else by_suffix
    if format not in FORMATS:
        raise InputError(f"{path}: choose `format=` from {', '.join(FORMATS)}")
    if by_suffix not in (None, "ns3", format):
        raise InputError(f"{path}: is named as {by_suffix}, but `format=` is {format}")
    natural = "complex" if codebook.bits is None or format == "ns3" else "indices"
    values = values.lower() if values else natural
    if values not in (allowed := [natural] if format in ("ns3", "json") else list(VARIABLES)):
        raise InputError(f"`values=` must be {' or '.join(allowed)} for {format}, not {values!r}")
    if values == "indices" and codebook.bits is None:
        raise InputError("these beams are not on a grid of phases; give `bits=` to round them, or `values='complex'`")
    if values == "degrees" and codebook.is_tapered:
        raise InputError("these beams have tapers or switched-off elements, which degrees lose; use `values='complex'`")
    return format, values


def write_beams(codebook: Codebook, path: PathLike, format: str | None = None, values: str | None = None) -> None:
    """Write one row per beam, as `indices`, `degrees` (0 to 360) or `complex` weights, in the device's convention.

    An ns-3 file is for a simulated array, so it follows the project's convention, which is also ns-3's.
    """
    format, values = export_form(codebook, path, format, values)
    table = _table(codebook, values)
    if format == "json":
        write_codebook(codebook, path)
    elif format == "ns3":
        write_text(path, ns3_text(codebook))
    elif format == "csv":
        endings = {"indices": [f"index_{codebook.bits}bit"], "degrees": ["deg"], "complex": ["re", "im"]}[values]
        header = [f"element{at}_{ending}" for at in range(codebook.array.elements) for ending in endings]
        rows = (table.view(float) if values == "complex" else table).tolist()
        write_csv(path, ["beam", *header], ([beam, *row] for beam, row in enumerate(rows)))
    else:
        with writing(path) as temporary, temporary.open("wb") as stream:
            if format == "npy":
                np.save(stream, table, allow_pickle=False)
            else:
                from scipy.io import savemat

                # Doubles, because MATLAB's integer arithmetic rounds.
                content = {VARIABLES[values]: table + 0.0, "bits": float(codebook.bits or 0)}
                description = to_json(description_of(codebook))
                savemat(stream, content | {"format": FORMAT, "version": VERSION, "description": description})


def _table(codebook: Codebook, values: str) -> NDArray[Any]:
    weights = codebook.device.written(codebook.weights)
    if values == "complex":
        return np.ascontiguousarray(weights, dtype=complex)
    if codebook.bits is None:
        return np.asarray(np.angle(weights, deg=True) % 360)
    indices = np.ascontiguousarray(codebook.written_settings.phase_indices)
    return indices if values == "indices" else np.asarray(indices * 360 / 2**codebook.bits)
