"""Codebooks in service: sum rate, block errors, leakage between beams, and the air time of a sweep."""

from collections.abc import Mapping, Sequence

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.split import neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.verdict import block_interval
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import check_range
from beamsmith.core.progress import progress
from beamsmith.link.air_time import sweep_air_time
from beamsmith.link.cell import Cell, Hybrid
from beamsmith.link.results import CodebookLink, LinkResults, Mode

SNRS_DB = (-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0)
MAX_MATRIX_BEAMS = 256
_MAX_USERS = 4000
_USERS_SERVED = 8000


def link_quality(
    codebooks: Mapping[str, Codebook],
    held_out: ChannelSet,
    rng: np.random.Generator,
    *,
    hybrid: Hybrid | None = None,
    snr_db: float = 20.0,
    curve_snrs_db: Sequence[float] = SNRS_DB,
) -> LinkResults:
    """Serve the same random groups of held-out users with each codebook, with and without zero-forcing.

    The first codebook is the one being judged. `snr_db` is the median user's from one element; the tables and their
    intervals are for it, and the curves add `curve_snrs_db`. At most 4,000 users take part, drawn at random.
    """
    check_range("the SNR in dB", snr_db, -50, 100)
    if held_out.users > _MAX_USERS:
        held_out = held_out.subset(np.sort(rng.choice(held_out.users, _MAX_USERS, replace=False)))
    cell = Cell(held_out, hybrid)
    snrs_db = np.union1d(curve_snrs_db, snr_db)
    chosen = int(np.searchsorted(snrs_db, snr_db))
    groups = cell.draw_groups(_USERS_SERVED // cell.hybrid.users, rng)
    turns = np.bincount(groups.ravel(), minlength=len(cell.kept))
    blocks = neighbour_blocks(held_out.users, held_out.positions_m)[cell.kept][turns > 0]

    links: dict[str, CodebookLink] = {}
    judged: dict[bool, Floats] = {}
    with progress("Serving users", len(codebooks)) as advance:
        for label, codebook in codebooks.items():
            choices, modes = cell.sweep(codebook.weights), {}
            for forced in (True, False):
                service = cell.serve(choices, groups, snrs_db, forced)
                # A user's share of the sum rate, so that blocks of neighbours can be resampled.
                totals = np.bincount(groups.ravel(), service.rates[chosen].ravel(), len(turns))[turns > 0]
                shares = totals * len(totals) / len(groups)
                first = judged.setdefault(forced, shares)
                modes[forced] = Mode(
                    block_interval(shares, blocks, rng),
                    None if first is shares else block_interval(first - shares, blocks, rng),
                    float(np.percentile(totals / turns[turns > 0], 5)),
                    float(service.block_error_rate[chosen]),
                    service.leakage_db,
                    service.sum_rate,
                    service.block_error_rate,
                )
            air_time = sweep_air_time(len(codebook), len(cell.user_codebook), cell.hybrid.slot.spacing_hz)
            matrix = choices.leakage_db() if len(codebook) <= MAX_MATRIX_BEAMS else None
            links[label] = CodebookLink(len(codebook), modes[True], modes[False], matrix, air_time)
            advance(1)
    return LinkResults(cell.hybrid, snr_db, snrs_db, len(cell.kept), links)
