"""Give each user the one direction whose predicted powers best match its reports, and fit beams to those.

This is noncoherent compressive estimation (Rasekh and Madhow).
"""

import numpy as np

from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.core.arrays import Complexes
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.learn.recovery.observations import Observations, has_signal
from beamsmith.learn.recovery.single_path import match, templates_of
from beamsmith.radio.reports import Reports


def matched_users(reports: Reports, probes: Codebook) -> Covariances:
    """Return one path for each user who has a signal. The array must be calibrated."""
    observations = Observations.of(reports.subset(has_signal(reports)))
    if probes.probing and probes.probing.reported:
        observations = observations.with_missing_as_weak(probes.probing.groups)
    grid = ResponseGrid.of(probes.array, 4)
    templates = templates_of(grid.fields(probes.weights), probes.weights)

    def best_paths(users: slice) -> Complexes:
        misfits, amplitudes = match(observations.subset(users), templates)
        best = misfits.argmin(axis=1, keepdims=True)
        return np.asarray(np.take_along_axis(amplitudes, best, axis=1) * grid.responses(best[:, 0]))[:, None]

    paths = np.concatenate(map_threads(best_paths, chunks(observations.users, 256)))
    return Covariances.from_components(paths * observations.scale[:, None, None])


def fit_by_direction_matching(
    reports: Reports, probes: Codebook, beams: int, bits: int, rng: np.random.Generator
) -> Codebook:
    """Fit beams to the users' matched directions."""
    return fit_beams(matched_users(reports, probes), probes.array, beams, bits, rng).noting(method="direction-matching")
