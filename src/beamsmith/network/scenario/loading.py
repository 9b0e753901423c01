"""A scenario: built in, or read from TOML."""

import logging
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.catalogue import Catalogue, default_catalogue
from beamsmith.antenna.elements import element_pattern
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.core.validation import validated
from beamsmith.io.tables import read_text
from beamsmith.network.scenario import settings
from beamsmith.network.scenario.built_in import BUILT_IN, DERIVED_KEYS, derived_defaults
from beamsmith.network.scenario.energy_settings import DaySettings, PlanSettings, PowerSettings, TariffSettings
from beamsmith.network.scenario.named_files import with_files

_MAX_BYTES = 1 << 24
_ONLY_WITHOUT_A_MAP = ("channel.model", "channel.all_los", "traffic.indoor_share", "traffic.min_distance_m")
_ONLY_ON_A_MAP = tuple(f"channel.{key}" for key in ("depth", "diffraction", "material", "margin_db", "wall_loss_db"))


class Scenario(settings.Section):
    """All that a simulation depends on, with the contents of any files. The defaults are `paper-5prb`."""

    objective: Literal["consumed", "radiated"] = "consumed"
    """Whether the policies of `network` lower the `consumed` or the `radiated` power."""
    layout: settings.LayoutSettings = settings.LayoutSettings()
    traffic: settings.TrafficSettings = settings.TrafficSettings()
    radio: settings.RadioSettings = settings.RadioSettings()
    channel: settings.ChannelSettings = settings.ChannelSettings()
    antenna: settings.AntennaSettings = settings.AntennaSettings()
    power: PowerSettings = PowerSettings()
    beams: settings.BeamSettings = settings.BeamSettings()
    sleep: settings.SleepSettings = settings.SleepSettings()
    day: DaySettings = DaySettings()
    plan: PlanSettings = PlanSettings()
    tariff: TariffSettings = TariffSettings()
    _derived: frozenset[str] = PrivateAttr()

    def model_post_init(self, _: Any) -> None:
        sections = ((name, value) for name, value in self if isinstance(value, settings.Section))
        self._derived = DERIVED_KEYS - {f"{name}.{key}" for name, value in sections for key in value.model_fields_set}

    @property
    def derived_keys(self) -> frozenset[str]:
        """The settings whose values follow from others, and so follow them again when those change."""
        return self._derived

    @property
    def array(self) -> AntennaArray:
        """A sector's whole array. An element's two slants take one weight and half the power each: it is vertical."""
        return _array(self.antenna.rows, self.antenna.columns, self.antenna.element)

    @property
    def eirp_w(self) -> float:
        """What a sector radiates along its boresight with its narrowest beam, as an isotropic equivalent."""
        boresight = float(self.array.element.gain(np.array(np.pi / 2), np.array(0.0)))
        return self.radio.max_cell_power_w * self.array.elements * boresight

    @property
    def catalogue(self) -> Catalogue:
        antenna = self.antenna
        if antenna.catalogue is None:
            return _fitted_catalogue(antenna.rows, antenna.columns)
        return Catalogue.from_entries(antenna.catalogue)

    @property
    def rate_bps(self) -> float:
        """One user's rate, with no allowance for the cyclic prefix."""
        return self.traffic.prbs_per_user * self.radio.prb_width_hz * self.radio.bits_per_symbol

    @property
    def max_arrivals(self) -> int:
        """The users offered in a drop. One that waits for an outage gives up at five times the network's capacity."""
        carriers = self.layout.cells if self.radio.shared_by_sectors else self.layout.sector_count
        capacity = carriers * (self.radio.prbs // self.traffic.prbs_per_user + 1)
        return self.traffic.offered_users or min(5 * capacity, settings.MAX_USERS)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def changed(self, changes: Mapping[str, Any]) -> "Scenario":
        """Return this scenario with other values, named like "traffic.offered_users"."""
        return _merged({key: value for key, value in _values_of(self).items() if key not in self._derived}, changes)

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
        for key in _ONLY_WITHOUT_A_MAP if self.layout.map else _ONLY_ON_A_MAP:
            section, name = getattr(self, key.partition(".")[0]), key.partition(".")[2]
            if getattr(section, name) != type(section).model_fields[name].default:
                raise ValueError(f"{key} has no meaning {'with' if self.layout.map else 'without'} layout.map")
        return self


@cache  # arrays compare by identity, so the caches of beams need one object for each
def _array(rows: int, columns: int, element: str) -> AntennaArray:
    return AntennaArray.planar(rows, columns, element=element_pattern(element))


@cache
def _fitted_catalogue(rows: int, columns: int) -> Catalogue:
    return default_catalogue().within(rows, columns)


def load_scenario(source: Scenario | PathLike, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Return a built-in scenario by name, or read a TOML file, and then apply `changes`.

    >>> load_scenario("dense-urban", {"channel.all_los": True}).traffic.offered_users
    200
    """
    if isinstance(source, Scenario):
        scenario = source
    elif isinstance(source, str) and source in BUILT_IN:
        scenario = _scenario_of(BUILT_IN[source])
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


def _values_of(scenario: Scenario) -> dict[str, Any]:
    return _flatten({name: dict(value) if isinstance(value, settings.Section) else value for name, value in scenario})


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any], folder: Path = Path()) -> Scenario:
    """Apply the changes, and what they imply unless they say otherwise.

    Measured watts mean nothing to the component model and promise no deep sleep, and a power in watts replaces one that
    was given as an EIRP.
    """
    resolved, implied = with_files(values, changes, folder), dict[str, Any]()
    if values.get("layout.origin") and "layout.origin" in changes and "layout.sites" not in changes:
        raise InputError("the sites were placed from the present layout.origin, so give layout.sites again with it")
    if resolved.get("power.idle_w") and not values.get("power.idle_w"):
        implied |= {"power.model": "tr38864", "power.asleep_w": None, "power.sleep_depth": "light"}
    if "radio.max_cell_power_w" in resolved:
        if resolved.get("radio.eirp_dbm") is not None:
            raise InputError("give radio.eirp_dbm or radio.max_cell_power_w, not both: each fixes the other")
        implied["radio.eirp_dbm"] = None
    elif resolved.get("radio.eirp_dbm") is not None:
        values = {key: value for key, value in values.items() if key != "radio.max_cell_power_w"}
    return _scenario_of({**values, **implied, **resolved})


def _scenario_of(values: Mapping[str, Any]) -> Scenario:
    known = _values_of(Scenario())
    if retired := [key for key in settings.RETIRED_KEYS if key in values]:
        logging.getLogger("beamsmith").warning("These settings no longer have any effect: %s", ", ".join(retired))
        values = {key: value for key, value in values.items() if key not in retired}
    for key, value in values.items():
        if key not in known:
            raise InputError(f"unknown key `{key}`; did you mean `{_nearest(key, list(known))}`?")
        if isinstance(value, bool) and not isinstance(known[key], bool):
            raise InputError(f"`{key}` cannot be true or false")
    given = _nested(values)
    antenna = validated(settings.AntennaSettings, given.get("antenna", {}), "antenna")
    passing = {"prbs": 1, "eb_n0_db": 40}  # they pass every check, and stand for those that are still to be derived
    radio = validated(settings.RadioSettings, passing | given.get("radio", {}), "radio")
    scenario = validated(Scenario, _nested({**values, **derived_defaults(values, antenna, radio)}))
    scenario._derived = DERIVED_KEYS.difference(values)
    return scenario


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested


def _nearest(key: str, known: list[str]) -> str:
    """Prefer the same name in another section, and then the most similar spelling."""
    moved = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    return get_close_matches(key, moved or known, n=1, cutoff=0)[0]
