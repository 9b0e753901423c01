"""Tables of traffic, as an operator's tools export them."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import NO_VALUE, Table, first_appearance, name_key
from beamsmith.io.options import current_options, table_options
from beamsmith.io.tables import open_table
from beamsmith.network.scenario.ids import SECTOR, STATION, full_sector_ids, ids_of, numbered
from beamsmith.network.scenario.traffic_series import HOURS, TrafficUnit
from beamsmith.network.scenario.traffic_series import TrafficTable as TrafficTable
from beamsmith.network.scenario.traffic_times import CLOCK, DATED_H, TIME, durations_h, starts_h

MAX_VALUES = 20_000_000  # steps × ids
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
_VALUES = [name for names in _COLUMNS.values() for name in names]
_PLAIN_VALUE = rf"(?=(5g)?\D*$)({'|'.join(_VALUES)})"  # not such as `CW01 PRB`
_DATA_UNIT = re.compile(r"(?<![a-z])([kmgt]?)(bits?|bytes?|b)(/s|_s|ps|_per_s)?(?![a-z])", re.IGNORECASE)
_UNIT_SUFFIX = re.compile(r"[\s_]*([(\[].*[)\]]|%|(traffic_)?[kmg]b(ps|it/s)|prb\w*|users)$", re.IGNORECASE)
_UNIT_WORDS = {"mbps": "Mbit/s", "prb": "PRB use", "load": "load", "users": "users", "relative": "no unit, so scaled"}
_log = logging.getLogger("beamsmith")


def read_traffic(path: PathLike, columns: Mapping[str, str] | None = None, sheet: str | None = None) -> TrafficTable:
    """Read a day or more at any step: a row for each time and id, a column for each id, or a column for each time.

    `columns` is as for `table_options`. docs/file-formats.md lists the columns and their units.
    """
    names = ("time", "hour", "site", "traffic_mbps", "load", "users", *TIME, *STATION, *SECTOR, *_VALUES)
    with table_options(columns), open_table(path, "a traffic table", names, sheet) as whole:
        table = _long_form(whole)
        stations, sectors = ids_of(table, STATION), ids_of(table, SECTOR)
        listed = full_sector_ids(stations, sectors) if stations and sectors else stations or sectors
        owners, ids = numbered(listed) if listed else (np.zeros(len(table), int), ())
        row_h = starts_h(table)
        start_h, steps = np.unique((60 * row_h).round() / 60 if ids else row_h, return_inverse=True)
        duration_h = durations_h(start_h)
        unit, amounts = _amounts(table, bool(ids), duration_h[steps])
        values = _gridded(table, steps, owners, amounts, start_h)
        if unit == "relative":
            values /= values.sum(axis=1).max() or 1
        day, kept = start_h[0] // HOURS, duration_h > 0
        first_day = date(1970, 1, 1) + timedelta(day) if start_h[0] > DATED_H else None
        traffic = TrafficTable((start_h - HOURS * day)[kept], duration_h[kept], values[kept], unit, ids, first_day)
        traffic.mean_day()  # refuses a table that lacks some hour of the day
        whole.describe(
            f"{kept.sum():,} steps over {traffic.days:.3g} day{'s' * (round(traffic.days, 2) != 1)}"
            f"{f' from {first_day}' if first_day else ''}, {f'{len(ids):,} ids' if ids else 'whole network'}, "
            f"in {_UNIT_WORDS[unit]}, with a peak of {traffic.total.max():,.5g}"
        )
    return traffic


def _long_form(table: Table) -> Table:
    """Turn a column for each id, or for each time of day, into rows."""
    labels = {at for name in (*TIME, *STATION, *SECTOR, "total|sum|all|") for at in table.matching(name)}
    others = [at for at in range(len(table.names)) if at not in labels]
    by_time = [
        at for at in others if re.fullmatch(r"(h|hour)?[\d\s_:/.,T+-]+(am|pm|h)?", table.names[at], re.IGNORECASE)
    ]
    if table.find(*STATION, *SECTOR) is not None:
        if len(by_time) < 2 or table.find(*CLOCK) is not None:
            return table
        key, wide, heads = "hour", by_time, [re.sub(r"(?i)^h(our)?[\s_]*", "", table.names[at]) for at in by_time]
    elif len(others) < 2 or table.account.named_by_option - labels or table.matching(_PLAIN_VALUE):
        return table
    else:
        key, wide, heads = "site", others, [_UNIT_SUFFIX.sub("", table.names[at]) for at in others]
    suffixes = {found[0].strip(" _") if (found := _UNIT_SUFFIX.search(table.names[at])) else "" for at in wide}
    if len(suffixes) > 1:
        raise InputError(f"its columns have different units, such as {' and '.join(map(repr, sorted(suffixes)[:2]))}")
    long = table.stacked(wide, key, heads)
    return replace(long, names=(*long.names[:-1], _wide_name(long, suffixes.pop())))


def _wide_name(table: Table, suffix: str) -> str:
    """Name the values of a wide table by an option, by the unit in its header, or by their size."""
    if given := next((name for name, own in current_options().columns.items() if own == "*"), None):
        current_options().found.add(given)
        return given
    if _DATA_UNIT.search(suffix) or "users" in suffix.lower():
        return "users" if "users" in suffix.lower() else f"traffic {suffix}"
    if "%" in suffix or "prb" in suffix.lower() or table.in_percent(len(table.names) - 1):
        return f"prb {suffix}"
    peak = np.nanmax(table.numbers(len(table.names) - 1, NO_VALUE), initial=0)
    advice = "give `columns='traffic_mbps=*'`, or the same with prb_percent, prb_share, traffic_gb or users"
    if 1 < peak <= 100:
        raise InputError(f"does not say what its numbers are; {advice}")
    _log.warning(
        "the traffic has no unit, and is read as %s; to be sure, %s", "Mbit/s" if peak > 1 else "PRB use", advice
    )
    return "traffic_mbps" if peak > 1 else "prb_share"


def _amounts(table: Table, per_id: bool, duration_h: Floats) -> tuple[TrafficUnit, Floats]:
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
            return "relative", table.numbers(column, missing)
        prefix, word, per_second = stated.groups()
        in_bits = word.lower().startswith("bit") or (stated[0].lower().endswith("bps") and stated[0][-3:] != "Bps")
        in_bits |= word == "b" and (bool(per_second) or prefix.isupper())
        megabits = 1000.0 ** (" kmgt".index(prefix.lower() or " ") - 2) * (1 if in_bits else 8)
        return unit, table.numbers(column, missing) * megabits / (1 if per_second else 3600 * duration_h.clip(1e-6))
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


def _gridded(table: Table, steps: Ints, owners: Ints, amounts: Floats, start_h: Floats) -> Floats:
    """Return (steps, ids). An id's gaps take its mean at that time of day, or else its values before and after."""
    shape = len(start_h), int(owners.max()) + 1
    check_range("times × ids", shape[0] * shape[1], 1, MAX_VALUES)
    values = np.full(shape, np.nan)
    values[steps, owners] = amounts
    places, firsts = first_appearance(steps * shape[1] + owners)
    if (repeats := firsts[places] != np.arange(len(table))).any():
        advice = "a table of several cells needs a column `site` or `sector`, or `columns='sector=NAME'`"
        table.refuse(repeats, table.require(*TIME), f"repeats the time of an earlier row; {advice}")
    absent = np.isnan(values)
    if absent.mean() > 0.5 or absent.all(axis=0).any():
        raise InputError("has no value at most of its times, or none at all for some id; give all ids the same times")
    time_of_day = np.unique((start_h % HOURS).round(4), return_inverse=True)[1]
    for series, gaps in zip(values.T, absent.T, strict=True):
        if gaps.any():
            counts = np.bincount(time_of_day, ~gaps)[time_of_day]
            usual = np.bincount(time_of_day, np.nan_to_num(series))[time_of_day] / counts.clip(1)
            series[gaps] = np.where(counts, usual, np.interp(start_h, start_h[~gaps], series[~gaps]))[gaps]
    if absent.any():
        _log.warning(
            "%d of %d traffic values are missing, and are filled in from other days or hours", absent.sum(), absent.size
        )
    return values
