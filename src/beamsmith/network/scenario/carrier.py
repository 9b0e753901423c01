"""What follows from a carrier's settings, unless a scenario says otherwise."""

import numpy as np

# PRBs by subcarrier spacing in kHz and bandwidth in MHz (TS 38.104 Tables 5.3.2-1 to 5.3.2-3)
_PRBS = {
    15: {5: 25, 10: 52, 15: 79, 20: 106, 25: 133, 30: 160, 40: 216, 50: 270},
    30: {10: 24, 15: 38, 20: 51, 25: 65, 30: 78, 40: 106, 50: 133, 60: 162, 80: 217, 100: 273},
    60: {50: 66, 100: 132, 200: 264},
    120: {50: 32, 100: 66, 200: 132, 400: 264},
    480: {400: 66, 800: 124, 1600: 248},
    960: {400: 33, 800: 62, 1600: 124, 2000: 148},
}
_OCCUPIED_SHARE = 0.9504  # that of 132 PRBs of 720 kHz in 100 MHz; a band with no entry is filled as far
_BIT_ERROR_RATE = 1e-5  # where uncoded QPSK needs the multicell paper's 9.6 dB


def prbs_in(bandwidth_hz: float, spacing_hz: float) -> int:
    """Return the PRBs that a band holds.

    >>> prbs_in(100e6, 60e3), prbs_in(400e6, 120e3), prbs_in(400e6, 60e3)
    (132, 264, 528)
    """
    tabled = _PRBS.get(round(spacing_hz / 1e3), {}).get(round(bandwidth_hz / 1e6), 0)
    if 0 < tabled * 12 * spacing_hz <= bandwidth_hz:
        return tabled
    return max(int(_OCCUPIED_SHARE * bandwidth_hz / (12 * spacing_hz) + 1e-6), 1)


def uncoded_eb_n0_db(bits: int) -> float:
    """Return the Eb/N0 at which uncoded QAM errs in one bit of 10⁵, to 0.1 dB.

    With M = 2^bits, the error rate is (4 / bits)(1 − 1/√M) Q(√(3 bits Eb/N0 / (M − 1))) (Proakis, eq. 4.3-30).
    One bit a symbol needs the same as two.

    >>> [uncoded_eb_n0_db(bits) for bits in (1, 2, 4, 6, 8)]
    [9.6, 9.6, 13.4, 17.8, 22.5]
    """
    from scipy.special import ndtri

    bits = max(bits, 2)
    distance = ndtri(_BIT_ERROR_RATE * bits / (4 * (1 - 2 ** (-bits / 2))))
    return round(float(10 * np.log10(distance**2 * (2**bits - 1) / (3 * bits))), 1)


def shannon_eb_n0_db(bits: int) -> float:
    """Return the least Eb/N0 at which any code carries these bits a symbol: (2^bits − 1) / bits."""
    return float(10 * np.log10((2**bits - 1) / bits))
