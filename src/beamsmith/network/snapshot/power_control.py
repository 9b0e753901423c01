"""Exact power control on each PRB.

A cell puts at most one link on a PRB. A cell is a sector, or a base station
whose sectors share one carrier. Each user combines its antennas by maximal ratio, w = h* / ‖h‖², so the least powers
that give every link the SINR γ solve a linear system:

    p = F p + b,   F_ij = γ |w_i · g_ij|²,   b_i = γ ‖w_i‖²,

where g_ij is the channel from link j's beam to link i's user, in units of the noise (Foschini and Miljanic, IEEE Trans.
Veh. Technol. 42(4), 1993). Each PRB keeps M = (I − F)⁻¹. An admission changes only its own cell's link, so
a Schur complement gives every new power in O(links²), with no iteration.
"""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.network.links.fading import Channels, received, received_once
from beamsmith.network.snapshot.grid import Grid, squared
from beamsmith.network.snapshot.newcomer import power_newcomer

# Verdicts. The last two are outages of a cell.
UNTRIED, FEASIBLE, USER_POWER, CELL_POWER, NO_PRBS = range(5)


@kernel
def _solve_link(channels: Channels, grid: Grid, sector: int, wanted: int, commit: bool) -> float:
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
    scale = 1 / (squared(first) + squared(second))
    first, second = first.conjugate() * scale, second.conjugate() * scale
    through_own = 0.0
    for other in range(links):
        incoming[other] = outgoing[other] = 0
        if other != own and grid.interference:
            a, b = received(channels, user, sectors[prb, other], beams[prb, other], prb)
            incoming[other] = grid.sinr * squared(first * a + second * b)
            a, b = received_once(channels, users[prb, other], sector, beam, prb)
            outgoing[other] = grid.sinr * squared(combiner[prb, other, 0] * a + combiner[prb, other, 1] * b)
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
def _is_hopeless(grid: Grid, sector: int, solved: int, links: int) -> bool:
    """Say whether a user on the PRB last solved would stay over its limit even if the remaining links fell silent."""
    prb, cell, place, inverse = grid.wanted_prb[solved - 1], grid.cell_of[sector], grid.place, grid.inverse
    for link in range(grid.links[prb] + (place[prb, cell] < 0)):
        user = grid.user[prb, link]
        excess_w = grid.user_w[user] + grid.user_change_w[user] - grid.max_user_w
        for wanted in range(solved, links if excess_w > 0 else 0):
            later = grid.wanted_prb[wanted]
            row, own = place[later, grid.cell_of[grid.sector[prb, link]]], place[later, cell]
            if row >= 0 and own >= 0 and grid.user[later, row] == user:
                excess_w -= inverse[later, row, own] * grid.power_w[later, own] / inverse[later, own, own]
        if excess_w > 0:
            return True
    return False


@kernel
def settle(channels: Channels, grid: Grid, sector: int, links: int, commit: bool) -> int:
    """Judge the first `links` wanted links, given every user, sector and cell in the network.

    A wanted link may replace only a link of the same user. Only what was found feasible may be committed.
    A trial stops as soon as any user is sure to need more than it may have.
    """
    verdict, solved = FEASIBLE, 0
    grid.total_change_w[0] = 0
    while solved < links and verdict == FEASIBLE:
        if grid.newcomer_only:
            needed_w = power_newcomer(channels, grid, sector, solved, commit)
        else:
            needed_w = _solve_link(channels, grid, sector, solved, commit)
        grid.wanted_w[solved] = needed_w
        solved += 1
        if not commit and (not needed_w < np.inf or _is_hopeless(grid, sector, solved, links)):
            verdict = USER_POWER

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
def rate_free_prbs(channels: Channels, grid: Grid, user: int, cell: int, weigh: bool, worth: Floats) -> int:
    """Count a cell's free PRBs. Their `worth` is 1, or noise / (noise + interference) if `weigh`; the rest get −1."""
    free = 0
    for prb in range(grid.prbs):
        worth[prb] = -1
        if grid.place[prb, cell] < 0:
            free += 1
            level = 1.0
            for link in range(grid.links[prb] if weigh and grid.interference else 0):
                a, b = received(channels, user, grid.sector[prb, link], grid.beam[prb, link], prb)
                level += grid.power_w[prb, link] * (squared(a) + squared(b)) / 2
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
