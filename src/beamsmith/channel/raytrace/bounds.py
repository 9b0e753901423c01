"""An upper bound on the power of a diffracted ray, in single precision and eight rays at a time."""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import inner_kernel

# The rows of a table of bends (ROWS, bends), float32. The ray comes in at the angle INCOMING from face a of an edge,
# whose WEDGE is as in `surfaces.EDGE`. It leaves with the component BESIDE_A along that face. Then come the cosines of
# incidence of the outgoing and incoming ray on both faces, and that on the route's wall, or 0 if it has none.
# SPREAD is the product of the route's length and both ends' distances from the edge, and becomes the bound.
ROWS = 9
INCOMING, WEDGE, BESIDE_A, OUT_A, OUT_B, IN_A, IN_B, ON_WALL, SPREAD = range(ROWS)

_ONE, _PI, _HALF_PI = np.float32(1), np.float32(np.pi), np.float32(np.pi / 2)
# arctan x / x on [0, 1] as a polynomial in x², within 1.2e-5 (Abramowitz and Stegun, 4.4.47).
_ARCTAN = tuple(np.array([0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351], np.float32))
_ANGLE_DOUBT_RAD, _TINY = np.float32(1e-4), np.float32(1e-7)
_THIRD, _FORTY_FIFTH = np.float32(1 / 3), np.float32(1 / 45)
_ROUNDING = 1.002  # covers single precision and `utd.transition_table`


@inner_kernel
def _angle(over: np.float32, beside: np.float32) -> np.float32:
    """Return π − arctan2(over, −beside), which runs from 0 to 2π."""
    steep = abs(over) > abs(beside)
    x, c = (abs(beside) if steep else abs(over)) / (abs(over) if steep else abs(beside)), _ARCTAN
    angle = x * (c[0] + x * x * (c[1] + x * x * (c[2] + x * x * (c[3] + x * x * c[4]))))
    angle = _HALF_PI - angle if steep else angle
    angle = _PI - angle if beside < 0 else angle
    return np.float32(_PI + _PI - angle if over < 0 else angle)


@inner_kernel
def _term(angle: np.float32, per_radian: np.float32) -> np.float32:
    """Bound |cot(angle / 2n) F|, given 1 / 2n: |F| ≤ 1, and cot x ≤ 1/x − x/3 − x³/45 up to π/2."""
    x = abs(angle) * per_radian
    x = (x if x < _HALF_PI else abs(_PI - x)) - _ANGLE_DOUBT_RAD
    x = x if x > _TINY else _TINY
    return np.float32(_ONE / x - x * (_THIRD + x * x * _FORTY_FIFTH))


@inner_kernel
def _reflection(cosine: np.float32, excess: np.float32, size: np.float32) -> np.float32:
    """Bound |R_TM| ≤ |R_TE| = |ε − 1| / |cos θ + √(ε − sin²θ)|², given the real part and the size of ε − 1."""
    root = abs(cosine) + np.sqrt(excess + cosine * cosine)
    return np.float32(size / (root * root) if size < root * root else _ONE)


@inner_kernel
def bound_powers(table: Floats, count: int, wavenumber: float, permittivity: complex) -> None:
    """Replace SPREAD, in the first `count` columns, by the most that `fields.route_fields` could give as a power.

    That power is |D|² / (4k² s' s d), times |R|² for a wall. |D| is at most the sum of the sizes of the four terms of
    `utd.diffraction_matrix`, and the ground takes nothing.
    """
    excess, size = np.float32(permittivity.real - 1), np.float32(abs(permittivity - 1))
    scale = np.float32(_ROUNDING / (8 * np.pi * wavenumber**3))
    for bend in range(count):
        incoming, outgoing = table[INCOMING, bend], _angle(table[OUT_A, bend], table[BESIDE_A, bend])
        in_a, in_b, out_a, out_b = table[IN_A, bend], table[IN_B, bend], table[OUT_A, bend], table[OUT_B, bend]
        # Each face reflects the ray that is nearer to it.
        on_a, on_b = in_a if incoming < outgoing else out_a, out_b if incoming < outgoing else in_b
        per_radian = np.float32(0.5) / table[WEDGE, bend]
        terms = _term(_PI - (outgoing - incoming), per_radian) + _term(_PI + (outgoing - incoming), per_radian)
        terms += _term(_PI - (outgoing + incoming), per_radian) * _reflection(on_a, excess, size)
        terms += _term(_PI + (outgoing + incoming), per_radian) * _reflection(on_b, excess, size)
        amplitude = terms * per_radian * _reflection(table[ON_WALL, bend], excess, size)
        table[SPREAD, bend] = amplitude * amplitude * scale / table[SPREAD, bend]
