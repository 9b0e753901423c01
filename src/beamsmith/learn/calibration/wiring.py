"""The ways in which boards are commonly wired, where the drawing says row by row."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.codebook.device import parse_element_order
from beamsmith.core.arrays import Ints

_NAMED = ("row-major", "column-major", "serpentine", "column-major,serpentine")


def usual_wirings(array: AntennaArray) -> list[Ints]:
    """Return the element that each port feeds, for each usual wiring of a grid.

    Mirror images are left out, and so is a square's transpose: they give the same reports from mirrored users.
    """
    if array.grid_shape is None:
        return []
    rows, columns = array.grid_shape
    names = _NAMED[::2] if rows == columns else _NAMED
    wirings = [np.array(parse_element_order(name, array)) for name in names]
    grid = np.arange(array.elements).reshape(rows, columns)
    if columns % 4 == 0:  # chips of four ports in a row, with the last two crossed
        wirings.append(grid.reshape(-1, 4)[:, [0, 1, 3, 2]].ravel())
    for side in (2, 4):  # chips that each feed a square tile
        if rows % side == 0 and columns % side == 0:
            wirings.append(grid.reshape(rows // side, side, columns // side, side).swapaxes(1, 2).ravel())
    return list(np.unique(wirings, axis=0))


def mirrors_of(array: AntennaArray) -> list[tuple[Ints, Ints]]:
    """Return the array's symmetries, the identity first: where each element goes, and the matrix that moves (u_y, u_z).

    A reversed phase sign gives the same reports as both mirrors together.
    """
    positions = array.positions_wavelengths[:, 1:] - array.positions_wavelengths[:, 1:].mean(axis=0)
    flips = [np.diag(signs) for signs in ((1, 1), (-1, -1), (1, -1), (-1, 1))]
    mirrors: list[tuple[Ints, Ints]] = [(np.arange(array.elements), flips[0])]
    for matrix in flips[1:] + [flip[::-1] for flip in flips]:
        distances = np.linalg.norm((positions @ matrix)[:, None] - positions, axis=2)
        order = distances.argmin(axis=1)
        matched = distances.min(axis=1).max() < 0.01 and len(set(order)) == array.elements
        if matched and not any((order == other).all() for other, _ in mirrors):
            mirrors.append((order, matrix))
    return mirrors
