"""Stage 2: the delay, power and directions of each cluster (TR 38.901 V16.1.0 §7.5, steps 5 to 7)."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from beamsmith.channel.tr38901 import streams
from beamsmith.channel.tr38901.links import Links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.streams import CLUSTER_SIGNS, random_bits
from beamsmith.channel.tr38901.tables import AZIMUTH_SCALING, INDOOR, LOS, MAX_CLUSTERS, ZENITH_SCALING
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.compiled import chunks, kernel

_LINKS_PER_CHUNK = 500  # their random numbers stay in the processor's cache
_NEPERS_PER_DB = math.log(10) / 10
_WEAKEST_CLUSTER = 10**-2.5  # step 6 removes clusters 25 dB below the strongest


@dataclass(frozen=True, eq=False)
class Clusters:
    """The clusters of each link, in order of delay.

    `power` and `delay_s` are (links, 20), and a cluster that is absent has no power. With `los_power` (links,), the
    direct ray's share, the powers add up to 1 less the clusters that step 6 removes.
    `angles_rad` (4, links, 20) and `ray_spread_rad` (4, links) run over the zenith and azimuth of departure, then of
    arrival. Angles are not yet wrapped. Ray m lies at the angle + the spread × `RAY_OFFSETS[m]`.
    """

    links: Links
    power: Floats
    los_power: Floats
    delay_s: Floats
    angles_rad: Floats
    ray_spread_rad: Floats

    def __len__(self) -> int:
        return len(self.links)

    def subset(self, links: Ints | Bools | slice) -> Self:
        """Return the clusters of these links, in this order."""
        chosen = np.arange(len(self))[links]
        per_link = (values.take(chosen, 0) for values in (self.power, self.los_power, self.delay_s))
        per_angle = (values.take(chosen, 1) for values in (self.angles_rad, self.ray_spread_rad))
        return type(self)(self.links.subset(chosen), *per_link, *per_angle)


@kernel
def _fill_profiles(
    constants: Floats, los_power: Floats, exponentials: Floats, normals: Floats, delays: Floats, power: Floats
) -> None:
    """Draw delays, in units of the delay spread (eq. 7.5-1 and 7.5-2), and powers (eq. 7.5-5 to 7.5-8).

    The gaps between N sorted exponentials are exponentials over N − 1, N − 2, …, so no sort is needed (Rényi, 1953).
    `constants` (3, links) holds N, r_τ and ζ, and `los_power` is (links,). The random numbers are (20, links),
    and the results `delays` and `power` are (links, 20).
    """
    for link in range(len(power)):
        count, scaling, shadowing = int(constants[0, link]), constants[1, link], constants[2, link]
        delay, total, strongest = 0.0, 0.0, 0.0
        for cluster in range(count):
            delay += exponentials[cluster, link] / (count - cluster) if cluster else 0.0
            share = math.exp(np.float32(shadowing * normals[cluster, link] - delay * (scaling - 1)))
            delays[link, cluster], power[link, cluster] = scaling * delay, share
            total += share
            strongest = share if share > strongest else strongest
        for cluster in range(count):
            kept = power[link, cluster] >= _WEAKEST_CLUSTER * strongest
            power[link, cluster] *= (1 - los_power[link]) / total if kept else 0.0


@kernel
def _fill_angles(
    seeds: Ints, stream: int, shape: Floats, scale: Floats, jitter: Floats, normals: Floats, angles: Floats
) -> None:
    """angle = ±scale × shape + jitter × N(0, 1), before centring (eq. 7.5-11 and 7.5-16).

    `seeds`, `scale` and `jitter` are (links,), `normals` is (20, links), and `shape` and `angles` are (links, 20).
    """
    for link in range(len(seeds)):
        signs = np.int64(random_bits(seeds[link], stream))
        for cluster in range(MAX_CLUSTERS):
            sign = np.float32(((signs >> cluster) & 1) * 2 - 1)
            angles[link, cluster] = sign * scale[link] * shape[link, cluster] + jitter[link] * normals[cluster, link]


@cache
def _constants(model: Model) -> Floats:
    """Return (8, states): N, r_τ, ζ in nepers, C_θ, C_φ, and c_ASD, c_ZSA and c_ASA in radians."""
    rows = [
        [
            *(column.clusters, column.delay_scaling, column.cluster_shadowing_db * _NEPERS_PER_DB),
            *(ZENITH_SCALING[column.clusters], AZIMUTH_SCALING[column.clusters]),
            *np.radians([column.cluster_asd_deg, column.cluster_zsa_deg, column.cluster_asa_deg]),
        ]
        for column in model.columns
    ]
    return np.array(rows, np.float32).T.copy()


def direct_angles_rad(links: Links) -> Floats:
    """Return the straight line's zenith and azimuth of departure, then of arrival, (4, links)."""
    zenith, azimuth = links.departure_zenith_rad, links.departure_azimuth_rad
    return np.stack([zenith, azimuth, np.pi - zenith, azimuth + np.pi])


def draw_clusters(links: Links) -> Clusters:
    """Draw each link's clusters from its seed."""
    constants, direct, k = _constants(links.model).take(links.state, 1), links.state == LOS, links.k_factor_db
    los_power = direct / (1 + np.exp(-_NEPERS_PER_DB * k))
    # A direct ray narrows the profile, and these polynomials in K widen it again (eq. 7.5-3, 7.5-15 and 7.5-10).
    delay_scale = links.delay_spread_s / np.where(direct, 0.7705 + k * (-0.0433 + k * (2e-4 + k * 1.7e-5)), 1)
    zenith_scaling = constants[3] * np.where(direct, 1.3086 + k * (0.0339 + k * (-0.0077 + k * 2e-4)), 1)
    azimuth_scaling = constants[4] * np.where(direct, 1.1035 + k * (-0.028 + k * (-0.002 + k * 1e-4)), 1)
    scales = links.spreads_rad / np.stack([zenith_scaling, 0.7 * azimuth_scaling] * 2)  # 1.4 / 2, eq. 7.5-9
    jitters = links.spreads_rad / 7  # eq. 7.5-11 and 7.5-16
    centres = direct_angles_rad(links)
    centres[0] += links.zod_offset_rad
    centres[2, links.state == INDOOR] = np.pi / 2

    power, delay_s = np.zeros((2, len(links), MAX_CLUSTERS), np.float32)
    angles = np.empty((4, *power.shape), np.float32)
    for part in chunks(len(links), _LINKS_PER_CHUNK):
        seeds = np.ascontiguousarray(links.seed[part])
        exponentials = -np.log(streams.uniforms(seeds, streams.CLUSTER_DELAYS, MAX_CLUSTERS))
        normals = streams.normals(seeds, streams.CLUSTER_NORMALS, 5 * MAX_CLUSTERS).reshape(5, MAX_CLUSTERS, -1)
        _fill_profiles(
            constants[:3, part].copy(), los_power[part], exponentials, normals[4], delay_s[part], power[part]
        )
        shapes = _angle_shapes(power[part], los_power[part])
        for axis in range(4):
            shape, out = shapes[axis % 2], angles[axis, part]
            _fill_angles(
                seeds, CLUSTER_SIGNS + axis, shape, scales[axis, part], jitters[axis, part], normals[axis], out
            )
            out += (centres[axis, part] - direct[part] * out[:, 0])[:, None]  # eq. 7.5-12 and 7.5-17
    delay_s *= delay_scale[:, None]
    ray_spread_rad = np.stack([3 / 8 * links.median_zsd_rad, *constants[5:]])  # eq. 7.5-20
    return Clusters(links, power, los_power, delay_s, angles, ray_spread_rad)


def _angle_shapes(power: Floats, los_power: Floats) -> tuple[Floats, Floats]:
    """Invert the Laplacian profile in zenith (eq. 7.5-14) and the Gaussian one in azimuth (eq. 7.5-9)."""
    levels = power.copy()
    levels[:, 0] += los_power
    strongest = np.ascontiguousarray(levels.T).max(axis=0)
    depth = np.abs(np.log(np.maximum(levels / strongest[:, None], 1e-12)))
    return depth, np.sqrt(depth)
