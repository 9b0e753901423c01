"""What an engineer may ask of a codebook, beside a low loss. This module loads no NumPy."""

from dataclasses import dataclass

from beamsmith.core.errors import InputError, check_range

_MAX_NULLS = 64


@dataclass(frozen=True)
class NoHarm:
    """At most this `share` of the users may lose more than `loss_db` to the installed beams."""

    share: float = 0.05
    loss_db: float = 3.0

    def __post_init__(self) -> None:
        check_range("the share of users who may be harmed", self.share, 0, 1)
        check_range("the loss in dB that counts as harm", self.loss_db, 0, 60)


@dataclass(frozen=True)
class Limits:
    """What no beam may exceed, and the gain control that helps to keep it so.

    `sidelobe_db` is relative to the beam's own peak, so it is negative. `eirp_limit_dbm` holds when `power_dbm` is fed
    to the whole array with no attenuation. Within `null_width_deg` of each (azimuth, elevation) in `nulls_deg`, the
    gain over one element is at most `null_gain_db`. With `gain_step_db`, each element can be turned down in such steps,
    by up to `gain_range_db`.
    """

    sidelobe_db: float | None = None
    eirp_limit_dbm: float | None = None
    power_dbm: float | None = None
    nulls_deg: tuple[tuple[float, float], ...] = ()
    null_gain_db: float = -15.0
    null_width_deg: float = 1.0
    gain_step_db: float | None = None
    gain_range_db: float = 15.0

    def __post_init__(self) -> None:
        if self.sidelobe_db is not None:
            check_range("the sidelobe limit in dB, relative to the peak,", self.sidelobe_db, -60, -1)
        if (self.eirp_limit_dbm is None) != (self.power_dbm is None):
            raise InputError("an EIRP limit needs both `eirp_limit_dbm=` and the power that is fed, `power_dbm=`")
        check_range("the EIRP limit in dBm", self.eirp_limit_dbm or 0, -100, 150)
        check_range("the power in dBm", self.power_dbm or 0, -100, 150)
        check_range("the number of nulls", len(self.nulls_deg), 0, _MAX_NULLS)
        for azimuth_deg, elevation_deg in self.nulls_deg:
            check_range("a null's azimuth in degrees", azimuth_deg, -180, 180)
            check_range("a null's elevation in degrees", elevation_deg, -90, 90)
        check_range("the gain in a null in dB", self.null_gain_db, -60, 30)
        check_range("a null's width in degrees", self.null_width_deg, 0, 45)
        check_range("the gain range in dB", self.gain_range_db, 0.1, 60)
        if self.gain_step_db is not None:
            finest_db = max(self.gain_range_db / 255, 0.01)
            check_range("the gain step in dB", self.gain_step_db, finest_db, self.gain_range_db)

    @property
    def peak_gain_dbi(self) -> float | None:
        """The gain at which a beam reaches the EIRP limit."""
        return None if self.eirp_limit_dbm is None or self.power_dbm is None else self.eirp_limit_dbm - self.power_dbm

    @property
    def are_set(self) -> bool:
        return bool(self.sidelobe_db or self.eirp_limit_dbm is not None or self.nulls_deg or self.gain_step_db)
