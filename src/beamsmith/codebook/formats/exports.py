"""Codebooks in the forms that hardware and other tools load."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.description import description_of
from beamsmith.codebook.formats.ns3 import ns3_text
from beamsmith.codebook.formats.radios import oai_text, tmytek_text
from beamsmith.codebook.formats.storage import FORMAT, VERSION, write_codebook
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, to_json, write_text, writing
from beamsmith.io.tables import write_csv

FORMATS = {"csv": ".csv", "npy": ".npy", "mat": ".mat", "ns3": ".txt", "json": ".json", "oai": ".csv", "tmytek": ".csv"}
VARIABLES = {"indices": "phase_indices", "degrees": "phases_deg", "complex": "weights"}
_FIXED_VALUES = {"ns3": "complex", "oai": "complex", "tmytek": "degrees"}


def export_form(codebook: Codebook, path: PathLike, format: str | None, values: str | None) -> tuple[str, str]:
    """Return the format and the kind of values, from the file's name and the codebook where they are not given."""
    suffix = Path(path).suffix.lower()
    by_suffix = next((name for name, own in FORMATS.items() if own == suffix), None)
    format = format.lower() if format else by_suffix
    if format not in FORMATS:
        raise InputError(f"{path}: choose `format=` from {', '.join(FORMATS)}")
    if by_suffix not in (None, "ns3") and suffix != FORMATS[format]:
        raise InputError(f"{path}: is named as {by_suffix}, but `format=` is {format}")
    has_gains = _attenuation_db(codebook) is not None
    natural = _FIXED_VALUES.get(
        format, "complex" if codebook.bits is None or (has_gains and format == "npy") else "indices"
    )
    values = values.lower() if values else natural
    if values not in (allowed := [natural] if format in (*_FIXED_VALUES, "json") else list(VARIABLES)):
        raise InputError(f"`values=` must be {' or '.join(allowed)} for {format}, not {values!r}")
    if values == "indices" and codebook.bits is None:
        raise InputError("these beams are not on a grid of phases; give `bits=` to round them, or `values='complex'`")
    if values != "complex" and (format == "npy" if has_gains else codebook.is_tapered and format != "tmytek"):
        raise InputError(
            f"these beams have tapers or switched-off elements, which {values} lose; use `values='complex'`"
        )
    return format, values


def companion_of(path: PathLike) -> Path:
    """Return the file beside a table of beams that holds what is known of their hardware."""
    return Path(f"{path}.json")


def needs_companion(codebook: Codebook, path: PathLike, format: str) -> bool:
    """Whether this format has no room for the codebook's offsets. An older companion is brought up to date too."""
    differs = not (codebook.hardware.is_drawn and codebook.hardware.directions_known)
    return format in ("csv", "npy", "oai", "tmytek") and (differs or companion_of(path).exists())


def write_beams(
    codebook: Codebook,
    path: PathLike,
    format: str | None = None,
    values: str | None = None,
    max_gain_db: float | None = None,
) -> None:
    """Write one row per beam, as `indices`, `degrees` (0 to 360) or `complex` weights, in the device's convention.

    An ns-3 file is for a simulated array, so it follows the project's convention, which is also ns-3's.
    """
    format, values = export_form(codebook, path, format, values)
    table = _table(codebook, values)
    attenuation_db = None if values == "complex" else _attenuation_db(codebook)
    if format == "json":
        write_codebook(codebook, path)
    elif format == "ns3":
        write_text(path, ns3_text(codebook))
    elif format in ("oai", "tmytek"):
        write_text(path, oai_text(codebook) if format == "oai" else tmytek_text(codebook, max_gain_db))
    elif format == "csv":
        endings = {"indices": [f"index_{codebook.bits}bit"], "degrees": ["deg"], "complex": ["re", "im"]}[values]
        header = [f"element{at}_{ending}" for at in range(table.shape[1]) for ending in endings]
        rows = (table.view(float) if values == "complex" else table).tolist()
        if attenuation_db is not None:
            header += [f"element{at}_attenuation_db" for at in range(table.shape[1])]
            rows = [phases + gains for phases, gains in zip(rows, attenuation_db.tolist(), strict=True)]
        write_csv(path, ["beam", *header], ([beam, *row] for beam, row in enumerate(rows)))
    else:
        with writing(path) as temporary, temporary.open("wb") as stream:
            if format == "npy":
                np.save(stream, table, allow_pickle=False)
            else:
                from scipy.io import savemat

                # Doubles, because MATLAB's integer arithmetic rounds.
                bits = None if values == "complex" and _attenuation_db(codebook) is not None else codebook.bits
                content = {VARIABLES[values]: table + 0.0, "bits": float(bits or 0)}
                content |= {} if attenuation_db is None else {"attenuation_db": attenuation_db}
                description = to_json(description_of(codebook))
                savemat(stream, content | {"format": FORMAT, "version": VERSION, "description": description})
    if needs_companion(codebook, path, format):
        write_codebook(codebook, companion_of(path))


def _attenuation_db(codebook: Codebook) -> Floats | None:
    settings = codebook.settings and codebook.written_settings
    if settings is None or settings.gain_indices is None or not settings.gain_indices.any():
        return None
    return np.asarray(settings.gain_indices * settings.gain_step_db).round(6)


def _table(codebook: Codebook, values: str) -> NDArray[Any]:
    weights = codebook.device.written(codebook.weights)
    if values == "complex":
        return np.ascontiguousarray(weights, dtype=complex)
    if codebook.bits is None:
        return np.asarray(np.angle(weights, deg=True) % 360)
    indices = np.ascontiguousarray(codebook.written_settings.phase_indices)
    return indices if values == "indices" else np.asarray(indices * 360 / 2**codebook.bits)
