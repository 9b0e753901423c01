"""From rays straight to the covariances that give any beam's power over a band, with no loop over subcarriers."""

import numpy as np

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.channel_set import RSRP_SUBCARRIERS, SUBCARRIER_SPACING_HZ
from beamsmith.channel.covariance import Covariances
from beamsmith.channel.paths import Paths
from beamsmith.channel.response import ray_coupling
from beamsmith.channel.squint import NEGLIGIBLE_IN_SIMULATORS_DB, Squint
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude, take_runs
from beamsmith.core.compiled import kernel
from beamsmith.core.phasors import cos_sin, phasors

RSRP_BANDWIDTH_HZ = RSRP_SUBCARRIERS * SUBCARRIER_SPACING_HZ
# Components that together hold less than this share of a user's power are left out. That is 40 dB down, like the
# weakest traced ray, so only a beam's deep nulls feel it.
_NEGLIGIBLE_SHARE = 1e-4
_MAX_COMPONENTS = 32


def band_covariances(
    paths: Paths,
    array: AntennaArray,
    orientation: Orientation,
    bandwidth_hz: float = RSRP_BANDWIDTH_HZ,
    carrier_hz: float | None = None,
) -> Covariances:
    """Return what one vertical antenna receives from a single-polarised array, averaged over a band B.

    With aᵢ a ray's amplitude under a beam, the power is Σᵢⱼ aᵢ aⱼ* sinc(B (τᵢ − τⱼ)). Rays that the band cannot tell
    apart add as fields, so the matrix of sincs has a low rank, and each column of its Cholesky factor is a component.
    `bound` is that of sending each component by equal gain. Given `carrier_hz`, a band over which beams squint is cut
    into parts, each with the array as its middle sees it.
    """
    coupling, directions = ray_coupling(paths, array, orientation, SINGLE_ANTENNA)
    amplitudes, first_ray, delay_s = np.ascontiguousarray(coupling[:, 0, 0]), paths.starts, paths.delay_s.astype(float)
    parts = len(Squint.across(bandwidth_hz, carrier_hz, NEGLIGIBLE_IN_SIMULATORS_DB, array))
    if carrier_hz and parts > 1:  # each part of each user's band goes in as a user
        first_ray, rays = take_runs(first_ray, np.arange(paths.users).repeat(parts))
        middle_hz = (
            np.tile((np.arange(parts) + 0.5) / parts - 0.5, paths.users).repeat(np.diff(first_ray)) * bandwidth_hz
        )
        delay_s, directions = delay_s[rays], directions[rays] * (1 + middle_hz / carrier_hz).astype(np.float32)[:, None]
        amplitudes = amplitudes[rays] * phasors(-middle_hz * delay_s) / parts**0.5
    counts = np.diff(first_ray)
    vectors = np.empty((int(counts.clip(1, _MAX_COMPONENTS).sum()), array.elements), np.complex64)
    starts, bound = np.zeros(len(first_ray), np.int64), np.zeros(len(counts))
    _fill_components(
        first_ray,
        amplitudes,
        squared_magnitude(amplitudes).astype(float),
        delay_s * (bandwidth_hz / parts),
        directions,
        np.ascontiguousarray(array.positions_wavelengths.T, np.float32),
        int(counts.max(initial=1)),
        vectors,
        starts,
        bound,
    )
    return Covariances(vectors[: starts[-1]], starts[::parts].copy(), bound.reshape(-1, parts).sum(axis=1))


@kernel
def _factor(power: Floats, delays: Floats, factor: Floats, unexplained: Floats) -> int:
    """Fill factor (components, rays) so that factorᵀ factor ≈ sinc(delayᵢ − delayⱼ), and return the rank.

    Each step takes the ray with the most power left unexplained (pivoted Cholesky).
    """
    rays, total = len(power), 0.0
    for ray in range(rays):
        unexplained[ray] = 1.0
        total += power[ray]
    for rank in range(len(factor)):
        pivot, left = 0, 0.0
        for ray in range(rays):
            left += power[ray] * unexplained[ray]
            pivot = ray if power[ray] * unexplained[ray] > power[pivot] * unexplained[pivot] else pivot
        if left <= _NEGLIGIBLE_SHARE * total:
            return rank
        scale = 1 / np.sqrt(unexplained[pivot])
        for ray in range(rays):
            angle = np.pi * (delays[ray] - delays[pivot])
            value = np.sin(angle) / angle if angle != 0 else 1.0
            for earlier in range(rank):
                value -= factor[earlier, ray] * factor[earlier, pivot]
            factor[rank, ray] = value * scale
            unexplained[ray] = max(unexplained[ray] - (value * scale) ** 2, 0.0)
    return len(factor)


@kernel
def _fill_components(
    first_ray: Ints,  # (users + 1,)
    amplitudes: Complexes,  # (rays,)
    power: Floats,  # (rays,)
    delays: Floats,  # (rays,), in units of 1 / bandwidth
    directions: Floats,  # (rays, 3)
    positions: Floats,  # (3, elements), in wavelengths
    most_rays: int,
    vectors: Complexes,  # (components, elements)
    starts: Ints,  # (users + 1,)
    bound: Floats,  # (users,)
) -> None:
    """Write component k of each user, Σ_rays factor[k, ray] × amplitude × exp(j2π r·u), and its equal-gain power."""
    elements = positions.shape[1]
    factor, unexplained = np.empty((_MAX_COMPONENTS, most_rays)), np.empty(most_rays)
    cosines, sines = np.empty(elements, np.float32), np.empty(elements, np.float32)
    real = np.empty((_MAX_COMPONENTS, elements), np.float32)
    imaginary = np.empty((_MAX_COMPONENTS, elements), np.float32)
    for user in range(len(bound)):
        first, last = first_ray[user], first_ray[user + 1]
        rank = _factor(power[first:last], delays[first:last], factor, unexplained)
        rows, total = max(rank, 1), 0.0
        for row in range(rows):
            for n in range(elements):
                real[row, n] = imaginary[row, n] = 0
        for ray in range(first, last):
            total += power[ray]
        for ray in range(first, last):
            if power[ray] <= _NEGLIGIBLE_SHARE**2 * total:
                continue
            x, y, z = directions[ray, 0], directions[ray, 1], directions[ray, 2]
            for n in range(elements):
                cosines[n], sines[n] = cos_sin(x * positions[0, n] + y * positions[1, n] + z * positions[2, n])
            for row in range(rank):
                share = np.float32(factor[row, ray - first])
                a, b = amplitudes[ray].real * share, amplitudes[ray].imag * share
                for n in range(elements):
                    real[row, n] += a * cosines[n] - b * sines[n]
                    imaginary[row, n] += a * sines[n] + b * cosines[n]
        for row in range(rows):
            magnitudes = np.float32(0)
            for n in range(elements):
                magnitudes += np.sqrt(real[row, n] * real[row, n] + imaginary[row, n] * imaginary[row, n])
            for n in range(elements):
                vectors[starts[user] + row, n] = complex(real[row, n], imaginary[row, n])
            bound[user] += magnitudes * magnitudes / elements
        starts[user + 1] = starts[user] + rows
