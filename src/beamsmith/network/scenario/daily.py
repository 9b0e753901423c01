"""A day of traffic."""

import re
from dataclasses import dataclass, replace

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import Table
from beamsmith.io.tables import open_table

HOURS = 24.0
MAX_STEPS = 1_000_000
MAX_LOAD = 3.0
# A trough of 10 % before dawn, a peak in the evening, and a mean of 50 %
_HOURLY_PERCENT = (40, 28, 18, 12, 10, 12, 18, 28, 38, 45, 50, 54, 57, 58, 58, 60, 64, 70, 78, 88, 100, 92, 70, 52)
_HOURS_PER_UNIT = {
    "(hours?|h|hourofday|starthour|timeh|timehours)": 1,
    "(minutes?|min|timemin)": 1 / 60,
    "(seconds?|times)": 1 / 3600,
}
_CLOCK = "(local)?(time|timeofday|start|starttime|timestamp|datetime|(period|interval)(start)?)(utc|local)?"
_DATE, _DAY = "date", "(week)?day"
_TIME_SPAN = re.compile(r"(\d\d?:\d\d)\s*[-–]\s*\d\d?:\d\d")
_LOAD, _PERCENT, _USERS = "(load|loadshare|relativeload)", "(load)?(percent|pct)", "(offered)?users"
_TRAFFIC = "traffic.*|throughput.*"


@dataclass(frozen=True, eq=False)
class Profile:
    """`load[i]` lasts `duration_h[i]` from `start_h[i]`. It is a share of the scenario's load, unless `in_users`."""

    start_h: Floats
    duration_h: Floats
    load: Floats
    in_users: bool = False

    def users(self, scenario_users: int) -> Floats:
        return self.load if self.in_users else self.load * scenario_users

    def weights(self, scenario_users: int, stops: Ints) -> Floats:
        """Return the share of the time spent at each of `stops`. A load that lies between two is divided."""
        place = np.interp(self.users(scenario_users), stops, np.arange(len(stops)))
        below, share = np.minimum(place.astype(np.int64), len(stops) - 2), self.duration_h / self.duration_h.sum()
        above = share * (place - below)
        return np.add(
            np.bincount(below, share - above, len(stops)), np.bincount(below + 1, above, len(stops)), dtype=float
        )


BUILT_IN_PROFILE = Profile(np.arange(HOURS), np.ones(len(_HOURLY_PERCENT)), np.array(_HOURLY_PERCENT) / 100)


def read_profile(path: PathLike) -> Profile:
    """Read a day, or several, at any step. Each row holds until the next, and the last until its day is complete.

    Time is `hour`, `minute`, `second`, or `time` (hours, a time of day, a span such as 07:00-08:00, or an ISO 8601
    date). It may start again with each `date` or `day`. The rows of a table with load alone share one day equally.
    Load is `load` (a share of the scenario's), `load_percent`, `users`, or `traffic` in any unit, whose peak is then
    the scenario's load.
    """
    names = ("hour", "time", "load", "load_percent", "users", "traffic")
    with open_table(
        path, "a traffic profile", (*names, *_HOURS_PER_UNIT, _CLOCK, _LOAD, _PERCENT, _USERS, _TRAFFIC)
    ) as table:
        check_range("the number of rows", len(table), 1, MAX_STEPS)
        start_h = _start_h(table)
        steps_h = np.diff(start_h)
        span_h = start_h[-1] - start_h[0]
        last_h = HOURS * max(np.ceil(span_h / HOURS - 1e-6), 1) - span_h
        if len(steps_h) > 1 and np.allclose(steps_h, steps_h[0], rtol=0.02) and last_h > 1.5 * steps_h[0]:
            raise InputError(
                f"its rows stop {last_h - steps_h[0]:.3g} hours short of a whole day; add the missing ones"
            )
        return Profile(start_h - HOURS * (start_h[0] // HOURS), np.append(steps_h, max(last_h, 0)), *_load(table))


def _start_h(table: Table) -> Floats:
    if table.find(_CLOCK, *_HOURS_PER_UNIT) is None and sum(map(bool, table.names)) == 1:
        return np.arange(len(table)) * HOURS / len(table)
    column = table.require("time", _CLOCK, *_HOURS_PER_UNIT, _DATE)
    texts = table.texts(column)
    start_h: Floats
    if any(":" in text for text in texts):
        # ISO 8601 would take the end of a span for a time zone.
        starts = [span[1] if (span := _TIME_SPAN.fullmatch(text)) else text for text in table.distinct.tolist()]
        padded = np.array(["0" * (text[1:2] == ":") + text for text in starts], table.distinct.dtype)
        start_h = replace(table, distinct=padded).times_s(column) / 3600
        start_h[[text in ("24:00", "24:00:00") for text in texts]] = HOURS
        unread = np.isnan(start_h) | np.array([":" not in text for text in texts])
        table.refuse(unread, column, "is not a time such as 07:30 or 2027-01-31 07:30")
    else:
        unit_h = next((unit for name, unit in _HOURS_PER_UNIT.items() if column in table.matching(name)), 1)
        start_h = table.numbers(column) * unit_h
        is_named = column not in table.matching(_CLOCK)
        table.refuse((start_h < 0) | (start_h > (366 if is_named else 1) * HOURS), column, "is not an hour of the day")
    if start_h.max() <= HOURS and (day := table.find(_DATE, _DAY)) is not None:
        start_h[1:] += HOURS * np.cumsum((np.diff(table.labels(day)[0]) != 0) & (np.diff(start_h) <= 0))
    # A day may start at any hour, and so pass midnight once.
    if start_h.max() <= HOURS and start_h[-1] < start_h[0]:
        start_h += HOURS * (np.arange(len(start_h)) > np.argmax(np.diff(start_h) < 0))
    table.refuse(np.diff(start_h, prepend=-np.inf) <= 0, column, "must be later than the row above")
    return start_h


def _load(table: Table) -> tuple[Floats, bool]:
    column = table.require("load", _LOAD, _PERCENT, _USERS, _TRAFFIC)
    marked = np.array([text.endswith("%") for text in table.texts(column)])
    table.refuse(~marked & marked.any(), column, "has no % sign, where other rows have one")
    load = replace(table, distinct=np.strings.rstrip(table.distinct, "% ")).numbers(column)
    table.refuse(load < 0, column, "cannot be negative")
    is_count = column in table.matching(f"{_USERS}|{_TRAFFIC}")
    grouped = np.array([bool(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text)) for text in table.texts(column)])
    if is_count and (load[~grouped] % 1 == 0).all() and not grouped.all():
        table.refuse(grouped, column, "could have a decimal mark or a thousands mark; write it plainly")
    if marked.any() or "%" in table.names[column] or column in table.matching(_PERCENT):
        load /= 100
    elif column in table.matching(_USERS):
        return load, True
    elif column in table.matching(_TRAFFIC):
        load /= load.max() or 1
    hint = "name the column `load_percent`, `users` or `traffic` if it is one of those"
    table.refuse(load > MAX_LOAD, column, f"is over {MAX_LOAD:g} times the scenario's load; {hint}")
    return load, False
