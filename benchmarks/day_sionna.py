"""The day's engine beside Sionna SYS: the same network's throughput, and simulated user-seconds per CPU second.

    python benchmarks/day_sionna.py --sionna-python /path/to/python

Queues never empty, so the engine has no idle time to skip. Both get the same SNR of every beam at every user. Sionna
runs its own proportional-fair scheduler, outer-loop link adaptation and LDPC error tables, in its cheapest form: one
resource for each sector and slot, and an effective SINR that is handed to it.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import numpy as np

SLOT_S, SUBCARRIERS, DATA_SYMBOLS = 125e-6, 12 * 66, 12
NETWORKS = {"small": (6, 5, 1600), "large": (36, 8, 400)}  # sectors, users in each, and the slots that Sionna runs


def network_snr_db(sectors, members):
    """Return (users, sectors, beams). User u belongs to sector u // members, and is served on its beam u % members."""
    rng, users = np.random.default_rng(0), np.arange(sectors * members)
    snr_db = rng.normal(-3 - 10 * np.log10(sectors), 6, (len(users), sectors, members))
    snr_db[users, users // members, users % members] = rng.uniform(8, 32, len(users))
    return np.round(2 * snr_db) / 2


def ours(sectors, members, slots):
    from beamsmith.link.adaptation import mcs_ladder
    from beamsmith.network.day.air import FILE, USER, Air, draw_luck, gears_of, to_levels
    from beamsmith.network.day.engine import serve

    number = np.arange(sectors * members)
    levels = to_levels(10 ** (network_snr_db(sectors, members)[:, :, None] / 10))
    links = np.tile(np.arange(sectors, dtype=np.int16), (len(number), 1))
    luck = draw_luck(np.random.default_rng(0))
    air = Air(levels, links, gears_of(np.ones(1), 0), np.array([14]), 5, SUBCARRIERS, mcs_ladder(2), np.inf, luck)
    users, files = np.zeros(len(number), USER), np.zeros(len(number), FILE)
    users["place"], users["link"], users["beam"], users["granted_slot"] = number, *np.divmod(number, members), -1
    files["user"], files["bits"], files["bits_left"] = number, 1e13, 1e13
    signalling, slots = np.zeros((sectors, 1), np.int64), 20 * slots
    serve(air, signalling, users, files, range(slots))
    started, before = time.process_time(), files["bits_left"].copy()
    serve(air, signalling, users, files, range(slots, 2 * slots))
    return before - files["bits_left"], slots, time.process_time() - started


def sionna(sectors, members, slots):
    import torch
    from sionna.phy import config
    from sionna.phy.nr.utils import decode_mcs_index
    from sionna.sys import OuterLoopLinkAdaptation, PFSchedulerSUMIMO, PHYAbstraction

    torch.set_num_threads(1)
    config.seed = 0
    snr = torch.tensor(10 ** (network_snr_db(sectors, members) / 10), dtype=torch.float32)
    snr, own = snr.reshape(sectors, members, sectors, members), torch.arange(sectors)
    signal = snr[own, :, own].diagonal(dim1=1, dim2=2).clone()
    snr[own, :, own] = 0
    phy = PHYAbstraction()
    adaptation = OuterLoopLinkAdaptation(phy, members, delta_up=0.5, batch_size=[sectors], sinr_eff_init=signal)
    scheduler = PFSchedulerSUMIMO(members, 1, 1, batch_size=[sectors])
    bits, total = torch.zeros(2, sectors, members)
    feedback, sinr = torch.full((sectors, members), -1), torch.zeros(sectors, members)
    whole_slot = torch.full((sectors, members), SUBCARRIERS * DATA_SYMBOLS)
    efficiency = torch.mul(*decode_mcs_index(torch.arange(28), table_index=2, is_pusch=False))
    for slot in range(-slots // 2, slots):
        if slot == 0:
            started, total = time.process_time(), 0 * total
        mcs = adaptation(whole_slot, feedback, sinr, mcs_table_index=2, mcs_category=1)
        chosen = scheduler(bits, efficiency[mcs][:, None, None]).reshape(sectors, members)
        elements = chosen * whole_slot
        sinr = chosen * signal / (1 + snr[:, :, own, chosen.int().argmax(dim=1)].sum(dim=-1))
        bits, feedback, *_ = phy(mcs, sinr_eff=sinr, num_allocated_re=elements, mcs_table_index=2, mcs_category=1)
        total = total + bits
    return total.numpy().ravel(), slots, time.process_time() - started


def measure(simulator):
    results = {}
    for name, size in NETWORKS.items():
        bits, slots, cpu_s = simulator(*size)
        results[name] = (bits / (slots * SLOT_S * 1e6)).tolist(), len(bits) * slots * SLOT_S / cpu_s
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sionna-python", help="an interpreter that has Sionna 2.2")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        sys.exit(print(json.dumps(measure(sionna))))
    results = {"beamsmith": measure(ours)}
    if options.sionna_python:
        line, one_thread = [options.sionna_python, __file__, "--child"], os.environ | {"OMP_NUM_THREADS": "1"}
        results["Sionna"] = json.loads(subprocess.check_output(line, env=one_thread))
    for name, (sectors, members, _) in NETWORKS.items():
        print(f"{sectors} sectors, {sectors * members} users")
        for simulator, result in results.items():
            mbps, speed = result[name]
            print(f"  {simulator:10}{np.mean(mbps):8.1f} Mbit/s a user {speed:10,.1f} user-seconds per CPU second")
        if options.sionna_python:
            (mbps, speed), (their_mbps, their_speed) = (result[name] for result in results.values())
            gap, each = np.sum(mbps) / np.sum(their_mbps) - 1, np.median(np.abs(np.divide(mbps, their_mbps) - 1))
            print(
                f"  throughput {gap:+.1%}, the median user within {each:.1%}; {speed / their_speed:,.0f} times as fast"
            )


if __name__ == "__main__":
    main()
