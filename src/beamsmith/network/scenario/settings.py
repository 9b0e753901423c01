"""The sections of a scenario. Every assumption of the simulator is a setting here."""

from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from beamsmith.antenna.catalogue import MAX_SIDE, Catalogue, Entry
from beamsmith.network.scenario.carrier import shannon_eb_n0_db

MAX_CELLS = 400
MAX_SECTORS = 3 * MAX_CELLS
MAX_USERS = 50_000
MAX_SSB_BEAMS = 64
# The first release's, which nothing reads now
RETIRED_KEYS = (
    "beams.slots",
    "beams.rf_chains",
    "beams.sub_arrays",
    "beams.probes",
    "sleep.checked_users",
    "sleep.planning_drops",
)
DISTRICT: Final = "district"  # the generated map
_STEP_ON_A_MAP_M = 5.0  # three points across a narrow street
_STEPS_PER_RADIUS = 10

Share = Annotated[float, Field(ge=0, le=1)]
Height = Annotated[float, Field(ge=5, le=150)]
Tilt = Annotated[float, Field(ge=-30, le=60)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]


class Section(BaseModel):
    """Settings that cannot change, and that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class InputFile(Section):
    """A file that is too large to be held in the scenario. Results depend on its content, not on where it lies."""

    name: str
    sha256: str
    path: str = Field(exclude=True)


class Site(Section):
    """One array of base station `cell`. With no bearing, it stands for three arrays in the layout's `sectors` form."""

    cell: str
    sector: str | None = None
    x_m: float = Field(ge=-1e8, le=1e8)
    y_m: float = Field(ge=-1e8, le=1e8)
    height_m: Height | None = None
    bearing_deg: float | None = Field(default=None, ge=-360, le=360)
    tilt_deg: Tilt | None = None
    traffic_share: float = Field(default=1.0, ge=0)


class LayoutSettings(Section):
    """Hexagonal `tiers` round a central cell, unless `sites` are given. The radius reaches a hexagon's corners.

    With a `map`, links are traced. `origin` is the latitude and longitude of x = y = 0.
    """

    tiers: int = Field(default=2, ge=0, le=11)
    cell_radius_m: float = Field(default=500.0, ge=40, le=2500)
    sectors: Literal["edge", "mast"] = "edge"
    wrap_around: bool = False
    height_m: Height = 25.0
    downtilt_deg: Tilt | None = None
    sites: tuple[Site, ...] | None = Field(default=None, min_length=1, max_length=MAX_SECTORS)
    map: InputFile | Literal["district"] | None = None
    origin: tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]] | None = None
    building_height_m: float = Field(default=15.0, ge=1, le=1000)
    step_m: float | None = Field(default=None, ge=0.25, le=500)

    @property
    def grid_step_m(self) -> float:
        """The distance between the places at which coverage is worked out."""
        return self.step_m or (_STEP_ON_A_MAP_M if self.map else self.cell_radius_m / _STEPS_PER_RADIUS)

    @property
    def cells(self) -> int:
        return len({site.cell for site in self.sites}) if self.sites else 3 * self.tiers * (self.tiers + 1) + 1

    @property
    def sector_count(self) -> int:
        return sum(3 if site.bearing_deg is None else 1 for site in self.sites) if self.sites else 3 * self.cells

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.map and not self.sites:
            raise ValueError("a map needs a table of `sites`")
        if isinstance(self.map, InputFile) and self.origin is None:
            raise ValueError(
                "a map needs `sites` with latitude and longitude, or else the `origin` = [latitude, longitude] "
                "from which their metres count"
            )
        if self.map == DISTRICT and self.origin is not None:
            raise ValueError("the generated district has no latitude and longitude; give the sites' own `map`")
        if self.sites and self.wrap_around:
            raise ValueError("wrap_around needs hexagonal tiers, so it cannot be used with sites")
        if self.sites and not any(site.traffic_share for site in self.sites):
            raise ValueError("every site's share of traffic is zero")
        if self.cells > MAX_CELLS:
            raise ValueError(f"there are {self.cells:,} base stations, and at most {MAX_CELLS} can be simulated")
        return self


class TrafficSettings(Section):
    """With no `offered_users`, a drop ends at the first outage of a base station."""

    prbs_per_user: int = Field(default=5, ge=1)
    offered_users: int | None = Field(default=None, ge=1, le=MAX_USERS)
    hot_spot_share: Share = 1 / 3
    hot_spot_radius_m: float = Field(default=50.0, ge=1, le=2500)
    hot_spot_seed: int = Field(default=0, ge=0)
    cell_shares: tuple[Annotated[float, Field(ge=0)], ...] | None = None
    indoor_share: Share = 0.0
    user_height_m: float = Field(default=1.5, ge=1.5, le=22.5)
    min_distance_m: float = Field(default=10.0, ge=10, le=1000)
    off_street_weight: float = Field(default=0.2, gt=0, le=1)
    table: InputFile | None = None


class RadioSettings(Section):
    """The carrier, what a PRB needs, and the limits on radiated power.

    `max_cell_power_w` and the PRBs are one sector's, or its base station's if they are `shared_by_sectors`.
    `admission` says whose power and limits an admission looks after.
    """

    frequency_hz: float = Field(default=28e9, ge=0.5e9, le=100e9)
    bandwidth_hz: float = Field(default=100e6, ge=1e5, le=2e9)
    subcarrier_spacing_hz: float = Field(default=60e3, ge=15e3, le=960e3)
    prbs: int = Field(default=132, ge=1, le=4400)
    bits_per_symbol: int = Field(default=2, ge=1, le=10)
    eb_n0_db: float = Field(default=9.6, ge=-10, le=40)
    noise_figure_db: float = Field(default=7.0, ge=0, le=30)
    max_user_power_w: float = Field(default=1.0, gt=0, le=1e4)
    max_cell_power_w: float = Field(default=20.0, gt=0, le=1e4)
    max_element_power_w: float | None = Field(default=None, gt=0, le=1e4)
    eirp_dbm: float | None = Field(default=None, ge=0, le=90)
    shared_by_sectors: bool = True
    prb_choice: Literal["gain", "sinr"] = "gain"
    admission: Literal["everyone", "newcomer"] = "everyone"

    @property
    def prb_width_hz(self) -> float:
        return 12 * self.subcarrier_spacing_hz

    @property
    def sinr(self) -> float:
        """The linear SINR that each PRB must reach: Eb/N0 times the bits per symbol."""
        return float(10 ** (self.eb_n0_db / 10) * self.bits_per_symbol)

    @property
    def noise_w(self) -> float:
        """The noise in one PRB at one user antenna: −174 dBm/Hz, raised by the noise figure."""
        return float(10 ** ((self.noise_figure_db - 204) / 10) * self.prb_width_hz)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.prbs * self.prb_width_hz > self.bandwidth_hz:
            needed, given = self.prbs * self.prb_width_hz / 1e6, self.bandwidth_hz / 1e6
            raise ValueError(f"{self.prbs} PRBs take {needed:g} MHz, but bandwidth_hz gives only {given:g} MHz")
        if self.eb_n0_db < (least_db := shannon_eb_n0_db(self.bits_per_symbol)):
            raise ValueError(
                f"no code carries {self.bits_per_symbol} bits a symbol at eb_n0_db = {self.eb_n0_db:g}; "
                f"Shannon's limit is {least_db:.1f}"
            )
        return self


class ChannelSettings(Section):
    """A user's `faded_links` strongest sectors get rays, and the others their own clusters or only a mean gain.

    `model`, `all_los` and `weak_links` are for TR 38.901. The keys from `depth` to `wall_loss_db` are for a map.
    """

    model: Literal["uma", "umi"] = "uma"
    all_los: bool = False
    interference: bool = True
    interference_radius_m: float = Field(default=5000.0, ge=40, le=5000)
    faded_links: int | None = Field(default=None, ge=1, le=MAX_SECTORS)
    weak_links: Literal["clusters", "mean"] = "clusters"
    depth: int = Field(default=3, ge=0, le=6)
    diffraction: bool = True
    material: str = "concrete"
    margin_db: float = Field(default=0.0, ge=0, le=60)
    wall_loss_db: float = Field(default=0.0, ge=-10, le=40)
    sector_offsets_db: tuple[tuple[str, Annotated[float, Field(ge=-100, le=100)]], ...] = ()


class AntennaSettings(Section):
    """The whole array, and its sub-arrays. With no `catalogue`, the built-in ones are cut down to fit it."""

    rows: Side = 21
    columns: Side = 21
    element: Literal["bowtie", "tr38901", "back-baffled", "isotropic"] = "bowtie"
    catalogue: tuple[Entry, ...] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.catalogue is not None:
            Catalogue.from_entries(self.catalogue)
        return self


class BeamSettings(Section):
    """The phase shifters' bits, and the users that each sector learns its joint beams from."""

    bits: int = Field(default=3, ge=1, le=8)
    users_per_sector: int = Field(default=150, ge=20, le=5000)


class SleepSettings(Section):
    """A user finds a sector whose SSBs reach it with `ssb_snr_db`. `wake_ratio` is for stored policies in `network`."""

    ssb_snr_db: float = Field(default=-6.0, ge=-20, le=30)
    wake_ratio: float = Field(default=1.0, gt=0)
