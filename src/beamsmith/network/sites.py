"""A planner's table of sites."""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.columns import NO_VALUE, Table
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.core.tables import open_table
from beamsmith.network.settings import MAX_SECTORS, Site

_EARTH_RADIUS_M = 6_371_000.0
_METRES = "(m|metres|meters)?"
_DEGREES = "(deg|degrees)?"
_X, _Y = ("x_m", f"(x|east|easting){_METRES}"), ("y_m", f"(y|north|northing){_METRES}")
_LATITUDE, _LONGITUDE = ("latitude", f"lat(itude)?{_DEGREES}"), ("longitude", f"(lon|long|lng|longitude){_DEGREES}")
_CELL = ("site(id|name)?", "basestation(id|name)?", "cell(id|name)?", "name")
# Each optional column's spellings, and its range.
_OPTIONAL = {
    "height_m": (f"(antenna|mast)?height{_METRES}", 5, 150),
    "bearing_deg": (f"(bearing|azimuth){_DEGREES}", -360, 360),
    "tilt_deg": (f"(mechanical)?(down)?tilt{_DEGREES}", -30, 60),
    "traffic_share": ("(traffic(share)?|share(oftraffic)?)(percent)?", 0, np.inf),
}


def read_sites(path: PathLike) -> tuple[Site, ...]:
    """Read one row per array, or one per base station where there is no bearing.

    Positions are x_m and y_m, or latitude and longitude. Rows with the same `site`, or else the same position, share
    a base station's PRBs and power. An empty height or tilt takes the layout's.
    """
    names = (*_X, *_Y, *_LATITUDE, *_LONGITUDE, *_CELL, *(spelling for spelling, _, _ in _OPTIONAL.values()))
    with open_table(path, "a table of sites", names) as table:
        check_range("the number of rows", len(table), 1, MAX_SECTORS)
        x_m, y_m = _positions_m(table)
        columns = {"x_m": x_m, "y_m": y_m}
        for name, (spelling, low, high) in _OPTIONAL.items():
            if (column := table.find(spelling)) is not None:
                values = columns[name] = table.numbers(column, () if name == "traffic_share" else NO_VALUE)
                table.refuse((values < low) | (values > high), column, f"must be between {low} and {high}")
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
        return sites


def _positions_m(table: Table) -> tuple[Floats, Floats]:
    """Latitude and longitude are projected onto a plane through the first site, which is exact enough for a city."""
    if table.find(*_X) is not None or table.find(*_LATITUDE) is None:
        return _bounded(table, _X, 1e8), _bounded(table, _Y, 1e8)
    latitude, longitude = _bounded(table, _LATITUDE, 90), _bounded(table, _LONGITUDE, 180)
    east_deg = ((longitude - longitude[0] + 180) % 360 - 180) * np.cos(np.radians(latitude.mean()))
    return _EARTH_RADIUS_M * np.radians(east_deg), _EARTH_RADIUS_M * np.radians(latitude - latitude[0])


def _bounded(table: Table, names: tuple[str, ...], limit: float) -> Floats:
    values = table.numbers(column := table.require(*names))
    table.refuse(np.abs(values) > limit, column, f"must be within ±{limit:,.0f}")
    return values
