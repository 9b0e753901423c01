"""Time TR 38.901 channel generation, stage by stage, and beside Sionna if `--sionna-python` is given.

Both make the same thing: UMa V16.1 impulse responses at 28 GHz between 57 sectors and 57 outdoor users, with path loss
and shadowing, from a 4 × 4 panel of ±45° Table 7.3-1 elements to one antenna. Each runs warm, in its own process.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time

import numpy as np

SECTORS = USERS = 57
FREQUENCY_HZ = 28e9


def layout():
    """Return the sectors' positions and azimuths, and the users' positions."""
    rng = np.random.default_rng(0)
    turns = np.exp(1j * np.pi / 3 * np.arange(6))
    sites = 500 * np.concatenate([[0], turns, 2 * turns, (1 + turns[1]) * turns]).repeat(3)
    azimuths = np.radians(np.tile([30.0, 150.0, 270.0], SECTORS // 3))
    users = sites + rng.uniform(35, 250, USERS) * np.exp(1j * (azimuths + rng.uniform(-1, 1, USERS)))
    masts_m = np.column_stack([sites.real, sites.imag, np.full(SECTORS, 25.0)])
    return masts_m, azimuths, np.column_stack([users.real, users.imag, np.full(USERS, 1.5)])


def best_of(repeats, work):
    """Return the least CPU seconds of `work` after one call to warm up, and its result."""
    seconds = []
    for _ in range(1 + repeats):
        result = None  # so that two results never count toward peak memory
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return min(seconds[1:]), result


def ours():
    from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
    from beamsmith.antenna.geometry import Orientation
    from beamsmith.channel.response import impulse_response
    from beamsmith.channel.tr38901.clusters import draw_clusters
    from beamsmith.channel.tr38901.links import draw_links
    from beamsmith.channel.tr38901.model import Model
    from beamsmith.channel.tr38901.rays import draw_paths
    from beamsmith.channel.tr38901.users import Users

    masts_m, azimuths, users_m = layout()
    panel, rng = AntennaArray.parse("4x4x2", element="tr38901"), np.random.default_rng(0)
    rotations = np.array([Orientation(azimuth).rotation for azimuth in np.degrees(azimuths)])

    def large_scale():
        return draw_links(Model("uma", FREQUENCY_HZ), Users(users_m), masts_m, rng)

    def everything():
        links = large_scale()
        return impulse_response(draw_paths(draw_clusters(links)), panel, rotations[links.site], SINGLE_ANTENNA)

    return {
        "large scale only": best_of(5, large_scale)[0],
        "to clusters": best_of(5, lambda: draw_clusters(large_scale()))[0],
        "to rays": best_of(5, lambda: draw_paths(draw_clusters(large_scale())))[0],
        "to impulse responses": best_of(5, everything)[0],
    }


def sionna():
    import torch
    from sionna.phy.channel.tr38901 import PanelArray, UMa

    torch.set_num_threads(1)
    masts_m, azimuths, users_m = layout()
    panel = PanelArray(4, 4, "dual", "cross", "38.901", FREQUENCY_HZ)
    handset = PanelArray(1, 1, "single", "V", "omni", FREQUENCY_HZ)
    model = UMa(FREQUENCY_HZ, "low", handset, panel, "downlink", spec_version="16.1")
    still, facing = np.zeros((USERS, 3)), np.column_stack([azimuths, np.zeros((SECTORS, 2))])
    topology = [torch.tensor(values[None], dtype=torch.float32) for values in (users_m, masts_m, still, facing, still)]

    def everything():
        model.set_topology(*topology, torch.zeros((1, USERS), dtype=torch.bool))
        return model(1, 1.0)

    return {"to impulse responses": best_of(2, everything)[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sionna-python", help="an interpreter that has Sionna 2.2")
    parser.add_argument("--child", choices=("beamsmith", "Sionna"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        seconds = ours() if options.child == "beamsmith" else sionna()
        print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6]))
        return
    print("| Work | Links per CPU second | Peak memory |\n|---|---|---|")
    environment, whole = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}, {}
    for name, python in (("beamsmith", sys.executable), ("Sionna", options.sionna_python)):
        if python:
            output = subprocess.check_output([python, __file__, "--child", name], env=environment, text=True)
            stages, peak_gb = json.loads(output.splitlines()[-1])
            whole[name] = stages["to impulse responses"]
            for stage, seconds in stages.items():
                memory = f"{peak_gb:.2f} GB" if seconds == whole[name] else ""
                print(f"| {name}, {stage} | {SECTORS * USERS / seconds:,.0f} | {memory} |")
    if options.sionna_python:
        print(f"\nbeamsmith is {whole['Sionna'] / whole['beamsmith']:.0f} times as fast.")


if __name__ == "__main__":
    main()
