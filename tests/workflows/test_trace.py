import json

import numpy as np
import pytest
from typer.testing import CliRunner

from beamsmith.antenna.options import ArrayOptions
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.tracer import Propagation
from beamsmith.channel.raytrace.users import Placement
from beamsmith.channel.storage import read_channels
from beamsmith.cli import app
from beamsmith.cli.flags import with_flags
from beamsmith.core.errors import InputError
from beamsmith.workflows.demo import run_demo
from beamsmith.workflows.trace import trace

SITE = (51.50375, -0.01843)


@pytest.fixture
def canary_wharf(shared_data):
    return shared_data / "maps" / "canarywharf.osm"


def test_the_command_writes_what_the_function_returns(canary_wharf, command, tmp_path):
    options = "--site 51.50375,-0.01843 --height 12 --bearing 200 --tilt 4 --users 150 --seed 3 --frequency 39e9"
    more = "--array 2x8x2 --element tr38901 --user-array 1x4 --depth 2 --material glass -o site.npz --json"
    result = command("trace", canary_wharf, *options.split(), *more.split())
    summary, stored = json.loads(result.stdout), read_channels(tmp_path / "site.npz")
    site = trace(
        canary_wharf,
        SITE,
        Mast(12, 200, 4),
        Placement(150),
        array=ArrayOptions("2x8x2", element="tr38901"),
        user_array="1x4",
        propagation=Propagation(39e9, 2, material="glass"),
        seed=3,
    )
    assert summary == site.to_json()
    assert (summary["buildings"], summary["users"]) == (83, 150)
    assert 0 < summary["los_users"] == stored.los.sum() < 150
    assert 0 < summary["users_without_path"] == (np.diff(stored.source.starts) == 0).sum()
    assert stored.user_shape[1:] == (4, 2, 16)
    assert (stored.orientation.azimuth_deg, stored.orientation.downtilt_deg, stored.frequency_hz) == (-110, 4, 39e9)
    assert "OpenStreetMap" in stored.site_map.credit
    np.testing.assert_array_equal(stored.source.gain, site.paths.gain)


def test_listed_users_are_traced_and_their_file_is_safe(canary_wharf, tmp_path):
    (users := tmp_path / "users.csv").write_text("latitude,longitude\n51.50350,-0.01850\n")
    site = trace(canary_wharf, SITE, positions=users, array="1x8")
    assert site.channels.los.tolist() == [True]
    assert site.channels.array.element.name == "back-baffled"
    assert site.paths.delay_s[0] == pytest.approx(np.linalg.norm([4.86, 27.81, 8.5]) / 299_792_458, rel=1e-3)
    with pytest.raises(InputError, match="name ends in"):
        trace(canary_wharf, SITE, positions=users, output=users)


def test_the_place_suggested_for_a_mast_indoors_works(canary_wharf):
    with pytest.raises(InputError, match="inside a building that is 200 m tall") as refusal:
        trace(canary_wharf, (51.5039, -0.0184))
    suggested = tuple(map(float, str(refusal.value).split()[-1].split(",")))
    assert trace(canary_wharf, suggested, placement=Placement(20)).to_json()["los_users"] > 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--site 51.50375,-0.01843 --bearing 10 --sector 30 --users 50", "faces a wall 3.8 m away"),
        ("--site 51.50375", "--site is LAT,LON"),
        ("--site 51.50375,-0.01843 --positions users.csv --kind los", "leave out --users, --kind"),
        ("--site 51.50375,-0.01843 --positions users.csv --sector 30", "leave out --users, --kind, --sector"),
        ("--site 51.50375,-0.01843 --sheet Users", "name that with --positions"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_output_alone(canary_wharf, tmp_path, options, message):
    (output := tmp_path / "site.npz").write_text("earlier work")
    with pytest.raises(InputError) as refusal:
        CliRunner().invoke(app, ["trace", str(canary_wharf), *options.split(), f"-o{output}"], catch_exceptions=False)
    assert message in with_flags(str(refusal.value))
    assert output.read_text() == "earlier work"


def test_a_file_that_could_not_be_used_is_not_written(tmp_path):
    with pytest.raises(InputError, match=r"site\.mat: a channel file's name ends in \.npz"):
        trace(tmp_path / "map.osm", SITE, output=tmp_path / "site.mat")
    with pytest.raises(InputError, match="number of users must be between 50"):
        run_demo(tmp_path, users=12)
    assert not list(tmp_path.iterdir())
