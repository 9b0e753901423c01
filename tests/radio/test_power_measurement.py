import numpy as np
import pytest
from scipy import stats

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.core.arrays import complex_normal, to_db
from beamsmith.core.errors import InputError
from beamsmith.radio.protocol import Budget, BudgetSpentError
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports
from beamsmith.radio.simulated import SimulatedRadio

EXACT = Receiver(snr_db=np.inf, step_db=0)


def radio_for(matrix, rng, *options):
    channels = ChannelSet(matrix[:, None, None, None], AntennaArray.parse("1x4"), offsets_hz=np.zeros(1))
    return SimulatedRadio(channels, rng, *options)


@pytest.mark.parametrize("power", [0.0, 0.3, 10.0])
def test_noise_matches_averaged_samples(power, rng):
    samples = abs(np.sqrt(power) + np.sqrt(0.1) * complex_normal(rng, (4000, 8))) ** 2
    reported = Receiver(snr_db=10, step_db=0).rsrp_dbm(np.full((4000, 1), power), rng)
    assert stats.ks_2samp(reported[:, 0], to_db(samples.mean(axis=1)) - 85).pvalue > 0.001


def test_steps_range_and_strongest_beams(rng):
    power = np.array([[1.0, 2.1, 1e9, 0.0]])
    assert Receiver(np.inf).rsrp_dbm(power, rng).tolist() == [[-85, -82, -44, -140]]
    assert np.array_equal(Receiver(np.inf, reported=2).rsrp_dbm(power, rng), [[np.nan, -82, -44, np.nan]], True)


def test_reports_are_the_received_power_relative_to_the_median_user(rng):
    matrix, weights = 1e-6 * complex_normal(rng, (9, 4)), complex_normal(rng, (3, 4))
    expected = to_db(abs(matrix @ weights.T) ** 2 / np.median((abs(matrix) ** 2).mean(axis=1))) - 85
    radio = radio_for(matrix, rng, EXACT)
    assert radio.measure(weights).rsrp_dbm == pytest.approx(expected, abs=1e-3)
    assert radio.measure(weights, np.array([7, 2])).rsrp_dbm == pytest.approx(expected[[7, 2]], abs=1e-3)


def test_the_budget_counts_and_stops(rng):
    radio = radio_for(complex_normal(rng, (9, 4)), rng, Receiver(reported=2), Budget(max_transmissions=5))
    radio.measure(np.ones((3, 4)))
    with pytest.raises(BudgetSpentError):
        radio.measure(np.ones((3, 4)))
    assert (radio.budget.transmissions, radio.budget.reports) == (3, 18)


def test_nonsense_is_refused(rng):
    with pytest.raises(InputError, match="no user has any signal"):
        radio_for(np.zeros((2, 4), complex), rng)
    with pytest.raises(InputError, match="finite"):
        Reports(np.array([[-np.inf]]))
