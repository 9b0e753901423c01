import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import shapely
from typer.testing import CliRunner

import beamsmith
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.split import held_out_users
from beamsmith.cli import app
from beamsmith.codebook.formats.folders import write_sector_codebooks
from beamsmith.core.errors import InputError
from beamsmith.link.mcs import spectral_efficiency
from beamsmith.network.coverage.sweeps import full_sweep, widened_sweep

NOISE_DBM = -174 + 10 * np.log10(120e3) + 10
SUBCARRIER_DBM = 50 - 10 * np.log10(8) - 8 - 10 * np.log10(264 * 12)  # the EIRP, less the array's and element's gain


def program(name):
    if (path := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


def test_a_point_of_the_map_agrees_with_trace_and_evaluate(town):
    """The map's origin is put at the mast, as in `trace`: a millimetre of rounding would move the fading."""
    longitude, latitude = map(float, Path("sites.csv").read_text(encoding="utf-8").splitlines()[1].split(",")[3:1:-1])
    changes = {"layout.origin": (latitude, longitude), "layout.sites": "sites.csv"}
    result = beamsmith.map_coverage(town, asleep=["<b>East", "west-2"], changes=changes, workers=1)
    found, ground_m = result.state.map, result.survey.places.ground_m
    points = np.flatnonzero(found.covered & (ground_m[:, 0] > 10))[::6]
    Path("users.csv").write_text("x_m,y_m\n" + "".join(f"{x},{y}\n" for x, y in ground_m[points]), encoding="utf-8")
    line = f"trace map.geojson --site {latitude},{longitude} --height 10 --bearing 90 --tilt 6 --array 1x8 "
    assert (
        CliRunner().invoke(app, (line + "--element tr38901 --positions users.csv -o site.npz").split()).exit_code == 0
    )

    sweep, channels = full_sweep(result.survey.scenario, 0), beamsmith.read_channels("site.npz")
    users = covariances_of(channels)
    rsrp_dbm = SUBCARRIER_DBM + 10 * np.log10(users.power(sweep.weights))
    assert len(points) > 30
    assert found.rsrp_dbm[points] == pytest.approx(rsrp_dbm.max(axis=1), abs=0.15)
    assert (found.beam[points] == rsrp_dbm.argmax(axis=1)).mean() > 0.95
    assert found.sinr_db[points] == pytest.approx(found.rsrp_dbm[points] - NOISE_DBM, abs=0.01)
    losses_db = SUBCARRIER_DBM + 10 * np.log10(users.bound) - found.rsrp_dbm[points]
    judged = beamsmith.evaluate(sweep, channels).to_json()
    assert judged["mean_loss_db"] == pytest.approx(losses_db[held_out_users(channels)].mean(), abs=0.05)


def test_sinr_counts_the_beams_that_share_a_slot_and_throughput_follows_the_tables(town):
    result = beamsmith.map_coverage(town, beams="widened", beam_count=3, load=0, workers=1)
    survey, found = result.survey, result.state.map
    wide = [widened_sweep(survey.scenario, sector, 3) for sector in range(4)]
    to_snr = 10 ** ((SUBCARRIER_DBM - NOISE_DBM) / 10)
    snr = np.zeros((len(survey.places), 4, 3))
    for sector, book in enumerate(wide):
        reached, gains = survey.reached_gains(sector, book.weights)
        snr[reached, sector] = gains * to_snr
    for place in np.flatnonzero(found.covered)[::9]:
        server, beam = np.unravel_index(snr[place].argmax(), (4, 3))
        others = snr[place, :, beam].sum() - snr[place, server, beam]
        assert (found.server[place], found.beam[place]) == (server, beam)
        assert found.sinr_db[place] == pytest.approx(10 * np.log10(snr[place].max() / (1 + others)), abs=0.05)
    reached, gains = survey.reached_gains(0, full_sweep(survey.scenario, 0).weights)
    own = found.covered & (found.server == 0)
    narrow = gains[own[reached]].max(axis=1) * to_snr
    per_bit_mbps = 264 * 12 * 14 * 8000 * 0.82 * 52 / 70 / 1e6
    assert found.throughput_mbps[own] == pytest.approx(spectral_efficiency(10 * np.log10(narrow)) * per_bit_mbps)
    assert (found.covered == (snr.max(axis=(1, 2)) >= 10**-0.6)).all()


def test_sleep_loses_ground_and_cannot_raise_the_percentile_by_leaving_users_out(town):
    result = beamsmith.map_coverage(town, asleep=["West", "<b>East-2"], against="standard", workers=1).to_json()
    assert result["asleep"] == ["West-1", "West-2", "<b>East-2"]
    assert result["difference"]["gained_share"] == 0
    assert result["difference"]["lost_share"] == pytest.approx(
        result["against"]["covered_share"] - result["covered_share"]
    )
    assert result["difference"]["lost_share"] > 0.1
    assert result["sinr_p5_db"] < -6 < result["against"]["sinr_p5_db"]


def test_a_schedule_says_which_sectors_sleep_at_an_hour(town):
    sweep = beamsmith.steering_codebook(beamsmith.AntennaArray.parse("1x8"), 4, 3)
    write_sector_codebooks(dict.fromkeys(["West-1", "West-2", "<b>East-1", "<b>East-2"], sweep), "day/beams")
    rows = "mine,West-1,00:00,asleep\nmine,West-1,06:00,standby\nplanned,West-2,00:00,asleep\n"
    Path("day/results.json").write_text('{"featured": "mine"}', encoding="utf-8")
    Path("day/schedule.csv").write_text("policy,sector,time,state\n" + rows, encoding="utf-8")
    night, morning = (beamsmith.map_coverage(town, beams="day", hour=hour, workers=1) for hour in (5.5, 6))
    assert (night.to_json()["asleep"], morning.to_json()["asleep"]) == (["West-1"], [])
    assert 0 not in night.state.map.server
    Path("day/schedule.csv").write_text("policy,sector,time,state\n", encoding="utf-8")
    assert beamsmith.map_coverage(town, beams="day", hour=0).state.awake.all()


def test_a_statistical_network_is_mapped_too_and_a_policys_one_element_covers_less():
    changes = {"layout.tiers": 0, "antenna.rows": 4, "antenna.columns": 4, "layout.cell_radius_m": 500}
    result = beamsmith.map_coverage("dense-urban", beams="first-feasible", against="standard", changes=changes)
    gain_db = -result.layers()["rsrp_change_db"].values
    assert 8 < np.nanmedian(gain_db) < 10 * np.log10(16) + 1


def test_gdal_finds_each_value_at_its_latitude_and_longitude(town, geography):
    line = f"coverage {town} --workers 1 --json -o maps"
    printed = json.loads(CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout)
    result = beamsmith.map_coverage(town)
    found, ground_m = result.state.map, result.survey.places.ground_m
    assert (printed["sectors"], printed["points"]) == (4, len(ground_m))
    assert printed["covered_share"] == found.covered.mean()
    points = np.flatnonzero(found.covered)[::25]
    places = geography["degrees"](*(ground_m[points] + (1.9, -1.9)), (50, 30))
    asked = "".join(f"{longitude} {latitude}\n" for longitude, latitude in places)
    command = [program("gdallocationinfo"), "-valonly", "-wgs84", "maps/rsrp_dbm.tif"]
    values = subprocess.run(command, input=asked, capture_output=True, text=True, check=True).stdout.split()
    assert list(map(float, values)) == pytest.approx([*found.rsrp_dbm[points], np.nan], abs=1e-3, nan_ok=True)

    command = [program("ogr2ogr"), "-f", "CSV", "-lco", "GEOMETRY=AS_WKT", "-select", "number", "/vsistdout/"]
    rows = subprocess.run([*command, "maps/servers.geojson"], capture_output=True, text=True, check=True).stdout
    areas = {
        int(row.rpartition(",")[2].strip('"')): shapely.from_wkt(row.split('"')[1]) for row in rows.splitlines()[1:]
    }
    for point, place in zip(points, places, strict=False):
        assert [number for number, area in areas.items() if shapely.contains_xy(area, *place)] == [found.server[point]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"asleep": ["North"]}, "no sector or site is called 'North'; the sectors are West-1"),
        ({"beams": "wide"}, "is not a file, a folder, a policy"),
        ({"beams": "."}, "needs a codebook for each of 4 sectors"),
        ({"beams": beamsmith.steering_codebook(beamsmith.AntennaArray.parse("1x4"), 4, 3)}, "are for an array of 1x4"),
        ({"step_m": 0}, "layout.step_m"),
        ({"load": 2}, "the load"),
    ],
)
def test_bad_options_are_named(town, arguments, message):
    with pytest.raises(InputError, match=message):
        beamsmith.map_coverage(town, workers=1, **arguments)


def test_the_page_works_offline_on_a_desk_and_on_a_phone(town):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    result = beamsmith.map_coverage(town, "maps", workers=1)
    place = result.survey.places.grid.nearest(np.array([[28.0, 0]]))[0]
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", *["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    view = "const view = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name('map'));"
    texts = """const text = node => ['STYLE', 'SCRIPT'].includes(node.nodeName) ? '' : node.nodeType == 3 ? node.data :
        [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])].map(text).join('');
        return text(document.body);"""

    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:

        def wait(script):
            return WebDriverWait(browser, 30, 0.1).until(lambda _: browser.execute_script(script))

        def mouse(kind, x, y, **more):
            browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, **more})

        for width in 1000, 375:
            metrics = {"width": width, "height": 1100, "deviceScaleFactor": 1, "mobile": width < 500}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            browser.get(Path("maps/coverage.html").resolve().as_uri())
            wait("return window.Bokeh?.documents[0]?.is_idle")
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            x, y = wait(
                view + "const box = view.el.getBoundingClientRect();"
                "return [box.left + view.frame.x_scale.compute(28), box.top + view.frame.y_scale.compute(0)];"
            )
            mouse("mouseMoved", x, y)
            wait(texts.replace("text(document.body);", "text(document.body).includes('Best beam:');"))
            shown = "".join(browser.execute_script(texts).split())
            assert f"SSBRSRP(dBm):{result.state.map.rsrp_dbm[place]:.1f}" in shown
            assert "Bestserver:<b>East-2" in shown
            span_m = wait(view + "return view.model.x_range.end - view.model.x_range.start;")
            mouse("mouseWheel", x, y, deltaX=0, deltaY=-200)
            wait(view + f"return view.model.x_range.end - view.model.x_range.start < {0.95 * span_m};")
            browser.execute_script("Bokeh.documents[0].get_model_by_name('layer').value = '2'")
            wait(view + "return view.model.renderers.findIndex(r => r.visible && r.glyph.type == 'Image') == 3;")
            assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
            assert browser.get_log("browser") == []
