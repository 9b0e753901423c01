"""A planner's table of sites."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import NO_VALUE, Table
from beamsmith.io.projection import to_metres
from beamsmith.io.tables import open_table
from beamsmith.network.scenario.settings import MAX_SECTORS, Site

_FURTHEST_M = 200_000.0
_METRES = "(m|metres|meters)?"
_DEGREES = "(deg|degrees)?"
_X, _Y = ("x_m", f"(x|east|easting){_METRES}"), ("y_m", f"(y|north|northing){_METRES}")
_LATITUDE, _LONGITUDE = ("latitude", f"lat(itude)?{_DEGREES}"), ("longitude", f"(lon|long|lng|longitude){_DEGREES}")
_CELL = ("site(id|name)?", "basestation(id|name)?", "cell(id|name)?", "name")
# Each optional column's spellings, and its range.
_OPTIONAL = {
    "height_m": (f"(ant|antenna|mast)?height(agl)?{_METRES}", 5, 150),
    "bearing_deg": (f"(ant|antenna)?(bearing|azimuth|heading){_DEGREES}", -360, 360),
    "tilt_deg": (f"(ant|antenna|mechanical|total)?(down)?tilt{_DEGREES}", -30, 60),
    "traffic_share": ("(traffic(share)?|share(oftraffic)?)(percent)?", 0, np.inf),
}

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True)
class SiteTable:
    """`origin_deg` is the latitude and longitude of x = y = 0, or None if the table is in metres."""

    sites: tuple[Site, ...]
    origin_deg: tuple[float, float] | None


def read_sites(path: PathLike) -> tuple[Site, ...]:
    """Read the sites, in metres from the first."""
    return read_site_table(path).sites


def read_site_table(path: PathLike, origin_deg: tuple[float, float] | None = None) -> SiteTable:
    """Read one row per array, or one per base station where there is no bearing.

    Positions are x_m and y_m, or latitude and longitude. Rows with the same `site`, or else the same position, share
    a base station's PRBs and power. An empty height or tilt takes the layout's.
    """
    names = (*_X, *_Y, *_LATITUDE, *_LONGITUDE, *_CELL, *(spelling for spelling, _, _ in _OPTIONAL.values()))
    with open_table(path, "a table of sites", names) as table:
        check_range("the number of rows", len(table), 1, MAX_SECTORS)
        x_m, y_m, origin_deg = _positions_m(table, origin_deg)
        columns = {"x_m": x_m, "y_m": y_m}
        for name, (spelling, low, high) in _OPTIONAL.items():
            if (column := table.find(spelling)) is not None:
                values = columns[name] = (
                    _shares(table, column) if name == "traffic_share" else table.numbers(column, NO_VALUE)
                )
                table.refuse((values < low) | (values > high), column, f"must be between {low} and {high}")
        read = {column for name in names for column in table.matching(name)}
        unread = [name[:30] for column, name in enumerate(table.names) if name and column not in read]
        if unread and (absent := [name for name in _OPTIONAL if name not in columns]):
            _log.warning("%s: has no column %s; not read: %s", path, " or ".join(absent), ", ".join(unread[:12]))
        if (column := table.find(*_CELL)) is None:
            cells = [f"{x:.1f}, {y:.1f}" for x, y in zip(x_m, y_m, strict=True)]
        else:
            table.refuse(table.is_empty(column), column, "does not name a site")
            cells = table.texts(column)
        sites = tuple(
            Site(cell=cell, **{name: values[row] for name, values in columns.items() if not np.isnan(values[row])})
            for row, cell in enumerate(cells)
        )
        seen: dict[object, int] = {}
        for row, site in zip(table.row_numbers, sites, strict=True):
            first = seen.setdefault((site.x_m, site.y_m, site.height_m, site.bearing_deg), row)
            if first != row:
                raise InputError(f"rows {first} and {row} have the same position, height and bearing")
        return SiteTable(sites, origin_deg)


def _shares(table: Table, column: int) -> Floats:
    marked = np.array([text.endswith("%") for text in table.texts(column)])
    return replace(table, distinct=np.strings.rstrip(table.distinct, "% ")).numbers(column) / np.where(marked, 100, 1)


def _positions_m(
    table: Table, origin_deg: tuple[float, float] | None
) -> tuple[Floats, Floats, tuple[float, float] | None]:
    """Latitude and longitude are projected onto a plane through the first site, which is exact enough for a city."""
    if table.find(*_X) is not None or table.find(*_LATITUDE) is None:
        x_m, y_m = _bounded(table, _X, 1e8), _bounded(table, _Y, 1e8)
        if 0 < np.hypot(np.ptp(x_m), np.ptp(y_m)) < 1:
            raise InputError("all its sites are within 1 m; give x and y in metres, or `latitude` and `longitude`")
        return x_m, y_m, None
    latitude, longitude = _bounded(table, _LATITUDE, 90), _bounded(table, _LONGITUDE, 180)
    origin_deg = origin_deg or (float(latitude[0]), float(longitude[0]))
    x_m, y_m = to_metres(np.column_stack([longitude, latitude]), origin_deg).T
    # One row left at 0°, 0° would otherwise stretch the whole projection.
    astray = np.hypot(x_m - np.median(x_m), y_m - np.median(y_m)) > _FURTHEST_M
    table.refuse(astray, table.require(*_LATITUDE), f"puts a site over {_FURTHEST_M / 1000:g} km from the others")
    return x_m, y_m, origin_deg


def _bounded(table: Table, names: tuple[str, ...], limit: float) -> Floats:
    values = table.numbers(column := table.require(*names))
    table.refuse(np.abs(values) > limit, column, f"must be within ±{limit:,.0f}")
    return values
