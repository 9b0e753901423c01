"""Where the base station stands, and whether it can work there."""

from dataclasses import dataclass

import numpy as np
import shapely

from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.maps.city import MAX_HEIGHT_M, CityMap
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError, check_range
from beamsmith.io.projection import nearby_site

_CLEARANCE_M = 0.01


@dataclass(frozen=True)
class Mast:
    """An array `height_m` above the ground. It faces `bearing_deg`, clockwise from north, and is tilted down.

    With no bearing, it is turned to where it sees the most open ground.
    """

    height_m: float = 10.0
    bearing_deg: float | None = None
    tilt_deg: float = 0.0
    east_m: float = 0.0
    north_m: float = 0.0

    def __post_init__(self) -> None:
        check_range("the mast's height in metres", self.height_m, 0.1, 2 * MAX_HEIGHT_M)
        check_range("the bearing in degrees", self.bearing_deg or 0, -360, 360)
        check_range("the tilt in degrees", self.tilt_deg, -90, 90)

    @property
    def position_m(self) -> Floats:
        return np.array([self.east_m, self.north_m, self.height_m], dtype=float)

    @property
    def orientation(self) -> Orientation:
        return Orientation.from_bearing(self.bearing_deg or 0.0, self.tilt_deg)

    def ground_points(self, bearings_deg: Floats, distances_m: Floats | float) -> Floats:
        """Return the points (..., 2) at these bearings and distances from the mast."""
        bearings = np.radians(bearings_deg)
        east, north = self.east_m + distances_m * np.sin(bearings), self.north_m + distances_m * np.cos(bearings)
        return np.stack([east, north], axis=-1)


def check_mast(city: CityMap, mast: Mast) -> None:
    """Refuse a mast that is off the map or inside a building. One above a roof or below a canopy is fine."""
    foot = shapely.Point(mast.east_m, mast.north_m)
    if not city.extent.intersects(foot):
        raise InputError(f"the mast at {mast.east_m:g} m east, {mast.north_m:g} m north is outside the map; move it")
    if not city.indoors(mast.position_m[None], _CLEARANCE_M)[0]:
        return
    outlines = np.array([building.outline for building in city.buildings], dtype=object)
    roof_m = max(city.buildings[index].height_m for index in np.flatnonzero(shapely.distance(outlines, foot) < 0.1))
    built = shapely.union_all(outlines[shapely.dwithin(outlines, foot, 500)]).buffer(2)
    way_out = shapely.shortest_line(foot, shapely.MultiLineString([part.exterior for part in shapely.get_parts(built)]))
    east_m, north_m = way_out.coords[1]
    place = f"{east_m:.0f} m east, {north_m:.0f} m north"
    if city.origin_deg is not None:
        place = nearby_site(east_m, north_m, city.origin_deg)
    raise InputError(
        f"the mast, {mast.height_m:g} m up, is inside a building that is {roof_m:g} m tall; "
        f"raise it above the roof, or move it {way_out.length:.0f} m to {place}"
    )
