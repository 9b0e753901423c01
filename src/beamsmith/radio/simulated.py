"""A radio that measures power on simulated channels."""

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.radio.protocol import Budget, Radio
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import MAX_REPORT_CELLS, Reports


class SimulatedRadio(Radio):
    """Every user of `channels` hears each beam, and reports it through `receiver`."""

    def __init__(
        self,
        channels: ChannelSet,
        rng: np.random.Generator,
        receiver: Receiver | None = None,
        budget: Budget | None = None,
    ) -> None:
        super().__init__(channels.array, budget)
        self.users = channels.users
        self._rng = rng
        self._receiver = receiver or Receiver()
        self.reported = self._receiver.reported
        self._covariances = covariances_of(channels)
        power = self._covariances.element_power
        if not power.any():
            raise InputError("no user has any signal")
        self._median_power = float(np.median(power[power > 0]))

    def sweep(self, weights: Complexes, users: Ints | None) -> Reports:
        listeners = self._covariances if users is None else self._covariances.subset(users)
        check_range("users × beams", listeners.users * len(weights), 0, MAX_REPORT_CELLS)
        return Reports(self._receiver.rsrp_dbm(listeners.power(weights) / self._median_power, self._rng))
