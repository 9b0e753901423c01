"""The default learner on a dual-polarised 8x8 panel, with users who walk on between batches of probes."""

import argparse

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.site import district_channels, trace_site
from beamsmith.channel.raytrace.users import Users
from beamsmith.channel.split import split
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.core.compiled import chunks
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import learn_by_probing
from beamsmith.learn.probing.shaping import shape
from beamsmith.radio.protocol import Radio
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports

PANEL = AntennaArray.parse("8x8x2", element="tr38901")
GOAL = Goal(beams=8, bits=3, floor=None)
PROBES_PER_BATCH = 16
WALKING_M_S = 1.4
PAUSES_S = (0.0, 0.02, 0.16, 1.0)


class WalkingRadio(Radio):
    """Each user walks straight on in a direction of its own, and is traced again for every batch."""

    def __init__(self, site, unit_power, pause_s, rng):
        super().__init__(site.array)
        headings = rng.uniform(0, 2 * np.pi, site.users)
        self.step_m = WALKING_M_S * pause_s * np.column_stack([np.cos(headings), np.sin(headings), 0 * headings])
        self.site, self.unit_power, self.rng, self.city = site, unit_power, rng, generate_district()

    def sweep(self, weights, users):
        powers = []
        for batch, beams in enumerate(chunks(len(weights), PROBES_PER_BATCH)):
            site = self.site
            if batch and self.step_m.any():
                moved = Users.standing(site.positions_m + batch * self.step_m)
                site = trace_site(self.city, Mast(bearing_deg=0), moved, self.rng, PANEL).channels
            fields = (
                site.subset(part).response() @ weights[beams].T.astype(np.complex64) for part in chunks(site.users, 64)
            )
            powers.append(np.concatenate([(abs(field) ** 2).sum(axis=(2, 3)).mean(axis=1) for field in fields]))
        return Reports(Receiver().rsrp_dbm(np.hstack(powers) / self.unit_power, self.rng))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    gaps, references = {pause_s: [] for pause_s in PAUSES_S}, []
    for seed in range(parser.parse_args().seeds):
        training, held_out = split(district_channels(1500, seed, array=PANEL))
        users, jury = covariances_of(training), covariances_of(held_out)
        exact = shape(users, PANEL, GOAL, np.random.default_rng(seed))
        references.append(loss_db(jury, exact.weights).mean())
        for pause_s in PAUSES_S:
            rng = np.random.default_rng([seed, 1])
            radio = WalkingRadio(training, np.median(users.element_power), pause_s, rng)
            gaps[pause_s].append(loss_db(jury, learn_by_probing(radio, GOAL, rng).weights).mean() - references[-1])
    print(f"The fit to exact channels loses {np.mean(references):.2f} dB.\n")
    print("| Pause between batches | Walked in a sweep | Gap (dB) | Worst seed (dB) |\n|---|---|---|---|")
    for pause_s, values in gaps.items():
        print(
            f"| {pause_s:g} s | {3 * WALKING_M_S * pause_s:.2f} m | {mean_interval(values):.2f} | {max(values):.2f} |"
        )


if __name__ == "__main__":
    main()
