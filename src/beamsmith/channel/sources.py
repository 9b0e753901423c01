"""The two kinds of `LinkSource`, from plain settings."""

from collections.abc import Sequence

import numpy as np

from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.raytrace.mast import Mast, check_mast
from beamsmith.channel.tr38901.environments import ENVIRONMENTS
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.source import StatisticalSource
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError

_MASTS_NAMED = 10


def statistical_source(
    environment: str,
    frequency_hz: float,
    all_los: bool,
    names: Sequence[str],
    masts_m: Floats,
    shifts_m: Floats,
    reach_m: float,
    user_height_m: float,
    indoor_share: float,
) -> StatisticalSource:
    """Return TR 38.901's links, and name a mast that is too low or too high for them."""
    low, high = ENVIRONMENTS[environment].mast_range_m
    for mast in np.flatnonzero((masts_m[:, 2] < low) | (masts_m[:, 2] > high))[:1]:
        ranges = ", and ".join("{} takes {:g} to {:g} m".format(k, *e.mast_range_m) for k, e in ENVIRONMENTS.items())
        raise InputError(
            f"the height of site {names[mast][:40]!r} is {masts_m[mast, 2]:g} m, "
            f"which channel.model = {environment} does not cover: {ranges}"
        )
    model = Model(environment, frequency_hz, all_los or None)
    return StatisticalSource(model, masts_m, shifts_m, reach_m, user_height_m, indoor_share)


def check_masts(city: CityMap, names: Sequence[str], masts_m: Floats) -> None:
    """Name every mast that is off the map or inside a building, with the nearest open spot."""
    faults = []
    for name, (east_m, north_m, height_m) in zip(names, masts_m.tolist(), strict=True):
        try:
            check_mast(city, Mast(height_m, east_m=east_m, north_m=north_m))
        except InputError as error:
            faults.append(f"site {name[:40]!r}: {error}")
            if len(faults) == _MASTS_NAMED:
                break
    if faults:
        raise InputError("\n".join(faults))
