"""The network's own sum over rays, against whole channel matrices."""

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.response import frequency_response
from beamsmith.network.links.fading import fill_gains
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import USER_ARRAY, Drop


@pytest.mark.parametrize(("spacing_hz", "squints"), [(60e3, False), (480e3, True)])
def test_a_beams_gain_on_every_prb_is_that_of_the_matrices(spacing_hz, squints):
    changes = {"layout.tiers": 1, "traffic.offered_users": 4, "radio.subcarrier_spacing_hz": spacing_hz}
    changes["radio.bandwidth_hz"] = spacing_hz / 60e3 * 100e6
    drop = Drop(scenario := load_scenario("paper-5prb", changes), 0, 0)
    channels, radio, catalogue = drop.channels(), scenario.radio, scenario.catalogue
    sector, beam = channels.reach(0)[0], int(np.argmax(catalogue.elements))
    gains = np.empty(radio.prbs, np.float32)
    fill_gains(channels.record, 0, sector, beam, gains)

    def expected(carrier_hz):
        weights, offsets_hz = catalogue.weights(beam), (np.arange(radio.prbs) - (radio.prbs - 1) / 2) * 12 * spacing_hz
        array = AntennaArray.planar(*weights.shape, element=scenario.array.element)
        paths, facing = drop.cohort().paths(np.array([0]), np.array([sector])), drop.layout.orientation(sector)
        matrices = frequency_response(paths, array, facing, USER_ARRAY, offsets_hz, carrier_hz=carrier_hz)
        return (np.abs(matrices[0, :, :, 0] @ weights.ravel()) ** 2).sum(axis=1) / radio.noise_w

    assert np.abs(gains - expected(radio.frequency_hz if squints else None)).max() < 0.02 * gains.max()
    assert squints == (np.abs(gains - expected(None)).max() > 0.05 * gains.max())
