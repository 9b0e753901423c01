"""Diffraction at a lossy wedge, by the uniform theory of diffraction."""

from functools import cache
from typing import Any

import numpy as np

from beamsmith.channel.raytrace.polarisation import Jones, Vector, across, cross, dot, reflected, turned
from beamsmith.core.arrays import Complexes
from beamsmith.core.compiled import inner_kernel

_TABLE_STEPS = 1024  # linear interpolation then errs by about a millionth


@cache
def transition_table() -> Complexes:
    """Tabulate (1 + s) F(s²) / s at even steps of s / (1 + s), where it is smooth from end to end.

    F is the transition function: F(s²) = s √π exp(jπ/4) w(s exp(j3π/4)), with Faddeeva's w.
    """
    from scipy.special import wofz

    share = np.arange(_TABLE_STEPS) / _TABLE_STEPS
    s = share / (1 - share)
    return np.append((1 + s) * np.sqrt(np.pi * 1j) * wofz(s * np.exp(0.75j * np.pi)), [1, 1])


@inner_kernel
def _sine(x: float) -> float:
    """Return sin x for |x| ≤ π/2 within 1e-9, by Taylor's series. Unlike the library's, it is inlined."""
    y = x * x
    return x * (1 - y / 6 * (1 - y / 20 * (1 - y / 42 * (1 - y / 72 * (1 - y / 110 * (1 - y / 156))))))


@inner_kernel
def _term(angle: float, wedge: float, scale: float, table: Complexes) -> complex:
    """Return cot(angle / 2n) F(2kL sin²(ε/2)), where ε is the angle past its nearest pole and scale = √(2kL)."""
    past = angle - 2 * np.pi * wedge * np.rint(angle / (2 * np.pi * wedge))
    if abs(past) < 1e-12:
        past = -1e-12  # a ray that grazes an edge counts as blocked
    s = scale * _sine(min(abs(past), 2 * np.pi - abs(past)) / 2)
    place = _TABLE_STEPS * s / (1 + s)
    step = int(place)
    value = table[step] + (place - step) * (table[step + 1] - table[step])
    turn = past / (2 * wedge)
    return complex(value * (s * _sine(np.pi / 2 - abs(turn)) / ((1 + s) * _sine(turn))))


@inner_kernel
def _mirrored(k: Vector, normal: Vector) -> Vector:
    twice = 2 * dot(k, normal)
    return k[0] - twice * normal[0], k[1] - twice * normal[1], k[2] - twice * normal[2]


@inner_kernel
def _face_reflection(k: Vector, normal: Vector, axis: Vector, permittivity: complex) -> Jones:
    """Return the reflection of a ray k in one face, with s along axis × ray both before and after."""
    s, after = across(normal, k), _mirrored(k, normal)
    field = turned((1 + 0j, 0j, 0j, 1 + 0j), k, across(axis, k), s)
    return turned(reflected(field, abs(dot(k, normal)), permittivity), after, s, across(axis, after))


@inner_kernel
def diffraction_matrix(
    edge: Any, k_in: Vector, k_out: Vector, distance_m: float, wavenumber: float, permittivity: complex, table: Any
) -> Jones:
    """Return D in √m, with s along edge × ray. `distance_m` is s s' / (s + s'), for the legs' unfolded lengths.

    D = −exp(−jπ/4) / (2n √(2πk) sin β) · [T(π − Δ) + T(π + Δ) + T(π − Σ) R₀ + T(π + Σ) Rₙ],
    where Δ = φ − φ', Σ = φ + φ' and T is `_term` (Kouyoumjian and Pathak, 1974, with Luebbers' weights, 1984).
    Face 0 is the one nearer the source. R₀ reflects the incoming ray in it and Rₙ the outgoing ray in the other,
    which makes D reciprocal. They are full matrices, so the field is continuous at skew incidence too.
    """
    axis = edge.ex, edge.ey, edge.ez
    near_face, far_face = (edge.ax, edge.ay, edge.az), (edge.bx, edge.by, edge.bz)
    tangent = cross(near_face, axis)
    incoming = np.pi - np.arctan2(-dot(k_in, near_face), dot(k_in, tangent))
    outgoing = np.pi - np.arctan2(dot(k_out, near_face), -dot(k_out, tangent))
    if incoming > outgoing:
        incoming, outgoing = edge.wedge * np.pi - incoming, edge.wedge * np.pi - outgoing
        near_face, far_face = far_face, near_face
    sin_skew = np.sqrt(max(1 - dot(k_in, axis) ** 2, 1e-18))
    scale = sin_skew * np.sqrt(2 * wavenumber * distance_m)
    factor = (-1 + 1j) / (4 * edge.wedge * np.sqrt(np.pi * wavenumber) * sin_skew)
    direct = factor * _term(np.pi - (outgoing - incoming), edge.wedge, scale, table)
    direct += factor * _term(np.pi + (outgoing - incoming), edge.wedge, scale, table)
    near = factor * _term(np.pi - (outgoing + incoming), edge.wedge, scale, table)
    far = factor * _term(np.pi + (outgoing + incoming), edge.wedge, scale, table)
    first = _face_reflection(k_in, near_face, axis, permittivity)
    second = _face_reflection(_mirrored(k_out, far_face), far_face, axis, permittivity)
    return (
        near * first[0] + far * second[0] + direct,
        near * first[1] + far * second[1],
        near * first[2] + far * second[2],
        near * first[3] + far * second[3] + direct,
    )
