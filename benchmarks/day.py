"""Time the three policies' day on a city, and check its two shortcuts.

    python benchmarks/day.py ../shared/data/city/canarywharf.toml [--exact-s 120] [--finer-step 3]

The day is timed through the command, after a first `coverage` has filled the trace cache. Then some hours are run
second by second beside their samples, and the plan's coverage is worked out on a grid that it has never seen.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from timing import BEAMSMITH, run

import beamsmith
from beamsmith.core.intervals import mean_interval
from beamsmith.network.coverage.maps import NetworkState, coverage_maps
from beamsmith.network.day import tally
from beamsmith.network.day.days import simulate_steps
from beamsmith.network.day.simulation import simulate_step
from beamsmith.network.day.users import Visitors
from beamsmith.network.links.survey import survey_of

HOURS, SAMPLES = (4, 10, 22), 40


def against_exact(network, traffic, policies, seconds):
    """Print the saving and the share of throughput by hour, from samples and from one unbroken run."""
    whole = network.under(network.scenario.changed({"day.sample_s": seconds}))
    for hour in HOURS:
        step = hour * len(traffic) // 24
        samples = [
            simulate_steps(network, policies, traffic, slice(step, step + 1), 0, drop) for drop in range(SAMPLES)
        ]
        visitors = Visitors(whole.unseen, traffic[step], whole.scenario.day, whole.frame.slot_s, [1, step])
        exact = np.array([simulate_step(whole, policy, policy.shifts[step], visitors, seconds) for policy in policies])
        sampled = np.concatenate(samples, axis=1)
        for name, of in ("power", tally.mean_power), ("mean throughput", tally.mean_mbps):
            shares = mean_interval(100 * of(sampled[1]) / of(sampled[0]))
            share = 100 * of(exact[1]) / of(exact[0])
            print(f"{hour:02d}:00, {name} in % of standard's: sampled {shares:.1f}, exact {share:.1f}")


def on_a_finer_grid(scenario, shifts, standard, planned, step_m):
    """Print the covered share under today's sweep, and in the plan's worst hour."""
    sets = {(shift.awake | shift.standby).tobytes(): shift.awake | shift.standby for shift in shifts}
    sparsest = sorted(sets.values(), key=np.sum)[:3]
    states = [NetworkState([book.weights for book in standard], np.ones(len(standard), bool))]
    states += [NetworkState([book.weights for book in planned], present) for present in sparsest]
    today, *hours = (100 * maps.covered.mean() for maps in coverage_maps(survey_of(scenario, step_m), states, 0.0))
    print(f"Covered at {step_m:g} m: standard {today:.2f} %, planned {min(hours):.2f} % in its sparsest hours")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("--exact-s", type=int, default=120)
    parser.add_argument("--finer-step", type=float, default=3.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run([*BEAMSMITH, "coverage", options.scenario.resolve(), "-o", "traced"], folder)
        cost = run([*BEAMSMITH, "energy", options.scenario.resolve(), "--json"], folder)
    saving = json.loads(cost.output)["policies"]["planned"]["saving"]
    print(
        f"{cost.wall_s:.0f} s, {cost.cpu_s:.0f} CPU s, {cost.peak_gb:.1f} GB; saving {100 * saving['mean']:.1f} %",
        end="",
    )
    print(f" ± {100 * (saving['ci95'][1] - saving['mean']):.1f}")
    outcome = beamsmith.daily_energy(options.scenario, ["planned"], drops=1).outcome
    standard, planned = outcome.plans.values()
    against_exact(outcome.network, outcome.demand.judged, [standard.policy, planned.policy], options.exact_s)
    on_a_finer_grid(
        outcome.network.scenario, planned.policy.shifts, standard.codebooks, planned.codebooks, options.finer_step
    )


if __name__ == "__main__":
    main()
