import pickle
from pathlib import Path

import numpy as np
import pytest

import beamsmith
from beamsmith.channel.absorption import air_loss_db_per_km
from beamsmith.channel.beam_power import band_covariances
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.response import frequency_response
from beamsmith.core.errors import InputError
from beamsmith.network.links import sources
from beamsmith.network.links.fading import fill_gains
from beamsmith.network.links.survey import survey_of
from beamsmith.network.scenario.city import city_of
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.scenario.traffic import scenario_traffic, traffic_of
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.drop_channels import USER_ARRAY
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.simulation import simulate


def inside(ground_m, box):
    return ((ground_m > box[:2]) & (ground_m < box[2:4])).all(axis=-1)


def test_users_stand_outdoors_by_streets_and_by_each_sites_traffic(town, geography, rng):
    rows = "".join(f"{hour}:00,West,300\n{hour}:00,<b>East,100\n" for hour in range(24))
    Path("traffic.csv").write_text("time,site,traffic_mbps\n" + rows, encoding="utf-8")
    scenario = load_scenario(town, {"traffic.table": "traffic.csv"})
    users = traffic_of(scenario).draw(8000, rng)
    for box in (*geography["blocks"], geography["pond"]):
        assert not inside(users, box).any()
    assert (users[:, 0] < 0).mean() == pytest.approx(0.75, abs=0.04)
    street, lane = ((-60, -6, -20, 6), (-60, 54, -20, 66))
    assert inside(users, street).sum() / inside(users, lane).sum() == pytest.approx(5, rel=0.3)


def test_a_scenario_keeps_the_table_options_that_it_was_loaded_with(town):
    Path("map.geojson").write_text(Path("map.geojson").read_text().replace('"height"', '"top"'))
    Path("traffic.csv").write_text("hour,mast,traffic_mbps\n0,West,300\n0,<b>East,100\n")
    with beamsmith.table_options({"building_height": "top", "site": "mast"}):
        named = load_scenario(town, {"traffic.table": "traffic.csv"})
    plain, in_a_worker = load_scenario(town), pickle.loads(pickle.dumps(named))
    assert plain.to_json()["layout"] != named.to_json()["layout"]  # so neither resumes the other's run
    heights_m = [max(building.height_m for building in city_of(s.layout).buildings) for s in (plain, in_a_worker)]
    assert heights_m == [15, 35]
    assert traffic_of(in_a_worker).shares == pytest.approx([3 / 8, 3 / 8, 1 / 8, 1 / 8])
    Path("traffic.csv").write_text("hour,load\n0,1\n")
    with pytest.raises(InputError, match="has changed since"):
        scenario_traffic(named)


def test_a_line_of_sight_has_free_space_loss_with_the_air_and_the_margin(town, rng):
    changes = {"channel.depth": 0, "channel.margin_db": 4, "radio.frequency_hz": 60e9}
    source = sources.link_source(load_scenario(town, changes))
    links = source.links(np.array([[40.0, 0], [-48, 60]]), rng)
    distance_m = np.linalg.norm(source.masts_m[0] - (40, 0, 1.5))
    expected_db = 20 * np.log10(4 * np.pi * distance_m * 60e9 / 299_792_458) + 15.2e-3 * distance_m + 4
    assert -10 * np.log10(links.gain[0, 0]) == pytest.approx(expected_db, abs=0.01)
    assert not links.gain[1].any()


def test_the_air_absorbs_what_the_itu_gives():
    """Read from the curves of Recommendation ITU-R P.676."""
    assert [air_loss_db_per_km(ghz * 1e9) for ghz in (22.235, 28, 60)] == pytest.approx([0.19, 0.1, 15], rel=0.1)


def test_moving_one_site_retraces_one_mast_and_a_damaged_trace_is_made_again(town, geography, monkeypatch, caplog):
    monkeypatch.setenv("BEAMSMITH_CACHE", "cache")
    caplog.set_level("INFO", "beamsmith")

    def traced():
        sources._traced.cache_clear()
        caplog.clear()
        survey_of(load_scenario(town), step_m=12, workers=1)
        return [line for line in caplog.messages if line.startswith("Tracing")]

    assert traced() == ["Tracing 2 of 2 masts; 0 are stored from before"]
    assert traced() == []
    for file in Path("cache/rays").iterdir():
        file.write_bytes(file.read_bytes()[:500])
    assert traced() == ["Tracing 2 of 2 masts; 0 are stored from before"]
    Path("sites.csv").write_text(geography["site_rows"](east_m=35), encoding="utf-8")
    assert traced() == ["Tracing 1 of 2 masts; 1 are stored from before"]
    monkeypatch.setenv("BEAMSMITH_CACHE", "sites.csv")
    assert len(traced()) == 1
    assert "Traces cannot be kept" in caplog.text


def test_a_mast_inside_a_building_is_named_with_the_nearest_open_spot(town, geography):
    ((longitude, latitude),) = geography["degrees"]((50, 14))
    Path("sites.csv").write_text(
        f"site,latitude,longitude,height_m\nRoof,{latitude},{longitude},12\n", encoding="utf-8"
    )
    with pytest.raises(InputError, match=r"site 'Roof'.*30 m tall.*move it 6 m to 48\.10007"):
        beamsmith.map_coverage(town)


def test_sites_in_metres_on_a_real_map_need_an_origin(town):
    Path("sites.csv").write_text("site,x_m,y_m\nA,0,0\n", encoding="utf-8")
    assert load_scenario(town).layout.sites[0].x_m == 0
    with pytest.raises(InputError, match=r"give layout\.sites again"):
        load_scenario(town, {"layout.origin": (48.101, 11.5)})
    with pytest.raises(InputError, match="latitude and longitude, or else the `origin`"):
        load_scenario("city", {"layout.map": "map.geojson", "layout.sites": "sites.csv"})


def test_band_covariances_give_the_power_that_every_subcarrier_adds_up_to(town):
    survey = survey_of(load_scenario(town), workers=1)
    paths, facing, array = (
        survey.paths(0)[1].subset(np.arange(0, 300, 5)),
        survey.layout.orientation(0),
        survey.scenario.array,
    )
    weights = beamsmith.steering_codebook(array, 8, 3).weights
    exact = covariances_of(beamsmith.ChannelSet(paths, array, orientation=facing)).power(weights)
    errors = np.abs(band_covariances(paths, array, facing).power(weights) - exact)
    assert (errors.max(axis=1) < 2e-3 * exact.max(axis=1)).all()


def test_a_drop_holds_any_number_of_taps_and_blocks_the_users_that_no_ray_reaches(town):
    changes = {
        "traffic.offered_users": 150,
        "traffic.off_street_weight": 1,
        "channel.sector_offsets_db": {"West-1": -3},
    }
    drop = Drop(load_scenario(town, changes | {"channel.depth": 5, "layout.step_m": 8}), 0, 0)
    result, channels, scenario = simulate(drop, FirstFeasible()), drop.channels(), drop.scenario
    unreached = [user for user in range(150) if not channels.reach(user)]
    assert unreached
    assert (result.sector_of[unreached] == -1).all()
    assert (result.final("stranded"), result.final("offered")) == (0, 150)
    assert result.final("served") > 30

    link = channels.arrays.link[:, 0]
    user = int((np.diff(channels.arrays.first_tap)[link] * (link >= 0)).argmax())
    paths, gains = drop.cohort().paths(np.array([user]), np.array([0])), np.empty(264, np.float32)
    assert len(np.unique(paths.delay_s)) > 25
    element, offsets_hz = beamsmith.AntennaArray.parse("1x1", element="tr38901"), (np.arange(264) - 131.5) * 1.44e6
    exact = frequency_response(paths, element, drop.layout.orientation(0), USER_ARRAY, offsets_hz)[0]
    fill_gains(channels.record, user, 0, 0, gains)
    assert gains == pytest.approx((np.abs(exact) ** 2).sum(axis=(1, 2, 3)) / scenario.radio.noise_w, rel=0.01)


@pytest.mark.slow
def test_masts_give_the_same_map_here_in_workers_and_on_a_cluster(town, scheduler, monkeypatch):
    maps = []
    for index, where in enumerate([{"workers": 1}, {"workers": 2}, {"scheduler": scheduler}]):
        monkeypatch.setenv("BEAMSMITH_CACHE", f"cache{index}")
        sources._traced.cache_clear()
        maps.append(beamsmith.map_coverage(town, **where).state.map.sinr_db)
    assert all(np.array_equal(maps[0], other, equal_nan=True) for other in maps[1:])
