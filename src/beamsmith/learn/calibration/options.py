"""What a user knows about directions. This module loads no NumPy, so that the command can start quickly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from beamsmith.core.errors import InputError, check_range


@dataclass(frozen=True)
class Landmarks:
    """Directions that settle where the beams of an uncalibrated array point.

    `known_direction` maps a user of the log to its (azimuth, elevation) in degrees, in the array's frame.
    Or the log's positions give every user's, from `bearing_deg`, `downtilt_deg` and the `mast`: (x, y, height) in
    metres, or (latitude, longitude, height) if the log is in degrees.
    The height is above the users, unless the log has theirs.
    """

    known_direction: Mapping[str | int, tuple[float, float]] = field(default_factory=dict)
    mast: tuple[float, float, float] | None = None
    bearing_deg: float | None = None
    downtilt_deg: float = 0.0

    def __post_init__(self) -> None:
        if (self.mast is None) != (self.bearing_deg is None) or (self.downtilt_deg and self.mast is None):
            raise InputError("directions from positions need both `mast=` and `bearing_deg=`")
        if self.mast is not None and (len(self.mast) != 3 or not all(map(math.isfinite, self.mast))):
            raise InputError("`mast=` is three finite numbers: two coordinates and a height")
        check_range("the bearing in degrees", self.bearing_deg or 0, -360, 360)
        check_range("the downtilt in degrees", self.downtilt_deg, -90, 90)
        for azimuth_deg, elevation_deg in self.known_direction.values():
            check_range("a known azimuth in degrees", azimuth_deg, -90, 90)
            check_range("a known elevation in degrees", elevation_deg, -90, 90)
