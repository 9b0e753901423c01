"""The built-in scenarios, and the defaults that depend on other settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beamsmith.antenna.elements import element_pattern
from beamsmith.core.arrays import from_db
from beamsmith.network.scenario.carrier import prbs_in, uncoded_eb_n0_db
from beamsmith.network.scenario.settings import DISTRICT, AntennaSettings, RadioSettings

# Crossings of the generated district's streets: east and north in metres, and the first sector's bearing
_DISTRICT_MASTS = (
    (-189, -116, 31),
    (-10, -11, 46),
    (133, 25, 106),
    (-94, 36, 76),
    (31, 133, 16),
    (-175, 82, 46),
    (117, 89, 76),
    (-57, 180, 106),
    (136, 289, 91),
)

BUILT_IN: dict[str, dict[str, Any]] = {
    "paper-5prb": {},
    "paper-15prb": {"traffic.prbs_per_user": 15},
    "dense-urban": {"layout.cell_radius_m": 150.0, "traffic.offered_users": 200},
    "city": {
        "layout.map": DISTRICT,
        "layout.sites": [
            {"cell": f"D{site}", "x_m": x_m, "y_m": y_m, "bearing_deg": bearing_deg + turn_deg}
            for site, (x_m, y_m, bearing_deg) in enumerate(_DISTRICT_MASTS, 1)
            for turn_deg in (0, 120, 240)
        ],
        "layout.cell_radius_m": 150.0,
        "layout.height_m": 10.0,
        "layout.downtilt_deg": 6.0,
        "traffic.offered_users": 200,
        "antenna.rows": 8,
        "antenna.columns": 16,
        "antenna.element": "tr38901",
        "radio.bandwidth_hz": 400e6,
        "radio.subcarrier_spacing_hz": 120e3,
        "radio.eirp_dbm": 60.0,
        "radio.noise_figure_db": 10.0,
        "power.model": "tr38864",
        "power.sleep_depth": "deep",
    },
}
HEXAGONAL = tuple(name for name, values in BUILT_IN.items() if "layout.sites" not in values)
# A street cell is small, and at 500 m even a line of sight is 25 dB weaker than at its own users.
_ON_A_MAP = {"layout.cell_radius_m": 150.0, "channel.interference_radius_m": 500.0}
DERIVED_KEYS = frozenset(
    {"radio.prbs", "radio.eb_n0_db", "radio.max_cell_power_w", "radio.max_element_power_w", "radio.shared_by_sectors"}
    | {"layout.sectors", "traffic.hot_spot_share", "channel.weak_links", *_ON_A_MAP}
)


def derived_defaults(given: Mapping[str, Any], antenna: AntennaSettings, radio: RadioSettings) -> dict[str, Any]:
    """Return the values that follow from those `given`, for the keys that are not among them.

    The hexagonal layouts keep the multicell paper's assumptions. Listed sites are a real network: the masts stand where
    they say, each sector has its own carrier, each element its own amplifier, and there are no invented hot spots.
    """
    values: dict[str, Any] = {
        "radio.prbs": prbs_in(radio.bandwidth_hz, radio.subcarrier_spacing_hz),
        "radio.eb_n0_db": uncoded_eb_n0_db(radio.bits_per_symbol),
    }
    elements, power_w = antenna.rows * antenna.columns, radio.max_cell_power_w
    if radio.eirp_dbm is not None and "radio.max_cell_power_w" not in given:
        boresight = float(element_pattern(antenna.element).gain(np.array(np.pi / 2), np.array(0.0)))
        power_w = values["radio.max_cell_power_w"] = float(from_db(radio.eirp_dbm - 30)) / (elements * boresight)
    if given.get("layout.sites"):
        values["layout.sectors"] = "mast"
        values["radio.shared_by_sectors"] = False
        values["radio.max_element_power_w"] = power_w / elements
        values["traffic.hot_spot_share"] = 0.0
    if given.get("layout.map"):
        values |= _ON_A_MAP | {"channel.weak_links": "mean"}  # a traced link has no clusters
        radius_m = given.get("layout.cell_radius_m")
        if isinstance(radius_m, int | float):
            values["channel.interference_radius_m"] = max(radius_m, _ON_A_MAP["channel.interference_radius_m"])
    return {key: value for key, value in values.items() if key not in given}
