"""Stand in for a drive test: write the RSRP log that an uncalibrated array would give on a generated site.

    python examples/simulated_drive.py probes.json reports.csv [--day 2] [--drifted]

The route is always the same, and each day has its own measurement noise.
"""

import argparse
from dataclasses import replace

import numpy as np

import beamsmith
from beamsmith import write_reports

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("beams", help="the probes or codebook to sweep")
parser.add_argument("log", help="the CSV file to write")
parser.add_argument("--day", type=int, default=0)
parser.add_argument("--drifted", action="store_true", help="after the array's phases have drifted by up to 90°")
options = parser.parse_args()

beams = beamsmith.read_codebook(options.beams)
rng = np.random.default_rng(3)
site = beamsmith.geometric_site(beams.array, 600, rng, subcarriers=8)
errors = beamsmith.Impairments(phase_deg=30, gain_std_db=1).draw(beams.array.elements, rng)
if options.drifted:
    drift = beamsmith.Impairments(phase_deg=90).draw(beams.array.elements, rng)
    errors = replace(errors, factors=errors.factors * drift.factors)
radio = beamsmith.SimulatedRadio(replace(site, errors=errors), np.random.default_rng(options.day))
write_reports(replace(radio.measure(beams.weights), positions_m=site.positions_m), options.log)
