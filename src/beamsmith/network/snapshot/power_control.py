"""Exact power control on each PRB.

A cell puts at most one link on a PRB. A cell is a sector, or a base station
whose sectors share one carrier. Each user combines its antennas by maximal ratio, w = h* / ‖h‖², so the least powers
that give every link the SINR γ solve a linear system:

    p = F p + b,   F_ij = γ |w_i · g_ij|²,   b_i = γ ‖w_i‖²,

where g_ij is the channel from link j's beam to link i's user, in units of the noise (Foschini and Miljanic, IEEE Trans.
Veh. Technol. 42(4), 1993). Each PRB keeps M = (I − F)⁻¹. An admission changes only its own cell's link, so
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

# Kernels pass NumPy scalars as constants, because Numba compiles a callee again for every Python literal.
Flag: TypeAlias = bool | np.bool_


class Grid(NamedTuple):
    """PRB p carries links[p] links, and cell c's is number place[p, c]."""

    sinr: float
    max_user_w: float
    max_cell_w: float
    prbs: int
    interference: bool
    weigh_interference: bool
    cell_of: Ints  # (sectors,)
    max_sector_w: Floats  # (sectors,): what the elements that are on can radiate
    links: Ints  # (prbs,)
    place: Ints  # (prbs, cells)
    # (prbs, links)
    user: Ints
    sector: Ints
    beam: Ints
    combiner: Complexes  # (prbs, links, user antennas)
    power_w: Floats
    inverse: Floats  # (prbs, links, links): M
    # Radiated, (users,), (sectors,) and (cells,)
    user_w: Floats
    sector_w: Floats
    cell_w: Floats
    # The links that a sector wants to add or replace, and the power that each would need
    wanted_prb: Ints
    wanted_user: Ints
    wanted_beam: Ints
    wanted_w: Floats
    # What they would change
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


def empty_grid(scenario: Scenario) -> Grid:
    """Return a network with no users."""
    layout, radio, users = layout_of(scenario), scenario.radio, scenario.max_arrivals
    prbs, cells = radio.prbs, layout.carriers
    check_range("PRBs × cells²", prbs * cells**2, 1, MAX_INVERSE_VALUES)
    return Grid(
        sinr=radio.sinr,
        max_user_w=radio.max_user_power_w,
        max_cell_w=radio.max_cell_power_w,
        prbs=radio.prbs,
        interference=scenario.channel.interference,
        weigh_interference=radio.prb_choice == "sinr",
        cell_of=layout.carrier,
        max_sector_w=np.full(layout.sectors, np.inf),
        links=np.zeros(prbs, np.int64),
        place=np.full((prbs, cells), -1),
        user=np.empty((prbs, cells), np.int64),
        sector=np.empty((prbs, cells), np.int64),
        beam=np.empty((prbs, cells), np.int64),
        combiner=np.empty((prbs, cells, 2), complex),
        power_w=np.zeros((prbs, cells)),
        inverse=np.empty((prbs, cells, cells)),
        user_w=np.zeros(users),
        sector_w=np.zeros(layout.sectors),
        cell_w=np.zeros(cells),
        wanted_prb=np.empty(prbs, np.int64),
        wanted_user=np.empty(prbs, np.int64),
        wanted_beam=np.empty(prbs, np.int64),
        wanted_w=np.empty(prbs),
        user_change_w=np.zeros(users),
        sector_change_w=np.zeros(layout.sectors),
        cell_change_w=np.zeros(cells),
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
    """Put one wanted link on its PRB, add up what that changes, and return its power (inf if none will do)."""
    prb, user, beam = grid.wanted_prb[wanted], grid.wanted_user[wanted], grid.wanted_beam[wanted]
    users, sectors, beams, combiner = grid.user, grid.sector, grid.beam, grid.combiner
    inverse, power, incoming, outgoing = grid.inverse[prb], grid.power_w[prb], grid.incoming, grid.outgoing
    rise_per_watt, baseline_w, inverse_row = grid.rise_per_watt, grid.baseline_w, grid.inverse_row
    links, own = grid.links[prb], grid.place[prb, grid.cell_of[sector]]
    if own < 0:  # a silent link stands in for the one to be replaced
        own, links = links, links + 1
        for other in range(links):
            inverse[own, other] = inverse[other, own] = 1.0 if other == own else 0.0
        users[prb, own], sectors[prb, own] = user, sector

    first, second = received(channels, user, sector, beam, prb)
    scale = 1 / (_squared(first) + _squared(second))
    first, second = first.conjugate() * scale, second.conjugate() * scale
    through_own = 0.0
    for other in range(links):
        incoming[other] = outgoing[other] = 0
        if other != own and grid.interference:
            a, b = received(channels, user, sectors[prb, other], beams[prb, other], prb)
            incoming[other] = grid.sinr * _squared(first * a + second * b)
            a, b = received(channels, users[prb, other], sector, beam, prb)
            outgoing[other] = grid.sinr * _squared(combiner[prb, other, 0] * a + combiner[prb, other, 1] * b)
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
    if not (loop_gain < 1 and needed < np.inf):
        return np.inf
    amplification = 1 / (1 - loop_gain)
    rise_per_watt[own], baseline_w[own] = 1, 0
    needed *= amplification
    for row in range(links):
        change = baseline_w[row] + rise_per_watt[row] * needed - power[row]
        grid.user_change_w[users[prb, row]] += change
        grid.sector_change_w[sectors[prb, row]] += change
        grid.cell_change_w[grid.cell_of[sectors[prb, row]]] += change
        grid.total_change_w[0] += change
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
    grid.links[prb], grid.place[prb, grid.cell_of[sector]] = links, own
    beams[prb, own], combiner[prb, own, 0], combiner[prb, own, 1] = beam, first, second
    return float(needed)


@kernel
def settle(channels: Channels, grid: Grid, sector: int, links: int, commit: Flag, thorough: Flag) -> int:
    """Judge the first `links` wanted links, given every user, sector and cell in the network.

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
        prb = grid.wanted_prb[wanted]
        for link in range(grid.links[prb] + (grid.place[prb, grid.cell_of[sector]] < 0)):
            user, sender = grid.user[prb, link], grid.sector[prb, link]
            cell = grid.cell_of[sender]
            if user_w[user] + user_change_w[user] > grid.max_user_w:
                verdict = USER_POWER
            elif cell_w[cell] + cell_change_w[cell] > grid.max_cell_w and verdict == FEASIBLE:
                verdict = CELL_POWER
            elif sector_w[sender] + sector_change_w[sender] > grid.max_sector_w[sender]:
                verdict = USER_POWER if verdict == FEASIBLE else verdict  # more elements might do, so it is no outage
            if commit:
                user_w[user] += user_change_w[user]
                sector_w[sender] += sector_change_w[sender]
                cell_w[cell] += cell_change_w[cell]
            user_change_w[user] = sector_change_w[sender] = cell_change_w[cell] = 0
    return verdict


@kernel
def rate_free_prbs(channels: Channels, grid: Grid, user: int, cell: int, weigh: Flag, worth: Floats) -> int:
    """Count a cell's free PRBs. Their `worth` is 1, or noise / (noise + interference) if `weigh`; the rest get −1."""
    free = 0
    for prb in range(grid.prbs):
        worth[prb] = -1
        if grid.place[prb, cell] < 0:
            free += 1
            level = 1.0
            for link in range(grid.links[prb] if weigh and grid.interference else 0):
                a, b = received(channels, user, grid.sector[prb, link], grid.beam[prb, link], prb)
                level += grid.power_w[prb, link] * (_squared(a) + _squared(b)) / 2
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
