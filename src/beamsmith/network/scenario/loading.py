"""A scenario: built in, or read from TOML."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError, model_validator

from beamsmith.antenna.catalogue import Catalogue, default_catalogue, read_catalogue
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.io.tables import read_text
from beamsmith.network.scenario import settings
from beamsmith.network.scenario.sites import read_sites

BUILT_IN: dict[str, dict[str, Any]] = {
    "paper-5prb": {},
    "paper-15prb": {"traffic.prbs_per_user": 15},
    "dense-urban": {"layout.cell_radius_m": 150.0, "traffic.offered_users": 200},
}
_MAX_BYTES = 1 << 24
_UNSET = "none"  # TOML has no null


class Scenario(settings.Section):
    """All that a simulation depends on, with the contents of any files. The defaults are `paper-5prb`."""

    objective: Literal["consumed", "radiated"] = "consumed"
    layout: settings.LayoutSettings = settings.LayoutSettings()
    traffic: settings.TrafficSettings = settings.TrafficSettings()
    radio: settings.RadioSettings = settings.RadioSettings()
    channel: settings.ChannelSettings = settings.ChannelSettings()
    antenna: settings.AntennaSettings = settings.AntennaSettings()
    power: settings.PowerSettings = settings.PowerSettings()
    beams: settings.BeamSettings = settings.BeamSettings()
    sleep: settings.SleepSettings = settings.SleepSettings()

    @property
    def catalogue(self) -> Catalogue:
        entries = self.antenna.catalogue
        return default_catalogue() if entries is None else Catalogue.from_entries(entries)

    @property
    def rate_bps(self) -> float:
        """One user's rate, with no allowance for the cyclic prefix."""
        return self.traffic.prbs_per_user * self.radio.prb_width_hz * self.radio.bits_per_symbol

    @property
    def max_arrivals(self) -> int:
        """The users offered in a drop. One that waits for an outage gives up at five times the network's capacity."""
        capacity = self.layout.cells * (self.radio.prbs // self.traffic.prbs_per_user + 1)
        return self.traffic.offered_users or min(5 * capacity, settings.MAX_USERS)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def changed(self, changes: Mapping[str, Any]) -> "Scenario":
        """Return this scenario with other values, named like "traffic.offered_users"."""
        return _merged(_flatten(self.model_dump()), changes, Path())

    @model_validator(mode="after")
    def _check(self) -> Self:
        traffic, antenna, catalogue, cells = self.traffic, self.antenna, self.catalogue, self.layout.cells
        if traffic.prbs_per_user > self.radio.prbs:
            raise ValueError(
                f"traffic.prbs_per_user is {traffic.prbs_per_user}, but a cell has only {self.radio.prbs} (radio.prbs)"
            )
        if traffic.cell_shares is not None and (len(traffic.cell_shares) != cells or not any(traffic.cell_shares)):
            raise ValueError(f"traffic.cell_shares must give a weight to each of {cells} cells, and not all zero")
        if catalogue.rows.max() > antenna.rows or catalogue.columns.max() > antenna.columns:
            raise ValueError(
                f"the catalogue needs {catalogue.rows.max()} rows and {catalogue.columns.max()} columns, "
                f"but the antenna has {antenna.rows} and {antenna.columns}; give another antenna.catalogue"
            )
        if self.channel.interference_radius_m < self.layout.cell_radius_m:
            raise ValueError("channel.interference_radius_m must be at least layout.cell_radius_m")
        if traffic.hot_spot_share and traffic.hot_spot_radius_m > self.layout.cell_radius_m:
            raise ValueError("traffic.hot_spot_radius_m must be at most layout.cell_radius_m")
        if traffic.user_height_m >= self.layout.height_m:
            raise ValueError("traffic.user_height_m must be below layout.height_m")
        return self


def load_scenario(source: Scenario | PathLike, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Return a built-in scenario by name, or read a TOML file, and then apply `changes`.

    >>> load_scenario("dense-urban", {"channel.all_los": True}).traffic.offered_users
    200
    """
    if isinstance(source, Scenario):
        scenario = source
    elif isinstance(source, str) and source in BUILT_IN:
        scenario = _validated(BUILT_IN[source])
    elif not Path(source).suffix and not Path(source).exists():
        raise InputError(f"{source}: is neither a file nor a built-in scenario ({', '.join(BUILT_IN)})")
    else:
        with reading(source, "a scenario") as file:
            check_range("the size in bytes", file.stat().st_size, 0, _MAX_BYTES)
            values = _flatten(tomllib.loads(read_text(file)))
            if not values:
                raise InputError('holds no settings; the shortest scenario is base = "paper-5prb"')
            base = str(values.pop("base", "paper-5prb"))
            if base not in BUILT_IN:
                raise InputError(f"`base` must be one of {', '.join(BUILT_IN)}, not {base!r}")
            scenario = _merged(BUILT_IN[base], values, file.parent)
    return scenario.changed(changes) if changes else scenario


def parse_change(text: str) -> tuple[str, Any]:
    """Read KEY=VALUE, where the value is written as in TOML and text needs no quotes.

    >>> parse_change("layout.tiers=1"), parse_change("layout.sectors=mast")
    (('layout.tiers', 1), ('layout.sectors', 'mast'))
    """
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"a change is written KEY=VALUE, such as layout.tiers=1, not {text!r}")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _flatten(content: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for section, value in content.items():
        flat |= {f"{section}.{key}": v for key, v in value.items()} if isinstance(value, dict) else {section: value}
    return flat


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any], folder: Path) -> Scenario:
    """Apply the changes, and what they imply unless they say otherwise.

    A table of sites says where the masts stand, and measured watts mean nothing to the component model.
    """
    resolved, implied = _with_files(changes, folder), {}
    if (
        resolved.get("layout.sites")
        and not values.get("layout.sites")
        and isinstance(changes["layout.sites"], str | Path)
    ):
        implied["layout.sectors"] = "mast"
    if resolved.get("power.idle_w") and not values.get("power.idle_w"):
        implied["power.model"] = "tr38864"
    return _validated({**values, **implied, **resolved})


def _with_files(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Replace the names of files by their contents, so that workers need no files and a changed file is noticed."""
    resolved = {key: None if value == _UNSET else value for key, value in values.items()}
    if isinstance(sites := resolved.get("layout.sites"), str | Path):
        resolved["layout.sites"] = read_sites(folder / sites)
    if isinstance(catalogue := resolved.get("antenna.catalogue"), str | Path):
        resolved["antenna.catalogue"] = read_catalogue(folder / catalogue).to_json()
    return resolved


def _validated(values: Mapping[str, Any]) -> Scenario:
    known = _flatten(Scenario().model_dump())
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key not in known:
            raise InputError(f"unknown key `{key}`; did you mean `{_nearest(key, list(known))}`?")
        if isinstance(value, bool) and not isinstance(known[key], bool):
            raise InputError(f"`{key}` cannot be true or false")
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Scenario.model_validate(nested)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "value_error":
            raise InputError(f"{place}: {fault['ctx']['error']}".lstrip(": ")) from error
        cause = fault["msg"].replace("Input should", "must")
        raise InputError(f"`{place}` {cause}, not {repr(fault['input'])[:40]}") from error


def _nearest(key: str, known: list[str]) -> str:
    """Prefer the same name in another section, and then the most similar spelling."""
    moved = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    return get_close_matches(key, moved or known, n=1, cutoff=0)[0]
