import json

import numpy as np
import pytest

from beamsmith.io.projection import to_degrees

ORIGIN = (48.1, 11.5)
# west, south, east, north and height: two rows of blocks along a street that runs east, and a pond in a side street
BLOCKS = [(-90, 10, -10, 50, 25), (10, 10, 90, 50, 30), (-90, -50, -10, -10, 20), (10, -50, 90, -10, 35)]
POND = (-8, 20, 8, 40)


def degrees(*points_m):
    return to_degrees(np.array(points_m, float), ORIGIN).tolist()


def site_rows(east_m=60):
    masts = {"West": degrees((-60, 2))[0], "<b>East": degrees((east_m, -3))[0]}
    return "site,sector,latitude,longitude,height_m,bearing_deg,tilt_deg\n" + "".join(
        f"{name},{name}-{number},{latitude:.8f},{longitude:.8f},10,{bearing},6\n"
        for name, (longitude, latitude) in masts.items()
        for number, bearing in ((1, 90), (2, 270))
    )


@pytest.fixture(scope="session")
def town_files():
    """The files of a small town with a real place on Earth: four blocks, two masts and four sectors."""

    def area(west, south, east, north, **tags):
        ring = degrees((west, south), (east, south), (east, north), (west, north), (west, south))
        return {"type": "Feature", "properties": tags, "geometry": {"type": "Polygon", "coordinates": [ring]}}

    def street(*ends):
        line = {"type": "LineString", "coordinates": degrees(*ends)}
        return {"type": "Feature", "properties": {"highway": "residential"}, "geometry": line}

    features = [area(*box, building="yes", height=height) for *box, height in BLOCKS]
    features += [area(*POND, natural="water"), street((0, 0), (0, -70))]
    features += [street((x, 0), (x + 40, 0)) for x in range(-100, 100, 40)]
    scenario = (
        f'base = "city"\n[layout]\nmap = "map.geojson"\nsites = "sites.csv"\norigin = {list(ORIGIN)}\nstep_m = 4\n'
        "[antenna]\nrows = 1\ncolumns = 8\n[radio]\neirp_dbm = 50\n"
    )
    content = json.dumps({"type": "FeatureCollection", "features": features})
    return {"map.geojson": content, "sites.csv": site_rows(), "town.toml": scenario}


@pytest.fixture
def town(town_files, tmp_path, monkeypatch):
    for name, text in town_files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return "town.toml"


@pytest.fixture
def geography():
    """What tests need to know of the town."""
    return {"origin": ORIGIN, "blocks": BLOCKS, "pond": POND, "degrees": degrees, "site_rows": site_rows}
