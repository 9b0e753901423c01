"""What a radio may be able to do besides measuring power. A learner names the abilities that it needs.

Each ability has an abstract method that hardware implements, and a method for learners that checks the arguments
and charges the budget. Leading axes are independent slots. A user of −1 leaves its beam silent and free of charge.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.link.precoding import zero_forcing
from beamsmith.radio.protocol import Radio
from beamsmith.radio.reports import Reports

SRS_SUBCARRIERS = 48
FINGERPRINT_SIZE = 24


class SlotFeedback(NamedTuple):
    """What each served user sends back, (..., beams). A silent beam has NaN and False."""

    rsrp_dbm: Floats
    ack: Bools


def fingerprint(estimates: Complexes) -> Floats:
    """Reduce channel estimates (..., 48) to (..., 24): magnitudes, averaged in pairs, divided by their maximum."""
    magnitudes = np.abs(estimates)
    envelope = magnitudes[..., ::2] + magnitudes[..., 1::2]
    return np.asarray(envelope / np.maximum(envelope.max(axis=-1, keepdims=True), 1e-30))


def _paired(radio: Radio, weights: Complexes, users: Ints) -> int:
    """Check that each beam has one user, and return how many are on air."""
    if users.ndim < 1 or users.dtype.kind not in "iu" or weights.shape != (*users.shape, radio.array.elements):
        raise InputError(
            f"beams (..., {radio.array.elements}) need one whole user number each, "
            f"but the shapes are {weights.shape} and {users.shape}"
        )
    return int(np.count_nonzero(users >= 0))


class MultiUserRadio(Radio):
    """Sends several beams at once, each with data for one user."""

    @abstractmethod
    def send_blocks(self, weights: Complexes, users: Ints) -> SlotFeedback:
        """Send one block on each beam at the same time, with the power shared equally."""

    def transmit(self, weights: Complexes, users: Ints) -> SlotFeedback:
        """Serve `users` (..., beams) on `weights` (..., beams, elements). Each costs a transmission and 2 reports."""
        on_air = _paired(self, weights, users)
        with self.budget.paying(on_air, 2 * on_air):
            return self.send_blocks(weights, users)


class SoundingRadio(Radio):
    """Hears uplink sounding reference signals (SRS) through an analog beam."""

    @abstractmethod
    def receive_srs(self, weights: Complexes, users: Ints) -> Complexes:
        """Return the estimates (..., 48) of each user's channel through its beam."""

    def sound(self, weights: Complexes, users: Ints) -> Floats:
        """Return the fingerprints (..., 24) of `users` (...) through `weights` (..., elements).

        Each costs a report, and a transmission because it holds a beam for a symbol.
        """
        on_air = _paired(self, weights, users)
        with self.budget.paying(on_air, on_air):
            return fingerprint(self.receive_srs(weights, users))


class FeedbackRadio(Radio):
    """Has users who measure the beams that are on air together, and send back the quantised result."""

    @abstractmethod
    def collect_feedback(self, weights: Complexes, users: Ints) -> Complexes:
        """Send a pilot on each beam, and return what each user fed back, (..., users, beams)."""

    def effective_channels(self, weights: Complexes, users: Ints) -> Complexes:
        """Return the channels (..., users, beams) for zero-forcing. Each user's row has an unknown common phase."""
        on_air = _paired(self, weights, users)
        with self.budget.paying(on_air, int((np.count_nonzero(users >= 0, axis=-1) ** 2).sum())):
            return self.collect_feedback(weights, users)


class AccessRadio(Radio):
    """Has users who steer beams of their own; `user_beams` is how many each can choose from."""

    user_beams: int

    @abstractmethod
    def send_bursts(self, weights: Complexes, users: Ints | None) -> Reports:
        """Repeat the sweep once per user beam. Each user keeps its best beam, and sends a report in NR's format."""

    @abstractmethod
    def sweep_uplink(self, weights: Complexes, users: Ints) -> Floats:
        """Hear an SRS from each beam of each user, send the levels back, and return the best one in dBm."""

    def synchronise(self, weights: Complexes, users: Ints | None = None) -> Reports:
        """Sweep the SSB beams `weights` (beams, elements) against every user beam (procedure P1 of TR 38.802)."""
        with self.budget.paying(len(weights) * self.user_beams):
            reports = self.send_bursts(weights, users)
        self.budget.charge(reports=int(reports.reported.sum()))
        return reports

    def refine_user_beams(self, weights: Complexes, users: Ints) -> Floats:
        """Let `users` (n,) choose their beams anew toward `weights` (n, elements), and return their RSRP (n,)."""
        soundings = _paired(self, weights, users) * self.user_beams
        with self.budget.paying(soundings, soundings):
            return self.sweep_uplink(weights, users)


class FullRadio(MultiUserRadio, SoundingRadio, FeedbackRadio, AccessRadio):
    """A radio with every ability."""

    def send_precoded(self, weights: Complexes, streams: Complexes, users: Ints) -> SlotFeedback:
        """Send the blocks on `streams`, which mix the analog beams. The RSRP is that of the analog beams' pilots."""
        return SlotFeedback(self.send_blocks(weights, users).rsrp_dbm, self.send_blocks(streams, users).ack)

    def transmit_precoded(self, weights: Complexes, users: Ints) -> SlotFeedback:
        """Serve as `transmit` does, but through zero-forcing on `effective_channels`, whose cost is added."""
        streams = zero_forcing(self.effective_channels(weights, users), weights).mT @ weights
        on_air = _paired(self, weights, users)
        with self.budget.paying(on_air, 2 * on_air):
            return self.send_precoded(weights, streams, users)
