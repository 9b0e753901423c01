"""From several cells' reports to the power that reaches each user from each direction of each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, from_db, squared_magnitude, starts_of
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import InputError
from beamsmith.core.progress import progress
from beamsmith.radio.reports import UNREPORTED_DB

MAX_CELLS_HEARD = 10  # weaker cells move a user's SINR by hundredths of a dB
_PATHS = 6
_FAINTEST_PATH = 0.05  # of a link's strongest: it interferes, but no serving beam would be turned toward it
_REFITS = 3
_FLOOR_SNR = 0.05  # keeps a beam that is lost in the noise from weighing on the fit
_LINKS_PER_TASK = 2048


@dataclass(frozen=True, eq=False)
class CellReports:
    """What the network's `users`, in rising order, report of one cell's `probes`: `rsrp_dbm` (users, probes)."""

    users: Ints
    rsrp_dbm: Floats
    probes: Codebook


@dataclass(frozen=True, eq=False)
class Spectra:
    """Link i joins user[i] to sector[i], and the links are in order of user.

    Under weights w it has the SNR Σⱼ snr[i, j] |responses[direction[i, j]] @ hardware.radiated(w)|². The paths' phases
    are left out: they change within a step, so they say nothing about the places that the log missed.
    """

    array: AntennaArray
    hardware: Sequence[Hardware]
    responses: Complexes  # (directions, elements)
    user: Ints
    sector: Ints
    direction: Ints  # (links, paths)
    snr: Floats  # (links, paths)

    @property
    def sectors(self) -> int:
        return len(self.hardware)

    @cached_property
    def first_link(self) -> Ints:
        """The first link of each user who has any, and then the number of links."""
        return np.append(np.flatnonzero(np.diff(self.user, prepend=-1)), len(self.user))

    @cached_property
    def links_of(self) -> list[Ints]:
        """Each sector's links."""
        ends = starts_of(np.bincount(self.sector, minlength=self.sectors))
        return np.split(np.argsort(self.sector, kind="stable"), ends[1:-1])

    def subset(self, links: Bools) -> Self:
        per_link = {name: getattr(self, name)[links] for name in ("user", "sector", "direction", "snr")}
        return replace(self, **per_link)

    def radiated(self, weights: Complexes) -> Complexes:
        """Return what each sector's hardware makes of weights (sectors, beams, elements)."""
        if all(hardware.is_drawn for hardware in self.hardware):
            return weights.astype(np.complex64, copy=False)
        return np.array([own.radiated(beams) for own, beams in zip(self.hardware, weights, strict=True)], np.complex64)

    def link_snr(self, weights: Complexes) -> Floats:
        """Return each link's SNR (links, beams) under weights (sectors, beams, elements)."""
        snr = np.empty((len(self.user), weights.shape[1]), np.float32)
        for links, beams in zip(self.links_of, self.radiated(weights), strict=True):
            gains = squared_magnitude(self.responses @ beams.T)
            snr[links] = (self.snr[links, None] @ gains[self.direction[links]])[:, 0]
        return snr

    def covariances(self, links: Ints, noise_mw: float) -> Covariances:
        """Return some links of one sector as its users, at its ports, in √mW."""
        order = np.argsort(-self.snr[links], axis=1)
        direction = np.take_along_axis(self.direction[links], order, axis=1)
        snr = np.take_along_axis(self.snr[links], order, axis=1)
        kept = snr >= _FAINTEST_PATH * snr[:, :1]
        vectors = self.responses[direction[kept]] * np.sqrt(snr[kept] * np.float32(noise_mw))[:, None]
        vectors = self.hardware[self.sector[links[0]]].at_ports(vectors) if len(links) else vectors
        bounds = np.abs(vectors).sum(axis=1, dtype=float) ** 2 / self.array.elements
        bound = np.bincount(np.nonzero(kept)[0], bounds, len(links)).astype(float)
        return Covariances(vectors, starts_of(kept.sum(axis=1)), bound)


def estimate_spectra(cells: Sequence[CellReports], noise_dbm: float) -> Spectra:
    """Explain each user's reports of its strongest cells by a few directions, on the hardware of each cell's probes."""
    array = cells[0].probes.array
    if any(not np.array_equal(cell.probes.array.positions_wavelengths, array.positions_wavelengths) for cell in cells):
        raise InputError("beams are learned together only for sectors that have the same array")
    hardware = [cell.probes.hardware for cell in cells]
    directions = direction_grid(array, 3 if array.elements <= 256 else 2)
    if all(own.directions_known for own in hardware):
        directions = directions[np.hypot(directions[:, 1], directions[:, 2]) <= 1]
    responses = array.response(directions).astype(np.complex64)

    user = np.concatenate([cell.users for cell in cells])
    sector = np.repeat(np.arange(len(cells)), [len(cell.users) for cell in cells])
    best_dbm = np.concatenate([np.fmax.reduce(cell.rsrp_dbm, axis=1) for cell in cells])
    order = np.lexsort([-np.nan_to_num(best_dbm, nan=-np.inf), user])
    rank = np.arange(len(order)) - np.searchsorted(user[order], user[order])
    kept = order[(rank < MAX_CELLS_HEARD) & ~np.isnan(best_dbm[order])]
    if not len(kept):
        raise InputError("no user reported any signal")
    direction, snr = np.zeros((len(user), _PATHS), np.int32), np.zeros((len(user), _PATHS), np.float32)
    first, wanted = starts_of([len(cell.users) for cell in cells]), np.isin(np.arange(len(user)), kept)

    def estimate(index: int) -> None:
        cell = cells[index]
        gains = squared_magnitude(responses @ cell.probes.radiated_weights.T.astype(np.complex64))
        rows = np.flatnonzero(wanted[first[index] : first[index + 1]])
        for part in chunks(len(rows), _LINKS_PER_TASK):
            levels = from_db(cell.rsrp_dbm[rows[part]].astype(np.float32) - np.float32(noise_dbm))
            direction[first[index] + rows[part]], snr[first[index] + rows[part]] = _pursue(levels, gains)
        advance(1)

    with progress("Estimating users", len(cells)) as advance:
        map_threads(estimate, range(len(cells)))
    return Spectra(array, hardware, responses, user[kept], sector[kept], direction[kept], snr[kept])


def _pursue(levels: Floats, gains: Floats) -> tuple[Ints, Floats]:
    """Fit levels (links, probes) ≈ Σⱼ snr[j] gains[direction[j]], by matching pursuit on gains (directions, probes).

    After each new direction, the powers are refitted by Richardson and Lucy's rule, which keeps them positive.
    A beam that was not reported (NaN) counts as whatever the fit says, up to 3 dB below the link's weakest report.
    """
    missing = np.isnan(levels)
    ceiling = np.fmin.reduce(levels, axis=1, keepdims=True) * np.float32(from_db(-UNREPORTED_DB))
    # The slight weight on a direction's gain keeps far side lobes, which resemble a main lobe, from being chosen.
    shapes = gains * ((gains.max(axis=1) / gains.max()) ** 0.05 / (np.linalg.norm(gains, axis=1) + 1e-20))[:, None]
    direction, snr = np.zeros((len(levels), _PATHS), np.int32), np.zeros((len(levels), _PATHS), np.float32)
    fit = np.zeros_like(levels)
    for count in range(1, _PATHS + 1):
        residual = np.where(missing, np.minimum(fit, ceiling), levels) - fit
        direction[:, count - 1] = (residual @ shapes.T).argmax(axis=1)
        chosen, powers = gains[direction[:, :count]], snr[:, None, :count]
        newest = chosen[:, -1]
        snr[:, count - 1] = (np.vecdot(residual, newest) / (np.vecdot(newest, newest) + 1e-20)).clip(1e-6)
        for _ in range(_REFITS):
            fit = (powers @ chosen)[:, 0]
            ratio = (np.where(missing, np.minimum(fit, ceiling), levels) + _FLOOR_SNR) / (fit + _FLOOR_SNR)
            snr[:, :count] *= (chosen @ ratio[..., None])[..., 0] / (chosen.sum(axis=2) + 1e-20)
        fit = (powers @ chosen)[:, 0]
    return direction, snr
