"""Groups of options that describe a user's files and hardware, for any command to offer."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

from beamsmith.cli.flags import flag_of
from beamsmith.cli.help import Heading

# heading: {field: (what the help shows for its value, help)}
_HELP: dict[Heading, dict[str, tuple[str | None, str]]] = {
    Heading.ARRAY: {
        "array": ("ARRAY", "ROWSxCOLS, ROWSxCOLSx2 (dual-polarised), or a file of element positions."),
        "spacing_wavelengths": ("WAVELENGTHS", "Element spacing of a ROWSxCOLS array. [default: 0.5]"),
        "element": (
            "NAME|FILE",
            "isotropic, back-baffled, tr38901, bowtie, or a file: MSI Planet, HFSS .ffd, or cuts as CSV.",
        ),
        "element_axes": ("FRONT,UP", "The HFSS model's axes that face front and up, such as z,y."),
        "position_unit": ("UNIT", "Unit of element positions, if the file does not say: wavelengths, m, cm or mm."),
        "dual_polarised": (None, "Put a ±45° pair of elements at each position."),
        "frequency_hz": ("HZ", "Carrier frequency, such as 28e9, if the file does not say."),
    },
    Heading.MATRIX: {
        "axes": (
            "NAMES",
            "A bare matrix's axes in order, from user, subcarrier, antenna, polarisation, element, part.",
        ),
        "variable": ("NAME", "The matrix to read, if the file holds several."),
        "bandwidth_hz": ("HZ", "The band that the subcarriers span, such as 100e6."),
    },
    Heading.SOURCE: {
        "base_station": ("ID", "The base station to import, if the source has several."),
        "user_set": ("ID", "One receiver set of a DeepMIMO v4 scenario. [default: all users]"),
        "users": ("N", "Keep a random sample of the users; for TR 38.901, draw this many. [default: all, or 2000]"),
        "subcarriers": ("N", "Subcarriers that RSRP averages; 1 is narrowband. [default: 127, 120 kHz apart]"),
        "bearing_deg": ("DEG", "Where the array faces, clockwise from north (+y). [default: 90, along +x]"),
        "azimuth_deg": ("DEG", "Where the array faces, from +x toward +y, in place of --bearing."),
        "downtilt_deg": ("DEG", "Mechanical tilt below the horizon. [default: 0]"),
        "user_array": ("ARRAY", "Each user's array, such as 1x4. [default: one antenna]"),
        "carrier_phase": ("included|missing", "Whether the gains hold exp(-j2πfτ), if the file leaves that open."),
        "polarimetric": (None, "Sionna's paths were traced between single VH antennas."),
        "radius_m": ("METRES", "TR 38.901: the sector's radius. [default: 200]"),
        "height_m": ("METRES", "TR 38.901: the mast's height. [default: 25 in UMa, 10 in UMi]"),
        "indoor_share": ("SHARE", "TR 38.901: the share of users indoors. [default: 0]"),
    },
    Heading.DEVICE: {
        "element_order": (
            "ORDER",
            "The device's element order: row-major, column-major, flip-rows, flip-columns, reversed, serpentine or "
            "matlab (join with commas), a list of element numbers, or a file with one.",
        ),
        "phase_sign": ("1|-1", "-1 if a larger phase setting delays the signal on this device."),
        "calibration": ("FILE", "Offsets of the elements: phase_deg and optionally gain_db, or an earlier codebook."),
    },
    Heading.BEAM_FILE: {
        "beam_values": ("KIND", "What a bare table of beams holds: indices, degrees, radians or complex."),
        "beam_bits": ("BITS", "Bits of the phase indices in a bare table of beams."),
        "beam_axes": ("NAMES", "beam,element or element,beam, for a square table of beams."),
        "beam_variable": ("NAME", "The matrix of beams to read, if the file holds several."),
    },
    Heading.LOG: {
        "first_beam": ("N", "The log's number for the first beam. [default: 0, if the log shows it]"),
        "unit": (
            "UNIT",
            "Unit of the log's levels: dbm, mw, w, linear (any scale), or code (NR's 0 to 127). [default: dbm]",
        ),
        "cell": ("ID", "Use only this cell's rows of the log."),
        "carrier": ("FREQUENCY", "Use only this carrier's rows of the log: 3600MHz, or as the log writes it."),
        "repeats": ("average|split", "Whether a user id that repeats beams stayed in one place, or made a journey."),
        "missing": ("MARK", "What the log writes for no measurement, such as -999 or -1,255."),
        "user_column": ("NAME", "The log's column that says which rows make one sweep."),
        "pass_column": ("NAME", "The log's column that numbers the drive passes."),
        "beam_column": ("NAME", "The log's column of beam numbers."),
        "level_column": ("NAME", "The log's column of levels."),
    },
    Heading.TABLES: {"sheet": ("NAME", "The sheet of a workbook that has several.")},
}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a dataclass parameter, such as `log: LogOptions`, as an option, and pass it on filled.

    Put it under `@app.command()`. Groups have no default, so they come before the optional parameters.
    A field that the command also declares as a parameter is shared with it.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation for name, parameter in parameters.items() if is_dataclass(parameter.annotation)
    }
    own = {name: parameter for name, parameter in parameters.items() if name not in groups}
    offered = {name: parameter.replace(kind=parameter.KEYWORD_ONLY) for name, parameter in own.items()}
    for field in (field for group in groups.values() for field in fields(group) if field.name not in offered):
        offered[field.name] = inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=_as_option(field)
        )

    @wraps(command)
    def run(**given: Any) -> None:
        filled = {name: group(**{f.name: given[f.name] for f in fields(group)}) for name, group in groups.items()}
        command(**{name: given[name] for name in own}, **filled)

    vars(run)["__signature__"] = inspect.Signature(list(offered.values()))
    run.__annotations__ = {name: parameter.annotation for name, parameter in offered.items()}
    return run


def _as_option(field: Field[Any]) -> Any:
    """The library's groups know nothing of the command, so their help is in `_HELP`. Blocks bring their own."""
    if get_origin(field.type) is Annotated:
        return field.type
    heading = next(heading for heading, helps in _HELP.items() if field.name in helps)
    metavar, text = _HELP[heading][field.name]
    option = heading.option(flag_of(field.name), metavar=metavar, help=text, show_default=False)
    return Annotated[(get_args(field.type) or [field.type])[0], option]
