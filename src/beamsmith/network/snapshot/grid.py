"""The links on each PRB, with their powers."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.core.errors import check_range
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario

MAX_INVERSE_VALUES = 200_000_000  # 1.6 GB


class Grid(NamedTuple):
    """PRB p carries links[p] links, and cell c's is number place[p, c]."""

    sinr: float
    max_user_w: float
    max_cell_w: float
    prbs: int
    interference: bool
    weigh_interference: bool
    newcomer_only: bool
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
        newcomer_only=radio.admission == "newcomer",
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
def squared(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag
