import json

import numpy as np
import pytest

import beamsmith
from beamsmith import AntennaArray, Goal, InputError, Training, fit_sectors, learn_sectors

GOAL = Goal(4, floor=None)


@pytest.fixture(scope="module")
def sites():
    array = AntennaArray.parse("1x16")
    return {
        name: beamsmith.geometric_site(array, 200, np.random.default_rng(seed), subcarriers=1)
        for seed, name in enumerate(["north", "south", "west"])
    }


@pytest.fixture
def files(sites, tmp_path):
    for name, site in sites.items():
        beamsmith.write_channels(site, tmp_path / f"{name}.npz")
    return [tmp_path / f"{name}.npz" for name in sites]


def assert_each_is_as_if_alone(files, folder):
    stored = [beamsmith.read_codebook(folder / f"{file.stem}.json").phase_indices for file in files]
    for file, indices in zip(files, stored, strict=True):
        assert np.array_equal(indices, beamsmith.learn_codebook(file, GOAL, probes=32).codebook.phase_indices)
    assert not np.array_equal(stored[0], stored[1])


def test_the_command_learns_each_sector_as_if_alone_and_survives_a_bad_file(files, command, tmp_path):
    (tmp_path / "broken.npz").write_text("not channels")
    options = "--beams", 4, "--probes", 32, "--coverage-floor", "off", "--workers", 2, "--json"
    done = command("learn", "broken.npz", *(file.name for file in files), *options)
    assert done.returncode == 1
    assert "nothing was written for broken" in done.stderr
    printed = json.loads(done.stdout)
    assert list(printed["sectors"]) == ["north", "south", "west"]
    assert list(printed["failures"]) == ["broken"]
    assert_each_is_as_if_alone(files, tmp_path / "codebooks")


@pytest.mark.slow
def test_a_dask_cluster_learns_the_same_codebooks(files, scheduler, tmp_path):
    assert not learn_sectors(files, GOAL, probes=32, scheduler=scheduler, output=tmp_path / "out").failures
    assert_each_is_as_if_alone(files, tmp_path / "out")


def test_each_log_gets_beams_that_suit_its_own_sector(sites, tmp_path):
    probes = beamsmith.make_probes("1x16", count=32, output=tmp_path / "probes.json")
    logs = {
        name: beamsmith.SimulatedRadio(site, np.random.default_rng(0)).measure(probes.weights)
        for name, site in sites.items()
    }
    fitted = fit_sectors(logs, tmp_path / "probes.json", GOAL, workers=1).sectors
    for name, site in sites.items():
        losses = {of: beamsmith.evaluate(each.codebook, site).to_json()["mean_loss_db"] for of, each in fitted.items()}
        assert min(losses, key=losses.get) == name


def test_workers_read_logs_with_the_table_options(tmp_path, caplog):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("user,beam,strength\n1,0,-80\n1,99,-81\n")
    with beamsmith.table_options({"rsrp_dbm": "strength"}):
        failures = fit_sectors(sorted(tmp_path.iterdir()), beamsmith.make_probes("1x4", count=8), workers=2).failures
    assert ["beam 99 is unknown" in cause for cause in failures.values()] == [True, True]  # so the levels were found
    assert not caplog.messages


def test_a_warning_names_its_sector_once(sites, caplog):
    learn_sectors({"north": sites["north"]}, Goal(1, floor=beamsmith.CoverageFloor(6)), probes=32, workers=1)
    (message,) = caplog.messages
    assert message.startswith("north: ")
    assert "coverage floor" in message


def test_mistakes_are_refused_before_any_work(files, tmp_path):
    output = tmp_path / "out"
    for given, options, cause in [
        ([*files, tmp_path / "absent.npz"], {}, "absent.npz"),
        ([*files, files[0]], {}, "two sectors are named north"),
        ({"../north": files[0]}, {}, "a name that a file can have"),
        (files[0], {}, "a list of files"),
        (files, {"method": "guess"}, "unknown method"),
        (files, {"method": "marl", "training": Training(checkpoint="run.npz")}, "one sector"),
        (files, {"output": tmp_path / "codebook.json"}, "must be a folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            learn_sectors(given, **{"output": output} | options)
    assert not output.exists()


def test_a_codebook_never_replaces_the_probes_or_the_installed_beams(files, tmp_path):
    beamsmith.make_probes("1x16", output=tmp_path / "north.json")
    (tmp_path / "north.csv").touch()
    with pytest.raises(InputError, match="is also an input"):
        fit_sectors([tmp_path / "north.csv"], tmp_path / "north.json", output=tmp_path)
    with pytest.raises(InputError, match="is also an input"):
        learn_sectors(files, GOAL, against=tmp_path / "north.json", workers=2, output=tmp_path)
