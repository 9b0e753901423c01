"""Time the training of each learned sub-array policy on `paper-5prb`, and its admissions."""

import resource
import time

from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.network.snapshot.training.recipes import train_policy
from beamsmith.network.snapshot.training.samples import PAPER_SAMPLES, collect_samples

DROPS = 5


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def main():
    scenario = load_scenario("paper-5prb", {"traffic.offered_users": 400})
    drops = [Drop(scenario, 0, index) for index in range(DROPS)]
    for drop in drops:  # compiles the kernels, and draws the channels
        simulate(drop, FirstFeasible())
    print("| Work | CPU seconds to train | µs an admission, with its tries |\n|---|---|---|")
    print(f"| Collecting {PAPER_SAMPLES} samples | {timed(collect_samples, scenario, 0, PAPER_SAMPLES)[1]:.1f} | |")
    for name in ("knn", "nn-round", "federated", "dqn"):
        trained, training_s = timed(train_policy, name, scenario, 0)
        running_s = sum(timed(simulate, drop, trained.policy)[1] for drop in drops)
        print(f"| `{name}` | {training_s:.1f} | {1e6 * running_s / (DROPS * scenario.max_arrivals):.0f} |")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
