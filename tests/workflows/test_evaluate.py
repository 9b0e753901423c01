import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.impairments import UNCALIBRATED, SimulatedFaults
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.faults import with_faults
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.split import split
from beamsmith.channel.storage import write_channels
from beamsmith.cli import app
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.steering import steer, steering_codebook
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError
from beamsmith.workflows.evaluate import evaluate

ARRAY = AntennaArray.parse("1x16")
STEERING = steering_codebook(ARRAY, 4, 3)


def site_of(matrix, held_out):
    return ChannelSet(matrix[:, None, None, None], ARRAY, offsets_hz=np.zeros(1), held_out=held_out)


@pytest.fixture(scope="module")
def site():
    return geometric_site(ARRAY, 600, np.random.default_rng(3), subcarriers=1)


def fitted(site, rng):
    return fit_beams(covariances_of(split(site)[0]), site.array, 4, 3, rng)


def test_figures_match_plain_numpy_on_held_out_users_with_a_signal(rng):
    matrix, held_out = complex_normal(rng, (300, 16)), np.arange(300) % 3 == 0
    matrix[:4] = 0
    installed = steering_codebook(ARRAY, 7, None)
    result = evaluate(STEERING, site_of(matrix, held_out), against=installed).to_json()
    judged = matrix[held_out][2:]
    new, old = (10 * np.log10((abs(judged @ c.weights.T) ** 2).max(axis=1)) for c in (STEERING, installed))
    loss = 10 * np.log10(abs(judged).sum(axis=1) ** 2 / 16) - new
    assert [result["mean_loss_db"], result["p95_loss_db"]] == pytest.approx([loss.mean(), np.percentile(loss, 95)])
    assert result["against"]["gain_db"]["mean"] == pytest.approx((new - old).mean(), abs=1e-5)
    assert result["against"]["worse_share"] == np.mean(new < old - 3)
    assert (result["users_without_signal"], result["held_out_without_signal"]) == (4, 2)
    assert set(result["baselines"]) == {"widened", "steering_best", "steering"}


def test_baselines_never_see_the_held_out_users(rng):
    held_out = np.arange(200) >= 100
    directions = np.where(held_out[:, None], [0.8, 0.6, 0], [0.8, -0.6, 0])
    result = evaluate(steer(ARRAY, directions[-1:], 3), site_of(ARRAY.response(directions), held_out), baselines=True)
    assert result.mean_loss_db < 0.3
    assert all(
        result.rivals[key].quality.mean_loss_db.mean > 10
        for key in ("steering_best", "full_channel", "direction_matching")
    )


def test_a_file_of_test_users_alone_can_be_judged(rng):
    result = evaluate(STEERING, site_of(complex_normal(rng, (40, 16)), np.ones(40, bool)), baselines=True)
    assert list(result.rivals) == ["widened", "steering", "steering_all"]
    assert "0 training users" in result.text()


def test_simulated_faults_are_applied_again(site, rng):
    record = SimulatedFaults(UNCALIBRATED, 5)
    codebook = fitted(with_faults(site, record), rng)
    on_same_array = evaluate(replace(codebook, simulated_faults=record), site)
    assert on_same_array.mean_loss_db == pytest.approx(evaluate(fitted(site, rng), site).mean_loss_db, abs=0.7)
    assert evaluate(codebook, site).mean_loss_db > on_same_array.mean_loss_db + 3


def test_louder_weights_are_not_a_better_codebook(site):
    result = evaluate(STEERING, site, against=Codebook(4 * STEERING.weights, ARRAY))
    assert result.verdict.gain_db.mean == pytest.approx(0, abs=1e-5)
    assert "unit transmit power" in result.text()


def test_measured_offsets_are_applied_to_rays(site, rng):
    offsets = np.exp(2j * np.pi * rng.random(16))
    compensated = Codebook(STEERING.weights / offsets, ARRAY, hardware=Hardware(offsets))
    assert evaluate(compensated, site).mean_loss_db == pytest.approx(evaluate(STEERING, site).mean_loss_db, abs=1e-3)
    assert "estimated" in evaluate(replace(compensated, hardware=Hardware(offsets, source="estimated")), site).notes[0]


def test_a_missed_floor_is_pointed_out(site):
    assert not evaluate(STEERING, site).notes
    assert "coverage floor" in evaluate(replace(STEERING, purpose=Purpose(floor_db=3)), site).notes[0]


def test_foreign_provenance_is_ignored(site, caplog):
    assert evaluate(STEERING.noting(measurements="many", method="theirs"), site).origin.method == "theirs"
    assert "measurements" in caplog.text


def test_the_percentile_interval_covers_the_truth(rng):
    blocks = np.arange(40).repeat(10)
    ends = np.array([Quality.of(rng.random(400), 1, blocks, rng).p95_loss_db.ci95 for _ in range(200)])
    assert np.mean((ends[:, 0] < 0.95) & (ends[:, 1] > 0.95)) > 0.9
    assert np.ptp(ends, axis=1).mean() < 0.06


def test_dft_beams_match_the_published_reference(shared_data):
    references = json.loads((shared_data / "channels" / "references.json").read_text())
    turns = np.outer((np.arange(32) + 0.5) / 32 - 0.5, np.arange(32))  # the reference's beams straddle broadside
    codebook = Codebook.from_indices(np.rint(8 * turns).astype(int) % 8, 3, AntennaArray.parse("1x32"))
    result = evaluate(codebook, shared_data / "channels" / "street_1x32.npz")
    assert result.mean_loss_db == pytest.approx(references["street_1x32"]["steering_all"], abs=0.02)


def test_bad_input_is_refused_before_anything_is_written(site, tmp_path):
    write_channels(site, tmp_path / "site.npz")
    with pytest.raises(InputError, match=r"array of 4x4, but .*site\.npz has 1x16"):
        evaluate(steering_codebook(AntennaArray.parse("4x4"), 4, 3), tmp_path / "site.npz", report=tmp_path / "r.html")
    with pytest.raises(InputError, match="also an input"):
        evaluate(STEERING, tmp_path / "site.npz", report=tmp_path / "site.npz")
    with pytest.raises(InputError, match="no map"):
        evaluate(STEERING, replace(site, positions_m=None), map_picture=tmp_path / "map.png")
    with pytest.raises(InputError, match="marks no user"):
        evaluate(STEERING, replace(site, held_out=np.zeros(600, bool)))
    assert [path.name for path in tmp_path.iterdir()] == ["site.npz"]


def test_the_command_prints_json_and_writes_a_report(site, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    write_channels(replace(site, site_map=replace(site.site_map, credit="$\\x$ mappers")), tmp_path / "site.npz")
    notes = {"method": "<i>mine</i>", "measurements": {"reports": 12345}, "coverage_floor": {"cost_db": 0.25}}
    write_codebook(fitted(site, rng).noting(**notes, unvisited_azimuths_deg=[[-60, -41]]), tmp_path / "a&b.json")
    write_codebook(STEERING, tmp_path / "old.json")
    outputs = ["--report", "r.html", "--map", "m.svg", "--json"]
    done = CliRunner().invoke(app, ["evaluate", "a&b.json", "site.npz", "--against", "old.json", *outputs])
    result, html = json.loads(done.stdout), (tmp_path / "r.html").read_text(encoding="utf-8")
    assert result["verdict"] == "better"
    assert result["mean_loss_db"] < result["against"]["mean_loss_db"] - 1
    assert np.all(np.diff(list(result["mean_loss_db_by_beams"]["full_channel"].values())[:4]) < 0)
    first_paragraph = html.split("<p>")[1]
    assert f"better than the installed codebook, by {result['against']['gain_db']['mean']:.2f} dB" in first_paragraph
    assert "worse by over 3 dB" in first_paragraph
    for expected in ("a&amp;b.json", "&lt;i&gt;mine", "12,345 reports", "0.25 dB", "-60° to -41°", "Equal-gain bound"):
        assert expected in html
    assert html.count("<img") > 5
    assert "link" in result
    assert "sum rate" in html.lower()
    assert "$\\x$ mappers" in (tmp_path / "m.svg").read_text(encoding="utf-8")


def test_with_nothing_installed_the_verdict_is_against_the_stronger_fair_rival(rng):
    """Users in two directions are best served by steering beams, and users everywhere by widened ones."""
    for sines, stronger in (
        (rng.choice([-0.3, 0.5], 400), "steering_best"),
        (rng.uniform(-0.85, 0.85, 400), "widened"),
    ):
        channels = np.exp(1j * np.pi * np.outer(sines, np.arange(ARRAY.elements)))
        result = evaluate(STEERING, ChannelSet(channels[:, None, None, None], ARRAY, offsets_hz=np.zeros(1)))
        assert (result.against, result.verdict.outcome) == (stronger, "worse")


def test_plain_evaluation_loads_no_figures_and_no_fitting():
    heavy = {"matplotlib", "beamsmith.codebook.optimise.fitting"}
    script = f"import sys, beamsmith.workflows.evaluate; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
