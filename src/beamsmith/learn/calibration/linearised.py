"""The reports' residuals, as a linear function of small changes to the radiated probes.

Each user's own gains and main direction can be projected out (Golub and Pereyra, 1973). Without that, they take up the
hardware's errors, and alternating between the two converges slowly.
"""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.core.arrays import Complexes, Floats, squared_magnitude, starts_of
from beamsmith.learn.recovery.observations import Observations
from beamsmith.learn.recovery.pursuit import MAIN, MAX_PATHS
from beamsmith.learn.recovery.single_path import MISFIT_FLOOR
from beamsmith.learn.recovery.site_model import FoundPaths, SiteModel

_SHARED_ERROR = 4.0  # neighbours' errors are not independent, so this many reports count as one
_LOGISTIC = 1.7  # the logistic curve of this slope is closest to the normal distribution


class Linearised:
    """Weighted residuals of the amplitudes (users, probes), and their slopes against the radiated probes."""

    def __init__(self, users: Observations, model: SiteModel, found: FoundPaths, array: AntennaArray) -> None:
        fields = model.fields_of(found)
        diffuse = found.diffuse_power[:, None] * squared_magnitude(model.probes).sum(axis=1)
        expected = np.sqrt(squared_magnitude(fields).sum(axis=1) + diffuse + np.float32(1e-9))
        self.weights, self.residuals = _weighted_residuals(users, expected)
        active = found.gains[:, MAIN:] != 0
        active[:, 0] = True
        self.user, path = np.nonzero(active)
        self.firsts = starts_of(active.sum(axis=1))[:-1]
        direction, gain = found.directions[self.user, path + MAIN], found.gains[self.user, path + MAIN, None]
        phasors = fields[self.user, found.components[self.user, path + MAIN].clip(MAIN) - MAIN].conj()
        phasors *= (self.weights / expected)[self.user]
        self.slopes = phasors * gain
        # Many paths share a direction, so each direction meets the probes once.
        distinct, self.ray, counts = np.unique(direction, return_inverse=True, return_counts=True)
        self.rays = model.drawn_responses[distinct]
        self.by_ray, self.ray_firsts = np.argsort(self.ray, kind="stable"), starts_of(counts)[:-1]

        own = np.zeros((users.users, 2 * MAX_PATHS + 1, len(model.probes)), np.float32)
        along = phasors * model.fields.T[direction]
        own[self.user, 2 * path], own[self.user, 2 * path + 1] = along.real, along.imag
        own[:, -3] = self.weights / expected * np.sqrt(diffuse)
        mains, main_of = np.unique(found.directions[:, MAIN], return_inverse=True)
        main = model.responses[mains]
        positions = array.positions_wavelengths - array.positions_wavelengths.mean(axis=0)
        positions = positions if model.hardware.wiring is None else positions[model.hardware.wiring]
        positions = np.tile(positions, (main.shape[1] // array.elements, 1))  # twice for separate weights
        for axis in (1, 2):
            turn = (main * (positions[:, axis] / (positions[:, axis].std() + 1e-9)).astype(np.float32)) @ model.probes.T
            own[:, -axis] = (self.slopes[self.firsts] * turn[main_of]).imag
        gram = own @ own.mT
        ridge = (1e-2 * gram[:, 0, 0] + 1e-2 * gram[:, 1, 1] + 1e-6)[:, None, None] * np.eye(
            own.shape[1], dtype=np.float32
        )
        self.own, self.inverse = own, np.linalg.inv(gram + ridge)

    def projected(self, changes: Floats) -> Floats:
        """Remove what each user's own parameters could explain."""
        return np.asarray(changes - (((self.inverse @ (self.own @ changes[:, :, None])).mT) @ self.own)[:, 0])

    def forward(self, radiated: Complexes) -> Floats:
        fields = self.rays @ np.hstack(list(radiated)).T.astype(np.complex64)
        return np.asarray(np.add.reduceat((self.slopes * fields[self.ray]).real, self.firsts))

    def backward(self, changes: Floats, polarisations: int) -> Complexes:
        on_rays = np.add.reduceat((self.slopes * changes[self.user])[self.by_ray], self.ray_firsts)
        pulls = (on_rays.T @ self.rays).conj()
        return np.stack(np.hsplit(pulls, polarisations))


def _weighted_residuals(users: Observations, expected: Floats) -> tuple[Floats, Floats]:
    """Return the root of each value's precision, and its residual times that.

    Each user has its own noise, so one that moved or switched its receive beam counts for less. A bound enters as a
    censored value (Tobin, 1958): it counts as far as the prediction is likely to cross it.
    """
    misses, exact = users.nearest(expected) - expected, users.exact
    counts = exact.sum(axis=1, keepdims=True)
    own = (misses**2).sum(axis=1, keepdims=True) / counts.clip(1)
    noise = np.sqrt((counts * own + 8 * own.mean()) / (counts + 8) + MISFIT_FLOOR).astype(np.float32)
    above = (_LOGISTIC * (expected - users.high) / noise).clip(-30, 30)
    bounded = (users.low == 0) & ~users.missing
    crossing = np.where(bounded, 1 / (1 + np.exp(-above)), exact | (misses != 0))
    pulls = np.where(bounded, -np.log1p(np.exp(above)) / _LOGISTIC, misses / noise)
    root = np.sqrt(crossing / _SHARED_ERROR, dtype=np.float32)
    return root / noise, (pulls * root / (crossing + 1e-12)).astype(np.float32)
