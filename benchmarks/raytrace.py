"""Time `beamsmith trace` as a process, from reading the map to writing the file, on small and large maps.

The larger Canary Wharf is ten copies of its buildings, side by side around the same site.
"""

import json
import tempfile
from itertools import product
from pathlib import Path

from shapely.affinity import translate
from timing import BEAMSMITH, run

from beamsmith.channel.maps.osm import read_osm
from beamsmith.channel.maps.tags import is_building, is_building_part, is_water

MAPS = Path(__file__).resolve().parents[2] / "shared" / "data" / "maps"
CANARY_WHARF = "--site 51.50375,-0.01843 --height 10 --bearing 200"
MANHATTAN = "--site 40.7762,-73.9515 --height 40 --bearing 200"


def write_tenfold(path):
    content = read_osm(MAPS / "canarywharf.osm")
    west, south, east, north = content.bounds_deg
    features = []
    for column, row in [*product((-1, 0, 1), repeat=2), (0, -2)]:
        for item in content.features:
            if is_building(item.tags) or is_building_part(item.tags) or (is_water(item.tags) and column == row == 0):
                shape = translate(item.shape, column * (east - west), row * (north - south))
                features.append({"type": "Feature", "properties": item.tags, "geometry": shape.__geo_interface__})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def measure(label, map_file, options, folder, **environment):
    cost = run([*BEAMSMITH, "trace", map_file, *options.split(), "-o", "site.npz", "--json"], folder, environment)
    result = json.loads(cost.output)
    print(
        f"| {label} | {result['buildings']:,} | {result['users']:,} | {result['paths']:,} "
        f"| {cost.wall_s:.1f} s | {cost.cpu_s:.1f} s | {cost.peak_gb:.2f} GB |",
        flush=True,
    )


def main():
    if not MAPS.exists():
        return print(f"Skipped: {MAPS} is absent.")
    print("| Work | Buildings | Users | Paths kept | Time | CPU time | Peak memory |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, small = Path(name), MAPS / "canarywharf.osm"
        write_tenfold(tenfold := folder / "tenfold.geojson")
        many = f"{CANARY_WHARF} --users 20000"
        for label, map_file, options in (
            ("Canary Wharf, first run (compiles)", small, CANARY_WHARF),
            ("Canary Wharf", small, CANARY_WHARF),
            ("Canary Wharf", small, many),
            ("Canary Wharf, no diffraction", small, f"{many} --no-diffraction"),
            ("Canary Wharf ten times over", tenfold, many),
            ("The same, users over ten times the area", tenfold, f"{many} --radius 630"),
            ("Manhattan, 40 m mast", MAPS / "manhattan.geojson", f"{MANHATTAN} --users 20000"),
        ):
            measure(label, map_file, options, folder, NUMBA_CACHE_DIR=str(folder / "compiled"))
    return None


if __name__ == "__main__":
    main()
