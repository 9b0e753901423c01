"""Beam patterns over all directions, on a grid that resolves every lobe."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import angles_rad
from beamsmith.antenna.hardware import Hardware
from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.core.errors import check_range
from beamsmith.core.phasors import phasors

MAIN_LOBE_DB = 10.0  # a widened beam ripples, so all that joins its peak above this depth is its main lobe
_MAX_DIRECTIONS = 1 << 22


class PatternGrid:
    """Directions by `rows` along the array's longer side, and `columns` across it.

    For a flat array both are direction cosines, which reach past the horizon as far as the hardware's doubt may shift
    a beam. A line of elements has one column, the best direction on each cone. For an array with depth they are the
    angle from the longer side, and the roll around it.

    `element_gain` (rows, columns) is that of the likeliest reading of the hardware. `worst_element_gain` is the most
    that any reading gives the same point of the array's pattern. If the grid `is_blind`, no such shift bounds it.
    """

    def __init__(self, array: AntennaArray, hardware: Hardware, samples_per_lobe: int = 8) -> None:
        from scipy.ndimage import maximum_filter

        self.array, self.hardware = array, hardware
        positions = array.positions_wavelengths
        spans = np.ptp(positions, axis=0)
        self._along, self._across = (1, 2) if spans[1] >= spans[2] else (2, 1)
        self._lines, self._line_of = np.unique(positions[:, [0, self._across]], axis=0, return_inverse=True)
        self._heights, self._height_of = np.unique(positions[:, self._along], return_inverse=True)
        self.is_flat = bool(spans[0] < 0.01)
        self._is_line = self.is_flat and spans[self._across] < 0.01
        extents = spans[[self._along, self._across]]
        if not self.is_flat:
            extents = np.pi * np.array([np.linalg.norm(spans) / 2, np.hypot(spans[0], spans[self._across])])
        halves = np.ceil(samples_per_lobe * extents.clip(4)).astype(int) * (1, not self._is_line)
        doubts = np.array(hardware.ramp_doubt)[[self._along - 1, self._across - 1]]
        self.is_blind = hardware.source == "unknown" or bool(doubts.any() and not self.is_flat)
        margins = np.ceil(doubts * halves * self.is_flat).astype(int)
        counts = 2 * (halves + margins) + 1
        check_range("the directions needed to resolve this array's lobes", int(counts.prod()), 1, _MAX_DIRECTIONS)
        rows, columns = ((np.arange(n) - n // 2) / max(half, 1) for n, half in zip(counts, halves, strict=True))
        self.rows, self.columns = (rows, columns) if self.is_flat else ((rows + 1) * np.pi / 2, columns * np.pi)
        self.directions, self.element_gain = self.look(self.rows[:, None], self.columns)
        self.worst_element_gain = maximum_filter(self.element_gain, size=tuple(2 * margins + 1), mode="nearest")

    def look(self, rows: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """Return the directions (..., 3) at these coordinates, and one element's gain, which is zero past the horizon.

        A flat array radiates the same behind as in front, so the stronger of its element's two sides counts.
        """
        if self._is_line:
            rolls = np.radians(np.append(0, np.linspace(-90, 90, 90)))  # straight ahead wins a tie
            columns = np.sqrt((1 - rows**2).clip(0)) * np.sin(rolls)
        directions = np.empty((*np.broadcast_shapes(rows.shape, columns.shape), 3))
        if self.is_flat:
            forward = 1 - rows**2 - columns**2
            parts = np.sqrt(forward.clip(0)), rows, columns
        else:
            parts = np.sin(rows) * np.cos(columns), np.cos(rows), np.sin(rows) * np.sin(columns)
        directions[..., 0], directions[..., self._along], directions[..., self._across] = parts
        gain = self.array.element.gain(*angles_rad(directions))
        if self.is_flat:
            gain = np.maximum(gain, self.array.element.gain(*angles_rad(directions * (-1, 1, 1)))) * (forward > -1e-9)
        if self._is_line:
            best = np.arange(len(gain)), gain.argmax(axis=1)
            directions, gain = directions[best][:, None], gain[best][:, None]
        return directions, gain.astype(np.float32)

    def array_gains(self, driven: Complexes, rows: Floats | None = None, columns: Floats | None = None) -> Floats:
        """Return |Σₙ wₙ exp(j2π rₙ·u)|² (beams, rows, columns) for weights at the ports, on the grid or other points.

        Elements in line along the longer side are summed first. Two polarisations share the power.
        """
        rows, columns = (self.rows if rows is None else rows), (self.columns if columns is None else columns)
        along = phasors(np.outer(rows if self.is_flat else np.cos(rows), self._heights))
        gains = np.zeros((len(driven), len(rows), len(columns)), np.float32)
        for radiated in self.radiated(driven):
            laid = np.zeros((len(driven), len(self._heights), len(self._lines)), np.complex64)
            np.add.at(laid, (np.arange(len(driven))[:, None], self._height_of, self._line_of.ravel()), radiated)
            sums = along @ laid
            if self.is_flat:
                gains += squared_magnitude(sums @ phasors(np.outer(self._lines[:, 1], columns)))
                continue
            offsets = self._lines @ np.stack([np.cos(columns), np.sin(columns)])
            for row, polar in enumerate(rows):
                gains[:, row] += squared_magnitude(sums[:, row] @ phasors(np.sin(polar) * offsets))
        return gains

    def radiated(self, driven: Complexes) -> list[Complexes]:
        """Return what each polarisation radiates of shared or separate weights, or just one part if both do alike."""
        hardware = replace(self.hardware, state_errors=None)
        if driven.shape[-1] > self.array.elements:
            parts = np.split(driven, 2, axis=-1)
        else:
            parts = [driven] if hardware.second_factors is None else [driven / 2**0.5] * 2
        return [hardware.radiated(part, polarisation) for polarisation, part in enumerate(parts)]
