"""Stage 3: rays, with their coupling, polarisation and phases (TR 38.901 V16.1.0 §7.5, steps 7 to 12)."""

import math

import numpy as np

from beamsmith.antenna.geometry import unit_vectors
from beamsmith.channel.paths import Paths
from beamsmith.channel.tr38901 import streams
from beamsmith.channel.tr38901.clusters import Clusters, direct_angles_rad
from beamsmith.channel.tr38901.streams import RAY_COUPLING, RAY_GAINS, random_bits
from beamsmith.channel.tr38901.tables import (
    MAX_CLUSTERS,
    RAY_OFFSETS,
    RAYS_PER_CLUSTER,
    SUBCLUSTER_DELAYS,
    SUBCLUSTER_RAYS,
)
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Bools, Floats, Ints, starts_of
from beamsmith.core.compiled import chunks, kernel
from beamsmith.core.errors import check_range
from beamsmith.core.phasors import phasors

MAX_LINKS = 100_000  # 56 bytes a ray, up to 400 rays a link
_RAYS_PER_CHUNK = 8000  # their random numbers stay in the processor's cache
_NEPERS_PER_DB = math.log(10) / 20

# Rays are stored sub-cluster by sub-cluster, so that those of equal delay are neighbours.
_SIZES = [len(rays) for rays in SUBCLUSTER_RAYS]
_OFFSETS = RAY_OFFSETS[np.concatenate(SUBCLUSTER_RAYS)].astype(np.float32)
_EXTRA_DELAY = np.repeat(SUBCLUSTER_DELAYS, _SIZES).astype(np.float32)
_SUBCLUSTER_START = np.repeat(starts_of(_SIZES)[:-1], _SIZES)


@kernel
def _spread_rays(seeds: Ints, first_rays: Ints, split: Bools, centres: Floats, spreads: Floats, angles: Floats) -> None:
    """Offset each cluster's rays, and pair the four angles at random, within sub-clusters if `split` (step 8).

    `seeds`, `first_rays` and `split` are (clusters,), `centres` and `spreads` (4, clusters), and `angles` (4, rays).
    """
    for cluster in range(len(seeds)):
        for axis in range(4):
            out = angles[axis, first_rays[cluster] : first_rays[cluster] + RAYS_PER_CLUSTER]
            centre, spread, bits = centres[axis, cluster], spreads[axis, cluster], np.uint64(0)
            for ray in range(RAYS_PER_CLUSTER):  # an inside-out Fisher-Yates shuffle, on 16 bits a ray
                if ray % 4 == 0:
                    bits = random_bits(seeds[cluster], RAY_COUPLING + axis * RAYS_PER_CLUSTER + ray)
                first = _SUBCLUSTER_START[ray] * split[cluster]
                other = np.uint64(first + (np.int64(bits & np.uint64(0xFFFF)) * (ray + 1 - first) >> 16))
                bits >>= np.uint64(16)
                out[ray] = out[other]
                out[other] = centre + spread * _OFFSETS[ray]


@kernel
def _wrap(zenith: Floats, azimuth: Floats) -> None:
    """Bring azimuths (rays,) into [−π, π], and reflect zeniths (rays,) into [0, π] as step 7 does."""
    turn = np.float32(2 * np.pi)
    for ray in range(len(zenith)):
        zenith[ray] = abs(zenith[ray] - turn * np.rint(zenith[ray] / turn))
        azimuth[ray] -= turn * np.rint(azimuth[ray] / turn)


@kernel
def _fill_gains(first_rays: Ints, copolar: Floats, crosspolar: Floats, units: Floats, gain: Floats) -> None:
    """Scale four phasors a ray, held as real and imaginary parts, into its matrix (eq. 7.5-28).

    `copolar` is (clusters,), `crosspolar` (20, clusters), `units` (clusters, 20, 8), and the result `gain` (rays, 8).
    """
    for cluster in range(len(first_rays)):
        for ray in range(RAYS_PER_CLUSTER):
            out, unit = gain[first_rays[cluster] + ray], units[cluster, ray]
            for part in range(8):
                out[part] = unit[part] * (crosspolar[ray, cluster] if 2 <= part < 6 else copolar[cluster])


def draw_paths(clusters: Clusters) -> Paths:
    """Draw each link's rays from its seed. Each link is one user of the result, and its loss is included.

    A direct ray comes first, then 20 rays for each cluster. Delays count from the first cluster.
    """
    links = clusters.links
    check_range("the number of links whose rays are drawn at once", len(links), 0, MAX_LINKS)
    present, direct = clusters.power > 0, clusters.los_power > 0
    link, cluster = np.nonzero(present)
    starts = starts_of(RAYS_PER_CLUSTER * present.sum(axis=1) + direct)
    first_rays = RAYS_PER_CLUSTER * np.arange(len(link)) + np.cumsum(direct)[link]
    # One seed a cluster: a large odd step keeps their counters far apart.
    seeds = links.seed[link] ^ (cluster + 1).astype(np.uint64) * np.uint64(0xD1B54A32D192ED03)
    split = (clusters.power >= np.partition(clusters.power, -2, axis=1)[:, -2:-1])[present]

    angles = np.empty((4, starts[-1]), np.float32)
    centres = clusters.angles_rad.reshape(4, -1).take(link * MAX_CLUSTERS + cluster, 1)
    _spread_rays(seeds, first_rays, split, centres, clusters.ray_spread_rad.take(link, 1), angles)
    angles[:, starts[:-1][direct]] = direct_angles_rad(links)[:, direct]
    _wrap(angles[0], angles[1])
    _wrap(angles[2], angles[3])

    delay_s = np.zeros(starts[-1], np.float32)
    scattered = np.ones(starts[-1], bool)
    scattered[starts[:-1][direct]] = False
    within_s = np.array([column.cluster_delay_spread_ns * 1e-9 for column in links.model.columns], np.float32)
    extra_s = np.outer(within_s[links.state[link]] * split, _EXTRA_DELAY)
    delay_s[scattered] = (clusters.delay_s[present][:, None] + extra_s).ravel()

    gain = np.empty((starts[-1], 2, 2), np.complex64)
    amplitude = np.exp(-_NEPERS_PER_DB * links.loss_db)
    copolar = amplitude[link] * np.sqrt(clusters.power[present] / RAYS_PER_CLUSTER)
    xpr_db = np.array([column.xpr_db for column in links.model.columns], np.float32)[links.state[link]]
    _draw_gains(seeds, first_rays, copolar, xpr_db, gain)
    wavelength_m = SPEED_OF_LIGHT_M_S / links.model.frequency_hz
    line = amplitude * np.sqrt(clusters.los_power) * phasors(-links.distance_m.astype(float) / wavelength_m)
    gain[starts[:-1][direct]] = line[direct, None, None] * np.diag([1, -1])  # eq. 7.5-29

    doppler_hz = np.zeros(starts[-1], np.float32)
    if links.users.velocities_m_s is not None:
        velocities = links.users.velocities_m_s[links.user].astype(np.float32).repeat(np.diff(starts), axis=0)
        doppler_hz = np.einsum("ri,ri->r", unit_vectors(angles[2], angles[3]), velocities) / float(wavelength_m)
    return Paths(starts, gain, delay_s, doppler_hz, *angles)


def _draw_gains(seeds: Ints, first_rays: Ints, copolar: Floats, xpr_db: Floats, gain: Floats) -> None:
    """Draw each ray's cross-polarisation ratio (step 9) and its four phases (step 10)."""
    for part in chunks(len(seeds), _RAYS_PER_CHUNK // RAYS_PER_CLUSTER):
        mean_db, std_db = np.ascontiguousarray(xpr_db[part].T)
        ratio_db = mean_db + std_db * streams.normals(seeds[part], RAY_GAINS, RAYS_PER_CLUSTER)
        crosspolar = copolar[part] * np.exp(-_NEPERS_PER_DB * ratio_db)
        turns = streams.uniforms(seeds[part], RAY_GAINS + RAYS_PER_CLUSTER, 4 * RAYS_PER_CLUSTER)
        units = phasors(turns.T).view(np.float32).reshape(-1, RAYS_PER_CLUSTER, 8)
        _fill_gains(first_rays[part], copolar[part], crosspolar, units, gain.view(np.float32).reshape(-1, 8))
