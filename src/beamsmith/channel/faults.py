"""Channels as they are seen through simulated hardware faults."""

from dataclasses import replace

from beamsmith.antenna.impairments import Impairments, SimulatedFaults
from beamsmith.channel.channel_set import ChannelSet


def with_faults(channels: ChannelSet, faults: SimulatedFaults | None) -> ChannelSet:
    """Return the channels as seen through these faults, on top of any that the array already has."""
    if faults is None or faults.sizes == Impairments():
        return channels
    errors = faults.draw(channels.array.elements)
    if (own := channels.errors) is not None:
        moved = errors.displacements_wavelengths + own.displacements_wavelengths
        errors = replace(own, factors=errors.factors * own.factors, displacements_wavelengths=moved)
    return replace(channels, errors=errors)
