"""CPU time and peak memory of turning a DeepMIMO scenario, with 10 rays a user, into matrices of 32 × 32.

`--deepmimo-python PATH` adds the deepmimo package on the same scenario.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import timing

OUR_CHANNELS = """
from beamsmith.channel.options import ChannelOptions, SourceOptions
from beamsmith.workflows.channels import import_channels
layout, options = ChannelOptions("1x32", bandwidth_hz=50e6), SourceOptions(subcarriers=32)
def job():
    import_channels("deepmimo_scenarios/site", layout=layout, options=options).channels.response()
"""
THEIR_CHANNELS = """
import deepmimo, numpy as np
settings = deepmimo.ChannelParameters()
settings.bs_antenna.shape = np.array([32, 1])
settings.ofdm.subcarriers, settings.ofdm.selected_subcarriers, settings.ofdm.bandwidth = 32, np.arange(32), 50e6
def job():
    deepmimo.load("site").compute_channels(settings)
"""
AGAIN = """
import time
job()
start = time.process_time()
job()
print(time.process_time() - start)
"""


def write_scenario(folder: Path, users: int, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True)
    sets = [{"id": 0, "is_tx": False, "is_rx": True, "num_points": users}]
    sets += [{"id": 1, "is_tx": True, "is_rx": False, "num_points": 1}]
    params = {"rt_params": {"frequency": 28e9}, "scene": {"num_scenes": 1}, "materials": {}}
    (folder / "params.json").write_text(json.dumps(params | {"txrx_sets": {f"txrx_set_{s['id']}": s for s in sets}}))
    (folder / "objects.json").write_text("[]")
    limits = {"power": (-120, -80), "phase": (-180, 180), "delay": (0, 5e-7), "aod_az": (-60, 60), "aod_el": (60, 120)}
    limits |= {"aoa_az": (-180, 180), "aoa_el": (60, 120), "inter": (1, 1)}
    matrices = {key: rng.uniform(*ends, (users, 10)) for key, ends in limits.items()}
    for key, values in (matrices | {"rx_pos": rng.random((users, 3)), "tx_pos": np.ones((1, 3))}).items():
        np.savez(folder / f"{key}_t001_tx000_r000.npz", **{key: values.astype(np.float32)})


def measure(python: str, script: str, folder: Path, repeats: int) -> tuple[float, float, float]:
    """Return the least CPU seconds of a whole process and of a second call, and the peak in GB."""
    second_calls_s = [
        float(timing.run([python, "-c", script + AGAIN], folder).output.split()[-1]) for _ in range(repeats)
    ]
    costs = [timing.run([python, "-c", script + "job()"], folder) for _ in range(repeats)]
    return min(cost.cpu_s for cost in costs), min(second_calls_s), costs[0].peak_gb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deepmimo-python")
    parser.add_argument("--users", type=int, nargs="+", default=[50_000, 200_000])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    print("| Users | Program | Whole process (CPU s) | Second call (CPU s) | Peak (GB) |\n|---|---|---|---|---|")
    for users in options.users:
        with tempfile.TemporaryDirectory() as name:
            folder, row = Path(name), "| {:,} | {} | {:.2f} | {:.2f} | {:.2f} |".format
            write_scenario(folder / "deepmimo_scenarios" / "site", users, np.random.default_rng(0))
            ours = measure(sys.executable, OUR_CHANNELS, folder, options.repeats)
            print(row(users, "beamsmith", *ours), flush=True)
            if options.deepmimo_python:
                theirs = measure(options.deepmimo_python, THEIR_CHANNELS, folder, options.repeats)
                print(row(users, "deepmimo", *theirs))
                print(row(users, "Ratio", *np.divide(theirs, ours)), flush=True)


if __name__ == "__main__":
    main()
