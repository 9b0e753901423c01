"""The multicell paper's Step 5 as it is written: only the newcomer's power is set and tested.

Those who are already served keep their powers, whatever a newcomer or a change of configuration does to their SINR.
"""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import kernel
from beamsmith.network.links.fading import Channels, received
from beamsmith.network.snapshot.grid import Grid, squared


@kernel
def _needed_w(channels: Channels, grid: Grid, prb: int, user: int, sector: int, beam: int) -> float:
    """p = γ (1 + Σⱼ pⱼ |h* gⱼ|² / ‖h‖²) / ‖h‖², with the other cells' present powers pⱼ, in units of the noise."""
    first, second = received(channels, user, sector, beam, prb)
    gain, interference = squared(first) + squared(second), 0.0
    for other in range(grid.links[prb] if grid.interference else 0):
        if grid.user[prb, other] != user:
            a, b = received(channels, user, grid.sector[prb, other], grid.beam[prb, other], prb)
            interference += grid.power_w[prb, other] * squared(first.conjugate() * a + second.conjugate() * b)
    return grid.sinr * (1 + interference / gain) / gain


@kernel
def power_newcomer(channels: Channels, grid: Grid, sector: int, wanted: int, commit: bool) -> float:
    """Put one wanted link on its PRB, add up what that changes, and return its power."""
    prb, user, beam = grid.wanted_prb[wanted], grid.wanted_user[wanted], grid.wanted_beam[wanted]
    cell = grid.cell_of[sector]
    own, is_new = grid.place[prb, cell], grid.place[prb, cell] < 0
    if is_new:
        own, needed = grid.links[prb], _needed_w(channels, grid, prb, user, sector, beam)
        grid.user[prb, own], grid.sector[prb, own], grid.power_w[prb, own] = user, sector, needed
        grid.user_change_w[user] += needed
        grid.sector_change_w[sector] += needed
        grid.cell_change_w[cell] += needed
        grid.total_change_w[0] += needed
    if commit:
        grid.links[prb] += is_new
        grid.place[prb, cell], grid.beam[prb, own] = own, beam
    return float(grid.power_w[prb, own])


@kernel
def add_shortfalls(channels: Channels, grid: Grid, shortfall_db: Floats) -> None:
    """Add to each user's entry (users,) how far each of its PRBs now lies below the target SINR."""
    for prb in range(grid.prbs):
        for link in range(grid.links[prb]):
            user = grid.user[prb, link]
            needed = _needed_w(channels, grid, prb, user, grid.sector[prb, link], grid.beam[prb, link])
            shortfall_db[user] += 10 * np.log10(needed / grid.power_w[prb, link])
