"""The users of one sector, as a `ChannelSet` to learn codebooks on."""

import numpy as np

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.channel_set import ChannelSet, SiteMap
from beamsmith.channel.tr38901.clusters import draw_clusters
from beamsmith.channel.tr38901.links import GROUND_RANGE_M, draw_links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.rays import draw_paths
from beamsmith.channel.tr38901.tables import LOS
from beamsmith.channel.tr38901.users import place_users
from beamsmith.core.errors import check_range

MAX_USERS = 50_000
_HALF_WIDTH_RAD = np.radians(60)


def sector_channels(
    array: AntennaArray,
    users: int,
    rng: np.random.Generator,
    *,
    environment: str = "uma",
    frequency_hz: float = 28e9,
    radius_m: float = 200.0,
    indoor_share: float = 0.0,
    los: bool | None = None,
    height_m: float | None = None,
    downtilt_deg: float = 0.0,
    user_array: AntennaArray = SINGLE_ANTENNA,
) -> ChannelSet:
    """Spread users evenly over a 120° sector that faces east, and draw their TR 38.901 rays.

    The mast's height and the nearest user's distance default to Table 7.2-1: 25 m and 35 m in UMa, 10 m in UMi.
    """
    model = Model(environment, frequency_hz, los)
    nearest_m = model.formulas.nearest_user_m
    check_range("the number of users", users, 1, MAX_USERS)
    check_range("the sector's radius in metres", radius_m, nearest_m, GROUND_RANGE_M[1])
    check_range("the downtilt in degrees", downtilt_deg, -90, 90)
    ground_m = np.sqrt(rng.uniform(nearest_m**2, radius_m**2, users))
    azimuth_rad = rng.uniform(-_HALF_WIDTH_RAD, _HALF_WIDTH_RAD, users)
    placed = place_users(
        ground_m[:, None] * np.column_stack([np.cos(azimuth_rad), np.sin(azimuth_rad)]), rng, indoor_share
    )
    mast_m = np.array([0, 0, model.formulas.mast_height_m if height_m is None else height_m], float)
    links = draw_links(model, placed, mast_m[None], rng)
    return ChannelSet(
        draw_paths(draw_clusters(links)),
        array,
        frequency_hz,
        orientation=Orientation(0.0, downtilt_deg),
        user_array=user_array,
        positions_m=placed.positions_m,
        los=links.state == LOS,
        site_map=SiteMap(mast_m),
    )
