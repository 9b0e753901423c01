"""Trace Canary Wharf beside Sionna RT: the paths that each finds, and receivers per CPU second.

Both get the same triangles, mast and receivers, depth 3, concrete at 28 GHz and vertical isotropic antennas. Both
compute each path's field, and run warm on one thread, in their own process. Loading the scene is not timed, and the
work for the mast is. beamsmith is timed at its default limits, and again keeping every path, as Sionna does.
Without `--sionna-python` only beamsmith is timed.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from tr38901_speed import best_of

MAP = Path(__file__).resolve().parents[2] / "shared" / "data" / "maps" / "canarywharf.osm"
SITE_DEG, MAST_M, BEARING_DEG = (51.50375, -0.01843), (0.0, 0.0, 10.0), 200
FREQUENCY_HZ, DEPTH = 28e9, 3
RECEIVERS = {"specular": 2000, "with diffraction": 250}  # Sionna needs 4 GB for these 250
EVERY_PATH = "beamsmith, every path"
# Sionna works in single precision, which sets how closely two paths can agree.
SAME_DELAY_NS, SAME_ANGLE_DEG = 0.05, 0.1


def canary_wharf():
    from beamsmith.channel.maps.reader import read_map
    from beamsmith.channel.raytrace.scene import build_scene

    city = read_map(MAP, SITE_DEG)
    return city, build_scene(city.buildings)


def write_task(folder):
    """Write the receivers, and the scene's triangles with their normals pointing out."""
    from beamsmith.channel.raytrace.mast import Mast
    from beamsmith.channel.raytrace.users import Placement, Users, draw_users

    city, scene = canary_wharf()
    batches = draw_users(city, scene, Mast(MAST_M[2], BEARING_DEG), Placement(), np.random.default_rng(0))
    receivers = Users.concatenate([next(batches) for _ in range(4)]).positions_m
    triangles = [[(-3e3, -3e3, 0), (3e3, -3e3, 0), (3e3, 3e3, 0)], [(-3e3, -3e3, 0), (3e3, 3e3, 0), (-3e3, 3e3, 0)]]
    for x, y, dx, dy, bottom, top, *_ in scene.walls.tolist():
        corners = (x, y, bottom), (x + dx, y + dy, bottom), (x + dx, y + dy, top), (x, y, top)
        triangles += [corners[:3], (corners[0], *corners[2:])]
    for z, *plan, is_roof in scene.faces.tolist():
        corners = np.column_stack([np.reshape(plan, (3, 2)), np.full(3, z)])
        triangles.append(corners if is_roof else corners[::-1])
    vertices, faces = np.unique(np.reshape(triangles, (-1, 3)).round(4), axis=0, return_inverse=True)
    lines = [f"v {x} {y} {z}" for x, y, z in vertices] + [f"f {a} {b} {c}" for a, b, c in faces.reshape(-1, 3) + 1]
    (folder / "city.obj").write_text("\n".join(lines) + "\n")
    np.save(folder / "receivers.npy", receivers)


def ours(receivers, diffraction, **limits):
    from beamsmith.channel.raytrace.tracer import Propagation, Tracer

    _, scene = canary_wharf()
    propagation = Propagation(FREQUENCY_HZ, DEPTH, diffraction, **limits)
    seconds, paths = best_of(5, lambda: Tracer(scene, MAST_M, 1.5, propagation).paths(receivers))
    gain = paths.gain[:, 0, 0] * np.exp(2j * np.pi * FREQUENCY_HZ * paths.delay_s)
    return seconds, paths.user_of_ray, paths.delay_s, gain, list(paths.per_ray().values())[3:]


def sionna_scene(folder):
    import drjit
    import sionna.rt as rt

    drjit.set_thread_count(1)
    scene = rt.load_scene()
    scene.frequency = FREQUENCY_HZ
    concrete = rt.ITURadioMaterial("walls", "concrete", thickness=10.0)
    scene.edit(add=[rt.SceneObject(fname=str(folder / "city.obj"), name="city", radio_material=concrete)])
    scene.tx_array = scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.add(rt.Transmitter("mast", position=list(MAST_M)))
    return scene


def sionna(folder, receivers, diffraction):
    import drjit
    import sionna.rt as rt

    scene = sionna_scene(folder)
    for index, position in enumerate(receivers.tolist()):
        scene.add(rt.Receiver(f"user-{index}", position=position))
    solver = rt.PathSolver()

    def solve():
        paths = solver(scene, DEPTH, 20_000_000, 100_000, refraction=False, diffraction=diffraction)
        drjit.eval(paths.a, paths.tau, paths.theta_t, paths.phi_t, paths.theta_r, paths.phi_r)
        drjit.sync_thread()
        return paths

    seconds, paths = best_of(1, solve)
    valid = paths.valid.numpy().reshape(len(receivers), -1)
    tensors = *paths.a, paths.tau, paths.theta_t, paths.phi_t, paths.theta_r, paths.phi_r
    real, imaginary, delay_s, *angles = (tensor.numpy().reshape(valid.shape)[valid] for tensor in tensors)
    return seconds, np.nonzero(valid)[0], delay_s, real + 1j * imaginary, angles


def run_child(python, tracer, work, folder):
    environment = os.environ | {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([python, __file__, "--child", tracer, work, folder], env=environment, check=True)
    return dict(np.load(folder / f"{tracer} {work}.npz"))


def child(tracer, work, folder):
    receivers = np.load(folder / "receivers.npy")[: RECEIVERS[work]]
    solve = {
        "beamsmith": ours,
        EVERY_PATH: partial(ours, dynamic_range_db=np.inf, max_path_loss_db=np.inf),
        "Sionna RT": partial(sionna, folder),
    }[tracer]
    seconds, user, delay_s, gain, angles = solve(receivers, work != "specular")
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    results = {"user": user, "delay_s": delay_s, "gain": gain, "angles": np.transpose(angles)}
    np.savez(folder / f"{tracer} {work}.npz", seconds=seconds, peak_gb=peak_gb, **results)


def partners(these, those):
    """Return, for each of these paths, the index of the same path among those, or −1."""
    from scipy.spatial import KDTree

    from beamsmith.antenna.geometry import unit_vectors

    def points(paths):
        directions = unit_vectors(paths["angles"][:, ::2], paths["angles"][:, 1::2]).reshape(-1, 6)
        delay = paths["delay_s"].astype(float) * 1e9 / SAME_DELAY_NS
        return np.column_stack([10 * paths["user"], delay, directions / np.radians(SAME_ANGLE_DEG)])

    distance, index = KDTree(points(those)).query(points(these), p=np.inf)
    return np.where(distance <= 1, index, -1)


def agreement(work, pruned, mine, theirs):
    partner = partners(theirs, mine)
    found = partner >= 0
    gap_db = np.abs(20 * np.log10(np.abs(mine["gain"][partner[found]] / theirs["gain"][found])))
    my_power, their_power = (np.bincount(x["user"], abs(x["gain"]) ** 2, RECEIVERS[work]) for x in (mine, theirs))
    both = (my_power > 0) & (their_power > 0)
    total_gap_db = np.abs(10 * np.log10(my_power[both] / their_power[both]))
    return (
        f"| {work} | {theirs['seconds'] / pruned['seconds']:,.0f} | {theirs['seconds'] / mine['seconds']:,.0f} "
        f"| {found.sum():,} ({found.mean():.2%}) "
        f"| {(partners(mine, theirs) >= 0).mean():.2%} | {np.median(gap_db):.3f} dB "
        f"| {np.percentile(total_gap_db, 95):.2f} dB |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sionna-python", help="an interpreter that has Sionna RT 2.2")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(*options.child[:2], Path(options.child[2]))
    if not MAP.exists():
        return print(f"Skipped: {MAP} is absent.")
    print("| Work | Tracer | Receivers | Paths | Receivers per CPU second | Peak memory |\n|---|---|---|---|---|---|")
    comparisons = []
    pythons = {"beamsmith": sys.executable, EVERY_PATH: sys.executable, "Sionna RT": options.sionna_python}
    with tempfile.TemporaryDirectory() as name:
        write_task(folder := Path(name))
        for work, count in RECEIVERS.items():
            results = []
            for tracer, python in pythons.items():
                if python:
                    results.append(result := run_child(python, tracer, work, folder))
                    speed = f"{count / result['seconds']:,.1f} | {result['peak_gb']:.2f} GB"
                    print(f"| {work} | {tracer} | {count:,} | {len(result['user']):,} | {speed} |", flush=True)
            comparisons += [agreement(work, *results)] if options.sionna_python else []
    if comparisons:
        print(
            "\n| Work | Times as fast | Keeping every path | Sionna's paths that we find | Ours that Sionna finds "
            "| Median gap in a path's gain | Gap in a receiver's power, 95th percentile |\n" + "|---" * 7 + "|"
        )
    return print(*comparisons, sep="\n")


if __name__ == "__main__":
    main()
