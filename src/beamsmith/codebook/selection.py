"""The best few beams out of many: greedy choice, then swaps (Teitz and Bart, Operations Research 16(5), 1968)."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.core.errors import InputError

_RESTARTS = 8


def best_subset(gains: Floats, beams: int) -> Ints:
    """Return the `beams` columns of linear `gains` (users, candidates) whose best gives the highest mean in dB."""
    heard = gains[gains.max(axis=1) > 0]
    if not len(heard):
        raise InputError("no user has any signal")
    relative = np.maximum(heard / heard.max(axis=1, keepdims=True), 1e-10)
    return np.sort(best_rows(np.log(relative.T, dtype=np.float32, order="C"), beams))


def best_rows(values: Floats, count: int, start: Ints | None = None) -> Ints:
    """Return `count` rows of `values` (candidates, users) that maximise Σ_users max_rows, never worse than `start`."""
    if not 1 <= count <= len(values):
        raise InputError(f"cannot choose {count} beams from {len(values)}")
    best = improve_by_swaps(values, np.full(count, -1) if start is None else start)
    # Single swaps get stuck; emptying two neighbouring slots at a time gets past most such places.
    for restart in range(min(_RESTARTS, count - 1)):
        trial = np.roll(np.sort(best), -restart * max(count // _RESTARTS, 1))
        trial[:2] = -1
        trial = improve_by_swaps(values, trial)
        if values[trial].max(axis=0).sum(dtype=float) > values[best].max(axis=0).sum(dtype=float):
            best = trial
    return best


def improve_by_swaps(values: Floats, start: Ints) -> Ints:
    """Give each slot in turn the best row, until none changes. Slots that hold −1 start empty."""
    chosen = start.copy()
    lowest = values.min(axis=0)
    held, added = np.empty_like(lowest), np.empty(len(values), np.float32)
    slot = settled = 0
    while settled < len(chosen):
        _fill_added_values(values, chosen, slot, lowest, held, added)
        best = int(added.argmax())
        if chosen[slot] < 0 or added[best] > added[chosen[slot]] * (1 + 1e-4):
            chosen[slot], settled = best, 0
        settled += 1
        slot = (slot + 1) % len(chosen)
    return chosen


@kernel
def _fill_added_values(values: Floats, chosen: Ints, slot: int, lowest: Floats, held: Floats, added: Floats) -> None:
    """Write what each row would add to those in the other slots, or −1 if it is one. `held` (users,) is scratch."""
    for user in range(len(held)):
        held[user] = lowest[user]
    for other in range(len(chosen)):
        row = chosen[other]
        if other != slot and row >= 0:
            for user in range(len(held)):
                held[user] = max(held[user], values[row, user])
    for row in range(len(values)):
        total = np.float32(0)
        for user in range(len(held)):
            total += max(values[row, user] - held[user], np.float32(0))
        added[row] = total
    for other in range(len(chosen)):
        if other != slot and chosen[other] >= 0:
            added[chosen[other]] = -1
