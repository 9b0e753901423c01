"""How well one path from each direction explains a user's reports. Every estimate starts from this."""

import numpy as np

from beamsmith.core.arrays import Bools, Complexes, Floats, squared_magnitude
from beamsmith.core.compiled import kernel
from beamsmith.learn.recovery.observations import Observations

DIFFUSE_SHARE = 0.1  # other paths fill a pattern's nulls
MISFIT_FLOOR = 2e-3  # the misfit per report that 1 dB steps and the grid leave even to a perfect model


def templates_of(fields: Complexes, probes: Complexes) -> Floats:
    """Return the amplitudes expected of one path that gets these `fields` (probes, directions) from `probes`."""
    diffuse = DIFFUSE_SHARE * squared_magnitude(probes).sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(squared_magnitude(fields) + diffuse.astype(np.float32)))


def match(observations: Observations, templates: Floats) -> tuple[Floats, Floats]:
    """Return the least-squares misfit and amplitude of one path from each direction, both (users, directions).

    Over the reported levels l, a template t has the amplitude l·t / t·t, and the misfit l·l − (l·t)² / t·t.
    """
    low, bounded = observations.low, ~(observations.exact | observations.missing)
    matched = low @ templates
    amplitudes = matched / ((low > 0).astype(np.float32) @ templates**2 + np.float32(1e-20))
    misfits = (low**2).sum(axis=1, keepdims=True) - amplitudes * matched
    if bounded.any():
        _count_bounds(low, observations.high, bounded, templates, amplitudes, misfits)
    return misfits.clip(0, out=misfits), amplitudes


@kernel
def _count_bounds(
    low: Floats, high: Floats, bounded: Bools, templates: Floats, amplitudes: Floats, misfits: Floats
) -> None:
    """Make each `bounded` value (users, probes) add to `misfits` only as far as its bound is crossed."""
    probes, directions = templates.shape
    for user in range(len(low)):
        for probe in range(probes):
            if bounded[user, probe]:
                least, most = low[user, probe], high[user, probe]
                counted = np.float32(least > 0)
                for direction in range(directions):
                    expected = amplitudes[user, direction] * templates[probe, direction]
                    error = min(max(expected, least), most) - expected
                    misfits[user, direction] += error * error - counted * (least - expected) * (least - expected)
