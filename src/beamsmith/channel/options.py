"""What a source of channels cannot say about itself. This module loads no NumPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from beamsmith.antenna.options import ArrayOptions
from beamsmith.core.errors import InputError, check_range


@dataclass(frozen=True)
class ChannelOptions(ArrayOptions):
    """The array, and for a bare matrix its `axes` in order, its `variable` name, and the band of its subcarriers."""

    axes: str | None = None
    variable: str | None = None
    bandwidth_hz: float | None = None


@dataclass(frozen=True)
class SourceOptions:
    """Which part of a source to import, and how the arrays stand in it.

    The array faces east unless `bearing_deg` or `azimuth_deg` turns it. `users` is a random sample of a file's users,
    or the number that TR 38.901 draws. `carrier_phase` is `included` or `missing` in a file's gains.
    `polarimetric` says that Sionna's two ports at each end are V and H at one point.
    """

    PLACING: ClassVar = ("bearing_deg", "azimuth_deg", "downtilt_deg", "user_array")

    base_station: str | None = None
    user_set: str | None = None
    users: int | None = None
    subcarriers: int | None = None
    bearing_deg: float | None = None
    azimuth_deg: float | None = None
    downtilt_deg: float | None = None
    user_array: str | None = None
    carrier_phase: str | None = None
    polarimetric: bool = False
    radius_m: float | None = None
    height_m: float | None = None
    indoor_share: float | None = None

    def __post_init__(self) -> None:
        if self.bearing_deg is not None:
            self.refuse(["azimuth_deg"], "and `bearing_deg=` both say where the array faces; give one")
        for name, limit in (("bearing_deg", 360), ("azimuth_deg", 360), ("downtilt_deg", 90)):
            check_range(f"`{name}=`", getattr(self, name) or 0, -limit, limit)
        check_range("`subcarriers=`", 1 if self.subcarriers is None else self.subcarriers, 1, 8192)

    def refuse(self, names: Iterable[str], cause: str) -> None:
        """Refuse these options if they are given, so that none is ignored in silence."""
        for name in names:
            if getattr(self, name) is not None and getattr(self, name) is not False:
                raise InputError(f"`{name}=` {cause}")
