"""Tables of traffic, as an operator's tools export them."""

import logging
import re
import unicodedata
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import Table, first_appearance, name_key
from beamsmith.io.numbers import parse_number
from beamsmith.io.tables import open_table
from beamsmith.network.scenario.ids import SECTOR, STATION, full_sector_ids, ids_of, numbered
from beamsmith.network.scenario.traffic_series import HOURS, TrafficTable
from beamsmith.network.scenario.traffic_times import CLOCK, DATED_H, TIME, durations_h, starts_h
from beamsmith.network.scenario.traffic_units import VALUES, amounts_of, name_of_values

MAX_VALUES = 20_000_000  # steps × ids
_PLAIN_VALUE = rf"(?=(5g)?\D*$)({'|'.join(VALUES)})"  # not such as `CW01 PRB`
_UNIT_SUFFIX = re.compile(r"[\s_]*([(\[].*[)\]]|%|(traffic_)?[kmg]b(ps|it/s)|prb\w*|users)$", re.IGNORECASE)
_TOTAL = "(grand)?total|sum|all|network"
_FEW_REPEATS = 0.05  # of the rows; an hour in a day is 0.04, and cells that are not told apart give half or more
_UNIT_WORDS = {"mbps": "Mbit/s", "prb": "PRB use", "load": "load", "users": "users", "relative": "no unit"}
_log = logging.getLogger("beamsmith")


def read_traffic(path: PathLike) -> TrafficTable:
    """Read a day or more at any step: a row for each time and id, a column for each id, or a column for each time.

    docs/reference/tables.md lists the columns and their units.
    """
    names = ("time", "hour", "site", "traffic_mbps", "load", "users", *TIME, *STATION, *SECTOR, *VALUES)
    with open_table(path, "a traffic table", names) as whole:
        table = _without_totals(_long_form(whole))
        stations, sectors = ids_of(table, STATION), ids_of(table, SECTOR)
        listed = full_sector_ids(stations, sectors) if stations and sectors else stations or sectors
        owners, ids = numbered(listed) if listed else (np.zeros(len(table), int), ())
        row_h = starts_h(table)
        start_h, steps = np.unique((60 * row_h).round() / 60 if ids else row_h, return_inverse=True)
        duration_h = durations_h(start_h)
        unit, amounts = amounts_of(table, len(ids) > 1, duration_h[steps])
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
    labels = {at for name in (*TIME, *STATION, *SECTOR, f"{_TOTAL}|") for at in table.matching(name)}
    others = [at for at in range(len(table.names)) if at not in labels and _has_numbers(table, at)]
    names = [unicodedata.normalize("NFKC", name) for name in table.names]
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
        wide = [at for at in others if _UNIT_SUFFIX.search(names[at])] or others
        key, heads = "site", [_UNIT_SUFFIX.sub("", names[at]) for at in wide]
    suffixes = {found[0].strip(" _") if (found := _UNIT_SUFFIX.search(names[at])) else "" for at in wide}
    if len(suffixes) > 1:
        raise InputError(f"its columns have different units, such as {' and '.join(map(repr, sorted(suffixes)[:2]))}")
    long = table.stacked(wide, key, heads)
    return replace(long, names=(*long.names[:-1], name_of_values(long, suffixes.pop())))


def _without_totals(table: Table) -> Table:
    """Rows for the whole network, among those of its cells, would count the traffic twice."""
    for column in table.matching("|".join([*STATION, *SECTOR])):
        totals = table.where(column, lambda text: re.fullmatch(_TOTAL, name_key(text)))
        table = table if totals.all() else table.subset(~totals)
    return table


def _has_numbers(table: Table, column: int) -> bool:
    return any(np.isfinite(parse_number(text)) for text in table.peek(column)[0])


def _gridded(table: Table, steps: Ints, owners: Ints, amounts: Floats, start_h: Floats) -> Floats:
    """Return (steps, ids). An id's gaps take its mean at that time of day, or else its values before and after."""
    shape = len(start_h), int(owners.max()) + 1
    check_range("times × ids", shape[0] * shape[1], 1, MAX_VALUES)
    values = np.full(shape, np.nan)
    values[steps, owners] = amounts
    places, firsts = first_appearance(steps * shape[1] + owners)
    if (repeats := firsts[places] != np.arange(len(table))).any():
        advice = "a table of several cells needs a column `site` or `sector`, or `columns='sector=NAME'`"
        if repeats.mean() < _FEW_REPEATS:
            advice = "delete the repeats, such as the hour that comes twice when summer time ends"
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
