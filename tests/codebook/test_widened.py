import numpy as np
import pytest

from beamsmith import AntennaArray, Sector, steering_codebook
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import to_db


def gains_db(codebook, sector):
    return to_db((abs(codebook.array.response(sector.directions(codebook.array)) @ codebook.weights.T) ** 2).max(-1))


@pytest.mark.parametrize(("shape", "beams", "bits"), [("1x32", 8, 3), ("1x64", 4, 4), ("1x32", 4, None)])
def test_a_row_comes_near_the_gain_that_energy_allows(shape, beams, bits):
    """A row's gain averages to one over the direction cosines −1 to 1, so a flat tile of width Δu gets 2 / Δu."""
    gains = gains_db(widened_codebook(AntennaArray.parse(shape), beams, bits), Sector())
    flat_db = to_db(2 * beams / np.sqrt(3))
    assert flat_db - 1 < gains.mean() < flat_db + 0.3
    assert np.percentile(gains, 5) > flat_db - 3


@pytest.mark.parametrize(("shape", "bits"), [("8x16", 3), ("1x32", 1), ("1x32", 2)])
def test_no_holes_are_left_in_a_sector_off_to_one_side(shape, bits):
    array, sector = AntennaArray.parse(shape), Sector((-20, 60), (-30, 0))
    wide, narrow = (gains_db(make(array, 6, bits, sector), sector) for make in (widened_codebook, steering_codebook))
    assert wide.mean() > narrow.mean() + 1
    assert np.percentile(wide, 5) > np.percentile(narrow, 5) + 4
