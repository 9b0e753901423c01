"""The benchmark, on a site whose answers are known: every user lies exactly on a DFT beam of eight elements."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import beamsmith
from beamsmith import AntennaArray, ChannelSet, Codebook, InputError, run_benchmark
from beamsmith.studies.benchmark import runs
from beamsmith.studies.benchmark.scores import Estimate

ARRAY = AntennaArray.parse("1x8")
DFT = Codebook.from_indices(np.outer(range(8), range(8)) % 8, 3, ARRAY)
SMALL = {"beams": 2, "budgets": [16], "seeds": 2, "workers": 1}
OWN_FILE = """
import os
from beamsmith import steering_codebook

def fixed(radio, beams, bits, rng, run):
    print("chatter")
    return steering_codebook(radio.array, beams, bits)

def fatal(radio, beams, bits, rng, run):
    os._exit(9)
"""


def site_of(training_beams, held_out_beams):
    beams = np.concatenate([np.resize(training_beams, 60), np.resize(held_out_beams, 40)])
    channels = DFT.weights[beams].conj()[:, None, None, None]
    return "known", ChannelSet(channels, ARRAY, offsets_hz=np.zeros(1), held_out=np.arange(100) >= 60)


def winners(radio, beams, bits, rng, run):
    wins = np.bincount(radio.measure(DFT.weights).rsrp_dbm.argmax(axis=1), minlength=8)
    return Codebook(DFT.weights[np.argsort(-wins)[:beams]], radio.array, bits)


def by_name(result):
    return {row["entrant"]: row for row in result.scores}


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("beamsmith.workflows.benchmark.plots_of", lambda *_: [])


def test_a_perfect_learner_loses_nothing_and_its_name_stays_text(tmp_path):
    name = r"=1+1 & 50%_\input{x} <b>$"
    result = run_benchmark(
        tmp_path,
        learners=[beamsmith.Learner(name, winners)],
        sites=[site_of([1, 2], [1, 2])],
        **SMALL | {"budgets": [16, 24]},
    )
    scores = by_name(result)
    assert scores[name]["mean_loss_db"] == pytest.approx(0, abs=1e-4)
    assert (scores[name]["transmissions"], scores[name]["reports"]) == (8, 8 * 60)
    assert scores["beamsmith"]["mean_loss_db"] < 1
    assert scores["Widened beams"]["gain_over_rival_high_db"] < -3
    with (tmp_path / "scores.csv").open(encoding="utf-8") as stream:
        assert "'" + name in [row["entrant"] for row in csv.DictReader(stream)]
    latex = (tmp_path / "codebook.tex").read_text(encoding="utf-8")
    assert r"=1+1 \& 50\%\_\textbackslash{}input\{x\} \textless{}b\textgreater{}\$ & 2 & " in latex
    assert "<b>$" not in (tmp_path / "index.html").read_text(encoding="utf-8")
    assert {"codebook-loss.pdf", "codebook-users.svg", "codebook-budget.pdf"} < {file.name for file in result.files}


@pytest.mark.usefixtures("no_figures")
def test_entrants_meet_only_training_users_and_are_named_if_they_break_a_rule(tmp_path):
    def greedy(radio, *rest):
        for _ in range(3):
            radio.sweep(DFT.weights, None)
        return winners(radio, *rest)

    def loud(radio, *rest):
        return radio.measure(10 * DFT.weights)

    def broken(*_):
        return 1 / 0

    def quits(*_):
        sys.exit(1)

    def wide(radio, beams, bits, *_):
        return DFT

    learners = [winners, greedy, loud, broken, quits, wide]
    result = run_benchmark(tmp_path, learners=learners, sites=[site_of([1, 2], [6, 7])], **SMALL)
    assert by_name(result)["winners"]["mean_loss_db"] > 50
    assert by_name(result)["greedy"]["mean_loss_db"] is None
    failures = {row["entrant"]: row["failure"] for row in result.failures}
    assert failures.pop("greedy").startswith("overspent: the budget of 16")
    assert "3-bit phase shifters" in failures.pop("loud")
    assert failures.pop("broken").startswith("crashed: ZeroDivisionError: division by zero (test_benchmark.py, line")
    assert "asked for 2 beams" in failures.pop("wide")
    assert list(failures) == ["quits"]
    assert "greedy failed 2 of its 2 runs" in result.text()


class AsksForFour:
    def __init__(self, radio, beams, bits, rng, run):
        self.swept, self.serving = beamsmith.widened_codebook(ARRAY, beams, bits), DFT

    def follow_ups(self, rsrp_dbm, count):
        assert np.isnan(rsrp_dbm[:, 2:]).all()
        return np.tile(2 + np.array([1, 2, 6, 7]), (len(rsrp_dbm), 1))

    def choose(self, rsrp_dbm):
        assert (np.isfinite(rsrp_dbm).sum(axis=1) <= 6).all()
        return np.nanargmax(rsrp_dbm, axis=1)


class AsksForAll(AsksForFour):
    def follow_ups(self, rsrp_dbm, count):
        return np.tile(np.arange(10), (len(rsrp_dbm), 1))


class Wraps(AsksForFour):
    def choose(self, rsrp_dbm):
        return np.full(len(rsrp_dbm), -1)


@pytest.mark.usefixtures("no_figures")
def test_a_predictor_hears_only_what_it_asked_for(tmp_path):
    predictors, site = [AsksForFour, AsksForAll, Wraps], site_of([1, 2, 6, 7], [7, 7, 1, 6, 2])
    result = run_benchmark(tmp_path, predictors=predictors, sites=[site], **SMALL | {"seeds": 1})
    scores = by_name(result)
    for name, measured in ("AsksForFour", 6), ("All DFT beams", 8), ("Wide beams, then children", 6):
        assert scores[name]["measured"] == measured
    assert scores["AsksForFour"]["mean_loss_db"] == pytest.approx(0, abs=1e-4)
    assert scores["AsksForFour"]["top1_accuracy"] == 1
    assert scores["beamsmith"]["mean_loss_db"] < 0.5
    assert "follow-ups must be between 1 and 4, not 10" in result.failures[0]["failure"]
    assert "outside 0 to 9" in result.failures[1]["failure"]


@pytest.mark.usefixtures("no_figures")
def test_it_resumes_but_never_takes_changed_code_for_the_old(tmp_path, monkeypatch):
    file, run_job, started = tmp_path / "own.py", runs.run_job, []
    file.write_text(OWN_FILE)

    def run(stop_at=None):
        def watched(job):
            if (job.entrant.name, job.seed) == stop_at:
                raise KeyboardInterrupt
            started.append((job.entrant.name, job.seed))
            return run_job(job)

        started.clear()
        monkeypatch.setattr(runs, "run_job", watched)
        return run_benchmark(tmp_path / "out", learners=[f"{file}:fixed"], sites=[site_of([1], [1])], **SMALL)

    with pytest.raises(KeyboardInterrupt):
        run(stop_at=("fixed", 1))
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=("beamsmith", 1))
    assert started == [("fixed", 1), ("beamsmith", 0)]
    file.write_text(OWN_FILE.replace("chatter", "changed"))
    run()
    assert started[:3] == [("fixed", 0), ("fixed", 1), ("beamsmith", 1)]
    run()
    assert started == [("fixed", 0), ("fixed", 1)]


@pytest.mark.slow
def test_the_command_names_an_entrant_whose_process_dies_and_workers_change_nothing(command, tmp_path):
    (tmp_path / "own.py").write_text(OWN_FILE)
    beamsmith.write_channels(site_of([1, 2], [1, 2])[1], tmp_path / "site.npz")
    options = "--learner", "Mine=own:fixed", "--site", "site.npz", "--beams", 2, "--seeds", 2, "--json"
    alone = command("benchmark", *options, "--workers", 1, "-o", "alone")
    shared = command("benchmark", *options, "--workers", 2, "--learner", "own.py:fatal", "-o", "shared")
    assert (alone.returncode, shared.returncode) == (0, 3)
    losses = [
        {row["entrant"]: row["mean_loss_db"] for row in json.loads(done.stdout)["scores"]} for done in (alone, shared)
    ]
    assert losses[0] | {"fatal": None} == losses[1]
    assert "Mine" in losses[0]
    assert "its process died" in json.loads(shared.stdout)["failures"][0]["failure"]


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures")
def test_a_cluster_that_was_started_elsewhere_runs_an_entrants_file(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(OWN_FILE, encoding="utf-8")
    options = SMALL | {"learners": ["mine.py:fixed"], "sites": [site_of([1, 2], [1, 2])]}
    here, there = run_benchmark("here", **options), run_benchmark("there", **options, scheduler=scheduler)
    assert not there.failures
    assert by_name(there)["fixed"]["mean_loss_db"] == by_name(here)["fixed"]["mean_loss_db"]


def test_intervals_cover_the_truth_whether_seeds_or_users_vary(rng):
    blocks = np.arange(120) // 4
    for seeds_db, blocks_db in (1, 0), (0, 1), (0.4, 1):
        draws = (seeds_db * rng.normal(size=(5, 1)) + blocks_db * rng.normal(size=30)[blocks] for _ in range(200))
        ends = np.array([Estimate.of_mean(values, blocks).interval.ci95 for values in draws])
        assert 0.9 <= np.mean((ends[:, 0] < 0) & (ends[:, 1] > 0)) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learners": ["none.py:f"]}, "none.py: cannot be read"),
        ({"learners": ["own.py:none"]}, "defines nothing called 'none'"),
        ({"learners": ["bad.py:f"]}, "bad.py:f: cannot be loaded: SyntaxError"),
        ({"learners": ["own.py:os"]}, "must be a function or class"),
        ({"learners": ["own.py"]}, "write FILE.py:NAME"),
        ({"learners": ["own.py:fixed", "fixed=own.py:fatal"]}, "two entrants are called 'fixed'"),
        ({"sites": ["district-v9"]}, "neither a file of channels nor one of district-v1"),
        ({"sites": [site_of([1], [1])] * 2}, "two sites are called 'known'"),
        ({"sites": [("few", site_of([1], [1])[1].subset(slice(70)))]}, "60 training and 10 held-out"),
        ({"budgets": [0]}, "budget"),
    ],
)
def test_bad_input_is_refused_before_any_run(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN_FILE)
    Path("bad.py").write_text("def f(:")
    with pytest.raises(InputError, match=message):
        run_benchmark("out", **options)
    assert not Path("out").exists()
