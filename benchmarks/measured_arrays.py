"""`fit` and `learn` on measurements of real arrays.

UCLA's runs are fitted from their 36 pseudo-random beams alone, against the best 8 of their 64 steering beams. The new
beams were never measured, so their level comes from an estimate that saw every beam; the steering beams' is as
measured. The two manifolds are measured element responses, with one user for each direction.
"""

import argparse
from pathlib import Path

import numpy as np

import beamsmith
from beamsmith import AntennaArray, Codebook, Goal, Reports
from beamsmith.core.arrays import from_db, to_db
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.radio.reports import with_unreported

GOAL, STEERING, RANDOM = Goal(bits=3, floor=None), slice(64), slice(64, 100)


def ucla_row(path, seed):
    run = np.load(path)
    array, weights = AntennaArray(run["elements_wavelengths"]), np.exp(1j * np.radians(run["phases_deg"])) / 6
    level_dbm = run["rsrp_dbm"][np.isfinite(run["rsrp_dbm"][:, RANDOM]).any(axis=1)].astype(float)
    logged, judged = level_dbm[::2], level_dbm[1::2]
    chosen = beamsmith.best_subset(from_db(with_unreported(logged)[:, STEERING]), GOAL.beams)
    probes, installed = Codebook(weights[RANDOM], array), Codebook(weights[chosen], array)
    fitted = beamsmith.fit_codebook(Reports(logged[:, RANDOM]), probes, GOAL, against=installed, seed=seed)
    reference = estimate_users(Reports(judged), Codebook(weights, array), np.random.default_rng(seed))
    new_db = to_db(reference.users.power(fitted.codebook.weights).max(axis=1))
    gain_db, claim = np.mean(new_db - with_unreported(judged)[:, chosen].max(axis=1)), fitted.to_json()["estimate"]
    return "| {} | {} | {:+.2f} to {:+.2f} | {:+.2f} |".format(
        path.stem, claim["verdict"], *claim["gain_db"]["ci95"], gain_db
    )


def manifold_row(path, seeds):
    def loss_db(method, seed):
        return beamsmith.learn_codebook(path, GOAL, method=method, seed=seed).to_json()["held_out"]["mean_loss_db"]

    gaps = [loss_db("probe", seed) - loss_db("full-channel", seed) for seed in range(seeds)]
    return f"| {path.stem} | {mean_interval(gaps):+.2f} | {max(gaps):+.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measurements")
    parser.add_argument("--seeds", type=int, default=5, help="for the manifolds")
    parser.add_argument("--seed", type=int, default=0, help="for UCLA's runs")
    options = parser.parse_args()
    print("| Run | Verdict | Its interval (dB) | Gain by the measured beams (dB) |\n|---|---|---|---|")
    for path in sorted(options.data.glob("ucla_*.npz")):
        print(ucla_row(path, options.seed), flush=True)
    print("\n| Array | Gap to the exact fit, 64 probes (dB) | Worst seed |\n|---|---|---|")
    for path in sorted(options.data.glob("*_manifold.npz")):
        print(manifold_row(path, options.seeds), flush=True)


if __name__ == "__main__":
    main()
