"""Trying a sector's users, with a newcomer, under one configuration for the whole time (Algorithm 1, steps 3 to 5)."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.network.links.fading import Channels, fill_gains, release, response_place
from beamsmith.network.snapshot.grid import Grid
from beamsmith.network.snapshot.power_control import FEASIBLE, UNTRIED, USER_POWER, pick_prbs, rate_free_prbs, settle


class Allocation(NamedTuple):
    """Sector s uses configuration[s] for the users members[s, :size[s]]. A newcomer comes after them."""

    channels: Channels
    grid: Grid
    configuration: Ints
    members: Ints
    size: Ints
    prbs_of: Ints  # (users, PRBs per user)
    max_radiated_w: Floats  # (configurations,): what the elements of each can radiate
    # The present admission's results, by configuration
    verdict: Ints
    picked: Ints  # the newcomer's PRBs
    alone_w: Floats  # (configurations, members): the power needed against noise alone
    power_w: Floats  # the same with interference, where feasible
    network_change_w: Floats
    tried: Ints
    # Scratch, (PRBs,): how welcome each free PRB is, and the newcomer's gain on it
    worth: Floats
    gains: Floats


@kernel
def begin(allocation: Allocation, user: int, sector: int) -> bool:
    """Start an admission, and say whether the cell has enough free PRBs."""
    channels, grid = allocation.channels, allocation.grid
    for configuration in range(len(allocation.verdict)):
        allocation.verdict[configuration] = UNTRIED
    allocation.tried[0] = 0
    allocation.members[sector, allocation.size[sector]] = user
    free = rate_free_prbs(channels, grid, user, grid.cell_of[sector], grid.weigh_interference, allocation.worth)
    return bool(free >= allocation.prbs_of.shape[1])


@kernel
def _measure(allocation: Allocation, sector: int, configuration: int, everyone: bool) -> bool:
    """Pick the newcomer's PRBs, and say whether all who count could be served if there were no interference."""
    channels, grid = allocation.channels, allocation.grid
    newcomer, responses, possible = allocation.size[sector], channels.responses, True
    fill_gains(channels, allocation.members[sector, newcomer], sector, configuration, allocation.gains)
    pick_prbs(allocation.gains, allocation.worth, allocation.picked[configuration])
    for member in range(newcomer, -1, -1):
        user = allocation.members[sector, member]
        place, needed = response_place(channels, user, sector, configuration), 0.0
        for index in range(allocation.prbs_of.shape[1]):
            prb = allocation.picked[configuration, index] if member == newcomer else allocation.prbs_of[user, index]
            gain = 0.0
            for part in range(4):  # real and imaginary, at two antennas
                gain += responses[place, part, prb] * responses[place, part, prb]
            needed += grid.sinr / gain
        allocation.alone_w[configuration, member] = needed
        possible = possible and (needed <= grid.max_user_w or (grid.newcomer_only and member < newcomer))
        if member == newcomer and not possible:
            release(channels, place)
        if not (possible or everyone):
            break
    return possible


@kernel
def _judge(allocation: Allocation, sector: int, configuration: int, commit: bool) -> int:
    """Run power control. Users already served keep their PRBs, and matter only if the configuration changes."""
    channels, grid = allocation.channels, allocation.grid
    newcomer, per_user, links = allocation.size[sector], allocation.prbs_of.shape[1], 0
    oldest = newcomer if configuration == allocation.configuration[sector] else 0
    for member in range(newcomer, oldest - 1, -1):
        user = allocation.members[sector, member]
        for index in range(per_user):
            prb = allocation.picked[configuration, index] if member == newcomer else allocation.prbs_of[user, index]
            grid.wanted_prb[links], grid.wanted_user[links], grid.wanted_beam[links] = prb, user, configuration
            links += 1
    grid.max_sector_w[sector] = allocation.max_radiated_w[configuration]
    verdict = settle(channels, grid, sector, links, commit)
    if not commit:
        grid.max_sector_w[sector] = allocation.max_radiated_w[allocation.configuration[sector]]
    if verdict == FEASIBLE:
        allocation.network_change_w[configuration] = grid.total_change_w[0]
        for member in range(newcomer + 1):
            allocation.power_w[configuration, member] = grid.user_w[allocation.members[sector, member]] * (
                member < oldest
            )
        for link in range(links):
            allocation.power_w[configuration, newcomer - link // per_user] += grid.wanted_w[link]
    return verdict


@kernel
def try_in_order(allocation: Allocation, sector: int, order: Ints, every: bool) -> int:
    """Try configurations up to the first feasible one, and return it or −1. With `every`, measure them all in full."""
    for configuration in order:
        if allocation.verdict[configuration] == UNTRIED:
            allocation.tried[0] += 1
            allocation.verdict[configuration] = USER_POWER
            if _measure(allocation, sector, configuration, every):
                allocation.verdict[configuration] = _judge(allocation, sector, configuration, False)
        if allocation.verdict[configuration] == FEASIBLE and not every:
            return int(configuration)
    return -1


@kernel
def search_all(allocation: Allocation, sector: int, per_watt: float, fixed: Floats) -> int:
    """Return the feasible configuration c of least per_watt × the network's radiated power + fixed[c], or −1.

    No configuration can do better than silence the sector and then serve its users against noise alone. That bound
    spares most of them from power control, and never changes the result.
    """
    grid = allocation.grid
    members, cell, silenced_w = allocation.size[sector], grid.cell_of[sector], 0.0
    repowered = 0 if grid.newcomer_only else members
    for member in range(repowered):
        for prb in allocation.prbs_of[allocation.members[sector, member]]:
            own = grid.place[prb, cell]
            for link in range(grid.links[prb]):
                silenced_w += grid.inverse[prb, link, own] * grid.power_w[prb, own] / grid.inverse[prb, own, own]
    bounds = np.full(len(fixed), np.inf)
    for configuration in range(len(fixed)):
        allocation.verdict[configuration] = USER_POWER
        if _measure(allocation, sector, configuration, False):
            bounds[configuration] = fixed[configuration] - per_watt * silenced_w
            for member in range(members - repowered, members + 1):
                bounds[configuration] += per_watt * allocation.alone_w[configuration, member]
    allocation.tried[0] = len(fixed)
    best, least = -1, np.inf
    for _ in range(len(fixed)):
        configuration = 0
        for other in range(len(fixed)):
            configuration = other if bounds[other] < bounds[configuration] else configuration
        if bounds[configuration] >= least:
            break
        bounds[configuration] = np.inf
        allocation.verdict[configuration] = _judge(allocation, sector, configuration, False)
        cost = per_watt * allocation.network_change_w[configuration] + fixed[configuration]
        if allocation.verdict[configuration] == FEASIBLE and cost < least:
            best, least = configuration, cost
    return best


@kernel
def admit(allocation: Allocation, sector: int, configuration: int) -> float:
    """Serve the newcomer under a configuration that was found feasible. Return the change in radiated power."""
    _judge(allocation, sector, configuration, True)
    for index in range(allocation.prbs_of.shape[1]):
        allocation.prbs_of[allocation.members[sector, allocation.size[sector]], index] = allocation.picked[
            configuration, index
        ]
    allocation.size[sector] += 1
    allocation.configuration[sector] = configuration
    return float(allocation.grid.total_change_w[0])
