"""A traced city as a `LinkSource`."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from beamsmith.channel.absorption import air_loss_db_per_km
from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.paths import Paths
from beamsmith.channel.raytrace.first_run import compiling_diffraction
from beamsmith.channel.raytrace.tracer import Propagation
from beamsmith.channel.source import AZIMUTHS, ZENITHS, LinkSet
from beamsmith.channel.traced.cache import ANGLES, MastJob, StoredRays, trim_cache
from beamsmith.channel.traced.ground import GridPoints, open_ground
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Floats, Ints, squared_magnitude, starts_of, take_runs
from beamsmith.core.errors import InputError
from beamsmith.core.executors import run_tasks
from beamsmith.core.progress import progress

_BUILDINGS_BEYOND_M = 100.0  # past the farthest user, because a wall there still reflects back to it
_NEPERS_PER_DB = np.float32(-np.log(10) / 20)

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True)
class Losses:
    """What a ray loses beside the tracer's fields: to the air, to foliage and bodies, and more at each wall."""

    frequency_hz: float
    margin_db: float = 0.0
    wall_db: float = 0.0

    def amplitude(self, rays: StoredRays) -> Floats:
        """Return 10^(−loss / 20) for each ray, where loss = air × length + `wall_db` × walls + `margin_db`."""
        air_db_per_s = air_loss_db_per_km(self.frequency_hz) * SPEED_OF_LIGHT_M_S / 1000
        loss_db = rays["delay_s"] * air_db_per_s + rays["walls"].astype(np.float32) * self.wall_db + self.margin_db
        return np.asarray(np.exp(loss_db * _NEPERS_PER_DB), np.float32)


@dataclass(frozen=True, eq=False)
class _TracedMast:
    """The grid point `points[i]` owns rays[starts[i]:starts[i + 1]]."""

    points: Ints
    starts: Ints
    rays: StoredRays

    def rays_to(self, points: Ints) -> tuple[Ints, StoredRays]:
        """Return the starts and the rays of these grid points. One beyond the mast's reach has none."""
        own = np.searchsorted(self.points, points)
        own[np.append(self.points, -1)[own] != points] = len(self.points)
        starts, rows = take_runs(np.append(self.starts, self.starts[-1]), own)
        return starts, np.asarray(self.rays).take(rows)


class TracedSource:
    """Each mast is traced once, for all its sectors, to every outdoor point of a grid within `reach_m` of it.

    A user is moved to the nearest such point. A mast's rays depend on no other mast, so moving one retraces one.
    A link's kind is the zenith of its strongest ray.
    """

    def __init__(
        self,
        city: CityMap,
        masts_m: Floats,
        reach_m: float,
        step_m: float,
        user_height_m: float,
        propagation: Propagation,
        losses: Losses,
    ) -> None:
        self.city, self.masts_m, self.losses = city, masts_m, losses
        self._reach_m, self._step_m = reach_m, step_m
        self._user_height_m, self._propagation = user_height_m, propagation
        self._traced: dict[int, _TracedMast] = {}

    @cached_property
    def grid(self) -> GridPoints:
        """The outdoor points that any mast is traced to."""
        ground = open_ground(self.city, self._user_height_m)
        # A step further, so that the outline of the discs, which is a polygon, cuts off no point that is in reach.
        grid = GridPoints.around(self.masts_m[:, :2], 1.01 * self._reach_m + self._step_m, self._step_m, ground)
        if not len(grid):
            raise InputError(f"a grid of {self._step_m:g} m has no outdoor point near the masts; use a smaller step")
        return grid

    def job(self, mast: int, ground_m: Floats) -> MastJob:
        """Return the work of tracing a mast to any points (points, 2), among the buildings that can matter to it."""
        foot = shapely.Point(self.masts_m[mast, :2])
        near = np.sort(self._outlines.query(foot, "dwithin", self._reach_m + _BUILDINGS_BEYOND_M))
        buildings = tuple(self.city.buildings[index] for index in near)
        return MastJob(buildings, self.masts_m[mast], ground_m, self._user_height_m, self._propagation)

    def prepare(self, workers: int | None = None, scheduler: str | None = None) -> None:
        masts = [mast for mast in range(len(self.masts_m)) if mast not in self._traced]
        if not masts:
            return
        in_reach = (self.grid.tree.query_ball_point(self.masts_m[mast, :2], self._reach_m) for mast in masts)
        points = [np.sort(np.array(indices, np.int32)) for indices in in_reach]
        jobs = [self.job(mast, self.grid.ground_m[own]) for mast, own in zip(masts, points, strict=True)]
        for mast, own, rays in zip(masts, points, traced_rays(jobs, workers, scheduler), strict=True):
            self._traced[mast] = _TracedMast(own, starts_of(np.bincount(rays["point"], minlength=len(own))), rays)

    def links(self, ground_m: Floats, rng: np.random.Generator, mast: int | None = None) -> LinkSet:
        """A link's gain is Σ |ray|² between vertical antennas. Its angles and steady share are its strongest ray's."""
        self.prepare(workers=1)
        points = self.grid.nearest(ground_m)
        traced = [self._traced[index] for index in (range(len(self.masts_m)) if mast is None else [mast])]
        starts, rays = zip(*(own.rays_to(points) for own in traced), strict=True)
        counts = np.concatenate([np.diff(own) for own in starts])
        paths = stored_paths(starts_of(counts), np.concatenate(rays), self.losses)

        link, power = paths.user_of_ray, squared_magnitude(paths.gain[:, 0, 0])
        gain, zenith_rad, azimuth_rad, strongest = np.zeros((4, paths.users), np.float32)
        gain[:] = np.bincount(link, power, paths.users)
        np.maximum.at(strongest, link, power)
        main = np.flatnonzero(power == strongest[link])
        zenith_rad[link[main]] = paths.departure_zenith_rad[main]
        azimuth_rad[link[main]] = paths.departure_azimuth_rad[main]
        steady = np.sqrt(strongest / np.where(gain > 0, gain, 1))
        gain, zenith_rad, azimuth_rad, steady = (
            values.reshape(len(traced), -1).T for values in (gain, zenith_rad, azimuth_rad, steady)
        )
        return LinkSet(
            positions_m=np.column_stack([self.grid.ground_m[points], np.full(len(points), self._user_height_m)]),
            gain=gain,
            zenith_rad=zenith_rad,
            azimuth_rad=azimuth_rad,
            steady=steady,
            kind=np.minimum(zenith_rad * (ZENITHS / np.pi), ZENITHS - 1).astype(np.int32),
            paths=lambda users, masts: paths.subset(masts * len(points) + users),
        )

    def spectra(self, height_m: float) -> Floats:
        spectra = np.zeros((ZENITHS, ZENITHS, AZIMUTHS), np.float32)
        spectra[..., 0] = np.eye(ZENITHS)
        return spectra

    @cached_property
    def _outlines(self) -> shapely.STRtree:
        return shapely.STRtree([building.outline for building in self.city.buildings])


def stored_paths(starts: Ints, rays: StoredRays, losses: Losses) -> Paths:
    """Return stored rays as the `Paths` of users who stand still."""
    gain = rays["gain"] * losses.amplitude(rays)[:, None, None]
    delay_s, *angles = (np.ascontiguousarray(rays[name]) for name in ("delay_s", *ANGLES))
    return Paths(starts, gain, delay_s, np.zeros_like(delay_s), *angles)


def traced_rays(jobs: list[MastJob], workers: int | None = None, scheduler: str | None = None) -> list[StoredRays]:
    """Return each job's rays. Those that the cache lacks are traced, and stored as they end, so a run resumes."""
    found = {index: rays for index, job in enumerate(jobs) if (rays := job.stored()) is not None}
    if missing := [index for index in range(len(jobs)) if index not in found]:
        _log.info("Tracing %d of %d masts; %d are stored from before", len(missing), len(jobs), len(found))
        bends_here = jobs[0].propagation.diffraction and scheduler is None and workers != 1
        with compiling_diffraction(bends_here), progress("Tracing masts", len(jobs), len(found)) as advance:
            for task, rays in run_tasks(MastJob.trace, [jobs[index] for index in missing], workers, scheduler):
                job = jobs[missing[task]]
                mapped = job.stored() if job.store(rays) else None
                found[missing[task]] = rays if mapped is None else mapped
                advance(1)
        trim_cache({job.path for job in jobs})
    return [found[index] for index in range(len(jobs))]
