"""Held-out users. Neighbours are near copies of each other, so users are held out in blocks."""

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError

HELD_OUT_SHARE = 0.3
BLOCK_M = 20.0  # twice the distance over which shadowing is correlated in a street (TR 38.901 Table 7.5-6, UMi)
_BLOCKS = 100
_SPLIT_SEED = 38901  # fixed, so that `learn` and `evaluate` agree whatever seeds they are given


def neighbour_blocks(users: int, positions_m: Floats | None) -> Ints:
    """Label users with about 100 blocks: squares on the ground where there are positions, else consecutive runs."""
    wanted = max(min(_BLOCKS, users // 2), 2)
    if positions_m is not None:
        ground = positions_m[:, :2] - positions_m[:, :2].min(axis=0)
        for squares_per_side in np.geomspace(2, 1e4, 40) if ground.any() else ():
            column, row = (ground / ground.max() * squares_per_side).astype(np.int64).T
            squares, labels = np.unique(column << 20 | row, return_inverse=True)
            if len(squares) >= wanted:
                return labels
    return np.arange(users) * wanted // users


def square_blocks(ground_m: Floats, side_m: float) -> Ints:
    """Label points (points, 2) with the square that each lies in."""
    column, row = (ground_m // side_m).astype(np.int64).T
    return np.unique((row << 32) + column, return_inverse=True)[1]


def hold_out_blocks(blocks: Ints, share: float = HELD_OUT_SHARE) -> Bools:
    """Mark the users in a fixed random `share` of the blocks."""
    labels = np.random.default_rng(_SPLIT_SEED).permutation(np.unique(blocks))
    return np.isin(blocks, labels[: max(1, round(share * len(labels)))])


def held_out_users(channels: ChannelSet) -> Bools:
    """Return the set's own split if it has one, else 30 % of its blocks."""
    if channels.held_out is not None:
        return channels.held_out
    return hold_out_blocks(neighbour_blocks(channels.users, channels.positions_m))


def split(channels: ChannelSet) -> tuple[ChannelSet, ChannelSet]:
    """Return the users to learn from, and the held-out users."""
    held_out = held_out_users(channels)
    if held_out.all() or not held_out.any():
        raise InputError(f"{held_out.sum()} of {channels.users} users are held out; some must be, and some not")
    return channels.subset(~held_out), channels.subset(held_out)
