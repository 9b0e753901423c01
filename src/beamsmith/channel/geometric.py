"""A seeded multipath site for demonstrations and tests: quick, spatially consistent, and a model of no real place."""

from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.antenna.geometry import angles_rad
from beamsmith.channel.channel_set import MAX_USERS, ChannelSet, SiteMap, subcarrier_offsets_hz
from beamsmith.channel.geometric_layout import UserDensity, crossings, place_buildings, sector_points
from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Bools, Complexes, Floats, complex_normal, from_db, starts_of
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import check_range

MAST_HEIGHT_M = 10.0
USER_HEIGHT_M = 1.5
_OBSTACLE_AMPLITUDE = 10 ** (-25 / 20)  # a building or foliage in the way costs 25 dB
_WALL_PERMITTIVITY = 5.24  # concrete, ITU-R P.2040 Table 3
_CROSS_POLAR_AMPLITUDE = 10 ** (-10 / 20)
_VISITORS = 1000  # the plan is drawn for these, so that it does not depend on the number of users
_DIRECT = np.diag([1.0, -1.0])  # TR 38.901 eq. 7.5-29


@dataclass(frozen=True, eq=False)
class _Surroundings:
    """Points on the ground are complex, east + j north."""

    buildings: Complexes
    scatterers: Complexes
    scatterer_heights_m: Floats
    scattering_m: Complexes  # (scatterers, 2, 2), the root of the radar cross-section over 4π
    foliage_waves_per_m: Complexes
    foliage_phases_rad: Floats

    def foliage(self, users: Complexes) -> Floats:
        """A smooth random field, high where the direct ray is most likely to be obstructed."""
        phases = (users[:, None] * self.foliage_waves_per_m).real + self.foliage_phases_rad
        return np.asarray(np.cos(phases).sum(axis=1))


def geometric_site(
    array: AntennaArray,
    users: int,
    rng: np.random.Generator,
    *,
    los_share: float = 0.7,
    buildings: int = 14,
    scatterers: int = 12,
    scatterer_dbsm: float = 20.0,
    rays: int = 8,
    radius_m: float = 100.0,
    speed_m_s: float = 0.0,
    frequency_hz: float = 28e9,
    subcarriers: int = 127,
    user_array: AntennaArray = SINGLE_ANTENNA,
) -> ChannelSet:
    """Draw a site in front of a 10 m mast that faces east, with users on streets and at hot spots.

    Each user keeps its `rays` strongest of: the direct ray, λ/(4πd); one mirror image in each wall, times Fresnel's
    coefficient; and one ray from each point scatterer, λ√(σ/4π)/(4π d₁d₂), with σ spread around `scatterer_dbsm`.
    Each obstacle costs a ray 25 dB. Buildings, then foliage, hide the mast from all but about `los_share` of the users.
    More and larger scatterers make the multipath richer. `speed_m_s` sets the Doppler shifts.
    One seed gives one place, whatever the array and the number of users.
    """
    check_range("the number of users", users, 1, MAX_USERS)
    check_range("the share of users in line of sight", los_share, 0, 1)
    check_range("the number of buildings", buildings, 0, 100)
    check_range("the number of scatterers", scatterers, 0, 200)
    check_range("the number of rays per user", rays, 1, 100)
    check_range("the site's radius in metres", radius_m, 20, 2000)
    check_range("the frequency in Hz", frequency_hz, 1e8, 1e12)
    density = UserDensity.draw(radius_m, rng)
    visitors, _ = density.users(_VISITORS, rng)
    outlines = place_buildings(buildings, visitors, los_share, radius_m, rng)
    cross_sections_m2 = from_db(rng.normal(scatterer_dbsm, 4, (scatterers, 1, 1)))
    mixing = np.where(np.eye(2), 1, _CROSS_POLAR_AMPLITUDE) * np.exp(2j * np.pi * rng.random((scatterers, 2, 2)))
    site = _Surroundings(
        outlines,
        sector_points(scatterers, radius_m, rng, half_width_deg=70),
        rng.uniform(2, 15, scatterers),
        np.sqrt(cross_sections_m2 / (4 * np.pi)) * mixing,
        complex_normal(rng, (12,)) * 15 / radius_m,
        rng.uniform(0, 2 * np.pi, 12),
    )
    in_sight = visitors[crossings(outlines, 0j, visitors) == 0]
    thickest = np.concatenate([[-np.inf], np.sort(site.foliage(in_sight))[1:], [np.inf]])
    clear_below = thickest[min(round(los_share * _VISITORS), len(in_sight))] if los_share else -np.inf

    ground, headings = density.users(users, rng)
    under_foliage = site.foliage(ground) >= clear_below
    wavelength_m = SPEED_OF_LIGHT_M_S / frequency_hz

    def trace(part: slice) -> Paths:
        return _paths(site, ground[part], under_foliage[part], speed_m_s * headings[part], wavelength_m, rays)

    return ChannelSet(
        Paths.concatenate(map_threads(trace, chunks(users, 2048))),
        array,
        frequency_hz,
        subcarrier_offsets_hz(subcarriers),
        user_array=user_array,
        positions_m=_vectors(ground, USER_HEIGHT_M),
        los=~under_foliage & (crossings(outlines, 0j, ground) == 0),
        site_map=SiteMap(np.array([0, 0, MAST_HEIGHT_M]), tuple(_vectors(outlines, 0.0)[..., :2])),
    )


def _vectors(ground: Complexes, height_m: Floats | float) -> Floats:
    return np.stack(np.broadcast_arrays(ground.real, ground.imag, height_m), axis=-1)


def _through(site: _Surroundings, via: Complexes, users: Complexes) -> Floats:
    """The amplitude left after the buildings between the mast, `via` and the users."""
    return np.asarray(
        _OBSTACLE_AMPLITUDE ** (crossings(site.buildings, 0j, via) + crossings(site.buildings, via, users))
    )


def _reflections(site: _Surroundings, users: Complexes) -> tuple[Complexes, Floats, Complexes]:
    """Return the points (users, walls) where rays meet each wall, their heights, and their gains times distance."""
    corners = site.buildings.ravel()
    walls = np.roll(site.buildings, -1, axis=1).ravel() - corners
    lit = (-corners / walls).imag < 0
    corners, walls = corners[lit], walls[lit]
    # In a wall's own frame it runs from 0 to 1, and the outside is below it.
    image, local = (-corners / walls).conj(), (users[:, None] - corners) / walls
    share = image.imag / (image.imag + abs(local.imag))
    along = (image + share * (local - image)).real
    points = corners + along * walls
    user, wall = np.nonzero((local.imag < 0) & (along > 0) & (along < 1))
    cosine = abs(np.sin(np.angle((local - image)[user, wall])))
    root, scaled = np.sqrt(_WALL_PERMITTIVITY - 1 + cosine**2), _WALL_PERMITTIVITY * cosine
    through = _through(site, points[user, wall], users[user])
    gains = np.zeros((*points.shape, 2, 2), complex)
    gains[user, wall, 0, 0] = through * (cosine - root) / (cosine + root)
    gains[user, wall, 1, 1] = through * (root - scaled) / (root + scaled)
    return points, MAST_HEIGHT_M + share * (USER_HEIGHT_M - MAST_HEIGHT_M), gains


def _paths(
    site: _Surroundings, users: Complexes, under_foliage: Bools, velocities: Complexes, wavelength_m: float, rays: int
) -> Paths:
    """Every ray goes by way of one point. For the direct ray, that is its middle."""
    shape = (len(users), len(site.scatterers))
    wall_points, wall_heights_m, wall_gains = _reflections(site, users)
    via = np.concatenate(
        [
            _vectors(users[:, None] / 2, (MAST_HEIGHT_M + USER_HEIGHT_M) / 2),
            _vectors(wall_points, wall_heights_m),
            _vectors(np.broadcast_to(site.scatterers, shape), site.scatterer_heights_m),
        ],
        axis=1,
    )
    outward, backward = via - [0, 0, MAST_HEIGHT_M], via - _vectors(users, USER_HEIGHT_M)[:, None]
    first_m, second_m = np.linalg.norm(outward, axis=2), np.linalg.norm(backward, axis=2)
    direct = _OBSTACLE_AMPLITUDE ** (crossings(site.buildings, 0j, users) + under_foliage)
    # A scatterer's wave spreads afresh, as 1/(d₁d₂). Close to it that would exceed a mirror's 1/(d₁ + d₂).
    spreading = (1 / first_m + 1 / second_m)[:, via.shape[1] - shape[1] :]
    scattered = np.minimum(spreading, 0.7 / abs(site.scattering_m[:, 0, 0]))
    scattered = scattered * _through(site, site.scatterers, users[:, None])
    gains = np.concatenate(
        [direct[:, None, None, None] * _DIRECT, wall_gains, scattered[..., None, None] * site.scattering_m], axis=1
    )
    length_m = first_m + second_m
    strength = abs(gains[..., 0, 0]) / length_m
    ranked = np.argsort(-strength, axis=1)[:, :rays]
    exists = np.take_along_axis(strength, ranked, axis=1) > 0
    kept = np.nonzero(exists)[0], ranked[exists]
    length_m, backward = length_m[kept], backward[kept]
    carrier = wavelength_m / (4 * np.pi * length_m) * np.exp(-2j * np.pi * length_m / wavelength_m)
    closing_m_s = (_vectors(velocities[kept[0]], 0.0) * backward).sum(axis=1) / second_m[kept]
    return Paths(
        starts_of(exists.sum(axis=1)),
        gains[kept] * carrier[:, None, None],
        length_m / SPEED_OF_LIGHT_M_S,
        closing_m_s / wavelength_m,
        *angles_rad(outward[kept]),
        *angles_rad(backward),
    )
