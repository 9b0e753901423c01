"""What a user's two antennas receive from one beam on one PRB. All gains are SNR per watt."""

from typing import NamedTuple

import numpy as np

from beamsmith.channel.source import SKETCH_RAYS
from beamsmith.channel.subcarriers import fill_spectrum, sum_taps
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.core.phasors import cos_sin
from beamsmith.network.links.beams import FACTOR_STEPS

SCATTER_SAMPLES = 1 << 12
_TURNS_PER_RAD = np.float32(0.5 / np.pi)
MEAN_ONLY, FIRST_SKETCH = -1, -2  # in `Channels.link`
# The rows of `Channels.scratch`, which hold real and imaginary parts for each ray: the step in phase from row to row
# and from column to column, a beam's factor along each of the two, and its whole array factor.
SCRATCH_ROWS = 10
_UP_COS, _UP_SIN, _SIDE_COS, _SIDE_SIN, _UP_RE, _UP_IM, _SIDE_RE, _SIDE_IM, _FACTOR_RE, _FACTOR_IM = range(SCRATCH_ROWS)


class Channels(NamedTuple):
    """The links of one drop, for kernels.

    A link with rays has link[user, sector] ≥ 0. It owns taps first_tap[link]:first_tap[link + 1], and a tap owns rays
    first_ray[tap]:first_ray[tap + 1]. A weaker link has sketch number FIRST_SKETCH − link[user, sector]. The weakest
    are MEAN_ONLY: they have the beam's mean gain, and Rician fading. `direct` is the straight line's share of the
    amplitude at the user's second antenna, and the rest is drawn from `scatter`.
    """

    link: Ints
    path_gain: Floats
    mean_entry: Ints
    direct: Complexes
    scatter: Complexes  # (SCATTER_SAMPLES, 2): Gaussian, of unit power
    first_tap: Ints
    first_ray: Ints
    tap_turns: Floats  # the phase that a tap's delay adds from one PRB to the next
    ray_turns: Floats  # (2, rays): the phase from one row of elements to the next, and from one column to the next
    coupling: Floats  # (rays, 4): real and imaginary parts at each user antenna
    sketch: Floats  # (sketches, 5, SKETCH_RAYS): each ray's `coupling`, then its `tap_turns`
    sketch_steps: Ints  # (sketches, 2, SKETCH_RAYS): its `ray_turns`, as indices into `factors`
    stretch: Floats  # (nodes,) and (nodes, PRBs), from `Squint`
    node_weights: Floats
    # from `BeamTable`
    number: Ints
    shape: Ints
    first_term: Ints
    row_weights: Complexes
    column_weights: Complexes
    factors: Complexes
    mean_gain: Floats
    # The latest responses, in a ring: (link, beam) is at responses[place[link, beam]] while `owner` says so.
    responses: Floats  # (places, 4, PRBs)
    place: Ints
    owner: Ints
    latest: Ints  # the place last filled, and the link whose `spectra` are held
    spectra: Floats  # (nodes × taps of one link, 2, PRBs)
    tap_gains: Floats  # (nodes × taps of one link, 4)
    scratch: Floats  # (SCRATCH_ROWS, rays of one link)
    sketch_factor: Floats  # (2, SKETCH_RAYS): a beam's array factor, real and imaginary


@kernel
def _fill_units(turns: Floats, stretch: np.float32, cosines: Floats, sines: Floats) -> None:
    for index in range(len(turns)):
        cosines[index], sines[index] = cos_sin(stretch * turns[index])


@kernel
def _horner(weights: Complexes, cosines: Floats, sines: Floats, real: Floats, imaginary: Floats) -> None:
    """Evaluate Σₙ weights[n] zⁿ at each ray's z = cosine + j sine."""
    for ray in range(len(cosines)):
        real[ray], imaginary[ray] = weights[-1].real, weights[-1].imag
    for power in range(len(weights) - 2, -1, -1):
        weight = weights[power]
        for ray in range(len(cosines)):
            x, y = real[ray], imaginary[ray]
            real[ray] = x * cosines[ray] - y * sines[ray] + weight.real
            imaginary[ray] = x * sines[ray] + y * cosines[ray] + weight.imag


@kernel
def _add_products(x: Floats, y: Floats, u: Floats, v: Floats, real: Floats, imaginary: Floats) -> None:
    for index in range(len(real)):
        real[index] += x[index] * u[index] - y[index] * v[index]
        imaginary[index] += x[index] * v[index] + y[index] * u[index]


@kernel
def _array_factor(channels: Channels, number: int, first: int, last: int, stretch: np.float32) -> None:
    """Leave Σ weights[r, c] exp(jπ stretch (r u_z + c u_y)) for each of these rays in `scratch`."""
    work, rays = channels.scratch, last - first
    up_cos, up_sin = work[_UP_COS, :rays], work[_UP_SIN, :rays]
    side_cos, side_sin = work[_SIDE_COS, :rays], work[_SIDE_SIN, :rays]
    _fill_units(channels.ray_turns[0, first:last], stretch, up_cos, up_sin)
    _fill_units(channels.ray_turns[1, first:last], stretch, side_cos, side_sin)
    real, imaginary = work[_FACTOR_RE, :rays], work[_FACTOR_IM, :rays]
    for ray in range(rays):
        real[ray] = imaginary[ray] = 0
    rows, columns = channels.shape[number, 0], channels.shape[number, 1]
    for term in range(channels.first_term[number], channels.first_term[number + 1]):
        _horner(channels.row_weights[term, :rows], up_cos, up_sin, work[_UP_RE], work[_UP_IM])
        _horner(channels.column_weights[term, :columns], side_cos, side_sin, work[_SIDE_RE], work[_SIDE_IM])
        _add_products(work[_UP_RE], work[_UP_IM], work[_SIDE_RE], work[_SIDE_IM], real, imaginary)


@kernel
def _fill_tap_gains(channels: Channels, link: int, number: int) -> int:
    """Leave Σ_rays coupling × array factor in `tap_gains`, for each node and tap. Return the number of taps."""
    first_ray, coupling, work, gains = channels.first_ray, channels.coupling, channels.scratch, channels.tap_gains
    first_tap, taps = channels.first_tap[link], channels.first_tap[link + 1] - channels.first_tap[link]
    start = first_ray[first_tap]
    for node in range(len(channels.stretch)):
        _array_factor(channels, number, start, first_ray[first_tap + taps], channels.stretch[node])
        for tap in range(taps):
            row = node * taps + tap
            a = b = c = d = np.float32(0)
            for ray in range(first_ray[first_tap + tap], first_ray[first_tap + tap + 1]):
                at, own = np.uint64(ray), np.uint64(ray - start)  # unsigned, so that no check for wrapping is made
                x, y = work[_FACTOR_RE, own], work[_FACTOR_IM, own]
                a += x * coupling[at, 0] - y * coupling[at, 1]
                b += x * coupling[at, 1] + y * coupling[at, 0]
                c += x * coupling[at, 2] - y * coupling[at, 3]
                d += x * coupling[at, 3] + y * coupling[at, 2]
            gains[row, 0], gains[row, 1], gains[row, 2], gains[row, 3] = a, b, c, d
    return int(taps)


@kernel
def _fill_response(channels: Channels, link: int, number: int, place: int) -> None:
    """H(PRB) = Σ_taps gain × exp(−j2π Δf τ), at the centre of each PRB."""
    spectra, weights, turns = channels.spectra, channels.node_weights, channels.tap_turns[channels.first_tap[link] :]
    taps = _fill_tap_gains(channels, link, number)
    if channels.latest[1] != link:
        channels.latest[1] = link
        for node in range(len(weights)):
            for tap in range(taps):
                fill_spectrum(spectra, node * taps + tap, np.float32(0), turns[tap], weights, node)
    sum_taps(channels.tap_gains, spectra, len(weights) * taps, channels.responses[place])


@kernel
def response_place(channels: Channels, user: int, sector: int, beam: int) -> int:
    """Return where `responses` holds this link's response. Read it before asking for many others."""
    link = channels.link[user, sector]
    key = link * channels.place.shape[1] + beam + 1
    place: int = channels.place[link, beam]
    if channels.owner[place] != key:
        place = (channels.latest[0] + 1) % len(channels.owner)
        channels.latest[0], channels.place[link, beam], channels.owner[place] = place, place, key
        _fill_response(channels, link, channels.number[sector, beam], place)
    return place


@kernel
def release(channels: Channels, place: int) -> None:
    """Let the next response take this place if it was the last one filled, so that useless ones crowd nothing out."""
    if channels.latest[0] == place:
        channels.owner[place], channels.latest[0] = 0, place - 1


@kernel
def fill_gains(channels: Channels, user: int, sector: int, beam: int, gains: Floats) -> None:
    """Write ‖h‖² on every PRB of a link with rays."""
    h = channels.responses[response_place(channels, user, sector, beam)]
    for prb in range(len(gains)):
        gains[prb] = h[0, prb] * h[0, prb] + h[1, prb] * h[1, prb] + h[2, prb] * h[2, prb] + h[3, prb] * h[3, prb]


@kernel
def store_sketches(
    channels: Channels,
    first: int,
    gain: Complexes,  # (links, SKETCH_RAYS), as are the next four
    field: Floats,  # of an element, in units of the noise
    turns: Floats,
    zenith_rad: Floats,  # of arrival
    azimuth_rad: Floats,
    up: Floats,  # (links × SKETCH_RAYS,): the direction of departure in the array's frame
    left: Floats,
) -> None:
    """Fill `sketch` and `sketch_steps` from number `first` on. Antennas at both ends are half a wavelength apart."""
    rays, steps, half = channels.sketch[first:], channels.sketch_steps[first:], np.float32(0.5)
    for link in range(len(gain)):
        for ray in range(SKETCH_RAYS):
            level = cos_sin(zenith_rad[link, ray] * _TURNS_PER_RAD)[1]
            cosine, sine = cos_sin(half * level * cos_sin(azimuth_rad[link, ray] * _TURNS_PER_RAD)[1])
            rays[link, 2, ray], rays[link, 3, ray], rays[link, 4, ray] = cosine, sine, turns[link, ray]
        for ray in range(SKETCH_RAYS):
            x, y = gain[link, ray].real * field[link, ray], gain[link, ray].imag * field[link, ray]
            cosine, sine = rays[link, 2, ray], rays[link, 3, ray]
            rays[link, 0, ray], rays[link, 1, ray] = x, y
            rays[link, 2, ray], rays[link, 3, ray] = x * cosine - y * sine, x * sine + y * cosine
            at = np.uint64(link * SKETCH_RAYS + ray)
            steps[link, 0, ray] = np.int32(np.rint(up[at] * (FACTOR_STEPS / 2))) & (FACTOR_STEPS - 1)
            steps[link, 1, ray] = np.int32(np.rint(left[at] * (FACTOR_STEPS / 2))) & (FACTOR_STEPS - 1)


@kernel
def _sketched(channels: Channels, link: np.uint64, number: int, prb: int) -> tuple[complex, complex]:
    """h = Σ_rays coupling × array factor × exp(−j2π Δf τ). Few of a weak link's PRBs are read, so none is kept."""
    rays, steps, factors, factor = channels.sketch, channels.sketch_steps, channels.factors, channels.sketch_factor
    a = b = c = d = np.float32(0)
    for signed_term in range(channels.first_term[number], channels.first_term[number + 1]):
        term = np.uint64(signed_term)
        for ray in range(SKETCH_RAYS):
            value = factors[term, 0, steps[link, 0, ray]] * factors[term, 1, steps[link, 1, ray]]
            factor[0, ray], factor[1, ray] = value.real, value.imag
        for ray in range(SKETCH_RAYS):
            cosine, sine = cos_sin(rays[link, 4, ray] * np.float32(prb))
            x, y = factor[0, ray] * cosine - factor[1, ray] * sine, factor[0, ray] * sine + factor[1, ray] * cosine
            a += x * rays[link, 0, ray] - y * rays[link, 1, ray]
            b += x * rays[link, 1, ray] + y * rays[link, 0, ray]
            c += x * rays[link, 2, ray] - y * rays[link, 3, ray]
            d += x * rays[link, 3, ray] + y * rays[link, 2, ray]
    return np.complex128(complex(a, b)), np.complex128(complex(c, d))


@kernel
def received(channels: Channels, user: int, sector: int, beam: int, prb: int) -> tuple[complex, complex]:
    """Return the channel to each of the user's antennas."""
    link = channels.link[user, sector]
    if link <= FIRST_SKETCH:
        return _sketched(channels, np.uint64(FIRST_SKETCH - link), channels.number[sector, beam], prb)
    if link == MEAN_ONLY:
        gain = channels.path_gain[user, sector] * channels.mean_gain[channels.mean_entry[user, sector], beam]
        direct = np.complex128(channels.direct[user, sector])
        share = direct.real * direct.real + direct.imag * direct.imag
        steady, faded = np.sqrt(np.float64(gain)), np.sqrt(gain * abs(1 - share))
        # Knuth's multiplicative hash gives each link its own place to start reading `scatter`.
        sample = ((user * 40503 + sector * 9973) * 2654435761 // 65536 + prb) & (SCATTER_SAMPLES - 1)
        return (
            steady * np.sqrt(share) + faded * np.complex128(channels.scatter[sample, 0]),
            steady * direct + faded * np.complex128(channels.scatter[sample, 1]),
        )
    place = response_place(channels, user, sector, beam)
    h = channels.responses
    first, second = complex(h[place, 0, prb], h[place, 1, prb]), complex(h[place, 2, prb], h[place, 3, prb])
    return np.complex128(first), np.complex128(second)


@kernel
def received_once(channels: Channels, user: int, sector: int, beam: int, prb: int) -> tuple[complex, complex]:
    """Return `received` for a beam that is only being tried, whose other PRBs are unlikely to be wanted."""
    link = channels.link[user, sector]
    if link < 0:
        return received(channels, user, sector, beam, prb)
    gains, weights, turns = channels.tap_gains, channels.node_weights, channels.tap_turns[channels.first_tap[link] :]
    taps, first, second = _fill_tap_gains(channels, link, channels.number[sector, beam]), 0j, 0j
    for tap in range(taps):
        cosine, sine = cos_sin(turns[tap] * np.float32(prb - (weights.shape[1] - 1) / 2))
        for node in range(len(weights)):
            row, phasor = node * taps + tap, weights[node, prb] * complex(cosine, sine)
            first += phasor * complex(gains[row, 0], gains[row, 1])
            second += phasor * complex(gains[row, 2], gains[row, 3])
    return first, second
