import time
from functools import partial

from beamsmith.core import executors


def test_spare_work_runs_beside_the_block_and_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "thread_count", lambda: 2)
    with executors.meanwhile((tmp_path / "done").touch):
        deadline = time.monotonic() + 120
        while not (tmp_path / "done").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    assert (tmp_path / "done").exists()
    started = time.monotonic()
    with executors.meanwhile(partial(time.sleep, 600)):
        pass
    assert time.monotonic() - started < 300
