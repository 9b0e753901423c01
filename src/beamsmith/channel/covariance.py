"""Users as spatial covariances, which is all that received power depends on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, squared_magnitude, starts_of, take_runs
from beamsmith.core.compiled import chunks, kernel, map_threads
from beamsmith.core.progress import progress

# Components that together hold less than this share of a user's power are left out.
_NEGLIGIBLE_SHARE = 1e-5
_VALUES_PER_CHUNK = 1 << 20
_POWERS_PER_CHUNK = 1 << 18  # rows × beams: they stay in the processor's cache
_Values = TypeVar("_Values", Floats, Complexes)


@dataclass(frozen=True, eq=False)
class Covariances:
    """User u receives Σ |v @ weights|² over the rows v of vectors[starts[u]:starts[u + 1]], strongest first.

    Every user has at least one row. `bound` (users,) is the power of equal-gain transmission; zero means no signal.
    """

    vectors: Complexes
    starts: Ints
    bound: Floats

    @classmethod
    def from_components(cls, components: Complexes) -> Self:
        """Take channels (users, components, elements) whose powers add up. The bound is Σ_components (Σₙ|hₙ|)² / N."""
        users, count, elements = components.shape
        bound = (np.abs(components).sum(axis=2).astype(float) ** 2).sum(axis=1) / elements
        if count == 1:
            return cls(components[:, 0].astype(np.complex64), np.arange(users + 1), bound)
        # A user's rank is far below the number of subcarriers or elements, so the eigenproblems can be small.
        scales = np.sqrt(np.where(bound > 0, bound, 1))
        mixes, bases = (np.empty((users, min(count, elements), size), np.complex64) for size in (count, elements))
        ranks, rows = np.zeros(users, np.int64), np.ascontiguousarray(components, np.complex64)
        rest, left, axis = (np.empty(shape, np.float32) for shape in ((2, count, elements), count, (2, elements)))
        _factor(rows, (1 / scales).astype(np.float32), mixes, bases, ranks, rest, left, axis)
        vectors = np.empty((users, ranks.max(initial=1), elements), np.complex64)
        kept = np.zeros(vectors.shape[:2], bool)
        for rank in np.unique(ranks):
            group = np.flatnonzero(ranks == rank)
            mix = mixes[group, :rank].astype(complex)
            powers, shapes = np.linalg.eigh(mix @ mix.conj().mT)
            strengths = shapes.mT * (np.sqrt(powers.clip(0)) * scales[group, None])[:, :, None]
            vectors[group, :rank] = strengths[:, ::-1].astype(np.complex64) @ bases[group, :rank]
            kept[group, :rank] = (powers.cumsum(axis=1) > _NEGLIGIBLE_SHARE * powers.sum(axis=1)[:, None])[:, ::-1]
        kept[:, 0] = True
        return cls(vectors[kept], starts_of(kept.sum(axis=1)), bound)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        return cls(np.concatenate([p.vectors for p in parts]), starts, np.concatenate([p.bound for p in parts]))

    @property
    def users(self) -> int:
        return len(self.bound)

    @property
    def elements(self) -> int:
        return int(self.vectors.shape[1])

    def sum_rows(self, values: _Values) -> _Values:
        """Add up per-row values (rows, ...) into per-user values (users, ...)."""
        return values if len(values) == self.users else np.add.reduceat(values, self.starts[:-1], axis=0)

    @property
    def element_power(self) -> Floats:
        """Each user's mean power from one element, (users,)."""
        per_row: Floats = squared_magnitude(self.vectors).mean(axis=1, dtype=float)
        return self.sum_rows(per_row)

    def power(self, weights: Complexes) -> Floats:
        """Return the power (users, beams) received from weights (beams, elements)."""
        beams = weights.T.astype(np.complex64)
        parts = chunks(self.users, _POWERS_PER_CHUNK * self.users // (len(self.vectors) * min(len(weights), 512) + 1))

        def received(part: Covariances) -> Floats:
            return part.sum_rows(squared_magnitude(part.vectors @ beams))

        return received(self) if len(parts) < 2 else np.concatenate(map_threads(received, map(self.subset, parts)))

    def strongest(self, count: int) -> Complexes:
        """Return up to `count` of each user's strongest components (users, components, elements), padded with zeros."""
        rows = self.starts[:-1, None] + np.arange(min(count, np.diff(self.starts).max()))
        return np.asarray(
            self.vectors[rows.clip(max=len(self.vectors) - 1)] * (rows < self.starts[1:, None])[..., None]
        )

    def scaled(self, power: float) -> Self:
        """Return the same users with `power` times the power."""
        return type(self)(self.vectors * np.float32(np.sqrt(power)), self.starts, self.bound * power)

    def with_signal(self) -> Self:
        """Return the users whom some beam could reach."""
        return self if self.bound.all() else self.subset(self.bound > 0)

    def placed(self, present: Bools) -> Self:
        """Return these users at the places that are `present`, with a user who has no signal at each other place."""
        if present.all():
            return self
        silent = type(self)(np.zeros((1, self.elements), np.complex64), np.arange(2), np.zeros(1))
        return self.concatenate([self, silent]).subset(np.where(present, present.cumsum() - 1, self.users))

    def at_most(self, count: int) -> Self:
        """Return every so many users, so that no more than `count` are left."""
        return self if self.users <= count else self.subset(slice(None, None, -(-self.users // count)))

    def subset(self, users: Ints | Bools | slice) -> Self:
        """Return these users, by index or mask. A run of consecutive users shares this one's vectors."""
        chosen = np.arange(self.users)[users]
        starts, rows = take_runs(self.starts, chosen)
        in_place = len(chosen) and (np.diff(chosen) == 1).all()
        return type(self)(
            self.vectors[rows[0] : rows[-1] + 1] if in_place else self.vectors[rows], starts, self.bound[chosen]
        )


@kernel
def _factor(
    components: Complexes,  # (users, components, elements)
    scales: Floats,  # (users,)
    mixes: Complexes,  # (users, rank at most, components)
    bases: Complexes,  # (users, rank at most, elements), orthonormal
    ranks: Ints,  # (users,)
    rest: Floats,  # (2, components, elements): the real and imaginary parts that no axis has explained
    left: Floats,  # (components,): their power
    axis: Floats,  # (2, elements)
) -> None:
    """Fill in `mixes`, `bases` and `ranks`, so that scale × components ≈ mixᵀ basis.

    This is Gram–Schmidt, on the component with the most power left. What remains errs by its amplitude, hence the
    squared share.
    """
    users, count, elements = components.shape
    for user in range(users):
        total, pivot, scale = np.float32(0), 0, scales[user]
        for row in range(count):
            power = np.float32(0)
            for n in range(elements):
                real, imaginary = components[user, row, n].real * scale, components[user, row, n].imag * scale
                rest[0, row, n], rest[1, row, n], power = real, imaginary, power + real * real + imaginary * imaginary
            left[row], total = power, total + power
            pivot = row if power > left[pivot] else pivot
        for rank in range(mixes.shape[1]):
            to_unit = np.float32(1 / np.sqrt(left[pivot] + 1e-30))
            for n in range(elements):
                axis[0, n], axis[1, n] = rest[0, pivot, n] * to_unit, rest[1, pivot, n] * to_unit
                bases[user, rank, n] = complex(axis[0, n], axis[1, n])
            remaining, pivot = np.float32(0), 0
            for row in range(count):
                along, across, power = np.float32(0), np.float32(0), np.float32(0)
                for n in range(elements):
                    along += rest[0, row, n] * axis[0, n] + rest[1, row, n] * axis[1, n]
                    across += rest[1, row, n] * axis[0, n] - rest[0, row, n] * axis[1, n]
                for n in range(elements):
                    real = rest[0, row, n] - along * axis[0, n] + across * axis[1, n]
                    imaginary = rest[1, row, n] - along * axis[1, n] - across * axis[0, n]
                    rest[0, row, n], rest[1, row, n] = real, imaginary
                    power += real * real + imaginary * imaginary
                mixes[user, rank, row], left[row], remaining = complex(along, across), power, remaining + power
                pivot = row if power > left[pivot] else pivot
            ranks[user] = rank + 1
            if remaining <= 10 * _NEGLIGIBLE_SHARE**2 * total:
                break


def best_combiners(channels: Complexes) -> Complexes:
    """Return each user's unit-norm combiner c (users, user antennas), which maximises Σ_subcarriers ‖c @ H‖²."""
    stacked = np.moveaxis(channels, 2, 1).reshape(len(channels), channels.shape[2], -1).astype(complex)
    return np.asarray(np.linalg.eigh(stacked @ stacked.conj().mT)[1][:, :, -1].conj())


def covariances_of(channels: ChannelSet, polarisation: int | None = None) -> Covariances:
    """Reduce each user, after its best combiner, to the mean over subcarriers and the sum over polarisations.

    With `polarisation`, only that one's part of the sum is kept.
    """
    subcarriers, user_antennas, _, elements = channels.user_shape

    def reduce(users: slice) -> Covariances:
        matrices = channels.subset(users).response()
        if user_antennas > 1:
            matrices = np.einsum("ur,usrpn->uspn", best_combiners(matrices), matrices)
        matrices = matrices if polarisation is None else matrices[..., polarisation, :]
        advance(len(matrices))
        return Covariances.from_components(matrices.reshape(len(matrices), -1, elements) / subcarriers**0.5)

    with progress("Computing channels", channels.users) as advance:
        size = _VALUES_PER_CHUNK // int(np.prod(channels.user_shape))
        return Covariances.concatenate(map_threads(reduce, chunks(channels.users, size)))
