"""The table that the engine runs on: the SNR of every serving beam on each place's strongest links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.directions import from_cosines, resolvable_beams
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.steering import steer
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.progress import progress
from beamsmith.network.coverage.sweeps import at_full_power, full_sweep, ssb_snr_per_gain, swept_directions
from beamsmith.network.day.air import Levels, to_levels
from beamsmith.network.links.survey import Survey
from beamsmith.network.scenario.loading import Scenario

MAX_LINKS = 18  # six masts
_MOST_SIDE_STEPS = 3


@dataclass(frozen=True, eq=False)
class Links:
    """A place has links to `sectors` (places, links), strongest first. Those that it lacks have no signal.

    The array's parts hold `shares` (parts,) of the TxRUs.
    """

    sectors: NDArray[np.int16]
    shares: Floats


class BeamLevels(NamedTuple):
    """The SNR of some beams on each link: `as_ssb` (places, links, beams), and `as_data` (places, links, parts, beams)
    over the whole band."""

    as_ssb: Levels
    as_data: Levels

    def joined(self, more: "BeamLevels") -> "BeamLevels":
        return BeamLevels(*(np.concatenate(pair, axis=-1) for pair in zip(self, more, strict=True)))


def serving_beams(scenario: Scenario, sector: int) -> Codebook:
    """Return the full sweep's narrow beams, and then more that reach round to ±90°, where a neighbour may sleep."""
    swept, served, array = full_sweep(scenario, sector), swept_directions(scenario, sector), scenario.array
    edge = np.sin(np.radians(served.azimuth_deg[1]))
    steps = int(min(np.ceil((1 - edge) * resolvable_beams(array)[0]), _MOST_SIDE_STEPS))
    side = np.linspace(edge, 1, 2 * steps + 1)[1::2]
    heights = np.sin(np.radians(np.linspace(*served.elevation_deg, 7)[[3, 5]]))
    sides = steer(array, from_cosines(np.append(-side, side), heights[:, None]).reshape(-1, 3), swept.bits)
    return Codebook(np.concatenate([swept.weights, sides.weights]), array, swept.bits)


def array_parts(scenario: Scenario) -> tuple[Floats, Floats]:
    """Return the shares of the TxRUs that can be on (parts,), from all down by halves, and their elements (parts, N).

    TxRUs feed equal bands of rows, or of columns if there are too few rows. An element keeps its power when others
    are off, so half of the array loses 6 dB.
    """
    rows, columns, txrus = scenario.antenna.rows, scenario.antenna.columns, scenario.power.txrus
    shares = 0.5 ** np.arange(min(txrus, max(rows, columns)).bit_length())
    row, column = np.divmod(np.arange(rows * columns), columns)
    return shares, 1.0 * (((row + 1) / rows if rows >= txrus else (column + 1) / columns) <= shares[:, None])


def _measured(survey: Survey, sector: int, weights: Complexes, parts: Floats) -> tuple[Ints, Levels, Levels]:
    """Return the places that a sector reaches, and the two kinds of `BeamLevels` there."""
    scenario, sent = survey.scenario, at_full_power(survey.scenario, weights)
    reached, ssb_gains = survey.reached_gains(sector, sent)
    data_gains = np.empty((len(reached), 0), np.float32)
    if len(parts):
        every = (parts[:, None] * sent).reshape(-1, sent.shape[1]).astype(np.complex64)
        _, data_gains = survey.reached_gains(sector, every, scenario.radio.bandwidth_hz)
    as_ssb, as_data = (to_levels(gains * np.float32(ssb_snr_per_gain(scenario))) for gains in (ssb_gains, data_gains))
    return reached, as_ssb, as_data.reshape(len(reached), len(parts), len(sent))


def _no_signal(places: int, links: int, parts: int, beams: int) -> BeamLevels:
    return BeamLevels(np.zeros((places, links, beams), np.uint8), np.zeros((places, links, parts, beams), np.uint8))


def surveyed_links(survey: Survey) -> tuple[Links, BeamLevels]:
    """Return each place's strongest links, and the levels of the `serving_beams` on them."""
    scenario, sectors, places = survey.scenario, survey.layout.sectors, len(survey.places)
    (shares, parts), links = array_parts(scenario), min(sectors, MAX_LINKS)
    levels = _no_signal(places, links, len(parts), len(serving_beams(scenario, 0)))
    linked, strength = np.zeros((places, links), np.int16), np.zeros((places, links), np.uint8)
    with progress("Working out each beam's gain", sectors) as advance:
        for sector in range(sectors):
            reached, as_ssb, as_data = _measured(survey, sector, serving_beams(scenario, sector).weights, parts)
            weakest, best = strength[reached].argmin(axis=1), as_ssb.max(axis=1)
            kept = best > strength[reached, weakest]
            at = reached[kept], weakest[kept]
            linked[at], strength[at], levels.as_ssb[at], levels.as_data[at] = (
                sector,
                best[kept],
                as_ssb[kept],
                as_data[kept],
            )
            advance(1)
    at = np.arange(places)[:, None], np.argsort(255 - strength, axis=1, kind="stable")
    return Links(linked[at], shares), BeamLevels(levels.as_ssb[at], levels.as_data[at])


def levels_of(survey: Survey, links: Links, beams: Sequence[Complexes], for_data: bool) -> BeamLevels:
    """Return the levels of each sector's `beams`. Unless `for_data`, there are no parts."""
    parts = array_parts(survey.scenario)[1][: None if for_data else 0]
    levels = _no_signal(len(links.sectors), links.sectors.shape[1], len(parts), max(map(len, beams)))
    for sector, weights in enumerate(beams):
        if len(weights):
            reached, as_ssb, as_data = _measured(survey, sector, weights, parts)
            own = links.sectors[reached] == sector
            rows = np.flatnonzero(own.any(axis=1))
            at = reached[rows], own[rows].argmax(axis=1), ..., slice(len(weights))
            levels.as_ssb[at], levels.as_data[at] = as_ssb[rows], as_data[rows]
    return levels
