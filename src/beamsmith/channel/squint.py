"""Beam squint: an array is larger in wavelengths at the top of a band than at the bottom, while its weights stay."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.core.arrays import Floats

# Squint is left out while it costs a beam less than this, averaged over the band. Channel matrices are read subcarrier
# by subcarrier, and get the stricter limit. Both lie well below the 0.1 dB to which rays agree between tracers.
NEGLIGIBLE_IN_MATRICES_DB, NEGLIGIBLE_IN_SIMULATORS_DB = 0.001, 0.02
_INTERPOLATION_ERROR = 1e-3


@dataclass(frozen=True, eq=False)
class Squint:
    """At Δf from the carrier, a ray along u adds exp(j2π (1 + Δf / f_c) r·u) at the element r, in carrier wavelengths.

    That is smooth in Δf, so a channel is computed as if narrowband at a few `nodes_hz`, where the arrays are `stretch`
    times as large, and these are blended by `weights`. Where squint is negligible there is one node, on the carrier.
    """

    nodes_hz: Floats
    stretch: Floats

    @classmethod
    def over(cls, offsets_hz: Floats, carrier_hz: float | None, negligible_db: float, *arrays: AntennaArray) -> Self:
        """Choose the nodes for subcarriers at `offsets_hz`, between these arrays. No carrier means no squint."""
        if not carrier_hz or not len(offsets_hz):
            return cls(np.zeros(1), np.ones(1))
        # A beam loses the variance of its elements' phase errors, and most along the array's longest axis.
        centred = [array.positions_wavelengths - array.positions_wavelengths.mean(axis=0) for array in arrays]
        size_squared = sum(np.linalg.eigvalsh(each.T @ each)[-1] / len(each) for each in centred)
        loss = (2 * np.pi / carrier_hz) ** 2 * np.mean(np.square(offsets_hz, dtype=float)) * size_squared
        if 10 * math.log10(math.e) * loss < negligible_db:
            return cls(np.zeros(1), np.ones(1))
        # Chebyshev's n nodes interpolate exp(jxt) on |t| ≤ 1 to within 2 (x / 2)ⁿ / n!.
        middle_hz, half_hz = (offsets_hz.max() + offsets_hz.min()) / 2, np.ptp(offsets_hz) / 2
        reach = sum(np.linalg.norm(array.positions_wavelengths, axis=1).max() for array in arrays)
        half_x, count = np.pi * reach * half_hz / carrier_hz, 1
        while half_x and count * math.log(half_x) - math.lgamma(count + 1) > math.log(_INTERPOLATION_ERROR / 2):
            count += 1
        nodes_hz = middle_hz + half_hz * np.polynomial.chebyshev.chebpts1(count)
        return cls(nodes_hz, 1 + nodes_hz / carrier_hz)

    @classmethod
    def across(cls, band_hz: float, carrier_hz: float | None, negligible_db: float, *arrays: AntennaArray) -> Self:
        """Choose the nodes for a whole band around the carrier."""
        return cls.over(np.linspace(-band_hz / 2, band_hz / 2, 257), carrier_hz, negligible_db, *arrays)

    def __len__(self) -> int:
        return len(self.nodes_hz)

    def weights(self, offsets_hz: Floats) -> Floats:
        """Return each node's share (nodes, subcarriers), float32, of subcarriers within the band."""
        if len(self) == 1:
            return np.ones((1, len(offsets_hz)), np.float32)
        points = np.polynomial.chebyshev.chebpts1(len(self))
        places = points[0] + (offsets_hz - self.nodes_hz[0]) * np.ptp(points) / np.ptp(self.nodes_hz)
        at_nodes, at_places = (np.polynomial.chebyshev.chebvander(x, len(self) - 1) for x in (points, places))
        return np.asarray((2 * at_nodes @ at_places.T - 1) / len(self), np.float32)


def stretched(array: AntennaArray, stretch: float) -> AntennaArray:
    """Return the array as a subcarrier of `stretch` times the carrier's frequency sees it."""
    return array if stretch == 1 else replace(array, positions_wavelengths=array.positions_wavelengths * stretch)
