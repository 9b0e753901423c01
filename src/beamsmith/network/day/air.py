"""What the engine works on: levels of signal, users, files, and the ways in which a block can be sent."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.link.mcs import WATERFALL_DB
from beamsmith.network.power.radio import ANTENNA_SHARE

Records: TypeAlias = NDArray[np.void]
Levels: TypeAlias = NDArray[np.uint8]

SYMBOLS_PER_SLOT = 14
GRANT_SYMBOLS = 2  # one for the control message, and one for the demodulation reference signal
LUCK_PERIOD = 4096
_FLOOR_DB, _LEVEL_DB = -40.0, 0.5
LEVEL_DB = _FLOOR_DB + _LEVEL_DB * np.arange(256)
LEVEL_SNR = np.append(0, from_db(LEVEL_DB[1:]))

# `place`, `link` and `beam` index the table of levels. The engine keeps the rest; a `rung` of −1 is to be chosen.
USER = np.dtype(
    [(name, np.int32) for name in ("place", "link", "beam", "gear", "rung", "first_file", "last_file", "next_user")]
    + [(name, np.float64) for name in ("queued_bits", "noise_rise_db", "back_off_db", "mean_bits")]
    + [("granted_slot", np.int64)]
)
# Times are in slots. A file can be sent from `ready` on, and `ended` is NaN until it is delivered or given up.
FILE = np.dtype(
    [(name, np.float64) for name in ("arrived", "ready", "ended", "bits", "bits_left")]
    + [("user", np.int32), ("next_file", np.int32)]
)
# In symbols: the time on air; that time weighted by the share of TxRUs; that by the share of power; listening.
USE = np.dtype([(name, np.float64) for name in ("busy", "antennas", "radiated", "listening")])
# A part of the array, its share of the TxRUs, the power density as a ratio and in dB, and the extra cost of a symbol
GEAR = np.dtype([("part", np.int64)] + [(name, np.float64) for name in ("antennas", "density", "density_db", "cost")])


def to_levels(snr: Floats) -> Levels:
    """Store linear SNRs in one byte each, in steps of 0.5 dB. Level 0 is no signal."""
    return np.asarray(np.rint((to_db(snr) - _FLOOR_DB) / _LEVEL_DB).clip(0, 255), np.uint8)


class Air(NamedTuple):
    """What stays fixed while the engine runs.

    A place has links to `sectors` (places, links). `levels` (places, links, parts, beams) holds the SNR of each beam
    from each part of the array. Each block goes out in the one of `gears` that has the least cost for its rate; the
    first is the whole array at full power.
    """

    levels: Levels
    sectors: NDArray[np.int16]
    gears: Records
    downlink: Ints  # (slots of a sweep's period,): the symbols of each that are downlink
    cycle_slots: int  # of the TDD pattern
    subcarriers: int
    ladder: Records  # from `mcs_ladder`
    patience_slots: float  # a file that has not begun by then is given up
    luck_db: Floats  # from `draw_luck`


def gears_of(shares: Floats, thrift: float) -> Records:
    """Return the ways to send a block, from parts of the array that hold `shares` (parts,) of the TxRUs.

    A symbol costs 1 for each file that waits at its sector, and thrift × its dynamic power, s_a (0.4 + 0.6 s_p). So a
    sector that falls behind sends at full speed. With no thrift there is only the first gear.
    Each part may halve its power density s_p, which costs the user 3 dB; the smallest may do so three times.
    """
    steps = [(part, halvings) for part in range(len(shares)) for halvings in range(2 if part + 1 < len(shares) else 4)]
    part, halvings = np.array(steps if thrift else steps[:1]).T
    gears = np.empty(len(part), GEAR)
    gears["part"], gears["antennas"], gears["density"] = part, shares[part], 0.5**halvings
    gears["density_db"] = to_db(gears["density"])
    gears["cost"] = thrift * gears["antennas"] * (ANTENNA_SHARE + (1 - ANTENNA_SHARE) * gears["density"])
    return gears


def draw_luck(rng: np.random.Generator) -> Floats:
    """Draw how far above its SINR of even odds a block must be to be received. Blocks look theirs up by slot."""
    return rng.logistic(0, WATERFALL_DB, LUCK_PERIOD)
