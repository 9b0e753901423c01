import itertools
import json
import logging
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from beamsmith.core import extras
from beamsmith.core.arrays import complex_normal, from_db, starts_of, take_runs, to_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import BeamsmithError, InputError, check_range
from beamsmith.core.files import check_format, check_writable, reading, to_json, write_npz, write_text, writing
from beamsmith.core.intervals import block_bootstrap, mean_interval
from beamsmith.core.progress import progress


def test_decibels():
    assert to_db([100, 0]).tolist() == [20, -np.inf]
    assert from_db(-30) == pytest.approx(1e-3)


def test_complex_noise_is_circular_with_unit_power(rng):
    noise = complex_normal(rng, (100_000,))
    assert np.mean(abs(noise) ** 2) == pytest.approx(1, abs=0.02)
    assert abs(np.mean(noise**2)) < 0.02


@given(st.lists(st.integers(0, 4), min_size=1), st.lists(st.integers(0, 99)))
def test_ragged_selection_matches_lists(counts, picks):
    runs = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
    chosen = np.array(picks, int) % len(counts)
    starts, rows = take_runs(starts_of(counts), chosen)
    assert [rows[a:b].tolist() for a, b in itertools.pairwise(starts)] == [runs[i].tolist() for i in chosen]


@given(st.integers(0, 50), st.integers(0, 60))
def test_threads_cover_every_chunk_in_order(count, size):
    parts = map_threads(lambda part: list(range(count))[part], chunks(count, size))
    assert [item for part in parts for item in part] == list(range(count))


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda x: 1 / x, [1, 0, 2])


@pytest.mark.parametrize("value", [-1, 11, float("nan")])
def test_range_check_refuses(value):
    with pytest.raises(InputError, match="size must be between 0 and 10"):
        check_range("size", value, 0, 10)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(BeamsmithError, match=r"training needs the neural extra.*pip install"):
        extras.require_extra("neural", "training")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.txt"
    write_text(target, "old")

    def fail_midway():
        with writing(target) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(mode, tmp_path):
    (target := tmp_path / "out.txt").touch()
    target.chmod(mode)
    write_text(target, "new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", mode)


def test_reading_names_the_file_and_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"gone\.json.*No such file"), reading(tmp_path / "gone.json", "JSON"):
        pass
    write_text(tmp_path / "bad.json", "{\n,")
    with pytest.raises(InputError, match=r"bad\.json.*line 2"), reading(tmp_path / "bad.json", "JSON") as file:
        json.loads(file.read_text())


def test_outputs_that_would_do_harm_are_refused(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("x")
    check_writable(tmp_path / "new" / "out.csv", source, None)
    for output, cause in [(tmp_path / "a" / ".." / "in.csv", "two"), (tmp_path, "folder"), (source / "x", "folder")]:
        with pytest.raises(InputError, match=cause):
            check_writable(output, source)


def test_stored_files_are_strict_json_and_never_pickle(tmp_path):
    assert json.loads(to_json([np.arange(2), np.float32(0.5), Path("a")])) == [[0, 1], 0.5, "a"]
    with pytest.raises(ValueError, match="JSON"):
        to_json(float("nan"))
    with pytest.raises(ValueError, match="pickle"):
        write_npz(tmp_path / "a.npz", {"x": np.array([{}])})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "version", "cause"), [("other", 1, "format"), ("ours", 3, "upgrade"), ("ours", None, "whole number")]
)
def test_other_formats_and_newer_versions_are_refused(name, version, cause):
    check_format({"format": "ours", "version": 1}, "ours", 2)
    with pytest.raises(InputError, match=cause):
        check_format({"format": name, "version": version}, "ours", 2)


def test_mean_interval_matches_scipy(rng):
    samples = rng.normal(size=7)
    assert mean_interval(samples).ci95 == pytest.approx(tuple(stats.ttest_1samp(samples, 0).confidence_interval()))
    assert mean_interval([1.0]).ci95 is None


def test_block_bootstrap_covers_the_truth_when_neighbours_are_copies(rng):
    blocks = np.arange(30).repeat(10)
    ends = np.array([block_bootstrap(rng.normal(size=30)[blocks], blocks, rng).ci95 for _ in range(400)])
    assert 0.91 <= np.mean((ends[:, 0] < 0) & (ends[:, 1] > 0)) <= 0.98


def test_progress_logs_the_time_left_without_the_slow_first_step(monkeypatch, caplog):
    clock = iter([0, 60, 61, 80])
    with caplog.at_level(logging.INFO, "beamsmith"), monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(clock))
        with progress("Work", 10) as advance:
            for _ in range(3):
                advance(1)
    assert caplog.messages == ["Work: 1 of 10", "Work: 3 of 10, about 0:01:10 left"]


def test_blas_stays_on_one_thread_until_the_last_holder_leaves():
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info())

    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == 1
        assert threads() == 2
