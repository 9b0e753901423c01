"""Latitude and longitude as metres on the plane that touches the WGS 84 ellipsoid at the site."""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError

_EQUATORIAL_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3


def check_site(latitude_deg: float, longitude_deg: float) -> None:
    """Refuse a place that is not on Earth."""
    if not (abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180):
        swapped = abs(longitude_deg) <= 90 and abs(latitude_deg) <= 180
        advice = f"they look swapped, so try {longitude_deg},{latitude_deg}" if swapped else "give decimal degrees"
        raise InputError(
            f"the site {latitude_deg},{longitude_deg} needs a latitude within ±90° and a longitude within ±180°; "
            + advice
        )


def metres_per_degree(latitude_deg: float | Floats) -> tuple[Floats, Floats]:
    """Return the length of a degree of longitude, N cos φ · π/180, and of latitude, M · π/180."""
    latitude = np.radians(latitude_deg)
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    prime_vertical = np.radians(_EQUATORIAL_RADIUS_M) / np.sqrt(squeeze)
    return prime_vertical * np.cos(latitude), prime_vertical * (1 - _ECCENTRICITY_SQUARED) / squeeze


def to_metres(longitude_latitude_deg: Floats, origin_deg: tuple[float, float]) -> Floats:
    """Return (east, north) for points (points, 2), about an origin given as (latitude, longitude).

    This is the east-north-up projection to second order: within 2 km it errs by about a millimetre.
    Unlike the exact one, it does not fold the far side of the Earth back onto the site.
    """
    longitude, latitude = longitude_latitude_deg.T
    turn_deg = (longitude - origin_deg[1] + 180) % 360 - 180
    east = turn_deg * metres_per_degree(latitude)[0]
    north = (latitude - origin_deg[0]) * metres_per_degree((latitude + origin_deg[0]) / 2)[1]
    return np.stack([east, north + east * np.radians(turn_deg) * np.sin(np.radians(origin_deg[0])) / 2], axis=1)


def nearby_site(east_m: float, north_m: float, origin_deg: tuple[float, float]) -> str:
    """Return a point a short walk from the origin as LAT,LON."""
    along_parallel, along_meridian = metres_per_degree(origin_deg[0])
    return f"{origin_deg[0] + north_m / along_meridian:.6f},{origin_deg[1] + east_m / along_parallel:.6f}"
