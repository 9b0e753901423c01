"""TR 38.901 as a `LinkSource`."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from beamsmith.channel.paths import Paths
from beamsmith.channel.source import AZIMUTHS, ZENITHS, LinkSet, Sketches, nearest_copies_m
from beamsmith.channel.tr38901.clusters import draw_clusters
from beamsmith.channel.tr38901.links import GROUND_RANGE_M, draw_links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.rays import draw_paths
from beamsmith.channel.tr38901.sketches import draw_sketches
from beamsmith.channel.tr38901.tables import LOS
from beamsmith.channel.tr38901.users import Users, place_users
from beamsmith.core.arrays import Floats, Ints, squared_magnitude

_DISTANCES = 24  # steps of 30 % from 10 m to 5 km
_LINKS_PER_DISTANCE = 64
_LOG_RANGE = float(np.log(GROUND_RANGE_M[1] / GROUND_RANGE_M[0]))
_SPECTRUM_SEED = 38901  # the spectra are constants of the channel model, so no run's seed moves them
_ROUNDING_M = 0.01  # single precision must not round a distance out of the model's range
_NEPERS_PER_DB = np.float32(np.log(10) / 10)


@dataclass(frozen=True, eq=False)
class StatisticalSource:
    """Links drawn from `model`, between masts (masts, 3) and the users within `reach_m` of them.

    With several `shifts_m` (copies, 2), the layout wraps round: each user sees the nearest copy of every mast.
    A link's kind is its state (outdoors or in, with a line of sight or not) and its distance.
    """

    model: Model
    masts_m: Floats
    shifts_m: Floats
    reach_m: float
    user_height_m: float = 1.5
    indoor_share: float = 0.0

    def prepare(self, workers: int | None = None, scheduler: str | None = None) -> None:
        """Links are drawn as they are asked for."""

    def links(self, ground_m: Floats, rng: np.random.Generator, mast: int | None = None) -> LinkSet:
        users = place_users(ground_m, rng, self.indoor_share, self.user_height_m)
        masts_m = nearest_copies_m(self.masts_m if mast is None else self.masts_m[[mast]], self.shifts_m, ground_m)
        if mast is not None:  # one seed then gives every mast the same users, and links of its own
            rng = np.random.default_rng([int(rng.integers(2**63)), mast])
        squared_m2 = (masts_m[..., 0] - ground_m[:, :1]) ** 2 + (masts_m[..., 1] - ground_m[:, 1:]) ** 2
        near = squared_m2 <= min(self.reach_m + _ROUNDING_M, GROUND_RANGE_M[1] - _ROUNDING_M) ** 2
        links = draw_links(self.model, users, masts_m if len(self.shifts_m) > 1 else masts_m[0], rng, near)
        link = np.where(near, near.cumsum().reshape(near.shape) - 1, -1)

        def of_pairs(values: Floats) -> Floats:
            return np.append(values, np.zeros(1, values.dtype))[link]

        def paths(users: Ints, masts: Ints) -> Paths:
            return draw_paths(draw_clusters(links.subset(link[users, masts])))

        def sketches(users: Ints, masts: Ints) -> Sketches:
            return draw_sketches(draw_clusters(links.subset(link[users, masts])))

        distance_m = links.distance_m * np.sin(links.departure_zenith_rad)
        step = (np.log(distance_m / GROUND_RANGE_M[0]) * (_DISTANCES / _LOG_RANGE)).astype(np.int32)
        kind = (links.los + 2 * (users.depth_m > 0)[links.user]) * _DISTANCES + step.clip(0, _DISTANCES - 1)
        return LinkSet(
            positions_m=users.positions_m,
            gain=of_pairs(np.exp(links.loss_db * -_NEPERS_PER_DB)),
            zenith_rad=of_pairs(links.departure_zenith_rad),
            azimuth_rad=of_pairs(links.departure_azimuth_rad),
            steady=of_pairs((links.state == LOS) / np.sqrt(1 + np.exp(links.k_factor_db * -_NEPERS_PER_DB))),
            kind=np.append(kind, 0)[link],
            paths=paths,
            sketches=sketches,
        )

    def spectra(self, height_m: float) -> Floats:
        return _spectra(self.model, height_m, self.user_height_m, bool(self.indoor_share))


@lru_cache(maxsize=16)
def _spectra(model: Model, height_m: float, user_height_m: float, indoors: bool) -> Floats:
    """Measure the spectra on the model's own rays."""
    rng = np.random.default_rng(_SPECTRUM_SEED)
    count = _DISTANCES * _LINKS_PER_DISTANCE
    ground_m = GROUND_RANGE_M[0] * np.exp(_LOG_RANGE * (np.arange(count) + 0.5) / count)
    azimuth_rad = np.radians(rng.uniform(0, 360, count))
    east_m, north_m = ground_m * np.cos(azimuth_rad), ground_m * np.sin(azimuth_rad)
    positions_m = np.column_stack([east_m, north_m, np.full(count, user_height_m)])
    spectra = []
    for depth_m, los in [(0.0, False), (0.0, True), (1.0, False), (1.0, True)][: 2 + 2 * indoors]:
        variant, users = Model(model.environment, model.frequency_hz, los), Users(positions_m, np.full(count, depth_m))
        links = draw_links(variant, users, np.array([[0, 0, height_m]]), rng)
        paths = draw_paths(draw_clusters(links))
        link = paths.user_of_ray
        power = squared_magnitude(paths.gain[:, 0, 0] * 10 ** (links.loss_db / 20)[link]) / _LINKS_PER_DISTANCE
        zenith = np.minimum(paths.departure_zenith_rad * (ZENITHS / np.pi), ZENITHS - 1).astype(np.int64)
        turns = (paths.departure_azimuth_rad - links.departure_azimuth_rad[link]) / (2 * np.pi)
        cell = (link // _LINKS_PER_DISTANCE * ZENITHS + zenith) * AZIMUTHS + np.rint(turns * AZIMUTHS) % AZIMUTHS
        spectra.append(np.bincount(cell.astype(np.int64), power, _DISTANCES * ZENITHS * AZIMUTHS))
    return np.reshape(spectra, (-1, ZENITHS, AZIMUTHS)).astype(np.float32)
