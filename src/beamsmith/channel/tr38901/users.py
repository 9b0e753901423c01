"""Where users stand, and the walls in front of those indoors (TR 38.901 V16.1.0 Table 7.2-1 and §7.4.3)."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Bools, Floats, from_db, to_db
from beamsmith.core.errors import InputError, check_range

_FLOOR_HEIGHT_M = 3.0
_MAX_INDOOR_M = 25.0


@dataclass(frozen=True, eq=False)
class Users:
    """Users at `positions_m` (users, 3), whose z is the height above ground.

    `indoor_m` (users,) is the distance behind the outer wall, zero outdoors. `high_loss` (users,) marks walls of
    coated glass and concrete, in place of plain glass and concrete. `velocities_m_s` is (users, 3).
    """

    positions_m: Floats
    indoor_m: Floats | None = None
    high_loss: Bools | None = None
    velocities_m_s: Floats | None = None

    def __post_init__(self) -> None:
        for name, shape in {"positions_m": (3,), "indoor_m": (), "high_loss": (), "velocities_m_s": (3,)}.items():
            values = getattr(self, name)
            if values is not None and (values.shape != (len(self), *shape) or not np.isfinite(values).all()):
                raise InputError(f"the users' `{name}` must be finite, with shape {(len(self), *shape)}")
        check_extremes("a user's height in metres (TR 38.901 Table 7.4.1-1)", self.positions_m[:, 2], 1.5, 22.5)
        check_extremes("a user's distance indoors in metres (TR 38.901 §7.4.3)", self.depth_m, 0, _MAX_INDOOR_M)

    def __len__(self) -> int:
        return len(self.positions_m)

    @property
    def depth_m(self) -> Floats:
        """`indoor_m`, or zeros where that is not given."""
        return np.zeros(len(self)) if self.indoor_m is None else self.indoor_m


def check_extremes(name: str, values: Floats, low: float, high: float) -> None:
    """Refuse an array with any value outside [low, high]."""
    for extreme in (values.min(), values.max()) if values.size else ():
        check_range(name, round(float(extreme), 3), low, high)


def place_users(ground_m: Floats, rng: np.random.Generator, indoor_share: float = 0.0, height_m: float = 1.5) -> Users:
    """Put users at `ground_m` (users, 2), `height_m` above their floor, with `indoor_share` of them indoors.

    An indoor user is on floor n ~ U(1, N) of N ~ U(4, 8), at the lesser of two U(0, 25) m depths, and behind a
    high-loss wall with probability one half (Tables 7.2-1 and 7.8-1, §7.4.3.1).
    """
    check_range("the share of indoor users", indoor_share, 0, 1)
    count = len(ground_m)
    indoor = rng.random(count) < indoor_share
    floors_below = rng.integers(rng.integers(4, 9, count)) * indoor
    depth_m = _MAX_INDOOR_M * (1 - rng.random((2, count))).min(axis=0) * indoor
    positions_m = np.column_stack([ground_m, height_m + _FLOOR_HEIGHT_M * floors_below])
    return Users(positions_m, depth_m, indoor & (rng.random(count) < 0.5))


def penetration_loss_db(users: Users, frequency_ghz: float, rng: np.random.Generator) -> Floats:
    """Draw each user's outdoor-to-indoor loss, zero outdoors (Tables 7.4.3-1 and 7.4.3-2).

    PL = 5 − 10 log10 Σ_materials share · 10^(−L / 10) + 0.5 d_indoor + N(0, σ²), with σ = 4.4 or 6.5 dB.
    """
    glass, coated_glass, concrete = from_db(-np.array([2, 23, 5]) - np.array([0.2, 0.3, 4]) * frequency_ghz)
    high_loss = np.zeros(len(users), bool) if users.high_loss is None else users.high_loss
    wall_db = 5 - to_db(np.where(high_loss, 0.7 * coated_glass + 0.3 * concrete, 0.3 * glass + 0.7 * concrete))
    scatter_db = np.where(high_loss, 6.5, 4.4) * rng.standard_normal(len(users))
    return np.where(users.depth_m > 0, wall_db + 0.5 * users.depth_m + scatter_db, 0)
