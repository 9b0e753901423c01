"""Judge a codebook on a site's held-out users, beside its fair rivals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.antenna.directions import Sector
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import MAX_BITS
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.paths import Paths
from beamsmith.channel.split import held_out_users
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import Evaluation
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.codebook.polarisations import PolarisedUsers, Trim
from beamsmith.codebook.rivals import fair_rivals
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import Bools, to_db

_MAX_TRAINING_USERS = 2000
_VALUES_PER_USER, _FEWEST_SUBCARRIERS = 8192, 8


def thinned(site: ChannelSet, subcarriers: int = _FEWEST_SUBCARRIERS) -> ChannelSet:
    """Return a site of rays with about this many subcarriers, across the same band. They tell its beams apart."""
    step = max(len(site.offsets_hz) // max(subcarriers, _FEWEST_SUBCARRIERS), 1)
    return replace(site, offsets_hz=site.offsets_hz[step // 2 :: step]) if isinstance(site.source, Paths) else site


def known_hardware(site: ChannelSet, codebook: Codebook) -> Hardware:
    """Rivals are calibrated as well as can be known: by the simulated truth, or else as `codebook` is."""
    return site.errors or (AS_DRAWN if isinstance(site.source, Paths) else codebook.hardware)


@dataclass(frozen=True, eq=False)
class TrainingUsers:
    """A sample of the users who are not held out, from whom rivals may learn, and the `hardware` that they know.

    `users` are those of `channels` who have a signal.
    """

    channels: ChannelSet
    users: Covariances
    hardware: Hardware

    @classmethod
    def of(cls, site: ChannelSet, codebook: Codebook, seed: int) -> Self:
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(~held_out_users(site)))[:_MAX_TRAINING_USERS]
        channels = site.subset(np.sort(chosen)) if len(chosen) else site.subset(slice(1))
        channels = thinned(channels, _VALUES_PER_USER // site.array.elements)
        users = covariances_of(channels)
        return cls(channels, users.subset((users.bound > 0) & (len(chosen) > 0)), known_hardware(site, codebook))


def judge(
    codebook: Codebook,
    installed: Codebook | None,
    site: ChannelSet,
    seen: TrainingUsers,
    unseen: HeldOutUsers,
    notes: list[str],
    seed: int,
) -> Evaluation:
    """Compare `codebook` with the installed one, if there is one, and with the fair rivals of as many beams."""
    origin = Origin.of(codebook)
    floor = origin.floor(site.errors or codebook.hardware)
    share = floor.share(site.array, codebook.weights)
    if codebook.purpose.floor_db is not None and floor.hardware.source != "unknown" and share < floor.least_share:
        notes.append(f"It was meant to keep a coverage floor, but reaches it in only {percent(share)} of the sector.")
    others = {} if installed is None else {"installed": installed}
    others |= _rivals(codebook, seen, floor.sector)
    quality = unseen.quality(codebook, seed)
    held_out = held_out_users(site)
    held_out_silent = int(held_out.sum()) - unseen.users.users
    return Evaluation(
        codebook,
        origin,
        quality,
        float(np.mean(to_db(unseen.users.bound / unseen.users.element_power) - quality.loss_db)),
        {key: unseen.rival(other, quality, seed) for key, other in others.items()},
        floor,
        users=site.users,
        held_out_users=int(held_out.sum()),
        users_without_signal=held_out_silent + int((_without_channel(site) & ~held_out).sum()),
        held_out_without_signal=held_out_silent,
        notes=tuple(notes),
    )


def _rivals(codebook: Codebook, seen: TrainingUsers, sector: Sector) -> dict[str, Codebook]:
    """Return the fair rivals and evenly spaced steering. They may set each polarisation apart if `codebook` does."""
    array, users, hardware, bits, trim = seen.channels.array, seen.users, seen.hardware, codebook.bits, None
    if codebook.is_separate and hardware.second_factors is not None:
        bits = bits or MAX_BITS
        trim = Trim.against(hardware.second_factors, bits)
        users, hardware = (
            trim.users(PolarisedUsers.of(seen.channels)) if users.users else users,
            trim.hardware(hardware),
        )
    rivals = fair_rivals(users, array, len(codebook), bits, sector, hardware)
    rivals["steering"] = steering_codebook(array, len(codebook), bits, sector, hardware)
    return rivals if trim is None else {key: trim.beams(rival) for key, rival in rivals.items()}


def _without_channel(site: ChannelSet) -> Bools:
    """Mark the users who have no ray or an all-zero matrix, without computing their channels."""
    if isinstance(site.source, Paths):
        return np.asarray(np.bincount(site.source.user_of_ray, site.source.gain.any(axis=(1, 2)), site.users) == 0)
    return np.asarray(~site.source.reshape(site.users, -1).any(axis=1))
