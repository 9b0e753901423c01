"""The users of one site, as rays or as ready-made matrices."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from beamsmith.antenna.array import SINGLE_ANTENNA, AntennaArray
from beamsmith.antenna.geometry import Orientation
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.paths import Paths
from beamsmith.channel.response import EAST, frequency_response
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range

MAX_USERS = 2_000_000
RSRP_SUBCARRIERS = 127
SUBCARRIER_SPACING_HZ = 120e3
_PER_USER = {"positions_m": (3,), "held_out": (), "los": ()}


def subcarrier_offsets_hz(count: int = RSRP_SUBCARRIERS, spacing_hz: float = SUBCARRIER_SPACING_HZ) -> Floats:
    """Return the offsets of `count` subcarriers that are centred on the carrier."""
    check_range("the number of subcarriers", count, 1, 8192)
    return (np.arange(count) - count // 2) * spacing_hz


@dataclass(frozen=True, eq=False)
class SiteMap:
    """What a report draws under the users: the mast, and each building's outline (corners, 2) in metres."""

    mast_m: Floats
    outlines_m: tuple[Floats, ...] = ()
    credit: str = ""


@dataclass(frozen=True, eq=False)
class ChannelSet:
    """The channels from one array to many users.

    `source` is `Paths`, or matrices (users, subcarriers, user antennas, polarisations, elements).
    `offsets_hz` are the subcarriers over which RSRP is averaged, which for matrices are the stored ones.
    `array` is the array as drawn; `errors` are its true faults, which no learner may read.
    """

    source: Paths | Complexes
    array: AntennaArray
    frequency_hz: float | None = None
    offsets_hz: Floats = field(default_factory=subcarrier_offsets_hz)
    orientation: Orientation = field(default_factory=Orientation)
    user_array: AntennaArray = SINGLE_ANTENNA
    positions_m: Floats | None = None
    held_out: Bools | None = None
    los: Bools | None = None
    site_map: SiteMap | None = None
    errors: Hardware | None = None
    time_s: float = 0.0

    def __post_init__(self) -> None:
        check_range("the number of users", self.users, 1, MAX_USERS)
        if not isinstance(self.source, Paths):
            if self.source.shape[1:] != self.user_shape:
                raise InputError(
                    f"each user's channel has shape {self.source.shape[1:]}, but the subcarriers, user antennas, "
                    f"polarisations and elements number {self.user_shape}"
                )
            if self.errors is not None and self.errors.displacements_wavelengths.any():
                raise InputError("position errors need rays; these channels are ready-made matrices")
        for name, shape in _PER_USER.items():
            values = getattr(self, name)
            if values is not None and values.shape != (self.users, *shape):
                raise InputError(f"`{name}` must have shape {(self.users, *shape)}, not {values.shape}")

    @property
    def users(self) -> int:
        return self.source.users if isinstance(self.source, Paths) else len(self.source)

    @property
    def user_shape(self) -> tuple[int, int, int, int]:
        """(subcarriers, user antennas, polarisations, elements)."""
        user_antennas = self.user_array.polarisations * self.user_array.elements
        return len(self.offsets_hz), user_antennas, self.array.polarisations, self.array.elements

    @property
    def has_signal(self) -> Bools:
        """Mark the users whose rays or matrices are not all zero."""
        if isinstance(self.source, Paths):
            return np.bincount(self.source.user_of_ray, self.source.gain.any(axis=(1, 2)), self.users) > 0
        return np.asarray(self.source.reshape(self.users, -1).any(axis=1))

    def subset(self, users: Ints | Bools | slice) -> Self:
        """Return these users, in this order."""
        chosen = np.arange(self.users)[users]
        source = self.source.subset(chosen) if isinstance(self.source, Paths) else self.source[chosen]
        per_user = {name: values[chosen] for name in _PER_USER if (values := getattr(self, name)) is not None}
        return replace(self, source=source, **per_user)

    def response(self, offsets_hz: Floats | None = None) -> Complexes:
        """Return the true channels (users, subcarriers, user antennas, polarisations, elements).

        Matrices hold only their own subcarriers, so at other offsets they give the nearest one.
        Rays squint across the band, unless `frequency_hz` is None.
        """
        offsets_hz = self.offsets_hz if offsets_hz is None else offsets_hz
        if isinstance(self.source, Paths):
            moved = 0 if self.errors is None else self.errors.displacements_wavelengths
            array = replace(self.array, positions_wavelengths=self.array.positions_wavelengths + moved)
            channels = frequency_response(
                self.source, array, self.orientation, self.user_array, offsets_hz, self.time_s, EAST, self.frequency_hz
            )
        else:
            channels = self.source[:, np.abs(offsets_hz[:, None] - self.offsets_hz).argmin(axis=1)]
        if self.errors is None:
            return channels
        by_polarisation = enumerate(np.moveaxis(channels, 3, 0))
        return np.stack([self.errors.at_ports(part, polarisation) for polarisation, part in by_polarisation], axis=3)
