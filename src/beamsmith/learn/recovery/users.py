"""Every user's covariance, once the hardware is settled."""

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.core.arrays import squared_magnitude
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.progress import progress
from beamsmith.learn.recovery.clusters import shapes_of
from beamsmith.learn.recovery.observations import Observations
from beamsmith.learn.recovery.pursuit import MAIN
from beamsmith.learn.recovery.retrieval import LearnedPriors
from beamsmith.learn.recovery.site_model import SiteModel, predicted_amplitudes

_UNSEEN_POWER_SHARE = 0.1  # a guess at the weak paths of a user who reports only its strongest beams
_SPECTRUM_STEPS = 15
_VALUES_PER_CHUNK = 1 << 21


def users_without_geometry(
    observations: Observations, sample: Observations, model: SiteModel, rng: np.random.Generator
) -> Covariances:
    """Recover every user's channel with no geometry, starting from that of the most alike in the `sample`."""

    def retrieve(job: tuple[slice, np.random.Generator]) -> Covariances:
        part, rng = observations.subset(job[0]), job[1]
        alike = (shapes_of(part) @ shapes_of(sample).T).argmax(axis=1)
        components = priors.retrieve(part, priors.channels[alike], rng)
        advance(part.users)
        return Covariances.from_components(components * part.scale[:, None, None])

    with progress("Estimating users", observations.users) as advance:
        priors = LearnedPriors.learn(
            sample, model.probes, model.components_of(model.find_paths(sample, rng))[:, 0], rng
        )
        parts = chunks(observations.users, 1024)
        return Covariances.concatenate(map_threads(retrieve, zip(parts, rng.spawn(len(parts)), strict=True)))


def users_from_paths(
    observations: Observations, model: SiteModel, rng: np.random.Generator, *, sees_weak_paths: bool
) -> Covariances:
    """Find every user's paths, then the weak rest of its power."""
    find = model.find_paths if sees_weak_paths else model.main_paths
    with progress("Estimating users", 2 * observations.users) as advance:
        found = find(observations, rng, advance)
        noise_mw = np.quantile(found.diffuse_power * observations.scale**2, 0.1)

        def finish(job: tuple[slice, np.random.Generator]) -> Covariances:
            users, rng = job
            part, paths = observations.subset(users), found.subset(users)
            components, diffuse = model.components_of(paths), paths.diffuse_power
            noise = np.minimum(noise_mw / part.scale**2, diffuse).astype(np.float32)
            rest = diffuse - noise if sees_weak_paths else _UNSEEN_POWER_SHARE * squared_magnitude(paths.gains[:, MAIN])
            known = predicted_amplitudes(components, noise, model.probes) ** 2
            scattered = model.scattered_components(part, paths, known, rest, _SPECTRUM_STEPS * sees_weak_paths, rng)
            advance(part.users)
            return Covariances.from_components(
                np.concatenate([components, scattered], axis=1) * part.scale[:, None, None]
            )

        parts = chunks(observations.users, min(_VALUES_PER_CHUNK // (8 * max(model.probes.shape)), 512))
        return Covariances.concatenate(map_threads(finish, zip(parts, rng.spawn(len(parts)), strict=True)))
