"""The time and memory of `beamsmith evaluate` as a whole process, warm, on geometric sites with a 1x32 array."""

import tempfile
from pathlib import Path

import numpy as np
import timing

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.storage import write_channels
from beamsmith.codebook.steering import steering_codebook
from beamsmith.codebook.storage import write_codebook

ARRAY = AntennaArray.parse("1x32")


def run(folder, *options):
    cost = timing.run([*timing.BEAMSMITH, "evaluate", "codebook.json", "site.npz", *options], folder)
    return f"{cost.wall_s:.1f} | {cost.cpu_s:.1f} | {1000 * cost.peak_gb:.0f}"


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
