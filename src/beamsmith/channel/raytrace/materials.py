"""Building materials (Recommendation ITU-R P.2040-3, Table 3)."""

import math
from typing import NamedTuple

from beamsmith.core.errors import InputError

_VACUUM_PERMITTIVITY_F_M = 8.8541878128e-12


class Material(NamedTuple):
    """Relative permittivity a·f^b and conductivity c·f^d in S/m, for f in GHz from `lowest_ghz` to `highest_ghz`."""

    a: float
    b: float
    c: float
    d: float
    lowest_ghz: float
    highest_ghz: float


MATERIALS = {
    "concrete": Material(5.24, 0, 0.0462, 0.7822, 1, 100),
    "brick": Material(3.91, 0, 0.0238, 0.16, 1, 40),
    "plasterboard": Material(2.73, 0, 0.0085, 0.9395, 1, 100),
    "wood": Material(1.99, 0, 0.0047, 1.0718, 0.001, 100),
    "glass": Material(6.31, 0, 0.0036, 1.3394, 0.1, 100),
    "chipboard": Material(2.58, 0, 0.0217, 0.78, 1, 100),
    "plywood": Material(2.71, 0, 0.33, 0, 1, 40),
    "marble": Material(7.074, 0, 0.0055, 0.9262, 1, 60),
    "metal": Material(1, 0, 1e7, 0, 1, 100),
    "very-dry-ground": Material(3, 0, 0.00015, 2.52, 1, 10),
    "medium-dry-ground": Material(15, -0.1, 0.035, 1.63, 1, 10),
    "wet-ground": Material(30, -0.4, 0.15, 1.3, 1, 10),
}


def permittivity(name: str, frequency_hz: float) -> complex:
    """Return the complex relative permittivity ε' − jσ / (2πf ε₀).

    >>> f"{permittivity('concrete', 28e9):.3f}"
    '5.240-0.402j'
    """
    if name not in MATERIALS:
        raise InputError(f"unknown material {name!r}; choose from {', '.join(MATERIALS)}")
    a, b, c, d, lowest_ghz, highest_ghz = MATERIALS[name]
    ghz = frequency_hz / 1e9
    if not lowest_ghz <= ghz <= highest_ghz:
        others = ", ".join(other for other, row in MATERIALS.items() if row.lowest_ghz <= ghz <= row.highest_ghz)
        advice = f"at that frequency choose from {others}" if others else "give the frequency in hertz, such as 28e9"
        raise InputError(
            f"ITU-R P.2040 describes {name} from {lowest_ghz:g} to {highest_ghz:g} GHz, not at {ghz:g} GHz; {advice}"
        )
    return complex(a * ghz**b, -c * ghz**d / (2 * math.pi * frequency_hz * _VACUUM_PERMITTIVITY_F_M))
