"""Time every command and its Python function. A whole run rewrites the table in docs/benchmarks.md."""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from timing import BEAMSMITH, run
from workloads import SIZES, WORKLOADS, clear_outputs, write_inputs

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
HEADER = (
    "| Command | Input | Cold (s) | Warm (s) | CPU (s) | Peak (GB) | Function, first call (s) | Again (s) |\n"
    "|---|---|---|---|---|---|---|---|"
)
_REPEAT_BELOW_S = 5


def time_function(name: str, size: str) -> None:
    """Print the time of the first call, which imports and loads kernels, and then of a second."""
    for _ in range(2):
        clear_outputs(Path())
        started = time.perf_counter()
        WORKLOADS[name].call(SIZES[size])
        print(seconds := time.perf_counter() - started)
        if seconds > _REPEAT_BELOW_S * 4:
            break


def row(name: str, size: str, folder: Path, cache: dict[str, str], cold: bool) -> str:
    workload = WORKLOADS[name]

    def command():
        clear_outputs(folder)
        return run([*BEAMSMITH, *workload.line(SIZES[size]).split()], folder, cache, allowed=(0, 3, 4))

    cold_s = f"{command().wall_s:.1f}" if cold else ""
    warm = command()
    if warm.wall_s < _REPEAT_BELOW_S:
        warm = min(warm, command(), key=lambda cost: cost.wall_s)
    calls = run([sys.executable, __file__, "--function", name, size], folder, cache).output.split()
    first_s, again_s = [*(f"{float(seconds):.2f}" for seconds in calls), ""][:2]
    costs = f"{cold_s} | {warm.wall_s:.2f} | {warm.cpu_s:.2f} | {warm.peak_gb:.2f} | {first_s} | {again_s}"
    return f"| `{name}` | {workload.describe(SIZES[size])} | {costs} |"


def table(names: list[str], sizes: list[str], cold: bool, root: Path):
    yield HEADER
    start_up = min((run([*BEAMSMITH, "--help"], root) for _ in range(5)), key=lambda cost: cost.wall_s)
    yield f"| `--help` | | | {start_up.wall_s:.2f} | {start_up.cpu_s:.2f} | {start_up.peak_gb:.2f} | | |"
    for index, name in enumerate(names):
        cache = {"NUMBA_CACHE_DIR": str(root / f"compiled-{index}")} if cold else {}
        for order, size in enumerate(size for size in WORKLOADS[name].sizes if size in sizes):
            if not (folder := root / size).exists():
                folder.mkdir()
                run([sys.executable, __file__, "--inputs", size], folder)
            yield row(name, size, folder, cache, cold and not order)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="time this command; may be repeated")
    parser.add_argument("--size", choices=SIZES, action="append", help="time only this size; may be repeated")
    parser.add_argument("--warm", action="store_true", help="keep the compiled kernels, and skip the cold runs")
    parser.add_argument("--inputs", help=argparse.SUPPRESS)
    parser.add_argument("--function", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inputs:
        return write_inputs(SIZES[given.inputs])
    if given.function:
        return time_function(*given.function)
    lines = []
    with tempfile.TemporaryDirectory() as root:
        for line in table(given.only or list(WORKLOADS), given.size or list(SIZES), not given.warm, Path(root)):
            print(line, flush=True)
            lines.append(line)
    if not (given.only or given.size or given.warm):
        print(f"Measured on {os.cpu_count()} cores. Check that {PAGE} names this machine.")
        marked = r"(?s)(<!-- suite -->\n).*(<!-- end of suite -->)"
        page = re.sub(marked, lambda old: old[1] + "\n".join(lines) + "\n" + old[2], PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(page, encoding="utf-8")
    return None


if __name__ == "__main__":
    main()
