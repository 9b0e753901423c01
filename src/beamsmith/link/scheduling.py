"""Who is on air together."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel


def draw_groups(users: int, size: int, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` groups (count, size) of distinct users, in which everyone appears about equally often."""
    per_round = users // size
    rounds = rng.permuted(np.tile(np.arange(users), (-(-count // per_round), 1)), axis=1)
    return rounds[:, : per_round * size].reshape(-1, size)[:count]


def take_turns(beams: Ints, rf_chains: int) -> tuple[Ints, Ints]:
    """Schedule groups whose members picked `beams` (groups, members), so that no slot uses a beam twice.

    Return each slot's group (slots,), and its members (slots, chains) with −1 for an idle chain. A group takes the
    fewest slots that serve everyone, and chains that would be idle go to the least served members on other beams.

    >>> take_turns(np.array([[5, 2, 5]]), rf_chains=4)[1].tolist()
    [[1, 2, -1], [0, 1, -1]]
    """
    members = beams.shape[1]
    most_on_one_beam = (beams[:, :, None] == beams[:, None, :]).sum(axis=2).max(axis=1)
    turns = np.maximum(most_on_one_beam, -(-members // rf_chains))
    slots = np.full((turns.sum(), min(rf_chains, members)), -1)
    _fill_slots(slots, np.ascontiguousarray(beams, np.int64), np.argsort(beams, axis=1, kind="stable"), turns)
    return np.repeat(np.arange(len(beams)), turns), slots


@kernel
def _fill_slots(slots: Ints, beams: Ints, by_beam: Ints, turns: Ints) -> None:
    """Fill `slots` (slots, chains), of which each group has `turns` (groups,).

    `by_beam` orders each group's members by their `beams`; both are (groups, members).
    """
    members = beams.shape[1]
    served = np.empty(members, np.int64)
    slot = 0
    for group in range(len(beams)):
        served[:] = 0
        for turn in range(turns[group]):
            # Members of one beam are adjacent in `by_beam`, so dealing them out puts them in different slots.
            dealt = (members - turn + turns[group] - 1) // turns[group]
            for chain in range(slots.shape[1]):
                chosen = by_beam[group, turn + chain * turns[group]] if chain < dealt else -1
                for member in range(members if chain >= dealt else 0):
                    free = True
                    for earlier in range(chain):
                        free &= beams[group, slots[slot, earlier]] != beams[group, member]
                    if free and (chosen < 0 or served[member] < served[chosen]):
                        chosen = member
                if chosen < 0:
                    break
                slots[slot, chain] = chosen
                served[chosen] += 1
            slot += 1


def distinct_beams(power: Floats) -> Ints:
    """Give each member its own beam (groups, members), from `power` (groups, members, beams).

    Pairs are taken in the order of what the member loses against its best beam, so first choices come first.
    """
    groups, members, beams = power.shape
    merit = power / power.max(axis=2, keepdims=True).clip(np.finfo(power.dtype).tiny)
    chosen, rows = np.empty((groups, members), np.int64), np.arange(groups)
    for _ in range(members):
        member, beam = np.divmod(merit.reshape(groups, -1).argmax(axis=1), beams)
        chosen[rows, member] = beam
        merit[rows, member] = merit[rows, :, beam] = -1
    return chosen
