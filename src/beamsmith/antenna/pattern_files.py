"""Element patterns from MSI Planet files, HFSS far-field files and tables."""

import logging
import re

import numpy as np

from beamsmith.antenna import pattern_cuts
from beamsmith.antenna.elements import TablePattern
from beamsmith.antenna.geometry import angles_rad, unit_vectors
from beamsmith.antenna.pattern_cuts import AZIMUTH_DEG, DIPOLE_DBI, ZENITH_DEG, Cut
from beamsmith.core.arrays import Floats, from_db, to_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.io.columns import Table
from beamsmith.io.numbers import parse_number
from beamsmith.io.tables import WORKBOOK_SUFFIXES, open_table, read_text

_log = logging.getLogger("beamsmith")
_MAX_BYTES = 1 << 29
_DEPTH_DB = 80.0  # nulls are cut off this far below the peak, as the table is interpolated in dB
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_FREE_SPACE_OHM = 376.730


def read_pattern(path: PathLike, frequency_hz: float | None = None, axes: str | None = None) -> TablePattern:
    """Read an HFSS `.ffd` file, a table of gains, or an MSI Planet file (`.msi`, `.pln` or any name), onto a 1° grid.

    `frequency_hz` picks the nearest of a file's frequencies. `axes`, such as "z,y" or "-x,z", names the model's
    axes that face front and up. By default front is the axis nearest to the beam, and up is z, or y if z is front.
    """
    with reading(path, "an element pattern") as file:
        check_range("the size in bytes", file.stat().st_size, 0, _MAX_BYTES)
        suffix = file.suffix.lower()
        text = "" if suffix in WORKBOOK_SUFFIXES else read_text(file)
        if suffix not in _TABLE_SUFFIXES or re.search(r"(?im)^\s*horizontal\s*\d*\s*$", text):
            lines = [(number, line.split()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
            return _pattern(_hfss(lines, frequency_hz, axes) if suffix == ".ffd" else _planet(lines))
    with open_table(path, "an element pattern", pattern_cuts.COLUMNS) as whole:
        table = pattern_cuts.at_frequency(whole, frequency_hz)
        sphere = _sphere(table, axes)
        return _pattern(pattern_cuts.cuts_of(table) if sphere is None else sphere)


def _pattern(gain_dbi: Floats) -> TablePattern:
    check_range("the peak gain in dBi", float(gain_dbi.max()), -60, 70)
    return TablePattern(np.maximum(gain_dbi, gain_dbi.max() - _DEPTH_DB).round(2))


def _sphere(table: Table, axes: str | None) -> Floats | None:
    """Read a table with a row for every pair of θ and φ, or of elevation and azimuth. Return None for cuts."""
    up, across = (
        table.find(pattern_cuts.THETA, pattern_cuts.ELEVATION),
        table.find(pattern_cuts.PHI, pattern_cuts.AZIMUTH),
    )
    if up is None or across is None:
        return None
    is_elevation = up in table.matching(pattern_cuts.ELEVATION)
    thetas, rows = np.unique(90 - table.numbers(up) if is_elevation else table.numbers(up), return_inverse=True)
    phis, columns = np.unique(table.numbers(across), return_inverse=True)
    if min(len(thetas), len(phis)) < 5 or len(thetas) * len(phis) != len(table):
        return None
    gain = np.zeros((len(thetas), len(phis)))
    gain[rows, columns] = from_db(pattern_cuts.gains_dbi(table, table.require(*pattern_cuts.GAINS)))
    table.describe(f"{len(thetas)} × {len(phis)} directions")
    return _turned(thetas, phis, gain, axes or ("x,z" if is_elevation else None))


def _numbers(lines: list[tuple[int, list[str]]], width: int, what: str) -> Floats:
    for number, words in lines:
        if len(words) != width:
            raise InputError(f"line {number}: needs {what}, not {' '.join(words)[:60]!r}")
    values = np.array([parse_number(word) for _, words in lines for word in words]).reshape(-1, width)
    if not np.isfinite(values).all():
        number, words = lines[np.isfinite(values).all(axis=1).argmin()]
        raise InputError(f"line {number}: needs {what} as finite numbers, not {' '.join(words)[:60]!r}")
    return values


def _planet(lines: list[tuple[int, list[str]]]) -> Floats:
    """The cuts list attenuations, with azimuth clockwise and the vertical angle downward."""
    keywords = {words[0].upper(): at for at, (_, words) in enumerate(lines) if words[0][0].isalpha()}
    for keyword in ("GAIN", "HORIZONTAL", "VERTICAL"):
        if keyword not in keywords:
            raise InputError(f"has no {keyword} line, so it is not an MSI Planet file (an HFSS file must end in .ffd)")
    number, words = lines[keywords["GAIN"]]
    gain = re.fullmatch(r"([-+]?\d+(?:[.,]\d*)?)\(?(dbi|dbd|)\)?", "".join(words[1:]).lower())
    if not gain:
        raise InputError(f"line {number}: GAIN needs a number in dBd or dBi, not {' '.join(words[1:])[:60]!r}")

    peak_dbi = parse_number(gain[1]) + (0 if gain[2] == "dbi" else DIPOLE_DBI)

    def cut(keyword: str, sense: int) -> Cut:
        start = keywords[keyword]
        end = next((at for at in range(start + 1, len(lines)) if at in keywords.values()), len(lines))
        angles, losses = _numbers(lines[start + 1 : end], 2, "an angle and an attenuation").T
        number, words = lines[start]
        if len(angles) < 4 or (words[1:] and parse_number(words[1]) != len(angles)):
            raise InputError(f"line {number}: {' '.join(words)[:60]} is followed by {len(angles)} values")
        if losses.min() < -1:
            raise InputError(f"line {number}: {keyword} must list attenuations from 0 dB up, not {losses.min():g}")
        return sense * angles, peak_dbi - (losses - losses.min())

    return pattern_cuts.joined_cuts(cut("HORIZONTAL", -1), cut("VERTICAL", 1))


def _hfss(lines: list[tuple[int, list[str]]], frequency_hz: float | None, axes: str | None) -> Floats:
    """Return the realised gain 2π (|rE_θ|² + |rE_φ|²) / η of fields in volts, for HFSS's 1 W of incident power."""
    if len(lines) < 3:
        raise InputError("is too short for an HFSS far-field file")
    ranges = _numbers(lines[:2], 3, "the first angle, the last angle and their count")
    for (number, _), (first, last, count) in zip(lines, ranges, strict=False):
        if not (-360 <= first < last <= 360 and 2 <= count <= 10_000):
            raise InputError(f"line {number}: needs 2 to 10,000 rising angles in degrees")
    thetas, phis = (np.linspace(first, last, int(count)) for first, last, count in ranges)
    marks = [at for at, (_, words) in enumerate(lines) if words[0].lower() == "frequency"]
    frequencies = _numbers([(lines[at][0], lines[at][1][1:]) for at in marks], 1, "a frequency")[:, 0]
    if len(marks) > 1 and frequency_hz is None:
        raise InputError(
            f"holds {len(marks)} frequencies from {frequencies.min():g} Hz; choose one with `frequency_hz=`"
        )
    chosen = int(np.abs(frequencies - frequency_hz).argmin()) if marks and frequency_hz else 0
    if marks and frequency_hz and abs(frequencies[chosen] / frequency_hz - 1) > 0.2:
        _log.warning("the element pattern is for %g Hz, far from %g Hz", frequencies[chosen], frequency_hz)
    rows = lines[marks[chosen] + 1 : [*marks, len(lines)][chosen + 1]] if marks else lines[2:]
    if len(rows) != len(thetas) * len(phis):
        raise InputError(f"promises {len(thetas)} × {len(phis)} directions, but lists {len(rows):,}")
    fields = _numbers(rows, 4, "the real and imaginary parts of Eθ and Eφ").clip(-1e100, 1e100)
    gain = (2 * np.pi / _FREE_SPACE_OHM * fields**2).sum(axis=1).reshape(len(thetas), len(phis))
    return _turned(thetas, phis, gain, axes)


def _turned(thetas: Floats, phis: Floats, gain: Floats, axes: str | None) -> Floats:
    """Return dBi on the element's own grid, from linear gains (thetas, phis) in a model's frame."""
    from scipy.interpolate import RegularGridInterpolator

    if np.isclose(2 * phis[-1] - phis[-2], phis[0] + 360):
        phis, gain = np.append(phis, phis[0] + 360), np.hstack([gain, gain[:, :1]])
    table = RegularGridInterpolator((thetas, phis), gain, bounds_error=False)

    def gain_toward(directions: Floats) -> Floats:
        """(θ, φ) and (−θ, φ + 180°) are one direction. Those that the file leaves out get nothing."""
        theta, phi = np.degrees(angles_rad(directions)).round(9)
        spellings = [(theta, phi), (-theta, phi + 180), (360 - theta, phi + 180)]
        found = [table((down, (round_ - phis[0]) % 360 + phis[0])) for down, round_ in spellings]
        return np.asarray(np.nan_to_num(np.fmax.reduce(found)))

    directions = unit_vectors(np.radians(ZENITH_DEG), np.radians(AZIMUTH_DEG))
    if axes is None:
        beam = np.einsum("za,zak->k", gain_toward(directions) * np.sin(np.radians(ZENITH_DEG)), directions)
        front = int(np.abs(beam).argmax())
        axes = f"{'-' if beam[front] < 0 else ''}{'xyz'[front]},{'y' if front == 2 else 'z'}"
        _log.info("the element pattern was read with `element_axes='%s'` (the model's front and up)", axes)
    return to_db(gain_toward(directions @ _model_axes(axes)))


def _model_axes(axes: str) -> Floats:
    """Return the element's front, left and up, as rows, in the model's frame."""
    match = re.fullmatch(r"([-+]?)([xyz]),([-+]?)([xyz])", axes.lower().replace(" ", ""))
    if not match or match[2] == match[4]:
        raise InputError(f"`element_axes=` needs two different axes, front and up, such as z,y; not {axes!r}")
    front, up = (np.eye(3)["xyz".index(match[at + 1])] * int(match[at] + "1") for at in (1, 3))
    return np.stack([front, np.cross(up, front), up])
