"""How far the simulator's shortcuts for weak interferers move its results from those with rays on every link.

Whole drops give the answer itself, but two runs of one drop part ways at their first different decision, so it is
noisy. `--admissions` asks each model about the same newcomers to the same network, which is several times sharper.
"""

import argparse

import numpy as np

from beamsmith.core.intervals import mean_interval
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import HEADLINE, LABELS, paired_ratio, plus_minus
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.power_control import USER_POWER
from beamsmith.network.snapshot.records import by_reference
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.trials import begin, try_in_order

CASES = {
    "paper-5prb": ("paper-5prb", {}),
    "paper-15prb": ("paper-15prb", {}),
    "dense-urban": ("dense-urban", {}),
    "paper-5prb, all LOS": ("paper-5prb", {"channel.all_los": True}),
}
EVERY_RAY, MEAN_GAINS = {"channel.faded_links": 57}, {"channel.weak_links": "mean"}
ASKED_AT_ONCE = 2  # the next arrival is asked too, as if it came now


def whole_drops(scenario, drops, folder):
    shortcut, full = (
        run_drops(scenario.changed(rays), [FirstFeasible()], drops, folder=folder and f"{folder}/{name}")
        for name, rays in (("default", {}), ("every-ray", EVERY_RAY))
    )
    shortcut, full = shortcut["first-feasible"].kpis, full["first-feasible"].kpis
    cells = {
        LABELS[kpi].partition(" (")[0]: plus_minus(paired_ratio(shortcut[kpi] - full[kpi], full[kpi]), 100, " %")
        for kpi in HEADLINE
        if kpi in full
    }
    blocking = mean_interval(shortcut["blocking_probability"] - full["blocking_probability"])
    return cells | {"Blocking, in points": plus_minus(blocking, 100)}


def refusals(scenario, index):
    """Return the share of newcomers whom every ray, the default and mean gains would each refuse.

    The network grows on mean gains with fading of its own, so that it has adapted to none of the three.
    """
    lived = Drop(scenario.changed(MEAN_GAINS | {"channel.faded_links": 1}), 0, index)
    lived.scatter = lived.scatter[::-1].copy()
    drops = [Drop(scenario.changed(model), 0, index) for model in (EVERY_RAY, {}, MEAN_GAINS)]
    scheduler, views = FirstFeasible().scheduler(lived.channels(), None), [drop.channels() for drop in drops]
    records = [by_reference(scheduler.allocation._replace(channels=view.record)) for view in views]
    refused = []
    for user in range(scenario.max_arrivals // 5):
        for asked in range(user, min(user + ASKED_AT_ONCE, scenario.max_arrivals)):
            (sector,) = {view.reach(asked)[0] for view in views}
            order = np.arange(scheduler.allocation.configuration[sector], len(scenario.catalogue))
            refused.append([not begin(r, asked, sector) or try_in_order(r, sector, order, False) < 0 for r in records])
        if scheduler.offer(user, lived.channels().reach(user)[0], np.inf) > USER_POWER:
            break
    for drop in (lived, *drops):
        drop.forget_channels()
    return np.mean(refused, axis=0)


def admissions(scenario, drops, _):
    full, default, mean = np.transpose([refusals(scenario, index) for index in range(drops)])
    return {
        "Refused with every ray (%)": plus_minus(mean_interval(full), 100),
        "More by default, in points": plus_minus(mean_interval(default - full), 100),
        "More with mean gains, in points": plus_minus(mean_interval(mean - full), 100),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drops", type=int, default=200)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--admissions", action="store_true")
    parser.add_argument("--folder", help="keep whole drops here, to resume or to add more")
    given = parser.parse_args()
    measure = admissions if given.admissions else whole_drops
    columns = {
        case: measure(load_scenario(*CASES[case]), given.drops, given.folder and f"{given.folder}/{case}")
        for case in given.case or CASES
    }
    print(f"| Over {given.drops} paired drops | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for label in next(iter(columns.values())):
        print(f"| {label} | {' | '.join(column[label] for column in columns.values())} |")
