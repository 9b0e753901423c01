import numpy as np
import pytest

from beamsmith.codebook.evaluate.verdict import compare_levels
from beamsmith.core.errors import InputError

BLOCKS = np.arange(20).repeat(5)


def test_gain_shares_and_wording(rng):
    new_db = np.tile([-4, 2, 2, 4, 6.0], 20)
    better, worse = (compare_levels(sign * new_db, np.zeros(100), BLOCKS, rng) for sign in (1, -1))
    assert (better.outcome, better.gain_db.mean, better.worse_share, better.better_share) == ("better", 2, 0.2, 0.4)
    assert "is better than the installed codebook, by 2.00 dB" in better.sentence()
    assert "20.0 % of users worse by over 3 dB" in better.sentence()
    assert "is worse than the installed codebook, by 2.00 dB" in worse.sentence()


def test_many_copies_of_a_few_places_prove_nothing(rng):
    outcomes = [compare_levels(rng.normal(size=20)[BLOCKS], np.zeros(100), BLOCKS, rng).outcome for _ in range(1000)]
    assert 935 <= outcomes.count("inconclusive") <= 970
    assert compare_levels(np.ones(100), np.zeros(100), BLOCKS % 3, rng).outcome == "inconclusive"
    assert compare_levels(np.ones(100), np.ones(100), BLOCKS, rng).outcome == "inconclusive"


def test_users_without_a_level_are_counted(rng):
    verdict = compare_levels(np.where(BLOCKS == 0, np.nan, 1), np.zeros(100), BLOCKS, rng)
    assert (verdict.users, verdict.left_out, verdict.blocks) == (95, 5, 19)
    with pytest.raises(InputError, match="no user"):
        compare_levels(np.full(100, np.nan), np.zeros(100), BLOCKS, rng)
