"""What a bare channel matrix cannot say about itself. This module loads no NumPy."""

from dataclasses import dataclass

from beamsmith.antenna.options import ArrayOptions


@dataclass(frozen=True)
class ChannelOptions(ArrayOptions):
    """The array, and for a bare matrix its `axes` in order, its `variable` name, and the band of its subcarriers."""

    axes: str | None = None
    variable: str | None = None
    bandwidth_hz: float | None = None
