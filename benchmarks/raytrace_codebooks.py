"""Trace Canary Wharf, then learn: loss against the number of beams, for users in and out of sight of the mast.

Each seed draws new users, probes and noise. Every figure is the mean loss in dB on held-out users, with a 95 %
interval over the seeds. The array is 1x32 with 3-bit phases, and RSRP is wideband. `learned` is what `beamsmith learn`
gives by default, from 64 probes. `exact` is `--method full-channel`, the same fit to the true channels. Both keep
the coverage floor, unless `--no-floor` is given.
"""

import argparse
from pathlib import Path

import numpy as np

from beamsmith import Goal, Mast, Placement, learn_codebook, trace
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.split import split
from beamsmith.codebook.metrics import loss_db
from beamsmith.codebook.steering import dft_codebook, steering_codebook
from beamsmith.core.intervals import mean_interval

MAP = Path(__file__).resolve().parents[2] / "shared" / "data" / "maps" / "canarywharf.osm"
SITE_DEG, MAST = (51.50375, -0.01843), Mast(height_m=10, bearing_deg=200)
METHODS = "probe", "full-channel", "steering"


def one_seed(kind, seed, options):
    """Return the losses (beam counts, methods), and those of 32 beams steered over the sector and of the DFT."""
    channels = trace(MAP, SITE_DEG, MAST, Placement(options.users, kind), seed=seed).channels
    unseen = covariances_of(split(channels)[1])

    def mean_loss_db(codebook):
        return np.nanmean(loss_db(unseen, codebook.weights))

    goals = [Goal(beams, floor=None) if options.no_floor else Goal(beams) for beams in options.beams]
    losses_db = [
        [mean_loss_db(learn_codebook(channels, goal, method=method, seed=seed).codebook) for method in METHODS]
        for goal in goals
    ]
    return losses_db, list(
        map(mean_loss_db, (steering_codebook(channels.array, 32, 3), dft_codebook(channels.array, 3)))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--users", type=int, default=3000)
    parser.add_argument("--beams", type=int, nargs="+", default=[2, 4, 8, 16, 24, 32])
    parser.add_argument("--no-floor", action="store_true")
    options = parser.parse_args()
    if not MAP.exists():
        return print(f"Skipped: {MAP} is absent.")
    print("| Users | Beams | Learned | Exact | Learned − exact | Steered |\n|---|---|---|---|---|---|")
    for kind in "los", "nlos":
        losses_db, full_sets_db = map(
            np.array, zip(*(one_seed(kind, seed, options) for seed in range(options.seeds)), strict=True)
        )
        for beams, (learned, exact, steered) in zip(options.beams, losses_db.transpose(1, 2, 0), strict=True):
            cells = " | ".join(f"{mean_interval(values):.2f}" for values in (learned, exact, learned - exact, steered))
            print(f"| {kind.upper()} | {beams} | {cells} |", flush=True)
        for label, values in zip(("32 over the sector", "32 of the DFT"), full_sets_db.T, strict=True):
            print(f"| {kind.upper()} | {label} | | | | {mean_interval(values):.2f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
