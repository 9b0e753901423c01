"""Faults of the machine that a command runs on."""

import builtins
import io
import os
import select
import subprocess
import sys

import numpy as np
import pytest

from beamsmith.core import compiled
from beamsmith.core.checkpoints import Checkpoint, CheckpointFile, parts_folder
from beamsmith.core.errors import InputError
from beamsmith.core.files import check_writable, write_npz

HOLDER = """
import sys
from beamsmith.core.checkpoints import Checkpoint, CheckpointFile, parts_folder
held = Checkpoint("journal", {}), CheckpointFile("run.npz", {})
with parts_folder("run", False, None), parts_folder(None, True, "arguments"):
    print(flush=True)
    sys.stdin.read()
"""
PARENT = """
import time
from beamsmith.core.executors import run_tasks
list(run_tasks(lambda _: print(flush=True) or time.sleep(60), [1, 2], workers=2))
"""


def started(script, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-c", script], cwd=folder, bufsize=0, **pipes)


def test_a_second_run_is_refused_before_the_first_has_saved_and_admitted_once_that_is_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    attempts = (
        lambda: Checkpoint("journal", {}),
        lambda: CheckpointFile("run.npz", {}),
        lambda: parts_folder("run", False, None).__enter__(),
    )
    with started(HOLDER, tmp_path) as first:
        assert first.stdout.readline()
        for attempt in attempts:
            with pytest.raises(InputError, match="in use by another run"):
                attempt()
        with parts_folder(None, True, "arguments") as autosaved:
            assert autosaved is None
        first.kill()
    for attempt in attempts:
        attempt()


def test_two_runs_in_one_process_cannot_mix_their_parts(tmp_path):
    first, second = Checkpoint(tmp_path, {"seed": 0}), Checkpoint(tmp_path, {"seed": 1})
    first.save("part", {"values": [0]})
    for attempt in (lambda: second.load("part"), lambda: second.save("part", {"values": [1]})):
        with pytest.raises(InputError, match="seed was 0, not 1"):
            attempt()
    assert first.load("part")["values"] == [0]


def test_a_run_that_saved_nothing_leaves_nothing(tmp_path):
    with Checkpoint(tmp_path / "new" / "parts", {}) as folder, CheckpointFile(tmp_path / "run.npz", {}) as file:
        assert folder.load("part") is file.load() is None
    assert not list(tmp_path.iterdir())


def test_numpy_2_0_stores_no_stray_array_and_the_one_it_stored_before_is_ignored(tmp_path, monkeypatch):
    def savez_2_0(file, **arrays):
        np.lib._npyio_impl._savez(file, (), arrays, False)

    monkeypatch.setattr(np, "savez", savez_2_0)
    checkpoint = Checkpoint(tmp_path, {})
    checkpoint.save("part", {"values": [1]})
    with np.load(tmp_path / "part.part.npz") as stored:
        assert list(stored) == ["values"]
    write_npz(tmp_path / "part.part.npz", {"values": [1], "allow_pickle": False})
    assert list(checkpoint.load("part")) == ["values"]


@pytest.mark.skipif(sys.platform == "win32", reason="pipes cannot be waited for")
def test_workers_end_with_a_killed_main_process(tmp_path):
    with started(PARENT, tmp_path) as parent:
        assert parent.stdout.readline() == parent.stdout.readline() == b"\n"
        parent.kill()
        assert select.select([parent.stdout], [], [], 20)[0], "the workers still hold the pipe open"
        assert parent.stdout.read() == b""


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are read from Linux's control groups")
def test_a_containers_quota_limits_the_cores(monkeypatch):
    quota, real_open, real_exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
    monkeypatch.setenv("NUMBA_NUM_THREADS", "64")
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or real_exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *a, **k: io.StringIO("300000 100000") if path == quota else real_open(path, *a, **k),
    )
    assert compiled.thread_count() == 3


def test_help_prints_in_an_encoding_without_its_characters(command, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = command("channels", "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert "--carrier-phase" in result.stdout


@pytest.mark.parametrize("name", ["{}.json", "new/{}/beams.json"])
def test_an_over_long_name_is_refused_before_the_work(tmp_path, name):
    with pytest.raises(InputError, match=r"cannot be written: .*too long"):
        check_writable(tmp_path / name.format("x" * 300))


def test_a_folder_that_cannot_be_made_is_one_line(command, tmp_path):
    (tmp_path / "file").touch()
    for folder in ("file/run", "x" * 300):
        result = command("reproduce", "sum-rate", "--quick", "-o", folder)
        [line] = result.stderr.splitlines()
        assert result.returncode == 1
        assert line.startswith(f"error: {folder}")


@pytest.mark.slow
def test_figures_are_drawn_with_no_writable_home(command, tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    for variable in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    result = command("reproduce", "network-drop", "-o", "study")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "study" / "index.html").read_text(encoding="utf-8").count("<img") == 3
