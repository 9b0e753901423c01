"""Blocks of options that several commands share. `with_option_groups` offers each field as an option."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from typer import Option

import beamsmith
from beamsmith.cli.common import ActiveUsers, Scheduler, Seed, Workers
from beamsmith.cli.conditions import number_pair
from beamsmith.cli.help import Heading
from beamsmith.core.errors import InputError
from beamsmith.learn.calibration.options import Landmarks

Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of the scenario, such as layout.tiers=1."),
]


@dataclass(frozen=True)
class FloorBlock:
    """The sector, and the least gain in it."""

    coverage_floor: Annotated[
        str | None,
        Heading.GOAL.option(
            metavar="DB|off", help="Least gain over one element in 95 % of the sector's directions. [default: 0]"
        ),
    ] = None
    sector: Annotated[
        str, Heading.GOAL.option(metavar="LOW,HIGH", help="The sector's azimuths in degrees, from boresight.")
    ] = "-60,60"
    sector_elevation: Annotated[
        str, Heading.GOAL.option(metavar="LOW,HIGH", help="The sector's elevations, for a planar array.")
    ] = "-15,0"

    def served(self) -> "beamsmith.Sector":
        return beamsmith.Sector(_angles("--sector", self.sector), _angles("--sector-elevation", self.sector_elevation))

    def floor(self) -> "beamsmith.CoverageFloor | None":
        sector, gain = self.served(), self.coverage_floor or "0"
        if gain.lower() == "off":
            return None
        try:
            gain_db = float(gain)
        except ValueError:
            raise InputError(f"--coverage-floor is a gain in dB, or off, not {gain!r}") from None
        return beamsmith.CoverageFloor(gain_db, sector)


@dataclass(frozen=True)
class GoalBlock(FloorBlock):
    """What a codebook is shaped for."""

    objective: Annotated[
        Literal["mean-loss", "coverage", "linear-gain", "sum-rate"],
        Heading.GOAL.option(
            help="Mean loss in dB, the worst 5 % of losses, mean received power, or multi-user sum rate."
        ),
    ] = "mean-loss"
    smoothing: Annotated[
        float | None,
        Heading.GOAL.option(
            metavar="BEAMWIDTHS", help="Allow for unlogged places nearby; 0 for fixed users. [default: 0.1 to 0.2]"
        ),
    ] = None
    together: Annotated[int, Heading.GOAL.option(help="Users on air together, for the sum-rate objective.")] = 4
    snr: Annotated[float, Heading.GOAL.option(help="The median user's SNR from one element, in dB.")] = 20.0

    def goal(self, beams: int, bits: int | None) -> "beamsmith.Goal":
        return beamsmith.Goal(
            beams, bits, self.objective, self.floor(), self.smoothing, self.together, self.snr, self.served()
        )


@dataclass(frozen=True)
class PredictBlock:
    """Whether to predict each user's narrow beam, and how users will search."""

    predict: Annotated[
        bool,
        Heading.PREDICTION.option(
            "--predict", help="Sweep these beams, and predict each user's narrow beam from its reports."
        ),
    ] = False
    refine: Annotated[
        int | None,
        Heading.PREDICTION.option(
            help="With --predict, narrow beams that each user then measures. [default: 4; select: 0]"
        ),
    ] = None
    effort: Annotated[
        float | None, Heading.PREDICTION.option(help="With --predict, scales the work of the design. [default: 1]")
    ] = None

    def predicting(self, **usual: Any) -> "beamsmith.Predicting | None":
        given = {name: value for name in ("refine", "effort") if (value := getattr(self, name)) is not None}
        if given and not self.predict:
            raise InputError(f"--{next(iter(given))} goes with --predict")
        return beamsmith.Predicting(**usual | given) if self.predict else None


@dataclass(frozen=True)
class SweepBlock(PredictBlock):
    """The number of beams, which a prediction can choose for itself."""

    beams: Annotated[
        str, Option(metavar="N|auto", help="Beams in the codebook. With --predict, auto gives the most throughput.")
    ] = "8"
    active_users: ActiveUsers = 10

    def count(self) -> int:
        if self.predict and self.beams.lower() == "auto":
            return 8
        try:
            return int(self.beams)
        except ValueError:
            raise InputError(f"--beams is a whole number, or auto with --predict, not {self.beams!r}") from None

    def designing(self, reported: int | None) -> "beamsmith.Predicting | None":
        usual = {"auto_beams": self.beams.lower() == "auto", "active_users": self.active_users}
        return self.predicting(**usual, **({} if reported is None else {"reported": reported}))


@dataclass(frozen=True)
class LandmarkBlock:
    """Directions that settle where an uncalibrated array's beams point."""

    known_direction: Annotated[
        list[str] | None,
        Heading.LANDMARKS.option(
            metavar="USER=AZ,EL", help="A user of the log in line of sight, and its angles from the array's normal."
        ),
    ] = None
    mast: Annotated[
        str | None,
        Heading.LANDMARKS.option(
            metavar="X,Y,HEIGHT", help="The array's place among the log's positions; LAT,LON,HEIGHT for degrees."
        ),
    ] = None
    bearing: Annotated[
        float | None, Heading.LANDMARKS.option(help="With --mast, where the array faces, clockwise from north.")
    ] = None
    downtilt: Annotated[
        float, Heading.LANDMARKS.option(help="With --mast, the array's tilt below the horizon in degrees.")
    ] = 0.0

    def parsed(self) -> Landmarks:
        named = (text.rpartition("=") for text in self.known_direction or ())
        known: dict[str | int, tuple[float, float]] = {
            user: _angles("--known-direction, after USER=,", angles) for user, _, angles in named
        }
        try:
            mast = (
                None if self.mast is None else cast(tuple[float, float, float], tuple(map(float, self.mast.split(","))))
            )
        except ValueError:
            raise InputError(f"--mast is two coordinates and a height, such as 0,0,10, not {self.mast!r}") from None
        return Landmarks(known, mast, self.bearing, self.downtilt)


@dataclass(frozen=True)
class ScenarioBlock:
    """Changes to a scenario, and the seed."""

    all_los: Annotated[bool, Option("--all-los", help="Give every link a line of sight.")] = False
    changes: Changes = None
    seed: Seed = 0

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments `changes` and `seed`."""
        from beamsmith.network.scenario.loading import parse_change

        texts = [*(self.changes or ()), *["channel.all_los=true"] * self.all_los]
        return {"changes": dict(map(parse_change, texts)), "seed": self.seed}


@dataclass(frozen=True)
class RunBlock:
    """Where long work runs, and where its results go."""

    workers: Workers = None
    scheduler: Scheduler = None
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the results. Run again to resume or to extend.")
    ] = None
    report: Annotated[Path | None, Option(help="Write an HTML report to this file.")] = None

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments `workers`, `scheduler`, `output`, `report` and `autosave`."""
        return vars(self) | {"autosave": True}


def _angles(flag: str, text: str) -> tuple[float, float]:
    return number_pair(flag, text, "two angles in degrees, such as -60,60")
