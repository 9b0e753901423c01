"""CPU time and peak memory of importing a DeepMIMO scenario as a whole process, and the time of a second call.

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
import pathlib, time
job()
start = time.process_time()
job()
pathlib.Path("again.txt").write_text(f"{time.process_time() - start:.2f}")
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


def measure(label: str, line: list[str], folder: Path, again: str = "") -> None:
    cost = timing.run(line, folder)
    print(f"| {label} | {cost.cpu_s:.2f} | {1000 * cost.peak_gb:.0f} | {again} |", flush=True)


def measure_script(label: str, python: str, script: str, folder: Path) -> None:
    timing.run([python, "-c", script + AGAIN], folder)
    measure(label, [python, "-c", script + "job()"], folder, (folder / "again.txt").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deepmimo-python")
    peer = parser.parse_args().deepmimo_python
    rng = np.random.default_rng(0)
    print("| Job | CPU seconds | Peak MB | Second call (CPU s) |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_scenario(folder / "deepmimo_scenarios" / "site", 50_000, rng)
        line = [*timing.BEAMSMITH, "channels", "deepmimo_scenarios/site", "--array", "1x32", "-o", "site.npz"]
        measure("`channels`: DeepMIMO v4, 50,000 users × 10 rays", line, folder)
        measure_script("The same, to matrices of 32 subcarriers × 32 elements", sys.executable, OUR_CHANNELS, folder)
        if peer:
            measure_script("The same matrices from the deepmimo package", peer, THEIR_CHANNELS, folder)


if __name__ == "__main__":
    main()
