import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import beamsmith
from beamsmith import Goal, Predicting
from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.split import split
from beamsmith.cli import app
from beamsmith.codebook.steering import dft_codebook, steering_codebook
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.errors import InputError
from beamsmith.learn.adaptation.monitor import Upkeep
from beamsmith.learn.prediction.sizing import size_sweep
from beamsmith.learn.prediction.trial import as_reported
from beamsmith.radio.reports import Reports

ARRAY = AntennaArray.parse("1x32")


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def heard(site, codebook, seed=1):
    return beamsmith.SimulatedRadio(site, np.random.default_rng(seed)).measure(codebook.weights)


def loss_db(site, codebook, beams):
    users = covariances_of(site)
    return 10 * np.log10(users.bound / users.power(codebook.weights)[np.arange(users.users), beams])


@pytest.fixture(scope="module")
def site():
    """An uncalibrated array."""
    rng = np.random.default_rng(4)
    site = beamsmith.geometric_site(ARRAY, 1200, rng, subcarriers=1, los_share=0.6)
    return replace(site, errors=beamsmith.Impairments(phase_deg=180).draw(32, rng))


@pytest.fixture(scope="module")
def folder(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    probes = beamsmith.make_probes(ARRAY, output=folder / "probes.json")
    beamsmith.write_reports(heard(split(site)[0], probes), folder / "log.csv")
    files = "--probes", folder / "probes.json", "-o", folder / "beams.json"
    assert "is better than a sweep of all 32 DFT" in run(
        "fit", folder / "log.csv", *files, "--predict", "--effort", 0.3
    )
    return folder


@pytest.fixture(scope="module")
def beams(folder):
    return beamsmith.read_codebook(folder / "beams.json")


def ranked(folder, levels_dbm, top):
    beamsmith.write_reports(Reports(levels_dbm), folder / "now.csv")
    run("predict", folder / "beams.json", folder / "now.csv", "--top", top, "-o", folder / "choices.csv")
    with (folder / "choices.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(int(row["user"]), int(row["rank"]) - 1) for row in rows] == list(np.ndindex(len(levels_dbm), top))
    return (np.array([float(row[name]) for row in rows]).reshape(-1, top) for name in ("beam", "probability"))


def test_eight_beams_and_four_follow_ups_beat_a_calibrated_sweep_of_all(site, folder, beams):
    unseen, both, dft = split(site)[1], beams.swept_and_serving, dft_codebook(ARRAY, 3, site.errors)
    levels_dbm, users = heard(unseen, both).rsrp_dbm, np.arange(unseen.users)[:, None]
    rival_db = loss_db(unseen, dft, heard(unseen, dft).rsrp_dbm.argmax(axis=1)).mean()
    known = np.full(levels_dbm.shape, np.nan)
    known[:, :8] = as_reported(levels_dbm[:, :8], 4)
    assert loss_db(unseen, both, next(ranked(folder, known, 1)).astype(int)[:, 0]).mean() < rival_db
    asked = next(ranked(folder, known, 4)).astype(int)
    known[users, asked] = as_reported(levels_dbm[users, asked], 4)
    chosen, probability = (column[:, 0] for column in ranked(folder, known, 1))
    lead_db = rival_db - loss_db(unseen, both, chosen.astype(int)).mean()
    assert lead_db > 0.7
    assert beams.provenance["estimate"]["gain_db"]["mean"] == pytest.approx(lead_db, abs=0.4)
    right = chosen == covariances_of(unseen).power(both.weights).argmax(axis=1)
    assert probability.mean() == pytest.approx(right.mean(), abs=0.12)


def test_the_swept_beams_are_fit_to_be_ssbs_and_the_file_is_small(site, folder, beams):
    users, widened = covariances_of(split(site)[1]), widened_codebook(ARRAY, 8, 3, hardware=site.errors)
    ours, theirs = (10 * np.log10(users.power(each.weights).max(axis=1)).mean() for each in (beams, widened))
    assert ours > theirs - 1
    assert beamsmith.CoverageFloor(hardware=site.errors).share(ARRAY, beams.weights) >= 0.95
    stored = json.loads((folder / "beams.json").read_text())
    assert np.shape(stored["phase_indices"]) == (8, 32)
    assert 64 < len(stored["serving_phase_indices"]) <= 128
    assert (folder / "beams.json").stat().st_size < 2e6
    assert replace(beams, weights=beams.weights[::-1]).prediction is None


def test_evaluate_judges_the_beams_that_users_end_on(site, beams, tmp_path):
    result = beamsmith.evaluate(beams, site, report=tmp_path / "report.html")
    figures = result.to_json()
    assert figures["verdict"] == "better"
    assert (
        figures["mean_loss_db"] < figures["baselines"]["two_level"]["mean_loss_db"] < figures["swept"]["mean_loss_db"]
    )
    assert figures["top1_accuracy"] <= figures["within_1db_accuracy"]
    assert figures["searches"]["when_in_doubt"]["sweep"] < 12
    assert "How many beams to sweep" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_installed_predictor_is_judged_with_its_predictor(site, beams):
    again = beamsmith.evaluate(beams, site, against=beams)
    assert abs(again.verdict.gain_db.mean) < 0.2
    assert "than the installed prediction" in again.verdict_sentence()
    assert "without its predictor" in beamsmith.evaluate(beams.serving, site, against=beams).verdict_sentence()


def test_follow_ups_stop_paying_when_many_users_need_them(site, rng):
    seen, unseen = map(covariances_of, split(site))
    noise_mw, plan = np.median(seen.element_power) / 10, Predicting(active_users=200, effort=0.02)
    sizing = size_sweep(seen, unseen, ARRAY, Goal(floor=None), plan, site.errors, noise_mw, rng)
    assert sizing.best(4).air_share == pytest.approx((4 * sizing.best(4).beams + 200 * 5) / 2240)
    assert sizing.best(0).net_bps_hz > 1.3 * sizing.best(4).net_bps_hz
    assert sizing.best(0).beams > 3


def test_timed_reports_give_one_choice_for_each_phone(site, beams, tmp_path):
    levels_dbm = heard(site, beams).rsrp_dbm
    levels_dbm = levels_dbm[np.argsort(beams.predictor.rank(levels_dbm).expected_loss_db[:, 0])[[0, 100]]]
    rows = [
        f"{name},{step * 0.02},{beam},{levels[beam]}"
        for step in range(3)
        for name, levels in zip("ab", levels_dbm, strict=True)
        for beam in range(8)
    ]
    (tmp_path / "now.csv").write_text("\n".join(["user,time_s,beam,rsrp_dbm", *rows]))
    result = beamsmith.predict(beams, tmp_path / "now.csv", ahead_ms=80)
    in_memory = Reports(levels_dbm, time_s=np.zeros(2), names=np.array(["a", "b"]))
    assert result.users.tolist() == beamsmith.predict(beams, in_memory, ahead_ms=80).users.tolist() == ["a", "b"]
    pointing = beams.predictor.pointing[:, 0]
    np.testing.assert_allclose(
        pointing[result.choices.beams], pointing[beams.predictor.rank(levels_dbm).beams], atol=0.3
    )


def test_bad_input_is_named(site, folder, beams, tmp_path, caplog):
    (tmp_path / "unknown.csv").write_text("user,beam,rsrp_dbm\na,0,-80\na,500,-80\n")
    for file, log, message in [
        ("probes.json", folder / "log.csv", "has no predictor"),
        ("beams.json", folder / "log.csv", "another codebook"),
        ("beams.json", heard(site, beamsmith.make_probes(ARRAY, count=8)), "another codebook"),
        ("beams.json", tmp_path / "unknown.csv", "beam 500 is unknown"),
    ]:
        with pytest.raises(InputError, match=message):
            beamsmith.predict(folder / file, log, tmp_path / "choices.csv")
    assert not (tmp_path / "choices.csv").exists()
    (tmp_path / "silent.csv").write_text("user,beam,rsrp_dbm\na,0,-80\nb,1,\n")
    assert beamsmith.predict(beams, tmp_path / "silent.csv").users.tolist() == ["a"]
    assert "no report: b" in caplog.text.replace("'", "")
    with pytest.raises(InputError, match="objective"):
        beamsmith.learn_codebook(site, Goal(objective="coverage"), predict=Predicting())


def test_select_predicts_among_beams_of_unknown_weights_in_the_logs_own_numbers(site, tmp_path):
    sweeps = heard(replace(site, errors=None), steering_codebook(ARRAY, 24, 3)).rsrp_dbm
    log, file = beamsmith.LogOptions(first_beam=100), tmp_path / "beams.json"
    found = beamsmith.select(Reports(sweeps[:500]), 6, file, predict=Predicting(0, None, effort=0.1), log=log)
    swept, later = np.array(json.loads(file.read_text())["swept_beams"]), sweeps[500:]
    rows = [f"{user},{beam},{levels[beam - 100]}" for user, levels in enumerate(later) for beam in swept]
    (tmp_path / "now.csv").write_text("\n".join(["user,beam,rsrp_dbm", *rows]))
    chosen = beamsmith.predict(file, tmp_path / "now.csv").choices.beams[:, 0] - 100
    predicted_db = np.mean(later.max(axis=1) - later[np.arange(len(later)), chosen])
    fixed = beamsmith.select(Reports(sweeps[:500]), 6).beams
    assert predicted_db < 0.75 * np.mean(later.max(axis=1) - later[:, fixed].max(axis=1))
    assert found.against_subset.outcome == "better"


def test_two_passes_of_a_log_that_counts_from_one(site):
    sweeps = heard(replace(site, errors=None).subset(slice(120)), steering_codebook(ARRAY, 24, 3)).rsrp_dbm
    log = Reports(np.pad(sweeps, [(0, 0), (1, 0)], constant_values=np.nan), passes=np.arange(120) // 60)
    predictor = beamsmith.select(log, 6, predict=Predicting(0, None, effort=0.01)).predictor
    chosen = beamsmith.predict(predictor, log).choices.beams[:, 0]
    assert np.mean(sweeps.max(axis=1) - log.rsrp_dbm[np.arange(120), chosen]) < 0.2


def test_measured_sweeps_of_a_real_radio(shared_data):
    levels = np.load(shared_data / "measured" / "ucla_2021_nlos6.npz")["rsrp_dbm"].astype(float)
    earlier, later = np.array_split(np.nan_to_num(levels[np.isfinite(levels[:, :64]).any(axis=1)], nan=-96), 2)
    predictor = beamsmith.select(Reports(earlier), 8, predict=Predicting(0, None, effort=0.01)).predictor
    chosen = predictor.rank(later[:, predictor.swept]).beams[:, 0]
    assert np.mean(later[:, :64].max(axis=1) - later[np.arange(len(later)), chosen]) < 0.5


@pytest.mark.slow
def test_adapt_redesigns_a_predictor_after_the_array_drifts(site, beams, tmp_path, rng):
    drifted = replace(site.errors, factors=site.errors.factors * np.exp(1j * rng.uniform(-1.5, 1.5, 32)))
    now, settings = replace(site, errors=drifted), Upkeep(probes=64)
    beamsmith.adapt_on_radio(
        tmp_path, beamsmith.SimulatedRadio(site, rng), site.users, codebook=beams, settings=settings
    )
    assert beamsmith.adapt_on_radio(tmp_path, beamsmith.SimulatedRadio(now, rng), site.users).deployed
    adapted = beamsmith.read_codebook(tmp_path / "codebook.json")
    assert beamsmith.evaluate(adapted, now).mean_loss_db < beamsmith.evaluate(beams, now).mean_loss_db - 2


def test_adapt_keeps_the_predictor_and_takes_logs_with_follow_ups(site, beams, tmp_path):
    beamsmith.write_reports(heard(site.subset(slice(100)), beams.swept_and_serving), tmp_path / "routine.csv")
    assert beamsmith.adapt(tmp_path / "watch", tmp_path / "routine.csv", codebook=beams).watch.outcome == "reference"
    kept = beamsmith.adapt(tmp_path / "watch").watch.deployed
    np.testing.assert_array_equal(kept.predictor.amplitudes, beams.predictor.amplitudes)


@pytest.mark.slow
def test_the_learned_probing_network_learns(site, rng):
    rivals = pytest.importorskip("beamsmith.learn.rivals.learned_probing")
    (seen, unseen), dft = map(covariances_of, split(site)), dft_codebook(ARRAY, 3, site.errors).weights
    network = rivals.train_learned_probing(seen, dft, 8, 0.0, rng, steps=400)
    chosen = network.rank(10 * np.log10(unseen.power(network.probes)), 1)[:, 0]
    best = unseen.power(dft).argmax(axis=1)
    assert np.mean(chosen == best) > np.bincount(best).max() / len(best) + 0.2
