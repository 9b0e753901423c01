import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.catalogue import default_catalogue, read_catalogue, sector_wide_weights
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.core.checkpoints import first_difference
from beamsmith.core.errors import InputError
from beamsmith.network.links.sources import link_source
from beamsmith.network.power.models import full_load_power, power_model
from beamsmith.network.scenario.layout import hexagonal_centres_m, layout_of, toward
from beamsmith.network.scenario.loading import load_scenario, parse_change
from beamsmith.network.scenario.sites import read_sites
from beamsmith.network.scenario.stored import as_started, comparable
from beamsmith.network.scenario.traffic import traffic_of
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.simulation import simulate


def written(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_the_paper_scenarios_hold_table_1():
    five, fifteen = load_scenario("paper-5prb"), load_scenario("paper-15prb")
    assert (five.rate_bps, fifteen.rate_bps) == pytest.approx((7.2e6, 21.6e6))
    assert 10 * np.log10([five.radio.sinr, five.radio.noise_w * 1e3]) == pytest.approx([12.61, -108.43], abs=0.01)
    assert (layout_of(five).cells, layout_of(five).sectors, five.radio.prbs) == (19, 57, 132)


def test_the_catalogue_has_what_the_paper_names():
    catalogue = default_catalogue()
    assert len(set(catalogue.to_json())) == 51
    assert {"1×1", "3×3", "21×3"} <= {catalogue.label(index) for index in range(51)}


def test_each_configuration_has_its_full_gain_where_it_faces():
    catalogue = default_catalogue()
    for index, (rows, columns, azimuth, elevation) in enumerate(catalogue.to_json()):
        response = AntennaArray.planar(rows, columns).response(unit_vectors(*np.radians([90 - elevation, azimuth])))
        assert abs(response @ catalogue.weights(index).ravel()) ** 2 == pytest.approx(rows * columns)


def test_the_sector_wide_beam_powers_every_element_and_has_no_hole():
    weights = sector_wide_weights(21, 21, 60, 5)
    responses = AntennaArray.planar(21, 21).response(unit_vectors(np.pi / 2, np.radians(np.arange(-50, 51))))
    gain_db = 20 * np.log10(abs(responses @ weights.ravel()))
    assert abs(weights) == pytest.approx(np.full((21, 21), 1 / 21))
    assert gain_db.min() > gain_db.mean() - 5


def test_a_scenario_file_builds_on_a_base_and_takes_in_its_tables(tmp_path):
    written(tmp_path, "shapes.csv", "Rows;Columns;Azimuth (deg)\n4;4;-12,5\n1;1;0\n")
    written(
        tmp_path, "sites.csv", "site,x_m,y_m,bearing,height,tilt,share\nA,0,0,90,30,6,3\nA,0,0,270,,,1\nB,900,0,,,,0\n"
    )
    text = 'base = "dense-urban"\n[layout]\nsites = "sites.csv"\n[antenna]\ncatalogue = "shapes.csv"\n'
    scenario = load_scenario(written(tmp_path, "city.toml", text), {"traffic.hot_spot_share": 0})
    layout = layout_of(scenario)
    assert scenario.catalogue.to_json() == [(1, 1, 0, 0), (4, 4, -12.5, 0)]
    assert scenario.traffic.offered_users == 200
    assert layout.cell.tolist() == [0, 0, 1, 1, 1]
    assert layout.azimuth_deg[:2].tolist() == [0, 180]
    assert (layout.masts_m[layout.mast[:2], 2].tolist(), layout.downtilt_deg[0]) == ([30, 25], 6)
    users = traffic_of(scenario).draw(4000, np.random.default_rng(0))
    assert (users[:, 0] > 0).mean() == pytest.approx(0.75, abs=0.03)
    assert np.hypot(*users.T).max() <= 150


def test_a_listed_site_is_a_mast_and_measured_watts_are_used_unless_told_otherwise(tmp_path):
    changes = {"layout.sites": written(tmp_path, "s.csv", "x,y\n7,9\n"), "power.idle_w": 60, "power.full_load_w": 250}
    scenario = load_scenario("dense-urban", changes)
    assert layout_of(scenario).masts_m.tolist() == [[7, 9, 25]]
    assert power_model(scenario).per_awake == 60
    told = load_scenario("dense-urban", changes | {"layout.sectors": "edge", "power.model": "component"}).changed(
        changes
    )
    assert (len(layout_of(told).masts_m), power_model(told).per_awake) == (3, 5)


def test_a_planners_columns_are_read_or_else_named(tmp_path, caplog):
    caplog.set_level("INFO")
    text = "Site,X,Y,Antenna Azimuth,Antenna Height AGL,pitch,Share\nA,0,0,120,30,6,60%\n"
    (site,), _ = read_sites(written(tmp_path, "s.csv", text))
    assert (site.bearing_deg, site.height_m, site.tilt_deg, site.traffic_share) == (120, 30, None, 0.6)
    assert "with no tilt_deg; not read: pitch" in caplog.text


def test_a_mast_outside_the_channel_models_range_is_named(tmp_path):
    scenario = load_scenario("dense-urban", {"layout.sites": written(tmp_path, "s.csv", "site,x,y,height\nLamp,0,0,6")})
    with pytest.raises(InputError, match=r"site 'Lamp' is 6 m.*umi takes"):
        link_source(scenario)
    assert link_source(scenario.changed({"channel.model": "umi"})).masts_m[0, 2] == 6


def test_latitude_and_longitude_become_metres(tmp_path):
    sites, _ = read_sites(written(tmp_path, "s.csv", "Latitude,Longitude\n60,10\n60.001,10.002\n"))
    assert (sites[1].x_m, sites[1].y_m) == pytest.approx(
        (111.60, 111.41), abs=0.01
    )  # a degree at 60°: 55.80, 111.41 km


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[layout]\ncell_radius = 100", r"unknown key `layout.cell_radius`; did you mean `layout.cell_radius_m`"),
        ("[radio]\nprbs_per_user = 3", "did you mean `traffic.prbs_per_user`"),
        ("[radio]\nmax_user_power_w = -1", "`radio.max_user_power_w` must be greater than 0, not -1"),
        ("[power]\nelement_w = nan", "`power.element_w` must be a finite number"),
        ("[traffic]\nprbs_per_user = 133", "prbs_per_user is 133, but a cell has only 132"),
        ("[layout]\ntiers = true", "cannot be true or false"),
        ("[layout]\ntiers = 1000000", "less than or equal to 11"),
        ("[channel]\ninterference_radius_m = 6000", "less than or equal to 5000"),
        ("[radio]\nprbs = 200", "200 PRBs take 144 MHz"),
        ("[power]\nidle_w = 3", "given together"),
        ("[antenna]\nrows = 8\ncatalogue = [[9, 1, 0, 0]]", "the catalogue needs 9 rows"),
        ("[radio]\nbits_per_symbol = 8\neb_n0_db = 9.6", "Shannon's limit is 15.0"),
        ("[radio]\neirp_dbm = 60\nmax_cell_power_w = 2", "not both"),
        ("[channel]\nmargin_db = 3", "channel.margin_db has no meaning without layout.map"),
        ('base = "city"\n[traffic]\nindoor_share = 0.5', "traffic.indoor_share has no meaning with layout.map"),
        ('base = "city"\n[layout]\nmap = "absent.osm"', "absent.osm"),
        ("[traffic]\ncell_shares = [1, 2]", "each of 19 cells"),
        ('[layout]\nsites = "absent.csv"', "absent.csv"),
        ('base = "rural"', "`base` must be one of"),
        ("[layout\n", "line 1"),
        ("# nothing\n", "holds no settings"),
    ],
)
def test_a_bad_scenario_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"bad.toml: .*{message}"):
        load_scenario(written(tmp_path, "bad.toml", text))


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_sites, "x_m,y_m,height\n0,0,900\n", "row 2, column `height`"),
        (read_sites, "x_m,y_m\n0,0\n0,0\n", "rows 2 and 3 have the same position"),
        (read_sites, "x_m,y_m,share\n0,0,3%\n0,400,\n", "row 3, column `share`: an empty cell"),
        (read_sites, "x_m,y_m,share\n0,0,3\n0,400,-1\n", "row 3, column `share`"),
        (read_sites, "x_m,height\n0,20\n", "no column `y_m`"),
        (read_sites, "x,y\n-0.0201,51.5034\n-0.0184,51.5037\n", "looks like degrees.*latitude"),
        (read_sites, "lat,lon\n51.5,0.1\n0,0\n51.6,0.1\n", "row 3.*200 km"),
        (read_catalogue, "rows,columns\n0,3\n", "row 2, column `rows`"),
        (read_catalogue, "rows,columns,azimuth_deg\n3,3,120\n", "row 2, column `azimuth_deg`"),
    ],
)
def test_a_bad_table_names_the_place(tmp_path, read, text, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, "table.csv", text))


def test_unknown_names_and_malformed_changes_are_refused():
    with pytest.raises(InputError, match="neither a file nor a built-in scenario"):
        load_scenario("paper")
    with pytest.raises(InputError, match="KEY=VALUE"):
        parse_change("tiers")


def test_edge_arrays_face_their_cells_centre_and_mast_arrays_share_it():
    centres = hexagonal_centres_m(2, 500)
    edge, mast = (layout_of(load_scenario("paper-5prb", {"layout.sectors": form})) for form in ("edge", "mast"))
    reached = edge.masts_m[edge.mast, :2] + 500 * np.sqrt(3) / 2 * toward(edge.azimuth_deg)
    assert reached == pytest.approx(centres[edge.cell], abs=0.01)
    assert (len(edge.masts_m), len(mast.masts_m)) == (57, 19)
    assert mast.azimuth_deg[:3].tolist() == [30, 150, 270]


def test_with_wrap_around_every_cell_has_the_same_neighbours():
    layout = layout_of(load_scenario("paper-5prb", {"layout.sectors": "mast", "layout.wrap_around": True}))
    centres = hexagonal_centres_m(2, 500)
    distances = np.sort(np.linalg.norm(layout.nearest_masts_m(centres)[..., :2] - centres[:, None], axis=2), axis=1)
    expected = 500 * np.sqrt(3) * np.array([0] + [1] * 6 + [np.sqrt(3)] * 6 + [2] * 6)
    assert distances == pytest.approx(np.tile(expected, (19, 1)), abs=0.01)


def test_users_fill_the_hexagon_evenly_but_for_the_hot_spot(rng):
    traffic = traffic_of(load_scenario("paper-5prb", {"layout.tiers": 0}))
    users = traffic.draw(30_000, rng)
    disc_share = np.pi * 50**2 / (1.5 * np.sqrt(3) * 500**2)
    in_hot_spot = np.linalg.norm(users - traffic.hot_spots_m[0], axis=1) <= 50
    assert (users @ toward(30 + 60 * np.arange(6)).T).max() <= 500 * np.sqrt(3) / 2
    assert in_hot_spot.mean() == pytest.approx(1 / 3 + 2 / 3 * disc_share, abs=0.01)
    assert (users[~in_hot_spot] ** 2).sum(axis=1).mean() == pytest.approx(5 / 12 * 500**2, rel=0.03)
    assert np.linalg.norm(users[:, None] - layout_of(traffic.scenario).masts_m[:, :2], axis=2).min() >= 10


def test_the_power_models_match_their_equations():
    usage = np.array([3.0, 63, 1, 1, 2])
    assert power_model(load_scenario("paper-5prb")).consumed(usage) == pytest.approx(3 / 0.15 + 6.3 + 2 + 5 + 1)
    relative = load_scenario("paper-5prb", {"power.model": "tr38864"})
    antennas, bandwidth, density = 63 / 441, 0.5, 0.8
    usage[0] = 20 * antennas * bandwidth * density
    expected = 38 + antennas * (152 - 38) * (0.4 + 0.6 * bandwidth * density) + 2 * 25
    assert power_model(relative).consumed(usage) == pytest.approx(expected)
    assert not power_model(relative).in_watts
    assert full_load_power(relative.changed({"power.idle_w": 60, "power.full_load_w": 250}), 2) == pytest.approx(500)


def test_a_site_that_is_listed_in_the_scenario_itself_has_its_mast_where_it_says():
    scenario = load_scenario("paper-5prb", {"layout.sites": [{"cell": "A", "x_m": 30, "y_m": 40}]})
    assert layout_of(scenario).masts_m.tolist() == [[30, 40, 25]]


def test_listed_sectors_each_have_their_own_carrier_and_amplifiers(tmp_path):
    sites = written(tmp_path, "s.csv", "site,x_m,y_m\nA,0,0\n")
    scenario = load_scenario("dense-urban", {"layout.sites": sites, "traffic.offered_users": 120})
    drop = Drop(scenario, 0, 0)
    result = simulate(drop, FirstFeasible())
    assert scenario.traffic.hot_spot_share == 0
    assert result.final("served") > 2 * 132 // 5, "more than one carrier holds"
    per_element_w = result.scheduler.grid.sector_w / result.scheduler.elements
    assert per_element_w.max() <= 20 / 441
    unlimited = simulate(Drop(scenario.changed({"radio.max_element_power_w": "none"}), 0, 0), FirstFeasible())
    assert (unlimited.scheduler.grid.sector_w / unlimited.scheduler.elements).max() > 20 / 441
    shared = scenario.changed({"radio.shared_by_sectors": True})
    assert simulate(Drop(shared, 0, 0), FirstFeasible()).final("served") == 132 // 5


def test_defaults_follow_the_settings_that_they_depend_on_until_they_are_given():
    wide = load_scenario("paper-5prb", {"radio.bandwidth_hz": 400e6, "radio.bits_per_symbol": 8})
    assert wide.radio.prbs == 528
    assert wide.radio.sinr > 2**8 - 1, "Shannon's bound"
    assert wide.changed({"radio.subcarrier_spacing_hz": 120e3}).radio.prbs == 264
    assert wide.changed({"radio.prbs": 100}).changed({"radio.bandwidth_hz": 200e6}).radio.prbs == 100
    panel = load_scenario("city", {"antenna.rows": 16})
    assert panel.radio.max_cell_power_w == pytest.approx(1000 / 256 / 10**0.8)
    assert (panel.catalogue.rows.max(), len(set(panel.catalogue.to_json()))) == (16, 51)
    assert panel.changed({"radio.max_cell_power_w": 2}).radio.eirp_dbm is None


def test_a_run_and_a_policy_of_listed_sites_from_the_first_release_go_on_as_they_began(tmp_path, caplog):
    """That release shared carriers, invented hot spots, and projected on a sphere."""
    sites = written(tmp_path, "s.csv", "site,lat,lon\nA,60,10\nB,60.002,10.004\n")
    today = load_scenario("dense-urban", {"layout.sites": sites, "traffic.offered_users": 10})
    stored = today.to_json() | {"traffic": today.traffic.model_dump(mode="json") | {"hot_spot_share": 1 / 3}}
    for section, key in ("radio", "shared_by_sectors"), ("radio", "max_element_power_w"), ("layout", "origin"):
        del stored[section][key]
    for site, (x_m, y_m) in zip(stored["layout"]["sites"], [(0, 0), (222.38, 222.39)], strict=True):
        site |= {"x_m": x_m, "y_m": y_m}
        del site["sector"]
    resumed = as_started(today, stored)
    assert first_difference(stored, comparable(resumed, stored)) is None
    assert (resumed.radio.shared_by_sectors, resumed.radio.max_element_power_w) == (True, None)
    assert "keeps the defaults that it began with" in caplog.text
    changed = as_started(today.changed({"radio.shared_by_sectors": False}), stored)
    assert "shared_by_sectors" in first_difference(stored, comparable(changed, stored))
