"""`beamsmith scenario`: list every setting of a scenario, with its value and its meaning."""

import json
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from beamsmith.core.files import PathLike
from beamsmith.network.scenario.input_file import InputFile
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.scenario.settings import Section

_WIDTH = 100


class Setting(NamedTuple):
    """One setting. Its `key` is as a change names it, such as "layout.tiers", and its `value` is as text."""

    key: str
    value: str
    meaning: str


@dataclass(frozen=True)
class ScenarioListing:
    """A scenario as it will be simulated, with the values that its files and its other settings imply."""

    scenario: Scenario

    def settings(self) -> list[Setting]:
        return _settings(self.scenario, "")

    def to_json(self) -> dict[str, Any]:
        return self.scenario.to_json()

    def text(self) -> str:
        wrapper = textwrap.TextWrapper(_WIDTH, initial_indent="    ", subsequent_indent="    ")
        return "\n".join(f"{key} = {value}\n{wrapper.fill(meaning)}" for key, value, meaning in self.settings())


def describe_scenario(scenario: Scenario | PathLike, changes: Mapping[str, Any] | None = None) -> ScenarioListing:
    """Check a built-in scenario or a TOML file, after any `changes`, and list its settings."""
    return ScenarioListing(load_scenario(scenario, changes))


def _settings(section: Section, prefix: str) -> list[Setting]:
    found = []
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            found += _settings(value, f"{name}.")
        else:
            found.append(Setting(prefix + name, _shown(name, value), " ".join((field.description or "").split())))
    return found


def _shown(name: str, value: Any) -> str:
    """Write a value as in TOML, but only count the rows of a table."""
    if value and name in ("sites", "catalogue", "sector_offsets_db"):
        return f"({len(value)} rows)"
    if isinstance(value, float):
        return f"{value:g}"
    value = value.name if isinstance(value, InputFile) else value
    return json.dumps("none" if value is None else value, ensure_ascii=False)
