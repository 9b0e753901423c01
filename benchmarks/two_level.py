"""Two-level codebooks with 64 narrow beams and a sweep of 21. Channel files given as arguments join the table."""

import argparse
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.channel.split import split
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.steering import steering_codebook
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import learn_by_probing
from beamsmith.radio.simulated import SimulatedRadio
from beamsmith.workflows.two_level import two_level


def sites(files):
    for name in ("1x32", "1x64", "8x8x2"):
        yield f"District, {name}", district_channels(array=AntennaArray.parse(name, element="back-baffled"))
    rich = {"los_share": 0.5, "scatterers": 30, "scatterer_dbsm": 24}
    yield "Geometric, rich, 1x64", geometric_site(AntennaArray.parse("1x64"), 2000, np.random.default_rng(0), **rich)
    for file in files:
        yield file.stem, read_channels(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channels", nargs="*", type=Path)
    print("| Site | Narrow beams | Loss (dB) | Top-1 | Within 1 dB | Below the best beam (dB) |\n" + "|---" * 6 + "|")
    for name, site in sites(parser.parse_args().channels):
        rng = np.random.default_rng(0)
        learned = learn_by_probing(SimulatedRadio(split(site)[0], rng), Goal(64, 3), rng)
        for kind, narrow in ("learned", learned), ("steering", steering_codebook(site.array, 64, 3)):
            result = two_level(narrow, site)
            two, flat = result.two_level, result.exhaustive
            print(
                f"| {name} | {kind} | {result.loss_db:.2f} | {two.top1_accuracy:.0%} ({flat.top1_accuracy:.0%}) "
                f"| {two.within_1db_accuracy:.0%} ({flat.within_1db_accuracy:.0%}) "
                f"| {two.rsrp_difference_db:.2f} ({flat.rsrp_difference_db:.2f}) |".replace("%", " %"),
                flush=True,
            )


if __name__ == "__main__":
    main()
