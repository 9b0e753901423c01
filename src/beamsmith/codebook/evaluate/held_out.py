"""The held-out users on whom codebooks are judged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.split import held_out_users, neighbour_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import Rival
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import compare_levels
from beamsmith.codebook.polarisations import PolarisedUsers
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import InputError

_POWERS_PER_CHUNK = 1 << 21


@dataclass(frozen=True, eq=False)
class HeldOutUsers:
    """The held-out users who have a signal, and the blocks of neighbours that they fall in."""

    channels: ChannelSet
    users: Covariances
    blocks: Ints

    @classmethod
    def of(cls, channels: ChannelSet) -> Self:
        held_out = held_out_users(channels)
        if not held_out.any():
            raise InputError("its `held_out` marks no user, so there is nobody to judge on")
        chosen = channels.subset(held_out)
        users = covariances_of(chosen)
        heard = users.bound > 0
        if not heard.any():
            raise InputError(f"none of the {chosen.users:,} held-out users has any signal")
        blocks = neighbour_blocks(channels.users, channels.positions_m)[held_out]
        return cls(chosen if heard.all() else chosen.subset(heard), users.subset(heard), blocks[heard])

    @cached_property
    def _polarised(self) -> PolarisedUsers:
        return PolarisedUsers.of(self.channels)

    def loss_db(self, codebook: Codebook) -> Floats:
        users = self._polarised if codebook.is_separate else self.users
        parts = chunks(self.users.users, _POWERS_PER_CHUNK // len(codebook))
        return np.concatenate([loss_db(users.subset(part), codebook.weights) for part in parts])

    def quality(self, codebook: Codebook, seed: int) -> Quality:
        return Quality.of(self.loss_db(codebook), len(codebook), self.blocks, np.random.default_rng(seed))

    def rival(self, codebook: Codebook, judged: Quality, seed: int) -> Rival:
        quality = self.quality(codebook, seed)
        verdict = compare_levels(-judged.loss_db, -quality.loss_db, self.blocks, np.random.default_rng(seed))
        return Rival(codebook, quality, verdict)
