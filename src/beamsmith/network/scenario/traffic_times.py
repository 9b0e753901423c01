"""When each row of a traffic table starts, and how long it lasts."""

import re

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.io.columns import Table
from beamsmith.io.dates import SERIAL_DAYS, times_s
from beamsmith.io.numbers import parse_number
from beamsmith.network.scenario.traffic_series import HOURS

_HOURS_PER_UNIT = {
    "hours?|h|hr|hour_of_day|start_hour|time_(h|hours)": 1,
    "minutes?|min|time_min": 1 / 60,
    "seconds?|time_s": 1 / 3600,
}
_CLOCK = (
    "(local)?_(time|time_of_day|(start|begin|result)_(time)?|timestamp|date_time|(period|interval)_(start_(time)?)?)"
    "_(utc|local)?"
)
_DAY = ("date", "(start|begin)_date", "(week)?_day")
CLOCK = ("time", _CLOCK, *_HOURS_PER_UNIT)
TIME = (*CLOCK, *_DAY)
DATED_H = 366 * HOURS  # later starts count from 1970
# In a dated table whose steps are mostly equal, a much longer one is a gap in the data.
_REGULAR_SHARE, _LONGEST_HOLD = 2 / 3, 3


def starts_h(table: Table) -> Floats:
    """Return each row's start by the table's own clock, in hours from 1970 or from the first midnight."""
    if sum(map(bool, table.names)) == 1:  # values alone share one day equally
        return np.linspace(0, HOURS, len(table), endpoint=False)
    column = table.require(*TIME)
    start_h = _hours(table, column)
    table.refuse(~(start_h >= 0), column, "is not a time such as 07:30 or 2027-01-31 07:30")
    hour, minute, day = (table.find(*names) for names in ([*_HOURS_PER_UNIT][:1], [*_HOURS_PER_UNIT][1:2], _DAY))
    if hour not in (None, column) and not (start_h % HOURS).any():
        start_h = start_h + _hours(table, hour or 0)
    if minute not in (None, column) and not (start_h % 1).any():
        start_h = start_h + table.numbers(minute or 0) / 60 % 1
    if day is not None and day != column and start_h.max() <= HOURS:
        midnights_h = _hours(table, day)
        start_h = start_h + (
            HOURS * table.labels(day)[0] if not (midnights_h > DATED_H).all() else midnights_h // HOURS * HOURS
        )
    return (3600 * start_h).round() / 3600


def _hours(table: Table, column: int) -> Floats:
    """Read dates and times, or else numbers, whose unit follows from the column's name and their range."""
    texts = table.cells(column)[0]
    clock_h = times_s(table, column, local=True) / 3600
    if not np.isnan(clock_h).all() or np.isnan(list(map(parse_number, texts))).any():
        return clock_h
    values = table.numbers(column)
    unit_h = next((unit for name, unit in _HOURS_PER_UNIT.items() if column in table.matching(name)), None)
    if values.min() > 1e8:  # seconds or milliseconds from 1970
        return values / (3.6e6 if values.min() > 1e11 else 3600)
    if unit_h is None and SERIAL_DAYS[0] < values.min() <= values.max() < SERIAL_DAYS[1]:
        return ((values - SERIAL_DAYS[0]) * HOURS * 60).round() / 60
    if unit_h not in (None, 1):
        return values * (unit_h or 1)
    if unit_h is None and values.max() <= 1 and len(texts) > 2:  # a spreadsheet's parts of a day
        return (values * HOURS * 60).round() / 60
    if all(re.fullmatch(r"\d\d[.,][0-5]\d", text) for text in texts) and values.min() < 10:  # 06.30
        values = (100 * values).round()
    if 100 <= values.max() <= 2400 and not (values % 1).any() and (values % 100 < 60).all():  # 0630
        return values // 100 + values % 100 / 60
    if column not in [at for name in _DAY for at in table.matching(name)]:
        table.refuse(values > (DATED_H if unit_h else HOURS), column, "is not an hour of the day")
    return values


def durations_h(start_h: Floats) -> Floats:
    """A row holds until the next, and the last until its day is complete, unless the table has stopped before that."""
    steps_h, span_h = np.diff(start_h), start_h[-1] - start_h[0]
    last_h = HOURS * max(np.ceil(span_h / HOURS - 1e-6), 1) - span_h
    if len(steps_h) > 1:
        usual_h = np.median(steps_h)
        if start_h[0] > DATED_H and np.isclose(steps_h, usual_h, rtol=0.02).mean() > _REGULAR_SHARE:
            steps_h[steps_h > _LONGEST_HOLD * usual_h] = usual_h
        if last_h > (1.5 if np.allclose(steps_h, usual_h, rtol=0.02) else 2) * steps_h.max():
            last_h = usual_h
    return np.append(steps_h, max(last_h, 0))
