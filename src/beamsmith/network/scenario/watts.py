"""A radio's watts, fitted to what a meter measured."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.io.columns import NO_VALUE, Table, name_key
from beamsmith.io.tables import open_table
from beamsmith.network.scenario.traffic_times import TIME, starts_h

_LEAST_LOAD_SPREAD = 0.1  # over a narrower range, the line says nothing about full load
_LEAST_ROWS_ASLEEP = 1.0
_LOAD = ("load", "(dl|downlink)?_(load|prb).*|.*utili[sz]ation.*")
_ASLEEP = ("asleep", "(time)?_(asleep|sleep)_(share|percent|pct|time)?")
# Each column's watts, or watt-hours, for one unit
_POWER = {"(mean|avg)?_(power)?_(w|watts?)": 1, "(mean|avg)?_(power)?_kw": 1000}
_ENERGY = {"(energy)?_wh": 1, "(energy)?_kwh": 1000}


class MeasuredWatts(NamedTuple):
    """`asleep_w` is None where the measurements held too little sleep to tell."""

    idle_w: float
    full_load_w: float
    asleep_w: float | None

    def power_w(self, load: Floats, asleep: Floats) -> Floats:
        """Return the mean power at this share of PRBs in use, with this share of the time asleep."""
        resting_w = self.idle_w + asleep * ((self.idle_w if self.asleep_w is None else self.asleep_w) - self.idle_w)
        return np.asarray(resting_w + load * (self.full_load_w - self.idle_w))


def fit_watts(load: Floats, power_w: Floats, asleep: Floats | None = None) -> MeasuredWatts:
    """Fit P = (1 − z) P_idle + z P_asleep + ρ (P_full − P_idle) by least squares, for load ρ and time asleep z.

    TR 38.864's model is this line when symbols are either full or empty.

    >>> fit_watts(np.array([0, 0.2, 0.6]), np.array([300.5, 350.5, 450.5])).full_load_w // 1
    550.0
    """
    if len(load) < 2:
        raise InputError("needs at least two rows with a number in every column")
    if np.ptp(load) < _LEAST_LOAD_SPREAD:
        raise InputError(f"its loads must differ by at least {_LEAST_LOAD_SPREAD:.0%} for a line to be fitted")
    columns = [np.ones(len(load)), load]
    if asleep is not None and asleep.sum() >= _LEAST_ROWS_ASLEEP:
        columns.append(asleep)
    (idle_w, dynamic_w, *sleep_w), _, rank, _ = np.linalg.lstsq(np.column_stack(columns), power_w)
    if rank < len(columns):
        raise InputError("its time asleep follows from its load, so the two cannot be told apart")
    if idle_w <= 0 or dynamic_w <= 0:
        raise InputError(
            f"its power must be positive and rise with load, but fits {idle_w:.3g} + {dynamic_w:.3g} × load"
        )
    asleep_w = float(np.clip(idle_w + sleep_w[0], 0, idle_w)) if sleep_w else None
    return MeasuredWatts(float(idle_w), float(idle_w + dynamic_w), asleep_w)


def read_watts(path: PathLike) -> MeasuredWatts:
    """Fit a table of one sector's load and power, and optionally its share of time asleep. Rows with gaps are skipped.

    Energy in Wh or kWh is each row's. A row lasts an hour, unless the table's times are closer.
    """
    with open_table(path, "a table of measured power", ("power_w", *_POWER, *_ENERGY, *_LOAD, *_ASLEEP)) as table:
        column = table.require("power_w", *_POWER, *_ENERGY)
        name = next(name for name in _POWER | _ENERGY if column in table.matching(name))
        unit_w = _POWER.get(name) or _ENERGY[name] / _step_h(table, column)
        power_w, load = table.numbers(column, NO_VALUE) * unit_w, _shares(table, table.require(*_LOAD))
        table.refuse(power_w < 0, column, "cannot be negative")
        asleep = np.zeros(len(table)) if (given := table.find(*_ASLEEP)) is None else _shares(table, given)
        whole = ~np.isnan(power_w + load + asleep)
        watts = fit_watts(load[whole], power_w[whole], asleep[whole])
        error_w = np.sqrt(np.mean((watts.power_w(load, asleep) - power_w)[whole] ** 2))
        table.describe(
            f"{whole.sum():,} rows fit {watts.idle_w:.0f} W idle and {watts.full_load_w:.0f} W at full load, "
            f"with an RMS error of {error_w:.0f} W"
        )
    return watts


def _step_h(table: Table, energy: int) -> float:
    minutes = np.diff(np.unique((60 * starts_h(table)).round())) if table.find(*TIME) is not None else ()
    step_h = float(np.median(minutes)) / 60 if len(minutes) else 1.0
    if step_h > 1:
        key = name_key(table.names[energy])
        raise InputError(
            f"its rows are {step_h:g} hours apart, so `{table.names[energy]}` could be for one hour or for all of "
            f"them; give `columns='power_{'k' * key.endswith('kwh')}w={key}'` if it is for one, or else divide it"
        )
    return step_h


def _shares(table: Table, column: int) -> Floats:
    shares = table.shares(column, NO_VALUE)
    table.refuse(
        (shares < 0) | (shares > 1.001), column, "must be from 0 to 1; for per cent, put % in the column's name"
    )
    return shares
