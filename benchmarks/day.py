"""Time the three policies' day on a city, and check its two shortcuts.

    python benchmarks/day.py ../shared/data/city/canarywharf.toml [--exact-s 40] [--finer-step 3]

The day is timed through the command, after a first `coverage` has filled the trace cache. Then each hour is run without
a break, beside samples of the same users, and the plan's coverage is worked out on a grid that it has never seen.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from timing import BEAMSMITH, run

import beamsmith
from beamsmith.network.coverage.maps import NetworkState, coverage_maps
from beamsmith.network.day import tally
from beamsmith.network.day.simulation import simulate_step
from beamsmith.network.day.users import Visitors
from beamsmith.network.links.survey import survey_of

SAMPLE_EVERY_S = 4


class Excerpt:
    """The users of an unbroken run, as a sample that begins at its second `start`."""

    def __init__(self, visitors, start, slots):
        self._second = lambda offset: visitors.sample(max(start + offset, 0), slots)

    def past(self, periods, _):
        return [self._second(offset).places for offset in range(-1 - periods, -1)]

    def lead_in(self, index, slots):
        before, files = self._second(-1), self._second(-1 - index).files
        return before._replace(files=files[(files["arrived"] < slots) & np.isin(files["user"], before.present)])

    def sample(self, index, _):
        return self._second(index)


def against_exact(network, traffic, policies, seconds):
    """Print the day's figures from an unbroken run of each hour, and from samples of the same users."""
    unbroken, slot_s = network.under(network.scenario.changed({"day.sample_s": seconds})), network.frame.slot_s
    exact, sampled = [], []
    for step, mbps in enumerate(traffic):
        visitors = Visitors(network.unseen, mbps, network.scenario.day, slot_s, [step])
        exact.append([simulate_step(unbroken, own, own.shifts[step], visitors, 3600) for own in policies])
        for start in range(SAMPLE_EVERY_S // 2, seconds, SAMPLE_EVERY_S):
            excerpt = Excerpt(visitors, start, round(1 / slot_s))
            sampled.append([simulate_step(network, own, own.shifts[step], excerpt, 3600) for own in policies])
    for title, steps in (f"{seconds} s unbroken", exact), ("Samples of 1 s", sampled):
        standard, planned = tally.averaged(np.array(steps).T)
        power, mean, edge = (of(planned) / of(standard) for of in (tally.mean_power, tally.mean_mbps, tally.edge_mbps))
        print(f"{title}: saving {1 - power:.2%}, mean throughput {mean:.1%}, 5th percentile {edge:.1%}, ", end="")
        print(f"served {tally.served_share(planned):.3%}, {planned['awake'].sum():.2f} sectors awake")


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
    parser.add_argument("--exact-s", type=int, default=40)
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
