"""What a codebook's provenance says about how it was made, checked and put into words."""

import logging
import math
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from beamsmith.antenna.directions import Sector
from beamsmith.antenna.hardware import Hardware
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.verdict import counted

_log = logging.getLogger("beamsmith")
_FINDINGS = ("estimate", "held_out", "conditions")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Measurements(_Record):
    probes: int | None = None
    transmissions: int | None = None
    reports: int | None = None
    users: int | None = None


class ReceiverRecord(BaseModel):
    """JSON has no infinity, so an `snr_db` that is given as null means no noise."""

    snr_db: float | None = None
    samples: int | None = None
    step_db: float | None = None
    reported: int | None = None

    def settings(self) -> dict[str, Any]:
        """Return the recorded arguments of `Receiver`."""
        noiseless = {"snr_db": math.inf} if "snr_db" in self.model_fields_set else {}
        return noiseless | self.model_dump(exclude_none=True)


class FloorRecord(_Record):
    gain_db: float = 0.0
    cost_db: float | None = None
    azimuth_deg: tuple[float, float] = Sector().azimuth_deg
    elevation_deg: tuple[float, float] = Sector().elevation_deg


class Origin(_Record):
    """The provenance entries that reports use. A codebook from elsewhere may have none of them."""

    method: str | None = None
    objective: str | None = None
    measurements: Measurements = Measurements()
    receiver: ReceiverRecord = ReceiverRecord()
    coverage_floor: FloorRecord | None = None
    unvisited_azimuths_deg: list[tuple[float, float]] | None = None
    calibration: str | None = None
    purpose: Purpose = Purpose()
    directions_known: bool = True

    @classmethod
    def of(cls, codebook: Codebook) -> Self:
        """Read the provenance. Another tool may use the same names for other things; those entries are left out."""
        entries = {key: value for key, value in codebook.provenance.items() if value is not None}
        hardware = codebook.hardware
        entries |= {"purpose": codebook.purpose, "directions_known": not any(hardware.ramp_doubt)}
        entries["calibration"] = hardware.source
        try:
            return cls.model_validate(entries)
        except ValidationError as error:
            unusable = sorted({str(problem["loc"][0]) for problem in error.errors()})
            _log.warning("Ignoring the codebook's notes on %s: they are not in beamsmith's form", ", ".join(unusable))
            return cls.model_validate({key: value for key, value in entries.items() if key not in unusable})

    def floor(self, hardware: Hardware) -> CoverageFloor:
        """Return the floor that the codebook was asked to keep, or else the default one."""
        return CoverageFloor(self.purpose.floor_db or 0.0, self.purpose.sector, hardware)

    def spending_sentence(self) -> str:
        spent = self.measurements
        users = f" from {counted(spent.users, 'user')}" if spent.users else ""
        probes = f" of {counted(spent.probes, 'probe')}" if spent.probes and spent.probes != spent.transmissions else ""
        parts = [counted(spent.transmissions, "beam transmission") + probes] if spent.transmissions else []
        parts += [counted(spent.reports, "report") + users] if spent.reports else []
        return f"Learning took {' and '.join(parts)}." if parts else "The codebook's file records no measurements."

    def floor_sentences(self) -> list[str]:
        """Say what the floor cost, and where no user has been."""
        sentences = []
        if self.coverage_floor is None:
            sentences.append("The codebook was not fitted to keep a coverage floor.")
        elif (cost_db := self.coverage_floor.cost_db) is not None:
            sentences.append(f"Keeping the coverage floor cost the measured users {cost_db:.2f} dB on average.")
        if self.unvisited_azimuths_deg:
            spans = ", ".join(f"{low:+.0f}° to {high:+.0f}°" for low, high in self.unvisited_azimuths_deg)
            sentences.append(f"No user was seen at these azimuths: {spans}.")
        elif self.unvisited_azimuths_deg is not None:
            sentences.append("Users were seen across the whole sector.")
        elif not self.directions_known:
            sentences.append(
                "The array was calibrated from power reports. These fix directions only up to a common shift, "
                "so any floor is kept in every direction, and no unvisited azimuths are listed. "
                "One user's `known_direction=` would settle the shift."
            )
        return sentences


def reshaped(codebook: Codebook) -> Codebook:
    """Return beams that have changed since their fit, with the floor measured again and the other findings dropped."""
    notes = {name: note for name, note in codebook.provenance.items() if name not in _FINDINGS}
    if codebook.purpose.floor_db is not None:
        floor = CoverageFloor(codebook.purpose.floor_db, codebook.purpose.sector, codebook.hardware)
        notes["coverage_floor"] = floor.record(codebook.array, codebook.weights)
    return replace(codebook, provenance=notes)
