"""Sum rates of beams learned from reports: four static users against the baselines, and sites by objective.

With no arguments the sites are the generated district's. Name channel files to use them instead.
"""

import argparse
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.impairments import UNCALIBRATED
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.channel.split import split
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import fit_reports
from beamsmith.learn.probing.probes import design_probes
from beamsmith.link.baselines import baseline_sum_rates
from beamsmith.link.cell import Cell, Hybrid
from beamsmith.link.sparse_channels import SparseChannels
from beamsmith.radio.link_radio import LinkRadio
from beamsmith.radio.simulated import SimulatedRadio

SNR_DB = 20.0


def both_objectives(radio, goals, probes, rng):
    """Fit each goal for the mean loss and for the sum rate, all from one sweep and one seed."""
    beams = design_probes(radio.array, goals[0].bits, probes, rng)
    reports = radio.measure(beams.weights)
    estimate = estimate_users(reports, beams, rng)
    aims = ("mean-loss", "sum-rate")
    return [
        [fit_reports(reports, beams, replace(goal, objective=aim), deepcopy(rng), estimate) for aim in aims]
        for goal in goals
    ]


def static_rates(truth, bits, probes, rng):
    rates = {name: values[0] for name, values in baseline_sum_rates(truth, SNR_DB, bits, rng).items()}
    rates["TS-HB, exact feedback"] = baseline_sum_rates(truth, SNR_DB, bits, rng, None, None)["TS-HB"][0]
    goal = Goal(4, bits, floor=None, smoothing_beamwidths=0)
    for draw in range(len(truth.matrices)):
        users = truth.channel_set(draw)
        (codebooks,) = both_objectives(LinkRadio(users, rng), [goal], probes, rng)
        for aim, codebook in zip(("mean loss", "sum rate"), codebooks, strict=True):
            for name, feedback_bits, forced in (
                ("exact feedback", None, True),
                ("8-bit feedback", 8, True),
                ("no zero-forcing", None, False),
            ):
                cell = Cell(users, Hybrid(feedback_bits=feedback_bits), unit_power=1)
                service = cell.serve(cell.sweep(codebook.weights), np.arange(4)[None], SNR_DB, forced)
                rates.setdefault(f"Learned for {aim}, {name}", []).append(service.sum_rate[0])
    return rates


def static_study(draws, bits, probes):
    rng = np.random.default_rng(0)
    truth = SparseChannels.draw(AntennaArray.parse("1x32"), AntennaArray.parse("1x4"), draws, rng)
    offsets = np.array([UNCALIBRATED.draw(32, rng).factors for _ in range(draws)])[:, None, None]
    results = [static_rates(users, bits, probes, rng) for users in (truth, truth.uncalibrated(offsets))]
    print("| Method | Calibrated | % of MO | Uncalibrated | % of MO |\n" + "|---" * 5 + "|")
    for name in results[0]:
        cells = []
        for rates in results:
            share = mean_interval(100 + 100 * (rates[name] - rates["MO"]) / rates["MO"].mean())
            cells.append(f"{np.mean(rates[name]):.1f} | {share:.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def site_study(sites, sizes, bits, probes, seeds):
    print(
        "| Site | Beams | Without zero-forcing | Change | With zero-forcing | Change | Leakage (dB) | Change ", end=""
    )
    print("| Leakage after zero-forcing, change | Mean loss, change |\n" + "|---" * 10 + "|")
    for name, site in sites:
        training, held_out = split(site)
        cell, judges = Cell(held_out), covariances_of(held_out)
        figures = np.empty((len(sizes), 2, 5, seeds))
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            groups = cell.draw_groups(1500, rng)
            pairs = both_objectives(SimulatedRadio(training, rng), [Goal(size, bits) for size in sizes], probes, rng)
            for size, aim in np.ndindex(len(sizes), 2):
                weights = pairs[size][aim].weights
                choices = cell.sweep(weights)
                plain, forced = (cell.serve(choices, groups, SNR_DB, zero_force) for zero_force in (False, True))
                leakages, loss = (plain.leakage_db, forced.leakage_db), np.nanmean(loss_db(judges, weights))
                figures[size, aim, :, seed] = *plain.sum_rate, *forced.sum_rate, *leakages, loss
        for size, (default, refined) in zip(sizes, figures, strict=True):
            change = refined - default
            cells = [f"{default[row].mean():.1f} | {mean_interval(change[row]):+.2f}" for row in range(3)]
            print(
                f"| {name} | {size} | {' | '.join(cells)} | {change[3].mean():+.1f} | {change[4].mean():+.1f} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channels", type=Path, nargs="*")
    parser.add_argument("--only", choices=["static", "sites"])
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--beams", type=int, nargs="+", default=[8, 16])
    parser.add_argument("--bits", type=int, default=3)
    parser.add_argument("--probes", type=int, default=128)
    options = parser.parse_args()
    if options.only != "sites":
        static_study(options.draws, options.bits, options.probes)
        print()
    if options.only != "static":
        sites = ((path.stem, read_channels(path)) for path in options.channels)
        district = ((f"District, {kind}", district_channels(kind=kind)) for kind in ("los", "nlos"))
        site_study(sites if options.channels else district, options.beams, options.bits, options.probes, options.seeds)


if __name__ == "__main__":
    main()
