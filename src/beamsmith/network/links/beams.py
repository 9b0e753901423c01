"""Every beam that a sector can send, and its mean gain over links that are too weak to be given rays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.catalogue import sector_wide_weights
from beamsmith.antenna.elements import element_pattern
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.tr38901.clusters import draw_clusters
from beamsmith.channel.tr38901.links import GROUND_RANGE_M, Links, draw_links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.rays import draw_paths
from beamsmith.channel.tr38901.users import Users
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude, starts_of
from beamsmith.core.phasors import phasors
from beamsmith.network.scenario.layout import layout_of, toward
from beamsmith.network.scenario.loading import Scenario

_DISTANCES, _ZENITHS, _AZIMUTHS = 24, 180, 120
_LINKS_PER_DISTANCE = 64
_LOG_RANGE = float(np.log(GROUND_RANGE_M[1] / GROUND_RANGE_M[0]))
_SPECTRUM_SEED = 38901  # the spectra are constants of the channel model, so no run's seed moves them
_HEIGHT_STEP_M, _TILT_STEP_DEG = 2.5, 1.0  # sectors that agree this closely share their mean gains


@dataclass(frozen=True, eq=False)
class SectorCodebooks:
    """For each sector, the same number of beams, each as weights (rows, columns) on a sub-array."""

    weights: Sequence[Sequence[Complexes]]

    @cached_property
    def digest(self) -> str:
        return sha256(b"".join(map(_as_bytes, self.weights))).hexdigest()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SectorCodebooks) and self.digest == other.digest


def _as_bytes(book: Sequence[Complexes]) -> bytes:
    return b"".join(str(beam.shape).encode() + beam.astype(complex).tobytes() for beam in book)


class BeamTable(NamedTuple):
    """A sector's beams are numbered: the catalogue, the sector-wide beam, then its own codebook.

    Beam b of sector s is number[s, b] in the rest of the table. It is stored as a sum of outer products, the terms
    first_term[n]:first_term[n + 1] of `row_weights` and `column_weights`; a steered beam needs only one.
    mean_gain[first_entry[s] + `mean_entries`, b] is its mean gain over a link.
    """

    number: Ints
    shape: Ints
    first_term: Ints
    row_weights: Complexes
    column_weights: Complexes
    first_entry: Ints
    mean_gain: Floats

    @property
    def elements(self) -> Ints:
        """(sectors, beams)."""
        return np.asarray(self.shape.prod(axis=1)[self.number])


def channel_model(scenario: Scenario) -> Model:
    return Model(scenario.channel.model, scenario.radio.frequency_hz, scenario.channel.all_los or None)


def base_element(scenario: Scenario) -> AntennaArray:
    """One element. Its two slants take the same weight and half the power each, which adds up to vertical."""
    return AntennaArray.planar(1, 1, element=element_pattern(scenario.antenna.element))


def mean_entries(links: Links, chosen: Ints, sector_azimuth_deg: Floats) -> Ints:
    """Classify the `chosen` links by their state, their distance, and their azimuth from the sector's boresight."""
    ground_m = links.distance_m * np.sin(links.departure_zenith_rad)
    distance = (np.log(ground_m / GROUND_RANGE_M[0]) * (_DISTANCES / _LOG_RANGE)).astype(np.int32)
    kind = (links.los + 2 * (links.users.depth_m > 0)[links.user]) * _DISTANCES + distance.clip(0, _DISTANCES - 1)
    turns = links.departure_azimuth_rad[chosen] / (2 * np.pi) - sector_azimuth_deg / 360
    return np.asarray(kind[chosen] * _AZIMUTHS + np.rint(turns * _AZIMUTHS).astype(np.int32) % _AZIMUTHS)


@lru_cache(maxsize=8)
def beam_table(scenario: Scenario, codebooks: SectorCodebooks | None = None) -> BeamTable:
    """Gather the scenario's beams, with any that were learned for its sectors."""
    layout, catalogue, antenna = layout_of(scenario), scenario.catalogue, scenario.antenna
    half_width_deg = 90 if scenario.layout.sectors == "edge" and not scenario.layout.sites else 60
    # In elevation, the sector-wide beam reaches from the horizon to twice the tilt.
    wide = sector_wide_weights(antenna.rows, antenna.columns, half_width_deg, float(layout.downtilt_deg.mean()))
    beams = [*map(catalogue.weights, range(len(catalogue))), wide]
    number = np.tile(np.arange(len(beams)), (layout.sectors, 1))
    if codebooks is not None:
        first_of: dict[bytes, int] = {}  # sectors with the same codebook share its entries
        own = []
        for book in codebooks.weights:
            if (first := first_of.setdefault(_as_bytes(book), len(beams))) == len(beams):
                beams += book
            own.append(first + np.arange(len(book)))
        number = np.concatenate([number, own], axis=1)

    terms = list(map(_outer_products, beams))
    first_term = starts_of([len(rows) for rows, _ in terms])
    row_weights = np.zeros((first_term[-1], antenna.rows), np.complex64)
    column_weights = np.zeros((first_term[-1], antenna.columns), np.complex64)
    for first, (rows, columns) in zip(first_term, terms, strict=False):
        row_weights[first : first + len(rows), : rows.shape[1]] = rows
        column_weights[first : first + len(rows), : columns.shape[1]] = columns

    heights_m = np.round(layout.masts_m[layout.mast, 2] / _HEIGHT_STEP_M) * _HEIGHT_STEP_M
    tilts_deg = np.round(layout.downtilt_deg / _TILT_STEP_DEG) * _TILT_STEP_DEG
    _, examples, group = np.unique(
        np.column_stack([heights_m, tilts_deg, number[:, -1]]), axis=0, return_index=True, return_inverse=True
    )
    shared, gains = len(catalogue) + 1, {}

    def mean_gains(sector: int, numbers: Ints) -> Floats:
        key = heights_m[sector], tilts_deg[sector], numbers[-1]
        if key not in gains:
            spectra = _spectra(
                channel_model(scenario), key[0], scenario.traffic.user_height_m, bool(scenario.traffic.indoor_share)
            )
            patterns = _patterns(base_element(scenario), layout.downtilt_deg[sector], [beams[n] for n in numbers])
            gains[key] = _smooth(spectra, patterns)
        return gains[key]

    parts = [slice(shared)] + [slice(shared, None)] * (codebooks is not None)
    tables = [np.concatenate([mean_gains(s, number[s, part]) for part in parts], axis=1) for s in examples]
    shapes = np.array([beam.shape for beam in beams])
    first_entry = group.ravel() * len(tables[0])
    return BeamTable(number, shapes, first_term, row_weights, column_weights, first_entry, np.concatenate(tables))


def _outer_products(weights: Complexes) -> tuple[Complexes, Complexes]:
    left, values, right = np.linalg.svd(weights, full_matrices=False)
    kept = values > 1e-7 * values[0]
    return (left * values).T[kept], right[kept]


@lru_cache(maxsize=64)
def _spectra(model: Model, height_m: float, user_height_m: float, indoors: bool) -> Complexes:
    """Return the mean power that leaves in each direction, for each kind of link, with azimuth Fourier-transformed.

    It is measured on the channel model's own rays, with azimuth counted from the straight line. The shape is
    (harmonics, kinds, zeniths).
    """
    rng = np.random.default_rng(_SPECTRUM_SEED)
    count = _DISTANCES * _LINKS_PER_DISTANCE
    ground_m = GROUND_RANGE_M[0] * np.exp(_LOG_RANGE * (np.arange(count) + 0.5) / count)
    positions_m = np.column_stack([ground_m[:, None] * toward(rng.uniform(0, 360, count)), [user_height_m] * count])
    spectra = []
    for depth_m, los in [(0.0, False), (0.0, True), (1.0, False), (1.0, True)][: 2 + 2 * indoors]:
        variant, users = Model(model.environment, model.frequency_hz, los), Users(positions_m, np.full(count, depth_m))
        links = draw_links(variant, users, np.array([[0, 0, height_m]]), rng)
        paths = draw_paths(draw_clusters(links))
        link = paths.user_of_ray
        power = squared_magnitude(paths.gain[:, 0, 0] * 10 ** (links.loss_db / 20)[link]) / _LINKS_PER_DISTANCE
        zenith = np.minimum(paths.departure_zenith_rad * (_ZENITHS / np.pi), _ZENITHS - 1).astype(np.int64)
        turns = (paths.departure_azimuth_rad - links.departure_azimuth_rad[link]) / (2 * np.pi)
        cell = (link // _LINKS_PER_DISTANCE * _ZENITHS + zenith) * _AZIMUTHS + np.rint(turns * _AZIMUTHS) % _AZIMUTHS
        spectra.append(np.bincount(cell.astype(np.int64), power, _DISTANCES * _ZENITHS * _AZIMUTHS))
    harmonics = np.fft.rfft(np.reshape(spectra, (-1, _ZENITHS, _AZIMUTHS)).astype(np.float32))
    return np.ascontiguousarray(harmonics.transpose(2, 0, 1))


def _patterns(element: AntennaArray, downtilt_deg: float, beams: Sequence[Complexes]) -> Floats:
    """Return the power gain in vertical polarisation, (azimuths, zeniths, beams), of an array that faces east."""
    azimuth, zenith = np.meshgrid(
        2 * np.pi * np.arange(_AZIMUTHS) / _AZIMUTHS, np.pi * (np.arange(_ZENITHS) + 0.5) / _ZENITHS, indexing="ij"
    )
    field, (_, across, up) = element.look(zenith.ravel(), azimuth.ravel(), Orientation(0, downtilt_deg).rotation)
    rows, columns = np.max([beam.shape for beam in beams], axis=0)
    by_row, by_column = phasors(np.outer(up / 2, np.arange(rows))), phasors(np.outer(across / 2, np.arange(columns)))
    factors = np.empty((len(beams), len(up)), np.float32)
    for out, beam in zip(factors, beams, strict=True):
        partial = by_row[:, : len(beam)] @ beam.astype(np.complex64)
        out[:] = squared_magnitude(np.einsum("dc,dc->d", partial, by_column[:, : beam.shape[1]]))
    return np.asarray((factors * field[0, 0] ** 2).T.reshape(_AZIMUTHS, _ZENITHS, -1), np.float32)


def _smooth(spectra: Complexes, patterns: Floats) -> Floats:
    """Return Σ_directions spectrum × pattern for every azimuth of the straight line, (kinds × azimuths, beams)."""
    gains = np.fft.irfft(spectra.conj() @ np.fft.rfft(patterns, axis=0), _AZIMUTHS, axis=0)
    return np.asarray(gains.transpose(1, 0, 2).reshape(-1, patterns.shape[2]).clip(0), np.float32)
