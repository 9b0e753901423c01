import json
import os
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest

from beamsmith.core.checkpoints import Checkpoint
from beamsmith.core.code_digest import code_digest
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.executors import run_tasks
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot import runs
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.rules import AlwaysOn, FirstFeasible, LeastPower
from beamsmith.network.snapshot.registry import RULES
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.training.recipes import RECIPES
from beamsmith.workflows.network import simulate_network

SMALL = {"layout.tiers": 1, "traffic.offered_users": 8}
SCENARIO = load_scenario("paper-5prb", SMALL)


def counts(policy=None, drops=25, **options):
    return run_drops(SCENARIO, [policy or FirstFeasible()], drops, 5, **options)["first-feasible"].counts


def dying_once(marker):
    """first-feasible, in a worker that is killed the first time that any worker runs it."""
    tester = os.getpid()

    class Dying(FirstFeasible):
        def propose(self, state):
            if os.getpid() != tester and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().propose(state)

    return Dying()


class Interrupted(FirstFeasible):
    def __init__(self, drops):
        self.drops = drops

    def identity(self):
        return {}

    def scheduler(self, channels, observer):
        self.drops -= 1
        if self.drops < 0:
            raise KeyboardInterrupt
        return super().scheduler(channels, observer)


def test_a_policys_results_do_not_depend_on_the_others_in_the_run():
    together = run_drops(SCENARIO, [AlwaysOn(), FirstFeasible()], 4, 5, workers=1)
    assert np.array_equal(together["first-feasible"].counts, counts(drops=4, workers=1))


def test_seeds_drops_and_training_all_give_other_users():
    keys = [(0, 0, False), (1, 0, False), (0, 1, False), (0, 0, True), (0, 0, False)]
    assert len({Drop(SCENARIO, *key).positions_m(8).tobytes() for key in keys}) == 4


def test_an_interrupted_run_resumes_and_computes_only_what_is_missing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        counts(Interrupted(13), workers=1, folder=tmp_path)
    assert np.array_equal(counts(Interrupted(15), workers=1, folder=tmp_path), counts(workers=1))
    assert len(counts(Interrupted(0), drops=22, workers=1, folder=tmp_path)) == 22


def test_stored_drops_are_not_taken_for_a_policy_whose_code_or_settings_changed(tmp_path):
    def mine(step, ending="[::self.step]"):
        scope = {"__name__": "notebook", "FirstFeasible": FirstFeasible}
        exec(f"class Mine(FirstFeasible):\n def propose(self, state): return super().propose(state){ending}", scope)
        policy = scope["Mine"]()
        policy.step = step
        return policy

    stored = counts(mine(1), 1, workers=1, folder=tmp_path)
    assert mine(1).key == mine(1).key
    for changed in (mine(-1), mine(1, "[::-1]")):
        assert not np.array_equal(counts(changed, 1, workers=1, folder=tmp_path), stored)


def test_nor_for_a_built_in_policy_whose_code_changed_or_one_that_builds_on_it(tmp_path, monkeypatch):
    policies = FirstFeasible(), Interrupted(9)
    stored = [counts(policy, 1, workers=1, folder=tmp_path) for policy in policies]
    monkeypatch.setattr(FirstFeasible, "propose", LeastPower.propose)
    for policy, before in zip(policies, stored, strict=True):
        assert not np.array_equal(counts(policy, 1, workers=1, folder=tmp_path), before)


@pytest.mark.slow
def test_another_process_gives_unchanged_policies_the_same_names():
    def keys(_):
        return [rule.key for rule in RULES.values()], [code_digest(recipe.kind, {}) for recipe in RECIPES.values()]

    assert dict(run_tasks(keys, [0], isolated=True)) == {0: keys(0)}


@pytest.mark.slow
def test_two_workers_give_the_same_results_although_one_is_killed(tmp_path):
    expected = counts(workers=1)
    assert np.array_equal(counts(dying_once(tmp_path / "died"), workers=2), expected)
    assert (tmp_path / "died").exists()


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results_although_a_worker_is_killed(tmp_path, scheduler):
    found = counts(dying_once(tmp_path / "died"), drops=60, scheduler=scheduler)
    assert np.array_equal(found, counts(drops=60, workers=1))
    assert (tmp_path / "died").exists()


@pytest.mark.slow
def test_workers_that_always_die_end_in_a_message():
    with pytest.raises(BeamsmithError, match="workers keep dying"):
        list(run_tasks(os._exit, [1, 1], workers=2))


@pytest.mark.slow
def test_an_unreachable_scheduler_is_named_quickly():
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address, started = f"tcp://127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        with pytest.raises(InputError, match=f"scheduler at {address} cannot be reached"):
            simulate_network(SCENARIO, ["adaptive"], 2, scheduler=address)
    assert time.monotonic() - started < 30


def test_resuming_with_a_changed_scenario_is_refused_and_leaves_the_results(tmp_path):
    simulate_network(SCENARIO, ["first-feasible"], 2, output=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match=r"radio\.noise_figure_db was 7\.0, not 9\.0"):
        simulate_network(SCENARIO, ["first-feasible"], 2, changes={"radio.noise_figure_db": 9}, output=tmp_path)
    with pytest.raises(InputError, match="seed was 0, not 1"):
        simulate_network(SCENARIO, ["first-feasible"], 2, 1, output=tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


def test_a_first_release_folder_keeps_its_mean_gains_and_refuses_clusters(tmp_path, caplog):
    def kpis(drops, **options):
        return simulate_network(SCENARIO, ["first-feasible"], drops, workers=1, **options).to_json()["policies"]

    kpis(10, changes={"channel.weak_links": "mean"}, output=tmp_path)
    manifest = json.loads((tmp_path / "parts/checkpoint.json").read_bytes())
    for section, key in ("channel", "weak_links"), ("radio", "shared_by_sectors"), ("radio", "admission"):
        del manifest["settings"][section][key]
    manifest["settings"]["beamsmith"] = "0.0.1"
    (tmp_path / "parts/checkpoint.json").write_text(json.dumps(manifest), encoding="utf-8")
    assert kpis(12, output=tmp_path) == kpis(12, changes={"channel.weak_links": "mean"}) != kpis(12)
    assert "channel.weak_links = mean" in caplog.text
    with pytest.raises(InputError, match=r"channel\.weak_links"):
        kpis(12, changes={"channel.weak_links": "clusters"}, output=tmp_path)
    with pytest.raises(InputError, match=r"channel\.weak_links"):
        run_drops(SCENARIO, [FirstFeasible()], 12, folder=tmp_path / "parts")


def test_resuming_trains_nothing_and_gives_the_same_results(tmp_path, caplog):
    caplog.set_level("INFO", "beamsmith")
    simulate_network(SCENARIO, ["adaptive"], 10, workers=1, output=tmp_path)
    resumed = simulate_network(SCENARIO, ["adaptive"], 12, workers=1, output=tmp_path)
    assert caplog.text.count("Training adaptive") == 1
    assert "Resuming: 10 of 12" in caplog.text
    assert resumed.to_json() == simulate_network(SCENARIO, ["adaptive"], 12, workers=1).to_json()


def test_large_drops_are_shared_out_in_smaller_tasks_with_the_same_results(tmp_path, monkeypatch):
    expected, sizes = counts(drops=13, workers=1), []

    def last_first(work, tasks, *_):
        sizes.extend(piece.stop - piece.start for piece, _ in tasks)
        return ((index, work(tasks[index])) for index in reversed(range(len(tasks))))

    monkeypatch.setattr(runs, "run_tasks", last_first)
    monkeypatch.setattr(runs, "_PAIRS_PER_TASK", 4 * 8 * 21)
    for _ in ("computed", "stored"):
        assert np.array_equal(counts(drops=13, folder=tmp_path), expected)
    assert sizes == [4, 4, 2, 3]


def test_a_damaged_part_is_named_and_discarding_spares_other_files(tmp_path):
    checkpoint = Checkpoint(tmp_path, {"size": 1})
    checkpoint.save("first", {"values": [1, 2]})
    (tmp_path / "first.part.npz").write_bytes(b"PK\x03\x04")
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=r"first\.part\.npz.*delete it"):
        checkpoint.load("first")
    checkpoint.discard()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_autosave_keeps_an_interrupted_run_and_tidies_a_finished_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy = Interrupted(12)
    with pytest.raises(KeyboardInterrupt):
        simulate_network(SCENARIO, [policy], 15, workers=1, autosave=True)
    assert len(list(tmp_path.rglob("*.part.npz"))) == 1
    policy.drops = 5
    simulate_network(SCENARIO, [policy], 15, workers=1, autosave=True)
    assert not list(tmp_path.iterdir())


def test_a_model_without_watts_reports_no_watts():
    run = simulate_network(SCENARIO, ["always-on"], 2, changes={"power.model": "tr38864"})
    kpis = run.to_json()["policies"]["always-on"]
    assert not {"consumed_w", "consumed_mbps_per_w"} & set(kpis)
    assert 38 / 152 < kpis["consumed_share_of_full_load"]["mean"] < 1


def test_a_misspelt_policy_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean first-feasible"):
        simulate_network(SCENARIO, ["first_feasible"], 1)


def test_the_command_prints_every_kpi_and_writes_its_files(command, tmp_path):
    changes = [part for key, value in SMALL.items() for part in ("--set", f"{key}={value}")]
    policies = ["--policy", "always-on", "--policy", "first-feasible"]
    done = command(
        "network", "dense-urban", *policies, *changes, "--drops", 3, "-o", "run", "--report", "r.html", "--json"
    )
    result = json.loads(done.stdout)
    kpis = result["policies"]["first-feasible"]
    assert kpis["spectral_efficiency_bps_hz"]["mean"] == pytest.approx(kpis["served_users"]["mean"] * 0.072)
    for name in (
        "radiated_mbps_per_w",
        "consumed_mbps_per_w",
        "blocking_probability",
        "active_elements",
        "configurations_tried",
    ):
        assert kpis[name]["ci95"][0] <= kpis[name]["mean"] <= kpis[name]["ci95"][1]
    assert result["comparisons"]["first-feasible"]["consumed_mbps_per_w"]["ratio"]["mean"] > 2
    assert len(Path(tmp_path, "run", "drops.csv").read_text().splitlines()) == 7
    assert Path(tmp_path, "r.html").read_text().count("<img") == 3
