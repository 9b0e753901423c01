"""The coverage floor: a least gain in the directions where no user has been yet."""

from dataclasses import dataclass, field

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector
from beamsmith.core.arrays import Complexes, Floats, from_db, squared_magnitude
from beamsmith.core.errors import check_range

COVERED_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class CoverageFloor:
    """At each elevation of the sector, 95 % of the azimuths get at least `gain_db` over one element from some beam.

    `calibration` (elements,) multiplies the drawn array's response, where the hardware is known to differ from it.
    """

    gain_db: float = 0.0
    sector: Sector = field(default_factory=Sector)
    calibration: Complexes | None = None
    least_share: float = COVERED_SHARE

    def __post_init__(self) -> None:
        check_range("the coverage floor in dB", self.gain_db, -30, 40)

    def responses(self, array: AntennaArray) -> Complexes:
        """Return the array's response (elevations, azimuths, elements) across the sector."""
        responses = array.response(self.sector.directions(array))
        return responses if self.calibration is None else responses * self.calibration

    def margins(self, array: AntennaArray, weights: Complexes) -> Floats:
        """Return the best beam's gain over the floor, as a ratio (elevations, azimuths)."""
        return np.asarray(squared_magnitude(self.responses(array) @ weights.T).max(axis=-1) / from_db(self.gain_db))

    def share(self, array: AntennaArray, weights: Complexes) -> float:
        """Return the share of azimuths that reach the floor, at the worst elevation."""
        return float((self.margins(array, weights) >= 1 - 1e-9).mean(axis=1).min())
