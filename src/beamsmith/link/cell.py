"""The rates that a codebook gives when a base station serves several users at once."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db, to_db
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.link.abstraction import CALIBRATIONS, error_probability, signal_and_interference
from beamsmith.link.combiners import user_codebook
from beamsmith.link.feedback import FEEDBACK_BITS, dominant_direction, quantise_coefficients
from beamsmith.link.precoding import spectral_efficiency, unit_rows, zero_forcing
from beamsmith.link.scheduling import distinct_beams, draw_groups, take_turns
from beamsmith.link.slot import MAX_STREAMS, SlotFormat
from beamsmith.link.taps import Taps

LEAST_LEAKAGE_DB = -60.0  # an exact null would otherwise make a mean in dB infinite
_MAX_POWERS = 200_000_000  # users × beams
_VALUES_PER_CHUNK = 1 << 19


@dataclass(frozen=True)
class Hybrid:
    """`users` want data at the same time, and the base station has `rf_chains`.

    For zero-forcing, users feed back each of `subbands` with `feedback_bits` per coefficient (None is exact).
    """

    rf_chains: int = 4
    users: int = 4
    feedback_bits: int | None = FEEDBACK_BITS
    subbands: int = 4
    user_bits: int = 3
    slot: SlotFormat = field(default_factory=SlotFormat)

    def __post_init__(self) -> None:
        check_range("the number of simultaneous users", self.users, 1, MAX_STREAMS)
        check_range("the number of RF chains", self.rf_chains, 1, MAX_STREAMS)
        if self.feedback_bits is not None:
            check_range("the feedback bits per coefficient", self.feedback_bits, 2, 32)
        if self.subbands not in (1, 2, 4, 8, 16):
            raise InputError(f"the number of subbands must be 1, 2, 4, 8 or 16, not {self.subbands}")


@dataclass(frozen=True, eq=False)
class SweptUsers:
    """After a sweep: each user's own beam, and through it the `power` (users, beams) of every beam.

    A beam is its `weights` (beams, elements), of unit norm, times its entry in `amplitudes`, which is at most one.
    """

    weights: Complexes
    amplitudes: Floats
    combiners: Complexes
    power: Floats

    @property
    def beam(self) -> Ints:
        return np.asarray(self.power.argmax(axis=1))

    def leakage_db(self) -> Floats:
        """Row i, column j: the mean level of beam j below beam i, for the users of beam i. NaN if it has none."""
        relative_db = to_db(self.power / self.power.max(axis=1, keepdims=True).clip(1e-30)).clip(LEAST_LEAKAGE_DB)
        beams = len(self.weights)
        sums, counts = np.zeros((beams, beams)), np.bincount(self.beam, minlength=beams)
        np.add.at(sums, self.beam, relative_db)
        return np.asarray(sums / np.where(counts, counts, np.nan)[:, None])


class Service(NamedTuple):
    """`rates` (SNRs, groups, members) are in bit/s/Hz and count the turns that a member sits out.

    `block_error_rate` is (SNRs,). `leakage` lists interference / signal for each user on air with other beams.
    """

    rates: Floats
    block_error_rate: Floats
    leakage: Floats

    @property
    def sum_rate(self) -> Floats:
        """The mean over groups, (SNRs,)."""
        return np.asarray(self.rates.sum(axis=2).mean(axis=1))

    @property
    def leakage_db(self) -> float | None:
        """The mean in dB, or None if no two beams were ever on air together."""
        return float(to_db(self.leakage).clip(LEAST_LEAKAGE_DB).mean()) if len(self.leakage) else None


class Cell:
    """The users of `channels` who have a signal; `kept` gives their indices there.

    An SNR is the median user's when one element sends all the power, unless `unit_power` sets the reference.
    """

    def __init__(self, channels: ChannelSet, hybrid: Hybrid | None = None, unit_power: float | None = None) -> None:
        self.hybrid = hybrid or Hybrid()
        power = covariances_of(channels).element_power
        self.kept = np.flatnonzero(power > 0)
        if len(self.kept) < self.hybrid.users:
            raise InputError(f"{self.hybrid.users} users are to be served at once, but {len(self.kept)} have a signal")
        taps = Taps.of(channels, float(np.ptp(self.hybrid.slot.fft_offsets_hz)))
        self._taps = taps.scaled(1 / (unit_power or float(np.median(power[self.kept]))))
        self._time_s, self._rsrp_offsets_hz = channels.time_s, channels.offsets_hz
        self._offsets_hz = self.hybrid.slot.sampled_offsets_hz if self._taps.delay_s.any() else np.zeros(1)
        self.user_codebook = user_codebook(channels.user_array, self.hybrid.user_bits)

    def draw_groups(self, count: int, rng: np.random.Generator) -> Ints:
        """Draw sets of users (count, members) who want data at the same time. They index `kept`."""
        check_range("the number of groups of users", count, 1, 1_000_000)
        return draw_groups(len(self.kept), self.hybrid.users, count, rng)

    def sweep(self, weights: Complexes) -> SweptUsers:
        """Let each user find its best pair of beams by RSRP. A beam is sent at unit power, unless it is attenuated."""
        if weights.shape[1:] != self._taps.base_side.shape[1:]:
            raise InputError(f"the beams must have shape (beams, {self._taps.base_side.shape[1]}), not {weights.shape}")
        check_range("users × beams", len(self.kept) * len(weights), 1, _MAX_POWERS)
        amplitudes = np.linalg.norm(weights, axis=1).round(4).clip(max=1).astype(np.float32)
        weights = unit_rows(weights).astype(np.complex64)
        best, chosen = np.zeros((len(self.kept), len(weights)), np.float32), np.zeros(len(self.kept), int)
        for index, combiner in enumerate(self.user_codebook):
            power = amplitudes**2 * self._taps.power(
                self.kept, np.tile(combiner, (len(best), 1)), weights, self._rsrp_offsets_hz, self._time_s
            )
            better = power.max(axis=1) > best.max(axis=1)
            best[better], chosen[better] = power[better], index
        return SweptUsers(weights, amplitudes, self.user_codebook[chosen], best)

    def serve(self, swept: SweptUsers, groups: Ints, snr_db: ArrayLike, zero_force: bool = True) -> Service:
        """Serve each group (groups, members). Members who picked the same beam take turns.

        With `zero_force`, such a group also tries all members at once, on distinct beams, and keeps that if its sum
        rate is higher. That needs as many RF chains and beams as members.
        """
        snr_db = np.atleast_1d(np.asarray(snr_db, float))
        for value in snr_db:
            check_range("the SNR in dB", value, -50, 100)
        size = _VALUES_PER_CHUNK // (groups.shape[1] * max(groups.shape[1] * len(self._offsets_hz), len(swept.weights)))
        parts = map_threads(
            lambda part: self._serve(swept, groups[part], from_db(-snr_db), zero_force), chunks(len(groups), size)
        )
        rates, errors, blocks, leakage = zip(*parts, strict=True)
        return Service(
            np.concatenate(rates, axis=1), np.sum(errors, axis=0) / np.sum(blocks, axis=0), np.hstack(leakage)
        )

    def _serve(
        self, swept: SweptUsers, groups: Ints, noise_powers: Floats, zero_force: bool
    ) -> tuple[Floats, Floats, Floats, Floats]:
        beams = swept.power[groups].argmax(axis=2)
        owner, members = take_turns(beams, self.hybrid.rf_chains)
        on_air, place = members >= 0, (owner[:, None], members)
        signal, interference = self._powers(swept, np.where(on_air, groups[place], -1), beams[place], zero_force)
        together = on_air & (on_air.sum(axis=1, keepdims=True) > 1)
        leakage = interference.mean(axis=-1)[together] / signal.mean(axis=-1)[together].clip(1e-30)

        # Rates, errors and blocks, each (SNRs, groups, members) and per slot of time.
        turns = np.bincount(owner)
        totals = np.zeros((3, len(noise_powers), *groups.shape))
        outcomes = self._outcomes(signal, interference, noise_powers) * on_air
        np.add.at(totals.T, (members.T, owner), outcomes.T)
        totals /= turns[:, None]
        shared = np.flatnonzero(turns > 1)
        if zero_force and len(shared) and groups.shape[1] <= min(self.hybrid.rf_chains, len(swept.weights)):
            powers = self._powers(swept, groups[shared], distinct_beams(swept.power[groups[shared]]), zero_force)
            apart = self._outcomes(*powers, noise_powers)
            better = apart[0].sum(axis=-1, keepdims=True) > totals[0][:, shared].sum(axis=-1, keepdims=True)
            totals[:, :, shared] = np.where(better, apart, totals[:, :, shared])
        return totals[0], totals[1].sum(axis=(1, 2)), totals[2].sum(axis=(1, 2)), leakage

    def _powers(self, swept: SweptUsers, users: Ints, beams: Ints, zero_force: bool) -> tuple[Floats, Floats]:
        """Return signal and interference (slots, chains, subcarriers) for `users` (slots, chains) on their `beams`."""
        on_air = users >= 0
        analog = swept.weights[beams] * on_air[..., None]
        listeners = np.where(on_air, self.kept[users], -1)
        effective = self._taps.effective(listeners, swept.combiners[users], analog, self._offsets_hz, self._time_s)
        if zero_force:
            subbands = min(self.hybrid.subbands, len(self._offsets_hz))
            bands = np.moveaxis(effective.reshape(*effective.shape[:3], subbands, -1), 3, 0)
            baseband = zero_forcing(quantise_coefficients(dominant_direction(bands), self.hybrid.feedback_bits), analog)
            effective = np.moveaxis(baseband.mT[:, :, None].astype(np.complex64) @ bands, 0, 3).reshape(effective.shape)
        share = (1 / on_air.sum(axis=1)).astype(np.float32)[:, None, None]
        signal, interference = signal_and_interference(effective * swept.amplitudes[beams][:, None, :, None])
        return signal * share, interference * share

    def _outcomes(self, signal: Floats, interference: Floats, noise_powers: Floats) -> Floats:
        constants = CALIBRATIONS[self.hybrid.slot.modulation]
        rates = [spectral_efficiency(signal, interference, noise) for noise in noise_powers.tolist()]
        errors = [error_probability(signal, interference, noise, constants) for noise in noise_powers.tolist()]
        return np.array([rates, errors, np.ones_like(rates)])
