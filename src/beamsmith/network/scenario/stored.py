"""Scenarios that an earlier release stored, in run folders and trained policies."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.files import PathLike
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import RETIRED_KEYS

# The first release projected latitude and longitude on a sphere, which is off by up to 0.6 % of a distance.
_PROJECTION_ERROR = 0.007
_LATER_SITE_KEYS = ("sector",)

_log = logging.getLogger("beamsmith")


def stored_settings(folder: PathLike | None) -> dict[str, Any] | None:
    """Return what a run's folder was started with, or None. A damaged one is left for `Checkpoint` to name."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        settings = json.loads(Path(folder or "", "checkpoint.json").read_bytes())["settings"]
        if folder is not None and all(isinstance(settings[name], dict) for name in ("layout", "traffic", "radio")):
            return dict(settings)
    return None


def is_first_release(stored: Mapping[str, Any]) -> bool:
    return "shared_by_sectors" not in stored["radio"]


def _unstated() -> dict[str, Any]:
    """Return the values that held wherever a stored scenario does not name a setting."""
    usual = Scenario().to_json()
    usual["channel"]["weak_links"] = "mean"
    return usual


def with_stored_sites(scenario: Scenario, stored: Mapping[str, Any]) -> Scenario:
    """Put the sites where the first release had them, if they differ only by its projection."""
    before, now = stored["layout"]["sites"], scenario.to_json()["layout"]["sites"]
    if not (is_first_release(stored) and before and now and len(before) == len(now) and scenario.layout.origin):
        return scenario
    before_m, now_m = (np.array([(site["x_m"], site["y_m"]) for site in sites]) for sites in (before, now))
    if np.abs(before_m - now_m).max() > _PROJECTION_ERROR * np.abs(now_m).max():
        return scenario
    sites = [site | {"x_m": x_m, "y_m": y_m} for site, (x_m, y_m) in zip(now, before_m.tolist(), strict=True)]
    return scenario.changed({"layout.sites": sites})


def as_started(scenario: Scenario, stored: Mapping[str, Any] | None) -> Scenario:
    """Return the scenario with the defaults under which the first release started a run, so that it can go on."""
    if stored is None or not is_first_release(stored) or scenario.layout.map is not None:
        return scenario
    usual, now, changes = _unstated(), scenario.to_json(), {}
    for key in sorted(scenario.derived_keys):
        section, _, name = key.partition(".")
        if (before := stored[section].get(name, usual[section][name])) != now[section][name]:
            changes[key] = before
    if changes:
        kept = ", ".join(f"{key} = {value}" for key, value in changes.items())
        _log.warning("This run keeps the defaults that it began with (%s); a new folder gets today's", kept)
    return with_stored_sites(scenario.changed(changes), stored)


def comparable(scenario: Scenario, stored: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the scenario's JSON, less the settings that `stored` does not know and that stand at their defaults."""
    content, usual = scenario.to_json(), _unstated()
    if stored is None:
        return content
    if is_first_release(stored):
        content["layout"]["origin"] = None
        content["power"]["asleep_w"] = scenario.power.component_asleep_w
        for site in content["layout"]["sites"] or ():
            for key in _LATER_SITE_KEYS:
                del site[key]
    for section, values in content.items():
        if isinstance(values, dict):
            known = stored.get(section, {})
            content[section] = {k: v for k, v in values.items() if k in known or v != usual[section][k]}
    for section, _, name in (key.partition(".") for key in RETIRED_KEYS):
        content[section] |= {name: stored[section][name]} if name in stored.get(section, {}) else {}
    return {section: values for section, values in content.items() if values != {} or section in stored}
