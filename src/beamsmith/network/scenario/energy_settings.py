"""The settings of a radio's power, of a day's traffic, of what a plan may give up, and of the price of electricity."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from beamsmith.network.scenario.settings import MAX_SSB_BEAMS, InputFile, Section, Share

Watts = Annotated[float, Field(ge=0, le=1e6)]
COMPONENT_ASLEEP_W = 0.5


class PowerSettings(Section):
    """The constants of both models of consumed power. The three measured watts may come from a fit to `table`."""

    model: Literal["component", "tr38864"] = "component"
    category: Literal[1, 2] = 1
    txrus: Literal[1, 2, 4, 8] = 2
    ssb_time_share: Share = 0.05
    amplifier_efficiency: float = Field(default=0.15, ge=0.001, le=1)
    element_w: Watts = 0.1
    chain_w: Watts = 2.0
    awake_w: float = Field(default=5.0, gt=0, le=1e6)
    asleep_w: Watts | None = COMPONENT_ASLEEP_W
    sleep_depth: Literal["light", "deep"] = "light"
    idle_w: float | None = Field(default=None, gt=0, le=1e6)
    full_load_w: float | None = Field(default=None, gt=0, le=1e6)
    table: InputFile | None = None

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
    """Users, the air interface, and how much of each step of the day is simulated."""

    busy_hour_mbps: float | None = Field(default=None, gt=0, le=1e7)
    traffic_scale: float = Field(default=1.0, ge=0, le=100)
    file_bytes: int = Field(default=500_000, ge=2000, le=10_000_000)
    files_per_s: float = Field(default=5.0, ge=0.01, le=1000)
    packet_bytes: int = Field(default=200, ge=1, le=1500)
    packets_per_s: float = Field(default=5.0, ge=0.1, le=1000)
    patience_s: float = Field(default=1.0, ge=0.05, le=10)
    stay_s: float = Field(default=60.0, ge=1, le=1e5)
    speed_m_s: float = Field(default=0.83, ge=0, le=5)
    handover_margin_db: float = Field(default=3.0, ge=0, le=20)
    handover_s: float = Field(default=0.04, ge=0, le=0.2)
    tdd_pattern: str = Field(default="DDDSU", pattern="^D[DSU]{0,79}$")
    mcs_table: Literal[1, 2, 3] = 2
    sample_s: int = Field(default=1, ge=1, le=3600)

    @property
    def user_mbps(self) -> float:
        """The traffic that one user asks for."""
        return 8e-6 * (self.file_bytes * self.files_per_s + self.packet_bytes * self.packets_per_s)


class PlanSettings(Section):
    """What a schedule may give up against `standard`, and the beams that `planned` sweeps and measures."""

    mean_throughput_loss: Share = 0.05
    edge_throughput_loss: Share = 0.10
    coverage_loss: Share = 0.001
    coverage_margin_db: float = Field(default=3.0, ge=0, le=30)
    standby: bool = True
    swept_beams: int = Field(default=8, ge=2, le=MAX_SSB_BEAMS)
    follow_ups: int = Field(default=4, ge=1, le=16)
    tuning_drops: int = Field(default=6, ge=2, le=1000)


class TariffSettings(Section):
    """The price of a kWh, and its carbon: each one number, or one for each hour of the day."""

    price_per_kwh: float | tuple[float, ...] | None = None
    currency: str = Field(default="", max_length=8)
    co2_kg_per_kwh: float | tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("price_per_kwh", "co2_kg_per_kwh"):
            rates = getattr(self, name)
            if isinstance(rates, tuple) and len(rates) != 24:
                raise ValueError(f"{name} must be one number, or 24 from midnight on, not {len(rates)}")
            if rates is not None and min(rates if isinstance(rates, tuple) else [rates]) < 0:
                raise ValueError(f"{name} cannot be negative")
        return self
