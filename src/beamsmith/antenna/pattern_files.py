"""Element patterns from MSI Planet and HFSS far-field files."""

import logging
import re

import numpy as np

from beamsmith.antenna.elements import TablePattern
from beamsmith.antenna.geometry import angles_rad, unit_vectors
from beamsmith.core.arrays import Floats, to_db
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.io.numbers import parse_number
from beamsmith.io.tables import read_text

_log = logging.getLogger("beamsmith")
_MAX_BYTES = 1 << 29
_DIPOLE_DBI = 2.15
_DEPTH_DB = 80.0  # nulls are cut off this far below the peak, as the table is interpolated in dB
_ZENITH_DEG, _AZIMUTH_DEG = np.meshgrid(np.arange(181.0), np.arange(-180.0, 181.0), indexing="ij")
_FREE_SPACE_OHM = 376.730


def read_pattern(path: PathLike, frequency_hz: float | None = None, axes: str | None = None) -> TablePattern:
    """Read an HFSS `.ffd` file, or an MSI Planet file (`.msi`, `.pln` or any other name), onto a 1° grid.

    `frequency_hz` picks the nearest of an HFSS file's frequencies. `axes`, such as "z,y" or "-x,z", names the model's
    axes that face front and up. By default front is the axis nearest to the beam, and up is z, or y if z is front.
    """
    with reading(path, "an element pattern") as file:
        check_range("the size in bytes", file.stat().st_size, 0, _MAX_BYTES)
        lines = [(number, line.split()) for number, line in enumerate(read_text(file).splitlines(), 1) if line.strip()]
        gain_dbi = _hfss(lines, frequency_hz, axes) if file.suffix.lower() == ".ffd" else _planet(lines)
        check_range("the peak gain in dBi", float(gain_dbi.max()), -60, 70)
        return TablePattern(np.maximum(gain_dbi, gain_dbi.max() - _DEPTH_DB).round(2))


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
    """Join the horizontal cut H and the vertical cut V, both attenuations, into a pattern on the sphere.

    A(a, e) = H(a) + (1 − b) (V(e) − H(0)) + b (V(180° − e) − H(180°)), for azimuth a clockwise, e below the horizon,
    and b = |a| / 180°. This gives back the vertical cut, front and rear.
    """
    keywords = {words[0].upper(): at for at, (_, words) in enumerate(lines) if words[0][0].isalpha()}
    for keyword in ("GAIN", "HORIZONTAL", "VERTICAL"):
        if keyword not in keywords:
            raise InputError(f"has no {keyword} line, so it is not an MSI Planet file (an HFSS file must end in .ffd)")
    number, words = lines[keywords["GAIN"]]
    gain = re.fullmatch(r"([-+]?\d+(?:[.,]\d*)?)\(?(dbi|dbd|)\)?", "".join(words[1:]).lower())
    if not gain:
        raise InputError(f"line {number}: GAIN needs a number in dBd or dBi, not {' '.join(words[1:])[:60]!r}")

    def cut(keyword: str, angles_deg: Floats | float) -> Floats:
        start = keywords[keyword]
        end = next((at for at in range(start + 1, len(lines)) if at in keywords.values()), len(lines))
        angles, losses = _numbers(lines[start + 1 : end], 2, "an angle and an attenuation").T
        number, words = lines[start]
        if len(angles) < 4 or (words[1:] and parse_number(words[1]) != len(angles)):
            raise InputError(f"line {number}: {' '.join(words)[:60]} is followed by {len(angles)} values")
        if losses.min() < -1:
            raise InputError(f"line {number}: {keyword} must list attenuations from 0 dB up, not {losses.min():g}")
        return np.asarray(np.interp(angles_deg, angles, losses, period=360))

    rear, below = np.abs(_AZIMUTH_DEG) / 180, _ZENITH_DEG - 90
    loss_db = cut("HORIZONTAL", -_AZIMUTH_DEG) + (1 - rear) * (cut("VERTICAL", below) - cut("HORIZONTAL", 0))
    loss_db += rear * (cut("VERTICAL", 180 - below) - cut("HORIZONTAL", 180))
    return np.asarray(parse_number(gain[1]) + (0 if gain[2] == "dbi" else _DIPOLE_DBI) - loss_db.clip(0))


def _hfss(lines: list[tuple[int, list[str]]], frequency_hz: float | None, axes: str | None) -> Floats:
    """Return the realised gain 2π (|rE_θ|² + |rE_φ|²) / η of fields in volts, for HFSS's 1 W of incident power."""
    from scipy.interpolate import RegularGridInterpolator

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
    if np.isclose(2 * phis[-1] - phis[-2], phis[0] + 360):
        phis, gain = np.append(phis, phis[0] + 360), np.hstack([gain, gain[:, :1]])
    table = RegularGridInterpolator((thetas, phis), gain, bounds_error=False)

    def gain_toward(directions: Floats) -> Floats:
        """(θ, φ) and (−θ, φ + 180°) are one direction. Those that the file leaves out get nothing."""
        theta, phi = np.degrees(angles_rad(directions)).round(9)
        spellings = [(theta, phi), (-theta, phi + 180), (360 - theta, phi + 180)]
        found = [table((down, (round_ - phis[0]) % 360 + phis[0])) for down, round_ in spellings]
        return np.asarray(np.nan_to_num(np.fmax.reduce(found)))

    directions = unit_vectors(np.radians(_ZENITH_DEG), np.radians(_AZIMUTH_DEG))
    if axes is None:
        beam = np.einsum("za,zak->k", gain_toward(directions) * np.sin(np.radians(_ZENITH_DEG)), directions)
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
