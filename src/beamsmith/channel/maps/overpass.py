"""Download the area around a site from an Overpass server, once.

The public servers' rules (dev.overpass-api.de/overpass-doc/en/preface/commons.html) shape this: one query at a time,
with its run time and memory declared; a pause after 429 (no free slot) or 504 (no free resources); no repeats.
"""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from importlib.metadata import version
from pathlib import Path
from time import gmtime, sleep, strftime, time
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener
from xml.etree import ElementTree

import numpy as np

from beamsmith.channel.maps.tags import OSM_CREDIT
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.files import PathLike, check_writable, user_cache, write_text, writing
from beamsmith.io.projection import check_site, to_degrees

PUBLIC_ENDPOINT = "https://overpass-api.de/api/interpreter"
ENDPOINT_VARIABLE = "BEAMSMITH_OVERPASS_URL"
MAX_HALF_WIDTH_M = 2500
MAX_DOWNLOAD_BYTES = 100_000_000
ATTEMPTS = 3
PAUSE_S = 30
_LONGEST_PAUSE_S = 120
_RUN_TIME_S = 60
_QUEUE_TIME_S = 15
_MEMORY_BYTES = 1 << 28
_BUSY = {429: "has no free slot for this address", 504: "is too busy"}
_WAY_OUT = "try again later, name another server with `overpass_url=`, or give a map file"
_log = logging.getLogger("beamsmith")


def download_map(
    site_deg: tuple[float, float],
    half_width_m: float,
    endpoint: str | None = None,
    cache_folder: PathLike | None = None,
    refresh: bool = False,
) -> Path:
    """Return an .osm file of the square around the site, from the cache unless it is missing or `refresh` is set.

    The endpoint defaults to the environment's BEAMSMITH_OVERPASS_URL, then to the main public server.
    """
    check_site(*site_deg)
    if not 1 <= half_width_m <= MAX_HALF_WIDTH_M:
        raise InputError(
            f"a downloaded map reaches from 1 to {MAX_HALF_WIDTH_M:,} m around the site, not {half_width_m:,.0f} m; "
            "lower `radius_m=`, or give a map file"
        )
    endpoint = os.environ.get(ENDPOINT_VARIABLE, PUBLIC_ENDPOINT) if endpoint is None else endpoint
    host = _host_of(endpoint)
    bounds = _bounds(site_deg, half_width_m)
    query = _query(bounds)
    key = hashlib.sha256(f"{endpoint}\n{query}".encode()).hexdigest()[:16]
    folder = Path(cache_folder or user_cache("maps"))
    path = folder / f"{site_deg[0]:.5f}_{site_deg[1]:.5f}_{key}.osm"
    try:
        if path.is_file() and not refresh:
            _log.info("Using the map saved on %s: %s", strftime("%Y-%m-%d", gmtime(path.stat().st_mtime)), path)
            return path
        check_writable(path)
    except (OSError, InputError):
        if cache_folder:
            raise
        _log.warning("The map cannot be kept in %s; give `cache=` to download it only once", folder)
        path = Path(tempfile.mkdtemp(), path.name)
        atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    _log.info("Downloading the map from %s (%s)", host, OSM_CREDIT)
    document = _complete_document(_post(endpoint, host, query), host)
    if document.find("*/tag[@k='building']") is None:
        raise InputError(
            f"OpenStreetMap has no buildings within {half_width_m:,.0f} m of {site_deg[0]},{site_deg[1]}; "
            "check that the site is given as latitude,longitude and not the other way round"
        )
    if document.find("bounds") is None:
        document.insert(0, ElementTree.Element("bounds", bounds))
    with writing(path) as temporary:
        ElementTree.ElementTree(document).write(temporary, encoding="UTF-8", xml_declaration=True)
    return path


def _host_of(endpoint: str) -> str:
    """Return the host, which is all that messages show, because the rest of an address may hold a key."""
    try:
        address = urlsplit(endpoint)
        if address.scheme in ("http", "https") and address.hostname and address.username is None and address.port != 0:
            return address.hostname
    except ValueError:
        pass
    raise InputError(f"the Overpass endpoint must be an http or https address with no login, like {PUBLIC_ENDPOINT}")


def _bounds(site_deg: tuple[float, float], half_width_m: float) -> dict[str, str]:
    latitude, longitude = site_deg
    (east, _), (_, north) = to_degrees(half_width_m * np.eye(2), site_deg)
    wide, tall = (east - longitude) % 360, north - latitude
    return {
        "minlat": f"{max(latitude - tall, -90):.6f}",
        "minlon": f"{max(longitude - wide, -180):.6f}",
        "maxlat": f"{min(latitude + tall, 90):.6f}",
        "maxlon": f"{min(longitude + wide, 180):.6f}",
    }


def _query(bounds: dict[str, str]) -> str:
    box = ",".join(bounds.values())
    areas = '["building"]', '["building:part"]', '["natural"="water"]', '["waterway"="dock"]'
    wanted = "".join(f'way{tag}({box});relation{tag}["type"="multipolygon"]({box});' for tag in areas)
    settings = f"[out:xml][timeout:{_RUN_TIME_S}][maxsize:{_MEMORY_BYTES}];"
    return f'{settings}({wanted}way["highway"]({box}););(._;>;);out body;'


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would lose the query, and lead to a server that the user did not name."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _asked_pause_s(retry_after: str) -> float:
    """The header holds seconds or a date."""
    moment = parsedate_tz(retry_after)
    return int(retry_after) if retry_after.isdecimal() else mktime_tz(moment) - time() if moment else 0


def _post(endpoint: str, host: str, query: str) -> bytes:
    # This file is touched when a busy server is given up on, so that the next run pauses too.
    refusal = user_cache("busy") / hashlib.sha256(endpoint.encode()).hexdigest()[:16]
    with suppress(OSError):
        if 0 < (left_s := refusal.stat().st_mtime + PAUSE_S - time()) <= PAUSE_S + 1:
            _log.warning("the Overpass server %s was busy a moment ago; waiting %d s", host, left_s)
            sleep(left_s)
    agent = {"User-Agent": f"beamsmith/{version('beamsmith')}"}
    request = Request(endpoint, urlencode({"data": query}).encode(), agent)
    attempts_left = ATTEMPTS
    while True:
        attempts_left -= 1
        try:
            with build_opener(_NoRedirects).open(request, timeout=_RUN_TIME_S + 2 * _QUEUE_TIME_S) as response:
                return bytes(response.read(MAX_DOWNLOAD_BYTES + 1))
        except HTTPError as error:
            error.close()
            pause_s = max(_asked_pause_s(error.headers.get("Retry-After", "")), PAUSE_S)
            trouble = f"the Overpass server {host} {_BUSY.get(error.code, 'refused the query')} (HTTP {error.code})"
            if error.code not in _BUSY or not attempts_left or pause_s > _LONGEST_PAUSE_S:
                if error.code in _BUSY:
                    with suppress(BeamsmithError):
                        write_text(refusal, "")
                raise BeamsmithError(f"{trouble}; {_WAY_OUT}") from error
            _log.warning("%s; trying again in %d s", trouble, pause_s)
            sleep(pause_s)
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", type(error).__name__)
            raise BeamsmithError(f"the Overpass server {host} did not answer ({cause}); {_WAY_OUT}") from error


def _complete_document(body: bytes, host: str) -> ElementTree.Element:
    """A query that runs out of time or memory still answers 200, with part of the data and a remark."""
    if len(body) > MAX_DOWNLOAD_BYTES:
        raise BeamsmithError(f"the map from {host} is over {MAX_DOWNLOAD_BYTES:,} bytes; lower `radius_m=`")
    try:
        document = ElementTree.fromstring(body)
    except ElementTree.ParseError as error:
        raise BeamsmithError(f"the answer from {host} is cut short or is not a map ({error}); {_WAY_OUT}") from error
    if document.tag != "osm":
        raise BeamsmithError(f"the answer from {host} is not a map; the address usually ends in /api/interpreter")
    for remark in document.iter("remark"):
        if "error" in (text := " ".join((remark.text or "").split())):
            raise BeamsmithError(f"the Overpass server {host} gave up ({text[:200]!r}); lower `radius_m=`, {_WAY_OUT}")
    return document
