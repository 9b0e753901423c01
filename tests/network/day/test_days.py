"""Planning and judging a day, from the traffic table to the files."""

import csv
import json
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

import beamsmith
from beamsmith.core.checkpoints import Checkpoint
from beamsmith.core.errors import InputError
from beamsmith.network.day import days, tally
from beamsmith.network.day.demand import BUILT_IN_TRAFFIC, demand_of
from beamsmith.network.day.planning import Planner, surveyed
from beamsmith.network.day.policy import DayPolicy
from beamsmith.network.day.recipes import Recipe
from beamsmith.network.scenario.traffic_series import TrafficTable
from beamsmith.workflows.coverage import map_coverage

SITES = [{"cell": name, "x_m": x_m, "y_m": y_m} for name, x_m, y_m in (("A", 0, 0), ("B", 70, 0), ("C", 35, 60))]
SMALL = {"layout.sites": SITES, "layout.sectors": "mast", "layout.cell_radius_m": 60, "layout.step_m": 8}
SMALL |= {"layout.height_m": 10, "channel.model": "umi", "channel.all_los": True, "plan.tuning_drops": 2}
SMALL |= {"antenna.rows": 4, "antenna.columns": 8, "antenna.element": "tr38901", "radio.eirp_dbm": 50}
SMALL |= {"power.model": "tr38864", "power.sleep_depth": "deep", "day.files_per_s": 1, "day.packets_per_s": 1}
TOWN = beamsmith.load_scenario("dense-urban", SMALL)
LOAD = BUILT_IN_TRAFFIC.values[:, 0]


def table(*day_scales, unit="mbps", first_day=None):
    values = np.concatenate([scale * np.outer(LOAD, [1, 0.6, 0.3]) for scale in day_scales])
    return TrafficTable(
        np.arange(len(values), dtype=float), np.ones(len(values)), values, unit, tuple("ABC"), first_day
    )


@pytest.fixture(scope="module")
def learning():
    return surveyed(TOWN, 0, 1, None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day")
    beamsmith.daily_energy(TOWN, traffic=table(120, 110), drops=2, workers=1, output=folder)
    return folder


def test_the_plan_saves_more_than_the_tuned_threshold_and_keeps_the_service(folder):
    results = json.loads((folder / "results.json").read_bytes())
    standard, threshold, planned = ({k: v["mean"] for k, v in own.items()} for own in results["policies"].values())
    assert planned["saving"] > max(1.5 * threshold["saving"], 0.35)
    assert threshold["saving"] > standard["saving"] == 0
    assert planned["mean_user_mbps"] > 0.93 * standard["mean_user_mbps"]
    assert planned["p5_user_mbps"] > 0.85 * standard["p5_user_mbps"]
    assert (planned["served_share"], "kwh_per_day" in planned) == (1, False)
    assert min(planned["covered_share"], threshold["covered_share"] + 0.001) >= standard["covered_share"]
    bolder = [point["saving"]["mean"] for point in results["curves"]["planned"]]
    assert bolder[0] < bolder[-1]


def test_the_schedule_names_an_awake_neighbour_and_coverage_agrees_with_it(folder):
    with (folder / "schedule.csv").open(encoding="utf-8-sig") as file:
        rows = {
            row["sector"]: row for row in csv.DictReader(file) if (row["policy"], row["time"]) == ("planned", "04:00")
        }
    asleep = [name for name, row in rows.items() if row["state"] == "asleep"]
    assert len(rows) == 9 > len(asleep) > 2
    assert all(rows[rows[name]["covered_by"]]["state"] == "awake" for name in asleep)
    assert all(0.5 < float(rows[name]["wake_at_load"]) < 1 for name in asleep)
    mapped = map_coverage(TOWN, beams=folder, asleep=asleep, workers=1).to_json()["covered_share"]
    assert (
        mapped
        >= json.loads((folder / "results.json").read_bytes())["policies"]["planned"]["covered_share"]["mean"] - 0.005
    )
    assert "What each measure saves" in (folder / "energy.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_run_resumes_without_simulating_and_a_tariff_does_not_start_it_again(folder, tmp_path, monkeypatch):
    shutil.copytree(folder / "parts", tmp_path / "parts")
    monkeypatch.setattr(days, "simulate_step", None)
    arguments = {"traffic": table(120, 110), "drops": 2, "workers": 1, "output": tmp_path}
    again = beamsmith.daily_energy(TOWN, changes={"tariff.price_per_kwh": 0.2}, **arguments).to_json()["policies"]
    assert json.loads(json.dumps(again)) == json.loads((folder / "results.json").read_bytes())["policies"]
    with pytest.raises(InputError, match="traffic table was"):
        beamsmith.daily_energy(TOWN, **arguments | {"traffic": table(120, 140)})


def test_a_plan_sees_nothing_of_the_judged_day(learning, monkeypatch):
    monkeypatch.setattr("beamsmith.network.day.tuning._HALVINGS", 4)
    planners = (
        Planner(learning, demand_of(learning.network, table(60, last)), Checkpoint(None, {})) for last in (60, 900)
    )
    usual, surprised = (
        planner.plans([Recipe("sleep", sleeps=True, standby=True)])["sleep"].policy for planner in planners
    )
    assert usual.key == surprised.key
    assert not usual.shifts[4].awake.all()


def test_the_last_day_is_judged_and_earlier_ones_of_its_kind_make_the_forecast(learning):
    network = learning.network
    demand = demand_of(network, table(10, 20, 30, 40, first_day=date(2027, 1, 8)))  # from Friday to Monday
    assert (demand.held_out, demand.last_day) == (True, date(2027, 1, 11))
    assert demand.judged[20].reshape(3, 3).sum(axis=1) == pytest.approx([40, 24, 12])
    assert demand.forecast.sum(axis=1) == pytest.approx(19 * LOAD)
    whole = table(10, 20)
    from_noon = replace(whole, start_h=whole.start_h[12:], duration_h=whole.duration_h[12:], values=whole.values[12:])
    assert not demand_of(network, from_noon).held_out
    quarters = replace(
        whole, start_h=np.arange(192) / 4, duration_h=np.full(192, 0.25), values=whole.values.repeat(4, 0)
    )
    assert demand_of(network, quarters).judged[::4] == pytest.approx(demand_of(network, whole).judged)


def test_the_built_in_day_is_planned_on_other_days_than_the_one_that_judges_it(learning):
    demand = demand_of(learning.network, BUILT_IN_TRAFFIC)
    assert demand.held_out
    assert 0.2 < np.log(demand.judged / demand.forecast).std() < 0.4
    assert demand.judged.sum() == pytest.approx(demand.forecast.sum(), rel=0.2)


def standard_steps(network, traffic, drops=1):
    policy = DayPolicy.standard(network.full_sweep, len(traffic))
    return np.concatenate(
        [days.simulate_steps(network, [policy], traffic, slice(0, 1), 0, drop)[0] for drop in range(drops)]
    )


def test_traffic_given_as_prb_use_fills_that_share_of_todays_network(learning):
    traffic = demand_of(learning.network, table(0.3, unit="prb")).judged[20:]
    load = standard_steps(learning.network, traffic, 40)["load"].mean(axis=0)
    assert load.reshape(3, 3).mean(axis=1) == pytest.approx([0.3, 0.18, 0.09], rel=0.12)


def test_short_samples_agree_with_simulating_every_second(learning):
    network, traffic = learning.network.under(TOWN.changed({"day.stay_s": 3})), np.full((720, 9), 40.0)  # two minutes
    sampled = tally.averaged(standard_steps(network, traffic, 60))
    (exact,) = standard_steps(network.under(network.scenario.changed({"day.sample_s": 120})), traffic)
    assert tally.mean_power(sampled) == pytest.approx(tally.mean_power(exact), rel=0.02)
    assert tally.mean_mbps(sampled) == pytest.approx(tally.mean_mbps(exact), rel=0.05)
    assert exact["offered_bits"] == pytest.approx(360e6, rel=0.15)
    assert exact["handovers"] > 0


def test_a_day_with_no_traffic_costs_the_idle_watts_at_each_hours_price():
    changes = {"power.idle_w": 100, "power.full_load_w": 200, "tariff.price_per_kwh": [0.1] * 6 + [0.3] * 18}
    run = beamsmith.daily_energy(TOWN, ["always-on", "standard"], table(0), 2, changes=changes, workers=1).to_json()
    standard = run["policies"]["standard"]
    assert standard["kwh_per_day"]["mean"] == pytest.approx(9 * 2.4)
    assert standard["cost_per_year"]["mean"] == pytest.approx(9 * 2.4 * 365 * 0.25)
    assert (standard["saving"]["mean"] > 0.1, standard["mean_user_mbps"]) == (True, None)


@pytest.mark.slow
def test_the_result_does_not_depend_on_the_workers(folder, scheduler):
    run = beamsmith.daily_energy(TOWN, traffic=table(120, 110), drops=2, scheduler=scheduler).to_json()
    assert json.loads(json.dumps(run["policies"])) == json.loads((folder / "results.json").read_bytes())["policies"]


@pytest.mark.slow
def test_the_first_releases_policies_run_a_day(shared_data):
    stored = shared_data / "released" / "5da00b2"
    policies = ["standard", stored / "learned-beams-sleep.json", stored / "nn-round.json"]
    run = beamsmith.daily_energy(stored / "town.toml", policies, drops=2, workers=1, changes={"plan.tuning_drops": 2})
    _, sleepy, smaller = run.to_json()["policies"].values()
    assert min(sleepy["saving"]["mean"], smaller["saving"]["mean"]) > 0
    assert sleepy["awake_sectors"]["mean"] > 1.999


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policies": ["planed"]}, "did you mean planned"),
        ({"drops": 0}, "number of drops"),
        ({"traffic": replace(table(1), ids=tuple("ABD"))}, "no rows for C"),
        ({"changes": {"day.tdd_pattern": "DDU"}}, "must divide the 80 slots"),
        ({"changes": {"power.idle_w": 5, "power.full_load_w": 900}}, "the sweep alone takes"),
        ({"changes": {"power.idle_w": 50, "power.full_load_w": 90, "power.asleep_w": 60}}, "above idle_w"),
        ({"changes": {"tariff.price_per_kwh": [1, 2]}}, "24 from midnight"),
    ],
)
def test_bad_input_is_refused_before_any_link_is_drawn(arguments, message, monkeypatch):
    monkeypatch.setattr("beamsmith.network.day.planning.survey_of", None)
    with pytest.raises(InputError, match=message):
        beamsmith.daily_energy(TOWN, **arguments)


@pytest.mark.slow
def test_a_lone_sector_with_a_small_array_keeps_its_ground_and_its_users():
    changes = {"layout.sites": [SITES[0] | {"bearing_deg": 0}], "antenna.rows": 1, "antenna.columns": 4}
    run = beamsmith.daily_energy(TOWN, drops=2, workers=1, changes=changes | {"day.busy_hour_mbps": 30})
    standard, _, planned = run.to_json()["policies"].values()
    assert planned["covered_share"]["mean"] >= standard["covered_share"]["mean"]
    assert planned["served_share"]["mean"] > 0.99


def test_a_plan_that_failed_its_rehearsal_runs_as_standard(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("beamsmith.network.day.tuning.Rehearsal._power_if_kept", lambda *_: None)
    recipes = ["standard", "adaptive-sleep"]
    run = beamsmith.daily_energy(TOWN, recipes, traffic=table(20, 20), drops=2, workers=1, output=tmp_path)
    standard, planned = run.to_json()["policies"].values()
    assert planned == standard
    assert "runs as standard" in caplog.text
