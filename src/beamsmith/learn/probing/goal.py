"""The codebook that is asked for."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal, Self, TypeAlias, cast, get_args

import numpy as np

from beamsmith.antenna.directions import Sector
from beamsmith.antenna.phases import phase_levels
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.limits import Limits, NoHarm
from beamsmith.codebook.optimise.fitting import MAX_FITTED_BEAMS
from beamsmith.core.arrays import Complexes
from beamsmith.core.errors import InputError, check_range
from beamsmith.link.sum_rate import MAX_TOGETHER

Aim: TypeAlias = Literal["mean-loss", "coverage", "linear-gain", "sum-rate"]

DEFAULT_BITS = 3


@dataclass(frozen=True)
class Goal:
    """The codebook to make: its size, its objective, and its coverage `floor` (None for no floor).

    Without `bits`, beams that are fitted to a log get those of its probes, and others get 3.
    `smoothing_beamwidths` is the spread of the random turn given to each user, which stands for the neighbouring
    places that the log missed; 0 suits users who never move.
    The sum-rate objective serves `together` users at once, at `snr_db`.
    `sector` is where users may be, with or without a floor; it replaces the floor's own.
    The beams of `installed` that `keep` lists stay as they are, and count among `beams`. `no_harm` protects its users.
    Every beam stays within `limits`.
    """

    beams: int = 8
    bits: int | None = None
    objective: Aim = "mean-loss"
    floor: CoverageFloor | None = field(default_factory=CoverageFloor)
    smoothing_beamwidths: float | None = None
    together: int = 4
    snr_db: float = 20.0
    sector: Sector | None = None
    _: KW_ONLY
    installed: Codebook | None = None
    keep: tuple[int, ...] = ()
    no_harm: NoHarm | None = None
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if self.floor is not None and self.sector is not None:
            object.__setattr__(self, "floor", replace(self.floor, sector=self.sector))
        check_range("the number of beams", self.beams, 1, MAX_FITTED_BEAMS)
        check_range("the smoothing in beamwidths", self.smoothing_beamwidths or 0, 0, 2)
        check_range("the number of simultaneous users", self.together, 1, MAX_TOGETHER)
        if self.objective == "sum-rate":
            check_range("the SNR in dB for the sum-rate objective", self.snr_db, -50, 100)
        phase_levels(self.phase_bits)
        if self.objective not in get_args(Aim):
            raise InputError(f"unknown objective {self.objective!r}; choose from {', '.join(get_args(Aim))}")
        if len(set(self.keep)) < len(self.keep):
            raise InputError("`keep=` lists a beam twice")
        if len(self.keep) >= self.beams:
            raise InputError(f"keeping {len(self.keep)} of {self.beams} beams leaves none to fit; raise `beams=`")
        if self.objective == "sum-rate" and self.has_conditions:
            raise InputError("the sum-rate objective cannot keep beams, limits or a promise of no harm")

    @classmethod
    def of(cls, codebook: Codebook) -> Self:
        """Return what a codebook was made for, so that a refit keeps to it."""
        purpose = codebook.purpose
        objective = cast(Aim, purpose.objective if purpose.objective in get_args(Aim) else "mean-loss")
        floor = None if purpose.floor_db is None else CoverageFloor(purpose.floor_db)
        goal = cls(len(codebook), codebook.bits, objective, floor, sector=purpose.sector, limits=purpose.limits)
        return replace(goal, installed=codebook, keep=purpose.kept)

    @property
    def purpose(self) -> Purpose:
        """What a codebook stores of this goal."""
        floor_db = self.floor.gain_db if self.floor else None
        return Purpose(self.objective, floor_db, self.served, limits=self.limits, kept=self.kept_numbers)

    @property
    def kept_numbers(self) -> tuple[int, ...]:
        """The kept beams' numbers in the new codebook: their installed ones, where it has that many beams."""
        spare = (number for number in range(self.beams) if number not in self.keep)
        return tuple(beam if beam < self.beams else next(spare) for beam in self.keep)

    @property
    def phase_bits(self) -> int:
        return DEFAULT_BITS if self.bits is None else self.bits

    @property
    def served(self) -> Sector:
        return (self.sector or Sector()) if self.floor is None else self.floor.sector

    def for_probes(self, probes: Codebook) -> Self:
        """Take the probes' bits, if none were asked for."""
        if self.bits is None and probes.bits is None:
            raise InputError("the probes have continuous phases or tapers, so give the phase shifters' `bits=`")
        return replace(self, bits=self.bits or probes.bits)

    @property
    def has_conditions(self) -> bool:
        """Whether it asks for anything that only `shape` can keep to."""
        return bool(self.keep or self.no_harm or self.limits.are_set)

    @property
    def gain_step_db(self) -> float:
        """The attenuators' step: that of the limits, or else that of the kept beams. Zero means no gain control."""
        settings = self.installed.settings if self.installed and self.keep else None
        return self.limits.gain_step_db or (settings.gain_step_db if settings else 0.0)

    def beside(self, installed: Codebook | None) -> Self:
        """Take these installed beams, unless it has its own, and refuse what cannot be done with them."""
        goal = replace(self, installed=self.installed or installed)
        goal.kept_weights()
        return goal

    def kept_weights(self) -> Complexes | None:
        """Return the installed beams that are to stay, if any."""
        if self.installed is None and (self.keep or self.no_harm):
            raise InputError(f"`{'keep' if self.keep else 'no_harm'}=` needs the installed codebook: give `against=`")
        if self.installed is None or not self.keep:
            return None
        for beam in self.keep:
            check_range("the number of a kept beam", beam, 0, len(self.installed) - 1)
        kept = self.installed.weights[list(self.keep)]
        loaded = Settings.nearest(kept, self.phase_bits, self.gain_step_db).weights
        if (errors := np.linalg.norm(loaded - kept, axis=1)).max() > 1e-3:
            raise InputError(
                f"installed beam {self.keep[errors.argmax()]} cannot be kept as it is with {self.phase_bits} bits"
                f"{'' if self.gain_step_db else ' and no gain control'}; give its `bits=` and any `gain_step_db=`"
            )
        return loaded
