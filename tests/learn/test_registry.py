import numpy as np

import beamsmith
from beamsmith.learn.registry import train_learner


def test_a_study_and_the_command_learn_alike_when_few_beams_are_reported():
    site, receiver = (
        beamsmith.geometric_site(beamsmith.AntennaArray.parse("1x8"), 150, np.random.default_rng(1)),
        beamsmith.Receiver(reported=4),
    )
    goal = beamsmith.Goal(2, 3, floor=None)
    by_command = beamsmith.learn_codebook(site, goal, probes=16, receiver=receiver).codebook
    seen, rng = beamsmith.split(site)[0], np.random.default_rng(0)
    in_study = train_learner("probe", seen, 2, 3, rng, beamsmith.Run(16), receiver)

    rng = np.random.default_rng(0)
    told = beamsmith.learn_by_probing(beamsmith.SimulatedRadio(seen, rng, receiver), goal, rng, 16, reported=4)
    assert in_study.phase_indices.tolist() == by_command.phase_indices.tolist() == told.phase_indices.tolist()
