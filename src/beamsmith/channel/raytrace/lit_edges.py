"""The edges that a mast lights, directly or off one wall, and how the light falls on each. They are found once."""

from typing import NamedTuple

import numpy as np

from beamsmith.channel.raytrace.beams import find_beams
from beamsmith.channel.raytrace.mirrors import HAIR_M, DirectEdges, direct_edges
from beamsmith.channel.raytrace.scene import TOUCH_M, Scene
from beamsmith.channel.raytrace.surfaces import Records, record, records_of
from beamsmith.core.arrays import Floats, Ints, starts_of, take_runs

# One image of the mast, at (x, y, z), shining on one edge: that of `beam`, below the ground if `bounces` is 1. It lies
# `along` the edge and `off` it, at `angle` from the edge's face a, and `over_a` and `over_b` above the two faces.
# It may light the edge from `first` to `last`. Its wall has the unit normal (nx, ny), or zeros if `walls` is 0.
LIGHT = record("x y z along off angle over_a over_b first last nx ny", "edge beam walls bounces")


class LitEdges(NamedTuple):
    """Edge e is lit by lights[starts[e]:starts[e + 1]], those without a wall first."""

    beams: Records
    lights: Records
    starts: Ints
    direct: DirectEdges


def find_lit_edges(scene: Scene, mast_m: Floats, highest_user_m: float, depth: int) -> LitEdges:
    """Return every way in which the mast may light an edge and leave one of `depth` interactions for the bend."""
    mast_z = float(mast_m[2])
    beams = find_beams(scene, mast_m, float(scene.walls["top"].max(initial=0)), min(depth, 2))
    edge, beam, first, last = _lit_parts(scene, beams, mast_z, max(mast_z, highest_user_m))
    lights = _lights(scene, beams, mast_z, edge.repeat(2), beam.repeat(2), first.repeat(2), last.repeat(2))
    lights = lights.compress(lights["walls"] + lights["bounces"] < depth)
    direct = direct_edges(scene.edges, edge[beam == 0], first[beam == 0], last[beam == 0], mast_m)
    return LitEdges(beams, lights, starts_of(np.bincount(lights["edge"], minlength=len(scene.edges))), direct)


def _vectors(records: Records, names: str) -> Floats:
    return np.column_stack([records[name] for name in names.split()])


def _lit_parts(scene: Scene, beams: Records, mast_z: float, ceiling_m: float) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the sorted pairs of an edge and a beam that lights it, and from where to where along the edge.

    A ray keeps its slope around an upright edge, so it bends there no higher than its higher end, `ceiling_m`.
    """
    runs, rows = take_runs(np.append(scene.walls["first_edge"], len(scene.wall_edges)), beams["wall"][1:])
    number, window = scene.wall_edges[rows].astype(np.int64), np.repeat(beams[1:], np.diff(runs))
    edge, wall = scene.edges.take(number), scene.walls.take(window["wall"])
    # The ends of the window, measured along its wall from where the edge starts.
    width = np.hypot(wall["dx"], wall["dy"])
    origin = ((edge["x"] - wall["x"]) * wall["dx"] + (edge["y"] - wall["y"]) * wall["dy"]) / width
    start, end = window["start"] * width - origin - HAIR_M, window["end"] * width - origin + HAIR_M
    upright, forward = edge["ez"] > 0, edge["ex"] * wall["dx"] + edge["ey"] * wall["dy"] > 0
    shadow = mast_z + window["horizon"] * np.hypot(edge["x"] - window["x"], edge["y"] - window["y"]) - edge["z"]
    first = np.fmax(np.where(upright, shadow - HAIR_M, np.where(forward, start, -end)), 0)
    last = np.minimum(np.where(upright, ceiling_m + HAIR_M - edge["z"], np.where(forward, end, -start)), edge["length"])
    kept = (first <= last) & (~upright | ((start <= 0) & (end >= 0)))
    # A corner belongs to two walls, and is lit wherever either says so.
    pairs, pair = np.unique((number * len(beams) + window["parent"])[kept], return_inverse=True)
    firsts, lasts = np.full(len(pairs), np.inf), np.zeros(len(pairs))
    np.minimum.at(firsts, pair, first[kept])
    np.maximum.at(lasts, pair, last[kept])
    return *np.divmod(pairs, len(beams)), firsts, lasts


def _lights(
    scene: Scene, beams: Records, mast_z: float, number: Ints, index: Ints, first: Floats, last: Floats
) -> Records:
    """Take each lit part twice over, and return its light without and with a ground bounce, where there is any."""
    edge, beam, bounces = scene.edges.take(number), beams.take(index), np.arange(len(number)) % 2
    image = np.column_stack([beam["x"], beam["y"], np.where(bounces, -mast_z, mast_z)])
    axis, face_a, face_b = (_vectors(edge, names) for names in ("ex ey ez", "ax ay az", "bx by bz"))
    offset = image - _vectors(edge, "x y z")
    along, over_a, over_b = (np.vecdot(offset, direction) for direction in (axis, face_a, face_b))
    beside_a = np.vecdot(offset, np.cross(face_a, axis))
    angle = np.pi - np.arctan2(over_a, -beside_a)

    # A ray must meet its wall below the top, which bounds the height that it can have at the edge.
    wall, reflected = scene.walls.take(beam["wall"]), beam["wall"] >= 0
    normal = np.column_stack([wall["dy"], -wall["dx"]]) * (reflected / np.hypot(wall["dx"], wall["dy"]))[:, None]
    to_wall = np.where(reflected, np.vecdot(_vectors(wall, "x y") - image[:, :2], normal), 1)
    to_edge = np.vecdot(axis[:, :2], normal) * [first, last] - np.vecdot(offset[:, :2], normal)
    highest = image[:, 2] + ((wall["top"] - image[:, 2]) * to_edge / to_wall).max(axis=0)
    headroom = np.where(reflected, highest + HAIR_M - edge["z"], np.inf)
    last = np.where(edge["ez"] > 0, np.minimum(last, headroom), last)

    off = np.hypot(over_a, beside_a)
    columns = image, along, off, angle, over_a, over_b, first, last, normal, number, index, beam["depth"], bounces
    kept = (np.maximum(over_a, over_b) >= TOUCH_M) & (headroom >= 0) & (first <= last)
    return records_of(np.column_stack(columns)[kept], LIGHT)
