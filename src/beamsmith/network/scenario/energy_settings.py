"""The settings of a radio's power, of a day's traffic, of what a plan may give up, and of the price of electricity."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from beamsmith.network.scenario.input_file import InputFile
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS, Section, Share

Watts = Annotated[float, Field(ge=0, le=1e6)]
COMPONENT_ASLEEP_W = 0.5


class PowerSettings(Section):
    """The electricity that a sector draws."""

    model: Literal["component", "tr38864"] = "component"
    """The `component` model, or 3GPP's `tr38864`. Measured watts select `tr38864`."""
    category: Literal[1, 2] = 1
    """The category of base station in TR 38.864. Category 2 is far slower to wake."""
    txrus: Literal[1, 2, 4, 8] = 2
    """The transceiver units in TR 38.864, each of which feeds a band of the array's rows."""
    ssb_time_share: Share = 0.05
    """The least share of the time for which a sector sends in `network`."""
    amplifier_efficiency: float = Field(default=0.15, ge=0.001, le=1)
    """The share of the amplifiers' power that is radiated, in the component model."""
    element_w: Watts = 0.1
    """The power of each element that is on, in the component model."""
    chain_w: Watts = 2.0
    """The power of each RF chain that is on, in the component model."""
    awake_w: float = Field(default=5.0, gt=0, le=1e6)
    """The fixed power of a sector that is awake, in the component model."""
    asleep_w: Watts | None = COMPONENT_ASLEEP_W
    """The power of a sleeping sector. Beside `idle_w` it is a measurement, and is unset by default."""
    sleep_depth: Literal["light", "deep"] = "light"
    """Whether a sector that is switched off is in TR 38.864's `light` or `deep` sleep."""
    idle_w: float | None = Field(default=None, gt=0, le=1e6)
    """One sector's measured power with no traffic."""
    full_load_w: float | None = Field(default=None, gt=0, le=1e6)
    """One sector's measured power at full load."""
    table: InputFile | None = None
    """A table of measured power or energy against load, to which the three measured watts are fitted."""

    @property
    def component_asleep_w(self) -> float:
        return COMPONENT_ASLEEP_W if self.asleep_w is None else self.asleep_w

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.idle_w is None) != (self.full_load_w is None):
            raise ValueError("idle_w and full_load_w must be given together")
        if self.idle_w and self.full_load_w and self.full_load_w <= self.idle_w:
            raise ValueError(f"full_load_w ({self.full_load_w:g}) must be above idle_w ({self.idle_w:g})")
        name, awake_w = (
            ("idle_w", self.idle_w) if self.idle_w and self.model == "tr38864" else ("awake_w", self.awake_w)
        )
        if (self.asleep_w or 0) > awake_w:
            raise ValueError(f"asleep_w ({self.asleep_w:g}) is above {name} ({awake_w:g})")
        return self


class DaySettings(Section):
    """The users and the air interface that `energy` simulates."""

    busy_hour_mbps: float | None = Field(default=None, gt=0, le=1e7)
    """The network's traffic at a load of one. If unset, it is the sum of the offered users' rates."""
    traffic_scale: float = Field(default=1.0, ge=0, le=100)
    """A factor on all traffic."""
    file_bytes: int = Field(default=500_000, ge=2000, le=10_000_000)
    """The size of a file. Users download files as in 3GPP's FTP model 3."""
    files_per_s: float = Field(default=5.0, ge=0.01, le=1000)
    """The files that each user asks for in a second."""
    packet_bytes: int = Field(default=200, ge=1, le=1500)
    """The size of the small packets on which latency is measured."""
    packets_per_s: float = Field(default=5.0, ge=0.1, le=1000)
    """The small packets that each user asks for in a second."""
    patience_s: float = Field(default=1.0, ge=0.05, le=10)
    """A file is lost if it has not begun within this time, or ended within eight times as long."""
    stay_s: float = Field(default=60.0, ge=1, le=1e5)
    """How long a user stays."""
    speed_m_s: float = Field(default=0.83, ge=0, le=5)
    """How fast users move."""
    handover_margin_db: float = Field(default=3.0, ge=0, le=20)
    """How much stronger another sector must be before a user is handed over to it by signal alone."""
    handover_s: float = Field(default=0.04, ge=0, le=0.2)
    """How long a handover takes."""
    tdd_pattern: str = Field(default="DDDSU", pattern="^D[DSU]{0,79}$")
    """The repeating order of downlink (D), special (S) and uplink (U) slots."""
    mcs_table: Literal[1, 2, 3] = 2
    """NR's table of modulation and coding schemes: 1, 2 or 3."""
    sample_s: int = Field(default=1, ge=1, le=3600)
    """The seconds that are simulated of each step of the day."""

    @property
    def user_mbps(self) -> float:
        """The traffic that one user asks for."""
        return 8e-6 * (self.file_bytes * self.files_per_s + self.packet_bytes * self.packets_per_s)


class PlanSettings(Section):
    """What a policy may give up against `standard`, and which measures `planned` takes."""

    mean_throughput_loss: Share = 0.05
    """The share of the mean throughput that a policy may give up."""
    edge_throughput_loss: Share = 0.10
    """The share of the 5th percentile of throughput that a policy may give up."""
    coverage_loss: Share = 0.001
    """The share of the area that `threshold-sleep` may leave uncovered. A schedule uncovers nothing."""
    coverage_margin_db: float = Field(default=3.0, ge=0, le=30)
    """The margin by which a schedule keeps each place covered."""
    standby: bool = True
    """Whether a sector that its present users can do without may sweep less often, and sleep in between."""
    swept_beams: int = Field(default=8, ge=2, le=MAX_SSB_BEAMS)
    """The learned beams that each sector sweeps."""
    follow_ups: int = Field(default=4, ge=1, le=16)
    """The narrow beams that each user measures after the sweep."""
    tuning_drops: int = Field(default=6, ge=2, le=1000)
    """The drops of the earlier days on which a policy is tuned."""


class TariffSettings(Section):
    """What electricity costs. A year counts as 365 of the judged day."""

    price_per_kwh: float | tuple[float, ...] | None = None
    """The price of a kWh: one number, or 24 for the hours from midnight."""
    currency: str = Field(default="", max_length=8)
    """The name of the price's currency."""
    co2_kg_per_kwh: float | tuple[float, ...] | None = None
    """The carbon dioxide emitted for a kWh: one number, or 24 for the hours from midnight."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("price_per_kwh", "co2_kg_per_kwh"):
            rates = getattr(self, name)
            if isinstance(rates, tuple) and len(rates) != 24:
                raise ValueError(f"{name} must be one number, or 24 from midnight on, not {len(rates)}")
            if rates is not None and min(rates if isinstance(rates, tuple) else [rates]) < 0:
                raise ValueError(f"{name} cannot be negative")
        return self
