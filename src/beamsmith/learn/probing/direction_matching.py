"""Give each user the one direction whose predicted powers best match its reports.

This is noncoherent compressive estimation (Rasekh and Madhow). It is a baseline, and the default learner's first step.
"""

import numpy as np

from beamsmith.antenna.directions import direction_grid
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.core.compiled import chunks, kernel, map_threads
from beamsmith.learn.probing.observations import UNBOUNDED, Observations, has_signal
from beamsmith.radio.reports import Reports

DIFFUSE_SHARE = 0.1  # other paths fill a pattern's nulls
MISFIT_FLOOR = 2e-3  # the misfit per report that 1 dB steps and the grid leave even to a perfect model


def templates_of(responses: Complexes, probes: Complexes) -> Floats:
    """Return the amplitudes (..., probes, directions) expected of one path with `responses` (..., directions, N)."""
    diffuse = DIFFUSE_SHARE * squared_magnitude(probes).sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(squared_magnitude(probes @ responses.mT) + diffuse, dtype=np.float32))


def match(observations: Observations, templates: Floats) -> tuple[Floats, Floats]:
    """Return the least-squares misfit and amplitude of one path from each direction, both (users, directions)."""
    misfits = np.zeros((observations.users, templates.shape[1]), np.float32)
    amplitudes = np.zeros_like(misfits)
    _match(observations.low, observations.high, templates, misfits, amplitudes)
    return misfits, amplitudes


@kernel
def _match(low: Floats, high: Floats, templates: Floats, misfits: Floats, amplitudes: Floats) -> None:
    probes, directions = templates.shape
    energy = np.empty(directions, np.float32)
    for user in range(len(low)):
        misfit, amplitude = misfits[user], amplitudes[user]
        for direction in range(directions):
            energy[direction] = 1e-20
        for probe in range(probes):
            level, template = low[user, probe], templates[probe]
            if level > 0:
                for direction in range(directions):
                    amplitude[direction] += level * template[direction]
                    energy[direction] += template[direction] * template[direction]
        for direction in range(directions):
            amplitude[direction] /= energy[direction]
        for probe in range(probes):
            least, most, template = low[user, probe], high[user, probe], templates[probe]
            if least > 0 or most < UNBOUNDED:
                for direction in range(directions):
                    expected = amplitude[direction] * template[direction]
                    error = min(max(expected, least), most) - expected
                    misfit[direction] += error * error


def matched_users(reports: Reports, probes: Codebook) -> Covariances:
    """Return one path for each user who has a signal. The array must be calibrated."""
    observations = Observations.of(reports.subset(has_signal(reports)))
    if probes.probing and probes.probing.reported:
        observations = observations.with_missing_as_weak(probes.probing.groups)
    responses = probes.array.response(direction_grid(probes.array, 4)).astype(np.complex64)
    templates = templates_of(responses, probes.weights)

    def best_paths(users: slice) -> Complexes:
        misfits, amplitudes = match(observations.subset(users), templates)
        best = misfits.argmin(axis=1, keepdims=True)
        return np.asarray(np.take_along_axis(amplitudes, best, axis=1)[:, :, None] * responses[best])

    paths = np.concatenate(map_threads(best_paths, chunks(observations.users, 256)))
    return Covariances.from_components(paths * observations.scale[:, None, None])


def fit_by_direction_matching(
    reports: Reports, probes: Codebook, beams: int, bits: int, rng: np.random.Generator
) -> Codebook:
    """Fit beams to the users' matched directions."""
    return fit_beams(matched_users(reports, probes), probes.array, beams, bits, rng).noting(method="direction-matching")
