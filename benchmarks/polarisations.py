"""What separate weights gain over shared ones, on an array whose two polarisations have unrelated offsets.

Both fits get the same number of probes and the same users. The published channels have one polarisation, so the second
takes the same channel, turned by a random phase in each of the array's resolvable directions. The simulation is plain
NumPy, and gives each polarisation its own table of phase states.
"""

import argparse
from pathlib import Path

import numpy as np

import beamsmith
from beamsmith import Goal, InputError, Reports

GOAL, USERS = Goal(floor=None), 600
CASES = {  # site, rows, columns, probes, and whether states err by 1 dB and 7° and reports by 2 dB
    "1x32x2, street": ("street_1x32", 1, 32, 128, False),
    "2x16x2, multipath": ("rosslyn_2x16", 2, 16, 128, False),
    "2x16x2, multipath, rough": ("rosslyn_2x16", 2, 16, 128, True),
    "8x8x2, multipath": ("rosslyn_16x16", 8, 8, 256, False),
}


def world(site, rows, columns, rough, rng):
    """Return the channels (2, users, ports), and what each state of each port radiates (2, ports, 8)."""
    y, z = site["elements_wavelengths"][:, 1:].T
    first = site["channels"][:, (y < columns / 2) & (z < rows / 2)]
    spectrum = np.fft.fft2(first.reshape(-1, rows, columns), (4 * rows, 4 * columns))
    # Turns vary over a few beamwidths, so that one path keeps one phase.
    coarse = np.exp(2j * np.pi * rng.random((len(first), -(-rows // 4), columns // 4)))
    turns = np.sign(np.fft.ifft2(np.fft.fft2(coarse), spectrum.shape[1:]))
    second = np.fft.ifft2(spectrum * turns)[:, :rows, :columns].reshape(first.shape)
    second *= np.linalg.norm(first, axis=1, keepdims=True) / np.linalg.norm(second, axis=1, keepdims=True)
    shape = 2, rows * columns, 8
    degrees = 45 * np.arange(8) + rng.uniform(0, 360, (*shape[:2], 1)) + rng.normal(0, 7 * rough, shape)
    return np.array([first, second]), 10 ** (rng.uniform(-1, 1, shape) * rough / 20) * np.exp(1j * np.radians(degrees))


def power(channels, states, indices):
    ports = np.arange(states.shape[1])
    halves = indices[:, : len(ports)], indices[:, -len(ports) :]
    return sum(abs(h @ table[ports, half].T) ** 2 for h, table, half in zip(channels, states, halves, strict=True))


def trial(case, folder, seed):
    """Return the true gain on held-out users, and what `fit` claimed of it."""
    name, rows, columns, count, rough = case
    rng, site = np.random.default_rng(seed), np.load(folder / f"{name}.npz")
    channels, states = world(site, rows, columns, rough, rng)
    visited = np.sort(rng.permutation(np.flatnonzero(~site["held_out"]))[:USERS])
    made, levels_db = None, []
    for separate in (False, True):
        probes = beamsmith.make_probes(f"{rows}x{columns}x2", count=count, separate_polarisations=separate, seed=seed)
        heard = power(channels[:, visited], states, probes.phase_indices)
        level_dbm = 10 * np.log10(heard / np.median(heard.mean(axis=1)) + 0.01) - 85
        level_dbm += rng.normal(0, 2 if rough else 0.5, heard.shape)
        reports = Reports(level_dbm.round(), site["positions_m"][visited])
        made = beamsmith.fit_codebook(reports, probes, GOAL, against=made, seed=seed).codebook
        best = power(channels[:, site["held_out"]], states, made.phase_indices).max(axis=1)
        levels_db.append(np.mean(10 * np.log10(best)))
    return levels_db[1] - levels_db[0], made.provenance["estimate"], made.is_separate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of published channel sets")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| Case | Seed | Weights | True gain (dB) | Claimed | Verdict |\n" + "|---" * 6 + "|")
    for name, case in CASES.items():
        for seed in range(options.seeds):
            try:
                gain_db, claim, separate = trial(case, options.data, seed)
            except InputError:
                print(f"| {name} | {seed} | refused | | | |", flush=True)
                continue
            weights, (low, high) = "separate" if separate else "shared", claim["gain_db"]["ci95"]
            cells = name, seed, weights, f"{gain_db:+.2f}", f"{low:+.2f} to {high:+.2f}", claim["verdict"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
