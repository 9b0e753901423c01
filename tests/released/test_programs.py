"""Programs that followed a release's docs keep working. `5da00b2` holds that release's tutorials, unchanged."""

import importlib
import json
from pathlib import Path

import pytest

import beamsmith

RELEASE = Path(__file__).parent / "5da00b2"

DOCUMENTED = {
    "antenna.array": "AntennaArray SINGLE_ANTENNA",
    "antenna.geometry": "Orientation",
    "channel.raytrace.site": "district_channels",
    "channel.response": "impulse_response",
    "channel.split": "split",
    "channel.tr38901.clusters": "draw_clusters",
    "channel.tr38901.links": "draw_links",
    "channel.tr38901.model": "Model",
    "channel.tr38901.rays": "draw_paths",
    "channel.tr38901.users": "place_users",
    "codebook.codebook": "Codebook",
    "codebook.selection": "best_subset",
    "codebook.steering": "steering_codebook",
    "learn.marl.environment": "BeamEnvironment",
    "learn.marl.settings": "EnvironmentSettings",
    "learn.runs": "Run",
    "link.chain": "send_slots",
    "link.slot": "SlotFormat",
    "radio.link_radio": "LinkRadio",
    "radio.logs": "write_reports",
    "radio.protocol": "Budget Radio",
    "workflows.reproduce": "reproduce",
}


@pytest.mark.parametrize(("module", "names"), DOCUMENTED.items())
def test_a_documented_import_still_gives_the_public_object(module, names):
    if "marl" in module:
        pytest.importorskip("pettingzoo")
    for name in names.split():
        assert getattr(importlib.import_module(f"beamsmith.{module}"), name) is getattr(beamsmith, name)


def test_the_rf_engineers_tutorial(follow):
    printed = follow(RELEASE / "tutorials" / "rf-engineer.md", RELEASE)
    assert "is better" in printed["compare"][0]
    assert "Deploy it" in printed["adapt"][-1]


def test_the_researchers_tutorial(follow):
    printed = follow(RELEASE / "tutorials" / "researcher.md", RELEASE)
    assert json.loads(printed["evaluate"][1])["against"]["gain_db"]["mean"] < 0


def test_the_network_planners_tutorial(follow, tmp_path):
    printed = follow(RELEASE / "tutorials" / "network-planner.md", RELEASE)
    assert "kWh" in printed["energy"][0]
    assert (tmp_path / "day" / "power.csv").exists()
