"""3GPP's two calibration scenarios for UMa at 30 GHz (TR 38.901 V16.1.0 Tables 7.8-1 and 7.8-2)."""

import numpy as np

from beamsmith.antenna.array import CROSSED, AntennaArray
from beamsmith.antenna.elements import element_pattern
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.channel.response import ray_coupling
from beamsmith.channel.tr38901.clusters import Clusters
from beamsmith.channel.tr38901.links import Links, draw_links
from beamsmith.channel.tr38901.model import Model
from beamsmith.channel.tr38901.rays import draw_paths
from beamsmith.channel.tr38901.spreads import realised_spreads, wrapped_spread_rad
from beamsmith.channel.tr38901.users import place_users
from beamsmith.core.arrays import Floats, from_db, squared_magnitude, to_db
from beamsmith.core.compiled import chunks
from beamsmith.core.phasors import phasors

MODEL = Model("uma", 30e9)
SITES = 19
SECTORS = tuple(Orientation(azimuth_deg) for azimuth_deg in (30, 150, 270))
_SITE_SPACING_M = 500.0
_INDOOR_SHARE = 0.8
_TILT = unit_vectors(np.radians(102), 0)
_POWER_OVER_NOISE_DB = 35 - (-174 + 80 + 9)  # 35 dBm; thermal noise in 100 MHz, with a 9 dB noise figure
_ELEMENT = element_pattern("tr38901")


def _nearest_images(users: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Drop users evenly over the 19 cells. Return them, and the nearest image of each site (users, sites).

    Ground positions are complex numbers here, so that a turn by 60° is a product.
    """
    turns = np.exp(1j * np.pi / 3 * np.arange(6))
    step = _SITE_SPACING_M * np.exp(1j * np.pi / 6)  # so that each sector faces a neighbouring site
    sites = step * np.concatenate([[0], turns, 2 * turns, (1 + turns[1]) * turns])
    copies = step * np.concatenate([[0], (3 + 2 * turns[1]) * turns])
    ground = rng.uniform(-300, 300, (4 * users + 100, 2)).view(complex)[:, 0]
    inside = (np.abs(ground[:, None] - sites).argmin(axis=1) == 0) & (np.abs(ground) >= MODEL.formulas.nearest_user_m)
    ground = ground[inside][:users] + rng.choice(sites, users)
    images = sites[:, None] + copies
    nearest = np.abs(images - ground[:, None, None]).argmin(axis=2)
    return ground, images[np.arange(SITES), nearest]


def calibration_links(users: int, rng: np.random.Generator, model: Model = MODEL) -> Links:
    """Drop users among 19 sites 500 m apart, with wrap-around, 80 % of them indoors."""
    ground, sites = _nearest_images(users, rng)
    placed = place_users(np.column_stack([ground.real, ground.imag]), rng, _INDOOR_SHARE)
    sites_m = np.stack([sites.real, sites.imag, np.full(sites.shape, MODEL.formulas.mast_height_m)], axis=-1)
    return draw_links(model, placed, sites_m, rng)


def _tilted_gain(array: AntennaArray, directions: Floats) -> Floats:
    """Return the array gain (rays,) of a beam tilted 12° down, for directions (3, rays) in the array's frame."""
    turns = array.positions_wavelengths.astype(np.float32) @ (directions - _TILT.astype(np.float32)[:, None])
    return squared_magnitude(phasors(turns).sum(axis=0)) / array.elements


def _serving_and_rest(gain: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(gain.reshape(-1, SITES * len(SECTORS)), axis=1)
    return ordered[:, -1], ordered[:, :-1].sum(axis=1)


def large_scale_calibration(links: Links) -> dict[str, Floats]:
    """Return each user's coupling gain, SINR and SIR in dB, from a column of ten elements without fading (§7.8.1)."""
    column, gain = AntennaArray.planar(10, 1, element=_ELEMENT), np.empty((len(links), len(SECTORS)))
    for index, sector in enumerate(SECTORS):
        field, directions = column.look(links.departure_zenith_rad, links.departure_azimuth_rad, sector.rotation)
        gain[:, index] = (field**2).sum(axis=(0, 1)) * _tilted_gain(column, directions)
    serving, rest = _serving_and_rest(gain * from_db(-links.loss_db.astype(float))[:, None])
    return {
        "coupling_gain": to_db(serving),
        "geometry_sinr": to_db(serving / (rest + from_db(-_POWER_OVER_NOISE_DB))),
        "geometry_sir": to_db(serving / rest),
    }


def full_calibration(clusters: Clusters, rng: np.random.Generator) -> dict[str, Floats]:
    """Return each user's coupling gain and SIR in dB, and the spreads of its serving link (§7.8.2, configuration 1).

    Power is that of port 0, the +45° elements of one 4 × 4 panel. It is summed over the rays and averaged over the
    user's V and H antennas (TR 36.873 eq. 8.1-1). Users face anywhere, tilted by 90°. Angle spreads follow TR 25.996.
    """
    links = clusters.links
    panel = AntennaArray.planar(4, 4, element=_ELEMENT, slants_deg=CROSSED[:1])
    handset = AntennaArray.planar(1, 1, slants_deg=(0.0, 90.0))
    facing = np.array([Orientation(azimuth, 90).rotation for azimuth in rng.uniform(0, 360, len(links.users))])
    gain = np.empty((len(links), len(SECTORS)))
    for part in chunks(len(links), 200):
        paths = draw_paths(clusters.subset(part))
        for index, sector in enumerate(SECTORS):
            coupling, directions = ray_coupling(paths, panel, sector, handset, facing[links.user[part]])
            power = squared_magnitude(coupling[:, :, 0]) @ np.full(2, 0.5, np.float32)
            power *= _tilted_gain(panel, directions.T)
            gain[part, index] = np.add.reduceat(power, paths.starts[:-1])
    serving, rest = _serving_and_rest(gain)
    site = gain.reshape(len(serving), -1).argmax(axis=1) // len(SECTORS)
    spreads = realised_spreads(draw_paths(clusters.subset(SITES * np.arange(len(serving)) + site)), wrapped_spread_rad)
    return {"coupling_gain": to_db(serving), "wideband_sir": to_db(serving / rest), **spreads}
