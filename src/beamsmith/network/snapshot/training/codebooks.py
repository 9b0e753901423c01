"""A codebook for each sector: evenly steered, or learned from the RSRP that its users report on probing beams."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.channel_set import ChannelSet, subcarrier_offsets_hz
from beamsmith.channel.covariance import Covariances
from beamsmith.channel.paths import Paths
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import Bools, Ints
from beamsmith.core.compiled import map_threads
from beamsmith.core.progress import progress
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.learn.probing.probes import design_probes
from beamsmith.network.links.beams import base_element
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SECTORS
from beamsmith.network.snapshot.drop import USER_ARRAY, Cohort, Drop
from beamsmith.network.snapshot.policies.own_beams import check_sub_array
from beamsmith.radio.simulated import SimulatedRadio

USERS_PER_COHORT = 400
_MEASURED_SUBCARRIERS = 8  # spread over the band
_NEAR_SHARE_OF_RADIUS, _FAR_RADII = 0.35, 3.0


def training_cohorts(scenario: Scenario, seed: int) -> Iterator[Cohort]:
    """Yield the users of one training drop after another."""
    busy = scenario.changed({"traffic.offered_users": USERS_PER_COHORT})
    return (Drop(busy, seed, index, training=True).cohort() for index in count())


def served_directions(scenario: Scenario, sector: int) -> Sector:
    """Return ±60°, and the elevations of users from a third of a cell radius away to three radii."""
    layout = layout_of(scenario)
    height_m = layout.masts_m[layout.mast[sector], 2] - scenario.traffic.user_height_m
    ranges_m = scenario.layout.cell_radius_m * np.array([_NEAR_SHARE_OF_RADIUS, _FAR_RADII])
    low, high = (layout.downtilt_deg[sector] - np.degrees(np.arctan2(height_m, ranges_m))).clip(-90, 90)
    return Sector(elevation_deg=(float(low), float(high)))


def steered_beams(scenario: Scenario) -> list[Ints]:
    """Return, for each sub-array, phase indices (sectors, beams, rows, columns) spread over `served_directions`."""
    sectors = [served_directions(scenario, sector) for sector in range(layout_of(scenario).sectors)]
    sizes = []
    for rows, columns, beams in scenario.beams.sub_arrays:
        check_sub_array(scenario, rows, columns)
        array = AntennaArray.planar(rows, columns)
        books = {sector: steering_codebook(array, beams, scenario.beams.bits, sector) for sector in set(sectors)}
        sizes.append(np.array([books[sector].phase_indices.reshape(beams, rows, columns) for sector in sectors]))
    return sizes


def learned_beams(scenario: Scenario, seed: int, anchors: Bools | None = None) -> list[Ints]:
    """Learn each sector's beams from the users for whom it is the strongest.

    An anchor learns from those that it would have if all but the anchors slept. A sector with too few users keeps
    its steered beams. The coverage floor keeps a beam on the directions where no training user was.
    """
    sectors, sizes = layout_of(scenario).sectors, steered_beams(scenario)
    awake = None if anchors is None else tuple(anchors.tolist())
    for among in {None, awake}:  # before the threads, which would each draw them
        _training_paths(scenario, seed, among)

    def learn(sector: int) -> None:
        codebooks = _learn_sector(scenario, seed, sector, awake if awake and awake[sector] else None)
        for size, codebook in zip(sizes, codebooks, strict=False):
            size[sector] = codebook.phase_indices.reshape(size.shape[1:])
        advance(1)

    with progress("Learning codebooks", sectors) as advance:
        map_threads(learn, range(sectors))
    return sizes


@lru_cache(maxsize=2)
def _training_paths(scenario: Scenario, seed: int, awake: tuple[bool, ...] | None) -> list[list[Paths]]:
    """Return, for each sector, its rays to the training users for whom it is the strongest that is awake."""
    sectors, wanted = layout_of(scenario).sectors, scenario.beams.users_per_sector
    links: list[list[Paths]] = [[] for _ in range(sectors)]
    for cohort in islice(training_cohorts(scenario, seed), -(-sectors * wanted // USERS_PER_COHORT)):
        server = (cohort.coupling if awake is None else cohort.coupling * np.array(awake)).argmax(axis=1)
        for sector in np.unique(server):
            own = np.flatnonzero((server == sector) & (cohort.path_gain[:, sector] > 0))
            if len(own := own[: wanted - sum(part.users for part in links[sector])]):
                links[sector].append(cohort.paths(own, np.full(len(own), sector)))
    return links


@lru_cache(maxsize=2 * MAX_SECTORS)  # policies with and without sleep share most sectors
def _learn_sector(scenario: Scenario, seed: int, sector: int, awake: tuple[bool, ...] | None) -> list[Codebook]:
    """Sweep probes once on a block that holds every sub-array, estimate the users from RSRP, and fit each size."""
    layout, settings, rng = layout_of(scenario), scenario.beams, np.random.default_rng([seed, sector])
    links = _training_paths(scenario, seed, awake)[sector]
    if sum(part.users for part in links) < 2 * max(beams for _, _, beams in settings.sub_arrays):
        return []
    paths = Paths.concatenate(links)
    most_rows, most_columns, _ = np.max(settings.sub_arrays, axis=0)
    block = AntennaArray.planar(most_rows, most_columns, element=base_element(scenario).element)
    offsets_hz = subcarrier_offsets_hz(_MEASURED_SUBCARRIERS, scenario.radio.bandwidth_hz / _MEASURED_SUBCARRIERS)
    facing = Orientation(layout.azimuth_deg[sector], layout.downtilt_deg[sector])
    radio = SimulatedRadio(ChannelSet(paths, block, scenario.radio.frequency_hz, offsets_hz, facing, USER_ARRAY), rng)
    probes = design_probes(block, settings.bits, settings.probes, rng)
    users = estimate_users(radio.measure(probes.weights), probes, rng).users
    codebooks, floor = [], CoverageFloor(sector=served_directions(scenario, sector))
    for rows, columns, beams in settings.sub_arrays:
        vectors = users.vectors.reshape(-1, most_rows, most_columns)[:, :rows, :columns].reshape(-1, rows * columns)
        bound = users.sum_rows(np.abs(vectors).sum(axis=1, dtype=float) ** 2) / (rows * columns)
        seen = Covariances(np.ascontiguousarray(vectors), users.starts, bound)
        codebooks.append(fit_beams(seen, AntennaArray.planar(rows, columns), beams, settings.bits, rng, floor=floor))
    return codebooks
