"""How well one path from each direction explains a user's reports. Every estimate starts from this."""

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.core.compiled import kernel
from beamsmith.learn.recovery.observations import UNBOUNDED, Observations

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
