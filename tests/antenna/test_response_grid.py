import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.core.arrays import complex_normal

PANEL = AntennaArray.planar(3, 4, 0.6)
ARRAYS = [PANEL, AntennaArray.parse("12x1"), AntennaArray(PANEL.positions_wavelengths[:, [1, 2, 0]])]


@pytest.mark.parametrize("array", ARRAYS, ids=["panel", "column", "with depth"])
def test_products_equal_those_with_the_whole_matrix(array):
    rng, grid = np.random.default_rng(0), ResponseGrid.of(array, 2)
    whole, chosen = array.response(grid.directions), rng.integers(len(grid), size=9)
    weights, amounts = complex_normal(rng, (2, 5, 12)), complex_normal(rng, (5, len(grid)))
    nearness = np.abs(whole[chosen] @ whole.conj().T / 12) ** 2
    assert np.allclose(grid.responses(chosen), whole[chosen], atol=1e-5)
    assert np.allclose(grid.fields(weights), weights @ whole.T, atol=1e-4)
    assert np.allclose(grid.combined(amounts), amounts @ whole, atol=1e-4)
    assert np.allclose(grid.nearness(chosen), nearness[:, chosen], atol=1e-5)
    assert np.allclose(grid.spread(chosen, np.arange(9.0)), np.arange(9) @ nearness**2, atol=1e-4)


@pytest.mark.parametrize("coupled", [False, True])
def test_a_path_through_faulty_hardware_is_traced_to_its_direction(coupled):
    rng, grid, chosen = np.random.default_rng(1), ResponseGrid.of(PANEL, 2), np.array([26, 37, 44])
    coupling = np.eye(12) + 0.1 * complex_normal(rng, (12, 12)) if coupled else None
    hardware = Hardware(complex_normal(rng, (12,)), wiring=rng.permutation(12), coupling=coupling)
    found, share = grid.likeliest(3 * hardware.at_ports(PANEL.response(grid.directions[chosen])), hardware)
    assert found.tolist() == chosen.tolist()
    assert np.allclose(share, 1, atol=1e-4)
