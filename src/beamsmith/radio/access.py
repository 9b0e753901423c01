"""Initial access: how a user comes to belong to a beam."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.radio.abilities import AccessRadio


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
    A report gives the best beam in steps of 1 dB, and three more as differences in steps of 2 dB.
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
