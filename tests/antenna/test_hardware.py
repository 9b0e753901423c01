from dataclasses import replace

import numpy as np
import pytest

from beamsmith import AntennaArray, Codebook, Hardware, read_codebook, write_codebook
from beamsmith.antenna.directions import from_cosines
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.device import Device
from beamsmith.core.arrays import complex_normal

PANEL = AntennaArray.parse("2x3x2")


@pytest.fixture
def hardware(rng):
    factors, second = complex_normal(rng, (2, 6))
    states, coupling = complex_normal(rng, (6, 4)), complex_normal(rng, (6, 6))
    wiring = np.array([2, 0, 1, 5, 3, 4])
    return Hardware(factors, np.zeros((1, 3)), states, wiring, coupling, second, "estimated", (1.0, 0.25))


@pytest.fixture
def beams(rng):
    return Codebook.from_settings(Settings(rng.integers(4, size=(3, 6)), 2, rng.integers(9, size=(3, 6)), 0.5), PANEL)


@pytest.mark.parametrize("polarisation", [0, 1])
def test_ports_and_elements_give_the_field_that_is_summed_by_hand(hardware, beams, rng, polarisation):
    channel, weights, indices = complex_normal(rng, (6,)), beams.weights[0], beams.phase_indices[0]
    offsets = hardware.factors * hardware.second_factors**polarisation
    field = sum(
        channel @ hardware.coupling[:, element] * offsets[port] * hardware.state_errors[port, state] * weights[port]
        for port, (element, state) in enumerate(zip(hardware.wiring, indices, strict=True))
    )
    assert channel @ hardware.radiated(weights, polarisation) == pytest.approx(field)
    assert hardware.at_ports(channel, polarisation) @ hardware.driven(weights) == pytest.approx(field)


def test_every_reading_gives_the_same_reports_from_shifted_users(hardware):
    shifts = hardware.ramp_shifts(PANEL)
    assert (shifts[0].tolist(), shifts.max(axis=0).tolist()) == ([0, 0], [1, 0.25])
    seen = [hardware.shifted(PANEL, shift).at_ports(PANEL.response(from_cosines(*(0.1 - shift)))) for shift in shifts]
    assert np.allclose(seen, seen[0])


def test_settings_and_hardware_survive_the_file(hardware, beams, tmp_path):
    stored = replace(beams, hardware=hardware, device=Device((1, 2, 0, 3, 5, 4), -1))
    write_codebook(stored, tmp_path / "a.json")
    read = read_codebook(tmp_path / "a.json")
    assert np.array_equal(read.settings.gain_indices, beams.settings.gain_indices)
    assert np.allclose(read.hardware.radiated(read.weights, 1), hardware.radiated(beams.weights, 1))
    assert (read.hardware.source, read.hardware.ramp_doubt) == ("estimated", (1, 0.25))


def test_new_weights_replace_stale_settings(beams):
    assert np.array_equal(replace(beams, weights=1j * beams.weights).phase_indices, (beams.phase_indices + 1) % 4)
