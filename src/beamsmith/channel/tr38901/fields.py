"""Gaussian fields with correlation exp(−distance / d) between users (TR 38.901 eq. 7.4-5 and §7.5 step 4).

Each user is drawn given its nearest earlier users (Vecchia, J. R. Stat. Soc. B 50(2), 1988). That needs no grid, and
its cost grows with the number of links, where a Cholesky factor's grows with the cube of the number of users.
"""

import math

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel

_NEIGHBOURS = 12  # Datta et al. (J. Am. Stat. Assoc. 111, 2016) find that 10 to 15 match the full field
# Users further apart than this many correlation distances (a correlation of 0.018) count as independent.
_REACH = 4.0
# Keeps the equations solvable when users share a position.
_NUGGET = 1e-6


@kernel
def _separation_m(points_m: Floats, first: int, second: int) -> float:
    east, north = points_m[first, 0] - points_m[second, 0], points_m[first, 1] - points_m[second, 1]
    return math.sqrt(east**2 + north**2 + (points_m[first, 2] - points_m[second, 2]) ** 2)


@kernel
def _find_neighbours(points_m: Floats, by_east: Ints, neighbours: Ints, gaps_m: Floats) -> None:
    """List each user's nearest earlier users, nearest first, in `neighbours` and `gaps_m` (users, 12).

    `by_east` (users,) sorts `points_m` (users, 3) along x. `gaps_m` comes in filled with the reach.
    """
    for place in range(len(by_east)):
        user = by_east[place]
        for step in (-1, 1):
            scan = place + step
            while 0 <= scan < len(by_east) and abs(points_m[by_east[scan], 0] - points_m[user, 0]) < gaps_m[user, -1]:
                other = by_east[scan]
                scan += step
                gap_m = _separation_m(points_m, user, other) if other < user else math.inf
                if gap_m >= gaps_m[user, -1]:
                    continue
                slot = _NEIGHBOURS - 1
                while slot > 0 and gaps_m[user, slot - 1] > gap_m:
                    neighbours[user, slot], gaps_m[user, slot] = neighbours[user, slot - 1], gaps_m[user, slot - 1]
                    slot -= 1
                neighbours[user, slot], gaps_m[user, slot] = other, gap_m


@kernel
def _regress(
    points_m: Floats, near: Ints, gaps_m: Floats, distance_m: float, covariance: Floats, weights: Floats
) -> float:
    """Solve C w = c for the weights of the neighbours `near`. Return the spread that is left, √(1 − cᵀw).

    `near` and their `gaps_m` are (count,). C is built in `covariance` (12, 12), and w is left in `weights` (12,).
    """
    count = len(near)
    for row in range(count):
        for column in range(row, count):
            covariance[row, column] = math.exp(-_separation_m(points_m, near[row], near[column]) / distance_m)
        covariance[row, row] += _NUGGET
        weights[row] = math.exp(-gaps_m[row] / distance_m)
    variance = 1.0
    for pivot in range(count):
        variance -= weights[pivot] ** 2 / covariance[pivot, pivot]
        for row in range(pivot + 1, count):
            factor = covariance[pivot, row] / covariance[pivot, pivot]
            weights[row] -= factor * weights[pivot]
            for column in range(row, count):
                covariance[row, column] -= factor * covariance[pivot, column]
    for row in range(count - 1, -1, -1):
        for column in range(row + 1, count):
            weights[row] -= covariance[row, column] * weights[column]
        weights[row] /= covariance[row, row]
    return math.sqrt(abs(variance))


@kernel
def _condition(
    points_m: Floats,
    neighbours: Ints,
    gaps_m: Floats,
    distance_m: float,
    link_of: Ints,
    fields: Floats,
    covariance: Floats,
    weights: Floats,
) -> None:
    """Replace each link's value in `fields` (fields, links) by its draw given the earlier neighbours' values.

    The shapes are those of `correlate` and `_find_neighbours`. `covariance` and `weights` are `_regress`'s scratch.
    """
    for user in range(len(points_m)):
        count = 0
        while count < _NEIGHBOURS and gaps_m[user, count] < _REACH * distance_m:
            count += 1
        if count == 0:
            continue
        near = neighbours[user, :count]
        spread = _regress(points_m, near, gaps_m[user], distance_m, covariance, weights)
        for site in range(link_of.shape[1]):
            link = link_of[user, site]
            for field in range(len(fields) if link >= 0 else 0):
                value = spread * fields[field, link]
                for slot in range(count):
                    other = link_of[near[slot], site]
                    if other < 0:  # that neighbour has no link to this site, so this link stays independent
                        break
                    value += weights[slot] * fields[field, other]
                else:
                    fields[field, link] = value


def correlate(fields: Floats, distances_m: Floats, points_m: Floats, link_of: Ints) -> None:
    """Turn independent standard normals `fields` (fields, links) into correlated ones, in place.

    `distances_m` (fields,) are the correlation distances, zero for none. `link_of` (users, sites) gives the link
    from each site to the user at each of `points_m` (users, 3), or −1. Links to different sites stay independent.
    """
    neighbours = np.zeros((len(points_m), _NEIGHBOURS), np.int64)
    gaps_m = np.full(neighbours.shape, _REACH * float(distances_m.max()))
    _find_neighbours(points_m, np.argsort(points_m[:, 0], kind="stable"), neighbours, gaps_m)
    scratch = np.empty((_NEIGHBOURS, _NEIGHBOURS)), np.empty(_NEIGHBOURS)
    for distance_m in set(distances_m.tolist()) - {0}:
        alike = fields[distances_m == distance_m]
        _condition(points_m, neighbours, gaps_m, float(distance_m), link_of, alike, *scratch)
        fields[distances_m == distance_m] = alike
