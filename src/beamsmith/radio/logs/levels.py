"""A log's levels in dBm, checked against physics and against each other."""

import logging
import re
from collections.abc import Callable

import numpy as np

from beamsmith.core.arrays import Bools, Floats, to_db
from beamsmith.core.errors import InputError
from beamsmith.io.columns import ANY, Table, name_key

UNIT_NAMES = {"dbm": "dBm", "mw": "mW", "w": "W", "linear": "linear power", "code": "NR report codes"}
_POSSIBLE_DBM = (-300, 100)
_REPORTABLE_DBM = (-156, -31)  # SS-RSRP, TS 38.133 Table 10.1.6.1-1
_CODE_OFFSET_DBM, _LAST_CODE = -157, 127  # from the same table
_APART_DB = 20.0  # a mark lies at least this far from every level
_MOST_MARKS = 3
_COMMON_ZEROS = 10
_NO_MEASUREMENT = "if that marks no measurement, give it with `missing=`"
_log = logging.getLogger("beamsmith")


def levels_dbm(table: Table, columns: list[int], missing: list[str], stated: str | None) -> tuple[Floats, str]:
    """Return the levels (rows, columns), with NaN for none, and their unit in the file."""
    named = re.search("(mw|lin|linear|code)$", name_key(table.names[columns[0]]))
    unit = stated or (named and named[0].replace("linear", "lin").replace("lin", "linear")) or "dbm"
    try:
        within = (-999, 999) if unit == "dbm" else ANY  # so that -87.125 is not taken for thousands
        parts = [table.distinct_numbers(column, missing, within) for column in columns]
    except InputError as error:
        raise InputError(f"{error}; {_NO_MEASUREMENT}") from error
    # All is judged on each column's distinct values, which are far fewer than its rows.
    values, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts)])

    def refuse(wrong: Bools, cause: str) -> None:
        if wrong.any():
            at = int(np.searchsorted(starts, wrong.argmax(), "right")) - 1
            table.refuse(wrong[starts[at] :][table.cells(columns[at])[1]], columns[at], cause)

    values = _in_dbm(values, unit, stated is not None, refuse)
    low, high = _POSSIBLE_DBM if unit != "linear" else (-1000, 1000)
    refuse((values < low) | (values > high), f"is not a possible level; {_NO_MEASUREMENT}")
    if unit in ("dbm", "code") and (marks := _marks(values)).any():
        side = "above" if values[marks][0] > _REPORTABLE_DBM[0] else "below"
        if stated != "dbm":
            refuse(
                marks,
                f"is far {side} the other levels; {_NO_MEASUREMENT}" + ", and if not, `unit='dbm'`" * (unit == "dbm"),
            )
        _log.warning("a level of %g dBm is far %s the others; %s", values[marks][0], side, _NO_MEASUREMENT)
    by_column = [values[start:][table.cells(column)[1]] for start, column in zip(starts, columns, strict=False)]
    levels = np.transpose(by_column) if len(columns) > 1 else by_column[0][:, None]  # a long log's is too large to copy
    if stated is None and unit == "dbm" and (values == 0).any():
        near_zero = ((levels != 0) & (np.abs(levels) <= 2)).sum()
        too_common = (levels == 0).sum() > _COMMON_ZEROS + 2 * near_zero
        refuse((values == 0) & too_common, f"is too common to be a level; {_NO_MEASUREMENT}, and if not, `unit='dbm'`")
    return levels, unit


def _in_dbm(values: Floats, unit: str, is_stated: bool, refuse: Callable[[Bools, str], None]) -> Floats:
    no_code = (values < 0) | (values > _LAST_CODE) | (values % 1 > 0)
    like_codes = "may be an NR report code, as all levels are whole numbers up to 127; give `unit='code'`"
    if unit == "code":
        refuse(no_code, f"is not an NR report code from 0 to {_LAST_CODE}; {_NO_MEASUREMENT}")
        return values + _CODE_OFFSET_DBM
    if unit == "dbm":
        if not is_stated and not (values < 0).any():
            advice = "give `unit=` as mw, w, linear, code or dbm" if no_code.any() else f"it {like_codes}, or another"
            refuse(values >= 0, f"does not look like dBm, as no level is negative; {advice}")
        return values
    if unit == "linear" and not no_code.any():
        refuse(values > 1, f"{like_codes}, or `unit='mw'` if they are power")
    refuse(values < 0, f"is negative, so it is not linear power in `unit='{unit}'`")
    return to_db(np.where(values > 0, values, np.nan)) + (30 if unit == "w" else 0)


def _marks(values_dbm: Floats) -> Bools:
    """Find the few values, such as −1 or −200, that no receiver reports and that stand apart from all the rest."""
    ranked = np.sort(values_dbm[~np.isnan(values_dbm)])
    ranked = ranked[np.diff(ranked, prepend=-np.inf) > 0]
    lowest, highest = _REPORTABLE_DBM
    for gap in np.flatnonzero(np.diff(ranked) >= _APART_DB):
        below, above = ranked[: gap + 1], ranked[gap + 1 :]
        if above[0] > highest > below[-1] and (len(above) <= _MOST_MARKS or above[0] >= 0):
            return values_dbm >= float(above[0])
        if below[-1] < lowest < above[0] and len(below) <= _MOST_MARKS and not (below % 1).any():
            return values_dbm <= float(below[-1])
    return np.zeros(len(values_dbm), bool)
