"""Time `beamsmith coverage` as a process: the reference city at 2 m, and generated cities of up to 1,000 sectors.

python benchmarks/coverage_speed.py [reference] [scale] [--sectors 108 324 1000] [--step 10] [--workers 2]

Memory is the peak of all the command's processes together, less the stored rays that are only mapped from disk.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from timing import BEAMSMITH

from beamsmith.io.gis import write_geojson

REFERENCE = Path(__file__).parents[2] / "shared" / "data" / "city" / "canarywharf.toml"
ORIGIN = (48.0, 11.0)
PITCH_M = 70


def memory_gb(pid):
    """Add up a process and its descendants, on Linux."""
    try:
        status = Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()
        children = [
            child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
    except OSError:
        return 0.0
    return (int(status[0]) / 1e6 if status else 0.0) + sum(map(memory_gb, children))


def measure(label, scenario, step_m, folder, workers):
    line = [*BEAMSMITH, "coverage", str(scenario), "--step", str(step_m), "--json", "-o", f"{folder}/maps"]
    line += ["--workers", str(workers)] * bool(workers)
    before, started, peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0.0
    with subprocess.Popen(line, env=os.environ | {"BEAMSMITH_CACHE": folder}, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            peak_gb = max(peak_gb, memory_gb(process.pid))
            time.sleep(0.1)
        result = json.loads(process.stdout.read())
    wall_s, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    stored_gb = sum(file.stat().st_size for file in Path(folder, "rays").iterdir()) / 1e9
    print(
        f"| {label} | {result['sectors']:,} | {result['points']:,} | {wall_s:.0f} s | {cpu_s:.0f} s "
        f"| {3 * cpu_s / result['sectors']:.2f} s | {peak_gb:.2f} GB | {stored_gb:.2f} GB |",
        flush=True,
    )


def write_city(folder, sectors):
    """Write square blocks with a mast at every other crossing. The map reaches 600 m beyond the masts, so that every
    mast has the same work whatever their number."""
    masts, rng = -(-sectors // 3), np.random.default_rng(0)
    side = int(np.ceil(masts**0.5))
    corners = [(x, y) for x in range(-9, 2 * side + 8) for y in range(-9, 2 * side + 8)]
    margins_m, heights_m = rng.uniform(7, 13, (len(corners), 4)), rng.lognormal(np.log(24), 0.45, len(corners))
    blocks = shapely.box(
        *(PITCH_M * np.array([(x, y, x + 1, y + 1) for x, y in corners]) + margins_m * (1, 1, -1, -1)).T
    )
    tags = ({"building": "yes", "height": round(height_m)} for height_m in heights_m.clip(12, 70))
    write_geojson(Path(folder, "map.geojson"), zip(blocks, tags, strict=True), ORIGIN)
    rows = [
        f"M{mast},{2 * PITCH_M * (mast % side)},{2 * PITCH_M * (mast // side)},{(mast * 40 + 120 * turn) % 360}\n"
        for mast in range(masts)
        for turn in range(3)
    ]
    Path(folder, "sites.csv").write_text("site,x_m,y_m,bearing_deg\n" + "".join(rows[:sectors]))
    text = f'base = "city"\n[layout]\nmap = "map.geojson"\nsites = "sites.csv"\norigin = {list(ORIGIN)}\n'
    Path(folder, "city.toml").write_text(text)
    return Path(folder, "city.toml")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["reference", "scale"])
    parser.add_argument("--sectors", type=int, nargs="+", default=[108, 324, 1000])
    parser.add_argument("--step", type=float, default=10)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:  # compiles
        environment = os.environ | {"BEAMSMITH_CACHE": folder}
        subprocess.run(
            [*BEAMSMITH, "coverage", "city", "--step", "40"], env=environment, capture_output=True, check=True
        )
    print(
        "| Work | Sectors | Points | Time | CPU time | For each mast | Peak memory | Rays on disk |\n"
        + "|---" * 8
        + "|"
    )
    if "reference" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            for label in "Canary Wharf at 2 m", "The same again, from stored rays":
                measure(label, REFERENCE, 2, folder, options.workers)
    for sectors in options.sectors if "scale" in options.parts else ():
        with tempfile.TemporaryDirectory() as folder:
            measure(
                f"Generated, at {options.step:g} m", write_city(folder, sectors), options.step, folder, options.workers
            )


if __name__ == "__main__":
    main()
