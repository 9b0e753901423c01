import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.impairments import UNCALIBRATED, SimulatedFaults
from beamsmith.antenna.phases import nearest_indices, weights_of
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.faults import with_faults
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.split import split
from beamsmith.channel.storage import write_channels
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.learn.marl.team import TeamTrainer
from beamsmith.learn.marl.training import learn_by_marl
from beamsmith.learn.registry import channels_digest, find_learner, mean_loss_db, train_learner
from beamsmith.learn.rivals.aco import aco_probes, recover_channels
from beamsmith.learn.rivals.cnn_mimo import search_labels, train_cnn_mimo
from beamsmith.learn.rivals.drl import cluster_users
from beamsmith.learn.runs import Run
from beamsmith.link.sparse_channels import SparseChannels
from beamsmith.radio.link_radio import LinkRadio
from beamsmith.radio.receiver import Receiver
from beamsmith.workflows.learning_curve import write_learning_curve

# One shape throughout, so that the agents are compiled once.
ARRAY, BEAMS = AntennaArray.parse("1x32"), 4
SITE = geometric_site(ARRAY, 400, np.random.default_rng(0), subcarriers=1)
TRAINING, HELD_OUT = split(SITE)
JUDGES = covariances_of(HELD_OUT)
EXACT = Receiver(snr_db=np.inf, step_db=0)


def trained(name, run, beams=BEAMS, seed=0, training=TRAINING, receiver=None):
    return train_learner(name, training, beams, 3, np.random.default_rng(seed), run, receiver)


def share_of_the_way(codebook):
    """Return how far a codebook has come on held-out users, from steering beams (0) to the exact-channel fit (1)."""
    exact = fit_beams(covariances_of(TRAINING), ARRAY, BEAMS, 3, np.random.default_rng(0))
    start, end, loss = (mean_loss_db(JUDGES, c.weights) for c in (steering_codebook(ARRAY, BEAMS, 3), exact, codebook))
    return (start - loss) / (start - end)


def test_the_agents_near_the_exact_fit_and_do_not_with_their_actors_outputs_zeroed(monkeypatch):
    assert share_of_the_way(trained("marl", Run(30_000))) > 0.8
    monkeypatch.setattr(TeamTrainer, "_act", lambda self, actors, state, noise_rad: noise_rad)
    # A takeover is the critic's doing, and would improve the beams with no actor.
    assert share_of_the_way(trained("marl-no-takeovers", Run(30_000))) < 0.3


def test_drl_in_db_serves_a_weak_user_whom_linear_gain_abandons():
    channels = np.exp(1j * np.pi * np.outer([0.43, -0.3], np.arange(32))) * [[1], [0.1]]
    users = ChannelSet(channels.astype(np.complex64)[:, None, None, None], ARRAY, offsets_hz=np.zeros(1))
    in_db, linear = (trained(name, Run(3000), 1, training=users, receiver=EXACT) for name in ("drl", "drl-linear"))
    weak = covariances_of(users.subset(np.array([1])))
    assert mean_loss_db(weak, in_db.weights) < 8 < 12 < mean_loss_db(weak, linear.weights)


@pytest.mark.parametrize("finished", [False, True])
def test_a_run_of_the_replaced_agents_goes_on_from_its_beams_unless_it_was_finished(tmp_path, finished):
    with np.load(Path(__file__).parents[2] / "released" / "5da00b2" / "stored" / "marl.npz") as file:
        stored = dict(file)
    beams = trained("steering-sweep", Run(32)).phase_indices
    identity = json.loads(str(stored["identity"])) | {"budget": 4000, "shape": [4, 32]}
    identity["channels"] = channels_digest(TRAINING)
    identity["environment"]["episode_steps"] = 40 if finished else 8
    stored |= {"identity": json.dumps(identity), "learner.service": beams, "milestone_beams": np.stack([beams] * 2)}
    radio = LinkRadio(TRAINING, np.random.default_rng(0)).state() | {"spent": stored["spent"]}
    np.savez(tmp_path / "old.npz", **stored | {f"radio.{name}": value for name, value in radio.items()})

    for name, options, change in (("marl", {"seed": 1}, "seed"), ("marl-published", {}, "environment")):
        with pytest.raises(InputError, match=f"is from a run in which {change}"):
            trained(name, Run(4000, tmp_path / "old.npz"), **options)
    run = Run(4000, tmp_path / "old.npz")
    codebook = trained("marl", run)
    assert [milestone.transmissions for milestone in run.milestones][:2] == [0, 584]
    assert len(run.milestones) == (2 if finished else 3)
    assert share_of_the_way(codebook) >= share_of_the_way(Codebook.from_indices(beams, 3, ARRAY)) - 0.05 > 0.2
    assert (trained("marl", Run(4000, tmp_path / "old.npz")).weights == codebook.weights).all()


@pytest.mark.parametrize(("name", "budget"), [("local-search", 6000), ("local-search-sampled", 6000), ("aco", 200)])
def test_baselines_learn_within_their_budget(name, budget):
    codebook = trained(name, Run(budget))
    assert share_of_the_way(codebook) > 0.7
    assert 0.95 * budget < codebook.provenance["measurements"]["transmissions"] <= budget


def test_marl_starts_from_steering_and_returns_only_beams_that_it_sent(rng):
    sent = set()

    class Spy(LinkRadio):
        def sweep(self, weights, users):
            sent.update(map(tuple, nearest_indices(weights, 3)))
            return super().sweep(weights, users)

    run = Run(5000)
    codebook = learn_by_marl(Spy(TRAINING, rng), BEAMS, 3, rng, run)
    assert (run.milestones[0].phase_indices == steering_codebook(ARRAY, BEAMS, 3).phase_indices).all()
    assert (codebook.phase_indices != run.milestones[0].phase_indices).any()
    assert set(map(tuple, codebook.phase_indices)) <= sent


def test_drl_reaches_78_percent_of_egc_for_one_user_within_4500_trials():
    channel = np.exp(1j * np.pi * 0.43 * np.arange(32)).astype(np.complex64)
    user = ChannelSet(channel.reshape(1, 1, 1, 1, 32), ARRAY, offsets_hz=np.zeros(1))
    codebook = trained("drl", Run(4500), 1, training=user, receiver=EXACT)
    assert abs(channel @ codebook.weights[0]) ** 2 / 32 > 0.78


def test_clusters_follow_the_pattern_of_power_and_not_its_level(rng):
    kinds = np.arange(60) % 3
    power = rng.exponential(size=(3, 30))[kinds] * 10 ** rng.uniform(-4, 0, (60, 1)) * rng.uniform(0.9, 1.1, (60, 30))
    labels = cluster_users(np.vstack([power, np.zeros(30)]), 3, rng)
    assert len(set(zip(kinds, labels[:-1], strict=True))) == len(set(labels[:-1])) == 3
    assert labels[-1] == -1
    with pytest.raises(InputError, match="more than the data supports"):
        cluster_users(power[:2], 3, rng)


def test_aco_recovers_channels_exactly_from_noiseless_power(rng):
    probes = weights_of(aco_probes(rng.integers(8, size=16), 3), 3)
    channels = probes[0].conj() * 4 + 0.7 * complex_normal(rng, (20, 16))
    found = recover_channels(np.abs(channels @ probes.T) ** 2, probes[0])
    assert len(probes) == 3 * 16 + 1
    np.testing.assert_allclose(found * np.sign(channels @ probes[0])[:, None], channels, atol=1e-9)


def test_aco_needs_no_calibration():
    training, held_out = split(with_faults(SITE, SimulatedFaults(UNCALIBRATED, 0)))
    faulty = mean_loss_db(covariances_of(held_out), trained("aco", Run(400), training=training).weights)
    assert faulty < mean_loss_db(JUDGES, trained("aco", Run(400)).weights) + 1


def test_cnn_mimo_approaches_its_labels_only_when_trained(rng):
    arrays = AntennaArray.parse("1x16"), AntennaArray.parse("1x2")
    training, test = (SparseChannels.draw(*arrays, draws, rng, users=2, paths=2) for draws in (600, 100))
    for steps, passes in ((300, True), (0, False)):
        cnn = train_cnn_mimo(training, 3, rng, steps)
        labelled = cnn.grid[search_labels(test, cnn.grid, cnn.user_beams)]
        chosen, wanted = (
            (np.abs(test.matrices @ beams[..., None]) ** 2).sum()
            for beams in (cnn.precode(test.matrices).analog, labelled)
        )
        assert (chosen > 0.85 * wanted) == passes


class Killed(Run):
    def rounds(self, *arguments):
        for done in super().rounds(*arguments):
            yield done
            if done > 0.6:
                raise KeyboardInterrupt


@pytest.mark.parametrize(("name", "beams", "budget"), [("marl", 4, 10_000), ("drl", 1, 500), ("local-search", 4, 600)])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, name, beams, budget, caplog):
    whole, resumed = Run(budget, tmp_path / "whole.npz"), Run(budget, tmp_path / "broken.npz")
    expected = trained(name, whole, beams)
    with pytest.raises(KeyboardInterrupt):
        trained(name, Killed(budget, resumed.checkpoint, save_every_s=0), beams)
    with caplog.at_level("INFO", "beamsmith"):
        assert (trained(name, resumed, beams).weights == expected.weights).all()
    assert "resuming after" in caplog.text
    with np.load(whole.checkpoint) as first, np.load(resumed.checkpoint) as second:
        for key in first:
            np.testing.assert_array_equal(first[key], second[key], key)


def test_a_checkpoint_of_anything_else_is_refused_and_kept(tmp_path):
    file = tmp_path / "run.npz"
    trained("local-search", Run(200, file))
    saved = file.read_bytes()
    for key, options in (("seed", {"seed": 1}), ("channels", {"training": HELD_OUT}), ("shape", {"beams": 2})):
        with pytest.raises(InputError, match=f"run.npz: is from a run in which {key}"):
            trained("local-search", Run(200, file), **options)
    assert file.read_bytes() == saved
    for content in (b"", b"notes", saved[: len(saved) // 2]):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"run\.npz: cannot be read as a checkpoint"):
            trained("local-search", Run(200, file))
        assert file.read_bytes() == content


def test_a_learning_curve_runs_from_the_start_to_the_result(tmp_path):
    run = Run(1000)
    codebook = trained("local-search", run)
    write_learning_curve(run.milestones, 3, JUDGES, tmp_path / "curve.csv")
    spent, _, loss_db = np.loadtxt(tmp_path / "curve.csv", delimiter=",", skiprows=1).T
    assert (spent[0], spent[-1]) == (0, codebook.provenance["measurements"]["transmissions"])
    assert loss_db[0] > loss_db[-1] == pytest.approx(mean_loss_db(JUDGES, codebook.weights))


@pytest.mark.parametrize("name", ["marl", "drl", "aco", "local-search"])
def test_a_budget_below_one_round_is_refused(name):
    with pytest.raises(InputError, match="needs a budget of at least"):
        trained(name, Run(20))


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(BeamsmithError, match=r"MARL needs the neural extra.*pip install .*'jax>="):
        find_learner("marl")
    assert find_learner("aco").label == "ACO"


@pytest.mark.slow
def test_a_killed_process_resumes_exactly(tmp_path):
    write_channels(TRAINING, tmp_path / "site.npz")
    script = (
        "import sys, numpy; from beamsmith.channel.storage import read_channels; from beamsmith.learn.runs import Run;"
        "from beamsmith.learn.registry import train_learner; run = Run(60_000, sys.argv[1], save_every_s=0);"
        "rng = numpy.random.default_rng(0);"
        "print(train_learner('marl', read_channels('site.npz'), 4, 3, rng, run).weights.tolist())"
    )
    line = [sys.executable, "-c", script]
    with subprocess.Popen([*line, "killed.npz"], cwd=tmp_path) as process:
        while process.poll() is None and not (tmp_path / "killed.npz").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        process.kill()
    assert process.returncode != 0
    resumed, whole = (subprocess.check_output([*line, name], cwd=tmp_path) for name in ("killed.npz", "whole.npz"))
    assert resumed == whole
