"""Channels as delay taps, from which the response of any beams, combiner, band and instant follows quickly."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import chunks, kernel, map_threads
from beamsmith.core.errors import InputError

MAX_TAP_VALUES = 250_000_000  # taps × elements
_VALUES_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Taps:
    """User u's channel matrix is Σ user_side[t] ⊗ base_side[t] exp(j2π (νt − Δf τ)) over taps starts[u]:starts[u + 1].

    `user_side` is (taps, user antennas), and `base_side` (taps, elements) has unit norm. The two polarisations of a
    dual-polarised array carry the same signal, with half of the power each.
    """

    starts: Ints
    user_side: Complexes
    base_side: Complexes
    delay_s: Floats
    doppler_hz: Floats

    @classmethod
    def of(cls, channels: ChannelSet) -> Self:
        """A ray is one tap. Ready-made matrices become one tap per stored subcarrier and user antenna."""
        subcarriers, user_antennas, _, elements = channels.user_shape
        paths = channels.source
        count = int(paths.starts[-1]) if isinstance(paths, Paths) else channels.users * subcarriers * user_antennas
        if not 1 <= count * elements <= MAX_TAP_VALUES:
            raise InputError(
                f"the link takes 1 to {MAX_TAP_VALUES:,} rays × elements, not {count:,} × {elements:,}; "
                "use fewer users, or fewer rays for each"
            )
        if isinstance(paths, Paths):
            user_side, base_side = (np.empty((count, size), np.complex64) for size in (user_antennas, elements))

            def fill(rays: slice) -> None:
                user_side[rays], base_side[rays] = _ray_sides(channels, paths, rays)

            map_threads(fill, chunks(count, _VALUES_PER_CHUNK // (user_antennas * elements)))
            return cls(paths.starts, user_side, base_side, paths.delay_s.astype(float), paths.doppler_hz.astype(float))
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
        return cls(starts, user_side, rows / np.where(norms > 0, norms, 1), delays, np.zeros(count))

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
        return power

    def effective(
        self, users: Ints, combiners: Complexes, weights: Complexes, offsets_hz: Floats, time_s: float = 0.0
    ) -> Complexes:
        """Return combiner @ H @ beam, shape (groups, listeners, beams, subcarriers), at evenly spaced `offsets_hz`.

        `users` is (groups, listeners), and a negative user hears nothing. `combiners` is (groups, listeners, user
        antennas), and `weights` is (groups, beams, elements). The caller checks these shapes and that users exist.
        """
        result = np.zeros((*users.shape, weights.shape[1], len(offsets_hz)), np.complex64)
        step_hz = (offsets_hz[-1] - offsets_hz[0]) / max(len(offsets_hz) - 1, 1)
        _add_taps(
            result,
            np.ascontiguousarray(users, np.int64),
            np.ascontiguousarray(combiners, np.complex64),
            np.ascontiguousarray(weights, np.complex64),
            (self.starts, self.user_side, self.base_side, self.delay_s, self.doppler_hz),
            (float(offsets_hz[0]), float(step_hz), float(time_s)),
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


def _ray_sides(channels: ChannelSet, paths: Paths, rays: slice) -> tuple[Complexes, Complexes]:
    """Give each ray to a user of its own, and split that user's matrix, which has rank one."""
    alone = Paths(np.arange(rays.stop - rays.start + 1), **{k: v[rays] for k, v in paths.per_ray().items()})
    at_rest = replace(channels, source=alone, positions_m=None, held_out=None, los=None, time_s=0.0)
    matrices = _one_port(at_rest, np.zeros(1))[:, 0]
    norms = np.sqrt(squared_magnitude(matrices).sum(axis=2, dtype=float))
    strongest = matrices[np.arange(len(matrices)), norms.argmax(axis=1)]
    base_side = (strongest / norms.max(axis=1, keepdims=True).clip(1e-300)).astype(np.complex64)
    return np.einsum("trn,tn->tr", matrices, base_side.conj()), base_side


@kernel
def _add_taps(
    result: Complexes,
    users: Ints,
    combiners: Complexes,
    weights: Complexes,
    taps: tuple[Ints, Complexes, Complexes, Floats, Floats],
    grid: tuple[float, float, float],
) -> None:
    starts, user_side, base_side, delay_s, doppler_hz = taps
    first_hz, step_hz, time_s = grid
    groups, listeners, beams, subcarriers = result.shape
    # Real and imaginary parts lie apart, so that the loops over subcarriers vectorise.
    real, imag = np.empty(subcarriers, np.float32), np.empty(subcarriers, np.float32)
    sums = np.empty((beams, 2, subcarriers), np.float32)
    for group in range(groups):
        for listener in range(listeners):
            user = users[group, listener]
            if user < 0:
                continue
            sums[:] = 0
            for tap in range(starts[user], starts[user + 1]):
                combined = np.complex64(0)
                for antenna in range(user_side.shape[1]):
                    combined += combiners[group, listener, antenna] * user_side[tap, antenna]
                first = complex(combined) * _phasor(doppler_hz[tap] * time_s - first_hz * delay_s[tap])
                _fill_powers(real, imag, first, _phasor(-step_hz * delay_s[tap]))
                for beam in range(beams):
                    gain = np.complex64(0)
                    for element in range(base_side.shape[1]):
                        gain += base_side[tap, element] * weights[group, beam, element]
                    for k in range(subcarriers):
                        sums[beam, 0, k] += gain.real * real[k] - gain.imag * imag[k]
                    for k in range(subcarriers):
                        sums[beam, 1, k] += gain.real * imag[k] + gain.imag * real[k]
            for beam in range(beams):
                for k in range(subcarriers):
                    result[group, listener, beam, k] = complex(sums[beam, 0, k], sums[beam, 1, k])


@kernel
def _phasor(turns: float) -> complex:
    angle = 2 * np.pi * (turns - np.rint(turns))
    return complex(np.cos(angle), np.sin(angle))


@kernel
def _fill_powers(real: Floats, imag: Floats, first: complex, ratio: complex) -> None:
    """Write first × ratio^k by doubling, which unlike a running product has no chain of dependent steps."""
    real[0], imag[0] = first.real, first.imag
    done = 1
    while done < len(real):
        c, s = np.float32(ratio.real), np.float32(ratio.imag)
        for k in range(min(done, len(real) - done)):
            x, y = real[k], imag[k]
            real[np.uint64(done + k)], imag[np.uint64(done + k)] = x * c - y * s, x * s + y * c
        ratio *= ratio
        done *= 2
