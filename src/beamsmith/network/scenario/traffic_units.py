"""Which column of a traffic table holds the traffic, and in what unit."""

import logging
import re

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.io.columns import NO_VALUE, Table, name_key
from beamsmith.io.options import current_options, note_found
from beamsmith.network.scenario.traffic_series import TrafficUnit

MAX_LOAD = 3.0
_AMOUNT = "(cell|avg|mean|total|data|mac|pdcp|offered|nr|5g|dl|downlink)*_(traffic|throughput|volume|payload|demand).*"
_DOWNLINK, _NOT_UPLINK = "(?=.*(dl|downlink))", "(?!ul|uplink|.*(traffic|throughput|volume|prb)(ul|uplink))"
_RESOURCES = ".*(prb|utili[sz]ation).*"
# Each unit's columns, the likeliest first.
_COLUMNS: dict[TrafficUnit, tuple[str, ...]] = {
    "mbps": ("traffic_mbps", _DOWNLINK + _AMOUNT, _NOT_UPLINK + _AMOUNT, "[kmg]_(bps|bit_s)"),
    "prb": ("prb_(share|percent)", _DOWNLINK + _RESOURCES, _NOT_UPLINK + _RESOURCES),
    "load": ("load", "load_share|relative_load", "(load)?_(percent|pct)"),
    "users": ("(offered|active|connected)?_users",),
}
VALUES = [name for names in _COLUMNS.values() for name in names]
# Such as Mbit/s, kbps, GB or MB/h: a word of its own, or the end of a name like TrafficMbps.
_DATA_UNIT = re.compile(
    r"(?:(?<![a-z])|(?=[kmg]b(?:ps|it|yte))|(?-i:(?=[KMGT]B)))([kmgt]?)(bits?|bytes?|b)"
    r"(?:(?:[/_ ]|[_ ]?per[_ ]?|p)(?:(s)(?:ec|econd)?|(h)(?:our|r)?))?(?![a-z])",
    re.IGNORECASE,
)
_log = logging.getLogger("beamsmith")


def name_of_values(table: Table, suffix: str) -> str:
    """Name the values of a wide table by an option, or by the unit in its header."""
    if given := next((name for name, own in current_options().columns if own == "*"), None):
        note_found([given])
        return given
    if _DATA_UNIT.search(suffix) or "users" in suffix.lower():
        return "users" if "users" in suffix.lower() else f"traffic {suffix}"
    if "%" in suffix or "prb" in suffix.lower() or table.in_percent(len(table.names) - 1):
        return f"prb {suffix}"
    advice = "give `columns='traffic_mbps=*'`, or the same with prb_percent, prb_share, traffic_gb or users"
    raise InputError(f"does not say what its numbers are; {advice}")


def amounts_of(table: Table, per_id: bool, duration_h: Floats) -> tuple[TrafficUnit, Floats]:
    """Return each row's traffic. A table of cells is read by its volume if it has one, and a network's by its load."""
    order: list[TrafficUnit] = ["mbps", "prb", "load", "users"] if per_id else ["load", "users", "mbps", "prb"]
    column = table.require(*(name for unit in order for name in _COLUMNS[unit]))
    unit = next(unit for unit in order if any(column in table.matching(name) for name in _COLUMNS[unit]))
    name, key, missing = table.names[column], name_key(table.names[column]), NO_VALUE if per_id else ()
    table.refuse(table.where(column, re.compile(r"[-−][\d.,]*[1-9]").match), column, "cannot be negative")
    if unit == "users":
        return unit, table.numbers(column, missing)
    if unit == "mbps" and not table.in_percent(column):
        if not (stated := _DATA_UNIT.search(name)):
            _log.warning(
                "`%s` has no unit, so only its shape is used; `columns='traffic_mbps=%s'` makes it a volume", name, key
            )
            return "relative", table.numbers(column, missing)
        prefix, word, per_second, per_hour = stated.groups()
        # B is a byte and b a bit, unless the unit is all in one letter case, as in MBPS and gb.
        is_bit = word == "b" if stated[0] not in (stated[0].lower(), stated[0].upper()) else bool(per_second)
        bits = 1 if word.lower().startswith("bit") or (len(word) == 1 and is_bit) else 8
        megabits = bits * 1000.0 ** (" kmgt".index(prefix.lower() or " ") - 2)
        seconds = 1 if per_second else 3600 * (1 if per_hour else duration_h.clip(1e-6))
        return unit, table.numbers(column, missing) * megabits / seconds
    shares = table.shares(column, missing)
    peak = np.nanmax(shares, initial=0)
    if 0 < peak <= 0.01 and table.in_percent(column) and column not in table.account.named_by_option:
        base = "prb" if unit == "prb" else "load"
        advice = f"give `columns='{base}_share={key}'`, or `columns='{base}_percent={key}'` if it is that low"
        table.refuse(shares == peak, column, f"is the peak, so these may be parts of one and not per cent; {advice}")
    if unit == "prb" or per_id:
        shares /= 100 if peak > 1 and not table.in_percent(column) and re.search("(?i)util|usage|occup", name) else 1
        table.refuse(
            shares > 1.001,
            column,
            f"is over all the resources; if it is per cent, give `columns='prb_percent={key}'`",
        )
        return "prb", shares.clip(max=1)
    hint = "name the column `load_percent`, `users` or `traffic_mbps` if it is one of those"
    table.refuse(shares > MAX_LOAD, column, f"is over {MAX_LOAD:g} times the scenario's load; {hint}")
    return "load", shares
