"""The choice of model."""

from dataclasses import dataclass
from functools import cached_property

from beamsmith.channel.tr38901.environments import ENVIRONMENTS, Environment
from beamsmith.channel.tr38901.tables import Column
from beamsmith.core.errors import InputError, check_range


@dataclass(frozen=True)
class Model:
    """UMa or UMi at one carrier. `los` forces every link's state; by default it is drawn (Table 7.4.2-1).

    Indoor users have the shadowing of their outdoor path, beside the wall's own scatter (§7.4.3.1). With
    `tabled_indoor_shadowing` they have Table 7.5-6's 7 dB instead, which Table 7.4.3-3 ties to walls without scatter.

    Input outside the standard's ranges is refused: 0.5 to 100 GHz, distances of 10 m to 5 km, and users 1.5 to 22.5 m
    up and at most 25 m indoors. Masts may be 10 to 150 m high in UMa and 3 to 25 m in UMi.
    """

    environment: str = "uma"
    frequency_hz: float = 28e9
    los: bool | None = None
    tabled_indoor_shadowing: bool = False

    def __post_init__(self) -> None:
        if self.environment not in ENVIRONMENTS:
            choices = ", ".join(ENVIRONMENTS)
            raise InputError(f"unknown TR 38.901 environment {self.environment!r}; choose from {choices}")
        check_range("the carrier of a TR 38.901 channel, in GHz,", self.frequency_ghz, 0.5, 100)

    @property
    def frequency_ghz(self) -> float:
        return float(self.frequency_hz) / 1e9

    @property
    def formulas(self) -> Environment:
        return ENVIRONMENTS[self.environment]

    @cached_property
    def columns(self) -> tuple[Column, Column, Column]:
        """Table 7.5-6, by state: LOS, NLOS, indoor."""
        return self.formulas.columns(self.frequency_ghz)
