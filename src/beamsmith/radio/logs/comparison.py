"""A verdict from measured logs of two codebooks on one route."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beamsmith.codebook.evaluate.correlated import correlated_error
from beamsmith.codebook.evaluate.verdict import MIN_BLOCKS, Verdict, compare_levels
from beamsmith.core.arrays import Bools
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import Interval
from beamsmith.radio.logs.places import Places, route_blocks

_PLACES_PER_STRETCH = 8
_STRETCHES = 64
_TOP_TWO_ALLOWANCE = (
    1.2  # keeps false verdicts under 5 % in `benchmarks/field_logs.py`, where each beam fades on its own
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`verdict` is on the places compared. It is `in_doubt` if places that only one log has could overturn it."""

    verdict: Verdict
    places: Places
    only_installed: int
    only_new: int
    absent_counted: bool
    in_doubt: bool

    @property
    def outcome(self) -> str:
        """better, worse or inconclusive."""
        return "inconclusive" if self.in_doubt else self.verdict.outcome

    def to_json(self) -> dict[str, Any]:
        return {"places" if key == "users" else key: value for key, value in self.verdict.to_json().items()} | {
            "verdict": self.outcome,
            "matched_by": self.places.matched_by,
            "place_size_m": self.places.size_m,
            "only_in_installed": self.only_installed,
            "only_in_new": self.only_new,
            "in_doubt_from_absent_places": self.in_doubt,
        }

    def text(self) -> str:
        size = f" {self.places.size_m:.3g} m across" if self.places.size_m else ""
        sentence = self.verdict.sentence("The new codebook", "the installed one", "places")
        lines = [
            f"Verdict: {self.outcome}.",
            f"Where both logs have reports, t{sentence[1:]}" if self.in_doubt else sentence,
            f"{self.verdict.users:,} places{size} were paired by {self.places.matched_by}, and count as "
            f"{self.verdict.blocks} independent {'stretch' if self.verdict.blocks == 1 else 'stretches'} of route.",
        ]
        if self.only_installed or self.only_new:
            fate = "count as having no signal in the other" if self.absent_counted else "are left out"
            lines.append(
                f"{self.only_installed:,} places are only in the installed log and {self.only_new:,} only in the "
                f"new one; they {fate}."
            )
        if self.in_doubt:
            lines.append(
                "Those are not scattered at random, and if they are holes in coverage the verdict changes. "
                "Give `absent='skip'` if they were not driven, or `absent='no-signal'` if they were."
            )
        return "\n".join(lines)


def compare_places(
    places: Places, no_signal_dbm: float, absent: str | None, blocks: int | None, rng: np.random.Generator
) -> Comparison:
    """Compare the second log's levels with the first's.

    The interval allows for fading that stays correlated along the route, over a length that is taken from the data.
    With `blocks`, it comes from resampling that many stretches.
    """
    present = ~np.isnan(places.level_dbm)
    paired, visited = present[0] & present[1], present[0] | present[1]
    if not paired.any():
        raise InputError(f"have no place in common, when paired by {places.matched_by}")

    def judged(chosen: Bools) -> Verdict:
        (old, new), (old_two, new_two) = np.nan_to_num([places.level_dbm, places.top_two_dbm], nan=no_signal_dbm)[
            ..., chosen
        ]
        where = places.where[chosen]
        stretches = route_blocks(where, blocks or _STRETCHES)
        verdict = replace(compare_levels(new, old, stretches, rng), left_out=int(np.sum(~chosen)))
        if blocks or verdict.blocks < MIN_BLOCKS:
            return verdict
        # The beams' own ripple looks like slow fading, but it repeats on every drive, and mostly cancels in the mean of
        # the two best beams. Fading stays in that mean: whole if they share it, and less if each fades on its own.
        half_db, independent = min(
            correlated_error(gains_db, stretches, where)
            for gains_db in (new - old, _TOP_TWO_ALLOWANCE * (new_two - old_two))
        )
        mean = verdict.gain_db.mean
        return replace(
            verdict, gain_db=Interval(mean, (mean - half_db, mean + half_db)), blocks=max(round(independent), 1)
        )

    verdict = judged(visited if absent == "no-signal" else paired)
    in_doubt = (
        absent is None
        and verdict.outcome != "inconclusive"
        and _could_be_holes(places, int(verdict.outcome == "better"))
        and judged(visited).outcome != verdict.outcome
    )
    only_installed, only_new = (present & ~paired).sum(axis=1).tolist()
    return Comparison(verdict, places, only_installed, only_new, absent == "no-signal", in_doubt)


def _could_be_holes(places: Places, winner: int) -> bool:
    """Say whether the places that the winning log lacks lie together, or differ in level from the rest."""
    visited = ~np.isnan(places.level_dbm[1 - winner])
    levels, lacking = places.level_dbm[1 - winner, visited], np.isnan(places.level_dbm[winner, visited])
    share = lacking.mean()
    if not share:
        return False
    stretches = route_blocks(places.where[visited], min(max(len(levels) // _PLACES_PER_STRETCH, 2), 256))
    sizes = np.bincount(stretches)
    # If rows were lost at random, both statistics are close to standard normal.
    chi_square = ((np.bincount(stretches, lacking) - share * sizes) ** 2 / (sizes * share * (1 - share))).sum()
    clustering = (chi_square - (len(sizes) - 1)) / np.sqrt(2 * len(sizes))
    leaning = abs(levels[lacking].mean() - levels.mean()) * np.sqrt(lacking.sum() / (1 - share)) / (levels.std() + 1e-9)
    return bool(max(clustering, leaning) > 3)
