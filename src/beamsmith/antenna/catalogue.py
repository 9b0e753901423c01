"""The sub-array configurations among which a sector chooses."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.tables import open_table

Entry: TypeAlias = tuple[int, int, float, float]

MAX_CONFIGURATIONS = 512
MAX_SIDE = 64
_COLUMNS = ("rows", "columns", "azimuth_deg", "elevation_deg")
_SPELLINGS = ("rows?", "col(umn)?s?", "azimuth(deg|degrees)?", "elevation(deg|degrees)?")


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Configuration c switches on rows[c] × columns[c] elements, half a wavelength apart, and steers them.

    Angles are in the array's frame: azimuth to the left of boresight, elevation above it.
    """

    rows: Ints
    columns: Ints
    azimuth_deg: Floats
    elevation_deg: Floats

    def __post_init__(self) -> None:
        check_range("the number of configurations", len(self), 1, MAX_CONFIGURATIONS)
        for name, values, low, high in self._ranges():
            check_range(f"a configuration's {name}", values.min(), low, high)
            check_range(f"a configuration's {name}", values.max(), low, high)
        if (np.diff(self.elements) < 0).any():
            raise InputError("configurations must be ordered by their number of elements")

    def _ranges(self) -> Iterable[tuple[str, Floats, int, int]]:
        return zip(_COLUMNS, vars(self).values(), (1, 1, -90, -90), (MAX_SIDE, MAX_SIDE, 90, 90), strict=True)

    @classmethod
    def from_entries(cls, entries: Iterable[Entry]) -> Self:
        """Take (rows, columns, azimuth, elevation) for each configuration."""
        rows, columns, azimuth, elevation = np.array(list(entries), dtype=float).reshape(-1, 4).T
        return cls(rows.astype(np.int64), columns.astype(np.int64), azimuth, elevation)

    def to_json(self) -> list[Entry]:
        return list(zip(*(values.tolist() for values in vars(self).values()), strict=True))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def elements(self) -> Ints:
        return np.asarray(self.rows * self.columns)

    def within(self, rows: int, columns: int) -> Self:
        """Cut every configuration down to an array of this size, and drop those that then repeat."""
        entries = ((min(r, rows), min(c, columns), a * (columns > 1), e) for r, c, a, e in self.to_json())
        return self.from_entries(sorted(dict.fromkeys(entries), key=lambda entry: entry[0] * entry[1]))

    def label(self, configuration: int) -> str:
        """Return a name such as "9×3 at −45°"."""
        rows, columns, azimuth, elevation = self.to_json()[configuration]
        steering = f" at {azimuth:+g}°" * bool(azimuth) + f", {elevation:+g}° up" * bool(elevation)
        return f"{rows}×{columns}{steering}".replace("-", "−")

    def weights(self, configuration: int) -> Complexes:
        """Return exp(−j2π r·u₀) / √N, shape (rows, columns), for the direction u₀ that the configuration faces."""
        rows, columns, azimuth, elevation = self.to_json()[configuration]
        response = AntennaArray.planar(rows, columns).response(unit_vectors(*np.radians([90 - elevation, azimuth])))
        return np.asarray(response.conj().reshape(rows, columns) / np.sqrt(rows * columns))

    def covers(self, azimuth_deg: Floats) -> Bools:
        """Mark the configurations whose nominal width, ±90° / columns, holds all these directions.

        One column has no beam in azimuth, so it covers every direction.

        >>> int((default_catalogue().covers(np.array([-30.0, 30.0])) & (default_catalogue().columns == 3)).sum())
        5
        """
        offsets = np.abs(azimuth_deg[:, None] - self.azimuth_deg)
        return np.asarray((offsets <= 90 / self.columns).all(axis=0) | (self.columns == 1))


def read_catalogue(path: PathLike) -> Catalogue:
    """Read a table with columns rows, columns and, optionally, azimuth_deg and elevation_deg.

    Configurations are then ordered by element count; those of equal count keep the file's order.
    """
    with open_table(path, "a catalogue", _COLUMNS + _SPELLINGS) as table:
        sides, angles = [], []
        for names in zip(_COLUMNS[:2], _SPELLINGS[:2], strict=True):
            sides.append(table.integers(column := table.require(*names)))
            table.refuse((sides[-1] < 1) | (sides[-1] > MAX_SIDE), column, f"must be between 1 and {MAX_SIDE}")
        for found in map(table.find, _SPELLINGS[2:]):
            angles.append(np.zeros(len(table)) if found is None else table.numbers(found, within=(-90, 90)))
        order = np.argsort(sides[0] * sides[1], kind="stable")
        return Catalogue(sides[0][order], sides[1][order], angles[0][order], angles[1][order])


@cache
def default_catalogue() -> Catalogue:
    """Return the 51 built-in configurations: one element, and five heights of ten shapes in azimuth."""
    entries = np.loadtxt(Path(__file__).with_name("catalogue.csv"), delimiter=",", skiprows=1)
    return Catalogue.from_entries(sorted(entries.tolist(), key=lambda entry: entry[0] * entry[1]))


def sector_wide_weights(rows: int, columns: int, half_width_deg: float, half_height_deg: float) -> Complexes:
    """Return equal-magnitude weights (rows, columns) that spread the whole array's beam over a sector.

    Along each axis the phase is the chirp π sin(half angle) n² / N, with n counted from the centre. Its slope steers
    each part of the aperture to another direction, out to the half angle at the ends.
    """

    def chirp(count: int, half_angle_deg: float) -> Complexes:
        phases = np.pi * np.sin(np.radians(half_angle_deg)) * (np.arange(count) - (count - 1) / 2) ** 2 / count
        return np.asarray(np.exp(1j * phases) / np.sqrt(count))

    return np.outer(chirp(rows, half_height_deg), chirp(columns, half_width_deg))
