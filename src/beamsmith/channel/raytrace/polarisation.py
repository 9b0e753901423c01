"""Vectors and 2×2 Jones matrices as tuples, which kernels keep in registers, and Fresnel reflection.

A field that travels along the unit vector k is held as two components: along a unit vector s ⊥ k, and along s × k.
"""

from typing import TypeAlias

import numpy as np

from beamsmith.core.compiled import inner_kernel

Vector: TypeAlias = tuple[float, float, float]
Jones: TypeAlias = tuple[complex, complex, complex, complex]


@inner_kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner_kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner_kernel
def across(axis: Vector, k: Vector) -> Vector:
    """Return the unit vector along axis × k, or some unit vector ⊥ k where the two are parallel."""
    x, y, z = cross(axis, k)
    length = np.sqrt(x * x + y * y + z * z)
    if length < 1e-9:
        return (0.0, 1.0, 0.0) if abs(k[2]) > 0.5 else (0.0, 0.0, 1.0)
    return x / length, y / length, z / length


@inner_kernel
def product(a: Jones, b: Jones) -> Jones:
    return a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2], a[2] * b[1] + a[3] * b[3]


@inner_kernel
def turned(field: Jones, k: Vector, old: Vector, new: Vector) -> Jones:
    """Return the matrix with its output taken along `new` in place of `old`."""
    cos, sin = dot(new, old), dot(new, cross(old, k))
    a, b, c, d = field
    return cos * a + sin * c, cos * b + sin * d, cos * c - sin * a, cos * d - sin * b


@inner_kernel
def _mismatch(a: complex, b: complex) -> complex:
    """Return (a − b) / (a + b), without the branches with which complex division guards against overflow."""
    real, imaginary = a.real + b.real, a.imag + b.imag
    size = real * real + imaginary * imaginary
    return (a - b) * complex(real / size, -imaginary / size)


@inner_kernel
def reflected(field: Jones, cos_incidence: float, permittivity: complex) -> Jones:
    """Reflect off a half space a field whose s is normal to the plane of incidence (ITU-R P.2040, §2.2.1).

    With r = √(ε − sin²θ): R_TE = (cos θ − r) / (cos θ + r) and R_TM = (ε cos θ − r) / (ε cos θ + r).
    """
    square = permittivity - 1 + cos_incidence**2  # its real part is never negative, so the root needs no cases
    real = np.sqrt((np.sqrt(square.real**2 + square.imag**2) + square.real) / 2)
    root = complex(real, square.imag / (2 * real))
    electric, magnetic = _mismatch(cos_incidence + 0j, root), _mismatch(permittivity * cos_incidence, root)
    return electric * field[0], electric * field[1], magnetic * field[2], magnetic * field[3]
