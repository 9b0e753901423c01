"""Time a whole process."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BEAMSMITH = [sys.executable, "-m", "beamsmith"]


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_gb: float
    output: str


def run(line: list, folder: Path | str, environment: dict[str, str] | None = None, allowed: tuple = (0,)) -> Cost:
    """Run a command that must exit with an `allowed` status. `environment` is added to this process's."""
    started = time.perf_counter()
    env = os.environ | (environment or {})
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would parse its source anew, as no user's does
    with subprocess.Popen(
        list(map(str, line)), cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in allowed:
        sys.exit(f"{' '.join(map(str, line))} failed")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, output)
