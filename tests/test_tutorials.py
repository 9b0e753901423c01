"""The tutorials run as they are written."""

import json
from pathlib import Path

import numpy as np

TUTORIALS = Path(__file__).resolve().parents[1] / "docs" / "tutorials"


def test_rf_engineer(follow, tmp_path):
    printed = follow(TUTORIALS / "rf-engineer.md")
    assert "too thin" not in printed["fit"][0]
    assert "is better" in printed["compare"][0]
    assert "Deploy it" in printed["adapt"][-1]
    assert "Estimated from held-back reports" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_researcher(follow, tmp_path):
    printed = follow(TUTORIALS / "researcher.md")
    assert "Fit to exact channels" in printed["evaluate"][0]
    assert json.loads(printed["evaluate"][1])["verdict"] == "worse"
    assert list((tmp_path / "study").glob("*.html"))


def test_network_planner(follow, tmp_path):
    printed = follow(TUTORIALS / "network-planner.md")
    assert "first-feasible" in printed["network"][0]
    assert "kWh" in printed["energy"][0]
    watts = np.genfromtxt(tmp_path / "day" / "power.csv", delimiter=",", skip_header=1)[:, 2:]
    always_on, adaptive = watts.T
    assert ((always_on >= 6 * 90) & (always_on <= 6 * 260)).all()
    assert (adaptive < always_on).all()
    assert (tmp_path / "energy.html").exists()
