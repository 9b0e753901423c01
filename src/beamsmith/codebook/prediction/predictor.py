"""A predictor: example users, among whom a real user is placed by its reports."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from beamsmith.codebook.prediction.inference import infer
from beamsmith.codebook.prediction.likelihood import Likelihood as Likelihood
from beamsmith.codebook.prediction.tables import NOISE, WANTED, Tables, tables_of
from beamsmith.core.arrays import Bools, Floats, Ints, from_db, to_db
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.core.errors import InputError, check_range

USUAL_PRICE_DB = 0.05  # what a follow-up must be expected to gain
_USUAL_BUDGET = 4
_USERS_PER_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Choices:
    """Each user's ranked `beams` (users, ranks), with the `probability` that each is its best beam.

    `expected_loss_db` is the expected distance below that best beam once the beams up to this rank are measured, or
    for a single rank, on the beam itself. `novelty` (users,) is the chance that nobody in the log was like the user,
    and `misfit` how far its reports lie from the nearest example's. The first `wanted` ranks are worth measuring.
    """

    beams: Ints
    probability: Floats
    expected_loss_db: Floats
    novelty: Floats
    misfit: Floats
    wanted: Ints


@dataclass(frozen=True, eq=False)
class Predictor:
    """Example users, each with its `amplitudes` (examples, beams) out of 255, and the level of its best beam.

    Example j, scaled to fit the reported amplitudes, misses them by d_j = Σ_reports (a − s_j p_j)² / variance. A swept
    beam that was not reported adds its excess over the weakest that was. The example's weight is Student's
    h^−3 (ν + d_j / h²)^(−(ν + reports) / 2), where h is its entry in `widths`. The beam to serve on has the highest
    weighted mean level in dB.

    Columns are called by their `numbers` (beams,), and `swept` lists the columns that every user measures.
    `pointing` (beams, 2) is where each beam points, in beamwidths across and up. Examples that are `unvisited` stand
    for directions that the log missed. The design expects `reported` swept reports and `refine` follow-ups.
    Without a serving table, its beams and examples are just those of a log.
    """

    amplitudes: Ints
    level_dbm: Floats
    unvisited: Bools
    widths: Floats
    numbers: Ints
    swept: Ints
    pointing: Floats
    likelihood: Likelihood = field(default_factory=Likelihood)
    refine: int = 4
    reported: int | None = None
    has_serving_table: bool = True

    def __post_init__(self) -> None:
        if self.amplitudes.ndim != 2 or not self.amplitudes.size or self.amplitudes.dtype != np.uint8:
            raise InputError("the predictor's `amplitudes` must be a table of bytes, one row for each example")
        examples, beams = self.amplitudes.shape
        shapes = {"level_dbm": (examples,), "unvisited": (examples,), "widths": (examples,), "numbers": (beams,)}
        for name, shape in (shapes | {"pointing": (beams, 2)}).items():
            if getattr(self, name).shape != shape or not np.isfinite(getattr(self, name)).all():
                raise InputError(f"the predictor's `{name}` must be finite and shaped {shape}")
        distinct = len(np.intersect1d(self.swept, np.arange(beams)))
        if not 0 < distinct == self.swept.size or (np.diff(self.numbers) <= 0).any():
            raise InputError("the predictor's swept beams must be distinct ones among its beams, which must ascend")
        check_range("the least of the examples' widths", self.widths.min(), 0.1, np.inf)
        check_range("the number of follow-ups", self.refine, 0, beams)
        check_range("the number of reported beams", 1 if self.reported is None else self.reported, 1, np.inf)

    @classmethod
    def of(cls, power_mw: Floats, swept: Ints, **fields: Any) -> Self:
        """Take the power (examples, beams) that example users receive. Beams point in their order unless told."""
        top = power_mw.max(axis=1)
        numbers = fields.setdefault("numbers", np.arange(power_mw.shape[1]))
        fields.setdefault("pointing", np.column_stack([numbers, 0 * numbers]).astype(float))
        fields.setdefault("unvisited", np.zeros(len(top), bool))
        fields.setdefault("widths", np.ones(len(top)))
        amplitudes = np.rint(255 * np.sqrt(power_mw / top[:, None])).astype(np.uint8)
        return cls(amplitudes, to_db(top.astype(float)).round(1), swept=swept, **fields)

    @property
    def beams(self) -> int:
        return len(self.numbers)

    def with_likelihood(self, likelihood: Likelihood) -> Self:
        """Return the same examples under another likelihood."""
        changed = replace(self, likelihood=likelihood)
        vars(changed).update(tables=self.tables, reference_dbm=self.reference_dbm)
        return changed

    def subset(self, examples: Bools) -> Self:
        """Return the predictor that these examples alone would give."""
        kept = {name: getattr(self, name)[examples] for name in ("amplitudes", "level_dbm", "unvisited", "widths")}
        return replace(self, **kept)

    def columns(self, numbers: Ints) -> Ints:
        """Return the columns of beams with these numbers, and refuse any that the predictor does not have."""
        columns = np.searchsorted(self.numbers, numbers).clip(max=self.beams - 1)
        if len(unknown := np.asarray(numbers)[self.numbers[columns] != numbers]):
            raise InputError(f"beam {unknown[0]} is not one of the predictor's {self.describe_numbers()}")
        return columns

    def describe_numbers(self) -> str:
        return f"{self.beams} beams, which are numbered from {self.numbers[0]} to {self.numbers[-1]}"

    def rank(self, rsrp_dbm: Floats, top: int = 1, missing_are_weak: bool = True) -> Choices:
        """Return the beam to serve on, or with `top` above 1 the beams that are best measured next.

        `rsrp_dbm` is (users, beams), or (users, swept beams), with NaN where there is no report.
        """
        check_range("the number of ranks", top, 1, max(self.beams - len(self.swept), 1))
        return self.choose(rsrp_dbm, top if top > 1 else 0, missing_are_weak)[top > 1]

    def choose(self, rsrp_dbm: Floats, follow_ups: int, missing_are_weak: bool = True) -> tuple[Choices, Choices]:
        """Return both the beam to serve on now, and the `follow_ups` beams that are best measured next."""
        beams, scores, fit, _ = self._infer(rsrp_dbm, follow_ups, missing_are_weak, keep_chances=False)
        (novelty, misfit), wanted = fit.T[:2], fit[:, WANTED].astype(np.int64)
        now, later = (
            Choices(self.numbers[beams[:, ranks]], scores[:, ranks, 0], scores[:, ranks, 1], novelty, misfit, wanted)
            for ranks in (slice(1), slice(1, None))
        )
        return now, later

    def chances(self, rsrp_dbm: Floats, missing_are_weak: bool = True) -> Floats:
        """Return the probability (users, beams) that each beam is a user's best."""
        return self._infer(rsrp_dbm, 0, missing_are_weak, keep_chances=True)[3]

    def _infer(
        self, rsrp_dbm: Floats, follow_ups: int, missing_are_weak: bool, keep_chances: bool
    ) -> tuple[Ints, Floats, Floats, Floats]:
        # Every codebook imports this module, and most commands need no Numba.
        check_range("the number of follow-ups", follow_ups, 0, self.beams)
        if rsrp_dbm.ndim != 2 or rsrp_dbm.shape[1] not in (self.beams, len(self.swept)) or np.isinf(rsrp_dbm).any():
            raise InputError(
                f"the reports must be finite levels (users, {self.beams}), or (users, {len(self.swept)}) for the swept "
                f"beams alone, not {rsrp_dbm.shape}"
            )
        if (silent := np.isnan(rsrp_dbm).all(axis=1)).any():
            raise InputError(f"user {silent.argmax()} has no report")
        users, tables, settings = len(rsrp_dbm), self.tables, self.settings(missing_are_weak)
        beams, scores = np.empty((users, follow_ups + 1), np.int64), np.empty((users, follow_ups + 1, 2), np.float32)
        fit, chances = np.empty((users, 3), np.float32), np.empty((users * keep_chances, self.beams), np.float32)

        def work(part: slice) -> None:
            levels_db = np.full((part.stop - part.start, self.beams), np.nan, np.float32)
            levels_db[:, slice(None) if rsrp_dbm.shape[1] == self.beams else self.swept] = rsrp_dbm[part]
            levels_db -= np.float32(self.reference_dbm)
            shares = chances[part] if keep_chances else np.empty((1, self.beams), np.float32)
            infer(levels_db, tables, settings, beams[part], scores[part], fit[part], shares)

        if users > _USERS_PER_CHUNK:
            map_threads(work, chunks(users, _USERS_PER_CHUNK))
        else:
            work(slice(0, users))
        return beams, scores, fit, chances

    @cached_property
    def reference_dbm(self) -> float:
        """The level that counts as unit power, which keeps single precision in range."""
        return float(np.median(self.level_dbm))

    def settings(
        self, missing_are_weak: bool = True, price_db: float = USUAL_PRICE_DB, budget: int | None = None
    ) -> Floats:
        """Return the likelihood and the stopping rule as `inference.infer` reads them."""
        budget = self.refine or _USUAL_BUDGET if budget is None else budget
        settings = np.array([*vars(self.likelihood).values(), missing_are_weak, price_db, budget], np.float32)
        settings[NOISE] = from_db(np.clip(self.likelihood.noise_dbm - self.reference_dbm, -150, 60))
        return settings

    @cached_property
    def tables(self) -> Tables:
        """The examples as `inference.infer` reads them."""
        strengths = np.sqrt(from_db((self.level_dbm - self.reference_dbm).clip(-150, 150))) / 255
        return tables_of(self.amplitudes, strengths, self.unvisited, self.widths, self.swept, self.pointing)
