"""The time and memory of `beamsmith evaluate` as a whole process, warm, on geometric sites with a 1x32 array."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.storage import write_channels
from beamsmith.codebook.steering import steering_codebook
from beamsmith.codebook.storage import write_codebook

ARRAY = AntennaArray.parse("1x32")


def run(folder, *options):
    started = time.perf_counter()
    line = [sys.executable, "-m", "beamsmith", "evaluate", "codebook.json", "site.npz", *options]
    process = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(line)} failed")
    return f"{time.perf_counter() - started:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1024:.0f}"


def main():
    print("| Users | Options | Seconds | CPU seconds | Memory (MB) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_codebook(steering_codebook(ARRAY, 8, 3), Path(folder, "codebook.json"))
        for users in (2000, 100_000):
            write_channels(geometric_site(ARRAY, users, np.random.default_rng(0)), Path(folder, "site.npz"))
            if users == 2000:
                run(folder, "--report", "report.html")  # fills the cache of compiled kernels
            for options in ([], ["--baselines"], ["--report", "report.html"]):
                print(f"| {users:,} | {' '.join(options[:1]) or 'none'} | {run(folder, *options)} |", flush=True)


if __name__ == "__main__":
    main()
