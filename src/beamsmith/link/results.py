"""How codebooks fare when several users are served at once, as JSON and as text."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.intervals import Interval
from beamsmith.link.air_time import AirTime
from beamsmith.link.cell import Hybrid


@dataclass(frozen=True, eq=False)
class Mode:
    """One codebook with or without zero-forcing. `judged_gain_bps_hz` is the first codebook's lead over this one."""

    sum_rate_bps_hz: Interval
    judged_gain_bps_hz: Interval | None
    p5_user_rate_bps_hz: float
    block_error_rate: float
    leakage_db: float | None
    sum_rate_curve_bps_hz: Floats
    block_error_curve: Floats


@dataclass(frozen=True, eq=False)
class CodebookLink:
    """`leakage_matrix_db` is as `SweptUsers.leakage_db` gives it, or None for a codebook too large to show."""

    beams: int
    zero_forcing: Mode
    analog_only: Mode
    leakage_matrix_db: Floats | None
    air_time: AirTime

    @property
    def modes(self) -> dict[str, Mode]:
        return {"with zero-forcing": self.zero_forcing, "without zero-forcing": self.analog_only}

    def to_json(self) -> dict[str, Any]:
        matrix = self.leakage_matrix_db
        rows = None if matrix is None else [None if np.isnan(row[0]) else row.round(2).tolist() for row in matrix]
        content: dict[str, Any] = asdict(self) | {"leakage_matrix_db": rows}
        for mode in ("zero_forcing", "analog_only"):
            content[mode] |= {key: values.tolist() for key, values in content[mode].items() if "curve" in key}
        return content


@dataclass(frozen=True, eq=False)
class LinkResults:
    """Single figures are at `snr_db`, and curves at `curve_snrs_db`. The first of `codebooks` is the one judged."""

    hybrid: Hybrid
    snr_db: float
    curve_snrs_db: Floats
    users: int
    codebooks: dict[str, CodebookLink]

    @property
    def setting(self) -> str:
        return f"{self.hybrid.users} users at once on {self.hybrid.rf_chains} RF chains, at {self.snr_db:g} dB SNR"

    def to_json(self) -> dict[str, Any]:
        return {
            "hybrid": asdict(self.hybrid),
            "snr_db": self.snr_db,
            "curve_snrs_db": self.curve_snrs_db.tolist(),
            "users": self.users,
            "codebooks": {label: link.to_json() for label, link in self.codebooks.items()},
        }

    def text(self) -> str:
        """Return a few lines for a terminal."""
        lines = [f"Sum rate in bit/s/Hz, {self.setting}:"]
        for label, link in self.codebooks.items():
            lines.append(f"  {label} (a sweep takes {link.air_time.sweep_s * 1e3:.2f} ms)")
            for name, mode in link.modes.items():
                leakage = "" if mode.leakage_db is None else f", leakage {mode.leakage_db:.1f} dB"
                errors = f"{100 * mode.block_error_rate:.1f} % block errors"
                lines.append(f"    {name + ':':22}{mode.sum_rate_bps_hz:.1f}, {errors}{leakage}")
        return "\n".join(lines)
