"""The one map projection: metres east and north of an origin, which is given as (latitude, longitude).

It is azimuthal equidistant on the WGS 84 ellipsoid, so distances and bearings from the origin are exact, and the far
side of the Earth does not fold back onto the site. Within 20 km, other lengths err by under 2 mm a kilometre.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError

if TYPE_CHECKING:
    from pyproj import Proj


def check_site(latitude_deg: float, longitude_deg: float) -> None:
    """Refuse a place that is not on Earth."""
    if not (abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180):
        swapped = abs(longitude_deg) <= 90 and abs(latitude_deg) <= 180
        advice = f"they look swapped, so try {longitude_deg},{latitude_deg}" if swapped else "give decimal degrees"
        raise InputError(
            f"the site {latitude_deg},{longitude_deg} needs a latitude within ±90° and a longitude within ±180°; "
            + advice
        )


@lru_cache(maxsize=16)
def _projection(latitude_deg: float, longitude_deg: float) -> "Proj":
    from pyproj import Proj

    return Proj(proj="aeqd", lat_0=float(latitude_deg), lon_0=float(longitude_deg), datum="WGS84", units="m")


def to_metres(longitude_latitude_deg: Floats, origin_deg: tuple[float, float]) -> Floats:
    """Return (east, north) for points (points, 2)."""
    return np.column_stack(_projection(*origin_deg)(*longitude_latitude_deg.T.tolist()))


def to_degrees(east_north_m: Floats, origin_deg: tuple[float, float]) -> Floats:
    """Return (longitude, latitude) for points (points, 2)."""
    east, north = east_north_m.T.tolist()
    return np.column_stack(_projection(*origin_deg)(east, north, inverse=True))


def to_wgs84(points: Floats, system: str) -> Floats:
    """Return (longitude, latitude) for points (points, 2) in a named reference system, such as EPSG:27700."""
    from pyproj import Transformer

    return np.column_stack(Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform(*points.T.tolist()))


def nearby_site(east_m: float, north_m: float, origin_deg: tuple[float, float]) -> str:
    """Return a point as LAT,LON."""
    longitude, latitude = to_degrees(np.array([[east_m, north_m]]), origin_deg)[0]
    return f"{latitude:.6f},{longitude:.6f}"
