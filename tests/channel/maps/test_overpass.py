"""Downloads, from a stand-in for an Overpass server on the loopback interface."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from beamsmith.channel.maps import overpass
from beamsmith.channel.maps.overpass import download_map
from beamsmith.channel.maps.reader import read_map
from beamsmith.core.errors import BeamsmithError

SITE = (10.0, 20.0)
MAP = """<?xml version="1.0" encoding="UTF-8"?><osm version="0.6" generator="Overpass API">
<note>The data is made available under ODbL.</note><meta osm_base="2026-01-01T00:00:00Z"/>
<node id="1" lat="10.0003" lon="20.0"/><node id="2" lat="10.0003" lon="20.0002"/><node id="3" lat="10.0005" lon="20.0"/>
<way id="1"><nd ref="1"/><nd ref="2"/><nd ref="3"/><nd ref="1"/><tag k="building" v="yes"/></way></osm>"""
TIMED_OUT = MAP.replace("</osm>", "<remark> runtime error: Query timed out after 61 seconds. </remark></osm>")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.requests.append((form["data"][0], self.headers["User-Agent"]))
        status, body, headers = self.server.answers.pop(0)
        if status is not None:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.answers, mock.requests, mock.pauses = [(200, MAP, {})], [], []
        mock.url = f"http://127.0.0.1:{mock.server_port}/api/interpreter"
        mock.fetch = lambda **options: download_map(SITE, 500, mock.url, tmp_path / "cache", **options)
        monkeypatch.setenv(overpass.ENDPOINT_VARIABLE, mock.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BEAMSMITH_CACHE", str(tmp_path / "beamsmith"))
        monkeypatch.setattr(overpass, "sleep", mock.pauses.append)
        threading.Thread(target=mock.serve_forever, args=[0.005], daemon=True).start()
        yield mock
        mock.shutdown()


def test_a_map_is_downloaded_with_no_writable_home(server, tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("BEAMSMITH_CACHE", str(tmp_path / "home" / "beamsmith"))
    assert len(read_map(download_map(SITE, 500, server.url), SITE).buildings) == 1
    with pytest.raises(BeamsmithError, match="cannot be written"):
        download_map(SITE, 500, server.url, tmp_path / "home")


def test_the_area_is_asked_for_once_and_cached(server):
    path = server.fetch()
    assert server.fetch() == path
    [(query, agent)] = server.requests
    assert agent.startswith("beamsmith/")
    assert re.match(r"\[out:xml\]\[timeout:\d+\]\[maxsize:\d+\];", query)
    assert 'way["building"](9.995480,19.995440,10.004520,20.004560);' in query
    city = read_map(path, SITE)
    assert city.extent.bounds == pytest.approx((-500, -500, 500, 500), abs=0.2)
    assert (city.survey.buildings, city.credit) == (1, "© OpenStreetMap contributors, ODbL")


def test_a_busy_server_is_given_time(server):
    server.answers[:0] = (429, "", {"Retry-After": "1"}), (504, "", {"Retry-After": "45"})
    assert server.fetch().is_file()
    assert server.pauses == [30, 45]


def test_the_pause_outlasts_a_run_that_gave_up(server):
    server.answers.insert(0, (429, "", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}))
    with pytest.raises(BeamsmithError, match="HTTP 429"):
        server.fetch()
    assert server.fetch().is_file()
    assert server.pauses == [pytest.approx(30, abs=10)]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(429, "", {})] * 3, r"no free slot .*HTTP 429.*try again later"),
        ([(429, "", {"Retry-After": "3600"})], "HTTP 429"),
        ([(400, "parse error", {})], r"refused the query \(HTTP 400\)"),
        ([(302, "", {"Location": "/elsewhere"})], "HTTP 302"),
        ([(200, TIMED_OUT, {})], "gave up .*timed out.*lower `radius_m=`"),
        ([(200, MAP[:-30], {})], "cut short"),
        ([(200, "<html/>", {})], "is not a map"),
        ([(200, '<osm version="0.6"/>', {})], "no buildings within 500 m .* latitude,longitude"),
        ([(200, MAP + " " * 2000, {})], "is over 2,000 bytes"),
        ([(None, "", {})], "did not answer"),
    ],
)
def test_a_failed_refresh_says_why_and_keeps_the_saved_map(server, monkeypatch, answers, message):
    monkeypatch.setattr(overpass, "MAX_DOWNLOAD_BYTES", 2000)
    path = server.fetch()
    saved = path.read_bytes()
    server.answers += answers
    with pytest.raises(BeamsmithError, match=message):
        server.fetch(refresh=True)
    assert len(server.requests) == 1 + len(answers)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == saved


def test_endpoints_that_are_not_plain_web_addresses_are_refused(server, tmp_path):
    for endpoint in "", "disabled", (tmp_path / "map.osm").as_uri(), server.url.replace("//", "//me:secret@"):
        with pytest.raises(BeamsmithError, match="must be an http or https address") as refusal:
            download_map(SITE, 500, endpoint, tmp_path)
        assert "secret" not in str(refusal.value)
    assert not server.requests


def test_too_wide_an_area_is_not_asked_for(server, tmp_path):
    with pytest.raises(BeamsmithError, match="not 2,501 m; lower `radius_m=`, or give a map file"):
        download_map(SITE, 2501, server.url, tmp_path)
    assert not server.requests


def test_the_command_downloads_when_it_has_no_map(server, command):
    options = "--site", "10,20", "--users", 20, "--no-diffraction", "--cache", "cache", "-o", "site.npz", "--json"
    result = command("trace", *options, "--overpass-url", server.url)
    assert json.loads(result.stdout)["buildings"] == 1
    assert "OpenStreetMap contributors" in result.stderr
    assert len(server.requests) == 1
