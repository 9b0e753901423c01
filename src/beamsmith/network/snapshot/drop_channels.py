"""The channels of one drop, laid out for the kernels as its users arrive."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.paths import Paths
from beamsmith.channel.response import ray_coupling, tap_starts
from beamsmith.channel.source import SKETCH_RAYS
from beamsmith.channel.squint import NEGLIGIBLE_IN_SIMULATORS_DB, Squint
from beamsmith.core.arrays import Bools, Ints, from_db
from beamsmith.core.errors import check_range
from beamsmith.core.phasors import arctan2, phasors
from beamsmith.network.links.beams import SectorCodebooks, base_element, beam_table
from beamsmith.network.links.fading import FIRST_SKETCH, MEAN_ONLY, SCRATCH_ROWS, Channels, store_sketches
from beamsmith.network.snapshot.arrivals import Arrivals, Cohort
from beamsmith.network.snapshot.detail import detail_of
from beamsmith.network.snapshot.records import by_reference, rebind

USER_ARRAY = AntennaArray.planar(1, 2)
MAX_FADED_LINKS = 400_000  # 10 kB each
_LINKS_PER_STEP = 500  # few are drawn for users who never arrive, and enough to hide the cost of a call
_MOST_USERS_PER_STEP = 48
_RESPONSES_KEPT = 1 << 14  # 35 MB at 132 PRBs
_SPARE_ROOM = 1.25  # over what the links so far suggest that the drop will need


class DropChannels:
    """A drop's channels, filled in a few users at a time as they are needed.

    `candidates[user]` are the sectors whose links have rays, strongest first; a user whom no sector reaches has
    none. `azimuth_deg` and `elevation_deg` (users, sectors) give the link's direction in each array's frame.
    `record` is `arrays`, for kernels.
    """

    def __init__(self, drop: Arrivals, codebooks: SectorCodebooks | None, anchors: Bools | None) -> None:
        scenario, sectors = drop.scenario, drop.layout.sectors
        self.drop = drop
        self.beams = beams = beam_table(scenario, codebooks)
        self.candidates: list[list[int]] = []
        self._detail = detail = detail_of(scenario, anchors)
        users, prbs = scenario.max_arrivals, scenario.radio.prbs
        links, sketches = users * detail.most_rays, users * detail.sketched
        check_range("the number of users times channel.faded_links", links, 1, MAX_FADED_LINKS)
        self.azimuth_deg, self.elevation_deg = np.empty((2, users, sectors), np.float32)
        self._links = self._sketches = 0
        offsets_hz = (np.arange(prbs) - (prbs - 1) / 2) * scenario.radio.prb_width_hz
        squint = Squint.over(offsets_hz, scenario.radio.frequency_hz, NEGLIGIBLE_IN_SIMULATORS_DB, scenario.array)
        self.arrays = Channels(
            link=np.empty((users, sectors), np.int32),
            path_gain=np.empty((users, sectors), np.float32),
            mean_entry=np.empty((users, sectors), np.int32),
            direct=np.empty((users, sectors), np.complex64),
            scatter=drop.scatter,
            first_tap=np.zeros(links + 1, np.int64),
            first_ray=np.zeros(1, np.int64),
            tap_turns=np.empty(0, np.float32),
            ray_turns=np.empty((2, 0), np.float32),
            coupling=np.empty((0, 4), np.float32),
            sketch=np.empty((sketches, 5, SKETCH_RAYS), np.float32),
            sketch_steps=np.empty((sketches, 2, SKETCH_RAYS), np.uint16),
            stretch=squint.stretch.astype(np.float32),
            node_weights=squint.weights(offsets_hz),
            number=beams.number,
            shape=beams.shape,
            first_term=beams.first_term,
            row_weights=beams.row_weights,
            column_weights=beams.column_weights,
            factors=beams.factors,
            mean_gain=beams.mean_gain,
            responses=np.empty((_RESPONSES_KEPT, 4, prbs), np.float32),
            place=np.zeros((links, beams.number.shape[1]), np.int32),
            owner=np.zeros(_RESPONSES_KEPT, np.int64),
            latest=np.array([0, -1]),
            spectra=np.empty((0, 2, prbs), np.float32),
            tap_gains=np.empty((0, 4), np.float32),
            scratch=np.empty((SCRATCH_ROWS, 0), np.float32),
            sketch_factor=np.empty((2, SKETCH_RAYS), np.float32),
        )
        self.record = by_reference(self.arrays)

    def reach(self, user: int) -> list[int]:
        """Fill in every user up to this one, and return its candidates."""
        while user >= len(self.candidates):
            number, start = divmod(len(self.candidates), self.drop.cohort_size)
            cohort = self.drop.cohort(number)
            end = min(self.drop.cohort_size, self.drop.scenario.max_arrivals - number * self.drop.cohort_size)
            step = min(max(_LINKS_PER_STEP // self._detail.strongest, 1), _MOST_USERS_PER_STEP)
            self._add_users(cohort, slice(start, min(start + step, end)))
        return self.candidates[user]

    def _add_users(self, cohort: Cohort, part: slice) -> None:
        scenario, layout, arrays, links = self.drop.scenario, self.drop.layout, self.arrays, cohort.links
        reached, coupling = cohort.path_gain[part] > 0, cohort.coupling[part]
        users = slice(len(self.candidates), len(self.candidates) + len(reached))
        arrays.path_gain[users] = cohort.path_gain[part] / scenario.radio.noise_w
        arrays.mean_entry[users] = self.beams.first_entry + cohort.mean_entries(part)
        northward = np.sin(links.zenith_rad[part]) * np.sin(links.azimuth_rad[part])
        arrays.direct[users] = (links.steady[part] * phasors(-northward / 2))[:, layout.mast]
        forward, left, up = cohort.local[:, part]
        self.azimuth_deg[users] = np.degrees(np.arctan2(left, forward))
        self.elevation_deg[users] = np.degrees(np.arcsin(up.clip(-1, 1)))

        # Mean gains see what the straight line misses: clusters that reach a user from an array that faces away.
        strength = np.where(reached, arrays.path_gain[users] * arrays.mean_gain[arrays.mean_entry[users], 0], -1)
        strength[np.arange(len(reached)), np.where(reached, coupling, -1).argmax(axis=1)] = np.inf
        order = np.argsort(-strength, axis=1, kind="stable")
        (faded, sketched), linked = self._detail.split(order), np.take_along_axis(reached, order, axis=1)
        user, rank = np.nonzero(faded & linked)
        sector = order[user, rank]
        arrays.link[users] = MEAN_ONLY
        arrays.link[users.start + user, sector] = self._links + np.arange(len(user))
        if len(user):
            self._add_rays(cohort.paths(part.start + user, sector), sector)
        self.candidates += [[] for _ in reached]
        for newcomer, candidate in zip((users.start + user).tolist(), sector.tolist(), strict=True):
            self.candidates[newcomer].append(candidate)

        user, rank = np.nonzero(sketched & linked)
        if len(user):
            sector = order[user, rank]
            arrays.link[users.start + user, sector] = FIRST_SKETCH - self._sketches - np.arange(len(user))
            self._add_sketches(cohort, part.start + user, sector)

    def _add_sketches(self, cohort: Cohort, user: Ints, sector: Ints) -> None:
        scenario, layout = self.drop.scenario, self.drop.layout
        assert cohort.links.sketches is not None
        rays = cohort.links.sketches(user, layout.mast[sector])
        field, (_, left, up) = base_element(scenario).look(
            rays.departure_zenith_rad.ravel(),
            rays.departure_azimuth_rad.ravel(),
            layout.rotations[sector].transpose(1, 2, 0),
            SKETCH_RAYS * np.arange(len(user) + 1),
            arctan2,
        )
        scale = np.sqrt(from_db(layout.offset_db[sector]) / scenario.radio.noise_w).astype(np.float32)
        field = field[0, 0].reshape(-1, SKETCH_RAYS) * scale[:, None]
        turns = rays.delay_s * -scenario.radio.prb_width_hz
        arrivals = rays.arrival_zenith_rad, rays.arrival_azimuth_rad
        store_sketches(self.record, self._sketches, rays.gain, field, turns, *arrivals, up, left)
        self._sketches += len(user)

    def _add_rays(self, paths: Paths, sector: Ints) -> None:
        scenario = self.drop.scenario
        coupling, directions = ray_coupling(
            paths, base_element(scenario), self.drop.layout.rotations[sector], USER_ARRAY
        )
        first_rays = tap_starts(paths)
        first_taps = np.searchsorted(first_rays, paths.starts)
        tap = int(self.arrays.first_tap[self._links])
        ray = int(self.arrays.first_ray[tap])
        self._make_room(first_taps, paths.starts, tap, ray)
        arrays = self.arrays
        arrays.first_tap[self._links : self._links + len(sector) + 1] = tap + first_taps
        arrays.first_ray[tap : tap + len(first_rays)] = ray + first_rays
        arrays.tap_turns[tap : tap + len(first_rays) - 1] = (
            paths.delay_s[first_rays[:-1]] * -scenario.radio.prb_width_hz
        )
        rays = slice(ray, ray + len(coupling))
        np.multiply(directions[:, :0:-1].T, 0.5, out=arrays.ray_turns[:, rays])
        np.multiply(coupling[:, :, 0].view(np.float32), scenario.radio.noise_w**-0.5, out=arrays.coupling[rays])
        self._links += len(sector)

    def _make_room(self, first_taps: Ints, first_rays: Ints, taps_held: int, rays_held: int) -> None:
        """Grow the buffers to take new links, which own these runs of taps and rays. Unwritten room costs nothing."""
        arrays, grown = self.arrays, {}
        still_to_come = _SPARE_ROOM * (len(arrays.first_tap) - 1) / (self._links + len(first_taps) - 1)
        taps, rays = taps_held + int(first_taps[-1]), rays_held + int(first_rays[-1])
        most_taps = int(np.diff(first_taps).max()) * len(arrays.stretch)
        for name, axis, held, needed, factor in (
            ("first_ray", 0, taps_held + 1, taps + 1, still_to_come),
            ("tap_turns", 0, taps_held, taps, still_to_come),
            ("ray_turns", 1, rays_held, rays, still_to_come),
            ("coupling", 0, rays_held, rays, still_to_come),
            ("spectra", 0, 0, most_taps, 1),
            ("tap_gains", 0, 0, most_taps, 1),
            ("scratch", 1, 0, int(np.diff(first_rays).max()), 1),
        ):
            old = getattr(arrays, name)
            if needed > old.shape[axis]:
                new = grown[name] = np.empty(
                    (*old.shape[:axis], int(needed * factor), *old.shape[axis + 1 :]), old.dtype
                )
                new.swapaxes(0, axis)[:held] = old.swapaxes(0, axis)[:held]
        if grown:
            arrays.latest[1] = -1  # the spectra that were held may be gone
            self.arrays = arrays._replace(**grown)
            rebind(self.record, self.arrays)
