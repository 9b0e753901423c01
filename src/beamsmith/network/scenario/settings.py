"""The sections of a scenario. Every assumption of the simulator is a setting here."""

from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from beamsmith.antenna.catalogue import MAX_SIDE, Catalogue, Entry
from beamsmith.network.scenario.carrier import shannon_eb_n0_db
from beamsmith.network.scenario.input_file import InputFile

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
    """Settings that cannot change, and that refuse unknown keys. Users read the docstring under each setting."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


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
    """Where the base stations stand."""

    tiers: int = Field(default=2, ge=0, le=11)
    """The rings of hexagonal cells around the central one, if there are no `sites`."""
    cell_radius_m: float = Field(default=500.0, ge=40, le=2500)
    """The distance from a mast to its farthest user, or to a hexagon's corners. On a map the default is 150."""
    sectors: Literal["edge", "mast"] = "edge"
    """Whether a cell's three arrays stand on its `edge` or on one `mast`. With `sites` the default is `mast`."""
    wrap_around: bool = False
    """Whether the hexagons repeat on every side, so that no cell lies on a border."""
    height_m: Height = 25.0
    """The arrays' height above the ground, wherever `sites` gives none."""
    downtilt_deg: Tilt | None = None
    """The arrays' tilt, wherever `sites` gives none. If unset, they aim two thirds of a radius away."""
    sites: tuple[Site, ...] | None = Field(default=None, min_length=1, max_length=MAX_SECTORS)
    """A table of sites. A row's users stand in the 120° in front of it, or all round if it has no bearing."""
    map: InputFile | Literal["district"] | None = None
    """A map to trace, in place of 3GPP's statistical model. Users then stand on the open ground near each site."""
    origin: tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]] | None = None
    """The `[latitude, longitude]` of x = y = 0. If unset, it is the map's middle, or else the first site."""
    building_height_m: float = Field(default=15.0, ge=1, le=1000)
    """The height of buildings for which the map gives none."""
    step_m: float | None = Field(default=None, ge=0.25, le=500)
    """The distance between the points of a coverage map. If unset, it is 5 on a map, or else a tenth of the radius."""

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
    """Where the users are, and what they ask for."""

    prbs_per_user: int = Field(default=5, ge=1)
    """The physical resource blocks (PRBs) that each user of `network` asks for."""
    offered_users: int | None = Field(default=None, ge=1, le=MAX_USERS)
    """The arrivals after which a drop ends. If unset, it ends when a base station first runs out of PRBs or power."""
    hot_spot_share: Share = 1 / 3
    """The share of users who stand in a hot spot. With `layout.sites` the default is 0."""
    hot_spot_radius_m: float = Field(default=50.0, ge=1, le=2500)
    """The radius of a hot spot."""
    hot_spot_seed: int = Field(default=0, ge=0)
    """The seed that places the hot spots."""
    cell_shares: tuple[Annotated[float, Field(ge=0)], ...] | None = None
    """A weight for each cell's traffic. If unset, they are equal."""
    indoor_share: Share = 0.0
    """The share of users who are indoors. It applies only without a map."""
    user_height_m: float = Field(default=1.5, ge=1.5, le=22.5)
    """The users' height above the ground."""
    min_distance_m: float = Field(default=10.0, ge=10, le=1000)
    """The least distance from a user to a mast. It applies only without a map."""
    off_street_weight: float = Field(default=0.2, gt=0, le=1)
    """The density of users over 6 m from any street, as a share of their density on the streets."""
    table: InputFile | None = None
    """A table of traffic through the day, for `energy`."""


class RadioSettings(Section):
    """The carrier, the signal that a user needs, and the limits on radiated power."""

    frequency_hz: float = Field(default=28e9, ge=0.5e9, le=100e9)
    """The carrier frequency."""
    bandwidth_hz: float = Field(default=100e6, ge=1e5, le=2e9)
    """The carrier's bandwidth."""
    subcarrier_spacing_hz: float = Field(default=60e3, ge=15e3, le=960e3)
    """The distance between subcarriers."""
    prbs: int = Field(default=132, ge=1, le=4400)
    """The carrier's PRBs. By default they follow from the bandwidth and the subcarrier spacing."""
    bits_per_symbol: int = Field(default=2, ge=1, le=10)
    """The bits in each symbol of the modulation. With `eb_n0_db`, they set the SINR that `network` must reach."""
    eb_n0_db: float = Field(default=9.6, ge=-10, le=40)
    """The energy per bit over the noise density. The default suits uncoded QAM at one error in 10⁵ bits."""
    noise_figure_db: float = Field(default=7.0, ge=0, le=30)
    """The noise figure of the users' receivers."""
    max_user_power_w: float = Field(default=1.0, gt=0, le=1e4)
    """The most power that may be radiated for one user."""
    max_cell_power_w: float = Field(default=20.0, gt=0, le=1e4)
    """The most power that a sector may radiate, or a whole base station if it is `shared_by_sectors`."""
    max_element_power_w: float | None = Field(default=None, gt=0, le=1e4)
    """The most power from one element. With `layout.sites` the default is an equal share of `max_cell_power_w`."""
    eirp_dbm: float | None = Field(default=None, ge=0, le=90)
    """A sector's EIRP in its narrowest beam, which you may give in place of `max_cell_power_w`."""
    shared_by_sectors: bool = True
    """Whether a base station's sectors share its PRBs and power. With `layout.sites` the default is false."""
    prb_choice: Literal["gain", "sinr"] = "gain"
    """Whether a new user gets the free PRBs with the highest `gain` or the highest `sinr`."""
    admission: Literal["everyone", "newcomer"] = "everyone"
    """Whether an admission protects `everyone`, or tests only the `newcomer` and so lets served users fall short."""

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
    """How signals travel. A drive test's `correction` file sets `wall_loss_db` and `sector_offsets_db`."""

    model: Literal["uma", "umi"] = "uma"
    """3GPP's urban macro (`uma`) or urban micro (`umi`) model. It applies only without a map."""
    all_los: bool = False
    """Whether every link has a line of sight. It applies only without a map."""
    interference: bool = True
    """Whether cells interfere with each other."""
    interference_radius_m: float = Field(default=5000.0, ge=40, le=5000)
    """The distance beyond which a sector is not heard. On a map the default is 500."""
    faded_links: int | None = Field(default=None, ge=1, le=MAX_SECTORS)
    """How many of a user's strongest links get every ray. If unset, it is 36 on a map, and otherwise 1."""
    weak_links: Literal["clusters", "mean"] = "clusters"
    """Whether the other links keep their own `clusters`, or only a `mean` gain, which is the default on a map.
    With `mean` and no map, an unset `faded_links` is 3, or 6 if all links have a line of sight."""
    depth: int = Field(default=3, ge=0, le=6)
    """The most reflections and diffractions on one ray. It applies only on a map, as do the next four settings."""
    diffraction: bool = True
    """Whether rays bend at corners and roof edges."""
    material: str = "concrete"
    """The material of the walls."""
    margin_db: float = Field(default=0.0, ge=0, le=60)
    """A loss on every link, for foliage and bodies."""
    wall_loss_db: float = Field(default=0.0, ge=-10, le=40)
    """A further loss at each reflection from a wall."""
    sector_offsets_db: tuple[tuple[str, Annotated[float, Field(ge=-100, le=100)]], ...] = ()
    """A gain for each sector that it names, such as `{ "Market-1" = -2.5 }`."""


class AntennaSettings(Section):
    """Each sector's array, and the sub-arrays that `network` may switch on."""

    rows: Side = 21
    """The array's rows of elements."""
    columns: Side = 21
    """The array's columns of elements."""
    element: Literal["bowtie", "tr38901", "back-baffled", "isotropic"] = "bowtie"
    """The elements' pattern: `bowtie`, `tr38901`, `back-baffled` or `isotropic`."""
    catalogue: tuple[Entry, ...] | None = None
    """A table of up to 512 sub-arrays, with `rows`, `columns`, and optionally `azimuth_deg` and `elevation_deg` in
    the tilted array's frame. If unset, the built-in ones are cut down to fit the array."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.catalogue is not None:
            Catalogue.from_entries(self.catalogue)
        return self


class BeamSettings(Section):
    """The beams that sectors learn."""

    bits: int = Field(default=3, ge=1, le=8)
    """The bits of the phase shifters."""
    users_per_sector: int = Field(default=150, ge=20, le=5000)
    """The users from which each sector learns in `joint`."""


class SleepSettings(Section):
    """When a sector is found, and when it is woken."""

    ssb_snr_db: float = Field(default=-6.0, ge=-20, le=30)
    """The SNR of a swept beam at which a user finds a sector."""
    wake_ratio: float = Field(default=1.0, gt=0)
    """A stored policy in `network` wakes a sector if using a neighbour would cost this many times as much power."""
