import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import beamsmith
from beamsmith import AntennaArray, Goal, InputError, Reports
from beamsmith.channel.split import hold_out_blocks, neighbour_blocks
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.steering import dft_codebook, steering_codebook
from beamsmith.radio.logs import write_reports
from beamsmith.workflows.evaluate import evaluate

LINE = AntennaArray.parse("1x32")


@pytest.fixture(scope="module")
def site():
    return beamsmith.geometric_site(LINE, 700, np.random.default_rng(4), subcarriers=1)


def sweep(site, probes):
    return beamsmith.SimulatedRadio(site, np.random.default_rng(0)).measure(probes.weights)


def test_probes_then_fit_predicts_its_true_gain(site, command, tmp_path):
    assert command("probes", "--array", "1x32", "--bits", 2, "--count", 48).returncode == 0
    write_reports(sweep(site, beamsmith.read_codebook(tmp_path / "probes.json")), tmp_path / "log.csv")
    done = command("fit", "log.csv", "--probes", "probes.json", "--report", "fit.html", "--json")
    result = json.loads(done.stdout)
    truth = evaluate(tmp_path / "codebook.json", site).rivals["widened"].verdict.gain_db.mean
    claim = result["estimate"]["rivals"]["widened"]
    assert (result["bits"], claim["verdict"], result["estimate"]["too_thin"]) == (2, "better", [])
    assert claim["gain_db"]["mean"] == pytest.approx(truth, abs=1)
    assert result["coverage_floor"]["met"]
    assert "Estimated from the log" in (tmp_path / "fit.html").read_text()


def test_one_seed_gives_one_codebook_on_any_number_of_cores(site, tmp_path):
    beamsmith.write_channels(site, tmp_path / "site.npz")
    for cores in "13":
        line = [sys.executable, "-m", "beamsmith", "learn", "site.npz", "--uncalibrated", "-o", f"{cores}.json"]
        subprocess.run(line, cwd=tmp_path, env=os.environ | {"NUMBA_NUM_THREADS": cores}, check=True)
    assert (tmp_path / "1.json").read_text() == (tmp_path / "3.json").read_text()


def test_learn_reports_the_loss_that_evaluate_measures(site):
    learned = beamsmith.learn_codebook(site, impairments=beamsmith.Impairments(180), seed=3)
    judged = evaluate(learned.codebook, site)
    assert learned.to_json()["held_out"]["mean_loss_db"] == pytest.approx(judged.mean_loss_db, abs=1e-4)
    assert judged.rivals["widened"].verdict.outcome == "better"


def test_baselines_rank_by_what_they_know(site):
    site = replace(site, held_out=np.arange(site.users) % 3 == 0)
    methods = ["full-channel", "best-steering", "steering"]
    results = [beamsmith.learn_codebook(site, Goal(4, floor=None), method=method) for method in methods]
    losses = [result.to_json()["held_out"]["mean_loss_db"] for result in results]
    assert losses == sorted(losses)


def test_users_without_signal_are_counted(site, tmp_path):
    probes = beamsmith.make_probes("1x32")
    levels = sweep(site, probes).rsrp_dbm
    levels[:3], levels[3:5] = np.nan, -140
    result = beamsmith.fit_codebook(Reports(levels), probes, report=tmp_path / "fit.html")
    assert "5 users with no signal" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert result.to_json()["users_without_signal"] == 5
    assert "no signal, whom no beam can help: 5" in result.text()


def test_a_thin_log_says_so(site):
    probes = beamsmith.make_probes("1x32")
    assert "too thin to trust" in beamsmith.fit_codebook(sweep(site.subset(slice(12)), probes), probes).text()


def test_a_log_in_which_beams_make_no_difference_gives_no_verdict(rng):
    probes = beamsmith.make_probes("1x16", count=32)
    levels = rng.integers(-100, -70, (200, 1)) + np.zeros(32)
    with pytest.raises(InputError, match="one level for all beams"):
        beamsmith.fit_codebook(Reports(levels), probes)
    levels[0, 0] = np.nan
    estimate = beamsmith.fit_codebook(Reports(levels), probes).to_json()["estimate"]
    assert estimate["too_thin"]
    assert "verdict" not in estimate


def test_beams_that_do_not_carry_over_to_held_back_places_are_doubted(rng):
    probes = beamsmith.make_probes("1x32")
    held_back = hold_out_blocks(neighbour_blocks(300, None))
    channels = np.exp(1j * np.pi * np.outer(np.where(held_back, 0.5, -0.5) + rng.normal(0, 0.01, 300), np.arange(32)))
    levels = np.round(20 * np.log10(np.abs(channels @ probes.weights.T) + 0.03)) - 80
    assert "Held-back users lose" in beamsmith.fit_codebook(Reports(levels), probes, Goal(2, floor=None)).text()


def test_probes_of_one_bit_are_doubted_for_finer_beams(site):
    probes = beamsmith.make_probes("1x32", bits=1)
    assert "mirror image" in beamsmith.fit_codebook(sweep(site, probes), probes, Goal(4, bits=3)).text()


def test_installed_beams_must_suit_the_array_and_gain_nothing_from_their_scale(site):
    probes, installed = beamsmith.make_probes("1x32"), steering_codebook(LINE, 4, None)
    log = sweep(site.subset(slice(100)), probes)
    with pytest.raises(InputError, match="the installed codebook: has beams for the array 4x8"):
        beamsmith.fit_codebook(log, probes, against=replace(installed, array=AntennaArray.parse("4x8")))
    plain, loud = (
        beamsmith.fit_codebook(log, probes, Goal(4), against=beams).to_json()["estimate"]["gain_db"]["mean"]
        for beams in (installed, replace(installed, weights=4 * installed.weights))
    )
    assert loud == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("settings", [{"together": 17}, {"together": 0}, {"snr_db": np.inf}])
def test_a_sum_rate_goal_is_checked_before_any_work(settings):
    with pytest.raises(InputError, match="must be between"):
        Goal(objective="sum-rate", **settings)


def test_a_noiseless_receiver_is_recorded_for_the_baselines(site):
    learned = beamsmith.learn_codebook(site, method="steering", receiver=beamsmith.Receiver(np.inf)).codebook
    assert Origin.of(learned).receiver.settings()["snr_db"] == np.inf
    assert Origin.of(dft_codebook(LINE, 3)).receiver.settings() == {}


def test_a_log_on_installed_beams_is_compared_with_them(site):
    installed = dft_codebook(LINE, 3)
    estimate = beamsmith.fit_codebook(sweep(site, installed), installed, Goal(4)).to_json()["estimate"]
    assert (estimate["against"], estimate["verdict"], estimate["too_thin"]) == ("the 32 installed beams", "worse", [])


def test_a_floor_out_of_reach_is_reported(site, caplog):
    result = beamsmith.learn_codebook(site, Goal(2, floor=beamsmith.CoverageFloor(10)), method="full-channel")
    assert not result.to_json()["coverage_floor"]["met"]
    assert "reach the coverage floor" in caplog.text


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (None, "No such file"),
        ("0,0,-80\n0,99,-70\n", "99"),
        ("0,0,-80\n0,1,-70\n", "more than the data supports"),
    ],
)
def test_bad_logs_give_one_line_and_leave_the_output(command, tmp_path, rows, cause):
    beamsmith.make_probes("1x8", count=8, output=tmp_path / "probes.json")
    (tmp_path / "codebook.json").write_text("precious")
    if rows:
        (tmp_path / "log.csv").write_text("user,beam,rsrp_dbm\n" + rows)
    done = command("fit", "log.csv", "--probes", "probes.json")
    assert done.returncode == 1
    line = done.stderr.splitlines()[-1]
    assert line.startswith("error: log.csv")
    assert cause in line
    assert (tmp_path / "codebook.json").read_text() == "precious"


def test_an_output_never_replaces_an_input(tmp_path):
    beamsmith.make_probes("1x4", count=4, output=tmp_path / "probes.json")
    with pytest.raises(InputError, match="also an input"):
        beamsmith.fit_codebook(tmp_path / "log.csv", tmp_path / "probes.json", output=tmp_path / "probes.json")


def test_help_loads_no_numerics():
    check = "import sys, beamsmith.cli; sys.exit(any(name in sys.modules for name in ('numpy', 'pydantic', 'rich')))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_the_demo_beats_a_sweep_of_every_beam_and_writes_its_report(tmp_path):
    assert beamsmith.run_demo(tmp_path, users=600).verdict.gain_db.mean > 0
    assert "widened" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("name", "reference_db"), [("rosslyn_2x16", 2.58), ("vehicles_1x32", 1.83)])
@pytest.mark.parametrize("phase_deg", [0, 180])
def test_channels_made_by_others(shared_data, name, reference_db, phase_deg):
    """The references are fits to the exact channels, made independently of this code."""
    path, faults = shared_data / "channels" / f"{name}.npz", beamsmith.Impairments(phase_deg)
    result = beamsmith.learn_codebook(path, Goal(floor=None), impairments=faults)
    assert result.to_json()["held_out"]["mean_loss_db"] < reference_db + 0.2


def test_the_sector_holds_with_the_floor_off(site, command, tmp_path):
    beamsmith.write_channels(site, tmp_path / "site.npz")
    options = "--method", "steering", "--beams", 1, "--sector", "20,40", "--coverage-floor", "off"
    assert "1 beam of" in command("learn", "site.npz", *options).stdout
    azimuths_deg = np.arange(-90, 91)
    responses = np.exp(1j * np.pi * np.outer(np.sin(np.radians(azimuths_deg)), np.arange(32)))
    (beam,) = beamsmith.read_codebook(tmp_path / "codebook.json").weights
    assert azimuths_deg[abs(responses @ beam).argmax()] == pytest.approx(30, abs=1.5)
    assert Goal(sector=beamsmith.Sector((20, 40))).floor.sector.azimuth_deg == (20, 40)


def test_an_array_with_too_few_patterns_says_how_many_beams_it_needs(rng):
    """Two elements with one bit can only add or subtract."""
    site = beamsmith.geometric_site(beamsmith.AntennaArray.parse("1x2"), 100, rng)
    assert "Only 2 of the beams differ" in beamsmith.learn_codebook(site, beamsmith.Goal(4, 1), probes=8).text()
    assert "beams differ" not in beamsmith.learn_codebook(site, beamsmith.Goal(2, 1), probes=8).text()
