"""The default learner's held-out loss beyond a fit to exact channels, for each way of measuring.

`--data FOLDER` adds the channel sets there. Their reference is the better of the two fits in its `references.json`.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import beamsmith
from beamsmith import AntennaArray, Goal, Impairments, Receiver, SimulatedRadio
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.split import split
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.steering import best_steering_subset
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.learn.probing.learner import fit_reports
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.rivals.direction_matching import matched_users

BEAMS, BITS = (4, 8, 16), 3
# label: (probes, reported, phase offsets in degrees)
SETTINGS = {
    "32 probes": (32, None, 0),
    "64 probes": (64, None, 0),
    "64 probes, 4 reported": (64, 4, 0),
    "128 probes, uncalibrated": (128, None, 180),
    "64 probes, uncalibrated": (64, None, 180),
}


def groups(data):
    """Yield a title, its settings, and its sites as (channels, reference losses or None)."""
    if data:
        fits = json.loads((data / "references.json").read_text())
        sites = [
            (
                beamsmith.read_channels(data / f"{name}.npz"),
                {beams: min(kinds["full_channel"][str(beams)], kinds["steering_best"][str(beams)]) for beams in BEAMS},
            )
            for name, kinds in fits.items()
        ]
        yield "Published, 32 elements", SETTINGS, [site for site in sites if site[0].array.elements == 32]
        yield "Published, 256 elements", ["64 probes"], [site for site in sites if site[0].array.elements == 256]
    rich = {"los_share": 0.4, "scatterers": 30, "scatterer_dbsm": 24}
    generated = [
        beamsmith.district_channels(3000, district_seed=7),
        beamsmith.geometric_site(AntennaArray.parse("2x16"), 3000, np.random.default_rng(21)),
        beamsmith.geometric_site(AntennaArray.parse("1x32"), 3000, np.random.default_rng(22), subcarriers=1, **rich),
    ]
    yield "Generated, 32 elements", SETTINGS, [(site, None) for site in generated]


def gaps(site, references, setting, seed):
    """Return the gaps of the learner for each size, and for 8 beams those of its rivals on the same reports."""
    count, reported, phase_deg = SETTINGS[setting]
    rng, array = np.random.default_rng(seed), site.array
    seen, unseen = split(replace(site, errors=Impairments(phase_deg).draw(array.elements, rng)))
    judges = covariances_of(unseen)

    def mean_loss(codebook):
        return np.nanmean(loss_db(judges, codebook.weights))

    if references is None:
        exact = covariances_of(seen)
        references = {beams: mean_loss(fit_beams(exact, array, beams, BITS, rng)) for beams in BEAMS}
    probes = design_probes(array, BITS, count, rng, reported)
    reports = SimulatedRadio(seen, rng, Receiver(reported=reported)).measure(probes.weights)
    estimate = estimate_users(reports, probes, rng)
    codebooks = {beams: fit_reports(reports, probes, Goal(beams, floor=None), rng, estimate) for beams in BEAMS}
    codebooks["matching"] = fit_beams(matched_users(reports, probes), array, 8, BITS, rng)
    codebooks["subset"] = best_steering_subset(estimate.users, array, 8, BITS, estimate.hardware)
    return {key: mean_loss(codebook) - references[len(codebook)] for key, codebook in codebooks.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| Sites | Measured | 8 beams | Worst site | 4 beams | 16 beams | Direction matching | Steering subset |")
    print("|---" * 8 + "|")
    for title, settings, sites in groups(options.data):
        for setting in settings:
            runs = [[gaps(*site, setting, seed) for seed in range(options.seeds)] for site in sites]
            table = {key: np.array([[run[key] for run in site] for site in runs]) for key in runs[0][0]}
            cells = [f"{mean_interval(table[8].mean(axis=0)):+.2f}", f"{table[8].mean(axis=1).max():+.2f}"]
            cells += [f"{table[key].mean():+.2f}" for key in (4, 16, "matching", "subset")]
            print(f"| {title} | {setting} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
