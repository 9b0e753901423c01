"""The default learner against the fair rivals, on held-out users: mean loss and 95th percentile in dB.

Each seed draws new users at the traced sites, and new probes and noise everywhere. Eight beams of 3 bits, 64 probes.
"""

import argparse
from pathlib import Path

import numpy as np

import beamsmith
from beamsmith.core.intervals import mean_interval

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
USERS = 2000


def canary_wharf(kind):
    def traced(seed):
        place = beamsmith.Mast(10, 200), beamsmith.Placement(USERS, kind)
        return beamsmith.trace(DATA / "maps" / "canarywharf.osm", (51.50375, -0.01843), *place, seed=seed).channels

    return traced


def sites():
    yield "The demo's district", lambda seed: beamsmith.district_channels(USERS, seed)
    if DATA.is_dir():
        yield from ((f"Canary Wharf, {kind.upper()}", canary_wharf(kind)) for kind in ("los", "nlos"))
        for file in sorted((DATA / "channels").glob("*.npz")):
            yield file.stem, lambda seed, file=file: beamsmith.read_channels(file)


def losses_db(site, seed):
    """Return (learned, widened, best steering) × (mean, 95th percentile)."""
    result = beamsmith.evaluate(beamsmith.learn_codebook(site, seed=seed).codebook, site, seed=seed)
    qualities = result.quality, result.rivals["widened"].quality, result.rivals["steering_best"].quality
    return [(quality.mean_loss_db.mean, quality.p95_loss_db.mean) for quality in qualities]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13, 14])
    seeds = parser.parse_args().seeds
    print(
        "| Site | Learned | Widened | Best steering | Gain over widened: mean | 95th percentile |\n" + "|---" * 6 + "|"
    )
    for name, make in sites():
        found = np.array([losses_db(make(seed), seed) for seed in seeds])
        cells = ["{:.2f}, {:.1f}".format(*pair) for pair in found.mean(axis=0)]
        cells += [f"{mean_interval(gains):+.2f}" for gains in (found[:, 1] - found[:, 0]).T]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
