import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import from_cosines
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.impairments import Impairments
from beamsmith.antenna.settings import Settings
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.device import Device
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.formats.storage import read_codebook, write_codebook
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.errors import InputError
from beamsmith.learn.adaptation.change import detect_change
from beamsmith.learn.adaptation.monitor import Monitor, Upkeep, keep_up
from beamsmith.learn.adaptation.relearning import relearn
from beamsmith.learn.adaptation.storage import read_monitor, write_monitor
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.shaping import shape
from beamsmith.radio.logs import write_reports
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio
from beamsmith.workflows.adapt import adapt, adapt_on_radio

ARRAY = AntennaArray.parse("1x16")
BEFORE, AFTER = (-0.7, -0.3, 0.1, 0.6), (-0.7, -0.3, 0.35, 0.6)
SMALL = Upkeep(routine_users=150, probed_users=150, trial_users=100)


def crowds(sines, rng, users=300):
    directions = from_cosines(rng.choice(sines, users) + rng.normal(0, 0.015, users), np.zeros(1))
    matrix = ARRAY.response(directions) * rng.lognormal(0, 0.5, (users, 1))
    return ChannelSet(matrix[:, None, None, None], ARRAY, offsets_hz=np.zeros(1))


def mean_loss_db(codebook, site):
    return loss_db(covariances_of(site), codebook.weights).mean()


def sweep(codebook, sines, rng, reported=None):
    return SimulatedRadio(crowds(sines, rng, 150), rng, Receiver(reported=reported)).measure(codebook.weights)


@pytest.fixture(scope="module")
def deployed():
    rng = np.random.default_rng(1)
    return shape(covariances_of(crowds(BEFORE, rng)), ARRAY, Goal(4, 3, floor=None), rng)


def moved_beam(deployed):
    return abs(ARRAY.response(from_cosines(np.array(0.1), np.array(0.0))) @ deployed.weights.T).argmax()


@pytest.mark.parametrize("reported", [None, 2])
def test_alarms_keep_their_rate_and_find_a_moved_crowd(deployed, reported, rng):
    def check(sines, rate):
        logs = [sweep(deployed, where, rng, reported).rsrp_dbm for where in (BEFORE, sines)]
        return detect_change(*logs, rng, rate)

    assert 3 <= sum(check(BEFORE, 0.1).detected for _ in range(100)) <= 19
    assert check(AFTER, 0.005).detected


def test_only_the_beam_of_the_crowd_that_moved_is_replaced(deployed, rng, tmp_path):
    before, after = (SimulatedRadio(crowds(sines, rng), rng) for sines in (BEFORE, AFTER))
    adapt_on_radio(tmp_path, before, 300, codebook=deployed, settings=SMALL)
    assert adapt_on_radio(tmp_path, before, 300).watch.outcome == "unchanged"
    assert before.budget.reports == 2 * 4 * 150

    assert adapt_on_radio(tmp_path, after, 300).deployed
    new = read_codebook(tmp_path / "codebook.json")
    assert np.flatnonzero((new.phase_indices != deployed.phase_indices).any(axis=1)) == [moved_beam(deployed)]
    assert mean_loss_db(new, crowds(AFTER, rng)) < 0.6 < 3 < mean_loss_db(deployed, crowds(AFTER, rng))
    assert adapt_on_radio(tmp_path, after, 300).watch.outcome == "unchanged"


def test_drifted_phases_are_repaired_and_the_floor_is_kept(rng):
    healthy, errors = crowds(BEFORE, rng), Impairments(phase_deg=100).draw(16, rng)
    drifted, goal = replace(healthy, errors=errors), Goal(4, 3, floor=CoverageFloor(-3))
    *_, watch = keep_up(
        SimulatedRadio(healthy, rng), Monitor(shape(covariances_of(healthy), ARRAY, goal, rng), SMALL), 300
    )
    *_, repaired = keep_up(SimulatedRadio(drifted, rng), watch, 300)
    assert mean_loss_db(repaired.deployed, drifted) < mean_loss_db(watch.deployed, drifted) - 2
    assert CoverageFloor(-3, hardware=errors).share(ARRAY, repaired.deployed.weights) > 0.9


def test_a_refit_keeps_what_was_promised_and_claims_no_more(deployed, rng, tmp_path):
    before = covariances_of(crowds(BEFORE, rng))
    moved = Estimate(covariances_of(crowds(AFTER, rng)), deployed.hardware, True, (), True)
    beam = int(moved_beam(deployed))
    write_codebook(shape(before, ARRAY, Goal(4, 3, installed=deployed, keep=(beam,)), rng), tmp_path / "kept.json")
    refitted = relearn(read_codebook(tmp_path / "kept.json"), replace(moved, hardware=Hardware(source="unknown")), rng)
    assert np.array_equal(refitted.phase_indices[beam], deployed.phase_indices[beam])
    assert not refitted.provenance["coverage_floor"]["met"]

    assert CoverageFloor().share(ARRAY, relearn(widened_codebook(ARRAY, 4, 3), moved, rng).weights) >= 0.95

    edges = np.tile([1] + [0] * 14 + [1], (4, 1))
    tapered = Codebook.from_settings(Settings(deployed.phase_indices, 3, edges, 0.5), ARRAY)
    assert np.array_equal(relearn(tapered, moved, rng).settings.gain_indices.any(axis=1), np.arange(4) != beam)


def test_a_candidate_that_measures_worse_is_not_deployed_and_probing_is_tried_again(deployed, rng):
    watch = Monitor(deployed, SMALL)
    for sines in (BEFORE, AFTER, AFTER, BEFORE):  # the crowd goes back before the trial
        watch = watch.after(sweep(watch.sweep, sines, rng))
    assert (watch.outcome, watch.deployed) == ("kept", deployed)
    assert "is worse than the deployed one" in watch.message
    assert len(watch.after(sweep(deployed, AFTER, rng)).sweep) == 2 * SMALL.probes


def test_logs_and_restarts_give_what_one_process_gives(deployed, rng, tmp_path):
    flipped = replace(deployed, device=Device(phase_sign=-1))
    watch, folder, log = Monitor(flipped, SMALL), tmp_path / "state", tmp_path / "log.csv"
    adapt(folder, codebook=flipped, settings=SMALL)
    outcomes = []
    for sines in (BEFORE, AFTER, AFTER, AFTER):
        asked = read_codebook(folder / "sweep.json")
        assert asked.device == flipped.device
        reports = sweep(asked, sines, rng, reported=3 if watch.stage == "trial" else None)
        write_reports(reports, log)
        watch = watch.after(reports)
        outcomes.append(adapt(folder, log).watch.outcome)
        assert adapt(folder, log).watch.steps == watch.steps
    assert outcomes == ["reference", "changed", "refitted", "deployed"]
    assert np.array_equal(read_codebook(folder / "codebook.json").phase_indices, watch.deployed.phase_indices)


def test_mistakes_leave_the_state_as_it_was(deployed, rng, tmp_path):
    adapt(tmp_path, sweep(deployed, BEFORE, rng), codebook=deployed)
    adapt(tmp_path, sweep(deployed, AFTER, rng))
    state = (tmp_path / "state.json").read_bytes()
    write_reports(sweep(deployed, AFTER, rng), tmp_path / "routine.csv")
    with pytest.raises(InputError, match=r"routine\.csv: .*looks like a routine log"):
        adapt(tmp_path, tmp_path / "routine.csv")
    with pytest.raises(InputError, match="at least 30"):
        adapt(tmp_path, sweep(read_monitor(tmp_path).sweep, AFTER, rng).subset(slice(5)))
    with pytest.raises(InputError, match="already watches"):
        adapt(tmp_path, codebook=deployed)
    assert (tmp_path / "state.json").read_bytes() == state
    write_codebook(deployed, tmp_path / "mine" / "codebook.json")
    with pytest.raises(InputError, match="would be overwritten"):
        adapt(tmp_path / "mine", codebook=tmp_path / "mine" / "codebook.json")
    with pytest.raises(InputError, match="beamsmith export"):
        adapt(tmp_path / "other", codebook=tmp_path / "beams.csv")
    with pytest.raises(InputError, match="complex weights"):
        adapt(tmp_path / "other", codebook=Codebook(deployed.weights, ARRAY))


@pytest.mark.parametrize("key", ["version", "stage", "settings", "reference_dbm", "deployed", "candidate", "failures"])
@given(value=st.sampled_from([None, -1, 2, "trial", "probing", [], [[]], [[1], [1, 2]], {}, {"probes": 0}]))
def test_a_damaged_state_gives_a_state_or_one_line(deployed, key, value, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "damaged"
    if not folder.exists():
        write_monitor(Monitor(deployed, SMALL), folder / "good")
    (folder / "state.json").write_text(
        json.dumps(json.loads((folder / "good" / "state.json").read_text()) | {key: value})
    )
    try:
        outcome = len(read_monitor(folder).sweep) == 4
    except InputError as error:
        outcome = "state.json" in str(error) and "\n" not in str(error)
    assert outcome
