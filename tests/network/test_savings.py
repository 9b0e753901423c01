"""`adaptive`, users' own beams, sleep, and energy over a day."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

from beamsmith.core.errors import InputError
from beamsmith.network.scenario.daily import BUILT_IN_PROFILE, Profile
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.own_beams import OwnBeams, sites_of
from beamsmith.network.snapshot.policies.rules import Exhaustive, FirstFeasible
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.network.snapshot.training import read_policy
from beamsmith.network.snapshot.training.codebooks import learned_beams, steered_beams
from beamsmith.network.snapshot.training.sleeping import finders, leave_nobody_out, plan_own_beams
from beamsmith.network.snapshot.training.surveys import train_adaptive
from beamsmith.workflows.energy import daily_energy
from beamsmith.workflows.train import train

SMALL = {"layout.tiers": 1, "traffic.offered_users": 60, "sleep.planning_drops": 2, "sleep.checked_users": 4000}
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


def test_a_chain_costs_power_only_in_its_slots_and_in_the_ssb_sweep():
    scenario = TOWN.changed({"traffic.offered_users": 1, "beams.sub_arrays": [[4, 2, 6]]})
    result = simulate(Drop(scenario, 0, 0), OwnBeams("steered", steered_beams(scenario), 3, ""))
    slots = np.count_nonzero(result.scheduler.grid.user_w[0])
    assert 1 <= slots < 16
    assert result.final("chains") == pytest.approx(21 * 0.05 + slots / 16)
    assert result.final("elements") == pytest.approx(8 * result.final("chains"))


def test_sleep_saves_power_and_strands_nobody():
    found = means(TOWN, {"asleep": plan_own_beams("steered-beams-sleep", TOWN, 0), "paper": FirstFeasible()}, 6)
    assert found["asleep"]["consumed_w"] < 0.65 * found["paper"]["consumed_w"]
    assert found["asleep"]["awake_sectors"] < 14
    assert found["asleep"]["stranded_probability"] == 0
    assert found["asleep"]["blocking_probability"] <= found["paper"]["blocking_probability"]


def test_too_few_anchors_would_strand_users_and_the_check_prevents_it():
    scenario = TOWN.changed({"layout.cell_radius_m": 300, "traffic.offered_users": 30})
    careless = OwnBeams("careless", steered_beams(scenario), 3, "", np.arange(21) == 20)
    checked = replace(careless, anchors=leave_nobody_out(careless.anchors, finders(scenario, 0, careless.codebooks)))
    found = means(scenario, {"careless": careless, "checked": checked}, 4)
    assert found["careless"]["stranded_probability"] > 0.03
    assert found["careless"]["blocking_probability"] >= found["careless"]["stranded_probability"]
    assert found["checked"]["stranded_probability"] == 0


@pytest.mark.slow
def test_learned_beams_find_a_hot_spot_that_steered_beams_miss():
    site = {"cell": "only", "x_m": 0, "y_m": 0, "bearing_deg": 0}
    changes = {"layout.sites": [site], "traffic.hot_spot_share": 1, "traffic.hot_spot_radius_m": 10}
    changes |= {
        "traffic.offered_users": 10,
        "channel.all_los": True,
        "beams.sub_arrays": [[8, 4, 4]],
        "objective": "radiated",
    }
    scenario = load_scenario("dense-urban", changes)
    beams = {"learned": learned_beams(scenario, 0), "steered": steered_beams(scenario)}
    found = means(scenario, {name: OwnBeams(name, indices, 3, "") for name, indices in beams.items()}, 10)
    assert found["learned"]["radiated_w"] < 0.85 * found["steered"]["radiated_w"]


def test_stored_policies_run_as_they_were_and_only_where_they_fit(tmp_path):
    for name, options in ("adaptive", {"samples": 200}), ("steered-beams-sleep", {}):
        trained = train(TOWN, name, tmp_path / f"{name}.json", **options).policy
        assert read_policy(tmp_path / f"{name}.json", TOWN).key == trained.key
    with pytest.raises(InputError, match="another catalogue"):
        read_policy(tmp_path / "adaptive.json", TOWN.changed({"antenna.catalogue": [[1, 1, 0, 0]]}))
    wider = TOWN.changed({"layout.cell_radius_m": 400})
    assert sites_of(wider) != sites_of(TOWN)
    with pytest.raises(InputError, match="could strand users"):
        read_policy(tmp_path / "steered-beams-sleep.json", wider)


def test_a_policy_trained_with_every_link_in_sight_learns_from_other_channels():
    usual, in_sight = (train(TOWN, "adaptive", all_los=all_los, samples=200).policy for all_los in (False, True))
    assert usual.key != in_sight.key


def test_the_built_in_day_has_the_stated_peak_mean_and_trough():
    load = BUILT_IN_PROFILE.load
    assert (load.max(), load.mean(), load.min()) == pytest.approx((1, 0.5, 0.1))


def test_a_day_with_no_traffic_costs_the_idle_power():
    run = daily_energy(TOWN, ["first-feasible"], Profile(np.zeros(1), np.full(1, 24.0), np.zeros(1)), drops=2)
    policies = run.to_json()["policies"]
    for name, elements in ("first-feasible", 1), ("always-on", 441):
        assert policies[name]["kwh_per_day"]["mean"] == pytest.approx(21 * (5 + 0.05 * (2 + 0.1 * elements)) * 0.024)
        assert policies[name]["blocking_probability"]["mean"] == 0


def test_measured_watts_are_named_and_varied():
    run = daily_energy(TOWN, ["first-feasible"], drops=1, changes={"power.idle_w": 90, "power.full_load_w": 170})
    assert "over 1 drop. Power follows TR 38.864, with 90 W" in run.text()
    savings = {label: row["first-feasible"]["mean"] for label, row in run.to_json()["saving_by_power_model"].items()}
    varied = {label: saving for label, saving in savings.items() if "idle" in label}
    assert list(varied) == ["TR 38.864, 45 W idle"]
    assert min(varied.values()) > savings["TR 38.864, light sleep"]


def test_a_saving_made_by_stranding_users_is_shown_as_that(tmp_path):
    scenario = TOWN.changed({"layout.cell_radius_m": 300, "traffic.offered_users": 30})
    careless = OwnBeams("careless", steered_beams(scenario), 3, "", np.arange(21) == 20)
    run = daily_energy(scenario, [careless], drops=4, report=tmp_path / "day.html")
    assert "Stranded by sleep" in run.text()
    assert re.search(r"Many users are blocked: [^.]*careless \d+ %", (tmp_path / "day.html").read_text())


def test_a_day_is_the_time_weighted_mean_of_its_loads(tmp_path):
    profile = Profile(np.array([0.0, 6]), np.array([6.0, 18]), np.array([0.0, 1]))
    run = daily_energy(TOWN, ["first-feasible"], profile, drops=3, output=tmp_path, report=tmp_path / "day.html")
    peak_w = means(TOWN, [FirstFeasible()], 3)["first-feasible"]["consumed_w"]
    result = json.loads((tmp_path / "results.json").read_text())
    assert result["policies"]["first-feasible"]["kwh_per_day"]["mean"] == pytest.approx(
        (6 * 21 * 5.105 + 18 * peak_w) / 1000
    )
    savings = [
        result["saving_by_power_model"][label]["first-feasible"]["mean"]
        for label in ("0.05 W an element", "component", "0.2 W an element")
    ]
    assert savings == sorted(set(savings))
    assert "saving" in run.text().lower()
    assert (tmp_path / "day.html").read_text().count("<img") == 2


@pytest.mark.slow
def test_the_energy_command_runs_a_profile_on_a_scenario_that_ends_at_an_outage(command, tmp_path):
    (tmp_path / "day.csv").write_text("hour,load\n0,0\n8,1\n")
    arguments = "--traffic", "day.csv", "--policy", "covering", "--set", "layout.tiers=0", "--drops", 2, "--json"
    result = json.loads(command("energy", "paper-15prb", *arguments).stdout)
    assert result["mean_users"] == pytest.approx(result["peak_users"] * 2 / 3)
    assert result["policies"]["covering"]["saving_against_always_on"]["mean"] > 0.3
