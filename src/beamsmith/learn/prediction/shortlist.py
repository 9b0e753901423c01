"""A quick guess at which installed beams are worth sweeping, by weighted nearest neighbours."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel

_ASKERS, _NEIGHBOURS, _MAX_CANDIDATES = 384, 768, 128


class Shortlist:
    """Ranks further beams by how well a sweep's neighbours in other `blocks` would then name its beam.

    `signal_db` and `losses_db` are (sweeps, beams). Sweeps are near within `width` of the spread across one sweep,
    once the share `ignored` of their difference in level is taken away. Only columns `among` are offered.
    """

    def __init__(
        self,
        signal_db: Floats,
        losses_db: Floats,
        blocks: Ints,
        among: Ints,
        width: float,
        ignored: float,
        rng: np.random.Generator,
    ) -> None:
        askers, others = (rng.permutation(len(signal_db))[:size] for size in (_ASKERS, _NEIGHBOURS))
        spread_db = max(float(np.median(signal_db.std(axis=1))), 1e-3)
        scaled = ((signal_db - signal_db.mean()).T / (2 * width * spread_db)).astype(np.float32)
        self._candidates = among[np.argsort(-scaled[among].std(axis=1))[:_MAX_CANDIDATES]]
        self._mine, self._theirs, self._ignored = scaled[:, askers], scaled[:, others], ignored
        self._losses_db = np.ascontiguousarray(losses_db[askers][:, losses_db[others].argmin(axis=1)], np.float32)
        self._same_block = np.float32(1e4) * (blocks[askers, None] == blocks[others])

    def ranked(self, chosen: list[int]) -> list[int]:
        """Return the other beams, the best one to add first."""
        sums = np.array([0 * self._same_block, self._same_block])  # of the differences, and of their squares
        for beam in chosen:
            gaps = self._mine[beam, :, None] - self._theirs[beam]
            sums[0] += gaps
            sums[1] += gaps**2
        others = np.setdiff1d(self._candidates, chosen)
        mine, theirs = (np.ascontiguousarray(levels[others]) for levels in (self._mine, self._theirs))
        scores = _neighbour_losses(mine, theirs, sums, self._losses_db, np.float32(self._ignored / (len(chosen) + 1)))
        return [int(beam) for beam in others[np.argsort(scores)]]

    def best(self, count: int, rng: np.random.Generator) -> list[int]:
        """Start from a few beams at random, add the rest one by one, and swap each once."""
        chosen: list[int] = rng.permutation(self._candidates)[: min(count - 1, 3)].tolist()
        for _ in range(2 * count - len(chosen)):
            chosen = chosen[len(chosen) == count :]
            chosen.append(self.ranked(chosen)[0])
        return chosen


@kernel
def _neighbour_losses(mine: Floats, theirs: Floats, sums: Floats, losses_db: Floats, ignored: np.float32) -> Floats:
    """Return each further beam's sum of askers' losses on their neighbours' beams, weighted by (1 + distance²)^−4."""
    scores, one = np.zeros(len(mine)), np.float32(1)
    for asker in range(mine.shape[1]):
        gaps, squares, losses = sums[0, asker], sums[1, asker], losses_db[asker]
        for beam in range(len(mine)):
            level, levels, total, loss = mine[beam, asker], theirs[beam], np.float32(0), np.float32(0)
            for other in range(len(levels)):
                gap = level - levels[other]
                common = gaps[other] + gap
                nearness = one / (one + abs(squares[other] + gap * gap - ignored * common * common))
                weight = (nearness * nearness) * (nearness * nearness)
                total, loss = total + weight, loss + weight * losses[other]
            scores[beam] += loss / (total + np.float32(1e-30))
    return scores
