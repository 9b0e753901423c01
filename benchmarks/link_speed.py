"""CPU time of the code, the whole chain and the simulated radio. `--sionna-python PATH` times Sionna's code too."""

import argparse
import subprocess
import time
import tracemalloc

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.geometric import geometric_site
from beamsmith.codebook.steering import steering_codebook
from beamsmith.link import coding
from beamsmith.link.baselines import baseline_sum_rates
from beamsmith.link.cell import Cell
from beamsmith.link.chain import payload_bits
from beamsmith.link.slot import SlotFormat
from beamsmith.link.sparse_channels import SparseChannels
from beamsmith.radio.access import initial_access
from beamsmith.radio.link_radio import LinkRadio, LinkSettings

BLOCKS = BITS = 1000
SIONNA = f"""
import time, torch
from sionna.phy.fec.conv import ConvEncoder, ViterbiDecoder
torch.set_num_threads(1)
encoder = ConvEncoder(gen_poly={tuple(f"{taps:07b}" for taps in coding.POLYNOMIALS)}, terminate=True)
decoder = ViterbiDecoder(encoder=encoder, method="soft_llr")
def run(blocks):
    bits = torch.randint(0, 2, (blocks, {BITS})).float()
    noise = 0.7 * torch.randn(blocks, {3 * (BITS + coding.TAIL_BITS)})
    started = time.process_time()
    with torch.no_grad():
        decoded = decoder(2 * encoder(bits) - 1 + noise)
    assert (decoded != bits).float().mean() < 1e-3
    return time.process_time() - started
run(10)
print(run({BLOCKS}))
"""


def cpu_s(work, repeats):
    """The mean CPU seconds of a call, after one that compiles."""
    work()
    started = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - started) / repeats


def peak_mb(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sionna-python")
    sionna_python = parser.parse_args().sionna_python
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(BLOCKS, BITS), dtype=np.uint8)
    noise = 0.7 * rng.standard_normal((BLOCKS, 3 * (BITS + coding.TAIL_BITS)), np.float32)

    def code():
        return coding.decode(1 - 2 * coding.encode(bits).astype(np.float32) + noise)

    assert (code() != bits).mean() < 1e-3
    ours_s = cpu_s(code, 10)
    print("| Work | CPU time | Rate |\n|---|---|---|")
    print(f"| Encode and decode {BLOCKS} blocks of {BITS} bits | {ours_s * 1e3:.1f} ms | {1 / ours_s:.0f} Mbit/s |")
    if sionna_python:
        theirs_s = float(subprocess.check_output([sionna_python, "-c", SIONNA], text=True).split()[-1])
        print(f"| The same in Sionna | {theirs_s:.1f} s | {1 / theirs_s:.2f} Mbit/s: we are {theirs_s / ours_s:.0f}× |")

    array, user_array = AntennaArray.parse("1x32"), AntennaArray.parse("1x4")
    site = geometric_site(array, 1000, rng, user_array=user_array)
    beams = steering_codebook(array, 16, 3).weights
    radio, full = (LinkRadio(site, rng, settings=LinkSettings(full_chain=chain)) for chain in (False, True))
    users = rng.integers(site.users, size=(256, 4))
    weights = beams[initial_access(radio, beams).beam[users]]
    calls = {
        "Four-user slot, full chain": (full.transmit, 4 * payload_bits(SlotFormat())),
        "Four-user slot, abstraction": (radio.transmit, 0),
        "Four fingerprints": (radio.sound, 0),
        "Feedback from four users": (radio.effective_channels, 0),
    }
    for name, (call, payload) in calls.items():
        alone_s = cpu_s(lambda call=call: call(weights[0], users[0]), 200)
        batched_s = cpu_s(lambda call=call: call(weights, users), 3) / len(users)
        rate = f"{payload / batched_s / 1e6:.1f} Mbit/s" if payload else ""
        print(f"| {name} | {alone_s * 1e6:.0f} µs alone, {batched_s * 1e6:.0f} µs in a batch of 256 | {rate} |")

    def serve():
        cell = Cell(site)
        return cell.serve(cell.sweep(beams), cell.draw_groups(2000, rng), np.arange(-10, 31, 5))

    draws = SparseChannels.draw(array, user_array, 200, rng)
    for name, work in {
        "Initial access of 1000 users, 16 × 8 beam pairs": lambda: initial_access(radio, beams),
        "Sum rate of 2000 groups at nine SNRs, with zero-forcing": serve,
        "All four baselines on 200 draws": lambda: baseline_sum_rates(draws, 20, 3, rng),
    }.items():
        print(f"| {name} | {cpu_s(work, 1):.2f} s | peak {peak_mb(work):.0f} MB |")


if __name__ == "__main__":
    main()
