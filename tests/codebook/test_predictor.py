"""The stored predictor, on a table that is written down by hand: users of one path, and beams of known patterns."""

import json

import numpy as np
import pytest

from beamsmith.codebook.formats.predictors import entry_of, predictor_from
from beamsmith.codebook.prediction.predictor import Likelihood, Predictor
from beamsmith.codebook.prediction.search import BeamSearch
from beamsmith.codebook.prediction.tracking import Tracker
from beamsmith.core.errors import InputError
from beamsmith.core.files import to_json

SWEPT, NARROW = np.linspace(0, 16, 5), np.arange(65) / 4  # where beams point, in widths of a narrow one


def levels_dbm(directions):
    wide = -6 - 0.5 * (directions[:, None] - SWEPT) ** 2
    return np.maximum(np.hstack([wide, -12 * (directions[:, None] - NARROW) ** 2]), -30) - 80


def predictor_of(directions, **fields):
    pointing = np.column_stack([np.append(SWEPT, NARROW), np.zeros(70)])
    return Predictor.of(10 ** (levels_dbm(directions) / 10), np.arange(5), pointing=pointing, **fields)


PREDICTOR = predictor_of(np.linspace(0, 16, 1500))


def pointing_of(beams):
    return NARROW[beams - 5]


def test_chances_are_bayes_rule(rng):
    directions = np.linspace(0, 16, 90)  # so few that every likely one is kept
    predictor = predictor_of(directions, likelihood=Likelihood(0.1, 0.1, 6, 0, temper=1, trust=1, strange_misfit=1e5))
    table = predictor.amplitudes[:, :5] / 255
    for heard_dbm in levels_dbm(rng.uniform(1, 15, 10))[:, :5] + rng.normal(0, 0.5, (10, 5)):
        heard = 10 ** ((heard_dbm - heard_dbm.max()) / 20)
        errors = np.hypot(0.1 * heard, 0.1)
        misfits = [np.linalg.lstsq((row / errors)[:, None], heard / errors)[1][0] for row in table]
        weights = (6 + np.array(misfits)) ** -5.5
        expected = np.bincount(predictor.amplitudes.argmax(axis=1), weights / weights.sum(), 70)
        np.testing.assert_allclose(predictor.chances(heard_dbm[None])[0], expected, atol=0.015)


@pytest.mark.parametrize("gain_db", [0, 25])
def test_two_reports_find_the_direction_at_any_level(gain_db, rng):
    directions = rng.uniform(0.5, 15.5, 3000)  # more than one chunk
    heard = levels_dbm(directions)[:, :5] + gain_db
    heard[heard < np.sort(heard)[:, -2:-1]] = np.nan
    assert np.abs(pointing_of(PREDICTOR.rank(heard).beams[:, 0]) - directions).max() < 0.3


def test_follow_ups_try_both_readings_of_an_ambiguous_report_and_then_settle_it():
    """One beam's level, beside one that hears everybody alike, cannot tell its left from its right."""
    directions = np.linspace(4, 12, 800)
    power = 10 ** (np.where(np.arange(70) == 0, -90, levels_dbm(directions)) / 10)
    search, truth = BeamSearch(Predictor.of(power, np.array([0, 2]))), levels_dbm(np.array([11.0]))[0]
    first = search.decide({0: -90, 2: truth[2]})
    assert first.probability < 0.5
    assert sorted(pointing_of(np.array(first.measure[:2]))) == pytest.approx([5, 11], abs=0.3)
    then = search.decide({0: -90, 2: truth[2]} | {beam: truth[beam] for beam in first.measure})
    assert pointing_of(then.beam) == 11
    assert not then.measure


def test_a_user_in_no_doubt_measures_nothing_and_the_scheduler_agrees_with_the_batch():
    heard = levels_dbm(np.array([6.0]))
    decision = BeamSearch(PREDICTOR).decide(dict(enumerate(heard[0, :5])))
    batch = PREDICTOR.rank(heard[:, :5])
    assert decision[:2] == (batch.beams[0, 0], pytest.approx(batch.probability[0, 0]))
    assert not BeamSearch(PREDICTOR, price_db=0.3).decide(dict(enumerate(heard[0, :5]))).measure


def test_a_stranger_gets_a_wide_search_and_no_confident_guess():
    predictor = predictor_of(np.linspace(0, 5, 500), likelihood=Likelihood(strange_misfit=3))
    truth, search = levels_dbm(np.array([13.1]))[0], BeamSearch(predictor)
    known = dict(enumerate(truth[:5]))
    decision = search.decide(known)
    assert decision.novelty > 0.9
    assert decision.probability < 0.1
    while decision.measure:
        known |= {beam: truth[beam] for beam in decision.measure}
        decision = search.decide(known)
    assert 5 + 4 < len(known) <= 5 + 16
    assert truth.max() - truth[decision.beam] < 6.5


@pytest.mark.parametrize("top", [1, 3])
def test_moving_users_are_led(top, rng):
    rates, starts, times_s = np.array([-8.0, 0, 5]), np.array([10.0, 4.0, 6.0]), np.arange(6) * 0.04
    heard = levels_dbm((starts + rates * times_s[:, None]).ravel())[:, :5] + rng.normal(0, 0.3, (18, 5))
    choices = Tracker(PREDICTOR).rank(heard, times_s.repeat(3), np.tile(np.arange(3), 6), 0.16, top)
    np.testing.assert_allclose(pointing_of(choices.beams[:, 0]), starts + rates * 0.36, atol=0.4)


def test_bad_reports_are_refused():
    search = BeamSearch(PREDICTOR)
    for reports, message in ({}, "no report"), ({70: -80}, "beam 70 is not one"), ({0: np.nan}, "finite"):
        with pytest.raises(InputError, match=message):
            search.decide(reports)
    for levels, message in (np.full((2, 5), np.nan), "user 0 has no report"), (np.zeros((2, 6)), r"\(users, 70\)"):
        with pytest.raises(InputError, match=message):
            PREDICTOR.rank(levels)


@pytest.mark.parametrize(
    "damage",
    [{"amplitudes": "AAAA"}, {"swept": [0, 70]}, {"swept": []}, {"widths": [1]}, {"likelihood": {"freedom": 0}}],
)
def test_the_stored_form_comes_back_whole_and_damage_is_refused(damage):
    entry = json.loads(to_json(entry_of(PREDICTOR)))
    np.testing.assert_array_equal(predictor_from(entry).amplitudes, PREDICTOR.amplitudes)
    with pytest.raises(InputError, match="predictor"):
        predictor_from(entry | damage)
