"""A simulated radio with every ability, whose users can move."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from beamsmith.channel.channel_set import SUBCARRIER_SPACING_HZ, ChannelSet, subcarrier_offsets_hz
from beamsmith.core.arrays import Complexes, Floats, Ints, complex_normal, from_db, squared_magnitude
from beamsmith.core.compiled import kernel
from beamsmith.core.errors import InputError, check_range
from beamsmith.link.abstraction import block_error_probability
from beamsmith.link.combiners import user_codebook
from beamsmith.link.feedback import FEEDBACK_BITS, dominant_direction, quantise_coefficients
from beamsmith.link.slot import MAX_STREAMS, SlotFormat
from beamsmith.link.taps import Taps
from beamsmith.radio.abilities import SRS_SUBCARRIERS, FullRadio, SlotFeedback
from beamsmith.radio.beam_report import MAX_REPORTED_BEAMS, BeamReport
from beamsmith.radio.protocol import Budget
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import MAX_REPORT_CELLS, Reports
from beamsmith.radio.simulated import SimulatedRadio

_NEIGHBOURS = 8


@dataclass(frozen=True)
class LinkSettings:
    """`full_chain` sends real waveforms in place of the abstraction.
    The codebook paper sounds at 15 kHz spacing, which is not a millimetre-wave one and shows an almost flat channel.

    `srs_snr_offset_db` is how much better the uplink's SNR per subcarrier is than the downlink's.
    `feedback_bits` is per coefficient of the effective channel, or None for no quantisation.
    """

    slot: SlotFormat = field(default_factory=SlotFormat)
    full_chain: bool = False
    user_bits: int = 3
    srs_spacing_hz: float = SUBCARRIER_SPACING_HZ
    srs_snr_offset_db: float = 0.0
    feedback_bits: int | None = FEEDBACK_BITS


class LinkRadio(SimulatedRadio, FullRadio):
    """User u starts at place u of `channels`, on the beam of its own that hears the base station best.

    `receiver.snr_db` is the median user's when one element sends all the power. Beams on air together share it.
    The uplink has the downlink's channel, a user's first beam costs no measurements, and both polarisations carry the
    same signal. Channels that are matrices are interpolated between their subcarriers.
    """

    def __init__(
        self,
        channels: ChannelSet,
        rng: np.random.Generator,
        receiver: Receiver | None = None,
        budget: Budget | None = None,
        settings: LinkSettings | None = None,
    ) -> None:
        super().__init__(channels, rng, receiver, budget)
        self.settings = settings or LinkSettings()
        self._meter = replace(self._receiver, reported=None)
        self._noise_power = float(from_db(-self._receiver.snr_db))
        band_hz = max(SRS_SUBCARRIERS * self.settings.srs_spacing_hz, float(np.ptp(self.settings.slot.fft_offsets_hz)))
        self._taps = Taps.of(channels, band_hz).scaled(1 / self._median_power)
        self._positions_m = channels.positions_m
        self._rsrp_offsets_hz = channels.offsets_hz
        self._srs_offsets_hz = subcarrier_offsets_hz(SRS_SUBCARRIERS, self.settings.srs_spacing_hz)
        self._sampled_offsets_hz = self.settings.slot.sampled_offsets_hz
        self._combiners = user_codebook(channels.user_array, self.settings.user_bits)
        self.user_beams = len(self._combiners)
        self._resting_beam = self._taps.wide_power(self._combiners).argmax(axis=1)
        self._place = np.arange(self.users)
        self._user_beam = self._resting_beam.copy()
        self._time_s = channels.time_s

    def sweep(self, weights: Complexes, users: Ints | None) -> Reports:
        users = self._listeners(weights, users)
        return Reports(self._receiver.rsrp_dbm(self._power(weights, users, self._user_beam[users]), self._rng))

    def send_bursts(self, weights: Complexes, users: Ints | None) -> Reports:
        users = self._listeners(weights, users, self.user_beams)
        power = np.stack([self._power(weights, users, np.full(len(users), beam)) for beam in range(self.user_beams)])
        level_dbm = replace(self._meter, step_db=0).rsrp_dbm(power, self._rng)
        self._user_beam[users] = level_dbm.max(axis=2).argmax(axis=0)
        named = min(self._receiver.reported or MAX_REPORTED_BEAMS, MAX_REPORTED_BEAMS)
        return BeamReport.encode(level_dbm[self._user_beam[users], np.arange(len(users))], named).decode(len(weights))

    def sweep_uplink(self, weights: Complexes, users: Ints) -> Floats:
        self._check(users)
        present = users >= 0
        places = self._place[users[present], None].repeat(self.user_beams, axis=1)
        combiners = np.broadcast_to(self._combiners, (len(places), *self._combiners.shape))
        heard = self._taps.effective(places, combiners, weights[present, None], self._srs_offsets_hz, self._time_s)
        meter = replace(self._meter, snr_db=self._meter.snr_db + self.settings.srs_snr_offset_db)
        level_dbm = meter.rsrp_dbm(squared_magnitude(heard[:, :, 0]).mean(axis=-1), self._rng)
        self._user_beam[users[present]] = level_dbm.argmax(axis=1)
        best_dbm = np.full(users.shape, np.nan)
        best_dbm[present] = level_dbm.max(axis=1)
        return best_dbm

    def send_blocks(self, weights: Complexes, users: Ints) -> SlotFeedback:
        return self.send_precoded(weights, weights, users)

    def send_precoded(self, weights: Complexes, streams: Complexes, users: Ints) -> SlotFeedback:
        on_air, slot = users >= 0, self.settings.slot
        own = self._hear(weights[..., None, :], users[..., None], self._rsrp_offsets_hz)[..., 0, 0, :]
        rsrp_dbm = self._meter.rsrp_dbm(np.vecdot(own, own).real / own.shape[-1], self._rng)
        shared = streams * (on_air / np.sqrt(np.maximum(on_air.sum(axis=-1, keepdims=True), 1)))[..., None]
        if self.settings.full_chain:
            from beamsmith.link.chain import send_slots

            ack = send_slots(self._hear(shared, users, slot.fft_offsets_hz), self._noise_power, slot, self._rng).ack
        else:
            effective = self._hear(shared, users, self._sampled_offsets_hz)
            ack = self._rng.random(users.shape) >= block_error_probability(effective, self._noise_power, slot)
        return SlotFeedback(np.where(on_air, rsrp_dbm, np.nan), ack & on_air)

    def receive_srs(self, weights: Complexes, users: Ints) -> Complexes:
        heard = self._hear(weights[..., None, :], users[..., None], self._srs_offsets_hz)[..., 0, 0, :]
        noise_power = self._noise_power * 10 ** (-self.settings.srs_snr_offset_db / 10)
        return np.asarray((heard + noise_power**0.5 * complex_normal(self._rng, heard.shape)) * (users >= 0)[..., None])

    def collect_feedback(self, weights: Complexes, users: Ints) -> Complexes:
        heard = self._hear(weights, users, self._sampled_offsets_hz)
        heard = heard + self._noise_power**0.5 * complex_normal(self._rng, heard.shape)
        heard *= (users >= 0)[..., :, None, None] & (users >= 0)[..., None, :, None]
        return quantise_coefficients(dominant_direction(heard), self.settings.feedback_bits)

    def move(self, users: Ints | None = None, elapsed_s: float = 0.0) -> None:
        """Walk `users` (None is everyone) to one of the eight nearest places, and let `elapsed_s` of Doppler pass.

        A user swaps with whoever stands there, so the crowd keeps its shape. Both turn their own beams again.
        Without positions, the nearest places are the nearest in the file.
        """
        users = np.arange(self.users) if users is None else self._check(users)[users >= 0]
        steps = self._rng.integers(self._neighbours.shape[1], size=len(users))
        before = self._place.copy()
        _swap_places(self._place, np.ascontiguousarray(users, np.int64), steps, self._neighbours)
        self._user_beam = np.where(self._place == before, self._user_beam, self._resting_beam[self._place])
        self._time_s += elapsed_s

    def state(self) -> dict[str, Any]:
        """Return all that changes, as arrays that need no pickle. It holds nothing about the channels."""
        return {
            "random": np.array(json.dumps(self._rng.bit_generator.state, default=np.ndarray.tolist)),
            "place": self._place.copy(),
            "user_beam": self._user_beam.copy(),
            "time_s": np.array(self._time_s),
            "spent": np.array([self.budget.transmissions, self.budget.reports]),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on exactly from `state`, which a radio with the same channels and settings gave."""
        same_places = np.array_equal(np.sort(state["place"]), np.arange(self.users))
        if not same_places or np.isin(state["user_beam"], np.arange(self.user_beams)).sum() != self.users:
            raise InputError("the saved radio has other users than this one")
        self._rng.bit_generator.state = json.loads(str(state["random"]))
        self._place, self._user_beam = np.array(state["place"], np.int64), np.array(state["user_beam"], np.int64)
        self._time_s = float(state["time_s"])
        self.budget.transmissions, self.budget.reports = map(int, state["spent"])

    @cached_property
    def _neighbours(self) -> Ints:
        from scipy.spatial import KDTree

        points = np.arange(self.users)[:, None] if self._positions_m is None else self._positions_m
        ranks = list(range(min(2, self.users), min(_NEIGHBOURS + 1, self.users) + 1))
        return np.asarray(KDTree(points).query(points, k=ranks)[1])

    def _check(self, users: Ints, lowest: int = -1) -> Ints:
        if users.size and not lowest <= users.min() <= users.max() < self.users:
            raise InputError(f"users are numbered 0 to {self.users - 1}, not {users.min()} to {users.max()}")
        return users

    def _listeners(self, weights: Complexes, users: Ints | None, repeats: int = 1) -> Ints:
        if weights.ndim != 2 or weights.shape[1] != self.array.elements:
            raise InputError(f"the beams must have shape (beams, {self.array.elements}), not {weights.shape}")
        users = np.arange(self.users) if users is None else self._check(np.asarray(users), lowest=0)
        check_range("users × beams", len(users) * len(weights) * repeats, 0, MAX_REPORT_CELLS)
        return users

    def _power(self, weights: Complexes, users: Ints, user_beams: Ints) -> Floats:
        combiners = self._combiners[user_beams]
        return self._taps.power(self._place[users], combiners, weights, self._rsrp_offsets_hz, self._time_s)

    def _hear(self, weights: Complexes, users: Ints, offsets_hz: Floats) -> Complexes:
        """Return the true channels (..., users, beams, subcarriers) among the beams and users of each slot."""
        beams = users.shape[-1]
        check_range("the number of beams on air", beams, 1, MAX_STREAMS)
        check_range("slots × users × beams × subcarriers", users.size * beams * len(offsets_hz), 0, MAX_REPORT_CELLS)
        rows = self._check(users).reshape(-1, beams)
        heard = self._taps.effective(
            np.where(rows >= 0, self._place[rows], -1),
            self._combiners[self._user_beam[rows]],
            weights.reshape(-1, beams, self.array.elements),
            offsets_hz,
            self._time_s,
        )
        return heard.reshape(*users.shape, beams, len(offsets_hz))


@kernel
def _swap_places(place: Ints, users: Ints, steps: Ints, neighbours: Ints) -> None:
    occupant = np.empty(len(place), np.int64)
    for user in range(len(place)):
        occupant[place[user]] = user
    for index in range(len(users)):
        user = users[index]
        here, there = place[user], neighbours[place[user], steps[index]]
        other = occupant[there]
        place[user], place[other], occupant[there], occupant[here] = there, here, user, other
