import binascii
import csv
import itertools
import json

import numpy as np
import pytest
from scipy.special import erfc, logsumexp
from scipy.stats import fisher_exact

from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError
from beamsmith.link import coding, qam


def bits_of(text):
    return np.array(list(map(int, text)), np.uint8)


def test_encoder_and_constellation_match_the_reference(shared_data):
    vectors = json.loads((shared_data / "reference/conv_vectors.json").read_text())
    np.testing.assert_array_equal(coding.encode(bits_of(vectors["info"])), bits_of(vectors["coded"]))
    for label, point in vectors["qam16"].items():
        assert qam.modulate(bits_of(label), 4)[0] == pytest.approx(complex(*point), abs=1e-6)


def test_viterbi_finds_the_most_likely_codeword(rng):
    messages = np.array(list(itertools.product((0, 1), repeat=9)))
    llrs = rng.normal(size=(200, 45))
    best = (llrs @ (1 - 2.0 * coding.encode(messages)).T).argmax(axis=1)
    np.testing.assert_array_equal(coding.decode(llrs), messages[best])


def test_a_large_batch_decodes_in_threads_like_a_small_one(rng):
    bits = rng.integers(2, size=(2, 200, 1000))
    np.testing.assert_array_equal(coding.decode(1 - 2.0 * coding.encode(bits)), bits)


def test_a_block_of_the_wrong_length_is_refused():
    with pytest.raises(InputError, match="not 20"):
        coding.decode(np.zeros(20))


def test_crc_matches_the_standard_library_and_catches_bursts(rng):
    bits = rng.integers(2, size=96, dtype=np.uint8)
    block = coding.attach_crc(bits)
    assert int.from_bytes(np.packbits(block[-16:])) == binascii.crc_hqx(np.packbits(bits).tobytes(), 0)
    assert coding.crc_passes(block)
    bursts = np.array([np.roll(np.arange(112) < length, 3 * length) for length in range(1, 17)])
    assert not coding.crc_passes(block ^ bursts).any()


def test_interleaver_parts_neighbours_and_can_be_undone():
    shuffled = coding.interleave(np.arange(3072))
    assert np.mean(np.abs(np.diff(shuffled)) < 20) < 0.03
    np.testing.assert_array_equal(coding.deinterleave(shuffled), np.arange(3072))


@pytest.mark.parametrize(("bits_per_symbol", "snr_db"), [(2, 4), (4, 10), (6, 16)])
def test_uncoded_symbol_errors_match_the_closed_form(bits_per_symbol, snr_db, rng):
    count, order, noise = 100_000, 2**bits_per_symbol, 10 ** (-snr_db / 10)
    bits = rng.integers(2, size=(count, bits_per_symbol))
    received = qam.modulate(bits, bits_per_symbol) + noise**0.5 * complex_normal(rng, (count, 1))
    # With a small stated noise, the LLRs' signs are those of the nearest point.
    wrong = (qam.demodulate(received, 1e-4, bits_per_symbol) < 0) != bits
    per_axis = (1 - order**-0.5) * erfc(np.sqrt(1.5 / noise / (order - 1)))
    expected = 1 - (1 - per_axis) ** 2
    assert wrong.any(axis=1).mean() == pytest.approx(expected, abs=4 * np.sqrt(expected / count))
    assert wrong.mean() == pytest.approx(2 * per_axis / bits_per_symbol, rel=0.04)  # Gray: one bit an axis error


@pytest.mark.parametrize("bits_per_symbol", [2, 4, 6])
def test_llrs_are_the_sums_over_the_whole_constellation(bits_per_symbol, rng):
    labels = np.array(list(itertools.product((0, 1), repeat=bits_per_symbol)))
    received, noise = complex_normal(rng, (50, 1)), rng.uniform(0.3, 2, (50, 1))
    metrics = -(np.abs(received - qam.modulate(labels, bits_per_symbol).T) ** 2) / noise
    expected = [logsumexp(metrics[:, bit == 0], axis=1) - logsumexp(metrics[:, bit == 1], axis=1) for bit in labels.T]
    np.testing.assert_allclose(qam.demodulate(received, noise, bits_per_symbol), np.transpose(expected), atol=1e-4)


def test_block_errors_match_sionna(shared_data, rng):
    with (shared_data / "reference/conv_16qam_awgn_bler.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    for row in rows:
        blocks, noise = int(row["blocks"]), 10 ** (-float(row["esn0_db"]) / 10)
        bits = rng.integers(2, size=(blocks, 1000), dtype=np.uint8)
        coded, shuffled = coding.encode(bits), row["interleaver"] == "random"
        symbols = qam.modulate(np.pad(coding.interleave(coded) if shuffled else coded, [(0, 0), (0, 2)]), 4)
        llrs = qam.demodulate(symbols + noise**0.5 * complex_normal(rng, symbols.shape), noise, 4)[:, :-2]
        ours = (coding.decode(coding.deinterleave(llrs) if shuffled else llrs) != bits).any(axis=1).sum()
        theirs = int(row["block_errors"])
        assert fisher_exact([[ours, blocks - ours], [theirs, blocks - theirs]]).pvalue > 0.01 / len(rows), (row, ours)
