"""What `suite.py` times: each command beside its Python function, and the generated inputs that they read."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

import beamsmith

SEED = 20_270  # used nowhere in development
SECTORS = 57
_BLOCK_DEG = 6e-4  # 67 m
_SEEDS = count()  # a process remembers the policies that it has trained, so each call takes a new seed


@dataclass(frozen=True)
class Size:
    array: str
    users: int
    probes: int
    beams: int
    blocks: int = 0  # along each side of the map
    tiers: int = 0
    drops: int = 0

    def __str__(self) -> str:
        return f"{self.array}, {self.users:,} users, {self.beams} beams"


SIZES = {
    "small": Size("1x16", 200, 32, 4, blocks=6, tiers=1, drops=10),
    "usual": Size("1x32", 2_000, 64, 8, blocks=18, tiers=2, drops=100),
    "large": Size("1x32", 20_000, 64, 8, blocks=56, tiers=7, drops=10),
    "wide": Size("32x32", 2_000, 128, 64),
    "huge": Size("1x32", 100_000, 64, 8),
}
_THREE, _FOUR = ("small", "usual", "large"), ("small", "usual", "large", "wide")


@dataclass(frozen=True)
class Workload:
    """`line` and `call` do the same work, in a folder that `write_inputs` filled."""

    line: Callable[[Size], str]
    call: Callable[[Size], object]
    sizes: tuple[str, ...] = _FOUR
    describe: Callable[[Size], str] = str


def _cells(size: Size) -> int:
    return 3 * size.tiers * (size.tiers + 1) + 1


def _network(size: Size) -> dict[str, int]:
    return {"layout.tiers": size.tiers, "traffic.offered_users": 10 * _cells(size)}


def _network_options(size: Size) -> str:
    return "dense-urban " + " ".join(f"--set {key}={value}" for key, value in _network(size).items())


def _drops(size: Size) -> str:
    return f"{_cells(size)} cells, {size.drops} drops"


def _log(size: Size) -> str:
    return f"{size.users:,} users × {size.probes} beams"


_SECTOR_FILES = [f"sector-{index}.npz" for index in range(SECTORS)]
WORKLOADS = {
    "demo": Workload(
        lambda s: f"demo --users {s.users} -o out",
        lambda s: beamsmith.run_demo("out", users=s.users),
        ("usual", "large"),
        lambda s: f"{s.users:,} users",
    ),
    "probes": Workload(
        lambda s: f"probes --array {s.array} --count {s.probes} -o out/probes.json",
        lambda s: beamsmith.make_probes(s.array, count=s.probes, output="out/probes.json"),
        ("small", "usual", "wide"),
        lambda s: f"{s.array}, {s.probes} probes",
    ),
    "fit": Workload(
        lambda s: f"fit log.csv --probes probes.json --beams {s.beams} -o out/new.json",
        lambda s: beamsmith.fit_codebook("log.csv", "probes.json", beamsmith.Goal(s.beams), output="out/new.json"),
        tuple(SIZES),
    ),
    "fit --predict": Workload(
        lambda s: f"fit log.csv --probes probes.json --beams {s.beams} --predict -o out/new.json",
        lambda s: beamsmith.fit_codebook(
            "log.csv", "probes.json", beamsmith.Goal(s.beams), predict=beamsmith.Predicting(), output="out/new.json"
        ),
        _THREE,
    ),
    "learn": Workload(
        lambda s: f"learn site.npz --probes {s.probes} --beams {s.beams} -o out/new.json",
        lambda s: beamsmith.learn_codebook("site.npz", beamsmith.Goal(s.beams), probes=s.probes, output="out/new.json"),
    ),
    "learn --uncalibrated": Workload(
        lambda s: f"learn site.npz --probes {s.probes} --beams {s.beams} --uncalibrated -o out/new.json",
        lambda s: beamsmith.learn_codebook(
            "site.npz", beamsmith.Goal(s.beams), probes=s.probes, impairments=beamsmith.Impairments(180)
        ),
        ("usual",),
    ),
    f"learn, {SECTORS} sectors": Workload(
        lambda s: f"learn {' '.join(_SECTOR_FILES)} -o out",
        lambda s: beamsmith.learn_sectors(_SECTOR_FILES, output="out"),
        ("usual",),
    ),
    "evaluate": Workload(
        lambda s: "evaluate codebook.json site.npz", lambda s: beamsmith.evaluate("codebook.json", "site.npz")
    ),
    "evaluate --report": Workload(
        lambda s: "evaluate codebook.json site.npz --report out/report.html",
        lambda s: beamsmith.evaluate("codebook.json", "site.npz", report="out/report.html"),
    ),
    "trace": Workload(
        lambda s: f"trace map.geojson --site 0,0 --bearing 10 --users {s.users} -o out/site.npz",
        lambda s: beamsmith.trace(
            "map.geojson", (0, 0), beamsmith.Mast(10, 10), beamsmith.Placement(s.users), output="out/site.npz"
        ),
        _THREE,
        lambda s: f"{s.blocks**2:,} buildings, {s.users:,} users",
    ),
    "channels": Workload(
        lambda s: f"channels tr38901-umi --array {s.array} --users {s.users} -o out/site.npz",
        lambda s: beamsmith.import_channels(
            "tr38901-umi", "out/site.npz", array=s.array, options=beamsmith.SourceOptions(users=s.users)
        ),
        _THREE,
        lambda s: f"TR 38.901, {s.users:,} users",
    ),
    "export": Workload(
        lambda s: "export codebook.json -o out/beams.csv",
        lambda s: beamsmith.export("codebook.json", "out/beams.csv"),
        ("small", "usual", "wide"),
        lambda s: f"{s.array}, {s.beams} beams",
    ),
    "select": Workload(lambda s: "select log.csv", lambda s: beamsmith.select("log.csv"), (*_THREE, "huge"), _log),
    "compare": Workload(
        lambda s: "compare log.csv again.csv", lambda s: beamsmith.compare("log.csv", "again.csv"), _THREE, _log
    ),
    "two-level": Workload(
        lambda s: "two-level narrow.json site.npz -o out/wide.json",
        lambda s: beamsmith.two_level("narrow.json", "site.npz", output="out/wide.json"),
        describe=lambda s: f"{s.array}, {s.users:,} users, 64 narrow beams",
    ),
    "adapt": Workload(
        lambda s: "adapt out routine.csv --codebook codebook.json",
        lambda s: beamsmith.adapt("out", "routine.csv", codebook="codebook.json"),
        _THREE,
        lambda s: f"a routine log of {s.users:,} users",
    ),
    "network": Workload(
        lambda s: f"network {_network_options(s)} --drops {s.drops}",
        lambda s: beamsmith.simulate_network("dense-urban", drops=s.drops, seed=next(_SEEDS), changes=_network(s)),
        _THREE,
        _drops,
    ),
    "train": Workload(
        lambda s: f"train {_network_options(s)} --policy adaptive -o out/policy.json",
        lambda s: beamsmith.train("dense-urban", "adaptive", "out/policy.json", seed=next(_SEEDS), changes=_network(s)),
        ("small", "usual"),
        lambda s: f"`adaptive`, {3 * _cells(s)} sectors",
    ),
    "coverage": Workload(
        lambda s: "coverage city -o out",
        lambda s: beamsmith.map_coverage("city", output="out"),
        ("usual",),
        lambda s: "`city`",
    ),
    "energy": Workload(
        lambda s: "energy city",
        lambda s: beamsmith.daily_energy("city"),
        ("usual",),
        lambda s: "`city`, three policies",
    ),
    "reproduce": Workload(
        lambda s: "reproduce network-drop -o out",
        lambda s: beamsmith.reproduce("network-drop", "out"),
        ("usual",),
        lambda s: "`network-drop`",
    ),
}


def write_inputs(size: Size) -> None:
    """Fill the working folder."""
    import numpy as np  # late, because a child's peak memory starts from its parent's

    from beamsmith.codebook.steering import steering_codebook

    rng, array = np.random.default_rng(SEED), beamsmith.AntennaArray.parse(size.array)
    site = beamsmith.geometric_site(array, size.users, rng)
    beamsmith.write_channels(site, "site.npz")
    probes = beamsmith.make_probes(array, count=size.probes, output="probes.json")
    codebook, radio = steering_codebook(array, size.beams, 3), beamsmith.SimulatedRadio(site, rng)
    beamsmith.write_codebook(codebook, "codebook.json")
    beamsmith.write_codebook(steering_codebook(array, 64, 3), "narrow.json")
    for beams, file in (probes, "log.csv"), (probes, "again.csv"), (codebook, "routine.csv"):
        beamsmith.write_reports(radio.measure(beams.weights), file)
    for file in _SECTOR_FILES if size == SIZES["usual"] else ():
        beamsmith.write_channels(beamsmith.geometric_site(array, size.users, rng), file)

    buildings = []
    for corner in product(range(-size.blocks // 2, size.blocks // 2), repeat=2):
        square = np.array([(0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)]) + rng.uniform(-0.08, 0.08, (4, 2))
        ring = (_BLOCK_DEG * (corner + square))[[0, 1, 2, 3, 0]].tolist()
        tags = {"building": "yes", "height": round(rng.uniform(10, 60))}
        shape = {"type": "Polygon", "coordinates": [ring]}
        buildings.append({"type": "Feature", "properties": tags, "geometry": shape})
    Path("map.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": buildings}))


def clear_outputs(folder: Path) -> None:
    shutil.rmtree(folder / "out", ignore_errors=True)
