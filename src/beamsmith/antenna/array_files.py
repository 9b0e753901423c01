"""Arrays from the user's description: element positions and measured calibration offsets."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import CROSSED, AntennaArray
from beamsmith.antenna.elements import element_pattern
from beamsmith.antenna.options import ArrayOptions
from beamsmith.antenna.pattern_files import read_pattern
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.io.columns import Table
from beamsmith.io.matrices import MATRIX_SUFFIXES, check_finite, choose_array, read_arrays, real_values
from beamsmith.io.tables import open_table

_log = logging.getLogger("beamsmith")
_METRES_PER_UNIT = {"wavelengths": None, "m": 1.0, "cm": 1e-2, "mm": 1e-3}
_UNIT_NAMES = {"wavelengths": "(wavelengths?|lambda|λ)", "m": "m", "cm": "cm", "mm": "mm", "": ""}
_ELEMENT = "(element|elem|port|antenna|ant|channel|ch)_(id|idx|index|number|num|no)?|index"
_PHASE, _GAIN = "phase_(offset|error)?", "(gain|amplitude|magnitude)_(offset|error)?"
_REAL, _IMAGINARY = "re(al)?", "im(ag|aginary)?"


def build_array(options: ArrayOptions, base: AntennaArray | None = None) -> AntennaArray | None:
    """Return the array that `options` describe. What they leave open comes from `base`, such as a file's own array."""
    if options.frequency_hz is not None:
        check_frequency(options.frequency_hz)
    is_grid = options.array is not None and not _names_a_file(options.array)
    if options.spacing_wavelengths is not None and not is_grid:
        raise InputError("`spacing_wavelengths=` goes with an array given as ROWSxCOLS")
    array = base
    if options.array is not None:
        if is_grid:
            spacing = options.spacing_wavelengths
            array = AntennaArray.parse(options.array, 0.5 if spacing is None else spacing)
            if base is not None and spacing is None and str(base) == str(array):
                array = base
        else:
            array = read_positions(options.array, options.position_unit, options.frequency_hz)
        array = replace(array, element=(base or array).element)
    if array is None:
        return None
    if (name := options.element) is not None:
        from_file = _names_a_file(name)
        pattern = read_pattern(name, options.frequency_hz, options.element_axes) if from_file else element_pattern(name)
        array = replace(array, element=pattern)
    return replace(array, slants_deg=CROSSED) if options.dual_polarised else array


def require_array(options: ArrayOptions, base: AntennaArray | None = None) -> AntennaArray:
    """Like `build_array`, where there must be one."""
    array = build_array(options, base)
    if array is None:
        raise InputError("the array is not known; give it, such as `array='1x32'`")
    return array


def check_frequency(frequency_hz: float) -> None:
    """Refuse a carrier that cannot be in hertz."""
    if not 1e6 <= frequency_hz <= 1e13:
        raise InputError(f"the carrier frequency must be in Hz, such as 28e9, not {frequency_hz:g}")


def _names_a_file(text: str) -> bool:
    return bool(Path(text).suffix) or len(Path(text).parts) > 1


def read_positions(path: PathLike, unit: str | None = None, frequency_hz: float | None = None) -> AntennaArray:
    """Read element positions: columns such as `y_mm` and `z_mm`, or a bare table or matrix of (x, y, z) in `unit`."""
    if Path(path).suffix.lower() in MATRIX_SUFFIXES:
        with reading(path, "element positions") as file:
            arrays = read_arrays(file)
            name = choose_array(arrays, None, ["elements_wavelengths", "positions_wavelengths", "positions"])
            values = real_values(arrays, name)
            if values.ndim != 2 or 3 not in values.shape:
                raise InputError(f"`{name}` must be shaped (elements, 3), not {values.shape}")
            check_finite(values, f"`{name}`")
            unit = "wavelengths" if name.endswith("wavelengths") else unit
            return _array_at(values if values.shape[1] == 3 else values.T, unit, frequency_hz)
    names = [f"{axis}_{suffix}" for axis in "xyz" for suffix in _UNIT_NAMES.values()]
    with open_table(path, "element positions", [*names, _ELEMENT], header_optional=True) as table:
        if not table.has_header:
            if len(table.names) != 3:
                raise InputError(f"needs a header such as `y_mm,z_mm`, or three columns, not {len(table.names)}")
            return _array_at(np.stack([table.numbers(at) for at in range(3)], axis=1), unit, frequency_hz)
        units = [name for name, suffix in _UNIT_NAMES.items() if table.matching(f"[xyz]_{suffix}")]
        if len(units) != 1:
            raise InputError("needs columns `x`, `y` and `z` (or some of them) in one unit, such as `y_mm` and `z_mm`")
        columns = [table.find(f"{axis}_{_UNIT_NAMES[units[0]]}") for axis in "xyz"]
        if columns[0] is not None and columns[2] is None:
            raise InputError(
                "has x but no z, as if the panel faced +z; here it faces +x, so call its columns `y` (across) and "
                "`z` (up), or add a `z` of zeros if the elements do lie flat"
            )
        values = np.stack([np.zeros(len(table)) if at is None else table.numbers(at) for at in columns], axis=1)
        table.describe(f"{len(table)} element positions, in {units[0] or unit}")
        return _array_at(values[_element_rows(table)], units[0] or unit, frequency_hz)


def _array_at(positions: Floats, unit: str | None, frequency_hz: float | None) -> AntennaArray:
    if unit not in _METRES_PER_UNIT:
        raise InputError(f"does not say its unit; give `position_unit=` as {', '.join(_METRES_PER_UNIT)}")
    if metres := _METRES_PER_UNIT[unit]:
        if frequency_hz is None:
            raise InputError(f"gives positions in {unit}, so it needs the carrier: give `frequency_hz=`, such as 28e9")
        positions = positions * (metres * frequency_hz / SPEED_OF_LIGHT_M_S)
    check_range("the largest coordinate in wavelengths", float(np.abs(positions).max()), 0, 10**9)
    array = AntennaArray(positions)
    _, first, inverse = np.unique(array.positions_wavelengths.round(2) + 0.0, True, True, axis=0)
    twins = np.flatnonzero(first[inverse.ravel()] != np.arange(array.elements))
    if len(twins):
        raise InputError(
            f"elements {first[inverse.ravel()[twins[0]]]} and {twins[0]} are in one place; check the unit, "
            "and list a dual-polarised pair once, with `dual_polarised=True`"
        )
    depth, width, height = np.ptp(positions, axis=0)
    if depth > 0 and (depth >= max(width, height) or min(width, height) == 0):
        _log.warning("the elements spread along x, but an array faces +x: a flat panel lies in the y-z plane")
    return array


def _element_rows(table: Table) -> Ints:
    """Return the rows in the order of their element numbers, which may start at 0 or 1."""
    column = table.find(_ELEMENT)
    if column is None:
        return np.arange(len(table))
    numbers = table.integers(column)
    rows = np.argsort(numbers, kind="stable")
    wrong = numbers[rows] != np.arange(len(table)) + (numbers.min() == 1)
    if wrong.any():
        table.refuse(np.arange(len(table)) == rows[wrong.argmax()], column, "is a repeat, or follows a missing number")
    return rows


def read_calibration(path: PathLike, elements: int) -> Complexes:
    """Read the factor by which each element's signal differs from the drawing, scaled to a mean power of 1.

    A table has `phase_deg` or `phase_rad` and optionally `gain_db`, or `real` and `imag`. A matrix is complex.
    """
    if Path(path).suffix.lower() in MATRIX_SUFFIXES:
        with reading(path, "calibration offsets") as file:
            arrays = read_arrays(file)
            factors = arrays[choose_array(arrays, None, ["calibration"])].squeeze()
            if not np.iscomplexobj(factors):
                raise InputError("must hold one complex factor per element; real numbers could be gains or phases")
            check_finite(factors, "the calibration", ["element"])
            return _scaled(factors, elements)
    names = ["phase_deg", "gain_db", f"{_PHASE}_(deg|degrees|rad|radians)?", f"{_GAIN}_(db)?", _REAL, _IMAGINARY]
    with open_table(path, "calibration offsets", [*names, _ELEMENT]) as table:
        if table.find(_REAL) is not None:
            factors = table.numbers(_REAL) + 1j * table.numbers(table.require("imag", _IMAGINARY))
            return _scaled(factors[_element_rows(table)], elements)
        for column in table.matching(f"{_PHASE}|(?!{_GAIN}_db$)(gain|amp|mag|atten).*"):
            raise InputError(
                f"column `{table.names[column]}` has no known unit; call it `phase_deg`, `phase_rad` or `gain_db`"
            )
        radians = table.find(f"{_PHASE}_(rad|radians)")
        if radians is None:
            phases = np.radians(table.numbers(table.require("phase_deg", f"{_PHASE}_(deg|degrees)")))
        else:
            phases = table.numbers(radians)
        gains_db: Floats = np.zeros(len(table))
        if (gain := table.find(f"{_GAIN}_db")) is not None:
            gains_db = table.numbers(gain, within=(-200, 200))
        in_what = f"{'degrees' if radians is None else 'radians'}{'' if gain is None else ' and dB'}"
        table.describe(f"offsets of {len(table)} elements, in {in_what}")
        turns: Complexes = np.exp(1j * phases, dtype=complex)
        return _scaled((turns * 10 ** (gains_db / 20))[_element_rows(table)], elements)


def _scaled(factors: Complexes, elements: int) -> Complexes:
    if factors.shape != (elements,):
        raise InputError(f"lists {' × '.join(map(str, factors.shape))} offsets, but the array has {elements} elements")
    check_range("the largest factor", float(np.abs(factors).max()), 1e-30, 1e30)
    return np.asarray(factors.astype(complex) / np.sqrt(np.mean(np.abs(factors.astype(complex)) ** 2)))
