"""Beams learned together beside their rivals, in blocks of ground that learning did not see.

python benchmarks/joint_beams.py [SCENARIO] [--seeds 5] [--block 20]

Each seed holds out other blocks. A map file in place of a scenario gets twelve three-sector sites on its streets.
"""

import argparse
from pathlib import Path

import numpy as np
import shapely

from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.traced.ground import open_ground
from beamsmith.core.intervals import mean_interval
from beamsmith.network.coverage.joint import RIVAL, simulated_trial
from beamsmith.network.links.survey import survey_of
from beamsmith.network.scenario.loading import load_scenario

REFERENCE = Path(__file__).parents[2] / "shared" / "data" / "city" / "canarywharf.toml"


def scenario_on(map_file):
    """Put a mast at the street corner nearest to each point of a grid of 150 by 130 m, round the map's middle."""
    city, rng = read_map(map_file, None), np.random.default_rng(1)
    corners = shapely.get_coordinates([street.line for street in city.streets])
    corners = corners[shapely.contains_xy(open_ground(city, 1.5).buffer(-3), corners)]
    corners = corners[~city.indoors(np.column_stack([corners, np.full(len(corners), 10)]), 2)]
    sites = []
    for number, wanted in enumerate((x, y) for x in (-225, -75, 75, 225) for y in (-130, 0, 130)):
        (x_m, y_m), bearing_deg = corners[np.linalg.norm(corners - wanted, axis=1).argmin()], 10 * rng.integers(12)
        sites += [
            {"cell": f"S{number}", "x_m": x_m, "y_m": y_m, "bearing_deg": float(bearing_deg + turn)}
            for turn in (0, 120, 240)
        ]
    changes = {"layout.map": map_file, "layout.origin": city.origin_deg, "layout.sites": sites}
    return load_scenario("city", changes | {"layout.cell_radius_m": 100, "channel.interference_radius_m": 400})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default=REFERENCE)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--block", type=float, default=20)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    is_map = Path(options.scenario).suffix not in ("", ".toml")
    survey = survey_of((scenario_on if is_map else load_scenario)(options.scenario), workers=options.workers)
    trials = []
    for seed in range(options.seeds):
        trials.append(trial := simulated_trial(survey, 8, np.random.default_rng(seed), options.block))
        gain_db, covered = trial.p5_db("joint", RIVAL), trial.covered_share("joint", RIVAL)
        print(f"Seed {seed}: {gain_db:+.2f} dB and {covered:+.2%} covered, over sector by sector", flush=True)

    print(
        "| Sweep | Beams | SINR, 5th percentile (dB) | Over `separate` | Median (dB) | Covered |\n" + "|---" * 6 + "|"
    )
    for name, beams in trials[0].beams.items():
        p5_db, over_db = (mean_interval([trial.p5_db(name, less).mean for trial in trials]) for less in (None, RIVAL))
        median_db = np.mean([np.median(trial.sinr_db[name][trial.counted]) for trial in trials])
        covered = np.mean([trial.covered[name].mean() for trial in trials])
        print(f"| `{name}` | {beams} | {p5_db:.1f} | {over_db:+.1f} | {median_db:.1f} | {covered:.2%} |")


if __name__ == "__main__":
    main()
