"""Trace Canary Wharf, then learn: loss against the number of beams, for users in and out of sight of the mast.

Each seed draws new users, probes and noise. Every figure is the mean loss in dB on held-out users, over the seeds.
The array is 1x32 with 3-bit phases, and RSRP is wideband. `Learned` is what `beamsmith learn` gives by default, from
64 probes. `Exact` is the fit of `--method full-channel` to the true channels. The learner also smooths its users, so
the stricter rival is the exact fit with that smoothing. All three keep the coverage floor, except with `--no-floor`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith import Goal, Mast, Placement, learn_codebook, trace, widened_codebook
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.split import split
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.steering import dft_codebook, steering_codebook
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.probing.shaping import shape

MAP = Path(__file__).resolve().parents[2] / "shared" / "data" / "maps" / "canarywharf.osm"
SITE_DEG, MAST = (51.50375, -0.01843), Mast(height_m=10, bearing_deg=200)
BITS = 3


def one_seed(kind, seed, options):
    """Return the losses (beam counts, codebooks): learned, exact, smoothed exact, widened, then the two full sets."""
    channels = trace(MAP, SITE_DEG, MAST, Placement(options.users, kind), seed=seed).channels
    array, (seen, unseen) = channels.array, map(covariances_of, split(channels))
    losses_db = []
    for beams in options.beams:
        goal = Goal(beams, BITS, floor=None) if options.no_floor else Goal(beams, BITS)
        codebooks = (
            learn_codebook(channels, goal, seed=seed).codebook,
            shape(seen, array, replace(goal, smoothing_beamwidths=0), np.random.default_rng(seed)),
            shape(seen, array, goal, np.random.default_rng(seed)),
            widened_codebook(array, beams, BITS),
            steering_codebook(array, 32, BITS),
            dft_codebook(array, BITS),
        )
        losses_db.append([np.nanmean(loss_db(unseen, codebook.weights)) for codebook in codebooks])
    return losses_db


def print_table(kind, options):
    losses_db = np.array([one_seed(kind, seed, options) for seed in range(options.seeds)]).transpose(1, 2, 0)
    print(f"\n| Beams, {kind.upper()} | Learned | Exact | Learned − exact | Learned − smoothed exact | Widened |")
    print("|---|---|---|---|---|---|")
    for beams, (learned, exact, smoothed, widened, *_) in zip(options.beams, losses_db, strict=True):
        print(
            f"| {beams} | {mean_interval(learned):.2f} | {exact.mean():.2f} | {mean_interval(learned - exact):.2f} "
            f"| {mean_interval(learned - smoothed):.2f} | {widened.mean():.2f} |"
        )
    over_sector, dft = map(mean_interval, losses_db[0, -2:])
    print(f"\n32 beams steered over the sector lose {over_sector:.2f}, and the 32 of the DFT {dft:.2f}.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--users", type=int, default=3000)
    parser.add_argument("--beams", type=int, nargs="+", default=[2, 4, 8, 16, 24, 32])
    parser.add_argument("--no-floor", action="store_true")
    options = parser.parse_args()
    if not MAP.exists():
        print(f"Skipped: {MAP} is absent.")
        return
    for kind in "los", "nlos":
        print_table(kind, options)


if __name__ == "__main__":
    main()
