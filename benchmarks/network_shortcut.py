"""How far the simulator's shortcut, mean gains for weak interferers, moves each KPI from rays on every link."""

import argparse

from beamsmith.core.intervals import mean_interval
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.kpis import HEADLINE, LABELS, paired_ratio, plus_minus
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.runs import run_drops

CASES = {
    "paper-5prb": ("paper-5prb", {}),
    "paper-15prb": ("paper-15prb", {}),
    "dense-urban": ("dense-urban", {}),
    "paper-5prb, all LOS": ("paper-5prb", {"channel.all_los": True}),
}


def changes(name, settings, drops):
    shortcut, full = (
        run_drops(load_scenario(name, settings | rays), [FirstFeasible()], drops)["first-feasible"].kpis
        for rays in ({}, {"channel.faded_links": 57})
    )
    cells = {
        LABELS[kpi].partition(" (")[0]: plus_minus(paired_ratio(shortcut[kpi] - full[kpi], full[kpi]), 100, " %")
        for kpi in HEADLINE
        if kpi in full
    }
    blocking = mean_interval(shortcut["blocking_probability"] - full["blocking_probability"])
    return cells | {"Blocking, in points": plus_minus(blocking, 100)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drops", type=int, default=200)
    parser.add_argument("--case", choices=CASES, action="append")
    arguments = parser.parse_args()
    columns = {case: changes(*CASES[case], arguments.drops) for case in arguments.case or CASES}
    print(
        f"| Change over {arguments.drops} paired drops | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|"
    )
    for label in next(iter(columns.values())):
        print(f"| {label} | {' | '.join(column[label] for column in columns.values())} |")
