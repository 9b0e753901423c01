"""The SSB sweeps that need no measurement, and what an SSB's gain is worth."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, from_cosines, resolvable_beams
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.steering import steer
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import Bools, Complexes, Floats, from_db, squared_magnitude
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS

# Nearer than twice the mast's height, a user is so strong that a side lobe serves it.
_NEAREST_IN_HEIGHTS, _FARTHEST_IN_RADII = 2.0, 3.0


def swept_directions(scenario: Scenario, sector: int) -> Sector:
    """Return ±60°, and the elevations of the ground from near the mast to three cell radii away, in whole degrees."""
    layout = layout_of(scenario)
    height_m = layout.masts_m[layout.mast[sector], 2] - scenario.traffic.user_height_m
    ranges_m = [_NEAREST_IN_HEIGHTS * abs(height_m), _FARTHEST_IN_RADII * scenario.layout.cell_radius_m]
    elevations_deg = layout.downtilt_deg[sector] - np.degrees(np.arctan2(height_m, ranges_m))
    low, high = np.sort(elevations_deg.round().clip(-90, 90)).tolist()
    return Sector(elevation_deg=(low, high))


def full_sweep(scenario: Scenario, sector: int) -> Codebook:
    """Return NR's longest sweep: 64 narrow beams, or two for each element of a small array, evenly over the sector.

    They are also the beams on which data is sent.
    """
    return _full_sweep(scenario.array, scenario.beams.bits, swept_directions(scenario, sector))


def widened_sweep(scenario: Scenario, sector: int, beams: int) -> Codebook:
    """Return beams that are widened to tile the sector."""
    return widened_codebook(scenario.array, beams, scenario.beams.bits, swept_directions(scenario, sector))


@lru_cache(maxsize=64)
def _full_sweep(array: AntennaArray, bits: int, sector: Sector) -> Codebook:
    count = min(MAX_SSB_BEAMS, 2 * array.elements)
    (left, right), (low, high) = np.sin(np.radians([sector.azimuth_deg, sector.elevation_deg]))
    across, up = resolvable_beams(array)
    # So many rows that the beams overlap as much in elevation as in azimuth
    rows = (
        int(np.clip(round(np.sqrt(count * (high - low) * up / ((right - left) * across))), 1, count)) if up > 1 else 1
    )
    directions = [
        from_cosines(np.linspace(left, right, 2 * len(row) + 1)[1::2], height)
        for row, height in zip(
            np.array_split(range(count), rows), np.linspace(low, high, 2 * rows + 1)[1::2], strict=True
        )
    ]
    return steer(array, np.concatenate(directions), bits)


def on_whole_array(scenario: Scenario, beams: Sequence[Complexes]) -> Complexes:
    """Return weights (beams, elements) from beams (rows, columns) on sub-arrays in one corner."""
    weights = np.zeros((len(beams), scenario.antenna.rows, scenario.antenna.columns), complex)
    for whole, beam in zip(weights, beams, strict=True):
        whole[: beam.shape[0], : beam.shape[1]] = beam
    return weights.reshape(len(beams), -1)


def at_full_power(scenario: Scenario, weights: Complexes) -> Complexes:
    """Scale beams (beams, elements) to a sector's whole power, which counts as one, or to their elements' limit."""
    powers, radio = squared_magnitude(weights), scenario.radio
    element_share = (radio.max_element_power_w or np.inf) / radio.max_cell_power_w
    scale = np.minimum(1 / powers.sum(axis=1), element_share / powers.max(axis=1))
    return np.asarray(weights * np.sqrt(scale)[:, None])


def ssb_snr_per_gain(scenario: Scenario) -> float:
    """Return an SSB's SNR over a link of unit gain. The sector's power is spread evenly over its PRBs."""
    radio = scenario.radio
    return radio.max_cell_power_w / (radio.prbs * radio.noise_w)


def noise_dbm(scenario: Scenario) -> float:
    """Return the noise in one subcarrier, so that an SSB's RSRP is this plus its SNR."""
    return float(10 * np.log10(scenario.radio.noise_w / 12) + 30)


def is_covered(scenario: Scenario, ssb_snr: Floats) -> Bools:
    """Return whether a user finds the network, given its best SSB's SNR as a ratio."""
    return np.asarray(ssb_snr >= from_db(scenario.sleep.ssb_snr_db))
