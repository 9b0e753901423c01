"""Joint beams and the drive test, judged on the traced truth."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import beamsmith
from beamsmith.cli import app
from beamsmith.core.errors import InputError
from beamsmith.learn.prediction.trial import served
from beamsmith.network.coverage.reports import simulated_reports
from beamsmith.network.links.survey import survey_of
from beamsmith.network.scenario.loading import load_scenario


def run(line):
    return json.loads(CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False).stdout)


def write_log(survey, places, geography, rng, probes=None, cells=None):
    """Write what a scanner would log at these places."""
    degrees, lines = geography["degrees"](*survey.places.ground_m), []
    for name, cell in zip(cells or survey.layout.names, simulated_reports(survey, places, rng, probes), strict=True):
        for row, beam in np.argwhere(~np.isnan(cell.rsrp_dbm)):
            user = cell.users[row]
            lines.append((user, name, beam, cell.rsrp_dbm[row, beam], *degrees[user]))
    rows = "".join(",".join(map(str, line)) + "\n" for line in sorted(lines))
    Path("log.csv").write_text("user,cell,beam,rsrp_dbm,longitude,latitude\n" + rows, encoding="utf-8")


def test_joint_beams_beat_separate_ones_in_held_out_blocks_and_each_sector_gets_a_predictor(town, rng):
    result = run(f"joint {town} --beams 4 --block 8 --workers 1 -o out")
    sweeps = result["held_out"]["sweeps"]
    assert sweeps["joint"]["sinr_median_db"] > sweeps["separate"]["sinr_median_db"] + 2
    assert result["floors_missed"] == []

    mapped = beamsmith.map_coverage(town, beams="out", against="widened", beam_count=4)
    assert np.nanmean(mapped.layers()["sinr_change_db"].values) > 3
    assert mapped.state.map.sinr_percentile_db(5) > mapped.against.map.sinr_percentile_db(5) + 1
    assert mapped.state.map.covered.mean() >= mapped.against.map.covered.mean() - 0.005
    book = beamsmith.read_codebook("out/beams/%3Cb%3EEast-2.json")
    own = mapped.state.map.covered & (mapped.state.map.server == 3)
    reached, gains = mapped.survey.reached_gains(3, book.swept_and_serving.weights)
    gains = gains[own[reached]]
    chosen = served(book.predictor, 10 * np.log10(gains) - 2, refine=2)[0]
    lost_db = 10 * np.log10(gains.max(axis=1) / gains[np.arange(len(gains)), chosen])
    assert lost_db.mean() < 0.4 * np.mean(10 * np.log10(gains.max(axis=1) / gains[:, :4].max(axis=1)))
    assert run("export out/beams/West-1.json --format csv -o west.csv")


def test_one_multi_cell_log_from_uncalibrated_arrays_gives_beams_that_truly_help(town, geography, rng):
    survey = survey_of(load_scenario(town), workers=1)
    probes = beamsmith.make_probes("1x8", bits=3, count=32, output="probes.json")
    truth = beamsmith.Hardware(np.exp(2j * np.pi * rng.random(8)))
    write_log(survey, np.arange(0, len(survey.places), 2), geography, rng, replace(probes, hardware=truth))
    result = run("joint log.csv --probes probes.json --beams 4 --block 8 -o out")
    estimates = result["held_out"]["sweeps"]
    assert estimates["joint"]["sinr_median_db"] > estimates["widened"]["sinr_median_db"] + 1
    assert (result["sectors"], result["beams"]) == (4, 4)
    learned = [
        beamsmith.read_codebook(f"out/beams/{name}.json")
        for name in ("West-1", "West-2", "%3Cb%3EEast-1", "%3Cb%3EEast-2")
    ]
    on_truth = [replace(book, hardware=truth) for book in learned]
    mapped = beamsmith.map_coverage(town, beams=on_truth, against="widened", beam_count=4)
    assert np.nanmean(mapped.layers()["sinr_change_db"].values[1::2]) > 3, "against widened beams on a perfect array"
    with pytest.raises(InputError, match="does not suit a noise"):
        beamsmith.fit_network("log.csv", "probes.json", noise_dbm=-20)


def test_a_drive_test_finds_planted_offsets_and_wall_loss_and_its_correction_can_be_used_again(town, geography, rng):
    planted = {"West-1": -4.0, "West-2": 2.0, "<b>East-1": 0.0, "<b>East-2": -7.0}
    truth = load_scenario(town, {"channel.wall_loss_db": 5, "channel.sector_offsets_db": planted})
    survey = survey_of(truth, workers=1)
    write_log(survey, np.arange(0, len(survey.places), 2), geography, rng, cells=["11", "12", "21", "22"])
    with pytest.raises(InputError, match="are not the scenario's sectors"):
        beamsmith.map_coverage(town, drive_test="log.csv")
    rows = "".join(f"{cell},{name}\n" for cell, name in zip((11, 12, 21, 22), planted, strict=True))
    Path("cells.csv").write_text("PCI,sector\n" + rows, encoding="utf-8")

    result = run(f"coverage {town} --drive-test log.csv --cell-names cells.csv --workers 1 -o maps")
    fitted, errors = result["drive_test"], result["drive_test"]["held_out_error"]
    assert fitted["wall_loss_db"] == pytest.approx(5, abs=0.5)
    assert fitted["sector_offsets_db"] == pytest.approx(planted, abs=0.5)
    assert errors["after"]["absolute_db"]["mean"] < 0.6 < 3 < errors["before"]["absolute_db"]["mean"]
    again = beamsmith.map_coverage(town, changes={"channel.correction": "maps/correction.json"}).to_json()
    assert again["rsrp_median_dbm"] == result["rsrp_median_dbm"]
    assert again["rsrp_median_dbm"] == pytest.approx(
        beamsmith.map_coverage(truth).to_json()["rsrp_median_dbm"], abs=0.5
    )
