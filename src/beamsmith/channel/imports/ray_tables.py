"""A CSV or Excel table with one ray in each row."""

import numpy as np

from beamsmith.channel.imports.rays import Rays, carrier_factor, choose, paths_of, polar_gain
from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.io.columns import Table, first_appearance
from beamsmith.io.tables import open_table

_USER = "(user|ue|rx|receiver)_(id|index)?"
_STATION = "(base_station|bs|tx|transmitter|cell)_(id|index)?"
_REAL, _IMAGINARY = "(gain|a|h)?_re(al)?", "(gain|a|h)?_im(ag|aginary)?"
_POWER = ("(path)?_gain_db", "power_db[mw]?", "(path)?_loss_db")
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_RADIANS = {"deg": np.pi / 180, "rad": 1.0}
_DELAY = "(delay|toa|tau)"
_LIKE_A_DELAY = "(?!.*spread).*(delay|time_of_(arrival|flight)).*|(toa|tof|tau).*"


def _angle_name(angle: str, end: str) -> str:
    """Return a pattern for names such as departure_zenith, zenith_dep, zod and theta_t."""
    letter, ends = end[0], {"departure": "(departure|dep|aod|tx?)", "arrival": "(arrival|arr|aoa|rx?)"}[end]
    names = {"zenith": "(zenith|zen|theta)", "azimuth": "(azimuth|az|phi)", "elevation": "elevation"}[angle]
    return f"({ends}_{names}|{names}_{ends}|{angle[0]}o{letter})"


_ANGLES = [_angle_name(angle, end) for angle in ("zenith", "azimuth", "elevation") for end in ("departure", "arrival")]
_COLUMNS = ["user", "gain_db", "phase_deg", "delay_ns", "departure_azimuth_deg", "departure_zenith_deg"]
_COLUMNS += [_USER, _STATION, _REAL, _IMAGINARY, *_POWER, *(f"{name}_(deg|rad)?" for name in _ANGLES)]


def read_ray_table(
    path: PathLike, base_station: str | None = None, carrier_phase: str | None = None, frequency_hz: float | None = None
) -> Rays:
    """Read rays. Every column's name ends in its unit; a row with a user and no gain is a user with no path.

    A `phase_deg` is taken to be the phase on arrival. Real and imaginary parts need `carrier_phase` to say so.
    """
    with open_table(path, "a table of rays", _COLUMNS) as table:
        if (column := table.find(_STATION)) is not None:
            numbers, labels = table.labels(column)
            stations = {label: number for number, label in enumerate(labels)}
            table = table.subset(numbers == choose(stations, base_station, "base station", "`base_station=`"))
        elif base_station is not None:
            raise InputError("has no `base_station` column for `base_station=`")
        user = table.require("user", _USER)
        table.refuse(table.is_empty(user), user, "does not say whose ray this is")
        owner, names = table.labels(user)
        positions_m = None
        if table.find("x_m") is not None:
            columns = [table.numbers(name) for name in ("x_m", "y_m")]
            columns.append(np.zeros(len(table)) if table.find("z_m") is None else table.numbers("z_m"))
            positions_m = np.stack(columns, axis=1)[first_appearance(owner)[1]]
        strength = table.find(_REAL, *_POWER)
        if strength is None:
            raise InputError("needs the columns `gain_db` and `phase_deg`, or `gain_re` and `gain_im`")
        has_ray = ~(table.is_empty(strength) & table.is_empty(table.find(f"{_ANGLES[2]}_(deg|rad)") or strength))
        table, owner = table.subset(has_ray), owner[has_ray]

        delay_s = _with_unit(table, _DELAY, _SECONDS, "delay")
        gain, stated = _gain(table, strength)
        if delay_s is None:
            for column in table.matching(_LIKE_A_DELAY):
                raise InputError(f"column `{table.names[column]}` may be the delay; call it `delay_s` or `delay_ns`")
            if carrier_phase == "missing":
                raise InputError("has no column `delay_s` or `delay_ns`, from which to find the carrier phase")
            delay_s = np.zeros(len(table))
        else:
            gain = gain * carrier_factor(delay_s, carrier_phase or stated, frequency_hz)
        doppler_hz = np.zeros(len(table)) if table.find("doppler_hz") is None else table.numbers("doppler_hz")
        paths = paths_of(len(names), owner, gain, delay_s, doppler_hz, _angles_rad(table))
        los = None
        if table.find("los") is not None:
            direct = np.isin(np.strings.lower(np.array(table.texts("los"), "T")), ("1", "1.0", "true", "yes", "los"))
            los = np.bincount(owner, direct, len(names)) > 0
        table.describe(f"{len(table):,} rays to {len(names):,} users" + ", with no delays" * (not delay_s.any()))
        return Rays(paths, frequency_hz, positions_m, los=los)


def _with_unit(table: Table, name: str, factors: dict[str, float], plain: str) -> Floats | None:
    for unit, factor in factors.items():
        if (column := table.find(f"{name}_{unit}")) is not None:
            return table.numbers(column) * factor
    if (column := table.find(name)) is not None:
        options = " or ".join(f"`{plain}_{unit}`" for unit in factors)
        raise InputError(f"column `{table.names[column]}` has no unit; call it {options}")
    return None


def _gain(table: Table, strength: int) -> tuple[Complexes, str | None]:
    if strength == table.find(_REAL):
        return table.numbers(strength) + 1j * table.numbers(table.require("gain_im", _IMAGINARY)), None
    phase_rad = _with_unit(table, "phase", _RADIANS, "phase")
    if phase_rad is None:
        raise InputError("has no column `phase_deg`")
    gain_db = table.numbers(strength)
    if strength == table.find(_POWER[2]):
        table.refuse(gain_db < 0, strength, "is negative, which no loss is; if it is a gain, call the column `gain_db`")
        gain_db = -gain_db
    return polar_gain(gain_db - 30 * (strength == table.find("power_dbm")), np.degrees(phase_rad)), "included"


def _angles_rad(table: Table) -> list[Floats]:
    """Return the four angles. Arrival angles matter only to users with several antennas, and may be left out."""
    angles: list[Floats] = []
    for end in ("departure", "arrival"):
        zenith, azimuth, elevation = (
            _with_unit(table, _angle_name(angle, end), _RADIANS, f"{end}_{angle}")
            for angle in ("zenith", "azimuth", "elevation")
        )
        if zenith is None and elevation is not None:
            column = table.matching(_angle_name("elevation", end) + "_(deg|rad)")[0]
            table.refuse(np.abs(elevation) > np.pi / 2 + 1e-3, column, "is over 90°; if it is a zenith, call it so")
            zenith = np.pi / 2 - elevation
        if end == "arrival" and zenith is None and azimuth is None:
            zenith, azimuth = np.pi - angles[0], angles[1] + np.pi
        if zenith is None or azimuth is None:
            raise InputError(
                f"needs `{end}_azimuth_deg`, and `{end}_zenith_deg` (from straight up) "
                f"or `{end}_elevation_deg` (above the horizon)"
            )
        angles += [zenith, azimuth]
    return angles
