"""Speed and memory of the reinforcement learners, each case in a fresh process, on the device that JAX chooses."""

import resource
import subprocess
import sys
import time
from functools import partial

import jax
import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.phases import weights_of
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.learn.registry import train_learner
from beamsmith.learn.rivals.drl import DrlSettings
from beamsmith.learn.runs import Run
from beamsmith.radio.receiver import Receiver

# Zhang, Alrabeiah and Alkhateeb's code reaches this share of EGC after 4,500 iterations, at 19 a second.
THEIR_SHARE, ITERATIONS = 0.78, 4500


def one_user() -> str:
    """Five seeds, each with its own direction. An iteration is one exploratory beam."""
    settings, array = DrlSettings(), AntennaArray.parse("1x32")
    per_iteration = (settings.trials + 1) / settings.trials
    needed, final = [], []
    for rng in map(np.random.default_rng, range(5)):
        channel = np.exp(1j * np.pi * rng.uniform(-0.87, 0.87) * np.arange(32)).astype(np.complex64)
        user = ChannelSet(channel.reshape(1, 1, 1, 1, -1), array, offsets_hz=np.zeros(1))
        run = Run(settings.sensing_beams + int(ITERATIONS * per_iteration))
        train_learner("drl", user, 1, 3, rng, run, Receiver(snr_db=np.inf, step_db=0))
        shares = {m.transmissions: abs(weights_of(m.phase_indices[0], 3) @ channel) ** 2 / 32 for m in run.milestones}
        spent = next((spent for spent, share in shares.items() if share >= THEIR_SHARE), np.inf)
        needed.append((spent - settings.sensing_beams) / per_iteration)
        final.append(100 * shares[max(shares)])
    return (
        f"78 % of EGC after {min(needed):,.0f} to {max(needed):,.0f} iterations; "
        f"{min(final):.0f} to {max(final):.0f} % after {ITERATIONS:,}"
    )


def district(learner: str, beams: int, transmissions: int) -> str:
    train_learner(learner, district_channels(1000), beams, 3, np.random.default_rng(0), Run(transmissions))
    return f"{transmissions:,} transmissions, 1,000 users"


CASES = {
    "DRL, one LOS user, five runs": one_user,
    "DRL, 8 beams": partial(district, "drl", 8, 200_000),
    "MARL tuned, 8 beams": partial(district, "marl", 8, 200_000),
    "MARL tuned, 32 beams": partial(district, "marl", 32, 200_000),
    "MARL published, 8 beams": partial(district, "marl-published", 8, 40_000),
}

if __name__ == "__main__":
    if len(sys.argv) > 1:
        started = time.perf_counter()
        outcome = CASES[sys.argv[1]]()
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        costs = f"{time.perf_counter() - started:.1f} | {time.process_time():.1f} | {peak_gb:.2f}"
        print(f"| {sys.argv[1]} | {outcome} | {jax.default_backend()} | {costs} |")
    else:
        print("| Case | Work | Device | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|---|---|", flush=True)
        for case in CASES:
            subprocess.run([sys.executable, __file__, case], check=True)
