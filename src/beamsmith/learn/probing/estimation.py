"""From reports to an estimate of every user's channel."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid
from beamsmith.antenna.hardware import ANY_RAMP, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Complexes, Floats, squared_magnitude
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import InputError
from beamsmith.core.progress import progress
from beamsmith.learn.calibration import offsets as calibration
from beamsmith.learn.probing.observations import Observations, has_signal
from beamsmith.learn.probing.pursuit import MAIN
from beamsmith.learn.probing.retrieval import predicted_amplitudes, retrieve
from beamsmith.learn.probing.site_model import SiteModel
from beamsmith.radio.reports import Reports

_SITE_USERS = 2000  # enough to learn what users have in common
_TRIAL_USERS = 384  # enough to choose between models
_CLEARLY_BETTER = 0.85  # a richer model must cut the error on hidden reports to this share
_FAR_BETTER = 0.3
_WORST_CREDIBLE_ERROR = 0.6
_UNSEEN_POWER_SHARE = 0.15  # a first guess at the weak paths of a user who reports only its strongest beams
_RETRIEVAL_STEPS = (0, 6, 120)
_VALUES_PER_CHUNK = 1 << 21


@dataclass(frozen=True, eq=False)
class Estimate:
    """Every user's channel in √mW, in the order of the reports. Users with no signal have a bound of zero.

    The channels are those of the ports, so a user receives `users.power(hardware.driven(weights))`.
    `explained` is the share of the variation in hidden reports that the estimate predicts, if any could be hidden.
    """

    users: Covariances
    hardware: Hardware
    explained: float | None
    trusted: bool

    @property
    def calibration(self) -> Complexes | None:
        return None if self.hardware.is_drawn else self.hardware.factors

    @property
    def directions_known(self) -> bool:
        return self.hardware.directions_known


@dataclass(frozen=True, eq=False)
class _Reading:
    """One way to read a log, with its error on the reports that were hidden from it."""

    missing_are_weak: bool
    factors: Complexes | None
    confirmed: bool
    directions_known: bool = True
    retrieval_steps: int = 0
    error: float = np.inf


def estimate_users(reports: Reports, probes: Codebook, rng: np.random.Generator) -> Estimate:
    """Estimate each user as a few paths, on an array whose offsets are estimated too if it has any.

    Whether missing reports mean weak beams, whether the array is calibrated, and how far to trust its geometry are
    all settled by which reading best predicts reports that were hidden from it.
    """
    if reports.beams != len(probes):
        raise InputError(f"the reports are of {reports.beams} beams, but there are {len(probes)} probes")
    heard = has_signal(reports)
    if not heard.any():
        raise InputError("no user reported any signal")
    _check_variation(reports.rsrp_dbm[heard], probes.array)
    observations = Observations.of(reports.subset(heard))
    array, weights = probes.array, probes.radiated_weights.astype(np.complex64)
    responses = array.response(direction_grid(array, 4)).astype(np.complex64)
    order = rng.permutation(observations.users)
    trial = _Trial(observations.subset(order[:_SITE_USERS]), array, weights, responses, rng)
    reading = trial.best_reading()

    observations = observations.with_missing_as_weak() if reading.missing_are_weak else observations
    seen_weights = weights if reading.factors is None else weights * reading.factors
    model = SiteModel.learn(observations.subset(order[:_SITE_USERS]), seen_weights, responses, rng)
    known = [factors for factors in (probes.calibration, reading.factors) if factors is not None]
    factors = np.prod(known, axis=0) if known else None
    users = _estimate_all(observations, model, reading.retrieval_steps, factors, rng)
    silent = Covariances.from_components(np.zeros((1, 1, array.elements), complex))
    users = Covariances.concatenate([users, silent]).subset(np.where(heard, heard.cumsum() - 1, users.users))

    explained = None if np.isinf(reading.error) else 1 - reading.error
    needs_no_geometry = observations.values_per_user >= 3 * array.elements and (explained or 0) > 0.5
    hardware = probes.hardware
    if not reading.confirmed:
        hardware = replace(hardware, source="unknown")
    elif factors is not None and reading.factors is not None:
        doubt = hardware.ramp_doubt if reading.directions_known else (ANY_RAMP, ANY_RAMP)
        hardware = Hardware(factors, source="estimated", ramp_doubt=doubt)
    return Estimate(users, hardware, explained, trusted=reading.confirmed or bool(needs_no_geometry))


def _check_variation(level_dbm: Floats, array: AntennaArray) -> None:
    """Refuse a complete log in which the beam makes no difference to anyone. Some array and users would fit it."""
    if array.elements > 1 and level_dbm.shape[1] > 2 and (level_dbm == level_dbm[:, :1]).all():
        raise InputError(
            "every user reports one level for all beams; check that the array switched beams, and that the receiver "
            "was not saturated"
        )


def _estimate_all(
    observations: Observations, model: SiteModel, steps: int, factors: Complexes | None, rng: np.random.Generator
) -> Covariances:
    """Find every user's paths, then the weak rest of its power."""
    sees_floor = observations.shows_weak_beams
    with progress("Estimating users", 2 * observations.users) as advance:
        found = model.find_paths(observations, rng, advance)
        noise_mw = np.quantile(found.diffuse_power * observations.scale**2, 0.1) if sees_floor else 0.0

        def finish(job: tuple[slice, np.random.Generator]) -> Covariances:
            users, rng = job
            part, paths = observations.subset(users), found.subset(users)
            components, diffuse = retrieve(part, model.probes, model.components_of(paths), paths.diffuse_power, steps)
            noise = np.minimum(noise_mw / part.scale**2, diffuse).astype(np.float32)
            rest = diffuse - noise if sees_floor else _UNSEEN_POWER_SHARE * squared_magnitude(components).mean(2).sum(1)
            known = predicted_amplitudes(components, noise, model.probes) ** 2
            components = np.concatenate([components, model.scattered_components(part, paths, known, rest, rng)], axis=1)
            components = components * part.scale[:, None, None]
            advance(part.users)
            return Covariances.from_components(components if factors is None else components * factors)

        parts = chunks(observations.users, min(_VALUES_PER_CHUNK // (8 * max(model.probes.shape)), 512))
        return Covariances.concatenate(map_threads(finish, zip(parts, rng.spawn(len(parts)), strict=True)))


class _Trial:
    """Compares readings of a log on a sample of its users."""

    def __init__(
        self,
        sample: Observations,
        array: AntennaArray,
        probes: Complexes,
        responses: Complexes,
        rng: np.random.Generator,
    ) -> None:
        self.sample, self.array, self.probes, self.responses, self.rng = sample, array, probes, responses, rng
        first = sample.subset(slice(2 * _TRIAL_USERS))
        self.stronger = np.argsort(-first.scale)[: max(first.users // 2, min(first.users, 64))]
        self.hidden = _hide(first.subset(self.stronger), rng)

    def best_reading(self) -> _Reading:
        choices = [True, False] if self.sample.missing.any() else [False]
        readings = [self._calibrated_reading(missing_are_weak) for missing_are_weak in choices]
        return min(readings, key=lambda reading: reading.error * (1 if reading.confirmed else 1.5))

    def _calibrated_reading(self, missing_are_weak: bool) -> _Reading:
        sample = self.sample.with_missing_as_weak() if missing_are_weak else self.sample
        users = sample.subset(self.stronger)
        phases, confirmed = calibration.find_phases(sample, self.probes, self.array, self.rng)
        if not users.shows_weak_beams:
            return self._scored(users, _Reading(missing_are_weak, None, confirmed))
        factors, directions_known = self._with_gains(users.hiding(self.hidden), phases)
        estimated = self._scored(users, _Reading(missing_are_weak, factors, confirmed, directions_known))
        if not (confirmed and directions_known):
            # With few probes, two searches can agree on wrong phases if the users crowd into one direction.
            credible = users.values_per_user >= 1.5 * self.array.elements or estimated.error < _WORST_CREDIBLE_ERROR
            return replace(estimated, confirmed=confirmed and credible)
        drawn = self._scored(users, _Reading(missing_are_weak, None, confirmed))
        # Seen through steering beams, an offset is hard to tell from a reflection that most users share.
        peaks = squared_magnitude(self.probes @ self.responses.T).max(axis=1)
        steering = np.median(peaks / squared_magnitude(self.probes).sum(axis=1)) > 0.6 * self.array.elements
        return estimated if estimated.error < (_FAR_BETTER if steering else _CLEARLY_BETTER) * drawn.error else drawn

    def _with_gains(self, users: Observations, factors: Complexes) -> tuple[Complexes, bool]:
        """Refine the factors with all of each user's paths, which also finds weak and dead elements."""
        for _ in range(3):
            model = SiteModel.of_main_paths(users, self.probes * factors, self.responses)
            found = model.find_paths(users, self.rng)
            factors = calibration.update(
                users, self.probes, factors, model.components_of(found), found.diffuse_power, 5
            )
        factors, known = calibration.remove_ramp(factors, self.array, model.responses[found.directions[:, MAIN]])
        return factors.astype(np.complex64), known

    def _scored(self, users: Observations, reading: _Reading) -> _Reading:
        """Add the best number of retrieval steps, and the error: 0 is perfect, and 1 no better than a user's mean."""
        if not self.hidden.any():
            return reading
        shown = users.hiding(self.hidden)
        probes = self.probes if reading.factors is None else self.probes * reading.factors
        model = SiteModel.of_main_paths(shown, probes, self.responses)
        found = model.find_paths(shown, self.rng)
        mean = users.low.sum(axis=1, keepdims=True) / (~users.missing).sum(axis=1, keepdims=True)
        # Absolute errors, because among orthogonal beams a few large misses are unavoidable.
        variation = np.abs(users.low - mean)[self.hidden].sum() + 1e-9
        for steps in _RETRIEVAL_STEPS if len(probes) >= 1.5 * self.array.elements else (0,):
            components, diffuse = retrieve(shown, probes, model.components_of(found), found.diffuse_power, steps)
            misses: Floats = (predicted_amplitudes(components, diffuse, probes) - users.low)[self.hidden]
            if (error := float(np.abs(misses).sum() / variation) ** 2) < _CLEARLY_BETTER * reading.error:
                reading = replace(reading, retrieval_steps=steps, error=error)
        return reading


def _hide(users: Observations, rng: np.random.Generator) -> Bools:
    """Choose a tenth of each user's reports, or one of them, and none if it has fewer than three.

    The strongest stays, because nothing could predict it among orthogonal beams.
    """
    exact = users.exact
    counts = exact.sum(axis=1, keepdims=True)
    exact[np.arange(users.users), users.low.argmax(axis=1)] = False
    ranks = np.where(exact, rng.random(exact.shape), 2).argsort(axis=1).argsort(axis=1)
    return np.asarray(ranks < np.where(counts >= 3, np.maximum(counts // 10, 1), 0))
