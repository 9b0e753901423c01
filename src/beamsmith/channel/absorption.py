"""Absorption by oxygen and water vapour."""

import numpy as np

_VAPOUR_G_M3 = 7.5  # the reference atmosphere of Recommendation ITU-R P.835, at sea level and 15 °C
_OXYGEN_PEAK = 60.0, 15.0  # GHz and dB/km (TR 38.901 Table 7.6.1-1)


def air_loss_db_per_km(frequency_hz: float) -> float:
    """Return the specific attenuation at sea level, up to 100 GHz, by the closed forms of CCIR Report 719-3.

    They leave out 57 to 63 GHz, which a parabola through the oxygen line's peak bridges.

    >>> [round(air_loss_db_per_km(ghz * 1e9), 2) for ghz in (28, 39, 60)]
    [0.11, 0.13, 15.19]
    """
    ghz = frequency_hz / 1e9

    def below(f: float) -> float:
        return (7.19e-3 + 6.09 / (f**2 + 0.227) + 4.81 / ((f - 57) ** 2 + 1.5)) * f**2 * 1e-3

    def above(f: float) -> float:
        return (3.79e-7 * f + 0.265 / ((f - 63) ** 2 + 1.59) + 0.028 / ((f - 118) ** 2 + 1.47)) * (f + 198) ** 2 * 1e-3

    bridge = np.polyfit([57, _OXYGEN_PEAK[0], 63], [below(57), _OXYGEN_PEAK[1], above(63)], 2)
    oxygen = below(ghz) if ghz <= 57 else above(ghz) if ghz >= 63 else float(np.polyval(bridge, ghz))
    lines = 3.6 / ((ghz - 22.2) ** 2 + 8.5) + 10.6 / ((ghz - 183.3) ** 2 + 9) + 8.9 / ((ghz - 325.4) ** 2 + 26.3)
    return oxygen + (0.05 + 0.0021 * _VAPOUR_G_M3 + lines) * ghz**2 * _VAPOUR_G_M3 * 1e-4
