"""A day of traffic."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.network.scenario.traffic_series import HOURS as HOURS
from beamsmith.network.scenario.traffic_table import read_traffic

# A trough of 10 % before dawn, a peak in the evening, and a mean of 50 %
_HOURLY_PERCENT = (40, 28, 18, 12, 10, 12, 18, 28, 38, 45, 50, 54, 57, 58, 58, 60, 64, 70, 78, 88, 100, 92, 70, 52)


@dataclass(frozen=True, eq=False)
class Profile:
    """`load[i]` lasts `duration_h[i]` from `start_h[i]`. It is a share of the scenario's load, unless `in_users`."""

    start_h: Floats
    duration_h: Floats
    load: Floats
    in_users: bool = False

    def users(self, scenario_users: int) -> Floats:
        return self.load if self.in_users else self.load * scenario_users

    def weights(self, scenario_users: int, stops: Ints) -> Floats:
        """Return the share of the time spent at each of `stops`. A load that lies between two is divided."""
        place = np.interp(self.users(scenario_users), stops, np.arange(len(stops)))
        below, share = np.minimum(place.astype(np.int64), len(stops) - 2), self.duration_h / self.duration_h.sum()
        above = share * (place - below)
        return np.add(
            np.bincount(below, share - above, len(stops)), np.bincount(below + 1, above, len(stops)), dtype=float
        )


BUILT_IN_PROFILE = Profile(np.arange(HOURS), np.ones(len(_HOURLY_PERCENT)), np.array(_HOURLY_PERCENT) / 100)


def read_profile(path: PathLike, user_bps: float | None = None) -> Profile:
    """Read a traffic table as the whole network's mean day. A volume becomes users who each take `user_bps`."""
    day = read_traffic(path).mean_day()
    if day.unit != "mbps":
        return Profile(day.start_h, day.duration_h, day.total, day.unit == "users")
    if user_bps is None:
        raise InputError(f"{path}: holds a volume of traffic, which needs each user's rate to become a load")
    return Profile(day.start_h, day.duration_h, 1e6 * day.total / user_bps, in_users=True)
