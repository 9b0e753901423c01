"""Initial access: how a user comes to belong to a beam, and the air time that this takes."""

from dataclasses import dataclass

import numpy as np

from beamsmith.channel.channel_set import SUBCARRIER_SPACING_HZ
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.errors import check_range
from beamsmith.radio.abilities import AccessRadio

MAX_SSB_BEAMS = 64
_SSB_SYMBOLS = 4
_SYMBOLS_PER_SLOT = 14


@dataclass(frozen=True, eq=False)
class Attachment:
    """Per user: the SSB beam that it picked, its serving beam after refinement, and the RSRP of that beam."""

    ssb_beam: Ints
    beam: Ints
    rsrp_dbm: Floats


def initial_access(
    radio: AccessRadio,
    ssb_weights: Complexes,
    users: Ints | None = None,
    fine_weights: Complexes | None = None,
    refine_users: bool = False,
) -> Attachment:
    """Attach `users` (None is everyone) by the steps of the codebook paper's Section 3.1.

    Users sweep the SSB beams against their own and report. With `fine_weights`, each fine beam belongs to the SSB beam
    that it overlaps most, the users of an SSB beam measure its fine beams as CSI-RS, and `beam` indexes the fine beams.
    With `refine_users`, each user then sounds all its beams toward its serving beam and keeps the best.
    """
    levels_dbm = radio.synchronise(ssb_weights, users).rsrp_dbm
    users = np.arange(len(levels_dbm)) if users is None else np.asarray(users)
    ssb_beam, rsrp_dbm = np.nanargmax(levels_dbm, axis=1), np.nanmax(levels_dbm, axis=1)
    beam, serving = ssb_beam.copy(), ssb_weights
    if fine_weights is not None:
        serving = fine_weights
        overlap = squared_magnitude(ssb_weights @ fine_weights.conj().T)
        for parent in np.unique(ssb_beam):
            members = np.flatnonzero(ssb_beam == parent)
            children = np.union1d(np.flatnonzero(overlap.argmax(axis=0) == parent), overlap[parent].argmax())
            fine_dbm = radio.measure(fine_weights[children], users[members]).rsrp_dbm
            beam[members], rsrp_dbm[members] = children[np.nanargmax(fine_dbm, axis=1)], np.nanmax(fine_dbm, axis=1)
    if refine_users:
        rsrp_dbm = radio.refine_user_beams(serving[beam], users)
    return Attachment(ssb_beam, beam, rsrp_dbm)


@dataclass(frozen=True)
class AirTime:
    """The symbols of one sweep of all beams, their share of all time, and how long a user needs to try every pair."""

    sweep_s: float
    share: float
    access_s: float


def sweep_air_time(
    beams: int, user_beams: int = 1, spacing_hz: float = SUBCARRIER_SPACING_HZ, period_s: float = 0.02
) -> AirTime:
    """An SSB takes four symbols, and a burst of at most 64 is sent each period. A user tries one beam per sweep.

    >>> round(sweep_air_time(64).share, 3)
    0.114
    """
    check_range("the number of beams", min(beams, user_beams), 1, np.inf)
    sweep_s = beams * _SSB_SYMBOLS * 1e-3 * (15e3 / spacing_hz) / _SYMBOLS_PER_SLOT
    sweep_period_s = -(-beams // MAX_SSB_BEAMS) * period_s
    return AirTime(sweep_s, sweep_s / sweep_period_s, user_beams * sweep_period_s)
