"""The per-ray loops of `AntennaArray.look` and `TablePattern.gain`."""

import math

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel


@kernel
def turn_into_frames(starts: Ints, rotations: Floats, rows: Floats) -> None:
    """Express rays starts[g]:starts[g + 1] in the frame rotations[g], in place.

    `rows` (6, rays) comes in with the sine and cosine of the zenith, then of the azimuth. It leaves with the direction
    (x, y, z), the sine of its zenith there, and the cosine and sine of the angle ψ from the site's θ̂ to the frame's.
    """
    for group in range(len(rotations)):
        east, north, up = rotations[group, 0], rotations[group, 1], rotations[group, 2]
        xe, ye, ze = east[0], east[1], east[2]
        xn, yn, zn = north[0], north[1], north[2]
        xu, yu, zu = up[0], up[1], up[2]
        for ray in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):  # unsigned indices vectorise
            sin_zenith, cos_zenith, sin_azimuth, cos_azimuth = rows[0, ray], rows[1, ray], rows[2, ray], rows[3, ray]
            level = ze * cos_azimuth + zn * sin_azimuth
            rows[0, ray] = (xe * cos_azimuth + xn * sin_azimuth) * sin_zenith + xu * cos_zenith
            rows[1, ray] = (ye * cos_azimuth + yn * sin_azimuth) * sin_zenith + yu * cos_zenith
            rows[2, ray] = level * sin_zenith + zu * cos_zenith
            # The frame's θ̂ points away from its z axis, so that axis, seen across the ray, gives ψ.
            along, across = zu * sin_zenith - level * cos_zenith, ze * sin_azimuth - zn * cos_azimuth
            length = math.sqrt(along * along + across * across)
            on_axis = np.float32(length == 0)
            rows[3, ray] = length
            rows[4, ray], rows[5, ray] = (along + on_axis) / (length + on_axis), across / (length + on_axis)


@kernel
def interpolate(table: Floats, zenith_rad: Floats, azimuth_rad: Floats, out: Floats) -> None:
    """Read `table` bilinearly. Its rows span zeniths 0 to π, and its columns azimuths −π to π."""
    last_row, last_column = table.shape[0] - 1, table.shape[1] - 1
    for ray in range(len(out)):
        down, across = zenith_rad[ray] * (last_row / np.pi), (azimuth_rad[ray] + np.pi) * (last_column / (2 * np.pi))
        row = np.uint32(min(max(int(down), 0), last_row - 1))
        column = np.uint32(min(max(int(across), 0), last_column - 1))
        down, across = down - row, across - column
        below, beside = row + np.uint32(1), column + np.uint32(1)
        upper = table[row, column] + (table[row, beside] - table[row, column]) * across
        lower = table[below, column] + (table[below, beside] - table[below, column]) * across
        out[ray] = upper + (lower - upper) * down
