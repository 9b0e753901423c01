"""What a release stored opens whole. `5da00b2/stored` was written by that release, and must never be regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import beamsmith
from beamsmith.cli import app

OWN = Path(__file__).parent / "5da00b2" / "stored"
EXPECTED = json.loads((OWN / "expected.json").read_text(encoding="utf-8"))


def work_on_a_copy(source, folder, monkeypatch):
    shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o700)
    monkeypatch.chdir(folder)


@pytest.fixture
def released(shared_data, tmp_path, monkeypatch):
    work_on_a_copy(shared_data / "released" / "5da00b2", tmp_path, monkeypatch)


@pytest.fixture
def own(tmp_path, monkeypatch):
    work_on_a_copy(OWN, tmp_path, monkeypatch)


def stored(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def leaves(content):
    if isinstance(content, dict):
        return [leaf for value in content.values() for leaf in leaves(value)]
    return [leaf for value in content for leaf in leaves(value)] if isinstance(content, list) else [content]


@pytest.mark.parametrize("name", ["codebook.json", "narrow.json", "wide.json", "probes.json", "watch/sweep.json"])
def test_a_codebook_keeps_its_beams_and_all_that_it_recorded(released, name):
    before = stored(name)
    codebook = beamsmith.read_codebook(name)
    indices = np.array(before["phase_indices"])
    assert codebook.phase_indices.tolist() == before["phase_indices"]
    assert codebook.weights == pytest.approx(np.exp(2j * np.pi * indices / 8) / np.sqrt(indices.shape[1]))

    beamsmith.write_codebook(codebook, "again.json")
    after = stored("again.json")
    assert (after["phase_indices"], after["array"]) == (before["phase_indices"], before["array"])
    recorded = leaves([before["provenance"], before.get("calibration")])
    assert {leaf for leaf in recorded if leaf is not None} <= set(leaves(after))


def test_channels_and_a_codebook_give_the_released_evaluation(released):
    result, expected = beamsmith.evaluate("narrow.json", "site.npz").to_json(), stored("narrow.expected.json")
    for key in ("mean_loss_db", "p95_loss_db", "median_loss_db", "mean_gain_db", "users", "held_out_users"):
        assert result[key] == pytest.approx(expected[key], abs=1e-4), key


def test_a_codebook_learned_on_a_faulty_array_is_still_judged_on_that_array(released):
    expected = stored("codebook.json")["provenance"]["held_out"]["mean_loss_db"]
    assert beamsmith.evaluate("codebook.json", "site.npz").to_json()["mean_loss_db"] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("policy", ["adaptive.json", "nn-round.json", "learned-beams-sleep.json"])
def test_a_trained_policy_serves_its_town(released, policy):
    (kpis,) = beamsmith.simulate_network("town.toml", [policy], drops=2, workers=1).to_json()["policies"].values()
    assert kpis["blocking_probability"]["mean"] < 0.2
    assert kpis["active_elements"]["mean"] < 3 * 21 * 21 / 2


def test_a_network_run_resumes_with_its_own_numbers_and_grows(released):
    expected = stored("run/results.json")["policies"]["first-feasible"]
    first_drops = Path("run/drops.csv").read_text(encoding="utf-8").splitlines()

    def run(drops):
        result = beamsmith.simulate_network("town.toml", ["first-feasible"], drops, workers=1, output="run")
        return result.to_json()["policies"]["first-feasible"]

    assert run(10)["radiated_mbps_per_w"]["mean"] == pytest.approx(expected["radiated_mbps_per_w"]["mean"], rel=1e-12)
    run(12)
    all_drops = Path("run/drops.csv").read_text(encoding="utf-8").splitlines()
    assert (all_drops[:11], len(all_drops)) == (first_drops, 13)


def test_adaptation_goes_on_from_its_reference(released):
    before = stored("watch/state.json")
    routine = beamsmith.Reports(np.array(before["reference_dbm"], float))
    result = beamsmith.adapt("watch", routine).to_json()
    assert (result["steps"], result["next"]["stage"], result["deploy"]) == (before["steps"] + 1, "routine", False)
    assert result["reports"] > before["reports"]
    assert stored("watch/codebook.json")["phase_indices"] == before["deployed"]["phase_indices"]


def test_a_journal_answers_in_place_of_the_hardware(own):
    class Unplugged(beamsmith.Radio):
        def sweep(self, weights, users):
            raise AssertionError("the journal holds this sweep")

    array = beamsmith.AntennaArray.parse("1x4")
    sent = beamsmith.Codebook.from_indices(np.array(EXPECTED["journal"]["phase_indices"]), 3, array)
    reports = beamsmith.JournalledRadio(Unplugged(array), "journal", beams_per_step=2).measure(sent.weights)
    assert reports.rsrp_dbm[:3].tolist() == EXPECTED["journal"]["rsrp_dbm"]


@pytest.mark.parametrize("method", ["local-search", "drl", "marl"])
def test_a_learner_resumes_from_its_checkpoint(own, method, caplog):
    if method != "local-search":
        pytest.importorskip("jax")
    caplog.set_level("INFO", "beamsmith")
    line = f"learn site.npz --beams 2 --coverage-floor off --method {method} --checkpoint {method}.npz -o beams.json"
    result = CliRunner().invoke(app, [*line.split(), "--budget", str(EXPECTED[method]["budget"])])
    assert result.exit_code == 0, result.exception
    assert "resuming after" in caplog.text
    assert stored("beams.json")["phase_indices"] == EXPECTED[method]["phase_indices"]
