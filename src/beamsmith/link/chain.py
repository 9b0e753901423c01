"""The full chain of the codebook paper's Figure 2, from payload bits to ACK or NACK, for several users at once."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Complexes, Ints, squared_magnitude
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.link import coding, ofdm, qam
from beamsmith.link.slot import DATA_SYMBOLS, FFT_SIZE, MAX_STREAMS, USED_SUBCARRIERS, SlotFormat

_PILOTS = qam.modulate(np.random.default_rng(211).integers(2, size=2 * USED_SUBCARRIERS), 2)
_LINKS_PER_CHUNK = 128  # slots × users × streams; small enough to stay in the cache
_FLOOR = 1e-12


class SlotOutcome(NamedTuple):
    """Per user (..., users): whether the CRC passed, and how many payload bits were wrong."""

    ack: Bools
    bit_errors: Ints


def payload_bits(slot: SlotFormat) -> int:
    """Return the user's bits in one block.

    >>> payload_bits(SlotFormat("16qam"))
    1002
    """
    return slot.coded_bits // 3 - coding.TAIL_BITS - coding.CRC_BITS


def send_slots(effective: Complexes, noise_power: float, slot: SlotFormat, rng: np.random.Generator) -> SlotOutcome:
    """Send random payloads through channels (..., users, streams, 256) at `slot.fft_offsets_hz`.

    Stream k is for user k and has unit power per subcarrier, so the channels hold the beams, the combiners and the
    split of power. Receivers know neither their channels nor the noise power: they estimate both from the pilots.

    The codebook paper gives the code's rate of 1/3, 16QAM, and an FFT of 256 with a prefix of 64. The rest is assumed:
    a 16-bit checksum, a convolutional code with soft Viterbi decoding, a fixed interleaver, 192 used subcarriers
    120 kHz apart, and one pilot symbol for each stream before four symbols of data.
    """
    if effective.ndim < 3 or effective.shape[-2:] != (effective.shape[-3], FFT_SIZE):
        raise InputError(f"the channels must have shape (..., users, users, {FFT_SIZE}), not {effective.shape}")
    streams = effective.shape[-2]
    check_range("the number of streams", streams, 1, MAX_STREAMS)
    check_range("the noise power", noise_power, 0, np.inf)
    slots = effective.reshape(-1, streams, streams, FFT_SIZE)
    ack, bit_errors = np.empty((len(slots), streams), bool), np.empty((len(slots), streams), np.int64)
    parts = chunks(len(slots), _LINKS_PER_CHUNK // streams**2)
    # Seeds are drawn, not spawned, so that the generator's state alone fixes what comes next.
    seeds = rng.integers(1 << 63, size=len(parts))

    def send(index: int) -> None:
        part = parts[index]
        ack[part], bit_errors[part] = _send(slots[part], noise_power, slot, np.random.default_rng(seeds[index]))

    if len(parts) == 1:
        send(0)
    else:
        map_threads(send, range(len(parts)))
    return SlotOutcome(ack.reshape(effective.shape[:-2]), bit_errors.reshape(effective.shape[:-2]))


def _send(effective: Complexes, noise_power: float, slot: SlotFormat, rng: np.random.Generator) -> SlotOutcome:
    slots, streams = effective.shape[:2]
    # Physical gains are as small as 1e-8, and their squares must stay well inside single precision.
    scale = float(np.abs(effective).max()) + noise_power**0.5 or 1.0
    payload = rng.integers(2, size=(slots, streams, payload_bits(slot)), dtype=np.uint8)
    symbols = qam.modulate(coding.interleave(coding.encode(coding.attach_crc(payload))), slot.bits_per_symbol)
    grid = np.zeros((slots, streams, streams + DATA_SYMBOLS, USED_SUBCARRIERS), np.complex64)
    grid[:, range(streams), range(streams)] = _PILOTS
    grid[:, :, streams:] = symbols.reshape(slots, streams, DATA_SYMBOLS, USED_SUBCARRIERS)

    grid = ofdm.to_grid(ofdm.propagate(ofdm.to_waveform(grid), (effective / scale).astype(np.complex64)))
    # White noise is the same after a unitary FFT, where two samples in five need not be drawn.
    noise = rng.standard_normal((*grid.shape, 2), np.float32).view(np.complex64)[..., 0]
    grid += noise * np.float32((noise_power / 2) ** 0.5 / scale)

    estimates, noise_estimate = ofdm.estimate_channels(grid[:, :, :streams] * _PILOTS.conj())
    own = np.einsum("tkks->tks", estimates)
    own_power = squared_magnitude(own) + _FLOOR**2
    disturbance = (squared_magnitude(estimates).sum(axis=2) - own_power).clip(0) + noise_estimate[..., None] + _FLOOR
    equalised = grid[:, :, streams:] * (own.conj() / own_power)[:, :, None]
    llrs = qam.demodulate(equalised, (disturbance / own_power)[:, :, None], slot.bits_per_symbol)
    decoded = coding.decode(coding.deinterleave(llrs.reshape(slots, streams, -1)))
    # A silent channel decodes to the all-zero block, whose CRC is zero too.
    ack = coding.crc_passes(decoded) & decoded.any(axis=-1)
    return SlotOutcome(ack, np.count_nonzero(decoded[..., : -coding.CRC_BITS] != payload, axis=-1))
