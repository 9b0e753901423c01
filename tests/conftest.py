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
