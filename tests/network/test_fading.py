"""The network's own sum over rays, against whole channel matrices."""

import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.response import frequency_response
from beamsmith.network.links.fading import received, received_once
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.drop_channels import USER_ARRAY


@pytest.mark.parametrize(("spacing_hz", "squints"), [(60e3, False), (480e3, True)])
def test_a_beams_channel_on_every_prb_is_that_of_the_matrices(spacing_hz, squints):
    changes = {"layout.tiers": 1, "traffic.offered_users": 4, "radio.subcarrier_spacing_hz": spacing_hz}
    changes["radio.bandwidth_hz"] = spacing_hz / 60e3 * 100e6
    drop = Drop(scenario := load_scenario("paper-5prb", changes), 0, 0)
    channels, radio, catalogue = drop.channels(), scenario.radio, scenario.catalogue
    sector, beam = channels.reach(0)[0], int(np.argmax(catalogue.elements))
    # The user's first antenna lies at its origin. The network lets only the base station's array squint.
    found = np.array([received(channels.record, 0, sector, beam, prb)[0] for prb in range(radio.prbs)])
    once = np.array([received_once(channels.record, 0, sector, beam, prb)[0] for prb in range(radio.prbs)])
    assert np.abs(once - found).max() < 1e-4 * np.abs(found).max()

    def expected(carrier_hz):
        weights, offsets_hz = catalogue.weights(beam), (np.arange(radio.prbs) - (radio.prbs - 1) / 2) * 12 * spacing_hz
        array = AntennaArray.planar(*weights.shape, element=scenario.array.element)
        paths, facing = drop.cohort().paths(np.array([0]), np.array([sector])), drop.layout.orientation(sector)
        matrices = frequency_response(paths, array, facing, USER_ARRAY, offsets_hz, carrier_hz=carrier_hz)
        return matrices[0, :, 0, 0] @ weights.ravel() / radio.noise_w**0.5

    assert np.abs(found - expected(radio.frequency_hz if squints else None)).max() < 0.002 * np.abs(found).max()
    assert squints == (np.abs(found - expected(None)).max() > 0.02 * np.abs(found).max())
