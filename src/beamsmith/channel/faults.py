"""Simulated hardware faults, recorded so that a codebook is judged on the same faulty array that it was learned on."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from beamsmith.antenna.impairments import ElementErrors, Impairments
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.core.errors import InputError

_KEY = "simulated_impairments"
_STREAM = 38104  # keeps the faults independent of a learner that is given the same seed


def fault_record(impairments: Impairments, seed: int) -> dict[str, Any]:
    """Return the provenance entry from which `with_recorded_faults` draws the faults. A perfect array needs none."""
    return {} if impairments == Impairments() else {_KEY: {"seed": seed, **asdict(impairments)}}


def recorded_faults(provenance: Mapping[str, Any], elements: int) -> ElementErrors | None:
    """Draw the faults that a codebook's provenance records, if any."""
    if provenance.get(_KEY) is None:
        return None
    try:
        sizes = dict(provenance[_KEY])
        rng = np.random.default_rng([_STREAM, sizes.pop("seed")])
        return Impairments(**sizes).draw(elements, rng)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"the codebook's `{_KEY}` must hold a seed and the sizes of the faults: {error}") from error


def with_recorded_faults(channels: ChannelSet, provenance: Mapping[str, Any]) -> ChannelSet:
    """Return the channels as seen through the recorded faults, on top of any that the array already has."""
    errors = recorded_faults(provenance, channels.array.elements)
    if errors is None:
        return channels
    if channels.errors is not None:
        moved = errors.displacements_wavelengths + channels.errors.displacements_wavelengths
        errors = ElementErrors(errors.factors * channels.errors.factors, moved)
    return replace(channels, errors=errors)
