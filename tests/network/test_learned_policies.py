import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from beamsmith.core.errors import InputError
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.dqn import FEATURES, Dqn
from beamsmith.network.snapshot.policies.learned import TwoNetworks
from beamsmith.network.snapshot.policies.perceptron import Perceptron
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.network.snapshot.training import read_policy
from beamsmith.network.snapshot.training.recipes import Trained
from beamsmith.network.snapshot.training.samples import TEACHERS, collect_samples
from beamsmith.network.snapshot.training.storage import write_policy
from beamsmith.workflows.train import train

SMALL = load_scenario("paper-5prb", {"layout.tiers": 1, "traffic.offered_users": 100})


def constant(configuration):
    return Perceptron((np.zeros((180, 1)),), (np.array([configuration / 51]),))


def outcomes(policy):
    seen = []
    simulate(Drop(SMALL, 0, 0), policy, lambda state, outcome: seen.append(outcome))
    return seen


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("policies") / "policy.json"
    train(SMALL, "nn-round", path, samples=100)
    return path


def test_networks_that_try_the_present_configuration_first_change_it_only_when_it_fails():
    def configurations(present_first):
        return [
            outcome.configuration for outcome in outcomes(TwoNetworks("nn", constant(50), constant(9), present_first))
        ]

    assert 0 not in configurations(False)
    assert {0, 50} <= set(configurations(True))


def test_each_kind_of_label_comes_from_its_own_rule(tmp_path):
    means = [collect_samples(SMALL, 0, 60, labels=rule).configuration.mean() for rule in TEACHERS]
    assert means == sorted(set(means)), "the rules that seek less power choose larger sub-arrays"
    trained = train(SMALL, "nn-ceil", tmp_path / "nn.json", samples=60, labels="covering", present_first=True)
    assert trained.summary["labels"] == "covering"
    assert read_policy(tmp_path / "nn.json", SMALL).present_first
    with pytest.raises(InputError, match="must be one of first-feasible, covering, least-power"):
        train(SMALL, "nn-round", labels="best")


def test_samples_are_distinct_and_record_the_baseline():
    samples = collect_samples(SMALL, 0, 200)
    assert len(np.unique(samples.se, axis=0)) == len(np.unique(samples.ee, axis=0)) == len(samples) == 200
    np.testing.assert_array_equal(samples.se > 0, samples.ee > 0)
    chosen = {}

    def note(state, outcome):
        if outcome.configuration is not None:
            chosen.setdefault(state.se_vector().tobytes(), outcome.configuration)

    simulate(Drop(SMALL, 0, 0, training=True), FirstFeasible(), note)
    assert samples.configuration[samples.drop == 0].tolist() == list(chosen.values())


@pytest.mark.parametrize(("name", "expected"), [("nn-round", {2, 30, None}), ("nn-ceil", {3, 31, None})])
def test_the_ee_network_is_asked_when_the_se_network_fails(name, expected):
    assert {o.configuration for o in outcomes(TwoNetworks(name, constant(2.3), constant(30.3)))} == expected


def test_outputs_beyond_the_catalogue_are_clipped():
    assert {o.configuration for o in outcomes(TwoNetworks("nn-ceil", constant(-9), constant(99)))} == {0, 50, None}


@pytest.mark.parametrize("name", ["nn-round", "nn-ceil", "federated", "knn"])
def test_a_stored_policy_decides_as_the_trained_one(name, tmp_path):
    options = {"rounds": 3} if name == "federated" else {}
    trained = train(SMALL, name, tmp_path / "policy", samples=100, **options).policy
    read = pickle.loads(pickle.dumps(read_policy(tmp_path / "policy", SMALL.changed({"layout.tiers": 2}))))
    assert read.key == trained.key
    assert [o.configuration for o in outcomes(read)] == [o.configuration for o in outcomes(trained)]


def test_dqn_learns_to_serve_nearly_as_many_as_the_baseline_with_fewer_tries(tmp_path):
    pytest.importorskip("optax")
    train(SMALL, "dqn", tmp_path / "dqn.json", rounds=6)
    untrained = Dqn(Perceptron.random(FEATURES, (32, 32), np.random.default_rng(0)), "untrained")
    policies = [read_policy(tmp_path / "dqn.json", SMALL), untrained, FirstFeasible()]
    learned, before, baseline = (r.kpis for r in run_drops(SMALL, policies, 10, workers=1).values())
    assert learned["blocking_probability"].mean() < baseline["blocking_probability"].mean() + 0.02
    assert learned["configurations_tried"].mean() < 0.6 * baseline["configurations_tried"].mean()
    assert learned["consumed_mbps_per_w"].mean() > baseline["consumed_mbps_per_w"].mean()
    assert learned["served_users"].mean() > before["served_users"].mean()


def test_a_stored_dqn_needs_no_jax(tmp_path, rng):
    write_policy(Trained(Dqn(Perceptron.random(FEATURES, (4,), rng)), {}), SMALL, 0, tmp_path / "dqn.json")
    script = (
        "import sys; sys.modules['jax'] = None\n"
        "from beamsmith import load_scenario; from beamsmith.network.snapshot import drop, simulation, training\n"
        "small = load_scenario('dense-urban', {'layout.tiers': 0, 'traffic.offered_users': 5})\n"
        "print(simulation.simulate(drop.Drop(small, 0, 0), training.read_policy('dqn.json', small)).final('served'))"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) == 5


def test_another_catalogue_is_refused(stored):
    entries = SMALL.catalogue.to_json()
    with pytest.raises(InputError, match=r"policy\.json: .*51 configurations, not 50"):
        read_policy(stored, SMALL.changed({"antenna.catalogue": entries[:-1]}))
    entries[1] = (3, 1, 0.0, -5.0)
    with pytest.raises(InputError, match="configuration 1 was 3×1, not"):
        read_policy(stored, SMALL.changed({"antenna.catalogue": entries}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.update(version=9), "upgrade"),
        (lambda content: content.update(policy="svm"), "must be one of"),
        (lambda content: content.pop("catalogue"), "has no 'catalogue'"),
        (lambda content: content["parameters"]["se_network"]["weights"].pop(), "layers"),
        (lambda content: content["parameters"]["ee_network"]["biases"][-1].__setitem__(0, float("nan")), "finite"),
    ],
)
def test_a_damaged_file_is_refused(damage, message, stored, tmp_path):
    content = json.loads(stored.read_text())
    damage(content)
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        read_policy(tmp_path / "bad.json", SMALL)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("exhaustive", {}, "choose from .*nn-round"),
        ("knn", {"layers": 2}, "does not apply to knn"),
        ("nn-round", {"samples": 10**9}, "samples must be between"),
        ("nn-round", {"neurons": 0}, "neurons"),
        ("nn-round", {"search": True, "layers": 2}, "leave them out"),
        ("knn", {"changes": {"radio.max_user_power_w": 1e-15, "traffic.offered_users": 2}}, "only 0 distinct"),
    ],
)
def test_bad_options_leave_the_old_file(policy, options, message, stored):
    before = stored.read_bytes()
    with pytest.raises(InputError, match=message):
        train(SMALL, policy, stored, **options)
    assert stored.read_bytes() == before


def test_the_command_reports_the_error_against_the_papers_limit(command, tmp_path):
    small = "--set", "layout.tiers=1", "--samples", 60
    result = command("train", "paper-15prb", "--policy", "nn-ceil", *small, "--search", "-o", "nn.json", "--json")
    summary = json.loads(result.stdout)
    for vector in ("se", "ee"):
        fit = summary["networks"][vector]
        assert fit["within_limit"] == (fit["validation_mse"] <= 0.9)
        assert fit["validation_mse"] < 1.5 * summary["constant_mse"]
    assert read_policy(tmp_path / "nn.json", SMALL).name == "nn-ceil"
