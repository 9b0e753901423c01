"""The air time that a sweep of SSB beams takes."""

from dataclasses import dataclass

import numpy as np

from beamsmith.channel.channel_set import SUBCARRIER_SPACING_HZ
from beamsmith.core.errors import check_range

MAX_SSB_BEAMS = 64
_SSB_SYMBOLS = 4
_SYMBOLS_PER_SLOT = 14
_PERIOD_S = 0.02


@dataclass(frozen=True)
class AirTime:
    """The symbols of one sweep of all beams, their share of all time, and how long a user needs to try every pair."""

    sweep_s: float
    share: float
    access_s: float


def sweep_air_time(beams: int, user_beams: int = 1, spacing_hz: float = SUBCARRIER_SPACING_HZ) -> AirTime:
    """An SSB takes four symbols, and a burst of at most 64 is sent every 20 ms. A user tries one beam per sweep.

    >>> round(sweep_air_time(64).share, 3)
    0.114
    """
    check_range("the number of beams", min(beams, user_beams), 1, np.inf)
    sweep_s = beams * _SSB_SYMBOLS * 1e-3 * (15e3 / spacing_hz) / _SYMBOLS_PER_SLOT
    sweep_period_s = -(-beams // MAX_SSB_BEAMS) * _PERIOD_S
    return AirTime(sweep_s, sweep_s / sweep_period_s, user_beams * sweep_period_s)
