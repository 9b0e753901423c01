"""The options that put conditions on a codebook's beams."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import beamsmith
from beamsmith.cli.help import Heading
from beamsmith.core.errors import InputError


def _option(metavar: str, text: str) -> Any:
    return Heading.CONDITIONS.option(metavar=metavar, help=text, show_default=False)


@dataclass(frozen=True)
class ConditionsBlock:
    """Installed beams to keep or protect, limits, and gain control."""

    keep: Annotated[str | None, _option("BEAM,...", "Installed beams, from 0, that stay as they are.")] = None
    no_harm: Annotated[
        str | None, _option("PERCENT,DB", "At most this share of users lose over so many dB to the installed beams.")
    ] = None
    sidelobe: Annotated[float | None, _option("DB", "The highest sidelobe, relative to the peak, such as -15.")] = None
    eirp_limit: Annotated[float | None, _option("DBM", "The highest EIRP allowed. Needs --power.")] = None
    power: Annotated[float | None, _option("DBM", "Power fed to the whole array, for the EIRP.")] = None
    null: Annotated[list[str] | None, _option("AZIMUTH,ELEVATION", "A direction to spare. Repeat it for more.")] = None
    null_gain: Annotated[float | None, _option("DB", "The most gain over one element in a null. [default: -15]")] = None
    null_width: Annotated[float | None, _option("DEGREES", "How far a null reaches each way. [default: 1]")] = None
    gain_step: Annotated[float | None, _option("DB", "The step of each element's attenuator, if it has one.")] = None
    gain_range: Annotated[float | None, _option("DB", "The attenuators' range. [default: 15]")] = None

    def added_to(self, goal: "beamsmith.Goal") -> "beamsmith.Goal":
        details = {"null_gain_db": self.null_gain, "null_width_deg": self.null_width, "gain_range_db": self.gain_range}
        if not self.null and (self.null_gain, self.null_width) != (None, None):
            raise InputError("--null-gain and --null-width go with --null")
        if self.gain_step is None and self.gain_range is not None:
            raise InputError("--gain-range goes with --gain-step")
        nulls = tuple(
            number_pair("--null", text, "an azimuth and an elevation, such as 20,-5") for text in self.null or ()
        )
        given: dict[str, Any] = {name: value for name, value in details.items() if value is not None}
        limits = beamsmith.Limits(
            self.sidelobe, self.eirp_limit, self.power, nulls, gain_step_db=self.gain_step, **given
        )
        no_harm = None
        if self.no_harm is not None:
            percent, loss_db = number_pair("--no-harm", self.no_harm, "a percentage and a loss in dB, such as 5,3")
            no_harm = beamsmith.NoHarm(percent / 100, loss_db)
        try:
            keep = () if self.keep is None else tuple(map(int, self.keep.split(",")))
        except ValueError:
            raise InputError(f"--keep is a list of beam numbers, such as 0,3, not {self.keep!r}") from None
        return replace(goal, keep=keep, no_harm=no_harm, limits=limits)


def number_pair(flag: str, text: str, meaning: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{flag} is {meaning}, not {text!r}") from None
    return first, second
