"""Phase retrieval that assumes nothing about the array's geometry."""

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, squared_magnitude
from beamsmith.learn.probing.observations import Observations


def predicted_amplitudes(components: Complexes, diffuse_power: Floats, probes: Complexes) -> Floats:
    """Return √(Σ_components |h·w|² + diffuse ‖w‖²), (users, probes), for `components` (users, components, N)."""
    fields = (components.reshape(-1, components.shape[2]) @ probes.T).reshape(*components.shape[:2], len(probes))
    diffuse = diffuse_power[:, None] * squared_magnitude(probes).sum(axis=1)
    return np.asarray(np.sqrt(squared_magnitude(fields).sum(axis=1) + diffuse))


def retrieve(
    observations: Observations, probes: Complexes, components: Complexes, diffuse_power: Floats, steps: int
) -> tuple[Complexes, Floats]:
    """Fit every element of each user's first component to the reports. Return the components and diffuse power.

    This is Gerchberg–Saxton with momentum. A few steps take up what the paths left over; many steps, with about
    four probes per element, recover any channel. The diffuse term follows the misfit that remains.
    """
    if not steps:
        return components, diffuse_power
    gram = probes.T @ probes.conj()
    back = probes.conj() @ np.linalg.inv(gram + 0.1 * gram.diagonal().real.mean() * np.eye(len(gram), dtype=np.float32))
    others = predicted_amplitudes(components[:, 1:], 0 * diffuse_power, probes) ** 2 + np.float32(1e-12)
    channels, velocity = components[:, 0].copy(), np.zeros_like(components[:, 0])
    for _ in range(steps):
        fields = channels @ probes.T
        expected = np.sqrt(squared_magnitude(fields) + others + diffuse_power[:, None])
        errors = observations.nearest(expected) - expected
        velocity = np.float32(0.8) * velocity + (fields * (errors / expected)) @ back
        channels += velocity
        diffuse_power = np.minimum(diffuse_power, 4 * (errors**2).mean(axis=1))
    return np.concatenate([channels[:, None], components[:, 1:]], axis=1), diffuse_power
