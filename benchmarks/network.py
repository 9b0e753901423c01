"""Speed and memory of the multicell simulator. `--drops 10000` times the paper's whole run."""

import argparse
import tempfile
import time

import numpy as np
from timing import BEAMSMITH, run

from beamsmith.core.compiled import thread_count
from beamsmith.network.scenario.built_in import HEXAGONAL
from beamsmith.network.scenario.layout import hexagonal_centres_m
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.protocol import Policy
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.registry import resolve_policies
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.simulation import simulate

USERS_PER_CELL = 20


def cpu_seconds_a_drop(scenario, policy, drops):
    simulate(Drop(scenario, 1, 0), policy)  # compiles, and builds the scenario's tables
    started = time.process_time()
    run_drops(scenario, [policy], drops, workers=1)
    return (time.process_time() - started) / drops


def whole_command(drops):
    with tempfile.TemporaryDirectory() as folder:
        cost = run([*BEAMSMITH, "network", "paper-5prb", "--policy", "first-feasible", "--drops", drops], folder)
    processes = thread_count() + (thread_count() > 1)
    print(f"{drops:,} drops of paper-5prb with first-feasible on {thread_count()} cores: {cost.wall_s:.0f} s.")
    print(f"The largest of its {processes} processes took {cost.peak_gb:.2f} GB.\n")


def by_policy():
    names = "first-feasible", "adaptive", "exhaustive"
    print(f"| CPU s a drop, channels included | {' | '.join(names)} | adaptive's decision: mean, 99th percentile |")
    print("|---" * 5 + "|")
    for name in HEXAGONAL:
        scenario = load_scenario(name)
        policies = resolve_policies(names, scenario, 0)
        costs = " | ".join(f"{cpu_seconds_a_drop(scenario, policy, 10):.3f}" for policy in policies.values())
        decisions_ms = 1e3 * decision_seconds(scenario, policies["adaptive"])
        print(f"| {name} | {costs} | {decisions_ms.mean():.2f} ms, {np.percentile(decisions_ms, 99):.2f} ms |")


def decision_seconds(scenario, policy):
    """Time `propose`, which includes simulating the configurations that it tries."""
    seconds = []

    class Timed(Policy):
        name = "timed"

        def propose(self, state):
            started = time.thread_time()
            proposal = policy.propose(state)
            seconds.append(time.thread_time() - started)
            return proposal

    run_drops(scenario, [Timed()], 5, workers=1)
    return np.array(seconds)


def by_cells():
    print(
        f"\n| Cells, {USERS_PER_CELL} users each | CPU s a drop | ms a cell | The same within 2 km |\n|---|---|---|---|"
    )
    for cells in (19, 61, 127, 190):
        sites = [{"cell": str(i), "x_m": x, "y_m": y} for i, (x, y) in enumerate(hexagonal_centres_m(8, 500)[:cells])]
        scenario = load_scenario("paper-5prb", {"layout.sites": sites, "traffic.offered_users": USERS_PER_CELL * cells})
        whole_s, near_s = (
            cpu_seconds_a_drop(
                scenario.changed({"channel.interference_radius_m": radius_m}), FirstFeasible(), 190 // cells
            )
            for radius_m in (5000, 2000)
        )
        print(f"| {cells} | {whole_s:.2f} | {1e3 * whole_s / cells:.1f} | {1e3 * near_s / cells:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drops", type=int, default=1000)
    whole_command(parser.parse_args().drops)
    by_policy()
    by_cells()
