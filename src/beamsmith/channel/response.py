"""From rays and two arrays to channels.

`ray_coupling` applies the elements and polarisations for every part of beamsmith, and `squint` the band's width.
Whole matrices are summed here. The simulators weight the elements first, and sum with `subcarriers`.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.paths import Paths
from beamsmith.channel.squint import NEGLIGIBLE_IN_MATRICES_DB, Squint, stretched
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.core.errors import InputError
from beamsmith.core.phasors import phasors

# One orientation for all of the rays' users, or a rotation (users, 3, 3) for each, as `Orientation.rotation` gives.
Facing: TypeAlias = Orientation | Floats

EAST = Orientation()
_RAYS_PER_CHUNK = 16_000  # their intermediate values stay in the processor's cache
_VALUES_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class ImpulseResponses:
    """User u owns taps starts[u]:starts[u + 1].

    `channels` is (taps, user antennas, polarisations, elements), and `delay_s` is (taps,).
    """

    starts: Ints
    delay_s: Floats
    channels: Complexes


@kernel
def _couple(
    user_field: Floats,  # (2, rays): θ and φ
    gain: Floats,  # (rays × 2 × 2 × 2,)
    base_field: Floats,  # (2, rays)
    out: Floats,  # (rays × 2,)
) -> None:
    """out = F_userᵀ G F_base, for one polarisation at each end. Complex numbers are held as pairs."""
    for ray in range(user_field.shape[1]):
        user_theta, user_phi = user_field[0, ray], user_field[1, ray]
        theta, phi = base_field[0, ray], base_field[1, ray]
        for part in range(2):
            along_theta = gain[8 * ray + part] * theta + gain[8 * ray + 2 + part] * phi
            along_phi = gain[8 * ray + 4 + part] * theta + gain[8 * ray + 6 + part] * phi
            out[2 * ray + part] = user_theta * along_theta + user_phi * along_phi


def _sum_rays(coupling: Complexes, directions: Floats, positions: Floats) -> Complexes:
    """Return Σ_rays coupling ⊗ exp(j2π r·u), (taps, ports, elements), given (taps, rays, ports) and (taps, rays, 3)."""
    taps, rays, ports = coupling.shape
    steering = phasors(directions.reshape(-1, 3) @ positions.T).reshape(taps, rays, -1)
    if rays == 1:
        return np.asarray(coupling.mT * steering)
    # Small real products are several times faster than complex ones, so take real and imaginary couplings apart.
    sums = (coupling.view(np.float32).mT @ steering.view(np.float32)).view(np.complex64).reshape(taps, ports, 2, -1)
    return np.asarray(sums[:, :, 0] + 1j * sums[:, :, 1])


def _batches(starts: Ints, size: int) -> list[slice]:
    """Cut the users into runs that each own about `size` rows."""
    cuts = np.unique([0, *np.searchsorted(starts[:-1], np.arange(size, starts[-1], max(size, 1))), len(starts) - 1])
    return [slice(int(first), int(last)) for first, last in pairwise(cuts)]


def _of_users(paths: Paths, users: slice, *facings: Facing) -> tuple[Paths, list[Facing]]:
    """Return a run of users, without a copy."""
    starts = paths.starts[users.start : users.stop + 1]
    rays = {name: values[starts[0] : starts[-1]] for name, values in paths.per_ray().items()}
    for facing in facings:
        if not isinstance(facing, Orientation) and facing.shape != (paths.users, 3, 3):
            raise InputError(f"rotations must have shape {(paths.users, 3, 3)}, not {facing.shape}")
    return Paths(starts - starts[0], **rays), [f if isinstance(f, Orientation) else f[users] for f in facings]


@lru_cache(maxsize=1024)
def _rotation(orientation: Orientation) -> Floats:
    return orientation.rotation


def _look(
    array: AntennaArray, zenith_rad: Floats, azimuth_rad: Floats, facing: Facing, starts: Ints
) -> tuple[Floats, Floats]:
    rotation = _rotation(facing) if isinstance(facing, Orientation) else facing.transpose(1, 2, 0)
    return array.look(np.asarray(zenith_rad, np.float32), np.asarray(azimuth_rad, np.float32), rotation, starts)


def ray_coupling(
    paths: Paths, array: AntennaArray, orientation: Facing, user_array: AntennaArray, user_orientation: Facing = EAST
) -> tuple[Complexes, Floats]:
    """Return all that a ray does but for the base station's array factor, and its direction in that array's frame.

    The first is F_userᵀ G F_base · exp(j2π r_user·u_arrival), complex64 (rays, user antennas, polarisations).
    A user's antenna index is polarisation × elements + element. The directions are unit vectors, float32 (rays, 3).
    """
    count = len(paths.gain)
    coupling = np.empty((count, user_array.polarisations, user_array.elements, array.polarisations), np.complex64)
    directions = np.empty((count, 3), np.float32)
    user_positions = user_array.positions_wavelengths.astype(np.float32)
    for users in _batches(paths.starts, _RAYS_PER_CHUNK):
        part, (base, user) = _of_users(paths, users, orientation, user_orientation)
        rays = slice(paths.starts[users.start], paths.starts[users.stop])
        base_field, leaving = _look(array, part.departure_zenith_rad, part.departure_azimuth_rad, base, part.starts)
        user_field, arriving = _look(user_array, part.arrival_zenith_rad, part.arrival_azimuth_rad, user, part.starts)
        for axis in range(3):
            directions[rays, axis] = leaving[axis]
        gain = np.ascontiguousarray(part.gain, np.complex64).view(np.float32).ravel()
        steering = phasors(user_positions @ arriving).T if user_positions.any() else None
        polarised = np.empty(len(part.gain), np.complex64)
        for receive, send in np.ndindex(user_array.polarisations, array.polarisations):
            _couple(user_field[receive], gain, base_field[send], polarised.view(np.float32))
            for element, out in enumerate(coupling[rays, receive, :, send].T):
                out[:] = polarised if steering is None else polarised * steering[:, element]
    return coupling.reshape(count, user_array.polarisations * user_array.elements, array.polarisations), directions


def tap_starts(paths: Paths) -> Ints:
    """Return the first ray of each tap, then the number of rays. A tap is a run of one user's rays of equal delay."""
    first = np.ones(len(paths.delay_s) + 1, bool)
    np.not_equal(paths.delay_s[1:], paths.delay_s[:-1], out=first[1:-1])
    first[paths.starts] = True
    return np.flatnonzero(first)


def impulse_response(
    paths: Paths,
    array: AntennaArray,
    orientation: Facing,
    user_array: AntennaArray,
    time_s: float = 0.0,
    user_orientation: Facing = EAST,
) -> ImpulseResponses:
    """Return the channel at each delay, complex64. A TR 38.901 link has one tap for each cluster or sub-cluster.

    h = Σ_rays F_userᵀ G F_base · exp(j2π r_user·u_arrival) · exp(j2π r_base·u_departure) · exp(j2π νt),
    with positions r in wavelengths (TR 38.901 eq. 7.5-22).
    """
    first_rays = tap_starts(paths)
    starts = np.searchsorted(first_rays, paths.starts)
    shape = user_array.polarisations * user_array.elements, array.polarisations, array.elements
    channels = np.empty((len(first_rays) - 1, *shape), np.complex64)
    ports, positions = shape[0] * shape[1], array.positions_wavelengths.astype(np.float32)
    for users in _batches(paths.starts, min(_RAYS_PER_CHUNK, _VALUES_PER_CHUNK // (ports + array.elements))):
        part, (base, user) = _of_users(paths, users, orientation, user_orientation)
        coupling, directions = ray_coupling(part, array, base, user_array, user)
        if time_s:
            coupling *= phasors(part.doppler_hz.astype(float) * time_s)[:, None, None]
        first, last = starts[users.start], starts[users.stop]
        runs = first_rays[first : last + 1] - first_rays[first]
        sizes = np.diff(runs)
        for size in np.flatnonzero(np.bincount(sizes)):
            taps = np.flatnonzero(sizes == size)
            rays = runs[taps, None] + np.arange(size)
            sums = _sum_rays(coupling.reshape(-1, ports).take(rays, 0), directions.take(rays, 0), positions)
            channels[first + taps] = sums.reshape(-1, *shape)
    return ImpulseResponses(starts, paths.delay_s[first_rays[:-1]], channels)


def frequency_response(
    paths: Paths,
    array: AntennaArray,
    orientation: Facing,
    user_array: AntennaArray,
    offsets_hz: Floats,
    time_s: float = 0.0,
    user_orientation: Facing = EAST,
    carrier_hz: float | None = None,
) -> Complexes:
    """Return channels (users, subcarriers, user antennas, polarisations, elements), complex64.

    H = Σ_taps h · exp(−j2π Δf τ), with h from `impulse_response` and Δf the subcarrier's offset from the carrier.
    Given `carrier_hz`, the arrays grow with Δf, so that beams squint.
    """
    shape = user_array.polarisations * user_array.elements, array.polarisations, array.elements
    values = int(np.prod(shape))
    channels = np.empty((paths.users, len(offsets_hz), values), np.complex64)
    squint = Squint.over(np.asarray(offsets_hz), carrier_hz, NEGLIGIBLE_IN_MATRICES_DB, array, user_array)
    arrays = [(stretched(array, stretch), stretched(user_array, stretch)) for stretch in squint.stretch]
    weights = squint.weights(offsets_hz)
    tap_of_user = np.searchsorted(tap_starts(paths), paths.starts)
    for users in _batches(tap_of_user, max(_VALUES_PER_CHUNK // (4 * len(squint) * (values + len(offsets_hz))), 1)):
        part, (base, user) = _of_users(paths, users, orientation, user_orientation)
        nodes = [impulse_response(part, sender, base, receiver, time_s, user) for sender, receiver in arrays]
        turns = np.empty((len(offsets_hz), len(nodes[0].delay_s)), np.float32)
        _fill_turns(np.array(offsets_hz, float), np.array(nodes[0].delay_s, float), turns)
        spectral = phasors(turns)
        if len(squint) > 1:  # each tap becomes one for each node
            spectral = np.stack([spectral * shares[:, None] for shares in weights], axis=2).reshape(len(turns), -1)
        # Small real products are several times faster than complex ones: (c + js) h = c h + s (jh).
        spatial = np.empty((turns.shape[1], len(squint), 2, values), np.complex64)
        for node, taps in enumerate(nodes):
            spatial[:, node, 0] = taps.channels.reshape(-1, values)
            np.multiply(taps.channels.reshape(-1, values), 1j, out=spatial[:, node, 1])
        left, right, out = (part.view(np.float32) for part in (spectral, spatial.reshape(-1, values), channels[users]))
        _multiply_by_user(left, right, 2 * len(squint) * nodes[0].starts, out)
    return channels.reshape(paths.users, len(offsets_hz), *shape)


@kernel
def _fill_turns(offsets_hz: Floats, delay_s: Floats, out: Floats) -> None:
    """Write −Δf τ, less its whole turns, to `out` (subcarriers, taps)."""
    for subcarrier in range(len(offsets_hz)):
        offset_hz = offsets_hz[subcarrier]
        for tap in range(len(delay_s)):
            out[subcarrier, tap] = np.rint(offset_hz * delay_s[tap]) - offset_hz * delay_s[tap]


def _multiply_by_user(left: Floats, right: Floats, starts: Ints, out: Floats) -> None:
    """Write left[:, own] @ right[own] to out[u], where user u owns starts[u]:starts[u + 1].

    Neighbours who own equally many share one call.
    """
    runs = np.flatnonzero(np.diff(np.diff(starts), prepend=-1, append=-1)).tolist()
    for (first, last), (low, high) in zip(pairwise(runs), pairwise(starts[runs].tolist()), strict=True):
        if last - first == 1:  # for which the reshaping would take as long as the product
            np.matmul(left[:, low:high], right[low:high], out[first])
            continue
        shape = last - first, (high - low) // (last - first)
        lefts = left[:, low:high].reshape(len(left), *shape).swapaxes(0, 1)
        np.matmul(lefts, right[low:high].reshape(*shape, right.shape[1]), out[first:last])
