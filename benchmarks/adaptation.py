"""Adaptation on the traced district: recovery from four changes, and false alarms on an unchanged site."""

import argparse
import tempfile
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import binomtest

from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.impairments import Impairments
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.maps.city import Building
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.core.arrays import to_db
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.adaptation.change import detect_change
from beamsmith.learn.adaptation.monitor import Upkeep
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import learn_by_probing
from beamsmith.learn.probing.shaping import shape
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio
from beamsmith.workflows.adapt import adapt_on_radio

USERS, TRAINING_USERS = 2400, 1400
GOAL = Goal(beams=8, bits=3)
NEW_BUILDING = Building.box(-5, 25, 30, 45, 30)
COLUMNS = (
    "Power lost before (dB)",
    "Gap before (dB)",
    "Gap after (dB)",
    "Beams replaced",
    "Reports, share of starting again",
    "Gap of starting again (dB)",
)


def sample(pool, rng, among=None, count=USERS):
    return rng.choice(np.arange(pool.users) if among is None else np.flatnonzero(among), count, replace=False)


def split(site):
    """Judge on other users of the same ground: the deployed codebook has seen all of it, so no block is unseen."""
    return site.subset(slice(TRAINING_USERS)), site.subset(slice(TRAINING_USERS, None))


def changed_sites(pool, built, rng):
    """Each holds other users than the site before the change."""
    west = pool.positions_m[:, 0] < np.percentile(pool.positions_m[:, 0], 25)
    crowd = np.concatenate([sample(pool, rng, west, 2160), sample(pool, rng, ~west, USERS - 2160)])
    dead = Hardware((np.arange(32) // 4 != rng.permutation(8)[:4, None]).all(axis=0) + 0j, np.zeros((32, 3)))
    drift = Impairments(phase_deg=90).draw(32, rng)
    return {
        "A 30 m building on the square": built.subset(sample(built, rng)),
        "90 % of users gather in the west": pool.subset(rng.permutation(crowd)),
        "Four of eight 4-element chips fail": replace(pool.subset(sample(pool, rng)), errors=dead),
        "Phases drift by up to ±90°": replace(pool.subset(sample(pool, rng)), errors=drift),
    }


def recover(deployed, before, after, seed):
    rng = np.random.default_rng([seed, 1])
    training, held_out = split(after)
    jury, radio = covariances_of(held_out), SimulatedRadio(training, rng)
    factors = after.errors and after.errors.factors / np.sqrt(np.mean(abs(after.errors.factors) ** 2))
    exact = shape(
        covariances_of(training), after.array, GOAL, rng, Hardware() if factors is None else Hardware(factors)
    )

    def gap_db(codebook):
        return np.nanmean(loss_db(jury, codebook.weights) - loss_db(jury, exact.weights))

    with tempfile.TemporaryDirectory() as folder:
        adapt_on_radio(folder, before, before.users, codebook=deployed, settings=Upkeep(seed=seed))
        while (watch := adapt_on_radio(folder, radio, radio.users).watch).failures:
            pass
    spent = radio.budget.reports
    again = learn_by_probing(radio, GOAL, rng)
    power_lost_db = np.nan
    if after.errors:
        healthy = covariances_of(replace(held_out, errors=None))
        power_lost_db = np.mean(to_db(healthy.power(deployed.weights).max(1) / jury.power(deployed.weights).max(1)))
    replaced = (watch.deployed.phase_indices != deployed.phase_indices).any(axis=1).sum()
    share = spent / (radio.budget.reports - spent)
    return power_lost_db, gap_db(deployed), gap_db(watch.deployed), replaced, share, gap_db(again)


def false_alarms(pool, checks, rng):
    """Every check has a reference and users of its own. A clustered log has runs of eight near neighbours."""
    users = covariances_of(pool)
    deployed = shape(users, pool.array, GOAL, rng)
    power = users.power(deployed.weights) / np.median(users.element_power)
    near = KDTree(pool.positions_m).query(pool.positions_m, 8)[1]
    size = Upkeep().routine_users
    kinds = {
        "Independent users": (Receiver(), lambda: rng.integers(pool.users, size=size)),
        "Four strongest beams reported": (Receiver(reported=4), lambda: rng.integers(pool.users, size=size)),
        "Runs of eight neighbours": (Receiver(), lambda: near[rng.integers(pool.users, size=size // 8)].ravel()),
    }
    print("\n| Unchanged site | Checks | False alarms | 95 % interval |\n|---|---|---|---|")
    for name, (receiver, draw) in kinds.items():
        logs = ([receiver.rsrp_dbm(power[draw()], rng) for _ in range(2)] for _ in range(checks))
        alarms = sum(detect_change(*pair, rng).detected for pair in logs)
        low, high = binomtest(alarms, checks).proportion_ci()
        print(f"| {name} | {checks} | {100 * alarms / checks:.2f} % | {100 * low:.2f} to {100 * high:.2f} % |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--checks", type=int, default=2000)
    options = parser.parse_args()
    pool, built = district_channels(9000, 0), district_channels(3000, 1, new_buildings=[NEW_BUILDING])
    rows = {}
    for seed in range(options.seeds):
        rng = np.random.default_rng(seed)
        before = SimulatedRadio(split(pool.subset(sample(pool, rng)))[0], rng)
        deployed = learn_by_probing(before, GOAL, rng)
        for name, after in changed_sites(pool, built, rng).items():
            rows.setdefault(name, []).append(recover(deployed, before, after, seed))
    print(f"| Change | {' | '.join(COLUMNS)} | Worst gap after (dB) |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for name, results in rows.items():
        lost, stale, gap, replaced, share, again = np.array(results).T
        cells = [
            "" if np.isnan(lost).any() else f"{lost.mean():.1f}",
            f"{stale.mean():.2f}",
            f"{mean_interval(gap):.2f}",
        ]
        cells += [f"{replaced.mean():.1f}", f"{100 * share.mean():.0f} %", f"{again.mean():.2f}", f"{gap.max():.2f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if options.checks:
        false_alarms(pool, options.checks, np.random.default_rng(0))


if __name__ == "__main__":
    main()
