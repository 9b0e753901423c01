"""What a codebook is fitted for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.core.arrays import Complexes, Floats, Ints, starts_of
from beamsmith.core.compiled import inner_kernel, kernel
from beamsmith.core.errors import InputError

Objective: TypeAlias = Literal["mean-loss", "coverage", "linear-gain"]

TAIL_SHARE = 0.05
LINEAR, LOGARITHMIC, SHORTFALL, TARGET, HELD = range(5)  # the columns of `Demand.terms`
_SMALLEST_GAIN = np.float32(1e-4)  # keeps a user in a null from dominating the search
MANY_ELEMENTS = 512  # from here on, rounding errors average out, and every row of a user is dear
_FAINT_ROW_SHARE, _FAINT_ROW_SHARE_OF_MANY = 0.01, 0.02  # three times these cost up to 0.3 dB on large panels
_LN_2, _BITS_OF_ROOT_HALF = np.float32(np.log(2)), np.float32(0.5**0.5).view(np.int32)
_TWICE_ARTANH = tuple(np.float32(2 / power) for power in (1, 3, 5, 7))  # its series


@inner_kernel
def _log(value: np.float32) -> np.float32:
    """Return ln x to single precision, in steps that the compiler can vectorise.

    With x = m 2^e and m near one, it is e ln 2 + 2 artanh((m − 1) / (m + 1)).
    """
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _BITS_OF_ROOT_HALF) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square, c = ratio * ratio, _TWICE_ARTANH
    return np.float32(np.float32(exponent) * _LN_2 + ratio * (c[0] + square * (c[1] + square * (c[2] + square * c[3]))))


@inner_kernel
def utility(gain: np.float32, terms: Floats, user: int) -> np.float32:
    """Return a g + b ln g + c min(0, ln g − t), where (a, b, c, t, h) = terms[user] and g = max(gain, h)."""
    gain = max(gain, terms[user, HELD])
    level = _log(gain + _SMALLEST_GAIN)
    shortfall = min(level - terms[user, TARGET], np.float32(0))
    return np.float32(
        terms[user, LINEAR] * gain + terms[user, LOGARITHMIC] * level + terms[user, SHORTFALL] * shortfall
    )


@inner_kernel
def marginal_utility(gain: np.float32, terms: Floats, user: int) -> np.float32:
    """Return the derivative of `utility` with respect to the gain."""
    lifted = gain + _SMALLEST_GAIN
    short = terms[user, SHORTFALL] if terms[user, SHORTFALL] > 0 and _log(lifted) < terms[user, TARGET] else 0
    return np.float32(terms[user, LINEAR] + (terms[user, LOGARITHMIC] + np.float32(short)) / lifted)


@kernel
def utilities(gains: Floats, terms: Floats) -> Floats:
    """Return `utility` for gains (beams, users)."""
    values = np.empty(gains.shape, np.float32)
    for beam in range(gains.shape[0]):
        for user in range(gains.shape[1]):
            values[beam, user] = utility(gains[beam, user], terms, user)
    return values


@dataclass(frozen=True, eq=False)
class Demand:
    """Users whose power is scaled to their bound, each with the `terms` (users, 5) of its `utility`.

    A codebook's score is the sum of the utilities of each user's best beam. Weights are those at the ports.
    """

    users: Covariances
    terms: Floats
    hardware: Hardware = AS_DRAWN

    @classmethod
    def of(cls, users: Covariances, objective: Objective, hardware: Hardware = AS_DRAWN) -> Self:
        """Express an objective. Users with no signal cannot be helped, and take no part."""
        if objective not in get_args(Objective):
            raise InputError(f"unknown objective {objective!r}; choose from {', '.join(get_args(Objective))}")
        users = users if users.bound.all() else users.subset(users.bound > 0)
        if not users.users:
            raise InputError("no user has any signal")
        terms = np.zeros((users.users, 5), np.float32)
        if objective == "linear-gain":
            terms[:, LINEAR] = users.bound / users.bound.sum()
        else:
            terms[:, LOGARITHMIC] = 1 / users.users
        return cls(_normalised(users), terms, hardware)

    def gains(self, weights: Complexes) -> Floats:
        """Return power / bound, (beams, users)."""
        return np.ascontiguousarray(self.users.power(weights).T)

    def score(self, weights: Complexes) -> float:
        return float(utilities(self.gains(weights).max(axis=0, keepdims=True), self.terms).sum(dtype=float))

    def loaded_score(self, weights: Complexes) -> float:
        """Return the score of quantised beams, with the errors of the hardware's phase states."""
        return self.score(self.hardware.driven(weights))

    def best_loaded(self, codebooks: Sequence[Complexes]) -> Complexes:
        """Return the quantised codebook with the highest `loaded_score`."""
        return codebooks[0] if len(codebooks) == 1 else max(codebooks, key=self.loaded_score)

    @property
    def held(self) -> Floats:
        return self.terms[:, HELD]

    def best_gains(self, weights: Complexes) -> Floats:
        """Return each user's power / bound from its best beam, be it one of these or one that it already holds."""
        return np.asarray(np.maximum(self.gains(weights).max(axis=0), self.terms[:, HELD]))

    def beside(self, kept: Complexes | None) -> Self:
        """Return the demand for beams that will be swept together with `kept`, whose weights are as they are loaded."""
        if kept is None or not len(kept):
            return self
        terms = self.terms.copy()
        terms[:, HELD] = self.best_gains(self.hardware.driven(kept))
        return replace(self, terms=terms)

    def stressing_tail(self, weights: Complexes) -> Self:
        """Put the weight on the users whom these beams serve worst.

        The mean of the worst share α is max over t of t + E[min(0, ln g − t)] / α (Rockafellar and Uryasev, 2000).
        The threshold sits at twice that share, and a little of the mean stays, so that the fit does not
        cling to the few users who happen to be in the sample's tail.
        """
        target = np.log(np.quantile(self.best_gains(weights), 2 * TAIL_SHARE) + _SMALLEST_GAIN)
        terms = self.terms.copy()
        terms[:, :HELD] = 0, 0.1 / self.users.users, 1 / (2 * TAIL_SHARE * self.users.users), target
        return replace(self, terms=terms)

    def subset(self, users: Ints) -> Self:
        return replace(self, users=self.users.subset(users), terms=self.terms[users])

    def __add__(self, other: Self) -> Self:
        users = Covariances.concatenate([self.users, other.users])
        return replace(self, users=users, terms=np.concatenate([self.terms, other.terms]))


def _normalised(users: Covariances) -> Covariances:
    """Scale each user to a bound of one, and drop rows too faint to steer the search."""
    counts, parts = np.diff(users.starts), np.ascontiguousarray(users.vectors, np.complex64).view(np.float32)
    power = np.einsum("rn,rn->r", parts, parts)
    faint = _FAINT_ROW_SHARE_OF_MANY if users.elements >= MANY_ELEMENTS else _FAINT_ROW_SHARE
    kept = power >= faint * users.sum_rows(power).repeat(counts)
    kept[users.starts[:-1]] = True
    vectors = parts[kept]
    vectors *= (1 / np.sqrt(users.bound)).repeat(counts)[kept, None].astype(np.float32)
    return Covariances(vectors.view(np.complex64), starts_of(users.sum_rows(kept.astype(int))), np.ones(users.users))
