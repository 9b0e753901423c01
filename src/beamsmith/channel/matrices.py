"""Channel sets from matrices that other tools saved."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import build_array
from beamsmith.channel.channel_set import ChannelSet, subcarrier_offsets_hz
from beamsmith.channel.options import ChannelOptions
from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.matrices import arrange_axes, check_finite, choose_array, real_values, single_value

AXES = ("user", "subcarrier", "antenna", "polarisation", "element")
_DESCRIPTIONS = ("positions_m", "elements_wavelengths", "frequency_hz", "offsets_hz", "held_out", "los")


def matrix_channels(
    arrays: Mapping[str, NDArray[Any]], array: AntennaArray | None, options: ChannelOptions
) -> ChannelSet:
    """Make a set from a file's named arrays: one complex matrix, and any of the descriptions that go with it.

    `options.axes` names the matrix's axes from `AXES`, plus `part` for (real, imaginary). It is needed unless the
    shape allows only one reading.
    """
    name = choose_array(arrays, options.variable, ["channels"], _DESCRIPTIONS)
    values, axes = arrays[name], options.axes
    frequency_hz = single_value(arrays, "frequency_hz") if "frequency_hz" in arrays else options.frequency_hz
    if "elements_wavelengths" in arrays:
        array = array or AntennaArray(real_values(arrays, "elements_wavelengths"))
        if axes is None and name == "channels" and values.shape[1:] == (array.elements,):
            axes = "user,element"
    array = build_array(replace(options, frequency_hz=frequency_hz), array)
    if array is None:
        raise InputError(f"a matrix {values.shape} does not say what the array is; give it, such as `array='1x32'`")
    sizes = {"element": array.elements, "polarisation": array.polarisations, "part": 2}
    parts = arrange_axes(values, axes or _only_reading(values, array), [*AXES, "part"], sizes)
    if parts.shape[-1] != (1 if np.iscomplexobj(parts) else 2):
        raise InputError(
            f"`{name}` must be complex, with phases; if one axis holds (real, imaginary), call it `part` in `axes=`"
        )
    check_finite(parts, f"`{name}`", [*AXES, "part"])
    matrices = single_precision(parts[..., 0] if parts.shape[-1] == 1 else parts[..., 0] + 1j * parts[..., 1])
    if "offsets_hz" in arrays:
        offsets_hz = stored_offsets_hz(arrays)
    else:
        offsets_hz = band_offsets_hz(matrices.shape[1], options.bandwidth_hz)
    user_array = AntennaArray.planar(1, matrices.shape[2])
    return ChannelSet(matrices, array, frequency_hz, offsets_hz, user_array=user_array, **per_user_values(arrays))


def stored_offsets_hz(arrays: Mapping[str, NDArray[Any]]) -> Floats:
    offsets_hz = real_values(arrays, "offsets_hz").ravel()
    check_range("the number of `offsets_hz`", len(offsets_hz), 1, 8192)
    check_range("the largest of `offsets_hz`", float(np.abs(offsets_hz).max()), 0, 10**12)
    return offsets_hz


def band_offsets_hz(subcarriers: int, bandwidth_hz: float | None) -> Floats:
    """Return the offsets of subcarriers that share `bandwidth_hz` evenly, or else lie 120 kHz apart."""
    if bandwidth_hz is None:
        return subcarrier_offsets_hz(subcarriers)
    if not 1e3 <= bandwidth_hz <= 1e11:
        raise InputError(f"the bandwidth must be in Hz, such as 100e6, not {bandwidth_hz:g}")
    return subcarrier_offsets_hz(subcarriers, bandwidth_hz / max(subcarriers, 1))


def single_precision(values: Complexes) -> Complexes:
    """Return complex64, refusing magnitudes whose powers would overflow or vanish in it."""
    largest = float(np.abs(values).max(initial=0))
    if largest:
        check_range("the largest channel magnitude", largest, 1e-15, 1e15)
    return np.ascontiguousarray(values, dtype=np.complex64)


def per_user_values(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """Return the positions, the held-out split and the line-of-sight flags, where the file has them."""
    found = {}
    if "positions_m" in arrays:
        positions = np.atleast_2d(real_values(arrays, "positions_m"))
        check_finite(positions, "`positions_m`", ["user", "coordinate"])
        found["positions_m"] = np.pad(positions, [(0, 0), (0, 1)]) if positions.shape[1:] == (2,) else positions
    for name in ("held_out", "los"):
        if name in arrays:
            if not np.isin(real_values(arrays, name), (0, 1)).all():
                raise InputError(f"`{name}` must be true or false for each user, not a list of indices")
            found[name] = arrays[name].ravel().astype(bool)
    return found


def _only_reading(values: NDArray[Any], array: AntennaArray) -> str:
    shape = values.squeeze().shape
    if array.elements not in values.shape and array.elements * array.polarisations not in shape:
        raise InputError(f"no axis of the matrix {values.shape} matches the array's {array.elements} elements")
    if array.polarisations == 1 and len(shape) <= 2 and shape.count(array.elements) == 1:
        return ",".join("element" if length == array.elements else "user" for length in shape)
    raise InputError(
        f"the axes of the matrix {values.shape} are ambiguous; name them in order with `axes=`, "
        f"such as user,subcarrier,element (choose from {', '.join(AXES)}, part)"
    )
