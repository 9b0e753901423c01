"""Channels as delay taps, from which the response of any beams, combiner, band and instant follows quickly."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.paths import Paths
from beamsmith.channel.squint import NEGLIGIBLE_IN_SIMULATORS_DB, Squint
from beamsmith.channel.subcarriers import fill_spectrum, sum_taps
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import chunks, kernel, map_threads
from beamsmith.core.errors import InputError

MAX_TAP_VALUES = 250_000_000  # taps × elements
_VALUES_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Taps:
    """User u's channel matrix is Σ user_side[t] ⊗ base_side[t] exp(j2π (νt − Δf τ)) over taps starts[u]:starts[u + 1].

    `user_side` is (taps, user antennas), and `base_side` (taps, elements) has unit norm. The two polarisations of a
    dual-polarised array carry the same signal, with half of the power each. Tap t counts with the weight of node
    t % len(squint) of `squint`.
    """

    starts: Ints
    user_side: Complexes
    base_side: Complexes
    delay_s: Floats
    doppler_hz: Floats
    squint: Squint

    @classmethod
    def of(cls, channels: ChannelSet, band_hz: float = 0.0) -> Self:
        """Return taps that hold over the RSRP's subcarriers and over `band_hz` around the carrier.

        A ray is one tap for each node of the squint. Matrices become one for each stored subcarrier and user antenna.
        """
        subcarriers, user_antennas, _, elements = channels.user_shape
        paths = channels.source
        band_hz = max(band_hz, 2 * np.abs(channels.offsets_hz).max())
        carrier_hz = channels.frequency_hz if isinstance(paths, Paths) else None
        squint = Squint.across(band_hz, carrier_hz, NEGLIGIBLE_IN_SIMULATORS_DB, channels.array, channels.user_array)
        rays = int(paths.starts[-1]) if isinstance(paths, Paths) else channels.users * subcarriers * user_antennas
        count = rays * len(squint)
        if not 1 <= count * elements <= MAX_TAP_VALUES:
            raise InputError(
                f"the link takes 1 to {MAX_TAP_VALUES:,} rays × elements, not {count:,} × {elements:,}; "
                "use fewer users, or fewer rays for each"
            )
        if isinstance(paths, Paths):
            user_side, base_side = (np.empty((count, size), np.complex64) for size in (user_antennas, elements))

            def fill(part: slice) -> None:
                for node, node_hz in enumerate(squint.nodes_hz):
                    taps = slice(part.start * len(squint) + node, part.stop * len(squint), len(squint))
                    user_side[taps], base_side[taps] = _ray_sides(channels, paths, part, node_hz)

            map_threads(fill, chunks(rays, _VALUES_PER_CHUNK // (user_antennas * elements)))
            delay_s, doppler_hz = (each.astype(float).repeat(len(squint)) for each in (paths.delay_s, paths.doppler_hz))
            return cls(paths.starts * len(squint), user_side, base_side, delay_s, doppler_hz, squint)
        span_hz = float(np.ptp(channels.offsets_hz))
        delay_s = (np.arange(subcarriers) - subcarriers // 8) * (subcarriers - 1) / (subcarriers * (span_hz or 1))
        to_taps = np.linalg.pinv(np.exp(-2j * np.pi * np.outer(channels.offsets_hz, delay_s))).astype(np.complex64)
        matrices = to_taps @ _one_port(channels).reshape(channels.users, subcarriers, -1)
        matrices = matrices.reshape(-1, user_antennas, elements)
        # Singular vectors are orthogonal at the base station, so their powers add up in `wide_power`.
        looks = np.linalg.eigh(matrices @ matrices.astype(complex).conj().mT)[1].mT.astype(np.complex64)
        rows = (looks.conj() @ matrices).reshape(count, elements)
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        user_side = looks.reshape(count, user_antennas) * norms
        starts = np.arange(channels.users + 1) * subcarriers * user_antennas
        delays = np.tile(delay_s.repeat(user_antennas), channels.users)
        return cls(starts, user_side, rows / np.where(norms > 0, norms, 1), delays, np.zeros(count), squint)

    @property
    def users(self) -> int:
        return len(self.starts) - 1

    def scaled(self, power: float) -> Self:
        """Return the same channels with `power` times the power."""
        return replace(self, user_side=self.user_side * np.float32(power**0.5))

    def wide_power(self, combiners: Complexes) -> Floats:
        """Return the power (users, combiners) summed over taps and elements: what a user hears from a wide beam."""
        power = np.zeros((self.users, len(combiners)))
        owners = np.repeat(np.arange(self.users), np.diff(self.starts))
        np.add.at(power, owners, squared_magnitude(self.user_side @ combiners.T))
        return power / len(self.squint)

    def effective(
        self, users: Ints, combiners: Complexes, weights: Complexes, offsets_hz: Floats, time_s: float = 0.0
    ) -> Complexes:
        """Return combiner @ H @ beam, shape (groups, listeners, beams, subcarriers), at evenly spaced `offsets_hz`.

        `users` is (groups, listeners), and a negative user hears nothing. `combiners` is (groups, listeners, user
        antennas), and `weights` is (groups, beams, elements). The caller checks these shapes and that users exist.
        """
        result = np.zeros((*users.shape, weights.shape[1], len(offsets_hz)), np.complex64)
        most_taps = int((self.starts[users + 1] - self.starts[users]).max(initial=0, where=users >= 0))
        step_hz = (offsets_hz[-1] - offsets_hz[0]) / max(len(offsets_hz) - 1, 1)
        _add_taps(
            result,
            np.ascontiguousarray(users, np.int64),
            np.ascontiguousarray(combiners, np.complex64),
            np.ascontiguousarray(weights, np.complex64),
            (self.starts, self.user_side, self.base_side, self.delay_s, self.doppler_hz),
            (float(offsets_hz[0] + offsets_hz[-1]) / 2, float(step_hz), float(time_s)),
            self.squint.weights(offsets_hz),
            np.empty((most_taps, 2 * weights.shape[1]), np.float32),
            np.empty((most_taps, 2, len(offsets_hz)), np.float32),
            np.empty((2 * weights.shape[1], len(offsets_hz)), np.float32),
        )
        return result

    def power(
        self, users: Ints, combiners: Complexes, weights: Complexes, offsets_hz: Floats, time_s: float = 0.0
    ) -> Floats:
        """Return the power (users, beams), averaged over subcarriers, from `weights` (beams, elements)."""

        def listen(part: slice) -> Floats:
            heard = self.effective(users[None, part], combiners[None, part], weights[None], offsets_hz, time_s)
            return np.asarray(squared_magnitude(heard[0]).mean(axis=-1))

        parts = chunks(len(users), _VALUES_PER_CHUNK // max(len(weights) * len(offsets_hz), 1))
        return np.concatenate(map_threads(listen, parts)) if len(parts) > 1 else listen(slice(None))


def _one_port(channels: ChannelSet, offsets_hz: Floats | None = None) -> Complexes:
    matrices = channels.response(offsets_hz)
    return np.asarray(matrices.sum(axis=3) / matrices.shape[3] ** 0.5, np.complex64)


def _ray_sides(channels: ChannelSet, paths: Paths, rays: slice, offset_hz: float) -> tuple[Complexes, Complexes]:
    """Give each ray to a user of its own, and split that user's matrix, which has rank one."""
    alone = Paths(np.arange(rays.stop - rays.start + 1), **{k: v[rays] for k, v in paths.per_ray().items()})
    alone = replace(alone, delay_s=np.zeros(alone.users))
    at_rest = replace(channels, source=alone, positions_m=None, held_out=None, los=None, time_s=0.0)
    matrices = _one_port(at_rest, np.array([offset_hz]))[:, 0]
    norms = np.sqrt(squared_magnitude(matrices).sum(axis=2, dtype=float))
    strongest = matrices[np.arange(len(matrices)), norms.argmax(axis=1)]
    base_side = (strongest / norms.max(axis=1, keepdims=True).clip(1e-300)).astype(np.complex64)
    return np.einsum("trn,tn->tr", matrices, base_side.conj()), base_side


@kernel
def _add_taps(
    result: Complexes,  # (groups, listeners, beams, subcarriers)
    users: Ints,  # (groups, listeners)
    combiners: Complexes,  # (groups, listeners, user antennas)
    weights: Complexes,  # (groups, beams, elements)
    taps: tuple[Ints, Complexes, Complexes, Floats, Floats],
    grid: tuple[float, float, float],
    node_weights: Floats,  # (nodes, subcarriers)
    gains: Floats,  # these three are the scratch space of `sum_taps`
    spectra: Floats,
    sums: Floats,
) -> None:
    starts, user_side, base_side, delay_s, doppler_hz = taps
    middle_hz, step_hz, time_s = grid
    groups, listeners, beams, subcarriers = result.shape
    for group in range(groups):
        for listener in range(listeners):
            user = users[group, listener]
            if user < 0:
                continue
            for row in range(starts[user + 1] - starts[user]):
                tap, combined = starts[user] + row, np.complex64(0)
                for antenna in range(user_side.shape[1]):
                    combined += combiners[group, listener, antenna] * user_side[tap, antenna]
                for beam in range(beams):
                    gain = np.complex64(0)
                    for element in range(base_side.shape[1]):
                        gain += base_side[tap, element] * weights[group, beam, element]
                    gain *= combined
                    gains[row, 2 * beam], gains[row, 2 * beam + 1] = gain.real, gain.imag
                turns, step = doppler_hz[tap] * time_s - middle_hz * delay_s[tap], -step_hz * delay_s[tap]
                middle_turns, node = np.float32(turns - np.rint(turns)), row % len(node_weights)
                fill_spectrum(spectra, row, middle_turns, np.float32(step), node_weights, node)
            sum_taps(gains, spectra, starts[user + 1] - starts[user], sums)
            for beam in range(beams):
                for k in range(subcarriers):
                    result[group, listener, beam, k] = complex(sums[2 * beam, k], sums[2 * beam + 1, k])
