import csv
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.storage import write_channels
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.errors import InputError
from beamsmith.learn.registry import Learner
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
    assert (aco["seeds_within"], idle["seeds_within"]) == ("2 of 2", "0 of 2")
    points = [row for row in rows_of(tmp_path / "curves.csv") if row["learner"] == "ACO" and row["seed"] == "1"]
    assert [int(row["transmissions"]) for row in points] == [49, 98, 196]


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
@pytest.mark.parametrize("study", ["gain-by-beams", "sum-rate", "requirements", "measurements"])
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
