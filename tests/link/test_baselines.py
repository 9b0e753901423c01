import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.link.baselines import baseline_sum_rates, fully_digital_rates, manifold_optimisation, matching_pursuit
from beamsmith.link.precoding import combine, unit_rows
from beamsmith.link.sparse_channels import SparseChannels

ARRAYS = AntennaArray.parse("1x32"), AntennaArray.parse("1x4")


@pytest.fixture
def truth(rng):
    return SparseChannels.draw(*ARRAYS, 40, rng)


def means(*arguments, **options):
    return {name: rates.mean() for name, rates in baseline_sum_rates(*arguments, **options).items()}


def test_with_one_user_and_one_path_every_method_gets_the_whole_array_gain(rng):
    truth = SparseChannels.draw(*ARRAYS, 20, rng, users=1, paths=1)
    expected = np.log2(1 + 100 * np.linalg.norm(truth.matrices, axis=(-2, -1))[:, 0] ** 2)
    rates = baseline_sum_rates(truth, 20, None, rng)
    for name in ("Fully digital", "MO", "SOMP"):
        np.testing.assert_allclose(rates[name][0], expected, rtol=1e-6)
    assert np.abs(rates["TS-HB"][0] - expected + 0.2).max() <= 0.2  # its beams lie on a grid


def test_entries_have_unit_power_and_noise_has_the_stated_level(rng):
    truth = SparseChannels.draw(*ARRAYS, 500, rng)
    assert np.mean(np.abs(truth.matrices) ** 2) == pytest.approx(1, rel=0.05)
    assert np.mean(np.abs(truth.noisy(10, rng).responses - truth.responses) ** 2) == pytest.approx(0.1, rel=0.02)


def test_manifold_optimisation_fits_better_than_the_phases_it_starts_from(truth):
    design = manifold_optimisation(truth.matrices, None)
    wanted = unit_rows(combine(truth.matrices, design.combiners)).conj()

    def misfit(analog):
        return np.linalg.norm(wanted - wanted @ np.linalg.pinv(analog) @ analog, axis=(1, 2)) ** 2

    np.testing.assert_allclose(np.abs(design.analog), 32**-0.5)
    assert (misfit(design.analog) < 0.9 * misfit(np.exp(1j * np.angle(wanted)))).all()


def test_quantised_designs_use_only_allowed_phases(truth):
    pursued = matching_pursuit(truth.matrices, truth.responses, truth.user_responses, 2)
    for design in (manifold_optimisation(truth.matrices, 2), pursued):
        np.testing.assert_allclose((design.analog * 32**0.5) ** 4, 1, atol=1e-9)
        np.testing.assert_allclose((design.combiners * 2) ** 4, 1, atol=1e-9)


def test_the_known_order_holds_and_worse_knowledge_costs_rate(truth, rng):
    exact = means(truth, 20, 3, rng)
    assert exact["Fully digital"] > exact["MO"] > exact["SOMP"] > exact["TS-HB"]
    assert exact["MO"] > 0.93 * exact["Fully digital"]
    noisy, coarse = means(truth, 20, 3, rng, truth.noisy(0, rng)), means(truth, 20, 1, rng)
    assert all(noisy[name] < exact[name] for name in exact)
    assert all(coarse[name] < exact[name] - 1 for name in ("MO", "SOMP"))
    assert fully_digital_rates(truth.matrices, [0, 20]).shape == (2, 40, 4)


def test_an_uncalibrated_array_hurts_only_the_methods_that_steer(truth, rng):
    exact, turned = means(truth, 20, 3, rng), means(truth.uncalibrated(np.exp(2j * np.pi * rng.random(32))), 20, 3, rng)
    assert turned["MO"] == pytest.approx(exact["MO"], rel=0.01)
    assert all(turned[name] < exact[name] - 5 for name in ("SOMP", "TS-HB"))
