"""Map one mast's path gain in Canary Wharf beside Sionna RT's RadioMapSolver: CPU time against error.

Both get the triangles, mast and settings of `raytrace_sionna.py`, and a square of 400 m in cells of 2 m. A cell's true
value is its mean of Σ|gain|², which is what Sionna estimates. beamsmith traces the cells' centres, as `coverage` does.
The converged map is beamsmith's at 8 × 8 points a cell, in a sample of the cells that lie wholly outdoors. Errors are
in dB, where the converged gain is above a floor to which both maps are clipped.

With diffraction the two tracers model different rays, so each is judged by its own finest run. That favours Sionna,
whose finest run has not converged and shares its gaps.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from raytrace_sionna import DEPTH, FREQUENCY_HZ, MAP, MAST_M, canary_wharf, sionna_scene, write_task

SIDE_M, CELL_M, HEIGHT_M = 400.0, 2.0, 1.5
JUDGED_CELLS, POINTS_PER_SIDE = 1000, 8
FLOOR_DB = -140.0  # 60 dBm of EIRP then meets the noise of 400 MHz
SAMPLES = {False: (1e6, 3e6, 1e7, 3e7, 1e8), True: (1e6, 1e7, 3e7, 1e8)}


def sionna_maps(folder, most_samples):
    import drjit
    import sionna.rt as rt

    scene, solver, results = sionna_scene(folder), rt.RadioMapSolver(), {}
    plane = {"center": [0, 0, HEIGHT_M], "orientation": [0, 0, 0], "size": [SIDE_M] * 2, "cell_size": [CELL_M] * 2}
    for diffraction, counts in SAMPLES.items():
        rays = {"max_depth": DEPTH, "refraction": False, "diffraction": diffraction}
        for count in (counts[0], *(count for count in counts if count <= most_samples)):  # the first warms up
            started = time.process_time()
            gain = solver(scene, samples_per_tx=int(count), **plane, **rays).path_gain.numpy()
            drjit.sync_thread()
            results[f"{diffraction} {count:.0f}"] = np.append(gain.ravel(), time.process_time() - started)
    np.savez(folder / "maps.npz", **results)


def our_gains(scene, ground_m, diffraction):
    """Return the power that a vertical antenna sends to both polarisations at these points, and the CPU seconds."""
    from beamsmith.channel.raytrace.tracer import Propagation, Tracer

    started = time.process_time()
    tracer = Tracer(scene, MAST_M, HEIGHT_M, Propagation(FREQUENCY_HZ, DEPTH, diffraction))
    paths = tracer.paths(np.column_stack([ground_m, np.full(len(ground_m), HEIGHT_M)]))
    gains = np.bincount(paths.user_of_ray, (np.abs(paths.gain[:, :, 0]) ** 2).sum(axis=1), paths.users)
    return gains, time.process_time() - started


def row(rays, tracer, seconds, gains, converged):
    found_db, true_db = (10 * np.log10(np.maximum(each, 10 ** (FLOOR_DB / 10))) for each in (gains, converged))
    errors_db = np.abs(found_db - true_db)[true_db > FLOOR_DB]
    median, p90 = np.percentile(errors_db, (50, 90))
    print(f"| {rays} | {tracer} | {seconds:.2f} s | {errors_db.mean():.2f} | {median:.2f} | {p90:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sionna-python", help="an interpreter that has Sionna RT 2.2")
    parser.add_argument("--most-samples", type=float, default=1e8, help="Sionna's largest run")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return sionna_maps(options.child, options.most_samples)
    if not MAP.exists():
        return print(f"Skipped: {MAP} is absent.")
    theirs = {}
    if options.sionna_python:
        with tempfile.TemporaryDirectory() as name:
            write_task(folder := Path(name))
            line = [options.sionna_python, __file__, "--child", name, "--most-samples", str(options.most_samples)]
            subprocess.run(line, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, check=True)
            theirs = dict(np.load(folder / "maps.npz"))

    def square(side_m, count):
        steps = ((np.arange(count) + 0.5) / count - 0.5) * side_m
        return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)

    city, scene = canary_wharf()
    centres = square(SIDE_M, round(SIDE_M / CELL_M))
    raised = np.column_stack([centres, np.full(len(centres), HEIGHT_M)])
    outdoors = np.flatnonzero(~city.indoors(raised))
    judged = np.random.default_rng(0).choice(np.flatnonzero(~city.indoors(raised, CELL_M)), JUDGED_CELLS, replace=False)
    our_gains(scene, centres[judged[:1]], True)
    print(f"{len(outdoors):,} of {len(centres):,} cells are outdoors.\n")
    print("| Rays | Tracer | CPU time | Mean error, dB | Median | 90th percentile |\n|---|---|---|---|---|---|")
    for diffraction, rays in (False, "specular"), (True, "with diffraction"):
        fine = (centres[judged, None] + square(CELL_M, POINTS_PER_SIDE)).reshape(-1, 2)
        converged = our_gains(scene, fine, diffraction)[0].reshape(len(judged), -1).mean(axis=1)
        for side in 1, 2:
            points = (centres[outdoors, None] + square(CELL_M, side)).reshape(-1, 2)
            gains, seconds = our_gains(scene, points, diffraction)
            gains = gains.reshape(len(outdoors), -1).mean(axis=1)[np.searchsorted(outdoors, judged)]
            row(rays, f"beamsmith, {side} × {side} points a cell", seconds, gains, converged)
        runs = {int(key.split()[1]): run for key, run in theirs.items() if key.startswith(str(diffraction))}
        if diffraction and runs:
            converged = runs.pop(max(runs))[judged]
        for count, run in runs.items():
            row(rays, f"Sionna RT, {count / 1e6:g} million samples", run[-1], run[judged], converged)
    return None


if __name__ == "__main__":
    main()
