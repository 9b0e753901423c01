"""Beams that give each polarisation its own weights.

A path leaves both polarisations in one direction, so their best beams differ only by the ports' offsets. A fixed
`Trim` of the second polarisation's phases takes those out, so the array can be fitted as if it shared its weights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.phases import nearest_indices, phase_levels
from beamsmith.antenna.settings import Settings
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints
from beamsmith.core.compiled import chunks

_TURNS_TRIED = 16
_VALUES_PER_CHUNK = 1 << 17


@dataclass(frozen=True, eq=False)
class PolarisedUsers:
    """The same users as the ports of the `first` and of the `second` polarisation see them. The powers add up."""

    first: Covariances
    second: Covariances

    @classmethod
    def of(cls, channels: ChannelSet) -> Self:
        return cls(covariances_of(channels, 0), covariances_of(channels, 1))

    @property
    def bound(self) -> Floats:
        return self.first.bound + self.second.bound

    def power(self, weights: Complexes) -> Floats:
        """Return the power (users, beams) from a codebook's weights, which may be shared or separate."""
        ports = self.first.elements
        both = self.first.power(weights[:, :ports]) + self.second.power(weights[:, -ports:])
        return np.asarray(both * (weights.shape[1] // ports))

    def subset(self, users: Ints | Bools | slice) -> Self:
        return type(self)(self.first.subset(users), self.second.subset(users))


@dataclass(frozen=True, eq=False)
class Trim:
    """The `steps` (ports,), of phase shifters of so many `bits`, that the second polarisation adds to the first's."""

    steps: Ints
    bits: int

    @classmethod
    def against(cls, second_factors: Complexes, bits: int) -> Self:
        """Return the steps that leave these offsets most alike. A phase common to all ports does not matter."""
        turns = np.exp(2j * np.pi * np.arange(_TURNS_TRIED) / _TURNS_TRIED / 2**bits)
        steps = nearest_indices(turns[:, None] * second_factors.conj(), bits).astype(np.int64)
        return cls(steps[np.abs(phase_levels(bits)[steps] @ np.sign(second_factors)).argmax()], bits)

    @property
    def phasors(self) -> Complexes:
        return np.asarray(phase_levels(self.bits)[self.steps])

    def hardware(self, hardware: Hardware) -> Hardware:
        """Return the array as shared weights see it through this trim."""
        second = 1 if hardware.second_factors is None else hardware.second_factors
        return replace(hardware, second_factors=second * self.phasors)

    def users(self, users: PolarisedUsers) -> Covariances:
        """Return the users as shared weights see them through this trim."""
        ports, parts = users.first.elements, []
        for chunk in chunks(users.first.users, _VALUES_PER_CHUNK // ports):
            part = users.subset(chunk)
            both = [part.first.strongest(ports), part.second.strongest(ports) * self.phasors.astype(np.complex64)]
            parts.append(Covariances.from_components(np.concatenate(both, axis=1)))
        return replace(Covariances.concatenate(parts), bound=users.bound)

    def beams(self, shared: Codebook) -> Codebook:
        """Return what to load into each polarisation, for beams that were made on `hardware`."""
        own = shared.settings
        assert own is not None
        phases = np.hstack([own.phase_indices, (own.phase_indices + self.steps) % 2**self.bits])
        gains = None if own.gain_indices is None else np.tile(own.gain_indices, 2)
        settings = Settings(phases, self.bits, gains, own.gain_step_db)
        hardware = replace(self, steps=-self.steps % 2**self.bits).hardware(shared.hardware)
        return replace(shared, weights=settings.weights, settings=settings, hardware=hardware)
