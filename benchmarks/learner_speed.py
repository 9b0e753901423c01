"""Time and peak memory of `fit` as a whole process and as a function, of `--help`, and of a first `demo`."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import BEAMSMITH, run

import beamsmith

# (array, users, probes, beams, uncalibrated)
CASES = [
    ("1x32", 200, 32, 8, False),
    ("1x32", 2_000, 64, 8, False),
    ("1x32", 2_000, 64, 8, True),
    ("1x32", 20_000, 64, 8, False),
    ("1x32", 100_000, 64, 8, False),
    ("1x32", 2_000, 64, 64, False),
    ("16x16", 2_000, 64, 8, False),
    ("32x32", 2_000, 128, 16, False),
]


def time_function(folder: Path, name: str, users: int, count: int, beams: int, uncalibrated: bool) -> float:
    """Write a log and its probes, and return the seconds that `fit_codebook` takes on them."""
    rng = np.random.default_rng(31)
    site = beamsmith.geometric_site(beamsmith.AntennaArray.parse(name), users, rng, subcarriers=1)
    probes = beamsmith.make_probes(name, count=count, output=folder / "probes.json")
    offsets = np.exp(2j * np.pi * rng.random(site.array.elements) * uncalibrated)
    beamsmith.write_reports(beamsmith.SimulatedRadio(site, rng).measure(probes.weights * offsets), folder / "log.csv")
    started = time.perf_counter()
    beamsmith.fit_codebook(folder / "log.csv", folder / "probes.json", beamsmith.Goal(beams))
    return time.perf_counter() - started


def main() -> None:
    print("| Work | Command (s) | CPU (s) | Peak (GB) | Function (s) |\n|---|---|---|---|---|")
    # A child's peak memory starts from its parent's, so the functions run in a worker.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as worker:
        folder = Path(name)

        def row(label: str, cost, function: str = "") -> None:
            print(f"| {label} | {cost.wall_s:.2f} | {cost.cpu_s:.2f} | {cost.peak_gb:.2f} | {function} |", flush=True)

        row("`--help`", min((run([*BEAMSMITH, "--help"], folder) for _ in range(5)), key=lambda cost: cost.wall_s))
        cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
        for label in "`demo`, first run", "`demo`, again":
            row(label, run([*BEAMSMITH, "demo"], folder, cache))
        worker.submit(time_function, folder, *CASES[0]).result()  # loads the compiled code
        for array, users, count, beams, uncalibrated in CASES:
            function_s = worker.submit(time_function, folder, array, users, count, beams, uncalibrated).result()
            cost = run([*BEAMSMITH, "fit", "log.csv", "--probes", "probes.json", "--beams", beams], folder)
            label = f"`fit`, {array}{', uncalibrated' * uncalibrated}, {users:,} users × {count} probes, {beams} beams"
            row(label, cost, f"{function_s:.2f}")


if __name__ == "__main__":
    main()
