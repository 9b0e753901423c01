"""The polarimetric gain, length and end directions of each route."""

from typing import Any, NamedTuple

import numpy as np

from beamsmith.channel.raytrace.polarisation import Vector, across, dot, product, reflected, turned
from beamsmith.channel.raytrace.routes import AT_GROUND, AT_MAST, AT_WALL
from beamsmith.channel.raytrace.surfaces import Records
from beamsmith.channel.raytrace.utd import diffraction_matrix
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel


class Medium(NamedTuple):
    """The wavenumber in rad/m, two relative permittivities, and `utd.transition_table`."""

    wavenumber: float
    walls: complex
    ground: complex
    transition: Complexes


@inner_kernel
def _leg(start: Any, end: Any) -> tuple[Vector, float]:
    x, y, z = end.x - start.x, end.y - start.y, end.z - start.z
    length = np.sqrt(x * x + y * y + z * z)
    return (x / length, y / length, z / length), length


@kernel
def route_fields(
    routes: Records, edges: Records, medium: Medium, gain: Complexes, length_m: Floats, directions: Floats, kinds: Ints
) -> None:
    """Fill in `gain` (routes, 2, 2) as `Paths` defines it, `length_m`, and `directions` (routes, 2, 3).

    The directions are those of travel, at the mast and at the user. `kinds` (routes, 2) counts walls and edges, from 0.
    A reflected route of length d has
    gain = λ / (4πd) · exp(−jkd) · Π R. With an edge after s' and before s, 1 / d becomes D / √(s s' d).
    """
    up = 0.0, 0.0, 1.0
    for row in range(len(routes)):
        last, length = 0, 0.0
        while routes[row, last].kind != AT_MAST:
            length += _leg(routes[row, last], routes[row, last + 1])[1]
            last += 1
        k, travelled = _leg(routes[row, last], routes[row, last - 1])
        directions[row, 0, 0], directions[row, 0, 1], directions[row, 0, 2] = k
        s = across(up, k)  # this is φ̂, and s × k is θ̂
        field = 0j, 1 + 0j, 1 + 0j, 0j
        spreading = 1 / length
        for stop in range(last - 1, 0, -1):
            kind = routes[row, stop].kind
            onward, leg_length = _leg(routes[row, stop], routes[row, stop - 1])
            kinds[row, 0] += kind == AT_WALL
            if kind >= 0:
                kinds[row, 1] += 1
                edge = edges[kind]
                axis = edge.ex, edge.ey, edge.ez
                distance = travelled * (length - travelled) / length
                bend = diffraction_matrix(edge, k, onward, distance, medium.wavenumber, medium.walls, medium.transition)
                field = product(bend, turned(field, k, s, across(axis, k)))
                s = across(axis, onward)
                spreading /= np.sqrt(distance)
            else:
                normal = onward[0] - k[0], onward[1] - k[1], onward[2] - k[2]  # 2 cos θ long
                material = medium.ground if kind == AT_GROUND else medium.walls
                field = reflected(turned(field, k, s, across(normal, k)), np.sqrt(dot(normal, normal)) / 2, material)
                s = across(normal, k)
            k, travelled = onward, travelled + leg_length
        field = turned(field, k, s, across(up, k))
        phase = medium.wavenumber * length
        scale = complex(np.cos(phase), -np.sin(phase)) * (spreading / (2 * medium.wavenumber))
        # Looking back along the ray leaves θ̂ as it is, and reverses φ̂.
        gain[row, 0, 0], gain[row, 0, 1] = scale * field[2], scale * field[3]
        gain[row, 1, 0], gain[row, 1, 1] = -scale * field[0], -scale * field[1]
        directions[row, 1, 0], directions[row, 1, 1], directions[row, 1, 2] = k
        length_m[row] = length
