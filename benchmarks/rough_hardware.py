"""What `fit` finds, and what it claims, through imperfect hardware that it is not told of.

The installed beams are the site's best steering beams on the truly calibrated array. They only judge the result, so
the calibration is found blind. The gap is to beams that are fitted with the exact channels and hardware.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import beamsmith
from beamsmith import AntennaArray, Goal, Hardware, InputError, Landmarks, Reports
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.device import parse_element_order
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.steering import best_steering_subset
from beamsmith.core.arrays import complex_normal, to_db
from beamsmith.learn.probing.forecast import INSTALLED, fit_and_forecast
from beamsmith.learn.probing.learner import trusted_estimate
from beamsmith.learn.probing.shaping import shape
from beamsmith.radio.beam_report import BeamReport

GOAL, USERS = Goal(floor=None), 600


@dataclass(frozen=True)
class Case:
    """`rough` adds 1 dB and 7° per state, coupling of −15 dB, two dead elements, and 2 dB of noise in each report."""

    site: str
    array: str
    probes: int = 64
    groups: int = 0  # of four reported beams; 0 reports all
    offset_deg: float = 1000.0
    rough: bool = False
    order: str = "row-major"


CASES = {
    "Perfect array": Case("street_1x32", "1x32", offset_deg=0),
    "Uncalibrated, rough": Case("rosslyn_2x16", "2x16", rough=True),
    "Four reported, offsets of 40°": Case("vehicles_1x32", "1x32", groups=1, offset_deg=40),
    "Four reported, uncalibrated": Case("vehicles_1x32", "1x32", groups=1),
    "Four reported, offsets of 30°, rough, multipath": Case("rosslyn_2x16", "2x16", 64, 1, 30, rough=True),
    "Four groups of four, uncalibrated, rough, multipath": Case("rosslyn_2x16", "2x16", groups=4, rough=True),
    "8x8, undeclared serpentine wiring": Case("rosslyn_16x16", "8x8", offset_deg=0, order="serpentine"),
    "8x16, 256 probes, uncalibrated, rough": Case("rosslyn_16x16", "8x16", 256, rough=True),
}


def hardware_of(case, array, rng):
    ports = array.elements
    factors = np.exp(1j * np.radians(rng.normal(0, case.offset_deg, ports)))
    wiring = np.array(parse_element_order(case.order, array))
    if not case.rough:
        return Hardware(factors, wiring=wiring)
    factors[rng.permutation(ports)[:2]] = 0
    states = 10 ** (rng.uniform(-1, 1, (ports, 8)) / 20) * np.exp(1j * np.radians(rng.normal(0, 7, (ports, 8))))
    distances = np.linalg.norm(array.positions_wavelengths[:, None] - array.positions_wavelengths, axis=2)
    coupling = np.eye(ports) + np.isclose(distances, 0.5) * 10 ** (-15 / 20) * np.exp(2j * np.pi * rng.random())
    return Hardware(factors, state_errors=states, wiring=wiring, coupling=coupling)


def logged(case, power, rng):
    noise = 0.1 * complex_normal(rng, (*power.shape, 8))
    level_dbm = to_db((abs(np.sqrt(power / np.median(power.mean(axis=1)))[..., None] + noise) ** 2).mean(axis=2)) - 85
    level_dbm += rng.normal(0, 2 * case.rough, power.shape)
    if not case.groups:
        return Reports(level_dbm.round())
    runs = level_dbm.reshape(len(power) * case.groups, -1)
    return Reports(BeamReport.encode(runs).decode(runs.shape[1]).rsrp_dbm.reshape(power.shape))


def trial(case, folder, seed):
    """Return the gap, the true gain over the installed beams and the verdict, or None if the fit was refused."""
    rng, array, site = np.random.default_rng(seed), AntennaArray.parse(case.array), np.load(folder / f"{case.site}.npz")
    inside = (site["elements_wavelengths"] <= array.positions_wavelengths.max(axis=0) + 0.01).all(axis=1)
    hardware = hardware_of(case, array, rng)
    users = Covariances.from_components(hardware.at_ports(site["channels"][:, None, inside]))
    training = rng.permutation(np.flatnonzero(~site["held_out"]))
    visited, others, unseen = np.sort(training[:USERS]), training[USERS:], users.subset(site["held_out"])
    installed = best_steering_subset(users.subset(others), array, GOAL.beams, 3, hardware)
    exact = shape(users.subset(visited), array, GOAL, rng, hardware)
    probes = beamsmith.make_probes(
        array, count=case.probes, reported=4 if case.groups else None, groups=case.groups or 1, seed=seed
    )
    levels = logged(case, users.subset(visited).power(hardware.driven(probes.weights)), rng).rsrp_dbm
    reports = Reports(levels, site["positions_m"][visited])
    try:
        estimate = trusted_estimate(reports, probes, GOAL, rng, None, Landmarks())
    except InputError:
        return None
    codebook, forecast = fit_and_forecast(reports, estimate, probes, installed, GOAL, rng)
    ours, best, old = (loss_db(unseen, hardware.driven(each.weights)).mean() for each in (codebook, exact, installed))
    return ours - best, old - ours, forecast.verdicts[INSTALLED]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of published channel sets")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| Case | Gap (dB) | Worst gap | Refused | Interval holds the truth | False verdicts |\n" + "|---" * 6 + "|")
    for name, case in CASES.items():
        made = [result for seed in range(options.seeds) if (result := trial(case, options.data, seed))]
        gaps = [gap for gap, _, _ in made] or [np.nan]
        held = sum(verdict.gain_db.ci95[0] <= gain <= verdict.gain_db.ci95[1] for _, gain, verdict in made)
        false = sum(verdict.outcome == ("worse" if gain > 0 else "better") for _, gain, verdict in made)
        cells = f"{np.mean(gaps):+.2f}", f"{max(gaps):+.2f}", options.seeds - len(made), f"{held} of {len(made)}", false
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
