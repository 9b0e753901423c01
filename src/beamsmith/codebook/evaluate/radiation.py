"""Each beam's peak gain and worst sidelobe."""

from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import angles_rad
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Complexes, Floats, from_db, squared_magnitude, to_db
from beamsmith.core.errors import check_range
from beamsmith.core.progress import progress

_SAMPLES_PER_LOBE = 8
_MAX_DIRECTIONS = 1 << 22
_VALUES_PER_CHUNK = 1 << 23
_DIP_DB = 0.5  # a lobe is separate from the main one if the gain between them dips this far below it


@dataclass(frozen=True)
class BeamShape:
    """The peak, in the array's frame, and the highest other lobe relative to it (None if there is none)."""

    peak_gain_dbi: float
    azimuth_deg: float
    elevation_deg: float
    worst_sidelobe_db: float | None


def beam_shapes(codebook: Codebook) -> list[BeamShape]:
    """Search G(u) = G_element(u) |Σₙ wₙ exp(j2π rₙ·u)|² over all directions. It is dBi for weights of unit power.

    A flat array's mirror lobe, behind it, is not a sidelobe. Coupling between elements is not modelled.
    """
    grid = _Grid(codebook.array)
    weights, shapes = codebook.radiated_weights, []
    size = max(_VALUES_PER_CHUNK // grid.element_gain.size, 1)
    with progress("Measuring beams", len(weights)) as advance:
        for beams in np.split(weights, range(size, len(weights), size)):
            shapes += [grid.shape_of(beam, gain) for beam, gain in zip(beams, grid.gains(beams), strict=True)]
            advance(len(beams))
    return shapes


class _Grid:
    """Directions by their angle from the array's longer side, and their roll around it. Fan beams follow its lines."""

    def __init__(self, array: AntennaArray) -> None:
        self.array = array
        spans = np.ptp(array.positions_wavelengths, axis=0)
        self.along, self.across = (1, 2) if spans[1] >= spans[2] else (2, 1)
        self.is_flat = spans[0] < 0.01
        turn = np.pi if self.is_flat else 2 * np.pi
        extents = np.pi * np.linalg.norm(spans), turn * np.hypot(spans[0], spans[self.across])
        counts = [max(int(_SAMPLES_PER_LOBE * extent) // 2 * 2 + 1, 91) for extent in extents]
        check_range("the directions needed to resolve this array's lobes", counts[0] * counts[1], 1, _MAX_DIRECTIONS)
        self.polar, self.roll = np.linspace(0, np.pi, counts[0]), np.linspace(-turn / 2, turn / 2, counts[1])
        self.element_gain = self._element_gain(self._directions(self.polar[:, None], self.roll))

    def _directions(self, polar: Floats, roll: Floats) -> Floats:
        directions = np.empty((*np.broadcast_shapes(polar.shape, roll.shape), 3))
        directions[..., 0] = np.sin(polar) * np.cos(roll)
        directions[..., self.along] = np.cos(polar)
        directions[..., self.across] = np.sin(polar) * np.sin(roll)
        return directions

    def _element_gain(self, directions: Floats) -> Floats:
        sides = [directions, directions * (-1, 1, 1)] if self.is_flat else [directions]
        return np.asarray(np.max([self.array.element.gain(*angles_rad(side)) for side in sides], axis=0))

    def gains(self, weights: Complexes) -> Floats:
        """Return the gains (beams, polar angles, rolls). Elements in line along the pole are summed first."""
        positions = self.array.positions_wavelengths
        lines, line_of = np.unique(positions[:, [0, self.across]], axis=0, return_inverse=True)
        order = np.argsort(line_of.ravel(), kind="stable")
        firsts = np.searchsorted(line_of.ravel()[order], np.arange(len(lines)))
        offsets = lines @ np.stack([np.cos(self.roll), np.sin(self.roll)])
        weights, heights = weights[:, order], positions[order, self.along]
        gains = np.empty((len(weights), *self.element_gain.shape), np.float32)
        for row, polar in enumerate(self.polar):
            sums = np.add.reduceat(weights * np.exp(2j * np.pi * np.cos(polar) * heights), firsts, axis=1)
            gains[:, row] = squared_magnitude(sums @ np.exp(2j * np.pi * np.sin(polar) * offsets))
        return np.asarray(gains * self.element_gain.astype(np.float32))

    def shape_of(self, weights: Complexes, gain: Floats) -> BeamShape:
        from scipy.ndimage import label, maximum_filter

        # Of directions that tie, such as the cone of a single row, name the one nearest to straight ahead.
        rows, columns = np.nonzero(gain >= gain.max() * (1 - 1e-5))
        nearest = (np.sin(self.polar[rows]) * np.cos(self.roll[columns])).argmax()
        row, column = rows[nearest], columns[nearest]
        peak, direction = self._refined(weights, row, column)
        shift = 0 if self.is_flat else len(self.roll) // 2 - column  # keeps the main lobe off the seam
        gain = np.roll(gain, shift, axis=1)
        others = np.where(gain == maximum_filter(gain, size=3, mode="nearest"), gain, 0)
        sidelobe_db = None
        while sidelobe_db is None and others.max() > 1e-10 * peak:
            top = np.unravel_index(others.argmax(), gain.shape)
            regions = label(gain >= others[top] * from_db(-_DIP_DB), np.ones((3, 3)))[0]
            main = regions == regions[row, column + shift]
            if not main[top]:
                level, toward = self._refined(weights, int(top[0]), int(top[1] - shift) % len(self.roll))
                sidelobe_db = -abs(float(to_db(level / peak)))
                if level > peak * (1 + 1e-6):  # two lobes so alike that the grid ranked them wrongly
                    peak, direction = level, toward
            others[main] = 0
        zenith, azimuth = np.degrees(angles_rad(direction))
        return BeamShape(float(to_db(max(peak, 1e-30))), float(azimuth), float(90 - zenith), sidelobe_db)

    def _refined(self, weights: Complexes, row: int, column: int) -> tuple[float, Floats]:
        """Return the highest gain within one step of a grid point, and its direction."""
        steps = np.array([0, *np.linspace(-1, 1, 16)])
        polar, roll = (axis[at] + steps * (axis[1] - axis[0]) for axis, at in ((self.polar, row), (self.roll, column)))
        directions = self._directions(polar[:, None], roll).reshape(-1, 3)
        gains = squared_magnitude(self.array.response(directions) @ weights) * self._element_gain(directions)
        best = (gains >= gains.max() * (1 - 1e-9)).argmax()
        return float(gains[best]), directions[best]
