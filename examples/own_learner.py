"""Enter a learner of your own in the comparison of quality against measurements.

    python examples/own_learner.py FOLDER

It needs no extra. Add "marl" or "drl" to the list of learners if the `neural` extra is installed.
"""

import sys

import numpy as np

from beamsmith import Codebook, Learner, Radio, Run, best_subset, reproduce, steering_codebook


def best_of_a_sweep(radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
    """Spend the whole budget on one sweep of steering beams, and keep those that serve the users best."""
    sweep = steering_codebook(radio.array, run.transmissions, bits)
    power_mw = 10 ** (radio.measure(sweep.weights).rsrp_dbm / 10)
    return Codebook(sweep.weights[best_subset(power_mw, beams)], radio.array, bits)


if __name__ == "__main__":
    mine = Learner("Best of a steering sweep", best_of_a_sweep, budgets=(8, 16, 32, 64))
    folder = sys.argv[1] if len(sys.argv) > 1 else "own-learner"
    print(reproduce("measurements", folder, learners=[mine, "aco"], users=400, seeds=2).text())
