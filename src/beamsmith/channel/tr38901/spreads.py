"""The delay and angle spreads that rays realise."""

from collections.abc import Callable

import numpy as np

from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import Floats, squared_magnitude


def phasor_spread_rad(angle_rad: Floats, share: Floats) -> Floats:
    """Return √(−2 ln |Σ share · exp(jφ)|) along the last axis (TR 38.901 V16.1.0 eq. A-1)."""
    length = np.hypot((share * np.cos(angle_rad)).sum(axis=-1), (share * np.sin(angle_rad)).sum(axis=-1))
    return np.asarray(np.sqrt(2 * np.abs(np.log(length))))


def wrapped_spread_rad(angle_rad: Floats, share: Floats) -> Floats:
    """Return the least RMS spread over all places to cut the circle (TR 25.996 Annex A), along the last axis.

    >>> wrapped_spread_rad(np.radians([-170.0, 170.0]), np.array([0.5, 0.5])).round(4).item()  # 10°
    0.1745
    """
    order = np.argsort(angle_rad, axis=-1)
    angle_rad, share = np.take_along_axis(angle_rad, order, -1), np.take_along_axis(share, order, -1)
    # Cutting after ray k raises the first k angles by a turn.
    mean = (share * angle_rad).sum(axis=-1, keepdims=True) + 2 * np.pi * share.cumsum(axis=-1)
    square = (share * angle_rad**2).sum(axis=-1, keepdims=True) + 4 * np.pi * (share * (angle_rad + np.pi)).cumsum(-1)
    return np.asarray(np.sqrt(np.abs((square - mean**2).min(axis=-1))))


def realised_spreads(
    paths: Paths, angle_spread: Callable[[Floats, Floats], Floats] = phasor_spread_rad
) -> dict[str, Floats]:
    """Return each user's RMS delay spread DS in ns, and its ASD, ZSD, ASA and ZSA in degrees.

    Rays are weighted by their power between vertical antennas. Every user must have a ray.
    """
    counts = np.diff(paths.starts)
    present = np.arange(counts.max()) < counts[:, None]

    def by_user(values: Floats) -> Floats:
        padded = np.zeros(present.shape)
        padded[present] = values
        return padded

    power = by_user(squared_magnitude(paths.gain[:, 0, 0].astype(complex)))
    share, delay_ns = power / power.sum(axis=1, keepdims=True), 1e9 * by_user(paths.delay_s)
    excess_ns = delay_ns - (share * delay_ns).sum(axis=1, keepdims=True)
    angles_rad = {
        "ASD": paths.departure_azimuth_rad,
        "ZSD": paths.departure_zenith_rad,
        "ASA": paths.arrival_azimuth_rad,
        "ZSA": paths.arrival_zenith_rad,
    }
    spreads = {name: np.degrees(angle_spread(by_user(angle), share)) for name, angle in angles_rad.items()}
    return {"DS": np.sqrt((share * excess_ns**2).sum(axis=1)), **spreads}
