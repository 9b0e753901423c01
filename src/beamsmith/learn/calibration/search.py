"""Find the ports' phase offsets, and their wiring, with no guess to start from.

Most users have one dominant path, so the shape of their reports over the probes follows |(c ⊙ a(u)) · wₘ|, where the
offsets c are shared and the direction u is the user's own. The search climbs the correlation between the two from many
starts. A random start resembles the truth slightly at some phase ramp, and many users pull it the rest of the way.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.codebook.optimise.optimiser import Optimiser, Score, falling, unit_weights
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import map_threads
from beamsmith.learn.calibration.wiring import usual_wirings
from beamsmith.learn.recovery.clusters import clustered, shapes_of, standardised
from beamsmith.learn.recovery.observations import Observations

# Set on ray-traced sites with 32 to 128 elements; benchmarks/rough_hardware.py measures the result.
_CLUSTERS = 64
_SHARPNESS = np.float32(25)  # of the soft choice among directions, per unit of correlation
_FILLED_NULLS = np.float32(0.1)  # the power that other paths add to a pattern of mean 1
_STARTS_PER_JOB, _MOST_ROUNDS = 4, 8
_FEWEST_PROBES_PER_PORT = 0.75
_ELEVATION_WINDOW = 0.26  # in direction cosine: users fit in ±15° at some ramp, and a smaller grid is quicker
_CLEAR_OF_CHANCE = 2.5
_CLEARLY_HIGHER = 1.04


@dataclass(frozen=True, eq=False)
class _Profiles:
    """Centred reports of unit norm (clusters, probes), with each cluster's `shares` of the score.

    Averaging like users removes noise, and keeps one crowd from outvoting the rest.
    """

    shapes: Floats
    shares: Floats

    @classmethod
    def of(cls, sample: Observations, rng: np.random.Generator) -> Self:
        centres, sizes = clustered(shapes_of(sample), _CLUSTERS, rng)
        return cls(centres, np.sqrt(sizes) / np.sqrt(sizes).sum())


@dataclass(frozen=True, eq=False)
class _Likeness:
    """Scores offsets (starts, ports) by the mean squared correlation of each cluster with its best direction."""

    profiles: _Profiles
    probes: Complexes
    grid: ResponseGrid
    wiring: Ints

    def fields(self, at_ports: Complexes) -> Complexes:
        """Return what each direction receives (..., directions) of weights (..., ports)."""
        return self.grid.fields(at_ports.take(np.argsort(self.wiring), axis=-1))

    def _patterns(self, offsets: Complexes) -> tuple[Complexes, Floats]:
        """Return the fields and amplitudes (starts, probes, directions), for offsets of unit norm."""
        fields = self.fields(offsets[:, None] * (self.probes * np.float32(offsets.shape[1] ** 0.5)))
        return fields, np.sqrt(squared_magnitude(fields) + _FILLED_NULLS)

    def correlations(self, phases: Floats) -> Floats:
        """Return (starts, clusters, directions)."""
        return np.asarray(self.profiles.shapes @ standardised(self._patterns(unit_weights(phases))[1], axis=1))

    def values(self, phases: Floats) -> Floats:
        return np.asarray(self.correlations(phases).max(axis=2) ** 2 @ self.profiles.shares)

    def __call__(self, offsets: Complexes, _step: int | None) -> Score:
        fields, amplitudes = self._patterns(offsets)
        templates = amplitudes - amplitudes.mean(axis=1, keepdims=True)
        norms = np.sqrt((templates * templates).sum(axis=1, keepdims=True)) + np.float32(1e-9)
        templates /= norms
        correlations = self.profiles.shapes @ templates
        best = correlations.max(axis=2, keepdims=True)
        votes = np.exp(_SHARPNESS * (correlations - best))
        votes *= self.profiles.shares[:, None] * best / votes.sum(axis=2, keepdims=True)
        slopes = self.profiles.shapes.T @ votes - templates * (votes * correlations).sum(axis=1, keepdims=True)
        pulls = self.grid.combined(slopes / (norms * amplitudes) * fields.conj()).take(self.wiring, axis=-1)
        return Score(0.0, (pulls * self.probes).sum(axis=1))

    def climbed(self, phases: Floats, rate_rad: float, steps: int) -> Floats:
        optimiser = Optimiser(phases.astype(np.float32))
        optimiser.climb(self, falling(rate_rad, steps))
        return optimiser.phases

    def wired(self, wiring: Ints) -> Self:
        return replace(self, wiring=wiring)


def search_hardware(
    sample: Observations, probes: Complexes, array: AntennaArray, hints: list[Hardware], rng: np.random.Generator
) -> Hardware:
    """Return the phase offsets and wiring that suit the reports best, up to a phase ramp.

    The search starts from each of `hints`, of which the first wins a near tie. It starts at random only if none of
    them does clearly better than chance.
    """
    ports = array.elements
    grid = ResponseGrid.of(array, 2.5 if ports <= 64 else 2)
    drawn = _Likeness(_Profiles.of(sample, rng), probes, grid, np.arange(ports))
    found: list[tuple[float, Ints, Floats]] = []
    for hint in hints:
        wiring = np.arange(ports) if hint.wiring is None else hint.wiring
        phases: Floats = np.angle(np.broadcast_to(hint.factors, (1, ports)))
        score = drawn.wired(wiring)
        found.append((float(score.values(phases)[0]), wiring, phases))
    _, wiring, phases = max(found, key=lambda entry: entry[0] * (_CLEARLY_HIGHER if entry is found[0] else 1))
    score = drawn.wired(wiring)
    chance = score.values(rng.uniform(-np.pi, np.pi, (2, ports))).mean()
    settled = score.values(phases)[0] > _CLEAR_OF_CHANCE * chance
    phases = score.climbed(phases, 0.3, 20)
    if not settled and len(probes) >= _FEWEST_PROBES_PER_PORT * ports:
        window = np.abs(grid.directions[:, 2]) <= max(_ELEVATION_WINDOW, 0 if ports > 32 else 1)
        quick = replace(score, grid=ResponseGrid.toward(array, grid.directions[window]))
        phases = _from_random_starts(score, quick, phases, rng)
    wiring, phases = _best_wiring(drawn, array, wiring, phases)
    rewired = (wiring != np.arange(ports)).any()
    return Hardware(np.exp(1j * phases[0].astype(float)), wiring=wiring if rewired else None, source="estimated")


def _from_random_starts(score: _Likeness, quick: _Likeness, hinted: Floats, rng: np.random.Generator) -> Floats:
    """Climb from more starts until two agree on the best phases (1, ports)."""
    ports = hinted.shape[1]
    found, values = hinted, score.values(hinted)
    agreement = min(max(0.55, (np.log(ports) + 9) / ports), 0.9)  # unrelated offsets stay below this at any ramp

    def climb(rng: np.random.Generator) -> Floats:
        return quick.climbed(rng.uniform(-np.pi, np.pi, (_STARTS_PER_JOB, ports)), 1.0, int(np.clip(ports, 40, 80)))

    for _ in range(_MOST_ROUNDS):
        new = np.concatenate(map_threads(climb, rng.spawn(2)))
        found, values = np.concatenate([found, new]), np.concatenate([values, score.values(new)])
        ratios = unit_weights(found - found[values.argmax()])
        if (squared_magnitude(score.fields(ratios)).max(axis=1) > agreement * ports).sum() >= 2:
            break
    return hinted if values.max() < _CLEARLY_HIGHER * values[0] else score.climbed(found[[values.argmax()]], 0.2, 12)


def _best_wiring(drawn: _Likeness, array: AntennaArray, wiring: Ints, phases: Floats) -> tuple[Ints, Floats]:
    """Try the usual wirings, with no offsets and with offsets that keep the busiest direction's response."""
    score = drawn.wired(wiring)
    busiest = np.bincount(score.correlations(phases)[0].argmax(axis=1), drawn.profiles.shares).argmax()
    turn: Floats = np.angle(score.grid.responses(np.array([busiest]))[0, wiring])
    starts = np.concatenate([0 * phases, phases + turn])
    trials = [(drawn.wired(other).values(starts), other) for other in usual_wirings(array) if (other != wiring).any()]
    if not trials:
        return wiring, phases
    values, other = max(trials, key=lambda trial: trial[0].max())
    rewired = drawn.wired(other).climbed(starts[[values.argmax()]], 0.3, 20)
    better = drawn.wired(other).values(rewired)[0] > _CLEARLY_HIGHER * score.values(phases)[0]
    return (other, rewired) if better else (wiring, phases)


def second_offsets(
    residuals: Floats, main_responses: Complexes, probes: Complexes, rng: np.random.Generator
) -> Complexes:
    """Return the second polarisation's phase offsets (ports,), relative to the first's.

    Its paths leave in the same directions, so the offsets d maximise Σ residual × |(d ⊙ main response) · wₘ|² over
    users and probes, where `residuals` (users, probes) are what the first polarisation leaves unexplained.
    """
    centred = (residuals - residuals.mean(axis=1, keepdims=True)).astype(np.float32)

    def score(offsets: Complexes, _step: int | None) -> Score:
        fields = (main_responses * offsets) @ probes.T
        return Score(0.0, (((centred * fields.conj()) @ probes) * main_responses).sum(axis=0, keepdims=True))

    optimiser = Optimiser(rng.uniform(-np.pi, np.pi, (1, probes.shape[1])).astype(np.float32))
    optimiser.climb(score, falling(0.8, 40))
    return np.asarray(np.exp(1j * optimiser.phases[0].astype(float)))
