import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from typer.testing import CliRunner

from beamsmith.cli import app

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"

collect_ignore = ["released/5da00b2", "codebook/ns3_peer.py"]

os.environ["BEAMSMITH_OVERPASS_URL"] = "disabled"  # no test may reach a real map server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="package")
def shared_data():
    """Data made by others, which the project may not ship."""
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the reference data ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def trace_cache(tmp_path_factory):
    """Tests share their traces with each other, and leave the user's own cache alone."""
    os.environ["BEAMSMITH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def command(tmp_path):
    """Run `beamsmith` as a process in a scratch folder."""

    def run(*arguments):
        line = [sys.executable, "-m", "beamsmith", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def scheduler(tmp_path):
    """The address of a real Dask cluster of two workers, on loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "worker_dashboard_address": None}
    options |= {
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": str(tmp_path),
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a page's `sh` and `python` blocks in an empty folder, and return what each `beamsmith` command printed.

    A block whose fence also names a file is written to that file. Scripts are found under `root`.
    """
    monkeypatch.chdir(tmp_path)

    def run(page, root=ROOT):
        printed = {}
        text = page.read_text(encoding="utf-8")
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
                    runpy.run_path(root / arguments[0], run_name="__main__")
                    continue
                assert program == "beamsmith"
                result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert result.exit_code == 0, result.output
                printed.setdefault(arguments[0], []).append(result.stdout)
        return printed

    return run
