"""Element patterns, in the array's own frame, where the element faces +x."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from beamsmith.antenna.kernels import interpolate
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError

BOWTIE_TABLE = Path(__file__).parent / "data" / "bowtie.csv"
_NEPERS_PER_DB = math.log(10) / 10  # exp is four times as fast as a power of ten


class ElementPattern(Protocol):
    """The power gain of one element."""

    def gain(self, zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
        """Return the linear gain over an isotropic radiator. Azimuth lies in [−π, π]."""

    @property
    def peak_gain(self) -> float:
        """The largest value of `gain`."""

    def to_json(self) -> Any:
        """Return what `element_pattern` turns back into this pattern."""


def _isotropic(zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
    return np.ones(np.broadcast(zenith_rad, azimuth_rad).shape, np.result_type(zenith_rad, azimuth_rad, 1.0))


def _back_baffled(zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
    return np.asarray(_isotropic(zenith_rad, azimuth_rad) * (np.abs(azimuth_rad) <= np.pi / 2))


def _tr38901(zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
    """G = 8 − min(12 ((θ − 90°) / 65°)² + 12 (φ / 65°)², 30) dBi (TR 38.901 Table 7.3-1)."""
    attenuation_db = 12 * ((zenith_rad - np.pi / 2) ** 2 + azimuth_rad**2) / math.radians(65) ** 2
    return np.asarray(np.exp(_NEPERS_PER_DB * (8 - np.minimum(attenuation_db, 30))))


_FORMULAS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "isotropic": _isotropic,
    "back-baffled": _back_baffled,
    "tr38901": _tr38901,
}


@dataclass(frozen=True)
class FormulaPattern:
    """A built-in pattern: `isotropic`, `back-baffled` (0 dBi in front, nothing behind) or `tr38901`."""

    name: str

    def gain(self, zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
        return _FORMULAS[self.name](zenith_rad, azimuth_rad)

    @property
    def peak_gain(self) -> float:
        return float(self.gain(np.array(np.pi / 2), np.array(0.0)))

    def to_json(self) -> Any:
        return self.name


@dataclass(frozen=True, eq=False)
class TablePattern:
    """A measured or simulated pattern, interpolated bilinearly in dB.

    `gain_dbi` is (zeniths, azimuths), on even grids from 0° to 180° and from −180° to 180°, both ends included.
    A built-in table has a `name`, which is stored in its place.
    """

    gain_dbi: Floats
    name: str | None = None

    def __post_init__(self) -> None:
        if self.gain_dbi.ndim != 2 or min(self.gain_dbi.shape) < 2 or not np.isfinite(self.gain_dbi).all():
            raise InputError("an element's gain table must be finite, with at least two zeniths and two azimuths")

    def gain(self, zenith_rad: Floats, azimuth_rad: Floats) -> Floats:
        angles_rad = np.broadcast_arrays(zenith_rad, azimuth_rad)
        gain_dbi = np.empty(angles_rad[0].shape, np.result_type(*angles_rad, np.float32))
        zeniths, azimuths = (np.asarray(angle_rad, gain_dbi.dtype).ravel() for angle_rad in angles_rad)
        interpolate(np.ascontiguousarray(self.gain_dbi, float), zeniths, azimuths, gain_dbi.reshape(-1))
        return np.asarray(np.exp(gain_dbi * _NEPERS_PER_DB))

    @property
    def peak_gain(self) -> float:
        return math.exp(self.gain_dbi.max() * _NEPERS_PER_DB)

    def to_json(self) -> Any:
        return self.name or {"gain_dbi": self.gain_dbi.tolist()}


@cache
def _bowtie() -> TablePattern:
    """The realised gain of a crossed bowtie among its neighbours at half-wave spacing (scripts/bowtie_pattern.py)."""
    return TablePattern(np.loadtxt(BOWTIE_TABLE, delimiter=","), "bowtie")


def element_pattern(description: Any) -> ElementPattern:
    """Return the built-in pattern with this name, or the table that `to_json` stored."""
    if isinstance(description, dict):
        return TablePattern(np.array(description["gain_dbi"], dtype=float))
    if description == "bowtie":
        return _bowtie()
    if description not in _FORMULAS:
        raise InputError(f"unknown element {description!r}; choose from {', '.join(_FORMULAS)}, bowtie")
    return FormulaPattern(description)


ISOTROPIC = element_pattern("isotropic")
