"""The best few of a log's beams, and the subsets that an engineer would try without it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from beamsmith.codebook.selection import best_rows
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import map_threads
from beamsmith.radio.reports import with_unreported

_GRID_PROMINENCE = 0.4  # of sweeps; under 0.25 on measured and traced lines of beams, but for one fixed reflection
_GRID_SAMPLE, _MOST_ON_A_GRID = 2000, 1024
_STRONGEST, _MAIN_LOBE_DB = 5, 12.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """`deficits` (candidates, sweeps) are the dB below each sweep's best beam, or NaN where not reported.

    `beams` are the candidates' columns in the log. If they lie on a grid, its rows are `width` beams long.
    """

    deficits: Floats
    beams: Ints
    width: int | None

    @classmethod
    def of(cls, levels_dbm: Floats) -> Self:
        """Take the levels (sweeps, beams) of sweeps that each report some beam."""
        deficits = np.empty(levels_dbm.shape, np.float32)
        np.subtract(np.fmax.reduce(levels_dbm, axis=1, keepdims=True), levels_dbm, deficits, casting="same_kind")
        beams = np.flatnonzero(~np.isnan(np.fmin.reduce(deficits, axis=0)))
        return cls(
            deficits.T[beams], beams, grid_width(deficits[:: len(deficits) // _GRID_SAMPLE + 1, :_MOST_ON_A_GRID])
        )

    def choices(self, count: int, sweeps: Ints, most: int) -> dict[str, Ints]:
        """Return each method's `count` candidates, chosen on at most `most` of these sweeps."""
        deficits = self.deficits.take(sweeps[:: -(-len(sweeps) // most)], axis=1)
        values = np.ascontiguousarray(with_unreported(-deficits.T).T)
        return {
            "selected": best_rows(values, count),
            "most_often_best": np.argsort(-(deficits == 0).sum(axis=1), kind="stable")[:count],
            "evenly_spaced": max(self._lattices(count), key=lambda chosen: values[chosen].max(axis=0).sum()),
        }

    def held_out_losses(self, count: int, folds: Ints, most: int) -> dict[str, Floats]:
        """Return each sweep's loss under beams chosen on the other folds; NaN if it reports none of them."""
        losses: dict[str, Floats] = {}
        numbers = np.unique(folds).tolist()
        choices = map_threads(lambda fold: self.choices(count, np.flatnonzero(folds != fold), most), numbers)
        for fold, methods in zip(numbers, choices, strict=True):
            held_out = np.flatnonzero(folds == fold)
            for method, chosen in methods.items():
                loss = losses.setdefault(method, np.empty(len(folds)))
                loss[held_out] = np.fmin.reduce([self.deficits[beam].take(held_out) for beam in chosen])
        return losses

    def _lattices(self, count: int) -> list[Ints]:
        """Return `count` beams spread evenly along the line, and over the grid in each number of rows."""
        lattices = [_evenly(count, len(self.beams))]
        if self.width is None:
            return lattices
        first = int(self.beams[0] > 0 and self.beams[-1] % self.width == 0)  # the log counts from 1
        rows, columns = np.divmod(self.beams - first, self.width)
        height = int(rows.max()) + 1
        for used in range(min(-(-count // self.width), height), min(count, height) + 1):
            chosen: list[int] = []
            for row, share in zip(_evenly(used, height), np.diff(np.arange(used + 1) * count // used), strict=True):
                for column in _evenly(share, self.width):
                    distances = np.hypot(rows - row, columns - column)
                    distances[chosen] = np.inf
                    chosen.append(int(distances.argmin()))
            lattices.append(np.array(chosen))
        return lattices


def _evenly(count: int, length: int) -> Ints:
    return (2 * np.arange(count) + 1) * length // (2 * count)


def grid_width(deficits: Floats) -> int | None:
    """Return the length of a row if the beams (sweeps, beams) are numbered row by row over a grid, or else None.

    Along a line, a sweep's next strongest beams have numbers near its best one's. On a grid, many are a row away.
    """
    ranked = np.argsort(deficits, axis=1, kind="stable")[:, :_STRONGEST]
    steps = np.abs(ranked[:, 1:] - ranked[:, :1])
    steps[~(np.take_along_axis(deficits, ranked[:, 1:], axis=1) < _MAIN_LOBE_DB)] = 0
    shares = np.array([(steps == step).any(axis=1).mean() for step in range(1, deficits.shape[1] // 2 + 1)])
    prominence = shares - np.minimum.accumulate(shares)
    return int(prominence.argmax()) + 1 if prominence.max(initial=0) > _GRID_PROMINENCE else None
