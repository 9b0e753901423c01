"""All that a stored codebook says beside its beams."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from beamsmith.antenna.directions import Sector
from beamsmith.antenna.hardware import ANY_RAMP, Hardware, Source
from beamsmith.antenna.impairments import SimulatedFaults
from beamsmith.codebook.codebook import Codebook, Probing, Purpose
from beamsmith.codebook.device import Device
from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.errors import InputError
from beamsmith.core.files import to_json
from beamsmith.core.validation import validated

_MATRICES = {"state_errors": 2, "coupling": 2, "second_factors": 1}  # the hardware's complex parts, and their axes


class _Design(BaseModel, allow_inf_nan=False):
    device_fixed: bool = False
    purpose: Purpose = Purpose()
    probing: Probing | None = None
    simulated_faults: SimulatedFaults | None = None


class _Knowledge(BaseModel, allow_inf_nan=False):
    source: Source | None = None
    ramp_doubt: tuple[float, float] = (0.0, 0.0)
    wiring: list[int] | None = None


def description_of(codebook: Codebook) -> dict[str, Any]:
    """Return all that is stored beside the beams."""
    hardware = codebook.hardware
    known: dict[str, Any] = {"source": hardware.source, "ramp_doubt": hardware.ramp_doubt, "wiring": hardware.wiring}
    known |= {name: pairs_of(values) for name in _MATRICES if (values := getattr(hardware, name)) is not None}
    entries = {
        "device": None if codebook.device == Device() else asdict(codebook.device),
        "calibration": None if codebook.calibration is None else pairs_of(codebook.calibration),
        "hardware": {name: value for name, value in known.items() if value is not None},
        "design": _Design(**{name: getattr(codebook, name) for name in _Design.model_fields}).model_dump(),
        "array": codebook.array.to_json(),
        "provenance": codebook.provenance,
    }
    return {name: value for name, value in entries.items() if value is not None}


def described(written: Codebook, content: dict[str, Any]) -> Codebook:
    """Undo the device's convention in beams that were read as written, and add the rest of `description_of`."""
    device, elements = Device(**content.get("device", {})), written.array.elements
    device.check(elements)
    provenance = content.get("provenance", {})
    if not isinstance(provenance, dict):
        raise InputError("`provenance` must be a JSON object")
    to_json(provenance)  # refuses NaN now, not when the result is written
    content = content if "design" in content else content | _from_version_1(provenance)
    design, hardware = validated(_Design, content["design"], "design"), _hardware(content)
    order = device.order(written.weights.shape[1])
    settings = written.settings and written.settings.rewired(np.argsort(order), device.phase_sign)
    weights = settings.weights if settings else device.meant(written.weights)
    return replace(
        written,
        weights=weights,
        settings=settings,
        provenance=provenance,
        device=device,
        hardware=hardware,
        **dict(design),
    )


def _hardware(content: dict[str, Any]) -> Hardware:
    entry = content.get("hardware", {})
    known = validated(_Knowledge, entry, "hardware")
    parts: dict[str, Any] = {name: complexes_of(entry, name, axes) for name, axes in _MATRICES.items() if name in entry}
    if "calibration" in content:
        parts["factors"] = complexes_of(content, "calibration", 1)
    wiring = None if known.wiring is None else np.array(known.wiring)
    source = known.source or ("measured" if parts else "as drawn")
    return Hardware(**parts, wiring=wiring, source=source, ramp_doubt=known.ramp_doubt)


def _from_version_1(notes: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept these facts in `provenance`, where another tool may use the same names for other things."""
    purpose: dict[str, Any] = {"two_level": "children" in notes}
    if isinstance(notes.get("objective"), str):
        purpose["objective"] = notes["objective"]
    if isinstance(floor := notes.get("coverage_floor"), dict):
        purpose |= {"floor_db": floor.get("gain_db", 0), "sector": {k: floor[k] for k in vars(Sector()) if k in floor}}
    design = {"device_fixed": "device_fixed" in notes, "purpose": purpose}
    if notes.get("method") == "probes":
        design["probing"] = {"reported": notes.get("reported")}
    if isinstance(faults := notes.get("simulated_impairments"), dict):
        design["simulated_faults"] = {"sizes": faults, "seed": faults.get("seed")}
    hardware: dict[str, Any] = {}
    if notes.get("calibration") in ("estimated", "unknown"):
        doubt = ANY_RAMP if notes.get("unvisited_azimuths_deg") is None else 0.0
        hardware = {"source": notes["calibration"], "ramp_doubt": (doubt, doubt)}
    return {"design": design, "hardware": hardware}


def pairs_of(values: Complexes) -> Floats:
    return np.stack([values.real, values.imag], axis=-1)


def complexes_of(content: dict[str, Any], key: str, axes: int) -> Complexes:
    pairs = np.array(content[key], dtype=float)
    if pairs.ndim != axes + 1 or pairs.shape[-1] != 2:
        raise InputError(f"`{key}` must be a {'table' if axes > 1 else 'list'} of [real, imaginary], not {pairs.shape}")
    return pairs.view(complex)[..., 0]
