"""A column's dates and times of day, as seconds."""

import re
from datetime import UTC, datetime
from functools import cache

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.io.columns import Table
from beamsmith.io.options import current_options

DAY_S = 86_400.0
_LONGEST = 80
SERIAL_DAYS = (25_569, 73_051)  # a spreadsheet's numbers for 1970 and 2100
# The hour, its minutes and seconds, and the end of a span such as 07:00-08:00, which is no time zone.
_CLOCK = re.compile(r"(?<!\d)(\d\d?):([0-5]\d)(?::([0-6]\d)(?:[.,:](\d+))?)?(\s*[-–]\s*\d\d?:\d\d$)?")
_MINUTES = re.compile(r"\d\d?:\d\d[.,]\d+")  # all that a spreadsheet keeps of a time with milliseconds
_DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)([./-])(\d\d?)\2\d\d")
_DATE_ALONE = re.compile(r"(19|20)\d{6}(T.*)?|.*\d[./-]\d\d?[./-]\d.*|(?=.*\d).*([a-z]{3}|[ap]m).*", re.IGNORECASE)


def times_s(table: Table, column: int, local: bool = False) -> Floats:
    """Return seconds from 1970 for dates, and from midnight for times of day; NaN for anything else, such as numbers.

    Times with no zone count as UTC. `local` ones need an unambiguous day, and are told by the clock of the latest,
    which is the one that a schedule must follow after a change to or from summer time.
    """
    cells, rows = table.cells(column)
    texts = [text[:_LONGEST] for text in cells]
    found = [match for match in map(_DAY_AND_MONTH.search, texts) if match]
    stated = current_options().dates
    first, second = (max((int(match[at]) for match in found), default=0) for at in (1, 3))
    if stated or not found or max(first, second) > 12 or found[0][2] == ".":
        return _seconds(texts, stated == "day-first" if stated else second <= 12, local)[rows]
    # A table lists days in a row, not the same day of several months.
    readings = sorted((_seconds(texts, day_first, local) for day_first in (True, False)), key=_shortest_gap_days)
    gaps = list(map(_shortest_gap_days, readings))
    if local and 1 < gaps[0] < np.inf and not np.array_equal(readings[0], readings[1], equal_nan=True):
        table.refuse(
            rows >= 0, column, "could be day or month first; give `dates='day-first'` or `dates='month-first'`"
        )
    return readings[0][rows]


def _shortest_gap_days(seconds: Floats) -> float:
    return float(np.diff(np.unique(seconds[np.isfinite(seconds)] // DAY_S)).min(initial=np.inf))


def _seconds(texts: list[str], day_first: bool, local: bool) -> Floats:
    """dateutil takes 50 µs a text, so it sees each whole hour once, and the minutes and seconds are added."""
    from dateutil import parser

    zones = [(-np.inf, 0.0)]  # each moment, and how far its clock is ahead of UTC

    @cache
    def hour_s(text: str) -> float:
        try:
            is_swapped = day_first and bool(_DAY_AND_MONTH.search(text))
            moment = parser.parse(text, default=datetime(1970, 1, 1), dayfirst=is_swapped, tzinfos=_zone)
            moment = moment.replace(tzinfo=moment.tzinfo or UTC)
            zones.append((moment.timestamp(), moment.replace(tzinfo=UTC).timestamp() - moment.timestamp()))
            return zones[-1][0]
        except (ValueError, OverflowError):
            return np.nan

    def seconds(text: str) -> float:
        if not (clock := _CLOCK.search(text)):
            return hour_s(text) if _DATE_ALONE.fullmatch(text) else np.nan
        if _MINUTES.fullmatch(text):
            return 60 * int(clock[1]) + float(text[clock.start(2) :].replace(",", "."))
        days, hour = divmod(int(clock[1]), 24)
        # After a date and seconds, -05:00 is a zone.
        end = clock.start(5) if clock[5] and clock.start() and (clock[3] or "T" in text) else clock.end()
        within_s = 60 * int(clock[2]) + float(f"{clock[3] or 0}.{clock[4] or 0}")
        return hour_s(f"{text[: clock.start()]}{hour:02}:00{text[end:]}") + days * DAY_S + within_s

    return np.asarray(np.fromiter(map(seconds, texts), float, len(texts)) + local * max(zones)[1])


def _zone(name: str | None, offset_s: int | None) -> int:
    """A zone's name is ignored, so that the result does not depend on this computer's own."""
    return offset_s or 0
