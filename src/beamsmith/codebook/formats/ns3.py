"""The text file that ns3-mmwave's `FileBeamformingCodebook` reads. Its element order and phase sign are ours."""

import logging
import re
from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import CROSSED, AntennaArray
from beamsmith.antenna.elements import element_pattern
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.beam_tables import shared_if_equal
from beamsmith.core.arrays import Complexes
from beamsmith.core.errors import InputError
from beamsmith.io.numbers import parse_number

_log = logging.getLogger("beamsmith")
ARRAY_TYPE = "ns3::UniformPlanarArray"
_MODELS = {"isotropic": "ns3::IsotropicAntennaModel", "tr38901": "ns3::ThreeGppAntennaModel"}
_PAIR = re.compile(r"\(([^,()]*),([^,()]*)\)")


def ns3_text(codebook: Codebook) -> str:
    """Return the file's text. ns-3 does not normalise, and aborts on a blank last line.

    It compares the spacings with its own as exact doubles. Two polarisations follow each other, and share the power.
    Its array has no faults, so it gets the weights that the real array radiates, not those that are loaded.
    """
    array = codebook.array
    rows, columns = array.grid_shape or (1, array.elements)
    steps = array.positions_wavelengths - array.positions_wavelengths[0]
    horizontal, vertical = (steps[1, 1] if columns > 1 else 0.5), (steps[columns, 2] if rows > 1 else 0.5)
    if not np.allclose(steps, _grid(rows, columns, horizontal, vertical).positions_wavelengths, atol=1e-3):
        raise InputError("ns-3 takes only evenly spaced rows and columns, which this array does not have")
    element = array.element.to_json()
    model = _MODELS.get(element) if isinstance(element, str) else None
    if model is None:
        _log.warning("ns-3 has no such element pattern, so the file names its isotropic one")
    lines = [
        ARRAY_TYPE,
        f"AntennaElement,{model or _MODELS['isotropic']}",
        f"AntennaVerticalSpacing,{_spacing(vertical)}",
        f"AntennaHorizontalSpacing,{_spacing(horizontal)}",
        f"NumRows,{rows}",
        f"NumColumns,{columns}",
        str(len(codebook)),
        str(array.elements * array.polarisations),
    ]
    sides = [codebook.polarisation(index).radiated_weights for index in range(array.polarisations)]
    beams = (np.hstack(sides) / np.sqrt(len(sides))).round(6) + 0.0
    lines += [";".join(f"({weight.real:.6f},{weight.imag:.6f})" for weight in beam) for beam in beams.tolist()]
    return "\n".join(lines) + "\n"


def _spacing(wavelengths: float) -> str:
    """Write every digit, but not the rounding error of a difference of positions.

    >>> _spacing(0.5), _spacing(0.5357), _spacing(1.1 - 0.4)
    ('0.500', '0.5357', '0.700')
    """
    short = round(wavelengths, 10)
    return np.format_float_positional(short if abs(short - wavelengths) < 1e-13 else wavelengths, min_digits=3)


def parse_ns3(text: str) -> tuple[Complexes, AntennaArray]:
    """Return the weights (beams, elements) and the array."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()][1:]
    settings = dict(line.replace(" ", "").split(",", 1) for _, line in lines if line[0].isalpha() and "," in line)
    names = ("NumRows", "NumColumns", "AntennaHorizontalSpacing", "AntennaVerticalSpacing")
    rows, columns, horizontal, vertical = values = [parse_number(settings.get(name, "")) for name in names]
    for name, value in zip(names, values, strict=True):
        if not 0 < value < 1e6:
            raise InputError(f"needs a line `{name},NUMBER`, with a positive number")
    array = _grid(int(rows), int(columns), horizontal, vertical)
    elements = [name for name, model in _MODELS.items() if model == settings.get("AntennaElement")]
    array = replace(array, element=element_pattern(elements[0])) if elements else array
    sizes, beams = lines[len(settings) : len(settings) + 2], lines[len(settings) + 2 :]
    promised = [parse_number(line) for _, line in sizes]
    array = replace(array, slants_deg=CROSSED) if promised[1:] == [2 * array.elements] else array
    count = array.elements * array.polarisations
    if promised != [len(beams), count]:
        raise InputError(
            f"promises {' × '.join(line[:12] for _, line in sizes) or 'no'} weights, "
            f"but lists {len(beams)} beams for {array.elements} elements"
        )
    weights = []
    for number, line in beams:
        beam = [complex(*map(parse_number, pair)) for pair in _PAIR.findall(line)]
        if len(beam) != count or not np.isfinite(beam).all():
            raise InputError(f"line {number}: needs {count} finite weights, written (re,im);(re,im);...")
        weights.append(beam)
    return shared_if_equal(np.array(weights, complex).reshape(-1, count), array.elements), array


def _grid(rows: int, columns: int, horizontal: float, vertical: float) -> AntennaArray:
    return AntennaArray(AntennaArray.planar(rows, columns, 1.0).positions_wavelengths * [0, horizontal, vertical])
