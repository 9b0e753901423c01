"""exp(j2πx) and its inverse in single precision, as polynomials that the compiler can vectorise."""

import numpy as np

from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.compiled import kernel

# Least-squares fits in x² to cos(2πx) and sin(2πx) / x on |x| ≤ 1/2. Both err by less than 1e-6.
_COSINE = tuple(
    np.array([0.999999989, -19.7392045, 64.9391174, -85.4501377, 60.1676153, -25.9675379, 6.52856887], np.float32)
)
_SINE = tuple(np.array([6.28318279, -41.3414193, 81.5961361, -76.5796602, 41.2036209, -12.2686635], np.float32))
# arctan(x) / x in powers of x² on |x| ≤ 1, within 2e-8 (Abramowitz and Stegun, 4.4.49)
_ARCTAN = tuple(
    np.array(
        [1, -0.33333145, 0.19993551, -0.14208899, 0.10656264, -0.07528964, 0.04290961, -0.01616574, 0.00286623],
        np.float32,
    )
)
_RIGHT_ANGLE, _TINY = np.float32(np.pi / 2), np.finfo(np.float32).tiny


@kernel
def cos_sin(turns: np.float32) -> tuple[np.float32, np.float32]:
    """Return the cosine and the sine of 2π `turns`."""
    x = turns - np.rint(turns)
    y, c, s = x * x, _COSINE, _SINE
    cosine = c[0] + y * (c[1] + y * (c[2] + y * (c[3] + y * (c[4] + y * (c[5] + y * c[6])))))
    return cosine, x * (s[0] + y * (s[1] + y * (s[2] + y * (s[3] + y * (s[4] + y * s[5])))))


@kernel
def _fill_phasors(turns: Floats, out: Floats) -> None:
    for index in range(len(turns)):
        out[2 * index], out[2 * index + 1] = cos_sin(turns[index])


def phasors(turns: Floats) -> Complexes:
    """Return exp(j2π `turns`) as complex64. Whole turns are removed first, so double precision is not wasted."""
    if turns.dtype != np.float32:
        turns = (turns - np.rint(turns)).astype(np.float32)
    out = np.empty(turns.shape, np.complex64)
    _fill_phasors(turns.ravel(), out.reshape(-1).view(np.float32))
    return out


@kernel
def _fill_arctangents(y: Floats, x: Floats, out: Floats) -> None:
    for index in range(len(out)):
        across, along = abs(y[index]), abs(x[index])
        ratio = (along if across > along else across) / (across if across > along else along + _TINY)
        z, a = ratio * ratio, _ARCTAN
        higher = a[4] + z * (a[5] + z * (a[6] + z * (a[7] + z * a[8])))
        angle = ratio * (a[0] + z * (a[1] + z * (a[2] + z * (a[3] + z * higher))))
        angle = _RIGHT_ANGLE - angle if across > along else angle
        angle = _RIGHT_ANGLE + _RIGHT_ANGLE - angle if x[index] < 0 else angle
        out[index] = -angle if y[index] < 0 else angle


def arctan2(y: Floats, x: Floats) -> Floats:
    """Return `np.arctan2` of two like float32 arrays, to rounding. NumPy vectorises it only on processors with AVX-512.

    >>> np.degrees(arctan2(*np.float32([[0, 1, 3, -1, -0.5], [0, 2, 0, -1, 4]]))).astype(float).round(3).tolist()
    [0.0, 26.565, 90.0, -135.0, -7.125]
    """
    out = np.empty(y.shape, np.float32)
    _fill_arctangents(y.ravel(), x.ravel(), out.reshape(-1))
    return out
