import numpy as np
import pytest

from beamsmith.core.arrays import complex_normal, from_db
from beamsmith.core.errors import InputError
from beamsmith.link import ofdm
from beamsmith.link.abstraction import block_error_probability
from beamsmith.link.chain import send_slots
from beamsmith.link.slot import BITS_PER_SYMBOL, SlotFormat

SLOT = SlotFormat()
USED = slice(32, 224)


def echoes(gains, delays_s):
    return np.exp(-2j * np.pi * np.outer(SLOT.fft_offsets_hz, delays_s)) @ np.asarray(gains)


def repeated(channel, slots):
    return np.broadcast_to(channel, (slots, *channel.shape))


def distortion_db(response, rng):
    """What is left of the received grid once each subcarrier's gain is divided out."""
    grid = np.exp(2j * np.pi * rng.random((1, 1, 12, 192)))
    ratio = ofdm.to_grid(ofdm.propagate(ofdm.to_waveform(grid), response[None, None, None]))[0, 0] / grid[0, 0]
    return 10 * np.log10(ratio.var(axis=0).mean() / np.mean(np.abs(ratio) ** 2)), np.abs(ratio.mean(axis=0))


def test_echoes_inside_the_prefix_only_scale_subcarriers_and_later_ones_interfere(rng):
    response = echoes([1, 0.7j], [3.21e-6, 4.03e-6])
    inside_db, gains = distortion_db(response, rng)
    assert inside_db < -45
    np.testing.assert_allclose(gains, np.abs(response[USED]), atol=0.02)
    assert distortion_db(echoes([1, 0.7j], [0, 3.2e-6]), rng)[0] > -20


def test_the_estimator_removes_most_noise_and_measures_it(rng):
    truth = echoes([1, 0.5], [0.4e-6, 1.3e-6])[USED]
    estimates, noise = ofdm.estimate_channels((truth + 0.3 * complex_normal(rng, (1, 50, 192))).astype(np.complex64))
    assert noise[0] == pytest.approx(0.09, rel=0.05)
    assert np.mean(np.abs(estimates - truth) ** 2) < 0.3 * 0.09


@pytest.mark.parametrize("modulation", BITS_PER_SYMBOL)
def test_clean_users_get_every_bit_at_any_scale_and_a_silent_one_gets_a_nack(modulation, rng):
    channel = 1e-9 * np.diag([1, 1j, 0])[:, :, None] * echoes([1, 0.5], [1e-7, 6e-7])
    outcome = send_slots(repeated(channel, 3), 0, SlotFormat(modulation), rng)
    np.testing.assert_array_equal(outcome.ack, [[True, True, False]] * 3)
    assert not outcome.bit_errors[:, :2].any()


def test_interference_hurts_only_the_user_who_hears_it(rng):
    channel = np.array([[1, 0.95 * np.exp(0.4j)], [0.05, 1]])[:, :, None] * np.ones(256)
    outcome = send_slots(repeated(channel, 20), 0.01, SLOT, rng)
    np.testing.assert_array_equal(outcome.ack, [[False, True]] * 20)
    np.testing.assert_array_equal(outcome.ack, outcome.bit_errors == 0)


@pytest.mark.parametrize("modulation", BITS_PER_SYMBOL)
def test_the_abstraction_is_within_half_a_db_of_the_chain(modulation, rng):
    """Two-ray channels, which the constants were not fitted to. The chain must cross 10 % inside ±0.5 dB."""
    slot = SlotFormat(modulation)
    channel = np.array(
        [
            [echoes([1, 0.8], [0, 3e-7]), echoes([0.2, 0.1], [1e-7, 5e-7])],
            [echoes([0.02], [0]), echoes([1, 0.1], [2e-7, 9e-7])],
        ]
    )
    sampled = np.searchsorted(slot.fft_offsets_hz, slot.sampled_offsets_hz)

    def with_gain(gain_db):
        return channel * from_db(np.eye(2) * gain_db[..., None] / 2)[..., None]

    levels_db = np.arange(-20, 20, 0.02)
    errors = block_error_probability(with_gain(np.c_[levels_db, levels_db])[..., sampled], 0.1, slot)
    threshold_db = levels_db[(errors < 0.1).argmax(axis=0)]
    below, above = (
        1 - send_slots(repeated(with_gain(threshold_db + d), 300), 0.1, slot, rng).ack.mean(0) for d in (-0.5, 0.5)
    )
    assert (below > 0.1).all()
    assert (above < 0.1).all()


def test_bad_channels_and_formats_are_refused(rng):
    with pytest.raises(InputError, match="256"):
        send_slots(np.ones((2, 2, 64)), 1, SLOT, rng)
    with pytest.raises(InputError, match="modulation"):
        SlotFormat("8psk")
