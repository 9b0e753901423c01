"""The sum over taps onto evenly spaced subcarriers, for the simulators that follow a few beams and not every element.

Real and imaginary parts lie in rows of their own, so that the loops over subcarriers vectorise.
"""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import kernel
from beamsmith.core.phasors import cos_sin


@kernel
def fill_spectrum(
    spectra: Floats,  # (taps, 2, subcarriers)
    tap: int,
    middle_turns: np.float32,
    step_turns: np.float32,
    weights: Floats,  # (nodes, subcarriers), from `Squint.weights`
    node: int,
) -> None:
    """Write a tap's weight × exp(j2π turns), with `middle_turns` mid-band and `step_turns` more each subcarrier."""
    middle = np.float32((spectra.shape[2] - 1) / 2)
    for k in range(spectra.shape[2]):
        cosine, sine = cos_sin(middle_turns + step_turns * (np.float32(np.int32(k)) - middle))
        spectra[tap, 0, k], spectra[tap, 1, k] = weights[node, k] * cosine, weights[node, k] * sine


@kernel
def sum_taps(
    gains: Floats,  # (taps, 2 × ports): each port's real and imaginary part
    spectra: Floats,  # (taps, 2, subcarriers)
    taps: int,
    out: Floats,  # (2 × ports, subcarriers)
) -> None:
    """Write Σ gain × spectrum over the first `taps` taps. They go in pairs, which halves the writes."""
    zero = np.float32(0)
    for port in range(len(out) // 2):
        real, imaginary = 2 * port, 2 * port + 1
        for k in range(out.shape[1]):
            out[real, k] = out[imaginary, k] = zero
        for one in range(0, taps, 2):
            other = min(one + 1, taps - 1)
            a, b = gains[one, real], gains[one, imaginary]
            c, d = (gains[other, real], gains[other, imaginary]) if other > one else (zero, zero)
            for k in range(out.shape[1]):
                x, y, u, v = spectra[one, 0, k], spectra[one, 1, k], spectra[other, 0, k], spectra[other, 1, k]
                out[real, k] += a * x - b * y + c * u - d * v
                out[imaginary, k] += a * y + b * x + c * v + d * u
