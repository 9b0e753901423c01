"""Every `sh` and `python` block of the tutorials runs, in order, in an empty folder.

A block whose fence also names a file is written to that file.
"""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from beamsmith.cli import app

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Return what each `beamsmith` command of a tutorial printed, by command. One process saves the imports."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        printed = {}
        text = (ROOT / "docs" / "tutorials" / name).read_text(encoding="utf-8")
        for language, file, block in re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            if file:
                Path(file).write_text(block, encoding="utf-8")
                continue
            if language == "python":
                exec(block, {})
                continue
            assert language == "sh"
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "python":
                    monkeypatch.setattr(sys, "argv", arguments)
                    runpy.run_path(ROOT / arguments[0], run_name="__main__")
                    continue
                assert program == "beamsmith"
                result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert result.exit_code == 0, result.output
                printed.setdefault(arguments[0], []).append(result.stdout)
        return printed

    return run


def test_rf_engineer(follow, tmp_path):
    printed = follow("rf-engineer.md")
    assert "too thin" not in printed["fit"][0]
    assert "is better" in printed["compare"][0]
    assert "Deploy it" in printed["adapt"][-1]
    assert "Estimated from held-back reports" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_researcher(follow, tmp_path):
    printed = follow("researcher.md")
    assert "Fit to exact channels" in printed["evaluate"][0]
    assert json.loads(printed["evaluate"][1])["verdict"] == "worse"
    assert list((tmp_path / "study").glob("*.html"))


def test_network_planner(follow, tmp_path):
    printed = follow("network-planner.md")
    assert "first-feasible" in printed["network"][0]
    assert "kWh" in printed["energy"][0]
    watts = np.genfromtxt(tmp_path / "day" / "power.csv", delimiter=",", skip_header=1)[:, 2:]
    always_on, adaptive = watts.T
    assert ((always_on >= 6 * 90) & (always_on <= 6 * 260)).all()
    assert (adaptive < always_on).all()
    assert (tmp_path / "energy.html").exists()
