"""`beamsmith export`: a codebook in the form that a device or another tool loads, with what it will radiate."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.antenna.options import ArrayOptions
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.radiation import BeamShape, beam_shapes
from beamsmith.codebook.formats.adjusting import adjusted, with_bits
from beamsmith.codebook.formats.exports import companion_of, export_form, needs_companion, write_beams
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs

_LISTED_BEAMS = 16  # beyond these, only beams over the limit are printed


@dataclass(frozen=True, eq=False)
class Exported:
    """What was written, and each beam's shape. EIRP is `power_dbm`, fed to the whole array, plus the peak gain.

    Where reports leave the hardware in doubt, that is the highest gain under any reading of them.
    `companion` is the file that keeps the offsets, if the format has no room for them.
    """

    codebook: Codebook
    shapes: list[BeamShape]
    form: tuple[str, str] | None
    power_dbm: float | None
    eirp_limit_dbm: float | None
    companion: Path | None = None

    @property
    def max_power_dbm(self) -> float | None:
        """The most power that keeps every beam within the limit."""
        peak_dbi = max(shape.highest_gain_dbi for shape in self.shapes)
        return None if self.eirp_limit_dbm is None else self.eirp_limit_dbm - peak_dbi

    @property
    def beams_over_limit(self) -> list[int]:
        if self.power_dbm is None or self.eirp_limit_dbm is None:
            return []
        room_db = self.eirp_limit_dbm - self.power_dbm
        return [beam for beam, shape in enumerate(self.shapes) if shape.highest_gain_dbi > room_db + 1e-6]

    def to_json(self) -> dict[str, Any]:
        power = self.power_dbm
        return {
            "format": self.form and self.form[0],
            "values": self.form and self.form[1],
            "bits": self.codebook.bits,
            "device": asdict(self.codebook.device),
            "directions_known": self.codebook.hardware.directions_known,
            "companion": self.companion,
            "beams": [
                asdict(shape) | {"eirp_dbm": None if power is None else power + shape.highest_gain_dbi}
                for shape in self.shapes
            ],
            "eirp_limit_dbm": self.eirp_limit_dbm,
            "max_power_dbm": self.max_power_dbm,
            "beams_over_limit": self.beams_over_limit,
        }

    def text(self) -> str:
        codebook = self.codebook
        lines = [f"{len(codebook)} beams for {codebook.array}."]
        if self.form is not None:
            convention = "ns-3's element order and phase sign" if self.form[0] == "ns3" else codebook.device
            lines[0] += f" The format is {self.form[0]} ({self.form[1]}), with {convention}."
        if codebook.is_separate:
            lines.append("Each beam lists the first polarisation's weights, then the second's.")
        if self.companion is not None:
            lines.append(f"The offsets are in {self.companion}; keep it beside the table.")
        return "\n".join([*lines, *self._limit_sentences(), "", *self._table(), *self._caveats()])

    def _limit_sentences(self) -> list[str]:
        if self.max_power_dbm is None:
            return []
        over = self.beams_over_limit
        finding = f"{len(over)} of {len(self.codebook)} beams exceed" if over else "Every beam is within"
        allowed = f"at most {np.floor(self.max_power_dbm * 10) / 10:.1f} dBm may be fed to the array"
        limit = f"the EIRP limit of {self.eirp_limit_dbm:g} dBm"
        return [f"{'For' if self.power_dbm is None else finding} {limit}: {allowed}."]

    def _table(self) -> list[str]:
        over = self.beams_over_limit
        listed = sorted({*range(min(len(self.shapes), _LISTED_BEAMS)), *over})
        lines = ["beam  peak dBi  azimuth  elevation  sidelobe dB" + ("" if self.power_dbm is None else "  EIRP dBm")]
        for beam in listed:
            shape = self.shapes[beam]
            sidelobe = "none" if shape.worst_sidelobe_db is None else f"{shape.worst_sidelobe_db:z.1f}"
            line = f"{beam:4}{shape.peak_gain_dbi:z10.1f}{shape.azimuth_deg:z8.1f}°{shape.elevation_deg:z10.1f}°"
            eirp = "" if self.power_dbm is None else f"{self.power_dbm + shape.highest_gain_dbi:10.1f}"
            lines.append(f"{line}{sidelobe:>13}{eirp}{'  over the limit' * (beam in over)}")
        if len(listed) < len(self.shapes):
            peak_dbi = max(shape.peak_gain_dbi for shape in self.shapes)
            lines.append(f"The JSON form lists all {len(self.shapes)} beams. The highest peak is {peak_dbi:.1f} dBi.")
        return lines

    def _caveats(self) -> list[str]:
        hardware, element = self.codebook.hardware, self.codebook.array.element.to_json()
        has_eirp = (self.power_dbm, self.eirp_limit_dbm) != (None, None)
        offsets = "" if self.codebook.calibration is None else ", with the known offsets included"
        lines = [f"These figures are for {element if isinstance(element, str) else 'tabulated'} elements{offsets}."]
        if has_eirp and element == "isotropic":
            lines.append("A real element's gain adds to the EIRP: give its pattern with `element=`.")
        if hardware.source == "unknown":
            eirp = " The EIRP is that of all elements in phase." * has_eirp
            lines.append(f"The array's offsets are unknown, so its real beams differ.{eirp}")
        elif not hardware.directions_known:
            eirp = " The EIRP is the highest that any such shift gives." * has_eirp
            lines.append(f"Power reports fix these directions only up to a common shift.{eirp}")
        return lines


@guarding_inputs()
def export(
    codebook: Codebook | PathLike,
    output: PathLike | None = None,
    *,
    format: str | None = None,
    values: str | None = None,
    bits: int | None = None,
    power_dbm: float | None = None,
    eirp_limit_dbm: float | None = None,
    max_gain_db: float | None = None,
    array: ArrayOptions | None = None,
    device: DeviceOptions | None = None,
    beam_file: BeamFileOptions | None = None,
) -> Exported:
    """Measure a codebook's beams, and write them to `output` if it is given. The input may be in any format.

    `format` is csv, npy, mat, ns3, oai, tmytek or json (by default from the name), and `values` is indices, degrees or
    complex. `bits` rounds the phases to another resolution first. `max_gain_db` is a TMYTEK channel's highest gain.
    The power and the EIRP limit default to those that the beams were fitted for.
    A codebook with a predictor is measured and written with its serving beams, which follow the swept ones.
    """
    for name, level in (("`power_dbm=`", power_dbm), ("`eirp_limit_dbm=`", eirp_limit_dbm)):
        check_range(f"{name} in dBm", level or 0, -100, 150)
    if output is None and (format or values):
        raise InputError("`format=` and `values=` need a file to write: give `output=`")
    array, device = array or ArrayOptions(), device or DeviceOptions()
    check_writable(output)
    if isinstance(codebook, Codebook):
        beams = adjusted(codebook, None, array, device)
    else:
        beams = read_beams(codebook, None, array, device, beam_file)
    if bits is not None and bits != beams.bits:
        beams = with_bits(beams, bits)
    power_dbm = beams.purpose.limits.power_dbm if power_dbm is None else power_dbm
    eirp_limit_dbm = beams.purpose.limits.eirp_limit_dbm if eirp_limit_dbm is None else eirp_limit_dbm
    form = None if output is None else export_form(beams, output, format, values)
    if max_gain_db is not None and (form is None or form[0] != "tmytek"):
        raise InputError("`max_gain_db=` is only for `format='tmytek'`")
    loaded = beams.swept_and_serving if beams.prediction else beams
    shapes, companion = beam_shapes(loaded), None
    if output is not None and form is not None:
        companion = companion_of(output) if needs_companion(loaded, output, form[0]) else None
        check_writable(companion)
        write_beams(beams if form[0] == "json" else loaded, output, format, values, max_gain_db)
    return Exported(loaded, shapes, form, power_dbm, eirp_limit_dbm, companion)
