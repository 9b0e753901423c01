"""Each beam's peak gain and worst sidelobe."""

from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.geometry import angles_rad
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.pattern import MAIN_LOBE_DB, PatternGrid
from beamsmith.core.arrays import Complexes, Floats, from_db, to_db
from beamsmith.core.compiled import chunks, map_threads

_VALUES_PER_CHUNK = 1 << 21
_DIP_DB = 0.5  # a bump on the main lobe's skirt is a lobe if the gain between them dips this far below it
_ZOOM = np.array([0, *np.linspace(-1, 1, 16)])  # grid steps; the grid's own point wins a tie


@dataclass(frozen=True)
class BeamShape:
    """The peak, in the array's frame, and the highest other lobe relative to it (None if there is none).

    Those are for the likeliest reading of the hardware. No reading that it allows exceeds `highest_gain_dbi`.
    The mirror lobe behind a flat array is no sidelobe, nor is ripple within 10 dB of the peak.
    """

    peak_gain_dbi: float
    azimuth_deg: float
    elevation_deg: float
    worst_sidelobe_db: float | None
    highest_gain_dbi: float


def beam_shapes(codebook: Codebook, grid: PatternGrid | None = None) -> list[BeamShape]:
    """Search G(u) = G_element(u) |Σₙ wₙ exp(j2π rₙ·u)|² over all directions. It is dBi for weights of unit power.

    A flat array's mirror lobe, behind it, is not a sidelobe.
    """
    grid, driven = grid or PatternGrid(codebook.array, codebook.hardware), codebook.hardware.driven(codebook.weights)

    def measure(beams: slice) -> list[BeamShape]:
        return [_shape(grid, *beam) for beam in zip(driven[beams], grid.array_gains(driven[beams]), strict=True)]

    parts = map_threads(measure, chunks(len(driven), _VALUES_PER_CHUNK // grid.element_gain.size))
    return [shape for part in parts for shape in part]


def _shape(grid: PatternGrid, driven: Complexes, array_gain: Floats) -> BeamShape:
    from scipy.ndimage import label, maximum_filter

    gain = array_gain * grid.element_gain
    # Of directions that tie, name the one nearest to straight ahead.
    rows, columns = np.nonzero(gain >= gain.max() * (1 - 1e-5))
    nearest = grid.directions[rows, columns, 0].argmax()
    row, column = int(rows[nearest]), int(columns[nearest])
    peak, direction = _refined(grid, driven, row, column)
    shift = 0 if grid.is_flat else len(grid.columns) // 2 - column  # keeps the main lobe off the seam
    gain = np.roll(gain, shift, axis=1)
    others = np.where(gain == maximum_filter(gain, size=3, mode="nearest"), gain, 0)
    sidelobe_db = None
    while sidelobe_db is None and others.max() > 1e-10 * peak:
        top = np.unravel_index(others.argmax(), gain.shape)
        regions = label(gain >= min(others[top] * from_db(-_DIP_DB), peak * from_db(-MAIN_LOBE_DB)), np.ones((3, 3)))[0]
        main = regions == regions[row, column + shift]
        if not main[top]:
            level, toward = _refined(grid, driven, int(top[0]), int(top[1] - shift) % len(grid.columns))
            sidelobe_db = -abs(float(to_db(level / peak)))
            if level > peak * (1 + 1e-5):  # two lobes so alike that the grid ranked them wrongly
                peak, direction = level, toward
        others[main] = 0
    highest = max(peak, _highest(grid, driven, array_gain))
    zenith, azimuth = np.degrees(angles_rad(direction))
    peak_dbi, highest_dbi = to_db(np.maximum([peak, highest], 1e-30)).tolist()
    return BeamShape(peak_dbi, float(azimuth), float(90 - zenith), sidelobe_db, highest_dbi)


def _zoomed(grid: PatternGrid, row: int, column: int) -> tuple[Floats, Floats]:
    columns = grid.columns if len(grid.columns) == 1 else grid.columns[column] + _ZOOM * np.diff(grid.columns[:2])
    return grid.rows[row] + _ZOOM * np.diff(grid.rows[:2]), columns


def _refined(grid: PatternGrid, driven: Complexes, row: int, column: int) -> tuple[float, Floats]:
    """Return the highest gain within one step of a grid point, and its direction."""
    rows, columns = _zoomed(grid, row, column)
    directions, element_gain = grid.look(rows[:, None], columns)
    gains = (grid.array_gains(driven[None], rows, columns)[0] * element_gain).ravel()
    best = (gains >= gains.max() * (1 - 1e-6)).argmax()
    return float(gains[best]), directions.reshape(-1, 3)[best]


def _highest(grid: PatternGrid, driven: Complexes, array_gain: Floats) -> float:
    """Return the peak under the worst reading. With nothing known of the offsets, every element may add up in phase."""
    if grid.hardware.directions_known:
        return 0.0
    if grid.is_blind:
        return float((np.abs(grid.radiated(driven)).sum(axis=1) ** 2).sum() * grid.element_gain.max())
    row, column = np.unravel_index((array_gain * grid.worst_element_gain).argmax(), array_gain.shape)
    zoomed = grid.array_gains(driven[None], *_zoomed(grid, int(row), int(column)))
    return float(zoomed.max() * grid.worst_element_gain[row, column])
