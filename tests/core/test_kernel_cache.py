"""The cache of machine code, on a copy of `core` with two kernels of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.caching import NullCache

import beamsmith
from beamsmith.core.compiled import kernel

INNER = "from beamsmith.core.compiled import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
OUTER = (
    "from beamsmith.core.compiled import kernel\nfrom beamsmith.inner import inner\n"
    "@kernel\ndef outer(x):\n    return 2 * inner(x)\n"
)


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "beamsmith"
    shutil.copytree(Path(beamsmith.__file__).parent / "core", folder / "core", ignore=shutil.ignore_patterns("__pyc*"))
    for name, text in {"__init__": "", "inner": INNER.format(1), "outer": OUTER}.items():
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    return folder


def result_and_hits(package, **environment):
    script = "from beamsmith.outer import outer; print(outer(1), sum(outer.stats.cache_hits.values()))"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.check_output(
        [sys.executable, "-c", script], cwd=package.parent, env=environment, text=True
    ).split()


def test_a_change_in_another_file_or_a_damaged_cache_compiles_again(package):
    assert result_and_hits(package) == ["4", "0"]
    (package / "inner.py").write_text(INNER.format(10), encoding="utf-8")
    assert result_and_hits(package) == ["22", "0"]
    for file in package.rglob("*.nb[ic]"):
        file.write_bytes(b"")
    assert result_and_hits(package) == ["22", "0"]
    assert result_and_hits(package) == ["22", "1"]


def test_kernels_run_with_nowhere_to_cache_them(package):
    blocked = package / "__pycache__"
    blocked.touch()
    assert result_and_hits(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["4", "0"]
    assert not list(package.parent.rglob("*.nbi"))


def test_a_caller_runs_its_own_copy_of_a_kernel_whatever_was_compiled_before():
    """A weak copy would give way to the callee's own code, which may round differently, in the run that compiles it."""
    inner = kernel(lambda values: (values + 0).sum())
    outer = kernel(lambda values: inner(values) + inner(values[1:]))
    outer._cache = inner._cache = NullCache()
    assert outer(np.arange(3.0)) == 6
    (code,) = outer.inspect_llvm().values()
    assert "define internal" in code
    assert "define linkonce_odr" not in code
