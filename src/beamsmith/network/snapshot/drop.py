"""One drop: the users who will arrive, in order, and their channels. Every policy is run on the same ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.paths import Paths
from beamsmith.channel.response import ray_coupling, tap_starts
from beamsmith.channel.tr38901.clusters import draw_clusters
from beamsmith.channel.tr38901.links import GROUND_RANGE_M, Links, draw_links
from beamsmith.channel.tr38901.rays import draw_paths
from beamsmith.channel.tr38901.tables import LOS, MAX_CLUSTERS, RAYS_PER_CLUSTER
from beamsmith.channel.tr38901.users import place_users
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, complex_normal
from beamsmith.core.errors import check_range
from beamsmith.core.phasors import phasors
from beamsmith.network.links.beams import SectorCodebooks, base_element, beam_table, channel_model, mean_entries
from beamsmith.network.links.fading import SCATTER_SAMPLES, Channels
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.traffic import traffic_of
from beamsmith.network.snapshot.records import by_reference

USER_ARRAY = AntennaArray.planar(1, 2)
MAX_FADED_LINKS = 400_000  # 10 kB each
_MAX_RAYS, _MAX_TAPS = MAX_CLUSTERS * RAYS_PER_CLUSTER + 1, MAX_CLUSTERS + 5
_PAIRS_PER_CROWD = 1_500_000
_LINKS_PER_STEP = 160
_FURTHEST_M = GROUND_RANGE_M[1] - 0.01  # single precision must not round a distance out of the model's range
_NEPERS_PER_DB = np.float32(np.log(10) / 10)
_RESPONSES_KEPT = 1 << 14


@dataclass(frozen=True, eq=False)
class Crowd:
    """Users whose large-scale parameters are drawn together. The arrays are (users, sectors).

    `link` indexes `links`, and is −1 beyond the interference radius. `coupling` is the path gain times the element's
    gain along the straight line, whose direction in each array's frame is `local` (3, users, sectors).
    """

    links: Links
    link: Ints
    path_gain: Floats
    coupling: Floats
    local: Floats

    def paths(self, users: Ints, sectors: Ints) -> Paths:
        """Return these links' rays, which are the same whenever they are asked for."""
        return draw_paths(draw_clusters(self.links.subset(self.link[users, sectors])))


class Drop:
    """Drop number `index` of a seed. Drops for `training` never coincide with the others."""

    def __init__(self, scenario: Scenario, seed: int, index: int, training: bool = False) -> None:
        self.scenario = scenario
        self.layout = layout_of(scenario)
        self._key = seed, int(training), index
        self._crowds: dict[int, Crowd] = {}
        self._views: dict[tuple[SectorCodebooks | None, bytes | None], DropChannels] = {}

    @cached_property
    def crowd_size(self) -> int:
        """Enough users for nearly every drop, so that shadowing is correlated among all of them."""
        likely = self.scenario.traffic.offered_users or self.scenario.max_arrivals // 4
        return max(min(likely, _PAIRS_PER_CROWD // self.layout.sectors), 1)

    @cached_property
    def scatter(self) -> Complexes:
        """The fading of the links that have no rays."""
        rng = np.random.default_rng(np.random.SeedSequence(self._key).spawn(1)[0])
        return complex_normal(rng, (SCATTER_SAMPLES, 2)).astype(np.complex64)

    def crowd(self, number: int = 0) -> Crowd:
        """Return the users who arrive from `number` × `crowd_size` on."""
        if number not in self._crowds:
            self._crowds[number] = self._draw_crowd(np.random.default_rng([*self._key, number]))
        return self._crowds[number]

    def positions_m(self, users: int) -> Floats:
        """Return where the first `users` arrivals stand, (users, 3)."""
        crowds = map(self.crowd, range(users // self.crowd_size + 1))
        return np.concatenate([crowd.links.users.positions_m for crowd in crowds])[:users]

    def channels(self, codebooks: SectorCodebooks | None = None, anchors: Bools | None = None) -> "DropChannels":
        """Return the channels for a policy with these codebooks, and these sectors that never sleep."""
        key = codebooks, None if anchors is None else anchors.tobytes()
        if key not in self._views:
            self._views[key] = DropChannels(self, codebooks, anchors)
        return self._views[key]

    def forget_channels(self) -> None:
        """Free the channels at once. They refer back to the drop, so they would otherwise wait to be collected."""
        self._views.clear()

    def _draw_crowd(self, rng: np.random.Generator) -> Crowd:
        scenario, layout = self.scenario, self.layout
        ground_m = traffic_of(scenario).draw(self.crowd_size, rng)
        users = place_users(ground_m, rng, scenario.traffic.indoor_share, scenario.traffic.user_height_m)
        masts_m = layout.nearest_masts_m(ground_m)
        squared_m2 = (masts_m[..., 0] - ground_m[:, :1]) ** 2 + (masts_m[..., 1] - ground_m[:, 1:]) ** 2
        near = squared_m2 <= min(scenario.channel.interference_radius_m + 0.01, _FURTHEST_M) ** 2
        links = draw_links(
            channel_model(scenario), users, masts_m if scenario.layout.wrap_around else masts_m[0], rng, near
        )
        link = np.where(near, near.cumsum().reshape(near.shape) - 1, -1)[:, layout.mast]
        path_gain = np.exp(links.loss_db * -_NEPERS_PER_DB)[link] * (link >= 0)
        rotations = np.moveaxis(layout.rotations, 0, -1)[:, :, None].astype(np.float32)
        angles = links.departure_zenith_rad[link], links.departure_azimuth_rad[link]
        field, local = base_element(scenario).look(*angles, rotations)
        return Crowd(links, link, path_gain, path_gain * (field[0, 0] ** 2 + field[0, 1] ** 2), local)


class DropChannels:
    """A drop's channels, filled in a few users at a time as they are needed.

    `candidates[user]` are the sectors whose links have rays, strongest first. `azimuth_deg` and `elevation_deg`
    (users, candidates) give the user's direction in each of their frames. `record` is `arrays`, for kernels.
    """

    def __init__(self, drop: Drop, codebooks: SectorCodebooks | None, anchors: Bools | None) -> None:
        scenario, sectors = drop.scenario, drop.layout.sectors
        self.drop, self.anchors = drop, anchors
        self.beams = beams = beam_table(scenario, codebooks)
        self.candidates: list[list[int]] = []
        self._strongest = min(scenario.channel.links_with_rays, sectors)
        users, prbs = scenario.max_arrivals, scenario.radio.prbs
        links = users * min(self._strongest * (1 if anchors is None else 2), sectors)
        check_range("the number of users times channel.faded_links", links, 1, MAX_FADED_LINKS)
        self.azimuth_deg, self.elevation_deg = np.empty((2, users, sectors), np.float32)
        self._links = 0
        self.arrays = Channels(
            link=np.empty((users, sectors), np.int32),
            path_gain=np.empty((users, sectors), np.float32),
            mean_entry=np.empty((users, sectors), np.int32),
            direct=np.empty((users, sectors), np.complex64),
            scatter=drop.scatter,
            first_tap=np.zeros(links + 1, np.int64),
            first_ray=np.zeros(links * _MAX_TAPS + 1, np.int64),
            tap_turns=np.empty(links * _MAX_TAPS, np.float32),
            ray_turns=np.empty((2, links * _MAX_RAYS), np.float32),
            coupling=np.empty((links * _MAX_RAYS, 4), np.float32),
            number=beams.number,
            shape=beams.shape,
            first_term=beams.first_term,
            row_weights=beams.row_weights,
            column_weights=beams.column_weights,
            mean_gain=beams.mean_gain,
            responses=np.empty((_RESPONSES_KEPT, 4, prbs), np.float32),
            place=np.zeros((links, beams.number.shape[1]), np.int32),
            owner=np.zeros(_RESPONSES_KEPT, np.int64),
            latest=np.array([0, -1]),
            spectrum=np.empty((2, _MAX_TAPS * prbs), np.float32),
            scratch=np.empty((10, _MAX_RAYS), np.float32),
        )
        self.record = by_reference(self.arrays)

    def reach(self, user: int) -> list[int]:
        """Fill in every user up to this one, and return its candidates."""
        while user >= len(self.candidates):
            number, start = divmod(len(self.candidates), self.drop.crowd_size)
            crowd = self.drop.crowd(number)
            end = min(self.drop.crowd_size, self.drop.scenario.max_arrivals - number * self.drop.crowd_size)
            self._add_users(crowd, slice(start, min(start + max(_LINKS_PER_STEP // self._strongest, 1), end)))
        return self.candidates[user]

    def _add_users(self, crowd: Crowd, part: slice) -> None:
        scenario, layout, arrays, links = self.drop.scenario, self.drop.layout, self.arrays, crowd.links
        link, coupling = crowd.link[part], crowd.coupling[part]
        users = slice(len(self.candidates), len(self.candidates) + len(link))
        nearby = slice(int(link[link >= 0].min()), int(link.max()) + 1)
        own_links, own = links.subset(nearby), (link - nearby.start).clip(0)
        arrays.path_gain[users] = crowd.path_gain[part] / scenario.radio.noise_w
        arrays.mean_entry[users] = self.beams.first_entry + mean_entries(own_links, own, layout.azimuth_deg)
        northward = np.sin(own_links.departure_zenith_rad) * np.sin(own_links.departure_azimuth_rad)
        steady = (own_links.state == LOS) / np.sqrt(1 + np.exp(own_links.k_factor_db * -_NEPERS_PER_DB))
        arrays.direct[users] = (steady * phasors(-northward / 2))[own]
        forward, left, up = crowd.local[:, part]
        self.azimuth_deg[users] = np.degrees(np.arctan2(left, forward))
        self.elevation_deg[users] = np.degrees(np.arcsin(up.clip(-1, 1)))

        # Mean gains see what the straight line misses: clusters that reach a user from an array that faces away.
        strength = np.where(link >= 0, arrays.path_gain[users] * arrays.mean_gain[arrays.mean_entry[users], 0], -1)
        strength[np.arange(len(link)), np.where(link >= 0, coupling, -1).argmax(axis=1)] = np.inf
        order = np.argsort(-strength, axis=1, kind="stable")
        faded = np.broadcast_to(np.arange(layout.sectors) < self._strongest, order.shape)
        if self.anchors is not None:
            faded = faded | self.anchors[order] & (self.anchors[order].cumsum(axis=1) <= self._strongest)
        user, rank = np.nonzero(faded & (np.take_along_axis(link, order, axis=1) >= 0))
        sector = order[user, rank]
        arrays.link[users] = -1
        arrays.link[users.start + user, sector] = self._links + np.arange(len(user))
        self._add_rays(crowd.paths(part.start + user, sector), sector)
        self.candidates += [[] for _ in link]
        for newcomer, candidate in zip((users.start + user).tolist(), sector.tolist(), strict=True):
            self.candidates[newcomer].append(candidate)

    def _add_rays(self, paths: Paths, sector: Ints) -> None:
        scenario, arrays = self.drop.scenario, self.arrays
        coupling, directions = ray_coupling(
            paths, base_element(scenario), self.drop.layout.rotations[sector], USER_ARRAY
        )
        first_rays = tap_starts(paths)
        tap = arrays.first_tap[self._links]
        ray = arrays.first_ray[tap]
        arrays.first_tap[self._links : self._links + len(sector) + 1] = tap + np.searchsorted(first_rays, paths.starts)
        arrays.first_ray[tap : tap + len(first_rays)] = ray + first_rays
        arrays.tap_turns[tap : tap + len(first_rays) - 1] = (
            paths.delay_s[first_rays[:-1]] * -scenario.radio.prb_width_hz
        )
        rays = slice(ray, ray + len(coupling))
        np.multiply(directions[:, :0:-1].T, 0.5, out=arrays.ray_turns[:, rays])
        np.multiply(coupling[:, :, 0].view(np.float32), scenario.radio.noise_w**-0.5, out=arrays.coupling[rays])
        self._links += len(sector)
