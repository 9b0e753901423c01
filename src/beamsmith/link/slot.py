"""The format of one slot of the link."""

from dataclasses import dataclass

from beamsmith.channel.channel_set import SUBCARRIER_SPACING_HZ, subcarrier_offsets_hz
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError

BITS_PER_SYMBOL = {"qpsk": 2, "16qam": 4, "64qam": 6}
FFT_SIZE = 256
CYCLIC_PREFIX = 64
USED_SUBCARRIERS = 192  # 16 resource blocks; the rest is guard band
DATA_SYMBOLS = 4
MAX_STREAMS = 64


@dataclass(frozen=True)
class SlotFormat:
    """A slot holds one pilot symbol per stream, then four OFDM symbols that carry one code block per stream."""

    modulation: str = "16qam"
    spacing_hz: float = SUBCARRIER_SPACING_HZ

    def __post_init__(self) -> None:
        if self.modulation not in BITS_PER_SYMBOL:
            raise InputError(f"the modulation must be one of {', '.join(BITS_PER_SYMBOL)}, not {self.modulation!r}")
        if not 1e3 <= self.spacing_hz <= 1e7:
            raise InputError(f"the subcarrier spacing must be between 1 kHz and 10 MHz, not {self.spacing_hz} Hz")

    @property
    def bits_per_symbol(self) -> int:
        return BITS_PER_SYMBOL[self.modulation]

    @property
    def coded_bits(self) -> int:
        return DATA_SYMBOLS * USED_SUBCARRIERS * self.bits_per_symbol

    @property
    def fft_offsets_hz(self) -> Floats:
        """Every subcarrier of the FFT, lowest first: where the full chain needs the channel."""
        return subcarrier_offsets_hz(FFT_SIZE, self.spacing_hz)

    @property
    def sampled_offsets_hz(self) -> Floats:
        """Every third used subcarrier: where the abstraction and the rates need the channel."""
        return subcarrier_offsets_hz(USED_SUBCARRIERS, self.spacing_hz)[1::3]
