import csv
import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.channel.storage import write_channels
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.errors import InputError
from beamsmith.learn.registry import Learner, find_learner
from beamsmith.learn.runs import Milestone
from beamsmith.radio.protocol import BudgetSpentError
from beamsmith.studies.place import Place
from beamsmith.studies.precoders import site_draws
from beamsmith.workflows.reproduce import reproduce

SMALL = {"hardware": "calibrated", "beams": 4, "budget": 1500}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.npz"
    channels = geometric_site(AntennaArray.parse("1x16"), 200, np.random.default_rng(0), los_share=1, subcarriers=1)
    write_channels(channels, path)
    return path


def steering(radio, beams, bits, rng, run):
    return steering_codebook(radio.array, beams, bits)


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_a_study_writes_data_figures_and_a_page(site, tmp_path):
    learners = ["aco", Learner("<b>Idle</b>", steering)]
    result = reproduce("measurements", tmp_path, channels=site, learners=learners, seeds=2, **SMALL)
    figures = {f"{name}.{kind}" for name in ("transmissions", "reports") for kind in ("svg", "pdf")}
    assert {file.name for file in tmp_path.iterdir()} == {
        "index.html",
        "final.csv",
        "needed.csv",
        "curves.csv",
    } | figures
    assert "&lt;b&gt;Idle" in (tmp_path / "index.html").read_text(encoding="utf-8")
    aco, idle = result.to_json()["tables"]["needed"]
    assert (aco["seeds_within"], idle["seeds_within"]) == (2, 0)
    points = [row for row in rows_of(tmp_path / "curves.csv") if row["learner"] == "ACO" and row["seed"] == "1"]
    assert [int(row["transmissions"]) for row in points] == [49, 98, 196]


def test_eight_beams_beat_32_only_for_users_in_a_narrow_fan(tmp_path):
    sines = np.sin(np.radians(np.random.default_rng(0).uniform(-60, 60, 1500)))
    matrices = np.exp(1j * np.pi * np.outer(sines, np.arange(32))).astype(np.complex64)[:, None, None, None]
    write_channels(ChannelSet(matrices, AntennaArray.parse("1x32"), offsets_hz=np.zeros(1)), tmp_path / "fan.npz")
    options = {"channels": tmp_path / "fan.npz", "learners": ["steering-sweep"], "quick": True}
    rows = reproduce("user-spread", tmp_path / "out", **options).to_json()["tables"]["spread"]
    ahead = {row["spread"]: row["points_ahead"] for row in rows if row["codebook"] == "Exact channels"}
    assert ahead[10] > 5
    assert ahead[45] < -5


def test_probing_is_within_the_goal_after_32_transmissions_where_blind_beams_are_not(tmp_path):
    write_channels(district_channels(400, kind="nlos"), tmp_path / "nlos.npz")
    learners = [replace(find_learner("probe"), budgets=(32,))]
    options = {"channels": tmp_path / "nlos.npz", "learners": learners, "hardware": "calibrated", "seeds": 1}
    (row,) = reproduce("measurements", tmp_path / "out", **options).to_json()["tables"]["needed"]
    assert (row["median_transmissions"], row["blind_beams_suffice"]) == (32, "no")


def test_marls_lead_at_equal_reports_is_read_from_the_rivals_curve(site, tmp_path):
    def fixed(label, good_from):
        """Spend 10 reports, then 20. The beams are all alike until `good_from`."""

        def learn(radio, beams, bits, rng, run):
            good = steering_codebook(radio.array, beams, bits)
            costs = (10,) if label == "MARL" else (10, 20)
            run.milestones = [Milestone(n, n, good.phase_indices * (n >= good_from)) for n in costs]
            return good

        return Learner(label, learn)

    learners = [fixed("MARL", 10), fixed("Late", 20)]
    result = reproduce("measurements", tmp_path, channels=site, learners=learners, seeds=1, **SMALL)
    (row,) = result.to_json()["tables"]["marl-lead"]
    assert row["at_the_end_db"] == 0 < row["at_equal_reports_db"]


def test_an_interrupted_study_keeps_its_finished_runs(site, tmp_path):
    calls = []

    def fragile(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return steering(*arguments)

    options = {"channels": site, "learners": [Learner("Fragile", fragile)], "seeds": 2, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        reproduce("measurements", tmp_path, **options)
    reproduce("measurements", tmp_path, **options)
    assert len(calls) == 3


def test_a_learner_cannot_overspend(site, tmp_path):
    greedy = Learner("Greedy", lambda radio, *_: radio.measure(np.ones((1501, 16))))
    with pytest.raises(BudgetSpentError):
        reproduce("measurements", tmp_path, channels=site, learners=[greedy], **SMALL)


def test_site_draws_find_a_line_of_sight_path(site, rng):
    (population,), _ = Place(channels=site).populations(quick=True)
    draws = site_draws(population.held_out, 10, rng)
    channels = draws.matrices[:, :, 0]
    share = np.abs(np.vecdot(draws.responses[:, :, 0], channels)) ** 2 / (16 * np.vecdot(channels, channels).real)
    assert np.median(share) > 0.8


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("figure-6", {}, "unknown study 'figure-6'; choose from beam-patterns"),
        ("sum-rate", {"drops": 5}, "`drops=` does not apply"),
        ("sum-rate", {"beams": 2}, "number of beams"),
        ("measurements", {"map_file": "a.osm", "channels": "b.npz"}, "not both"),
        ("measurements", {"bearing_deg": 10}, "need `map_file=`"),
        ("measurements", {"channels": "absent.npz"}, "absent.npz: cannot be read"),
        ("measurements", {"learners": ["dqn"]}, "unknown learner 'dqn'"),
        ("measurements", {"learners": ["aco", "aco"]}, "none twice"),
        ("gain-by-beams", {"seeds": 0}, "number of seeds"),
    ],
)
def test_bad_options_are_refused_before_any_work(tmp_path, study, options, message):
    with pytest.raises(InputError, match=message):
        reproduce(study, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "study",
    ["beam-patterns", "gain-by-beams", "user-spread", "published-settings", "sum-rate", "requirements", "measurements"],
)
def test_every_quick_study_runs_on_the_district(command, tmp_path, study):
    done = command("reproduce", study, "--quick", "--json", "-o", "out")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert "generated district" in result["notes"][0]
    assert {Path(name).suffix for name in result["files"]} == {".csv", ".svg", ".pdf", ".html"}
    for name, rows in result["tables"].items():
        written = rows_of(tmp_path / "out" / f"{name}.csv")
        assert [list(row) for row in written] == [list(row) for row in rows] != []


@pytest.mark.slow
def test_the_example_enters_its_own_learner(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["own_learner.py", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_learner.py"), run_name="__main__")
    gaps = {}
    for row in rows_of(tmp_path / "curves.csv"):
        if row["learner"] == "Best of a steering sweep":
            gaps.setdefault(int(row["transmissions"]), []).append(float(row["gap_db"]))
    assert np.mean(gaps[max(gaps)]) < np.mean(gaps[min(gaps)])
