"""The cache of machine code, on a copy of `core` with two kernels of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from filelock import FileLock, Timeout
from numba.core.caching import NullCache

import beamsmith
from beamsmith.core.compiled import awaits_caching, kernel
from beamsmith.core.source import SOURCE_AT_START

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


def result_and_hits(package, before="", after="", **environment):
    script = (
        f"from beamsmith.outer import outer\n{before}\nprint(outer(1), len(outer.compiled.stats.cache_hits))\n{after}"
    )
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.check_output(
        [sys.executable, "-c", script], cwd=package.parent, env=environment, text=True
    ).split()


def test_a_change_in_another_file_or_a_damaged_cache_compiles_again(package):
    assert result_and_hits(package, before="import sys; assert 'numba' not in sys.modules") == ["4", "0"]
    (package / "inner.py").write_text(INNER.format(10), encoding="utf-8")
    assert result_and_hits(package) == ["22", "0"]
    for file in package.rglob("*.nbc"):
        file.write_bytes(b"")
    assert result_and_hits(package) == ["22", "0"]
    without_the_compiler = "import sys; assert 'scipy.linalg' not in sys.modules"
    assert result_and_hits(package, after=without_the_compiler) == ["22", "1"]


def test_kernels_run_with_nowhere_to_cache_them(package):
    blocked = package / "__pycache__"
    blocked.touch()
    assert result_and_hits(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["4", "0"]
    assert not list(package.parent.rglob("*.nbc"))


def test_a_caller_runs_its_own_copy_of_a_kernel_whatever_was_compiled_before():
    """A weak copy would give way to the callee's own code, which may round differently, in the run that compiles it."""
    inner = kernel(lambda values: (values + 0).sum())
    outer = kernel(lambda values: inner(values) + inner(values[1:]))
    outer.compiled._cache = NullCache()
    assert outer(np.arange(3.0)) == 6
    (code,) = outer.compiled.inspect_llvm().values()
    assert "define linkonce_odr" not in code


def test_a_callee_is_compiled_once_for_all_literals_and_widths_of_integer():
    inner = kernel(lambda number: 2 * number)
    outer = kernel(lambda narrow: inner(1) + inner(2) + inner(narrow))
    outer.compiled._cache = NullCache()
    assert outer(np.int32(2**30)) == 6 + 2**31
    assert len(inner._callee.signatures) == 1


def test_code_is_not_cached_once_the_source_has_changed_under_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("beamsmith.core.kernel_cache.source_digest", lambda: "edited")
    first, second = (kernel(lambda number: number + 1) for _ in range(2))
    assert first(1) == 2
    assert awaits_caching(first)
    monkeypatch.setattr("beamsmith.core.kernel_cache.source_digest", lambda: SOURCE_AT_START)
    assert second(1) == 2
    assert not awaits_caching(first)


def test_a_kernel_is_locked_only_while_it_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    compiled, signature = kernel(lambda number: number + 1).compiled, (numba.int64,)
    with compiled._cache.turn_at(signature, compiled.targetctx):
        (file,) = tmp_path.rglob("*.lock")
        with pytest.raises(Timeout):
            FileLock(file).acquire(timeout=0)
        monkeypatch.setattr("beamsmith.core.kernel_cache._LONGEST_WAIT_S", 0)
        assert compiled(1) == 2, "a holder that never ends must not stop the others"
    with compiled._cache.turn_at(signature, compiled.targetctx), FileLock(file, timeout=0):
        pass
