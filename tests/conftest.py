import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

os.environ["BEAMSMITH_OVERPASS_URL"] = "disabled"  # no test may reach a real map server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="package")
def shared_data():
    """Data made by others, which the project may not ship."""
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the reference data ../shared/data is absent")
    return SHARED_DATA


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
