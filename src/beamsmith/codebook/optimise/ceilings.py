"""Limits on sidelobes, EIRP and nulls, as penalties that each beam pays on its own."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import resolvable_beams
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import users_toward
from beamsmith.codebook.evaluate.radiation import beam_shapes
from beamsmith.codebook.limits import Limits
from beamsmith.codebook.optimise.objectives import LOGARITHMIC, SHORTFALL, Demand
from beamsmith.codebook.pattern import MAIN_LOBE_DB, PatternGrid
from beamsmith.core.arrays import Bools, Complexes, Floats, from_db, to_db
from beamsmith.core.errors import InputError

KINDS = ("sidelobe", "EIRP", "null")
_WATCHED_DIRECTIONS = 400  # of each beam: those nearest to their ceiling
_FIRST_PRICE, _FIRST_MARGIN_DB = 0.15, 0.2
_MOST_NULL_DOUBT = 0.25  # in direction cosine: a null that is 30° wide serves nobody
_CROWN_DB, _CROWN_DIRECTIONS = 3.0, 32
_SKIRT_STEPS = 8  # two beamwidths


class Ceilings:
    """The limits on one array. A beam pays a price for each neper by which a direction passes its ceiling."""

    def __init__(self, limits: Limits, array: AntennaArray, hardware: Hardware, beams: int) -> None:
        self.limits, self._array, self._hardware = limits, array, hardware
        self._grid, self._fine_grid = PatternGrid(array, hardware, 4), PatternGrid(array, hardware)
        if self._grid.is_blind and limits.eirp_limit_dbm is not None:
            raise InputError("the EIRP cannot be shaped, because the reports leave this array's patterns unknown")
        self._nulls = users_toward(array, _null_directions(limits, array, hardware), hardware)
        self._prices, self._margins_db = np.full(beams, _FIRST_PRICE / beams), np.full(beams, _FIRST_MARGIN_DB)

    def levels_db(self, weights: Complexes) -> Floats:
        """Return each beam's worst sidelobe, highest gain in dBi and highest gain in a null, (beams, 3)."""
        shapes = beam_shapes(Codebook(weights, self._array, hardware=self._hardware), self._fine_grid)
        nulls = to_db(self._nulls.power(self._hardware.driven(weights)).max(axis=0, initial=0))
        sidelobes = [-np.inf if shape.worst_sidelobe_db is None else shape.worst_sidelobe_db for shape in shapes]
        return np.column_stack([sidelobes, [shape.highest_gain_dbi for shape in shapes], nulls])

    def excess_db(self, weights: Complexes) -> Floats:
        """Return how far each of `levels_db` is over its limit, or zero."""
        limits = self.limits.sidelobe_db, self.limits.peak_gain_dbi, self.limits.null_gain_db
        return np.asarray((self.levels_db(weights) - [np.inf if limit is None else limit for limit in limits]).clip(0))

    def tighten(self, over: Bools) -> None:
        """Make the beams that are over a limit pay more, and aim a little lower."""
        self._prices[over] *= 3
        self._margins_db[over] += 0.15

    def penalties(self, driven: Complexes, beams: list[int] | None = None) -> list[Demand]:
        """Return, for all beams or these `beams`, the directions to keep down, each scaled to a ceiling of one."""
        grid, limits = self._grid, self.limits
        array_gains = grid.array_gains(driven)
        gains = array_gains * grid.element_gain
        for_eirp, for_sidelobes = np.zeros((2, *gains.shape), np.float32)  # 1 / the ceiling on the array's gain
        if limits.peak_gain_dbi is not None:
            for_eirp[:] = grid.worst_element_gain / from_db(limits.peak_gain_dbi)
        if limits.sidelobe_db is not None:
            ceilings = gains.max(axis=(1, 2), keepdims=True) * from_db(limits.sidelobe_db)
            for_sidelobes[:] = grid.element_gain / ceilings * ~_main_lobes(gains)
        found = []
        chosen = slice(None) if beams is None else beams
        for beam, (price, margin) in enumerate(
            zip(self._prices[chosen], from_db(self._margins_db[chosen]), strict=True)
        ):
            scales = margin * np.maximum(for_eirp[beam], for_sidelobes[beam]).ravel()
            nearness = array_gains[beam].ravel() * scales
            watched = np.argpartition(-nearness, min(_WATCHED_DIRECTIONS, len(scales) - 1))[:_WATCHED_DIRECTIONS]
            watched = watched[nearness[watched] > 0]
            crown = np.flatnonzero(gains[beam] >= gains[beam].max() * from_db(-_CROWN_DB))
            crown = crown[:: -(-len(crown) // _CROWN_DIRECTIONS)]
            directions = grid.directions.reshape(-1, 3)[np.append(watched, crown)]
            users = Covariances.concatenate([self._nulls, users_toward(self._array, directions, self._hardware)])
            in_nulls = np.full(self._nulls.users, margin / from_db(limits.null_gain_db))
            sizes = np.sqrt(np.concatenate([in_nulls, scales[watched], np.ones(len(crown))]), dtype=np.float32)
            terms = np.zeros((users.users, 5), np.float32)
            terms[:, LOGARITHMIC], terms[:, SHORTFALL] = -price, price  # −c max(0, ln g)
            # Sidelobes are relative, so a higher main lobe eases all that are over. Its whole crown is to rise.
            over = np.sum(array_gains[beam] * for_sidelobes[beam] * margin > 1)
            terms[-len(crown) :, LOGARITHMIC], terms[-len(crown) :, SHORTFALL] = price * over / len(crown), 0
            vectors = users.vectors * sizes.repeat(np.diff(users.starts))[:, None]
            found.append(Demand(replace(users, vectors=vectors), terms, self._hardware))
        return found


def _main_lobes(gains: Floats) -> Bools:
    """Mark, in gains (beams, rows, columns), what joins each peak above the main lobe's depth, and its skirt."""
    from scipy.ndimage import label, maximum_filter

    main = np.zeros(gains.shape, bool)
    for beam, gain in enumerate(gains):
        regions = label(gain >= gain.max() * from_db(0.5 - MAIN_LOBE_DB), np.ones((3, 3)))[0]
        main[beam] = regions == regions.flat[gain.argmax()]
    for _ in range(_SKIRT_STEPS):
        main |= maximum_filter(gains * main, size=(1, 3, 3), mode="nearest") > gains
    return main


def _null_directions(limits: Limits, array: AntennaArray, hardware: Hardware) -> Floats:
    """Return directions (count, 3) that fill each null's width, wherever the hardware's doubt may shift it."""
    if not limits.nulls_deg:
        return np.empty((0, 3))
    resolved = resolvable_beams(array)
    doubts = np.array(hardware.ramp_doubt) * (resolved > 1)
    if hardware.source == "unknown" or doubts.max() > _MOST_NULL_DOUBT:
        raise InputError(
            "a null cannot be aimed, because power reports fix this array's directions only up to a common shift; "
            "give a known direction, users' positions, or measured offsets"
        )
    azimuths, elevations = np.radians(limits.nulls_deg).T
    turn, found = np.radians(limits.null_width_deg), []
    for centre in unit_vectors(np.pi / 2 - elevations, azimuths):
        cosines = centre[1:]
        # A turn of the direction by δ moves a cosine c by at most δ √(1 − c²) + |c| δ² / 2.
        reaches = (turn * np.sqrt(1 - cosines**2) + np.abs(cosines) * turn**2 / 2 + doubts) * (resolved > 1)
        counts = 2 * np.ceil(reaches * resolved * (8 if resolved.min() == 1 else 4)).astype(int) + 1
        along_y, along_z = np.meshgrid(*map(np.linspace, cosines - reaches, cosines + reaches, counts))
        found.append(np.column_stack([np.full(along_y.size, centre[0]), along_y.ravel(), along_z.ravel()]))
    return np.concatenate(found)
