"""What the bound on diffracted rays saves and what it drops, on six real maps.

Each mast is traced at the default limits, and again with none, which solves every ray. The rays of the first run must
be exactly those of the second that the limits keep. Times are CPU microseconds a receiver, without the mast's own work.
"""

import time

import numpy as np
from raytrace_sionna import MAP

from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer

SITES = {
    "canarywharf.osm": (51.50375, -0.01843, 10),
    "granada.osm": (37.178, -3.61, 20),
    "helsinki.osm.pbf": (60.17, 24.945, 10),
    "ucla.osm": (34.072, -118.4435, 10),
    "athens.osm": (37.9703, 23.771, 25),
    "manhattan.geojson": (40.7762, -73.9515, 40),
}
RECEIVERS, REACH_M = 1000, 200


def outdoors(city, candidates_m):
    return candidates_m[~city.indoors(candidates_m, 0.3)]


def traced(scene, mast_m, receivers_m, propagation):
    """Return the paths, each one's power, and the CPU microseconds a receiver."""
    tracer = Tracer(scene, mast_m, 1.5, propagation)
    tracer.paths(receivers_m[:1])
    started = time.process_time()
    paths = tracer.paths(receivers_m)
    microseconds = (time.process_time() - started) / len(receivers_m) * 1e6
    return paths, (np.abs(paths.gain.astype(complex)) ** 2).sum(axis=(1, 2)) / 2, microseconds


def main():
    if not MAP.exists():
        return print(f"Skipped: {MAP} is absent.")
    print("| Map | Mast | Rays | Kept | Lost to the bound | Power dropped, 99th percentile | Time | Solving all |")
    print("|---" * 8 + "|")
    rng = np.random.default_rng(7)
    for name, (*site_deg, height_m) in SITES.items():
        city = read_map(MAP.with_name(name), site_deg)
        scene, mast_m = (
            build_scene(city.buildings),
            outdoors(city, rng.normal((0, 0, height_m), (15, 15, 0), (99, 3)))[0],
        )
        receivers_m = outdoors(city, rng.uniform((-REACH_M, -REACH_M, 1.5), (REACH_M, REACH_M, 1.5), (9000, 3)))[
            :RECEIVERS
        ]
        kept, kept_power, quick_us = traced(scene, mast_m, receivers_m, Propagation())
        every, power, slow_us = traced(
            scene, mast_m, receivers_m, Propagation(dynamic_range_db=np.inf, max_path_loss_db=np.inf)
        )
        strongest = np.zeros(RECEIVERS)
        np.maximum.at(strongest, user := every.user_of_ray, power)
        due = (strongest[user] >= 1e-16) & (power >= 1e-4 * strongest[user])
        whole, part = np.bincount(user, power, RECEIVERS), np.bincount(kept.user_of_ray, kept_power, RECEIVERS)
        dropped_db = np.percentile(10 * np.log10(whole[part > 0] / part[part > 0]), 99)
        print(
            f"| {name} | {height_m} m | {len(power) / RECEIVERS:.0f} | {len(kept_power) / RECEIVERS:.0f} "
            f"| {due.sum() - len(kept_power)} | {dropped_db:.3f} dB | {quick_us:.0f} µs | {slow_us:.0f} µs |",
            flush=True,
        )
    return None


if __name__ == "__main__":
    main()
