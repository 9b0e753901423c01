"""The classical rivals of prediction: a sweep of every DFT beam, and widened beams followed by steering beams."""

from dataclasses import replace
from itertools import product

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, resolvable_beams
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.rivals import aimed_widened
from beamsmith.codebook.steering import dft_codebook, steer, useful_directions
from beamsmith.codebook.two_level import Audience, TwoLevelCodebook

_MAX_USERS, _AIMING_USERS, _MAX_NARROW_BEAMS = 1000, 300, 512


def aimed_dft(users: Covariances, array: AntennaArray, bits: int | None, hardware: Hardware) -> Codebook:
    """Return the DFT beams. If directions are in doubt, so is where their gaps fall: take the best case for `users`."""
    doubted = (np.array(hardware.ramp_doubt) > 0) & (resolvable_beams(array) > 1)
    if not doubted.any():
        return dft_codebook(array, bits, hardware)
    sample = users.at_most(_AIMING_USERS)
    steps = product(*(np.arange(4) / 4 if doubt else [0.0] for doubt in doubted))
    grids = [
        dft_codebook(array, bits, hardware.shifted(array, 2 * np.array(step) / resolvable_beams(array)))
        for step in steps
    ]
    return min(grids, key=lambda grid: np.nanmean(loss_db(sample, hardware.driven(grid.weights))))


def classical_two_level(
    users: Covariances, array: AntennaArray, sweep: int, bits: int | None, sector: Sector, hardware: Hardware
) -> TwoLevelCodebook:
    """Return the best search of `sweep` measurements for these users, with a third, half or two thirds of them wide.

    Each wide beam's children are the steering beams, four to a beamwidth, that best serve the users who pick it.
    """
    users = users.with_signal().at_most(_MAX_USERS)
    narrow = steer(array, useful_directions(users, array, _MAX_NARROW_BEAMS, hardware), bits, hardware)
    audience, found = Audience.of(users, narrow, None), []
    for count in sorted({max(round(share * sweep), 1) for share in (1 / 3, 1 / 2, 2 / 3)} - {sweep}):
        wide = aimed_widened(users, array, count, bits, sector, hardware)
        children = audience.best_children(wide.weights, np.full((count, min(sweep - count, len(narrow))), -1))
        reached_db = (audience.listen(wide.weights)[2] * audience.narrow_db[:, children].max(axis=2)).sum()
        found.append((reached_db, wide, children))
    _, wide, children = max(found, key=lambda option: option[0])
    used, children = np.unique(children, return_inverse=True)
    return TwoLevelCodebook(wide, replace(narrow, weights=narrow.weights[used]), children)
