"""`adaptive`, and stored policies that sleep, in the snapshot engine."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from beamsmith.core.errors import InputError
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.own_beams import AdaptiveSleep, OwnBeams, sites_of
from beamsmith.network.snapshot.policies.rules import Exhaustive, FirstFeasible
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.network.snapshot.training import read_policy
from beamsmith.network.snapshot.training.recipes import Trained
from beamsmith.network.snapshot.training.storage import write_policy
from beamsmith.network.snapshot.training.surveys import train_adaptive
from beamsmith.workflows.train import train

SMALL = {"layout.tiers": 1, "traffic.offered_users": 60}
TOWN = load_scenario("dense-urban", SMALL)
WIDE = load_scenario("paper-15prb", {"layout.tiers": 1, "traffic.offered_users": 50})


def means(scenario, policies, drops):
    run = run_drops(scenario, policies, drops, workers=1)
    return {name: {kpi: values.mean() for kpi, values in results.kpis.items()} for name, results in run.items()}


def test_adaptive_nears_exhaustive_in_few_tries_because_of_what_it_learned(rng):
    adaptive = train_adaptive(WIDE, 0, 1500)
    muddled = replace(adaptive, log_w=rng.permuted(adaptive.log_w, axis=1))
    found = means(WIDE, {"ours": adaptive, "muddled": muddled, "best": Exhaustive(), "paper": FirstFeasible()}, 10)
    assert found["ours"]["consumed_mbps_per_w"] > 0.95 * found["best"]["consumed_mbps_per_w"]
    assert found["ours"]["configurations_tried"] < 3
    assert found["ours"]["blocking_probability"] < found["paper"]["blocking_probability"] + 0.02
    assert found["muddled"]["blocking_probability"] > found["ours"]["blocking_probability"] + 0.05


def test_adaptive_shrinks_and_survives_the_trip_to_a_worker():
    adaptive, steps = train_adaptive(WIDE, 0, 1500), []

    def observe(state, outcome):
        if outcome.configuration is not None:
            steps.append(
                state.catalogue.elements[outcome.configuration] - state.catalogue.elements[state.configuration]
            )

    drop = Drop(WIDE.changed({"traffic.offered_users": 120}), 0, 0)
    history = simulate(drop, adaptive, observe).history
    assert min(steps) < 0
    assert np.array_equal(simulate(drop, pickle.loads(pickle.dumps(adaptive))).history, history)


def test_too_few_anchors_strand_users():
    scenario = TOWN.changed({"layout.cell_radius_m": 300, "traffic.offered_users": 30})
    beams = [np.zeros((21, 1, 4, 1), np.int64)]
    policies = {name: OwnBeams(name, beams, 3, "", np.arange(21) >= first) for name, first in (("one", 20), ("all", 0))}
    found = means(scenario, policies, 4)
    assert found["one"]["blocking_probability"] >= found["one"]["stranded_probability"] > 0.03
    assert found["all"]["stranded_probability"] == 0


def test_stored_policies_run_as_they_were_and_only_where_they_fit(tmp_path):
    trained = train(TOWN, "adaptive", tmp_path / "adaptive.json", samples=200).policy
    assert read_policy(tmp_path / "adaptive.json", TOWN).key == trained.key
    with pytest.raises(InputError, match="another catalogue"):
        read_policy(tmp_path / "adaptive.json", TOWN.changed({"antenna.catalogue": [[1, 1, 0, 0]]}))
    sleepy = AdaptiveSleep(trained, sites_of(TOWN), np.arange(21) % 2 == 0)
    write_policy(Trained(sleepy, {}), TOWN, 0, tmp_path / "sleepy.json")
    assert read_policy(tmp_path / "sleepy.json", TOWN).key == sleepy.key
    with pytest.raises(InputError, match="could strand users"):
        read_policy(tmp_path / "sleepy.json", TOWN.changed({"layout.cell_radius_m": 400}))
    with pytest.raises(InputError, match="policy of `energy`"):
        train(TOWN, "learned-beams-sleep")


def test_a_policy_trained_with_every_link_in_sight_learns_from_other_channels():
    usual, in_sight = (train(TOWN, "adaptive", all_los=all_los, samples=200).policy for all_los in (False, True))
    assert usual.key != in_sight.key
