"""Stage 1: line of sight, losses and correlated spreads (TR 38.901 V16.1.0 §7.5, steps 1 to 4)."""

from dataclasses import dataclass, fields, replace
from functools import cache
from math import log, radians
from typing import Self

import numpy as np

from beamsmith.channel.tr38901 import streams
from beamsmith.channel.tr38901.environments import Geometry
from beamsmith.channel.tr38901.fields import correlate
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.tables import INDOOR, LOS, NLOS, PARAMETERS
from beamsmith.channel.tr38901.users import Users, check_extremes, penetration_loss_db
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError, check_range

MAX_LINKS = 10_000_000
GROUND_RANGE_M = (10, 5000)
_MAX_ZENITH_SPREAD_RAD, _MAX_AZIMUTH_SPREAD_RAD = radians(52), radians(104)
# Users on different floors are independent, so floors are set this many times further apart.
_FLOOR_STRETCH = 100.0


@dataclass(frozen=True, eq=False)
class Links:
    """Links between sites and users. The last axis of every array runs over the links.

    `state` is the column of Table 7.5-6: 0 for LOS, 1 for NLOS, 2 for indoors, where `los` describes the outdoor part.
    `loss_db` is `path_loss_db`, less `shadow_gain_db`, plus the loss through walls. The departure angles are those of
    the straight line. `spreads_rad` (4, links) holds ZSD, ASD, ZSA and ASA. `k_factor_db` counts only in state 0.
    """

    model: Model
    users: Users
    user: Ints
    site: Ints
    seed: Ints
    state: Ints
    los: Bools
    distance_m: Floats
    path_loss_db: Floats
    shadow_gain_db: Floats
    loss_db: Floats
    departure_zenith_rad: Floats
    departure_azimuth_rad: Floats
    k_factor_db: Floats
    delay_spread_s: Floats
    spreads_rad: Floats
    median_zsd_rad: Floats
    zod_offset_rad: Floats

    def __len__(self) -> int:
        return len(self.user)

    def subset(self, links: Ints | Bools | slice) -> Self:
        """Return these links, in this order."""
        chosen = np.arange(len(self))[links]
        return replace(self, **{item.name: getattr(self, item.name).take(chosen, -1) for item in fields(self)[2:]})


def draw_links(
    model: Model, users: Users, sites_m: Floats, rng: np.random.Generator, wanted: Bools | None = None
) -> Links:
    """Draw the link from every site to every user, or only those `wanted` (users, sites), ordered by user.

    `sites_m` is (sites, 3), or (users, sites, 3) where wrap-around shows each user its own image of a site.
    Sectors on one mast share one link. Ground distances must lie between 10 m and 5 km (Table 7.4.1-1).
    """
    if sites_m.ndim < 2 or sites_m.shape[-1] != 3 or sites_m.shape[:-2] not in ((), (len(users),)):
        raise InputError(f"site positions must be shaped (sites, 3) or (users, sites, 3), not {sites_m.shape}")
    shape = len(users), sites_m.shape[-2]
    if wanted is not None and wanted.shape != shape:
        raise InputError(f"`wanted` must have shape {shape}, not {wanted.shape}")
    check_range("the number of links", shape[0] * shape[1] if wanted is None else int(wanted.sum()), 0, MAX_LINKS)
    pairs = np.arange(shape[0] * shape[1]) if wanted is None else np.flatnonzero(wanted)
    user = pairs // max(shape[1], 1)
    site = pairs - user * shape[1]
    geometry, zenith_rad, azimuth_rad = _measure(model, users, user, sites_m, site if sites_m.ndim == 2 else pairs)

    formulas, depth_m = model.formulas, users.depth_m.astype(np.float32)[user]
    chance = rng.random(len(user), np.float32)  # drawn even when forced, so that variants share all other draws
    if model.los is None:
        los = chance < formulas.los_probability(geometry.ground_m - depth_m, geometry.user_height_m)
    else:
        los = np.full(len(user), model.los)
    state = np.where(depth_m > 0, INDOOR, np.where(los, LOS, NLOS))
    path_loss_db = formulas.path_loss_db(geometry, los, model.frequency_ghz, formulas.clutter_height_m(geometry, rng))
    walls_db = penetration_loss_db(users, model.frequency_ghz, rng).astype(np.float32)[user]

    seed = rng.integers(2**64, size=len(user), dtype=np.uint64)
    link_of = np.full(shape, -1, np.int32)
    link_of.ravel()[pairs] = np.arange(len(pairs))
    shadow_db, k_factor_db, ds, asd, asa, zsd, zsa = _draw_parameters(model, users, link_of, seed, state)
    if not model.tabled_indoor_shadowing and depth_m.any():
        stds_db = np.array([column.normals["SF"][1] for column in model.columns], np.float32)
        shadow_db *= stds_db[np.where(los, LOS, NLOS)] / stds_db[state]
    zsd_mean, zsd_std, zod_offset_deg = formulas.departure_zenith(geometry, los, model.frequency_ghz)
    spreads_rad = radians(1) * np.exp(log(10) * np.stack([zsd_mean + zsd_std * zsd, asd, zsa, asa]))
    limits_rad = np.array([[_MAX_ZENITH_SPREAD_RAD], [_MAX_AZIMUTH_SPREAD_RAD]] * 2, np.float32)
    return Links(
        model=model,
        users=users,
        user=user,
        site=site,
        seed=seed,
        state=state,
        los=los,
        distance_m=geometry.distance_m,
        path_loss_db=path_loss_db,
        shadow_gain_db=shadow_db,
        loss_db=path_loss_db - shadow_db + walls_db,
        departure_zenith_rad=zenith_rad,
        departure_azimuth_rad=azimuth_rad,
        k_factor_db=k_factor_db,
        delay_spread_s=np.exp(log(10) * ds),
        spreads_rad=np.minimum(spreads_rad, limits_rad),
        median_zsd_rad=radians(1) * np.exp(log(10) * zsd_mean),
        zod_offset_rad=radians(1) * zod_offset_deg,
    )


def _measure(model: Model, users: Users, user: Ints, sites_m: Floats, row: Ints) -> tuple[Geometry, Floats, Floats]:
    """Return each link's geometry, and the zenith and azimuth of its straight line."""
    user_m, site_m = users.positions_m.take(user, axis=0).T, sites_m.reshape(-1, 3).take(row, axis=0).T
    east_m, north_m, up_m = ((user_m[axis] - site_m[axis]).astype(np.float32) for axis in range(3))
    geometry = Geometry(np.sqrt(east_m**2 + north_m**2), site_m[2].astype(np.float32), user_m[2].astype(np.float32))
    name = "a user's ground distance from a mast in metres (TR 38.901 Table 7.4.1-1)"
    check_extremes(name, geometry.ground_m, *GROUND_RANGE_M)
    name = f"the height in metres of a TR 38.901 {model.environment} mast"
    check_extremes(name, geometry.mast_height_m, *model.formulas.mast_range_m)
    return geometry, np.arctan2(geometry.ground_m, up_m), np.arctan2(north_m, east_m)


@cache
def _statistics(model: Model, state: int) -> tuple[Floats, Floats, Floats]:
    """Return the means (7, 1), the Cholesky factor of the covariance (7, 7) and the correlation distances (7,)."""
    column = model.columns[state]
    mean, std = np.array([column.normals.get(name, (0, 1)) for name in PARAMETERS], np.float32).T[:, :, None]
    distances_m = np.array([column.correlation_distances_m.get(name, 0) for name in PARAMETERS])
    return mean, std * np.linalg.cholesky(column.correlation_matrix).astype(np.float32), distances_m


def _draw_parameters(model: Model, users: Users, link_of: Ints, seed: Ints, state: Ints) -> Floats:
    """Return SF, K and the log10 spreads (7, links), but for ZSD, which is left as a standard normal (step 4)."""
    parameters = np.empty((len(PARAMETERS), len(seed)), np.float32)
    points_m = users.positions_m * np.array([1, 1, _FLOOR_STRETCH])
    for column in (LOS, NLOS, INDOOR):
        if not len(members := np.flatnonzero(state == column)):
            continue
        mean, factor, distances_m = _statistics(model, column)
        field = streams.normals(seed, streams.LARGE_SCALE + 4 * column, 8)[: len(PARAMETERS)]
        alike = (users.depth_m > 0) == (column == INDOOR)
        correlate(field, distances_m, points_m[alike], link_of[alike])
        for row, values in zip(parameters, mean + np.einsum("ij,jl->il", factor, field.take(members, 1)), strict=True):
            row[members] = values
    return parameters
