"""Exact power control on a grid of time slots and PRBs.

A resource is one PRB in one slot, and a cell puts at most one link on it. A cell is a sector, or a base station
whose sectors share one carrier. Each user combines its antennas by maximal ratio, w = h* / ‖h‖², so the least powers
that give every link the SINR γ solve a linear system:

    p = F p + b,   F_ij = γ |w_i · g_ij|²,   b_i = γ ‖w_i‖²,

where g_ij is the channel from link j's beam to link i's user, in units of the noise (Foschini and Miljanic, IEEE Trans.
Veh. Technol. 42(4), 1993). Each resource keeps M = (I − F)⁻¹. An admission changes only its own cell's link, so
a Schur complement gives every new power in O(links²), with no iteration.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.core.errors import check_range
from beamsmith.network.links.fading import Channels, received
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario

# Verdicts. The last two are outages of a cell.
UNTRIED, FEASIBLE, USER_POWER, CELL_POWER, NO_PRBS = range(5)
MAX_INVERSE_VALUES = 200_000_000  # 1.6 GB
_LEAST_SPARE_W = 1e-30  # keeps a user at its limit from dividing by zero

# Kernels pass NumPy scalars as constants, because Numba compiles a callee again for every Python literal.
Flag: TypeAlias = bool | np.bool_


class Grid(NamedTuple):
    """Resource r is PRB r % prbs of slot r // prbs. It carries links[r] links, and cell c's is number place[r, c]."""

    sinr: float
    max_user_w: float
    max_cell_w: float
    prbs: int
    interference: bool
    weigh_interference: bool
    cell_of: Ints  # (sectors,)
    max_sector_w: Floats  # (sectors,): what the elements that are on can radiate
    links: Ints  # (resources,)
    place: Ints  # (resources, cells)
    # (resources, links)
    user: Ints
    sector: Ints
    beam: Ints
    combiner: Complexes  # (resources, links, user antennas)
    power_w: Floats
    inverse: Floats  # (resources, links, links): M
    # Radiated in each slot, (users, slots), (sectors, slots) and (cells, slots)
    user_w: Floats
    sector_w: Floats
    cell_w: Floats
    # The links that a sector wants to add or replace, and the power that each would need
    wanted_resource: Ints
    wanted_user: Ints
    wanted_beam: Ints
    wanted_w: Floats
    wanted_strain: Floats  # the greatest share of any other user's spare power that each would take
    # What they would change: in each slot, and in the whole network over the frame
    user_change_w: Floats
    sector_change_w: Floats
    cell_change_w: Floats
    total_change_w: Floats
    # Scratch for one wanted link, each (links,)
    incoming: Floats  # its row of F: the interference that it receives from each other link
    outgoing: Floats  # its column of F: the interference that it causes to each other link
    rise_per_watt: Floats  # how much more each other link needs for every watt that it sends
    baseline_w: Floats  # what each other link needs once the link that it replaces is gone
    inverse_row: Floats  # its row of the new M, before the feedback through the others is counted


def empty_grid(scenario: Scenario, slots: int = 1) -> Grid:
    """Return a network with no users."""
    layout, radio, users = layout_of(scenario), scenario.radio, scenario.max_arrivals
    resources, cells = slots * radio.prbs, layout.carriers
    check_range("slots × PRBs × cells²", resources * cells**2, 1, MAX_INVERSE_VALUES)
    return Grid(
        sinr=radio.sinr,
        max_user_w=radio.max_user_power_w,
        max_cell_w=radio.max_cell_power_w,
        prbs=radio.prbs,
        interference=scenario.channel.interference,
        weigh_interference=radio.prb_choice == "sinr",
        cell_of=layout.carrier,
        max_sector_w=np.full(layout.sectors, np.inf),
        links=np.zeros(resources, np.int64),
        place=np.full((resources, cells), -1),
        user=np.empty((resources, cells), np.int64),
        sector=np.empty((resources, cells), np.int64),
        beam=np.empty((resources, cells), np.int64),
        combiner=np.empty((resources, cells, 2), complex),
        power_w=np.zeros((resources, cells)),
        inverse=np.empty((resources, cells, cells)),
        user_w=np.zeros((users, slots)),
        sector_w=np.zeros((layout.sectors, slots)),
        cell_w=np.zeros((cells, slots)),
        wanted_resource=np.empty(resources, np.int64),
        wanted_user=np.empty(resources, np.int64),
        wanted_beam=np.empty(resources, np.int64),
        wanted_w=np.empty(resources),
        wanted_strain=np.empty(resources),
        user_change_w=np.zeros((users, slots)),
        sector_change_w=np.zeros((layout.sectors, slots)),
        cell_change_w=np.zeros((cells, slots)),
        total_change_w=np.zeros(1),
        incoming=np.empty(cells),
        outgoing=np.empty(cells),
        rise_per_watt=np.empty(cells),
        baseline_w=np.empty(cells),
        inverse_row=np.empty(cells),
    )


@kernel
def _squared(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@kernel
def _solve_link(channels: Channels, grid: Grid, sector: int, wanted: int, commit: Flag) -> float:
    """Put one wanted link on its resource, add up what that changes, and return its power (inf if none will do)."""
    resource, user, beam = grid.wanted_resource[wanted], grid.wanted_user[wanted], grid.wanted_beam[wanted]
    slot, prb = resource // grid.prbs, resource % grid.prbs
    users, sectors, beams, combiner = grid.user, grid.sector, grid.beam, grid.combiner
    inverse, power, incoming, outgoing = grid.inverse[resource], grid.power_w[resource], grid.incoming, grid.outgoing
    rise_per_watt, baseline_w, inverse_row = grid.rise_per_watt, grid.baseline_w, grid.inverse_row
    links, own = grid.links[resource], grid.place[resource, grid.cell_of[sector]]
    if own < 0:  # a silent link stands in for the one to be replaced
        own, links = links, links + 1
        for other in range(links):
            inverse[own, other] = inverse[other, own] = 1.0 if other == own else 0.0
        users[resource, own], sectors[resource, own] = user, sector

    first, second = received(channels, user, sector, beam, prb)
    scale = 1 / (_squared(first) + _squared(second))
    first, second = first.conjugate() * scale, second.conjugate() * scale
    through_own = 0.0
    for other in range(links):
        incoming[other] = outgoing[other] = 0
        if other != own and grid.interference:
            a, b = received(channels, user, sectors[resource, other], beams[resource, other], prb)
            incoming[other] = grid.sinr * _squared(first * a + second * b)
            a, b = received(channels, users[resource, other], sector, beam, prb)
            outgoing[other] = grid.sinr * _squared(combiner[resource, other, 0] * a + combiner[resource, other, 1] * b)
            through_own += inverse[own, other] * outgoing[other]

    # The powers are finite only if the loop gain, from this link through the others and back, is below one.
    pivot, loop_gain, needed = 1 / inverse[own, own], 0.0, grid.sinr * scale
    for row in range(links):
        total = -inverse[row, own] * through_own * pivot
        for column in range(links):
            total += inverse[row, column] * outgoing[column]
        rise_per_watt[row], baseline_w[row] = total, power[row] - inverse[row, own] * power[own] * pivot
        loop_gain += incoming[row] * total
        needed += incoming[row] * baseline_w[row]
    grid.wanted_strain[wanted] = 0
    if not (loop_gain < 1 and needed < np.inf):
        return np.inf
    amplification = 1 / (1 - loop_gain)
    rise_per_watt[own], baseline_w[own] = 1, 0
    needed *= amplification
    for row in range(links):
        change = baseline_w[row] + rise_per_watt[row] * needed - power[row]
        grid.user_change_w[users[resource, row], slot] += change
        grid.sector_change_w[sectors[resource, row], slot] += change
        grid.cell_change_w[grid.cell_of[sectors[resource, row]], slot] += change
        grid.total_change_w[0] += change / grid.cell_w.shape[1]
        if row != own:
            spare = grid.max_user_w - grid.user_w[users[resource, row], slot]
            grid.wanted_strain[wanted] = max(grid.wanted_strain[wanted], change / max(spare, _LEAST_SPARE_W))
        if commit:
            power[row] += change
    if not commit:
        return float(needed)

    for column in range(links):
        inverse_row[column] = 1.0 if column == own else 0.0
    for row in range(links):
        if row != own:
            share = inverse[row, own] * pivot
            for column in range(links):
                inverse[row, column] -= share * inverse[own, column]
            inverse[row, own] = 0
            for column in range(links):
                inverse_row[column] += incoming[row] * inverse[row, column]
    for column in range(links):
        inverse[own, column] = 0
    for row in range(links):
        for column in range(links):
            inverse[row, column] += rise_per_watt[row] * amplification * inverse_row[column]
    grid.links[resource], grid.place[resource, grid.cell_of[sector]] = links, own
    beams[resource, own], combiner[resource, own, 0], combiner[resource, own, 1] = beam, first, second
    return float(needed)


@kernel
def settle(channels: Channels, grid: Grid, sector: int, links: int, commit: Flag, thorough: Flag) -> int:
    """Judge the first `links` wanted links, given every user, sector and cell in the network, in every slot.

    A wanted link may replace only a link of the same user. Only what was found feasible may be committed.
    Unless `thorough`, it stops at the first link that cannot be powered.
    """
    verdict, solved = FEASIBLE, 0
    grid.total_change_w[0] = 0
    while solved < links and (thorough or verdict == FEASIBLE):
        grid.wanted_w[solved] = _solve_link(channels, grid, sector, solved, commit)
        if not (commit or grid.wanted_w[solved] <= grid.max_user_w):
            verdict = USER_POWER
        solved += 1

    user_w, user_change_w, cell_w, cell_change_w = grid.user_w, grid.user_change_w, grid.cell_w, grid.cell_change_w
    sector_w, sector_change_w = grid.sector_w, grid.sector_change_w
    for wanted in range(solved):
        resource = grid.wanted_resource[wanted]
        slot = resource // grid.prbs
        for link in range(grid.links[resource] + (grid.place[resource, grid.cell_of[sector]] < 0)):
            user, sender = grid.user[resource, link], grid.sector[resource, link]
            cell = grid.cell_of[sender]
            if user_w[user, slot] + user_change_w[user, slot] > grid.max_user_w:
                verdict = USER_POWER
            elif cell_w[cell, slot] + cell_change_w[cell, slot] > grid.max_cell_w and verdict == FEASIBLE:
                verdict = CELL_POWER
            elif sector_w[sender, slot] + sector_change_w[sender, slot] > grid.max_sector_w[sender]:
                verdict = USER_POWER if verdict == FEASIBLE else verdict  # more elements might do, so it is no outage
            if commit:
                user_w[user, slot] += user_change_w[user, slot]
                sector_w[sender, slot] += sector_change_w[sender, slot]
                cell_w[cell, slot] += cell_change_w[cell, slot]
            user_change_w[user, slot] = sector_change_w[sender, slot] = cell_change_w[cell, slot] = 0
    return verdict


@kernel
def rate_free_prbs(
    channels: Channels, grid: Grid, user: int, cell: int, slot: int | np.int64, weigh: Flag, worth: Floats
) -> int:
    """Count a cell's free PRBs. Their `worth` is 1, or noise / (noise + interference) if `weigh`; the rest get −1."""
    free = 0
    for prb in range(grid.prbs):
        resource = slot * grid.prbs + prb
        worth[prb] = -1
        if grid.place[resource, cell] < 0:
            free += 1
            level = 1.0
            for link in range(grid.links[resource] if weigh and grid.interference else 0):
                a, b = received(channels, user, grid.sector[resource, link], grid.beam[resource, link], prb)
                level += grid.power_w[resource, link] * (_squared(a) + _squared(b)) / 2
            worth[prb] = 1 / level
    return free


@kernel
def pick_prbs(gains: Floats, worth: Floats, picked: Ints) -> None:
    """Fill `picked` with the free PRBs of greatest gain × worth, best first."""
    filled, least = 0, -1.0
    for prb in range(len(gains)):
        score = gains[prb] * worth[prb]
        if score > least and worth[prb] >= 0:
            filled = min(filled + 1, len(picked))
            rank = filled - 1
            while rank > 0 and gains[picked[rank - 1]] * worth[picked[rank - 1]] < score:
                picked[rank] = picked[rank - 1]
                rank -= 1
            picked[rank] = prb
            if filled == len(picked):
                least = gains[picked[filled - 1]] * worth[picked[filled - 1]]
