"""Limits, kept beams and the promise of no harm. Patterns are checked by brute force, apart from the product's grid."""

import numpy as np
import pytest

from beamsmith import (
    AntennaArray,
    Goal,
    InputError,
    Limits,
    NoHarm,
    SimulatedRadio,
    export,
    geometric_site,
    make_probes,
    read_codebook,
    steering_codebook,
    write_channels,
    write_codebook,
    write_reports,
)
from beamsmith.antenna.directions import from_cosines
from beamsmith.antenna.hardware import ANY_RAMP, Hardware
from beamsmith.codebook.coverage import CoverageFloor, users_toward
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.radiation import beam_shapes
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import to_db
from beamsmith.learn.probing.shaping import shape

LINE = AntennaArray.parse("1x16")
SINES = np.linspace(-1, 1, 2001)


def crowds(rng, centres=(-0.5, 0.1, 0.6), spread=0.04, count=300, array=LINE):
    return users_toward(array, from_cosines(rng.choice(centres, count) + rng.normal(0, spread, count), np.zeros(1)))


def patterns_db(codebook):
    return to_db(abs(np.exp(1j * np.pi * np.outer(SINES, np.arange(16))) @ codebook.weights.T) ** 2 + 1e-12).T


def test_gain_control_brings_sidelobes_below_what_a_uniform_row_has(rng):
    users = crowds(rng)
    codebook = shape(users, LINE, Goal(3, 5, floor=None, limits=Limits(-22, gain_step_db=0.5)), rng)
    assert 0 < codebook.settings.gain_indices.max() <= 30
    for pattern in patterns_db(codebook):
        lobes = np.sort(pattern[1:-1][(pattern[1:-1] > pattern[:-2]) & (pattern[1:-1] > pattern[2:])])
        assert lobes[-2] - lobes[-1] < -21.95
    assert loss_db(users, codebook.weights).mean() < 4


def test_a_null_and_an_eirp_limit_hold_together(rng):
    users = crowds(rng)
    limits = Limits(eirp_limit_dbm=40, power_dbm=31, nulls_deg=((20, 0),), null_gain_db=-12)
    codebook = shape(users, LINE, Goal(3, floor=None, limits=limits), rng)
    patterns = patterns_db(codebook)
    assert patterns.max() < 9.01
    assert patterns[:, abs(np.degrees(np.arcsin(SINES)) - 20) <= 1].max() < -11.95
    assert loss_db(users, codebook.weights).mean() < 12.04 - 9 + 1.5


def test_the_eirp_limit_holds_wherever_the_beams_may_really_point(rng):
    """Users seem to stand at 60°, where the element gives 10 dB less. A ramp may put them straight ahead."""
    array = AntennaArray.parse("1x16", element="tr38901")
    doubted = Hardware(np.ones(16, complex), source="estimated", ramp_doubt=(ANY_RAMP, ANY_RAMP))
    users, goal = crowds(rng, [0.87], 0.02), Goal(1, floor=None, limits=Limits(eirp_limit_dbm=47, power_dbm=30))
    known, unknown = (shape(users, array, goal, rng, hardware) for hardware in (Hardware(), doubted))
    assert patterns_db(known).max() + 8 > 19
    assert 16 < patterns_db(unknown).max() + 8 <= 17.01
    (measured,) = beam_shapes(unknown)
    assert measured.highest_gain_dbi == pytest.approx(patterns_db(unknown).max() + 8, abs=0.02)
    with pytest.raises(InputError, match="null cannot be aimed"):
        shape(users, array, Goal(1, limits=Limits(nulls_deg=((0, 0),))), rng, doubted)


def test_a_limit_that_cannot_be_kept_is_an_error(rng):
    with pytest.raises(InputError, match=r"beam 0's EIRP level is .* over the limit"):
        shape(crowds(rng, count=20), LINE, Goal(1, floor=None, limits=Limits(eirp_limit_dbm=25, power_dbm=30)), rng)


def test_kept_beams_keep_their_numbers_and_the_rest_serve_the_others(rng):
    installed = steering_codebook(LINE, 8, 3)
    centres = np.sin(np.pi / 3) * np.array([-5, 7]) / 8  # of beams 1 and 7
    users = crowds(rng, [*centres, 0], 0.01)
    codebook = shape(users, LINE, Goal(3, floor=None, installed=installed, keep=(7, 1)), rng)
    assert np.array_equal(codebook.phase_indices[:2], installed.phase_indices[[7, 1]])
    assert loss_db(users, codebook.weights).mean() < 0.5
    with pytest.raises(InputError, match="installed beam 1 cannot be kept: its EIRP"):
        shape(users, LINE, Goal(3, installed=installed, keep=(1,), limits=Limits(None, 40, 31)), rng)


def test_no_harm_protects_a_few_users_whom_the_mean_would_drop(rng):
    installed, centres = widened_codebook(LINE, 3, 3), [-0.5] * 9 + [0.1] * 9 + [0.55] * 9 + [-0.2, 0.8, -0.8]
    seen, unseen = crowds(rng, centres, count=600), crowds(rng, centres, count=2000)

    def outcome(no_harm):
        weights = shape(seen, LINE, Goal(3, floor=None, installed=installed, no_harm=no_harm), rng).weights
        gain_db = loss_db(unseen, installed.weights) - loss_db(unseen, weights)
        return np.mean(gain_db < -3), gain_db.mean()

    assert outcome(None)[0] > 0.04
    harmed, gain_db = outcome(NoHarm(0.02, 3))
    assert harmed <= 0.02
    assert gain_db > 0.5


def test_the_commands_keep_the_conditions_and_export_agrees(command, rng, tmp_path):
    site = geometric_site(LINE, 300, rng)
    write_channels(site, tmp_path / "site.npz")
    write_codebook(installed := widened_codebook(LINE, 4, 3), tmp_path / "installed.json")
    probes = make_probes(LINE, count=32, output=tmp_path / "probes.json")
    write_reports(SimulatedRadio(site, rng).measure(probes.weights), tmp_path / "log.csv")
    asked = ("--beams", 4, "--against", "installed.json", "--keep", 2, "--power", 30, "--eirp-limit", 39.5)
    for job in (("learn", "site.npz", "--gain-step", 1), ("fit", "log.csv", "--probes", "probes.json")):
        done = command(*job, *asked, "--no-harm", "10,3", "-o", "new.json")
        assert "The highest EIRP is 3" in done.stdout, done.stderr
        new = read_codebook(tmp_path / "new.json")
        assert np.array_equal(new.phase_indices[2], installed.phase_indices[2])
        assert patterns_db(new).max() < 9.51
        assert new.purpose.limits.eirp_limit_dbm == 39.5
        assert not export(tmp_path / "new.json", power_dbm=30, eirp_limit_dbm=39.5).beams_over_limit


def test_by_default_users_whom_the_log_saw_little_of_do_as_well_as_on_widened_beams(rng):
    array = AntennaArray.parse("1x32")
    everywhere = np.linspace(-0.8, 0.8, 30)
    seen = crowds(rng, [*everywhere, *[-0.6, -0.5, 0.4] * 20, *[0.95] * 6], count=1000, array=array)
    unseen = crowds(rng, [*everywhere, *[-0.6, -0.5, 0.4] * 6, 0.95, 0.95], count=2000, array=array)
    books = shape(seen, array, Goal(), rng), widened_codebook(array, 8, 3), shape(seen, array, Goal(floor=None), rng)
    ours, widened, unguarded = (loss_db(unseen, book.weights) for book in books)
    assert ours.mean() < widened.mean() - 0.1
    assert np.percentile(ours, 95) < min(np.percentile(widened, 95), np.percentile(unguarded, 95) - 2)


def test_the_floor_holds_under_any_ramp_in_azimuth_and_elevation(rng):
    array = AntennaArray.parse("4x8")
    doubted = Hardware(np.ones(32, complex), source="estimated", ramp_doubt=(ANY_RAMP, ANY_RAMP))
    codebook = shape(crowds(rng, array=array), array, Goal(), rng, doubted)
    assert codebook.provenance["coverage_floor"]["met"]
    truths = [Hardware().shifted(array, shift) for shift in rng.uniform(-1, 1, (12, 2))]
    assert min(CoverageFloor().on(truth).share(array, codebook.weights) for truth in truths) > 0.9
