"""The tutorials run as they are written."""

import re
from pathlib import Path

import numpy as np

TUTORIALS = Path(__file__).resolve().parents[1] / "docs" / "tutorials"


def test_rf_engineer(follow, tmp_path):
    printed = follow(TUTORIALS / "rf-engineer.md")
    assert "too thin" not in printed["fit"][0]
    assert "is better" in printed["compare"][0]
    assert "Deploy it" in printed["adapt"][-1]
    assert "Estimated from the log: this codebook is better" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_researcher(follow, tmp_path):
    printed = follow(TUTORIALS / "researcher.md")
    learners, predictors = (
        [line.split("  ")[0] for line in text.split("\n\n")[1].splitlines()[2:]] for text in printed["benchmark"]
    )
    assert (learners[0], learners[-1]) == ("beamsmith", "winners")
    assert re.match(
        r"With a budget of 64 beams, Neighbours is [\d.]+ dB worse than the stronger", printed["benchmark"][1]
    )
    assert predictors.index("beamsmith") < predictors.index("Neighbours")
    assert (tmp_path / "learners" / "codebook.tex").exists()
    assert "to validate" in printed["dataset"][0]
    assert list((tmp_path / "study").glob("*.html"))


def test_network_planner(follow, tmp_path):
    printed = follow(TUTORIALS / "network-planner.md")
    assert "less electricity" in printed["energy"][0]
    assert "Money saved a year (EUR)" in printed["energy"][0]
    standard, planned = np.genfromtxt(tmp_path / "day" / "power.csv", delimiter=",", skip_header=1)[:, 2:].T
    assert ((standard >= 6 * 350) & (standard <= 6 * 600)).all()
    assert (planned < standard).all()
    assert ",asleep," in (tmp_path / "day" / "schedule.csv").read_text(encoding="utf-8")
    assert (tmp_path / "day" / "energy.html").exists()
