"""`select` on measured sweeps, and how often `compare` gives a verdict when it should and when it should not.

The sweeps are DeepSense 6G scenarios 1 and 5 (Morais and Alkhateeb; CC BY-NC-SA 4.0), read from `--sweeps`.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from beamsmith.core.arrays import to_db
from beamsmith.radio.reports import Reports
from beamsmith.workflows.compare import compare
from beamsmith.workflows.select import select

SWEEPS = Path(__file__).resolve().parents[2] / "shared" / "data" / "sweeps"
PLACES, TRIALS, DRIFT_PLACES = 2000, 400, 500
CASES = (1, 0), (20, 0), (50, 0), (200, 0), (500, 0), (1, 0.5), (1, 1), (20, 1)  # fading's length, and drift in dB


def selection(folder: Path) -> None:
    print("| Scenario | Beams | Selected | 95th percentile | Most often best | Evenly spaced | From 4 reports |")
    print("|---|---|---|---|---|---|---|")
    for scenario in (1, 5):
        power, passes = (np.load(next(folder.glob(f"scenario{scenario}_{key}*"))) for key in ("unit1", "seq"))
        levels, passes = to_db(power), np.unique(passes.ravel(), return_inverse=True)[1]
        name = f"{scenario} ({len(levels):,} sweeps, {passes.max() + 1} passes)"
        for count, losses in select(Reports(levels, passes=passes)).curve.items():
            own, popular, even = losses.values()
            cells = f"{own.mean_loss_db:.2f} | {own.p95_loss_db:.2f} | {popular.mean_loss_db.mean:.2f}"
            others = f"{even.mean_loss_db.mean:.2f} | {from_four(levels, passes, count):.2f}"
            print(f"| {name} | {count} | {cells} | {others} |")
            name = ""


def from_four(levels: np.ndarray, passes: np.ndarray, count: int) -> float:
    """Choose from each sweep's four strongest beams alone, and judge on the other passes' full sweeps."""
    cut = levels.copy()
    np.put_along_axis(cut, np.argsort(-levels, axis=1)[:, 4:], np.nan, axis=1)
    losses = []
    for held_out in (passes % 5 == fold for fold in range(5)):
        chosen = select(Reports(cut[~held_out]), count).beams
        losses.append(levels[held_out].max(axis=1) - levels[held_out][:, chosen].max(axis=1))
    return float(np.concatenate(losses).mean())


def faded_db(rng: np.random.Generator, spread_db: float, length: int, beams: int) -> np.ndarray:
    """Return two drives' fading (2, places, beams), which stays correlated over `length` places."""
    kept, steps = np.exp(-1 / length), rng.normal(0, spread_db, (2, PLACES, beams))
    steps[:, 1:] *= np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], steps, axis=1)


def verdicts(beams: int) -> None:
    """Each beam of each drive has its own 3 dB of fading, and 1 dB steps. A drive's beams share its drift."""
    rng = np.random.default_rng(0)
    names = np.arange(PLACES).astype("T")
    patterns_db = -np.minimum(12 * (np.linspace(0, beams - 1, PLACES)[:, None] - np.arange(beams)) ** 2, 20) - 85
    print(f"\n| {beams} beams, fading over | Drift (dB) | False verdicts with no gain | 1 dB found | 2 dB found |")
    print("|---|---|---|---|---|")
    for length, drift_db in CASES:
        shares = []
        for gain_db, trials in ((0, TRIALS), (1, TRIALS // 4), (2, TRIALS // 4)):
            found = []
            for _ in range(trials):
                old, new = patterns_db + faded_db(rng, 3, length, beams) + faded_db(rng, drift_db, DRIFT_PLACES, 1)
                found.append(compare(*(Reports(np.rint(log), names=names) for log in (old, new + gain_db))).outcome)
            shares.append(np.isin(found, ["better"] if gain_db else ["better", "worse"]).mean())
        cells = " | ".join(f"{100 * share:.1f} %" for share in shares)
        print(f"| {length} of {PLACES:,} places | {drift_db:g} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=Path, default=SWEEPS)
    folder = parser.parse_args().sweeps
    if folder.is_dir():
        selection(folder)
    verdicts(1)
    verdicts(8)
