"""Phase retrieval that assumes nothing about the array's geometry, for elements whose patterns differ widely.

Two probes per element are too few to recover a lone channel. But users with like reports have like channels, which span
few dimensions. So each cluster of users has a Gaussian prior, learned by expectation–maximisation from its neighbours,
under which each user is recovered by vector approximate message passing (Rangan, Schniter and Fletcher, 2019).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, complex_normal, squared_magnitude
from beamsmith.learn.recovery.clusters import clustered, shapes_of
from beamsmith.learn.recovery.observations import Observations

# Set on a Talon AD7200's measured responses; benchmarks/measured_arrays.py measures the result.
_CLUSTERS, _ROUNDS, _STEPS = 24, 40, 5
_FIRST_NOISE, _LAST_NOISE = 0.15, 0.02  # assuming much noise at first keeps the priors from settling too soon
_DAMPING = np.float32(0.6)
_INDEPENDENT_SHARE = np.float32(0.1)  # of each element's prior power, which lets a user leave its neighbours' span
_EXTRA_DOUBT = np.float32(1.2)


class _Messages:
    """Beliefs about the probes' fields (users, probes), passed between the reports and the priors."""

    def __init__(self, observations: Observations, probes: Complexes, centres: Floats, channels: Complexes) -> None:
        self.observations, self.probes = observations, probes
        self.likeness = centres @ shapes_of(observations).T
        self.cluster = self.likeness.argmax(axis=0)
        self.members = [np.flatnonzero(self.cluster == cluster) for cluster in range(len(centres))]
        self.channels = channels / np.sqrt(squared_magnitude(channels).mean(axis=1, keepdims=True) + np.float32(1e-12))
        self.expected = np.float32(0.7) * self.channels @ probes.T
        self.spread = np.full((observations.users, 1), 0.5, np.float32)
        self.measured, self.precision = 0 * self.expected, 0 * self.spread

    def step(self, bases: Complexes, powers: Floats, noise: np.float32) -> Floats:
        """Pass messages both ways. Return the share (users, N) of each basis vector's power that stays unknown."""
        total, size = self.spread + noise, np.abs(self.expected) + np.float32(1e-9)
        amplitude = self.observations.nearest(np.sqrt(size**2 + total))
        sureness = 2 * amplitude * size / total
        coherence = sureness / (np.float32(0.5) + np.sqrt(np.float32(2.25) + sureness**2))  # I₁/I₀ (Amos, 1974)
        variance = (amplitude**2 * (1 - coherence**2)).mean(axis=1, keepdims=True).clip(1e-4, 0.95 * total)
        pull = self.expected * (amplitude * coherence / (size * variance) - 1 / total)
        precision = _DAMPING * (1 / variance - 1 / total) + (1 - _DAMPING) * self.precision
        self.measured = (_DAMPING * pull + (1 - _DAMPING) * self.precision * self.measured) / precision
        self.precision, error = precision, 1 / precision + noise

        matched, own = self.measured @ self.probes.conj(), powers[self.cluster]
        for basis, users in zip(bases, self.members, strict=True):
            self.channels[users] = (matched[users] @ basis.conj() / (own[users] + error[users])) @ basis.T
        heard = (own / (own + error)).sum(axis=1, keepdims=True) / len(self.probes)
        self.expected = (self.channels @ self.probes.T - heard * self.measured) / (1 - heard)
        self.spread = error * heard / (1 - heard)
        return np.asarray(error / (own + error))


@dataclass(frozen=True, eq=False)
class LearnedPriors:
    """A cluster's channels are `bases` (clusters, N, N) times white noise, and its reports are like its `centres`.

    The probes see the basis vectors as orthogonal, with these `powers` (clusters, N). `channels` (users, N) are those
    of the users that it was learned from.
    """

    probes: Complexes
    centres: Floats
    bases: Complexes
    powers: Floats
    channels: Complexes

    @classmethod
    def learn(cls, sample: Observations, probes: Complexes, guesses: Complexes, rng: np.random.Generator) -> Self:
        """Learn from these users, starting from `guesses` (users, N) at their channels."""
        centres = clustered(shapes_of(sample), _CLUSTERS, rng)[0]
        messages, identity = _Messages(sample, probes, centres, guesses), np.eye(probes.shape[1], dtype=np.float32)
        shares = np.sqrt(messages.likeness.clip(1e-6))
        shares /= shares.sum(axis=1, keepdims=True)
        members = (messages.cluster == np.arange(len(centres))[:, None]).astype(np.float32)
        doubts = np.tile(identity.astype(np.complex64) / 2, (len(centres), 1, 1))
        for noise in np.geomspace(_FIRST_NOISE, _LAST_NOISE, _ROUNDS, dtype=np.float32):
            priors = (shares[:, None] * messages.channels.T) @ messages.channels.conj()
            priors += _EXTRA_DOUBT * np.tensordot(shares @ members.T, doubts, 1)
            diagonal = (priors * identity).real
            priors += _INDEPENDENT_SHARE * (diagonal - priors) + np.float32(1e-3) * identity
            roots = np.linalg.cholesky(priors * (len(identity) / diagonal.sum(axis=(1, 2), keepdims=True)))
            powers, turns = np.linalg.eigh(roots.conj().mT @ (probes.conj().T @ probes) @ roots)
            bases, powers = roots @ turns, powers.clip(0)
            for _ in range(_STEPS):
                unknown = messages.step(bases, powers, noise)
            doubts = (
                bases * (members @ unknown / members.sum(axis=1, keepdims=True).clip(1))[:, None]
            ) @ bases.conj().mT
        return cls(probes, centres, bases, powers, messages.channels)

    def retrieve(self, observations: Observations, guesses: Complexes, rng: np.random.Generator) -> Complexes:
        """Return each user's likeliest channel, and a draw of what is still unknown about it: (users, 2, N)."""
        messages = _Messages(observations, self.probes, self.centres, guesses)
        for noise in np.geomspace(_FIRST_NOISE, _LAST_NOISE, 2 * _ROUNDS, dtype=np.float32):
            unknown = messages.step(self.bases, self.powers, noise)
        rest = (complex_normal(rng, unknown.shape) * np.sqrt(unknown)).astype(np.complex64)
        for basis, users in zip(self.bases, messages.members, strict=True):
            rest[users] = rest[users] @ basis.T
        return np.stack([messages.channels, rest], axis=1)
