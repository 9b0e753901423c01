"""What UMa and UMi each make of a link's geometry (TR 38.901 V16.1.0 §7.4, and Tables 7.5-7 and 7.5-8)."""

from dataclasses import dataclass
from math import log10
from typing import Protocol

import numpy as np

from beamsmith.channel.tr38901.tables import Column, uma_columns, umi_columns
from beamsmith.core.arrays import SPEED_OF_LIGHT_M_S, Bools, Floats


@dataclass(frozen=True, eq=False)
class Geometry:
    """Per link: the distance along the ground, and the heights of both ends."""

    ground_m: Floats
    mast_height_m: Floats
    user_height_m: Floats

    @property
    def distance_m(self) -> Floats:
        return np.asarray(np.sqrt(self.ground_m**2 + (self.mast_height_m - self.user_height_m) ** 2))


class Environment(Protocol):
    """The formulas of one scenario of the standard."""

    mast_height_m: float
    mast_range_m: tuple[float, float]
    nearest_user_m: float  # Table 7.2-1

    def columns(self, frequency_ghz: float) -> tuple[Column, Column, Column]:
        """Table 7.5-6."""

    def los_probability(self, outdoor_m: Floats, user_height_m: Floats) -> Floats:
        """Table 7.4.2-1, for the part of the ground distance that lies outdoors."""

    def clutter_height_m(self, link: Geometry, rng: np.random.Generator) -> Floats | float:
        """Draw the effective height of the environment, h_E (Table 7.4.1-1, note 1)."""

    def path_loss_db(self, link: Geometry, los: Bools, frequency_ghz: float, clutter_m: Floats | float) -> Floats:
        """Table 7.4.1-1."""

    def departure_zenith(self, link: Geometry, los: Bools, frequency_ghz: float) -> tuple[Floats, Floats, Floats]:
        """Return the mean and the standard deviation of log10(ZSD / 1°), and the ZOD offset in degrees."""


def _street_los_probability(outdoor_m: Floats, decay_m: float) -> Floats:
    near = 18 / np.maximum(outdoor_m, 18)
    return np.asarray(near + np.exp(-outdoor_m / decay_m) * (1 - near))


def _high_floor_term(ground_m: Floats, user_height_m: Floats) -> Floats:
    """C = ((h − 13) / 10)^1.5 · 1.25 (d / 100)³ exp(−d / 150), above 13 m and beyond 18 m."""
    above, hundreds = np.maximum(user_height_m - 13, 0) / 10, ground_m / 100
    return np.asarray(
        above * np.sqrt(above) * 1.25 * hundreds**2 * hundreds * np.exp(-ground_m / 150) * (ground_m > 18)
    )


def _two_slopes_db(link: Geometry, frequency_ghz: float, clutter_m: Floats | float, slope_db: float) -> Floats:
    """The LOS loss less its constant: `slope_db` a decade up to d_BP = 4 h'_BS h'_UT f / c, then 40 dB a decade."""
    heights_m2 = (link.mast_height_m - clutter_m) * (link.user_height_m - clutter_m)
    breakpoint_m = heights_m2 * (4e9 * frequency_ghz / SPEED_OF_LIGHT_M_S)
    decades = np.log10(link.distance_m)
    beyond = decades - np.log10(breakpoint_m**2 + (link.mast_height_m - link.user_height_m) ** 2) / 2
    return np.asarray(slope_db * decades + (40 - slope_db) * np.maximum(beyond, 0) + 20 * log10(frequency_ghz))


class UrbanMacro:
    """UMa: masts above the roofs."""

    mast_height_m = 25.0
    mast_range_m = (10.0, 150.0)
    nearest_user_m = 35.0

    def columns(self, frequency_ghz: float) -> tuple[Column, Column, Column]:
        return uma_columns(frequency_ghz)

    def los_probability(self, outdoor_m: Floats, user_height_m: Floats) -> Floats:
        raised = _street_los_probability(outdoor_m, 63) * (1 + _high_floor_term(outdoor_m, user_height_m))
        return np.asarray(np.minimum(raised, 1))

    def clutter_height_m(self, link: Geometry, rng: np.random.Generator) -> Floats | float:
        if not (link.user_height_m > 13).any():
            return 1.0
        chance, choice = rng.random((2, len(link.ground_m)), np.float32)
        options = np.floor((np.minimum(link.user_height_m, link.mast_height_m) - 1.5 - 12) / 3) + 1
        raised = (chance * (1 + _high_floor_term(link.ground_m, link.user_height_m)) > 1) & (options > 0)
        return np.where(raised, 12 + 3 * np.floor(choice * options), 1)

    def path_loss_db(self, link: Geometry, los: Bools, frequency_ghz: float, clutter_m: Floats | float) -> Floats:
        clear = 28 + _two_slopes_db(link, frequency_ghz, clutter_m, 22)
        blocked = 13.54 + 20 * log10(frequency_ghz) + 39.08 * np.log10(link.distance_m)
        return np.where(los, clear, np.maximum(clear, blocked - 0.6 * (link.user_height_m - 1.5)))

    def departure_zenith(self, link: Geometry, los: Bools, frequency_ghz: float) -> tuple[Floats, Floats, Floats]:
        lg, above_m, blocked = log10(max(frequency_ghz, 6)), link.user_height_m - 1.5, (~los).astype(np.float32)
        mean = np.maximum(-0.5, 0.75 + 0.15 * blocked - 2.1e-3 * link.ground_m - 0.01 * above_m)
        exponent = (0.208 * lg - 0.782) * np.log10(np.maximum(link.ground_m, 25)) + 2.03 - 0.13 * lg - 0.07 * above_m
        return mean, 0.4 + 0.09 * blocked, blocked * (7.66 * lg - 5.96 - 10**exponent)


class UrbanMicro:
    """UMi street canyon: masts below the roofs."""

    mast_height_m = 10.0
    mast_range_m = (3.0, 25.0)
    nearest_user_m = 10.0

    def columns(self, frequency_ghz: float) -> tuple[Column, Column, Column]:
        return umi_columns(frequency_ghz)

    def los_probability(self, outdoor_m: Floats, user_height_m: Floats) -> Floats:
        return _street_los_probability(outdoor_m, 36)

    def clutter_height_m(self, link: Geometry, rng: np.random.Generator) -> Floats | float:
        return 1.0

    def path_loss_db(self, link: Geometry, los: Bools, frequency_ghz: float, clutter_m: Floats | float) -> Floats:
        clear = 32.4 + _two_slopes_db(link, frequency_ghz, clutter_m, 21)
        blocked = 22.4 + 21.3 * log10(frequency_ghz) + 35.3 * np.log10(link.distance_m)
        return np.where(los, clear, np.maximum(clear, blocked - 0.3 * (link.user_height_m - 1.5)))

    def departure_zenith(self, link: Geometry, los: Bools, frequency_ghz: float) -> tuple[Floats, Floats, Floats]:
        above_mast_m = link.user_height_m - link.mast_height_m
        clear = np.maximum(-0.21, 0.83 - 14.8e-3 * link.ground_m + 0.01 * np.abs(above_mast_m))
        blocked = np.maximum(-0.5, 0.2 - 3.1e-3 * link.ground_m + 0.01 * np.maximum(above_mast_m, 0))
        offset_deg = -(10 ** (3.3 - 1.5 * np.log10(np.maximum(link.ground_m, 10))))
        return np.where(los, clear, blocked), np.full_like(clear, 0.35), np.where(los, 0, offset_deg)


ENVIRONMENTS: dict[str, Environment] = {"uma": UrbanMacro(), "umi": UrbanMicro()}
