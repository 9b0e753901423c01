import numpy as np
import pytest

from beamsmith.channel.tr38901.environments import ENVIRONMENTS, Geometry
from beamsmith.channel.tr38901.fields import correlate
from beamsmith.channel.tr38901.links import draw_links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.tables import PARAMETERS
from beamsmith.channel.tr38901.users import Users, penetration_loss_db, place_users
from beamsmith.core.errors import InputError

MAST = np.array([[0, 0, 25.0]])


def users_at(distances_m, height_m=1.5, **options):
    return Users(np.array([[distance, 0, height_m] for distance in distances_m], float), **options)


def test_path_loss_and_los_probability_match_sionna(shared_data, rng):
    table = np.genfromtxt(shared_data / "reference/uma_pathloss_28ghz.csv", delimiter=",", names=True)
    for los, column in ((True, "pl_los_db"), (False, "pl_nlos_db")):
        links = draw_links(Model(los=los), users_at(table["d2d_m"]), MAST, rng)
        np.testing.assert_allclose(links.path_loss_db, table[column], rtol=0, atol=1e-3)
    chance = ENVIRONMENTS["uma"].los_probability(table["d2d_m"], table["h_ut_m"])
    np.testing.assert_allclose(chance, table["p_los"], atol=1e-6)


def test_umi_path_loss_on_both_sides_of_the_breakpoint(rng):
    ground = np.array([100, 1000])  # at 3.5 GHz the breakpoint is 210.1 m
    distance, carrier = np.log10(np.hypot(ground, 8.5)), np.log10(3.5)
    clear = 32.4 + 20 * carrier + np.array([21 * distance[0], 40 * distance[1] - 9.5 * np.log10(210.145**2 + 8.5**2)])
    for los, expected in ((True, clear), (False, 35.3 * distance + 22.4 + 21.3 * carrier)):
        links = draw_links(Model("umi", 3.5e9, los), users_at(ground), np.array([[0, 0, 10.0]]), rng)
        np.testing.assert_allclose(links.path_loss_db, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("environment", "height_m", "indoor_m", "expected"),
    [("uma", 1.5, 0, 0.3477), ("uma", 22.5, 0, 0.5543), ("umi", 1.5, 0, 0.2310), ("uma", 1.5, 20, 0.4427)],
)
def test_share_of_los_links(environment, height_m, indoor_m, expected, rng):
    user = users_at([100], height_m, indoor_m=np.array([indoor_m]))
    links = draw_links(Model(environment), user, MAST.repeat(40_000, axis=0), rng)
    assert links.los.mean() == pytest.approx(expected, abs=0.008)


def test_clutter_rises_only_for_high_users(rng):
    link = Geometry(*(np.full(20_000, value) for value in (100.0, 25.0, 22.5)))
    heights = ENVIRONMENTS["uma"].clutter_height_m(link, rng)
    assert set(heights) == {1, 12, 15, 18, 21}
    assert (heights == 1).mean() == pytest.approx(1 / 1.5942, abs=0.012)


@pytest.mark.parametrize(("high_loss", "wall_db", "std_db"), [(False, 17.83, 4.4), (True, 37.95, 6.5)])
def test_loss_through_walls(high_loss, wall_db, std_db, rng):
    count = 20_000
    users = users_at([50] * count, indoor_m=np.full(count, 10.0), high_loss=np.full(count, high_loss))
    loss = penetration_loss_db(users, 28, rng)
    assert (loss.mean(), loss.std()) == pytest.approx((wall_db + 5, std_db), abs=0.15)


@pytest.mark.parametrize(("los", "tabled", "std_db"), [(True, False, 4), (False, False, 6), (True, True, 7)])
def test_shadowing_indoors(los, tabled, std_db, rng):
    model, user = Model(los=los, tabled_indoor_shadowing=tabled), users_at([100], indoor_m=np.array([5.0]))
    links = draw_links(model, user, MAST.repeat(10_000, axis=0), rng)
    assert links.loss_db.std() == pytest.approx(std_db, rel=0.03)


def test_indoor_users_stand_on_floors(rng):
    users = place_users(np.zeros((20_000, 2)), rng, indoor_share=0.8)
    indoor = users.indoor_m > 0
    assert indoor.mean() == pytest.approx(0.8, abs=0.01)
    assert users.indoor_m[indoor].mean() == pytest.approx(25 / 3, abs=0.15)
    assert set(users.positions_m[indoor, 2]) == {1.5 + 3 * floor for floor in range(8)}
    assert set(users.positions_m[~indoor, 2]) == {1.5}


@pytest.mark.parametrize("environment", ["uma", "umi"])
@pytest.mark.parametrize("state", [0, 1, 2])
def test_parameters_are_cross_correlated_as_tabled(environment, state, rng):
    model = Model(environment, los=state == 0)
    links = draw_links(model, users_at([60], indoor_m=np.array([5.0 * (state == 2)])), MAST.repeat(20_000, 0), rng)
    zsd, asd, zsa, asa = np.log(links.spreads_rad)
    drawn = {"SF": links.shadow_gain_db, "K": links.k_factor_db, "DS": np.log(links.delay_spread_s)}
    drawn |= {"ASD": asd, "ASA": asa, "ZSD": zsd, "ZSA": zsa}
    found = np.corrcoef([drawn[name] for name in PARAMETERS])
    np.testing.assert_allclose(found, model.columns[state].correlation_matrix, atol=0.05)
    if state < 2:  # shadowing is a gain
        np.testing.assert_allclose(links.loss_db, links.path_loss_db - links.shadow_gain_db, atol=1e-4)


def test_correlation_between_users_decays_exponentially(rng):
    users, sites = 300, 4000
    points = np.column_stack([rng.uniform(0, 200, (users, 2)), np.zeros(users)])
    points[1] = points[0]
    fields = rng.standard_normal((1, users * sites), np.float32)
    correlate(fields, np.array([37]), points, np.arange(users * sites, dtype=np.int32).reshape(users, sites))
    found = np.cov(fields.reshape(users, sites))
    error = found - np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 37)
    assert np.diag(found).mean() == pytest.approx(1, abs=0.02)
    assert np.sqrt((error**2).mean()) < 0.025  # sampling alone gives 0.016
    assert found[0, 1] == pytest.approx(found[0, 0], abs=1e-3)


def test_neighbours_share_shadowing_but_floors_do_not(rng):
    positions = np.array([[100, 0, 1.5], [100, 50, 1.5], [200, 0, 1.5], [200, 0, 4.5], [200, 7, 4.5]])
    users = Users(positions, np.array([0, 0, 5.0, 5, 5]))
    links = draw_links(Model(los=False), users, MAST.repeat(10_000, axis=0), rng)
    found = np.corrcoef(links.shadow_gain_db.reshape(5, -1))
    assert (found[0, 1], found[2, 3], found[3, 4]) == pytest.approx((np.exp(-1), 0, np.exp(-1)), abs=0.035)


def test_unwanted_links_are_left_out_and_the_rest_keep_their_variance(rng):
    wanted = rng.random((3, 20_000)) < 0.5
    links = draw_links(Model(los=False), users_at([100, 101, 102]), MAST.repeat(20_000, axis=0), rng, wanted)
    np.testing.assert_array_equal((links.user, links.site), np.nonzero(wanted))
    assert links.shadow_gain_db[links.user == 2].std() == pytest.approx(6, abs=0.15)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng: Model("rma"), "choose from uma, umi"),
        (lambda rng: Model(frequency_hz=28), "carrier"),
        (lambda rng: users_at([50], height_m=30), "height"),
        (lambda rng: users_at([np.nan]), "finite"),
        (lambda rng: users_at([50], indoor_m=np.array([-1.0])), "indoors"),
        (lambda rng: draw_links(Model(), users_at([9]), MAST, rng), "between 10 and 5,000"),
        (lambda rng: draw_links(Model(), users_at([5001]), MAST, rng), "between 10 and 5,000"),
        (lambda rng: draw_links(Model(), users_at([50]), MAST * np.nan, rng), "not nan"),
        (lambda rng: draw_links(Model(), users_at([50]), MAST / 10, rng), "mast"),
        (lambda rng: draw_links(Model(), users_at([50]), MAST[0], rng), "shaped"),
    ],
)
def test_input_outside_the_model_is_refused(make, message, rng):
    with pytest.raises(InputError, match=message):
        make(rng)
