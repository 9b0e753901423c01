"""A link's own clusters, each drawn with one or two rays in place of twenty.

A cluster's twenty rays have random phases, so their sum is nearly Gaussian, and they leave within a few degrees of
each other, so a beam treats them nearly alike. Two rays with Gaussian gains, one spread to either side of the centre,
match the cluster's power and its angular spreads (the two-point Gauss-Hermite rule). The link then keeps how its gain
varies from beam to beam, from subcarrier to subcarrier and from one user antenna to the next.
"""

import math

import numpy as np

from beamsmith.channel.source import SKETCH_RAYS, Sketches
from beamsmith.channel.tr38901 import streams
from beamsmith.channel.tr38901.clusters import Clusters, direct_angles_rad
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel

_NEPERS_PER_DB = math.log(10) / 20
_DIRECT = SKETCH_RAYS - 1


@kernel
def _fill_scattered(
    counts: Ints,  # (links,): the clusters of each
    power: Floats,  # (links, clusters)
    delay_s: Floats,  # (links, clusters)
    centres: Floats,  # (4, links, clusters)
    spreads: Floats,  # (4, links)
    normals: Floats,  # (links, 2 × SKETCH_RAYS)
    gain: Complexes,  # (links, SKETCH_RAYS)
    rays: Floats,  # (5, links, SKETCH_RAYS): the delay, then the four angles
) -> None:
    """Give each cluster a ray, and the earliest, which tend to be the strongest, a second on the other side."""
    for link in range(len(counts)):
        count = counts[link]
        for ray in range(_DIRECT):
            second = ray >= count
            cluster = np.uint64(ray - count * second)
            side = np.float32(1 - 2 * ((np.int64(cluster) + second) & 1))
            share = np.float32(0.25 if np.int64(cluster) + count < _DIRECT else 0.5)  # of each real part
            amplitude = np.sqrt(share * power[link, cluster])
            gain[link, ray] = complex(amplitude * normals[link, 2 * ray], amplitude * normals[link, 2 * ray + 1])
            rays[0, link, ray] = delay_s[link, cluster]
            for axis in range(4):
                rays[1 + axis, link, ray] = centres[axis, link, cluster] + side * spreads[axis, link]


def draw_sketches(clusters: Clusters) -> Sketches:
    """Draw each link's sketch from its seed, with its loss included. The last ray is the direct one."""
    links = clusters.links
    counts = np.array([column.clusters for column in links.model.columns])[links.state]
    normals = np.ascontiguousarray(streams.normals(links.seed, streams.SKETCH_GAINS, 2 * SKETCH_RAYS).T)
    gain, rays = np.empty((len(links), SKETCH_RAYS), np.complex64), np.zeros((5, len(links), SKETCH_RAYS), np.float32)
    _fill_scattered(
        counts, clusters.power, clusters.delay_s, clusters.angles_rad, clusters.ray_spread_rad, normals, gain, rays
    )
    gain[:, _DIRECT], rays[1:, :, _DIRECT] = np.sqrt(clusters.los_power), direct_angles_rad(links)
    gain *= np.exp(-_NEPERS_PER_DB * links.loss_db)[:, None]
    for zenith in rays[1], rays[3]:  # reflected into [0, π], as step 7 does
        np.abs(zenith - 2 * np.pi * np.rint(zenith / (2 * np.pi)), out=zenith)
    return Sketches(gain, *rays)
