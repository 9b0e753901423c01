"""What every source of rays has in common."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from beamsmith.channel.channel_set import MAX_USERS
from beamsmith.channel.matrices import single_precision
from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, starts_of
from beamsmith.core.errors import InputError, check_range

Choice = TypeVar("Choice")
CARRIER_PHASES = ("included", "missing")
_PARTS = ("delay", "Doppler shift", "departure zenith", "departure azimuth", "arrival zenith", "arrival azimuth")


@dataclass(frozen=True, eq=False)
class Rays:
    """One base station's rays, with what else the source knows. No array has been chosen yet."""

    paths: Paths
    frequency_hz: float | None = None
    positions_m: Floats | None = None
    mast_m: Floats | None = None
    los: Bools | None = None


def paths_of(
    users: int, user_of_ray: Ints, gain: Complexes, delay_s: Floats, doppler_hz: Floats, angles_rad: Sequence[Floats]
) -> Paths:
    """Check and group rays. The angles are departure zenith and azimuth, then arrival zenith and azimuth.

    A `gain` (rays,) was traced between vertical antennas. The horizontal polarisation is then given the same gain,
    with the sign of a direct ray (TR 38.901 eq. 7.5-29), and no leakage.
    """
    check_range("the number of users", users, 1, MAX_USERS)
    reals = [np.asarray(values, float) for values in (delay_s, doppler_hz, *angles_rad)]
    for name, values in zip(("gain", *_PARTS), (gain, *reals), strict=True):
        low, high = (-1e-3, np.pi + 1e-3) if name.endswith("zenith") else (-1e15, 1e15)
        sizes = np.abs(values) if name == "gain" else values
        if not len(values) or low < sizes.min() <= sizes.max() < high:
            continue
        wrong = ~((low < sizes) & (sizes < high)).all(axis=tuple(range(1, values.ndim)))
        ray = int(wrong.argmax())
        user = user_of_ray[ray]
        value = f"{math.degrees(values[ray]):g}°" if name.endswith("zenith") else np.ravel(values[ray])[0]
        raise InputError(f"user {user}, ray {(user_of_ray[:ray] == user).sum()}: the {name} cannot be {value}")
    if np.abs(delay_s).max(initial=0) > 1:
        raise InputError(f"a ray's delay is {np.abs(delay_s).max():g}, so the delays cannot be in seconds")
    gain = single_precision(gain)
    if gain.ndim == 1:
        gain, vertical = np.zeros((len(gain), 2, 2), np.complex64), gain
        gain[:, 0, 0], gain[:, 1, 1] = vertical, -vertical
    order = np.argsort(user_of_ray, kind="stable") if (np.diff(user_of_ray) < 0).any() else slice(None)
    return Paths(starts_of(np.bincount(user_of_ray, minlength=users)), gain[order], *(part[order] for part in reals))


def polar_gain(power_db: Floats, phase_deg: Floats) -> Complexes:
    """Return 10^(power / 20) exp(j phase). Whatever is not finite stays so, for `paths_of` to name."""
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.exp(power_db * (math.log(10) / 20))
        phase_rad = (phase_deg - 360 * np.rint(phase_deg / 360)) * (np.pi / 180)
        return np.asarray(size * np.cos(phase_rad) + 1j * (size * np.sin(phase_rad)))


def carrier_factor(delay_s: Floats, carrier_phase: str | None, frequency_hz: float | None) -> Complexes:
    """Return exp(−j2π f_c τ) if the source's gains are `missing` it, and 1 if it is `included`."""
    if carrier_phase not in CARRIER_PHASES:
        raise InputError(
            "does not say whether its gains hold the carrier phase exp(−j2πfτ); give `carrier_phase='included'` "
            "(as in Sionna's `cir()`) or `carrier_phase='missing'` (as in Sionna's `paths.a`)"
        )
    if carrier_phase == "included":
        return np.ones(delay_s.shape, np.complex64)
    if frequency_hz is None:
        raise InputError(
            "has gains without the carrier phase, so it needs the carrier: give `frequency_hz=`, such as 28e9"
        )
    return np.asarray(np.exp(-2j * np.pi * frequency_hz * delay_s.astype(float)))


def choose(choices: Mapping[str, Choice], wanted: Any, what: str, option: str) -> Choice:
    """Return the wanted one of a source's base stations (or other parts), or the only one."""
    if wanted is None and len(choices) == 1:
        return next(iter(choices.values()))
    if str(wanted) in choices:
        return choices[str(wanted)]
    listed = ", ".join(name[:30] for name in list(choices)[:24]) + (", ..." if len(choices) > 24 else "")
    cause = f"has {len(choices)} {what}s" if wanted is None else f"has no {what} {wanted}"
    raise InputError(f"{cause}; choose one with {option}: {listed}")
