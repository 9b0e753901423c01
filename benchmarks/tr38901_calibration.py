"""Set our UMa channel beside the 3GPP companies' calibration curves at 30 GHz (R1-165974 and R1-165975)."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.channel.tr38901.calibration import MODEL, calibration_links, full_calibration, large_scale_calibration
from beamsmith.channel.tr38901.clusters import draw_clusters
from beamsmith.channel.tr38901.tables import INDOOR

USERS_PER_DROP = 570
PERCENTILES = (5, 50, 95)
BATCHES = 10


def outdoor_shadowing(links):
    """Give indoor users the shadowing of their outdoor state (Table 7.4.1-1), in place of Table 7.5-6's 7 dB."""
    los, nlos, indoor = (column.normals["SF"][1] for column in MODEL.columns)
    scale = np.where(links.state == INDOOR, np.where(links.los, los, nlos) / indoor, 1).astype(np.float32)
    return replace(links, loss_db=links.loss_db + links.shadow_gain_db * (1 - scale))


def clusters_of_2016(links):
    """Give indoor clusters a ZSA of 6° and an ASA of 20°, as models of TR 38.900 did. V16.1 has 3° and 8°."""
    clusters = draw_clusters(links)
    clusters.ray_spread_rad[2:, links.state == INDOOR] = np.radians([[6], [20]])
    return clusters


def percentile(drops, metric, level):
    """Return a percentile over all drops, and half its 95 % interval, from the scatter between batches of drops."""
    values = np.concatenate([drop[metric] for drop in drops])
    batches = np.percentile(values.reshape(BATCHES, -1), level, axis=1)
    return np.percentile(values, level), 2.262 * batches.std(ddof=1) / BATCHES**0.5


def compare(title, reference, variants):
    print(f"\n{title}, {len(next(iter(variants.values()))) * USERS_PER_DROP:,} users\n")
    print("| Metric | % | Companies: mean (range) |", " | ".join(variants), "|")
    print("|---" * (3 + len(variants)) + "|")
    for row in np.genfromtxt(reference, delimiter=",", names=True, dtype=None, encoding="utf-8"):
        if row["percentile"] not in PERCENTILES:
            continue
        cells = []
        for drops in variants.values():
            value, half = percentile(drops, row["metric"], row["percentile"])
            cells.append(f"{value:.2f} ± {half:.2f}" + ("" if row["min"] <= value <= row["max"] else " **outside**"))
        companies = f"{row['mean']:.2f} ({row['min']:.2f} to {row['max']:.2f})"
        print(f"| {row['metric']}, {row['unit']} | {row['percentile']} | {companies} |", " | ".join(cells), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, default=Path(__file__).parents[2] / "shared" / "data" / "reference")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    large, full = ({"V16.1": [], "Indoor values of 2016": []} for _ in range(2))
    for drop in range(600):
        links = calibration_links(USERS_PER_DROP, rng)
        large["V16.1"].append(large_scale_calibration(links))
        large["Indoor values of 2016"].append(large_scale_calibration(outdoor_shadowing(links)))
        if drop < 60:
            full["V16.1"].append(full_calibration(draw_clusters(links), rng))
            full["Indoor values of 2016"].append(full_calibration(clusters_of_2016(outdoor_shadowing(links)), rng))
    compare("Large scale (§7.8.1)", options.reference / "3gpp_uma30_large_scale.csv", large)
    compare("Full, antenna configuration 1 (§7.8.2)", options.reference / "3gpp_uma30_full_config1.csv", full)


if __name__ == "__main__":
    main()
