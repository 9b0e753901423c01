import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.split import split
from beamsmith.channel.storage import write_channels
from beamsmith.cli import app
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.formats.exports import write_beams
from beamsmith.codebook.formats.storage import read_codebook, write_codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.codebook.two_level import sweep_split
from beamsmith.core.errors import InputError
from beamsmith.learn.probing.probes import design_probes
from beamsmith.radio.simulated import SimulatedRadio
from beamsmith.workflows.two_level import two_level

ARRAY = AntennaArray.parse("1x32")
NARROW = steering_codebook(ARRAY, 64, 3)


@pytest.fixture(scope="module")
def site():
    return geometric_site(ARRAY, 700, np.random.default_rng(3), subcarriers=1)


def levels_below_best_db(site, wide_weights, children):
    """Follow each held-out user through both sweeps, without noise."""
    users = covariances_of(split(site)[1])
    pairs = zip(users.power(wide_weights), users.power(NARROW.weights), strict=True)
    return np.array([10 * np.log10(narrow.max() / narrow[children[wide.argmax()]].max()) for wide, narrow in pairs])


def test_a_third_of_the_sweep_loses_under_half_a_db(site, tmp_path):
    files = [str(tmp_path / name) for name in ("narrow.json", "site.npz", "wide.json")]
    write_codebook(NARROW, files[0])
    write_channels(site, files[1])
    result = json.loads(CliRunner().invoke(app, ["two-level", *files[:2], "-o", files[2], "--json"]).stdout)
    wide = read_codebook(tmp_path / "wide.json")
    below_db = levels_below_best_db(site, wide.weights, wide.provenance["children"])
    assert len(wide) + len(wide.provenance["children"][0]) == result["sweep"] <= 64 / 3
    assert below_db.mean() < 0.5
    assert result["loss_db"]["mean"] == pytest.approx(below_db.mean(), abs=0.12)
    assert result["within_1db_accuracy"] == pytest.approx(np.mean(below_db <= 1), abs=0.04)
    assert result["top1_accuracy"] <= result["exhaustive"]["top1_accuracy"] + 0.02
    assert CoverageFloor().share(ARRAY, wide.weights) >= 0.95
    nearest = (8 * np.arange(8)[:, None] + np.arange(-2, 11)).clip(0, 63)
    assert levels_below_best_db(site, steering_codebook(ARRAY, 8, 3).weights, nearest).mean() > below_db.mean() + 1


def test_a_log_serves_too(site, rng):
    probes = design_probes(ARRAY, 3, 48, rng)
    result = two_level(NARROW, SimulatedRadio(split(site)[0], rng).measure(probes.weights), probes=probes)
    assert "estimated" in result.text()
    assert levels_below_best_db(site, result.codebook.wide.weights, result.codebook.children).mean() < 0.5


def test_the_narrow_beams_calibration_carries_over_to_the_wide_ones(rng):
    array, hardware = AntennaArray.parse("1x8"), Hardware(np.exp(2j * np.pi * rng.random(8)))
    site, probes = geometric_site(array, 80, rng, subcarriers=1), design_probes(array, 3, 24, rng)
    log = SimulatedRadio(replace(site, errors=hardware), rng).measure(probes.weights)
    wide = two_level(steering_codebook(array, 12, 3, hardware=hardware), log, probes=probes).codebook.wide
    assert wide.hardware.directions_known
    assert CoverageFloor(hardware=hardware).share(array, wide.weights) >= 0.95


def test_an_installed_table_takes_its_array_from_the_options_or_the_probes(site, tmp_path):
    write_beams(NARROW, tmp_path / "narrow.csv")
    for hardware in ({"layout": ChannelOptions("1x32")}, {"probes": NARROW}):
        with pytest.raises(InputError, match=r"children of a wide beam.* 64"):
            two_level(tmp_path / "narrow.csv", site, children=65, **hardware)


def test_sizes():
    assert sweep_split(64, 4, None) == (4, 17)
    assert sweep_split(64, None, 16) == (5, 16)
    assert sweep_split(16, None, None) == (4, 4)
    for sizes in [(3, None, None), (64, 0, None), (64, 65, None), (64, None, 65)]:
        with pytest.raises(InputError):
            sweep_split(*sizes)


def test_mismatched_inputs_are_refused(site):
    with pytest.raises(InputError, match="needs `probes=`"):
        two_level(NARROW, "reports.csv")
    with pytest.raises(InputError, match="`bits=`"):
        two_level(steering_codebook(ARRAY, 64, None), site)
    with pytest.raises(InputError, match="array of 1x16"):
        two_level(steering_codebook(AntennaArray.parse("1x16"), 64, 3), site)
