"""What the users of one site have in common: where their paths tend to leave, learned from all their reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.learn.recovery.observations import Observations
from beamsmith.learn.recovery.pursuit import DIFFUSE, MAIN, MAX_PATHS, pursue
from beamsmith.learn.recovery.single_path import DIFFUSE_SHARE, MISFIT_FLOOR, match, templates_of

_MAX_DIRECTIONS = 768
_STARTS, _HOPELESS_NATS = 3, 6.0  # a further start is tried only if it fits alone nearly as well as the first
_UNSEEN_SHARE = 0.05  # of the prior, kept for directions that no user has shown yet
_NATS_PER_VALUE = 0.8
_SCATTERED_LOOKS = 3
_MOST_ALIKE = np.float32(0.9)
_CHUNK = 128


@dataclass(frozen=True, eq=False)
class FoundPaths:
    """Each user's paths (users, MAX_PATHS): an index into the model's directions, a component, and a complex gain."""

    directions: Ints
    components: Ints
    gains: Complexes

    def subset(self, users: slice) -> Self:
        return type(self)(self.directions[users], self.components[users], self.gains[users])

    @property
    def diffuse_power(self) -> Floats:
        """The power (users,) that a unit-norm beam receives wherever it points, noise included."""
        return squared_magnitude(self.gains[:, DIFFUSE])


@dataclass(frozen=True, eq=False)
class SiteModel:
    """The ports' `responses` (directions, N), with a prior on a user's main direction and one on its others.

    `weights` are the probes as they were loaded, and `probes` as `hardware` drives them. `drawn_responses` are the same
    directions on the drawn array. Where the polarisations' offsets differ, each direction is listed once for either,
    and those are (directions, 2N) with zeros for the other polarisation.
    `next_prior` is (main direction, direction): users whose main paths agree tend to share their reflections.
    """

    hardware: Hardware
    weights: Complexes
    probes: Complexes
    drawn_responses: Complexes
    responses: Complexes
    nearness: Floats
    first_prior: Floats
    next_prior: Floats

    @classmethod
    def of_main_paths(cls, sample: Observations, weights: Complexes, hardware: Hardware, grid: ResponseGrid) -> Self:
        """Fit the first prior by expectation–maximisation, and keep only the likeliest directions of a large grid."""
        probes = hardware.driven(weights).astype(np.complex64)
        templates = templates_of(grid.fields(hardware.radiated(weights)), probes)

        def likelihood_of(users: slice) -> Floats:
            costs = _match_costs(sample.subset(users), templates)[0]
            return np.asarray(np.exp(np.maximum(costs.min(axis=1, keepdims=True) - costs, -30)))

        likelihoods = map_threads(likelihood_of, chunks(sample.users, _CHUNK // 2))
        prior: Floats = np.full(len(grid), 1 / len(grid), np.float32)
        for _ in range(8):
            prior *= sum((1 / (part @ prior)) @ part for part in likelihoods) / sample.users
        likely = np.argsort(-prior)[:_MAX_DIRECTIONS]
        spread = prior + grid.spread(likely, prior[likely])
        kept = np.sort(np.argsort(-spread)[:_MAX_DIRECTIONS])
        drawn, nearness, prior = grid.responses(kept), grid.nearness(kept), _with_unseen(spread[kept])
        responses = hardware.at_ports(drawn)
        next_prior = _with_unseen(prior + nearness / nearness.sum(axis=1, keepdims=True))
        if hardware.second_factors is not None:
            responses, apart = np.concatenate([responses, hardware.at_ports(drawn, 1)]), np.eye(2, dtype=np.float32)
            drawn, nearness = np.kron(apart, drawn), np.kron(apart, nearness)
            prior, next_prior = np.tile(prior, 2) / 2, np.tile(next_prior, (2, 2)) / 2
        return cls(hardware, weights, probes, drawn, responses, nearness, prior, next_prior)

    @cached_property
    def fields(self) -> Complexes:
        """What a path from each direction receives from each probe, (probes, directions)."""
        return np.asarray(self.probes @ self.responses.T)

    def with_pairs_of(self, found: FoundPaths) -> Self:
        """Count which directions these users show together."""
        main = found.directions[:, MAIN]
        user, path = np.nonzero(found.gains[:, MAIN + 1 :])
        pairs = np.zeros_like(self.nearness)
        np.add.at(pairs, (main[user], found.directions[user, path + MAIN + 1]), 1)
        alike = self.nearness @ (pairs + pairs.T) @ self.nearness / self.nearness.sum(axis=1).mean()
        return replace(self, next_prior=_with_unseen(alike + 10 * self.next_prior))

    def find_paths(
        self, observations: Observations, rng: np.random.Generator, advance: Callable[[int], None] | None = None
    ) -> FoundPaths:
        """Estimate every user. The main direction is drawn from its posterior, so doubt shows as spread."""
        templates = templates_of(self.fields, self.probes)
        table = np.column_stack([self.fields, np.linalg.norm(self.probes, axis=1)])
        table = np.array([table.real, table.imag], np.float32)
        next_cost = -np.log(self.next_prior, dtype=np.float32)
        distinct = self.nearness < 0.1
        directions, components = np.zeros((2, observations.users, MAX_PATHS), np.int64)
        gains = np.zeros((observations.users, MAX_PATHS, 2), np.float32)

        def solve(job: tuple[slice, np.random.Generator]) -> None:
            users, rng = job
            part = observations.subset(users)
            costs, amplitudes = _match_costs(part, templates)
            drawn_costs = self._prior_costs(part.users, rng)
            prior_costs = drawn_costs + 2 * np.log(amplitudes + 1e-20)
            costs += drawn_costs
            first = np.empty((part.users, _STARTS), np.int64)
            hopeless = costs.min(axis=1) + _HOPELESS_NATS
            for start in range(_STARTS):
                first[:, start] = np.where(costs.min(axis=1) < hopeless, costs.argmin(axis=1), -1)
                costs[~distinct[first[:, start]]] = np.inf
            amplitude, cost = (
                np.take_along_axis(amplitudes, first, axis=1),
                np.take_along_axis(prior_costs, first, axis=1),
            )
            found = directions[users], components[users], gains[users]
            pursue(part.low, part.high, table, first, amplitude, cost, next_cost, _evidence(part), *found)
            if advance:
                advance(part.users)

        parts = chunks(observations.users, _CHUNK)
        map_threads(solve, zip(parts, rng.spawn(len(parts)), strict=True))
        return FoundPaths(directions, components, gains.view(np.complex64)[..., 0])

    def main_paths(
        self,
        observations: Observations,
        rng: np.random.Generator,
        advance: Callable[[int], None] | None = None,
    ) -> FoundPaths:
        """Draw one path for each user from its posterior. From a few reports, further paths would mostly be false."""
        templates = templates_of(self.fields, self.probes)
        directions, components = np.zeros((2, observations.users, MAX_PATHS), np.int64)
        gains = np.zeros(directions.shape, np.complex64)
        for users in chunks(observations.users, 8 * _CHUNK):
            part = observations.subset(users)
            costs, amplitudes = _match_costs(part, templates)
            if part.beside:
                costs -= self._support(costs, [_match_costs(nearby, templates)[0] for nearby in part.beside])
            directions[users, MAIN] = (costs + self._prior_costs(len(costs), rng)).argmin(axis=1)
            gains[users, MAIN] = amplitudes[np.arange(len(costs)), directions[users, MAIN]]
            if advance:
                advance(len(costs))
        components[:, MAIN], gains[:, DIFFUSE] = MAIN, DIFFUSE_SHARE**0.5 * gains[:, MAIN]
        return FoundPaths(directions, components, gains)

    def _support(self, own_costs: Floats, costs_beside: list[Floats]) -> Floats:
        """Return the log-likelihood (users, directions) that the reports of nearby places add to each direction.

        A share of those places, which expectation–maximisation finds, have their main path within about a beamwidth.
        """

        def posterior(costs: Floats) -> Floats:
            chances = np.exp(np.maximum(costs.min(axis=1, keepdims=True) - costs, -30)) * self.first_prior
            return np.asarray(chances / chances.sum(axis=1, keepdims=True))

        moves = self.nearness @ self.nearness
        moves /= moves.sum(axis=1, keepdims=True)
        ratios = np.array([posterior(costs) @ moves for costs in costs_beside]) / (self.first_prior @ moves)
        agreement, share = (ratios * posterior(own_costs)).sum(axis=2), np.float32(0.5)
        for _ in range(10):
            share = np.minimum(np.mean(share * agreement / (share * agreement + 1 - share)), _MOST_ALIKE)
        return np.asarray(np.log(share * ratios + 1 - share).sum(axis=0))

    def _prior_costs(self, users: int, rng: np.random.Generator) -> Floats:
        """Return −ln prior plus Gumbel noise (users, directions), so that the least total cost is a posterior draw."""
        luck = rng.standard_exponential((users, len(self.first_prior)), np.float32)
        return np.asarray(np.log((luck + np.float32(1e-20)) / self.first_prior))

    def components_of(self, found: FoundPaths) -> Complexes:
        """Return the channels (users, components, N) whose powers add up, without the diffuse term."""
        components = np.zeros(
            (len(found.gains), max(found.components.max(), MAIN), self.responses.shape[1]), np.complex64
        )
        for path in range(MAIN, MAX_PATHS):
            users = np.flatnonzero(found.gains[:, path])
            rays = found.gains[users, path, None] * self.responses[found.directions[users, path]]
            components[users, found.components[users, path] - MAIN] += rays
        return components

    def fields_of(self, found: FoundPaths) -> Complexes:
        """Return each component's field (users, components, probes)."""
        return replace(self, responses=np.ascontiguousarray(self.fields.T)).components_of(found)

    def scattered_components(
        self,
        observations: Observations,
        found: FoundPaths,
        known: Floats,
        guess: Floats,
        steps: int,
        rng: np.random.Generator,
    ) -> Complexes:
        """Draw components (users, 3, N) for the power that is not `known` (users, probes) to be paths or noise.

        Its spectrum over directions starts as `guess` (users,) times the prior, and Richardson–Lucy `steps`
        fit it to the reports. The components are Gaussian with that spectrum.
        """
        gains = squared_magnitude(self.fields)
        spectrum = self.next_prior[found.directions[:, MAIN]] * (guess[:, None] + 1e-3).astype(np.float32)
        for _ in range(steps):
            expected = known + spectrum @ gains.T + np.float32(1e-6)
            spectrum *= (observations.nearest(np.sqrt(expected)) ** 2 / expected) @ gains / (gains.sum(axis=0) + 1e-6)
            np.maximum(spectrum, 1e-12, out=spectrum)
        draws = rng.standard_normal((_SCATTERED_LOOKS, *spectrum.shape, 2), np.float32).view(np.complex64)[..., 0]
        draws *= np.sqrt(spectrum / (2 * _SCATTERED_LOOKS))
        return np.asarray(draws @ self.responses).swapaxes(0, 1)


def predicted_amplitudes(components: Complexes, diffuse_power: Floats, probes: Complexes) -> Floats:
    """Return √(Σ_components |h·w|² + diffuse ‖w‖²), (users, probes), for `components` (users, components, N)."""
    fields = (components.reshape(-1, components.shape[2]) @ probes.T).reshape(*components.shape[:2], len(probes))
    diffuse = diffuse_power[:, None] * squared_magnitude(probes).sum(axis=1)
    return np.asarray(np.sqrt(squared_magnitude(fields).sum(axis=1) + diffuse))


def _evidence(observations: Observations) -> Floats:
    """Return the weight of ln(misfit), which grows with the number of values that bind the fit."""
    reported = (observations.low > 0).sum(axis=1)
    bounded = (~observations.missing).sum(axis=1)
    return np.asarray(_NATS_PER_VALUE * np.minimum(bounded, 2 * reported + 2), np.float32)


def _match_costs(observations: Observations, templates: Floats) -> tuple[Floats, Floats]:
    """Return −ln likelihood of each single direction, and its amplitude. Of two equal fits, the weaker path wins."""
    misfits, amplitudes = match(observations, templates)
    misfits += (MISFIT_FLOOR * (observations.low > 0).sum(axis=1, keepdims=True) + 1e-9).astype(np.float32)
    return _evidence(observations)[:, None] * np.log(misfits) + 2 * np.log(amplitudes + 1e-20), amplitudes


def _with_unseen(counts: Floats) -> Floats:
    shares = counts / counts.sum(axis=-1, keepdims=True)
    return np.asarray((1 - _UNSEEN_SHARE) * shares + _UNSEEN_SHARE / counts.shape[-1], np.float32)
