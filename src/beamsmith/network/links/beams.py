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
from beamsmith.channel.source import AZIMUTHS, ZENITHS
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude, starts_of
from beamsmith.core.phasors import phasors
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario

_HEIGHT_STEP_M, _TILT_STEP_DEG = 2.5, 1.0  # sectors that agree this closely share their mean gains
FACTOR_STEPS = 1024  # of a turn of phase between elements: a ninth of a degree at boresight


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
    Along a row or a column, term t's array factor at k / FACTOR_STEPS turns an element is factors[t, axis, k].
    mean_gain[first_entry[s] + `mean_entries`, b] is its mean gain over a link.
    """

    number: Ints
    shape: Ints
    first_term: Ints
    row_weights: Complexes
    column_weights: Complexes
    factors: Complexes
    first_entry: Ints
    mean_gain: Floats

    @property
    def elements(self) -> Ints:
        """(sectors, beams)."""
        return np.asarray(self.shape.prod(axis=1)[self.number])


def base_element(scenario: Scenario) -> AntennaArray:
    """One element of `Scenario.array`."""
    return AntennaArray.planar(1, 1, element=element_pattern(scenario.antenna.element))


def mean_entries(kind: Ints, azimuth_rad: Floats, sector_azimuth_deg: Floats) -> Ints:
    """Classify links (users, sectors) by their kind, and by their azimuth from the sector's boresight."""
    turns = azimuth_rad / (2 * np.pi) - sector_azimuth_deg / 360
    return np.asarray(kind * AZIMUTHS + np.rint(turns * AZIMUTHS).astype(np.int32) % AZIMUTHS)


def sector_wide_beam(scenario: Scenario) -> Complexes:
    """Return the whole array's one wide beam. In elevation it reaches from the horizon to twice the tilt."""
    half_width_deg = 90 if scenario.layout.sectors == "edge" and not scenario.layout.sites else 60
    tilt_deg = float(layout_of(scenario).downtilt_deg.mean())
    return sector_wide_weights(scenario.antenna.rows, scenario.antenna.columns, half_width_deg, tilt_deg)


@lru_cache(maxsize=8)
def beam_table(scenario: Scenario, codebooks: SectorCodebooks | None = None) -> BeamTable:
    """Gather the scenario's beams, with any that were learned for its sectors."""
    layout, catalogue, antenna = layout_of(scenario), scenario.catalogue, scenario.antenna
    beams = [*map(catalogue.weights, range(len(catalogue))), sector_wide_beam(scenario)]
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
            spectra = link_source(scenario).spectra(key[0])
            patterns = _patterns(base_element(scenario), layout.downtilt_deg[sector], [beams[n] for n in numbers])
            gains[key] = _smooth(spectra, patterns)
        return gains[key]

    parts = [slice(shared)] + [slice(shared, None)] * (codebooks is not None)
    tables = [np.concatenate([mean_gains(s, number[s, part]) for part in parts], axis=1) for s in examples]
    shapes = np.array([beam.shape for beam in beams])
    first_entry = group.ravel() * len(tables[0])
    factors = np.stack([np.fft.ifft(w, FACTOR_STEPS, norm="forward") for w in (row_weights, column_weights)], axis=1)
    weights = row_weights, column_weights, factors.astype(np.complex64)
    return BeamTable(number, shapes, first_term, *weights, first_entry, np.concatenate(tables))


def _outer_products(weights: Complexes) -> tuple[Complexes, Complexes]:
    left, values, right = np.linalg.svd(weights, full_matrices=False)
    kept = values > 1e-7 * values[0]
    return (left * values).T[kept], right[kept]


def _patterns(element: AntennaArray, downtilt_deg: float, beams: Sequence[Complexes]) -> Floats:
    """Return the power gain in vertical polarisation, (azimuths, zeniths, beams), of an array that faces east."""
    azimuth, zenith = np.meshgrid(
        2 * np.pi * np.arange(AZIMUTHS) / AZIMUTHS, np.pi * (np.arange(ZENITHS) + 0.5) / ZENITHS, indexing="ij"
    )
    field, (_, across, up) = element.look(zenith.ravel(), azimuth.ravel(), Orientation(0, downtilt_deg).rotation)
    rows, columns = np.max([beam.shape for beam in beams], axis=0)
    by_row, by_column = phasors(np.outer(up / 2, np.arange(rows))), phasors(np.outer(across / 2, np.arange(columns)))
    factors = np.empty((len(beams), len(up)), np.float32)
    for out, beam in zip(factors, beams, strict=True):
        partial = by_row[:, : len(beam)] @ beam.astype(np.complex64)
        out[:] = squared_magnitude(np.einsum("dc,dc->d", partial, by_column[:, : beam.shape[1]]))
    return np.asarray((factors * field[0, 0] ** 2).T.reshape(AZIMUTHS, ZENITHS, -1), np.float32)


def _smooth(spectra: Floats, patterns: Floats) -> Floats:
    """Return Σ_directions spectrum × pattern for every azimuth of the link, (kinds × azimuths, beams).

    That is a circular correlation in azimuth, so it is a product of harmonics.
    """
    harmonics = np.ascontiguousarray(np.fft.rfft(spectra).transpose(2, 0, 1))
    gains = np.fft.irfft(harmonics.conj() @ np.fft.rfft(patterns, axis=0), AZIMUTHS, axis=0)
    return np.asarray(gains.transpose(1, 0, 2).reshape(-1, patterns.shape[2]).clip(0), np.float32)
