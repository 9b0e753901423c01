"""The engine on plain arrays, against queueing theory and sums worked by hand."""

import numpy as np
import pytest

from beamsmith.link.adaptation import mcs_ladder, next_back_off_db
from beamsmith.link.mcs import efficiencies, needed_sinr_db, spectral_efficiency
from beamsmith.network.day.air import FILE, USER, Air, draw_luck, gears_of, to_levels
from beamsmith.network.day.engine import serve

SUBCARRIERS = 1200
TOP_BITS_PER_SLOT = 12 * SUBCARRIERS * 948 / 1024 * 8


def air_of(snr_db, downlink=(14,), thrift=0, patience=np.inf):
    """`snr_db` is (places, sectors, beams). Half of the array is 6 dB weaker."""
    snr_db = np.asarray(snr_db, float)
    levels = to_levels(10 ** (np.stack([snr_db, snr_db - 6], axis=2) / 10))
    sectors = np.tile(np.arange(snr_db.shape[1], dtype=np.int16), (len(snr_db), 1))
    gears, luck = gears_of(np.array([1, 0.5]), thrift), draw_luck(np.random.default_rng(0))
    return Air(levels, sectors, gears, np.array(downlink), 5, SUBCARRIERS, mcs_ladder(2), patience, luck)


def run(air, places, arrived, user, bits, slots, links=0, beams=0, signalling=0, skip_idle=True):
    users, files = np.zeros(len(places), USER), np.zeros(len(arrived), FILE)
    users["place"], users["link"], users["beam"], users["granted_slot"] = places, links, beams, -1
    files["arrived"], files["ready"], files["ended"] = arrived, arrived, np.nan
    files["user"], files["bits"], files["bits_left"] = user, bits, bits
    taken = np.zeros((air.sectors.shape[1], len(air.downlink)), np.int64) + signalling
    return files, serve(air, taken, users, files, range(slots), skip_idle)


def test_the_mcs_tables_have_the_efficiencies_that_ts_38214_prints():
    assert efficiencies(1)[[0, 9, 10, 16, 17, 28]] == pytest.approx(
        [0.2344, 1.3262, 1.3281, 2.5703, 2.5664, 5.5547], abs=1e-4
    )
    assert efficiencies(2)[[4, 10, 19, 20, 26]] == pytest.approx([1.1758, 2.5703, 5.1152, 5.3320, 7.1602], abs=1e-4)
    assert efficiencies(3)[[0, 14, 28]] == pytest.approx([0.0586, 1.1758, 4.5234], abs=1e-4)
    sinr_db = np.linspace(-10, 30, 200)
    assert (spectral_efficiency(sinr_db) < np.log2(1 + 10 ** (sinr_db / 10))).all()
    assert spectral_efficiency(needed_sinr_db(2) + 1e-9) == pytest.approx(efficiencies(2))


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_files_of_one_size_wait_as_in_a_processor_sharing_queue(load):
    """E[T] = x / (1 − ρ). Served in order of arrival they would take x (1 + ρ / 2(1 − ρ)), a third less at 0.7."""
    rng, count, service = np.random.default_rng(1), 12_000, 800
    arrived = np.cumsum(rng.exponential(service / load, count))
    seen = count * service / arrived[-1]
    files, use = run(air_of([[[40]]]), [0] * count, arrived, np.arange(count), service * TOP_BITS_PER_SLOT, 10**9)
    assert np.mean(files["ended"] - arrived) == pytest.approx(service / (1 - seen), rel=0.07)
    assert use["busy"][0] == pytest.approx(14 * count * service, rel=1e-3)


def test_a_file_goes_round_the_sweep_and_the_uplink_as_worked_by_hand():
    """Of 40 data symbols, the slots of DDDSU carry 4 (after two SSBs), 12, 12, 8 and 0; the last 4 take 6 symbols."""
    air = air_of([[[40]]], downlink=(14, 14, 14, 10, 0) * 2)
    files, use = run(air, [0], [0], 0, 40 * TOP_BITS_PER_SLOT / 12 - 1, 20, signalling=[8] + [0] * 9)
    assert files["ended"][0] == pytest.approx(5 + 6 / 14)
    assert (use["busy"][0], use["antennas"][0], use["listening"][0]) == (6 + 14 + 14 + 10 + 6, 50, 2)


def test_half_of_the_array_is_used_only_where_it_keeps_the_rate():
    for snr_db, share in ((40, 0.5), (20, 1)):
        _, use = run(air_of([[[snr_db]]], thrift=0.01), [0], [0], 0, 1e6, 100)
        assert use["antennas"][0] == share * use["busy"][0]


def test_a_sector_that_falls_behind_sends_at_full_speed():
    air = air_of([[[24]]], thrift=3)
    alone, behind = (run(air, [0], [0] * files, 0, 1e6, 4000)[1][0] for files in (1, 100))
    assert alone["antennas"] == 0.5 * alone["busy"]
    assert behind["antennas"] > 0.9 * behind["busy"]


def test_only_the_beam_that_is_on_air_interferes():
    """Sector 1's beam 0 reaches the first user 10 dB below its own signal, and its beam 1 does not reach it."""
    air, slots = air_of([[[40, 0], [30, -40]], [[-40, -40], [40, 40]]]), 4000

    def bits_per_element(beam):
        files, _ = run(air, [0, 1], [0, 0], [0, 1], 1e12, slots, links=[0, 1], beams=[0, beam])
        return (1e12 - files["bits_left"][0]) / (slots * 12 * SUBCARRIERS)

    assert bits_per_element(1) == pytest.approx(7.40625)
    assert 0.88 * spectral_efficiency(10) < bits_per_element(0) < 1.05 * spectral_efficiency(10)


def test_the_outer_loop_loses_a_tenth_of_the_blocks_and_users_receive_equally_many():
    slots = 20_000
    files, _ = run(air_of([[[40]], [[12]]]), [0, 1], [0, 0], [0, 1], 1e12, slots)
    near, far = (1e12 - files["bits_left"]) / (slots * 12 * SUBCARRIERS)
    assert near == pytest.approx(7.40625 * 0.9 / 1.9, rel=0.02)
    assert far == pytest.approx(0.9 * spectral_efficiency(12) / 1.9, rel=0.05)


def test_rare_losses_at_the_highest_mcs_leave_no_lasting_back_off():
    back_off_db = 0.0
    for block in range(1000):
        back_off_db = next_back_off_db(back_off_db, block % 50 > 0, False, True)
    assert abs(back_off_db) < 0.1


def test_an_overloaded_sector_gives_up_on_the_excess():
    arrived = np.arange(4000) * 5.0
    files, _ = run(air_of([[[40]]], patience=200.0), [0], arrived, 0, 10 * TOP_BITS_PER_SLOT, 10**6)
    assert (files["bits_left"] == 0).mean() == pytest.approx(0.5, abs=0.02)


def test_skipping_idle_slots_changes_nothing():
    rng = np.random.default_rng(2)
    air = air_of(rng.uniform(-5, 35, (30, 4, 3)), downlink=(14, 14, 14, 10, 0), thrift=0.8)
    arrived, user = np.sort(rng.uniform(0, 20_000, 600)), rng.integers(30, size=600)
    links, beams = np.divmod(air.levels[:, :, 0].reshape(30, -1).argmax(axis=1), 3)
    fast, exact = (run(air, range(30), arrived, user, 4e5, 25_000, links, beams, 0, skip) for skip in (True, False))
    assert (fast[0] == exact[0]).all()
    assert (fast[1] == exact[1]).all()
    assert not np.isnan(fast[0]["ended"]).any()
