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
    print(f"\n{title}. Users:", ", ".join(f"{len(drops) * USERS_PER_DROP:,}" for drops in variants.values()), "\n")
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
    tabled = replace(MODEL, tabled_indoor_shadowing=True)

    def large_scale(model):
        rng = np.random.default_rng(options.seed)
        return [large_scale_calibration(calibration_links(USERS_PER_DROP, rng, model)) for _ in range(600)]

    def with_fading(model, clusters, drops):
        rng = np.random.default_rng(options.seed)
        return [full_calibration(clusters(calibration_links(USERS_PER_DROP, rng, model)), rng) for _ in range(drops)]

    large = {"beamsmith": large_scale(MODEL), "7 dB shadowing indoors": large_scale(tabled)}
    full = {
        "beamsmith": with_fading(MODEL, draw_clusters, 150),
        "7 dB shadowing indoors": with_fading(tabled, draw_clusters, 40),
        "Indoor clusters of 2016": with_fading(MODEL, clusters_of_2016, 20),
    }
    compare("Large scale (§7.8.1)", options.reference / "3gpp_uma30_large_scale.csv", large)
    compare("Full, antenna configuration 1 (§7.8.2)", options.reference / "3gpp_uma30_full_config1.csv", full)


if __name__ == "__main__":
    main()
