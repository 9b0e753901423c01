import numpy as np
import pytest

from beamsmith.antenna.phases import matched_indices, weights_of
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, falling, polish
from beamsmith.core.arrays import complex_normal


@pytest.mark.parametrize("bits", [2, 3])
def test_one_users_power_is_climbed_to_the_closed_form(bits):
    rng = np.random.default_rng(bits)
    channel = complex_normal(rng, (24,))

    def power(weights, _):
        sample = weights @ channel
        return Score(float(abs(sample[0]) ** 2), sample.conj()[:, None] * channel, abs(channel) ** 2)

    optimiser = Optimiser(rng.uniform(0, 6, (1, 24)))
    optimiser.climb(power, falling(0.3, 150))
    assert power(optimiser.weights(), None).value == pytest.approx(abs(channel).sum() ** 2 / 24, rel=1e-3)
    indices = polish(power, optimiser.round_gradually(power, bits), bits)
    best = power(weights_of(matched_indices(channel[None], bits), bits), None).value
    assert power(weights_of(indices, bits), None).value > 0.9 * best
